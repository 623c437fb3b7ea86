// The panel of the open topic's values and their conflicts.

import { field, h, part, render } from "../dom.js";
import { count, moment, plural, size, visible } from "../format.js";
import { badge, code, empty, table } from "../widgets.js";
import { drawChange, drawHeaders, drawPayload } from "./content.js";
import { onKeyFilter } from "./key-filter.js";
import { Listing } from "./listing.js";
import { topicName } from "./names.js";

/** @import { Filter, Value, Version } from "./listing.js" */
/** @import { Topic } from "./topics.js" */

/** @type {Listing | undefined} */
let listing;
let redraw = () => {};

/**
 * @param {Topic | undefined} topic the open one
 * @param {(publisher: string) => HTMLElement} writer
 * @param {number} now
 */
export function drawValues(topic, writer, now) {
  redraw = () => drawValues(topic, writer, now);
  const status = topic?.status;
  part("values-card").hidden = !status?.values;
  if (!topic || !status?.values) {
    listing?.close();
    listing = undefined;
    return;
  }
  if (topic.label !== listing?.filter.topic) {
    field("value-keys").value = "";
    field("only-conflicts").checked = false;
  }
  listing = listing?.filter.topic === topic.label ? listing : relist(topic.label);
  if (!document.hidden) listing.refresh(JSON.stringify([status.values, status.heads]));

  const { keys, conflicts, bytes, incomplete, doubt } = status.values;
  const { values, more, problem, filter } = listing;
  render(part("values-title"), "Values of ", h("bdi", {}, topicName(topic.label)));
  render(
    part("values-state"),
    h("span", { class: "note" }, `${plural(keys, "key")}, ${size(bytes)}`),
    conflicts > 0 && badge("warn", `${count(conflicts)} in conflict`),
    incomplete && badge("warn", "Incomplete"),
  );
  render(part("values-doubt"), doubt && `These values may not be current: ${visible(doubt)}.`);
  render(part("values-problem"), problem && `Cannot list the values: ${visible(problem, 600)}.`);
  const waiting = !problem && h("p", { class: "note" }, "Reading…");
  render(part("values"), !values ? waiting : values.length ? drawTable(values, writer, now) : nothing(filter));
  render(
    part("values-note"),
    more && [
      `Showing the first ${count(values?.length ?? 0)}. Filter by key, or list all with `,
      code("hearsay get"),
      ".",
    ],
  );
}

/**
 * Brings the panel into view, with no filter by key.
 * @param {boolean} onlyConflicts
 */
export function revealValues(onlyConflicts) {
  field("value-keys").value = "";
  field("only-conflicts").checked = onlyConflicts;
  applyFilter();
  part("values").focus({ preventScroll: true });
  part("values-card").scrollIntoView({ block: "center" });
}

/** @param {string} topic */
function relist(topic) {
  listing?.close();
  const filter = { topic, keys: field("value-keys").value.trim(), onlyConflicts: field("only-conflicts").checked };
  return new Listing(filter, () => redraw());
}

function applyFilter() {
  if (listing) listing = relist(listing.filter.topic);
  redraw();
}

/** @param {Filter} filter */
function nothing({ keys, onlyConflicts }) {
  if (onlyConflicts) return empty("No conflicts", keys ? "No key that matches has one." : "Each key has one version.");
  if (keys) return empty("No key matches", "Give a whole key, or a pattern: * is one segment, and > all the rest.");
  return empty("No values", "Give a key one with ", code("hearsay put TOPIC KEY VALUE"));
}

/**
 * A row for each version: a key's value, and under it those that conflict with it.
 * @param {Value[]} values
 * @param {(publisher: string) => HTMLElement} writer
 * @param {number} now
 */
function drawTable(values, writer, now) {
  /** @typedef {Version & {key: string, place: number, lost: number}} Row */
  /** @type {Row[]} */
  const rows = values.flatMap(({ key, versions }) =>
    versions.map((version, place) => ({ ...version, key, place, lost: versions.length - 1 })),
  );
  /** @param {Row} row */
  const name = ({ content, place, lost }) =>
    place
      ? h("span", { class: "lost warn" }, "conflicts, and lost")
      : [h("bdi", { class: "key" }, content.key), lost > 0 && badge("warn", `wins over ${count(lost)}`)];
  /** @param {Row} row */
  const value = ({ content }) => [
    drawPayload(content) || drawChange(content),
    content.size && h("span", { class: "tag note" }, content.size),
    drawHeaders(content),
  ];
  return table(rows, (row) => `${row.place} ${row.key}`, [
    { title: "Key", cell: name },
    { title: "Value", cell: value },
    { title: "Written by", cell: (row) => [writer(row.publisher), " ", h("span", { class: "note" }, `#${row.seq}`)] },
    { title: "At", cell: ({ time }) => h("time", { datetime: time, title: time }, moment(time, now)) },
  ]);
}

onKeyFilter("value-keys", applyFilter);
field("only-conflicts").addEventListener("change", applyFilter);
