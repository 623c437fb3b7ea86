// The panel that the page opens on.

import { onActions } from "../actions.js";
import { h, part, render, svg } from "../dom.js";
import { count, plural, sum } from "../format.js";
import { badge } from "../widgets.js";

/** @import { Concern } from "./concerns.js" */
/** @import { Snapshot } from "./snapshot.js" */

const fewCases = 3;
const maxCases = 50;

const icons = {
  bad: { label: "Serious", shape: "M6.3 1h7.4L19 6.3v7.4L13.7 19H6.3L1 13.7V6.3z", sign: "M10 5.5v5M10 14.2v.1" },
  warn: { label: "Warning", shape: "M10 1.5L19.3 18H.7z", sign: "M10 7.5v4.3M10 15v.1" },
  good: { label: "All is well", shape: "M1 10a9 9 0 1 0 18 0a9 9 0 1 0-18 0", sign: "M6 10.3l2.8 2.8L14 7.5" },
};

/** @type {Set<string>} the kinds whose cases are all shown */
const unfolded = new Set();
let redraw = () => {};

/** @type {(concerns: Concern[], snapshot: Snapshot) => void} */
export function drawAttention(concerns, snapshot) {
  redraw = () => drawAttention(concerns, snapshot);
  const tally = (/** @type {string} */ tone) => concerns.filter((concern) => concern.tone === tone).length;
  render(
    part("attention-state"),
    tally("bad") > 0 && badge("bad", `${tally("bad")} serious`),
    tally("warn") > 0 && badge("warn", plural(tally("warn"), "warning")),
  );
  render(part("attention"), concerns.length ? h("ul", {}, concerns.map(drawConcern)) : allWell(snapshot));
}

/** @param {keyof typeof icons} tone */
function icon(tone) {
  const { label, shape, sign } = icons[tone];
  const attributes = { class: `icon ${tone}`, viewBox: "0 0 20 20", role: "img", "aria-label": label };
  return svg("svg", attributes, svg("path", { d: shape }), svg("path", { class: "sign", d: sign }));
}

/** @param {Concern} concern */
function drawConcern({ kind, tone, title, remedy, cases }) {
  const folds = cases.length > fewCases + 1; // the button takes a line itself
  const open = unfolded.has(kind);
  const shown = cases.slice(0, folds && !open ? fewCases : maxCases);
  const hidden = cases.length - shown.length;
  const toggle = { class: "link", "data-action": "unfold", "data-kind": kind, "aria-expanded": String(open) };
  return h(
    "li",
    { class: "concern", "data-key": kind },
    icon(tone),
    h("div", {}, h("h3", {}, title), h("p", { class: "remedy" }, remedy)),
    h(
      "div",
      { class: "cases" },
      h(
        "ul",
        {},
        shown.map(({ subject, text }) => h("li", {}, subject(), " ", h("span", {}, text))),
      ),
      folds &&
        h("button", toggle, open ? "Show fewer" : `Show ${count(Math.min(cases.length, maxCases) - fewCases)} more`),
      folds &&
        open &&
        hidden > 0 &&
        h("span", { class: "note" }, ` hearsay status --json has the other ${count(hidden)}.`),
    ),
  );
}

/** @param {Snapshot} snapshot */
function allWell({ status, nodes }) {
  const moving = sum(status.topics, (t) => t.lag) > 0 || nodes.some((node) => node.behind);
  const who = nodes.length > 1 ? `All ${count(nodes.length)} nodes are online.` : "This node knows no other.";
  const text = [who, moving && " Some events or receipts are on their way."];
  return h("div", { class: "calm" }, icon("good"), h("strong", {}, "Nothing needs attention."), h("span", {}, text));
}

onActions({
  unfold({ kind = "" }) {
    if (unfolded.has(kind)) unfolded.delete(kind);
    else unfolded.add(kind);
    redraw();
  },
});
