// The open topic: its facts, its causal graph, its tail, its values, and the form that publishes.

import { onActions, onSubmit } from "../actions.js";
import { field, h, part, render } from "../dom.js";
import { count, plural, size, time, visible } from "../format.js";
import { post, Refusal } from "../session.js";
import { andMore, badge, empty, fact } from "../widgets.js";
import { causalGraph } from "./causal.js";
import { drawChange, drawHeaders, drawPayload } from "./content.js";
import { onKeyFilter } from "./key-filter.js";
import { topicName } from "./names.js";
import { Tail } from "./tail.js";
import { drawTopicList } from "./topic-list.js";
import { drawValues, revealValues } from "./values.js";

/** @import { Child } from "../dom.js" */
/** @import { Snapshot } from "./snapshot.js" */
/** @import { Row } from "./tail.js" */
/** @import { Topic } from "./topics.js" */

const colours = 8;
const maxNames = 6;
const drawEveryMs = 100;

/** @type {Snapshot} */
let snapshot;
/** @type {Tail | undefined} */
let tail;
let drawDue = false;
/** What the page last put in the form's topic field. Anything else there was typed, and stays. */
let suggested = field("publish-topic").defaultValue;
/** @type {Map<string, number>} the colour of each publisher on the open topic */
const colourOf = new Map();

/** @param {Snapshot} latest */
export function drawWatch(latest) {
  snapshot = latest;
  const linked = new URLSearchParams(location.search).get("topic");
  if (linked && !tail) open(linked);
  drawTopicList(snapshot, tail?.topic ?? "");
  drawSoon();
}

/** @param {string} topic or nothing, to close the one that is open */
function open(topic) {
  tail?.close();
  if (topic.normalize() !== tail?.topic) field("tail-keys").value = "";
  const keys = field("tail-keys").value.trim();
  tail = topic ? new Tail(topic.normalize(), field("from").value, keys, drawSoon) : undefined;
  colourOf.clear();
  history.replaceState(null, "", topic ? `?${new URLSearchParams({ topic })}` : location.pathname);
  if (topic && [suggested, topic, ""].includes(field("publish-topic").value)) {
    suggested = topic;
    field("publish-topic").value = topic;
  }
  drawTopicList(snapshot, tail?.topic ?? "");
  draw();
}

/** @param {string} publisher */
function describe(publisher) {
  const label = snapshot.names.node(publisher);
  if (publisher === snapshot.status.publisher) return { label, colour: "c0" };
  if (colourOf.size > 1000) colourOf.clear();
  if (!colourOf.has(publisher)) colourOf.set(publisher, 1 + (colourOf.size % (colours - 1)));
  return { label, colour: `c${colourOf.get(publisher)}` };
}

/** @param {string} publisher */
function publisherName(publisher) {
  const { label, colour } = describe(publisher);
  return h("bdi", { class: `publisher ${colour}`, title: publisher }, label);
}

function drawSoon() {
  if (drawDue) return;
  drawDue = true;
  setTimeout(() => {
    drawDue = false;
    draw();
  }, drawEveryMs);
}

function draw() {
  for (const id of ["watch", "watch-tools", "tail-state"]) part(id).hidden = !tail;
  part("watch-hint").hidden = !!tail;
  render(part("watch-title"), tail ? topicName(tail.topic) : "Live tail");
  const known = snapshot.topics.find((t) => t.label === tail?.topic);
  drawValues(known, publisherName, snapshot.now);
  if (!tail) return;
  const { keys, rows, state, paused, problem, fromStart } = tail;
  const lights = {
    live: badge("good", "Following"),
    connecting: badge("quiet", "Connecting"),
    full: badge("quiet", "Page full"),
    ended: badge("bad", "Ended"),
  };
  render(part("tail-state"), paused ? badge("quiet", "Paused") : lights[state]);
  render(part("tail-problem"), problem && `Cannot follow this topic: ${problem}.`);
  render(part("pause"), paused ? "Resume" : "Pause");
  render(part("facts"), facts(known));
  part("tail").ariaLabel = fromStart ? "Events, oldest first" : "Events, newest first";
  part("tail-pager").hidden = !fromStart;
  part("read-on").ariaDisabled = String(state !== "full");
  if (paused) return;

  const events = rows.filter((row) => row.kind === "event");
  const ordered = events.filter((event) => event.seq > 0); // a local message has no place in the order
  const graph = part("graph");
  render(graph, ordered.length > 0 && causalGraph(ordered, graph.clientWidth, describe));
  part("graph-section").classList.toggle("idle", !ordered.length);
  const lines = (fromStart ? rows : rows.toReversed()).map(drawRow);
  const nothing = keys
    ? empty("No event has such a key", "Clear the filter, or look further back with the menu above.")
    : empty("No events yet", "Publish one below, or look further back with the menu above.");
  render(part("tail"), lines.length ? h("ol", {}, lines) : !problem && nothing);
}

/** @param {import("./schema.js").Rule} rule */
function describeRule(rule) {
  const sets = [
    rule.archive && "archive",
    rule.retain_age && `retain-age ${rule.retain_age}`,
    rule.retain_bytes && `retain-bytes ${size(rule.retain_bytes)}`,
    rule.retain_events && `retain-events ${count(rule.retain_events)}`,
    rule.gap_after && `gap-after ${rule.gap_after}`,
    rule.copies && `copies ${rule.copies}`,
  ].filter(Boolean);
  return visible(rule.match) + (sets.length ? ` (${sets.join(", ")})` : "");
}

/** @param {Topic | undefined} topic */
function facts(topic) {
  /** @type {<T>(title: string, items: T[], show: (item: T) => Child) => HTMLElement} */
  const list = (title, items, show) => {
    const shown = items.length ? items.slice(0, maxNames).flatMap(show) : h("span", { class: "quiet" }, "none");
    return fact(title, shown, andMore(items.length, maxNames));
  };
  const { names } = snapshot;
  const byName = (/** @type {string[]} */ ids = []) =>
    ids.toSorted((a, b) => names.node(a).localeCompare(names.node(b)));
  const node = (/** @type {string} */ id) => h("bdi", { title: id }, names.node(id));
  const status = topic?.status;
  if (!status && snapshot.partial) return []; // the next refresh brings it
  const missedBy = status?.missed_by ?? [];
  return [
    list("Publishers", byName(topic?.publishers), publisherName),
    list("Parents", byName(status?.parents), node),
    list("Children", byName(status?.children), node),
    list("Retained", [`${plural(status?.events ?? 0, "event")}, ${size(status?.bytes ?? 0)}`], (text) => text),
    topic?.rule !== undefined && list("Rule", [describeRule(topic.rule)], (text) => h("bdi", {}, text)),
    !!status?.failed &&
      list("Attempts", [`${count(status.failed)} failed, ${plural(status.dead_lettered, "dead letter")}`], (s) => s),
    missedBy.length > 0 &&
      list("Missed by", missedBy, (gap) => h("bdi", {}, `${visible(gap.reader)} (${count(gap.missed)})`)),
  ];
}

/** @param {Row} row */
function drawRow(row) {
  if (row.kind === "event") {
    const { content } = row;
    const key = content.key && h("bdi", { class: "key" }, content.key);
    return h(
      "li",
      { "data-key": row.key },
      h("time", { datetime: row.time }, time(row.time)),
      publisherName(row.publisher),
      h("span", { class: "seq" }, row.seq ? `#${row.seq}` : "local"),
      h("div", { class: "content" }, drawChange(content), key, drawPayload(content), drawHeaders(content)),
      content.size && h("span", { class: "size" }, content.size),
    );
  }
  /** @type {(tone: string, text: string) => HTMLElement} */
  const notice = (tone, text) => h("li", { "data-key": row.key, class: `notice ${tone}` }, text);
  const name = (/** @type {string} */ publisher) => snapshot.names.node(publisher);
  if (row.kind === "fork") return notice("bad", `Fork: ${name(row.publisher)} signed two events as #${row.seq}`);
  const { count: n, reason, publisher, first = 0, last = 0 } = row;
  const which = `${plural(n, "event")}${publisher ? ` (${count(first)} to ${count(last)} of ${name(publisher)})` : ""}`;
  if (reason === "overflow") return notice("quiet", `${plural(n, "event")} skipped by this page only`);
  if (reason === "retention") return notice("quiet", `${which} no longer retained`);
  return notice("warn", `Gap of ${which}: ${reason}`);
}

/** @param {() => void} published */
export function onPublish(published) {
  onSubmit("publish", async () => {
    const message = field("message").value;
    render(part("publish-result"), "Publishing…");
    const receipt = await post("publish", { topic: field("publish-topic").value.trim() }, message).catch((error) => {
      if (error instanceof Refusal) throw error;
      throw new Error("there was no answer, so the event may have been published; look for it before you try again");
    });
    if (field("message").value === message) field("message").value = "";
    if (tail?.topic !== receipt.topic) open(receipt.topic);
    published();
    return `Published #${count(receipt.seq)} on ${topicName(receipt.topic)}.`;
  });
}

onActions({
  showTopic({ topic = "" }) {
    open(topic);
    part("watch-card").scrollIntoView({ block: "nearest" });
  },
  showValues({ topic = "", conflicts }) {
    open(topic);
    revealValues(conflicts !== undefined);
  },
  close() {
    open("");
    field("filter").focus();
  },
  pause() {
    if (tail) tail.paused = !tail.paused;
    draw();
  },
  readOn() {
    tail?.readOn();
    draw();
  },
});
field("filter").addEventListener("keydown", ({ key }) => {
  const typed = field("filter").value.trim();
  if (key === "Enter" && typed) open(typed);
});
field("from").addEventListener("change", () => open(tail?.topic ?? ""));
onKeyFilter("tail-keys", () => open(tail?.topic ?? ""));
addEventListener("resize", drawSoon);
