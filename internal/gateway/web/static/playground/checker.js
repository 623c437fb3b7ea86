// What the playground's checker has found, and who is still waiting.

import { h } from "../dom.js";
import { count, plural, visible } from "../format.js";
import { badge } from "../widgets.js";

/** @import { Verdict } from "./main.js" */

const maxLines = 4;

/** @param {Verdict} v */
export function verdict({ violations, missing, gapped, ended }) {
  if (violations) return badge("bad", `${plural(violations, "promise")} broken`);
  if (missing.length) return badge("warn", "In order, some waiting");
  if (gapped) return badge("good", "In order, with gaps");
  return badge("good", ended.length ? "In order, some ended" : "In order and complete");
}

/** @param {Verdict} v */
export function checks(v) {
  /** @type {(title: string, n: number) => HTMLElement} */
  const total = (title, n) => h("div", {}, h("dt", {}, title), h("dd", {}, count(n)));
  const totals = [total("Published", v.acknowledged), total("Delivered", v.delivered), total("In gaps", v.gapped)];
  const lines = v.violations
    ? v.broken.map((f) => `${f.kind}: ${f.detail}`)
    : [...v.missing.map((f) => f.detail), ...v.ended];
  const items = lines.slice(0, maxLines).map((line) => h("li", {}, visible(line)));
  return [
    h("dl", { class: "totals" }, totals, total("Broken", v.violations)),
    v.violations > 0 && h("p", { class: "note bad" }, "This is a bug in Hearsay. Please report it, with these lines."),
    lines.length
      ? h("ul", { class: "note waiting" }, items, lines.length > maxLines && h("li", {}, "and more"))
      : h("p", { class: "note" }, "No subscriber has had an event twice or out of order, or lost one untold."),
  ];
}
