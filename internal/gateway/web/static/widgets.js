// The pieces that both pages are made of.

import { h } from "./dom.js";
import { count, plural } from "./format.js";

/** @import { Child, Leaf } from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | "quiet"} Tone */

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @type {(title: string, ...value: Child[]) => HTMLElement} */
export const fact = (title, ...value) => h("div", { "data-key": title }, h("dt", {}, title), h("dd", {}, ...value));

/** @type {(total: number, shown: number) => Leaf} */
export const andMore = (total, shown) =>
  total > shown && h("span", { class: "quiet" }, `and ${count(total - shown)} more`);

/** @type {(title: string, ...remedy: Child[]) => HTMLElement} */
export const empty = (title, ...remedy) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...remedy));

/**
 * A count that stands out unless it is zero.
 * @type {(n: number, tone: Tone) => HTMLElement}
 */
export const alarm = (n, tone) => h("span", { class: n ? `${tone} strong` : "quiet" }, count(n));

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {boolean} [numeric]
 */

/**
 * A table whose first column names the row. On a phone each row folds into a block.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {Column<Row>[]} columns
 */
export function table(rows, key, columns) {
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(({ title, cell, numeric }, i) =>
      h(i ? "td" : "th", { scope: !i && "row", class: numeric && "number", "data-title": title }, cell(row)),
    );
  const titles = columns.map((c) => h("th", { scope: "col", class: c.numeric && "number" }, c.title));
  const body = rows.map((row) => h("tr", { "data-key": key(row) }, cells(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}

/**
 * Says that a list was cut short, if it was.
 * @type {(total: number, shown: number, noun: string) => Child}
 */
export const rest = (total, shown, noun) =>
  total > shown &&
  h("p", { class: "note" }, `Showing ${shown} of ${plural(total, noun)}. `, code("hearsay status"), " lists them all.");

/**
 * How full a subscription's queue is. A lossless one has no depth.
 * @param {number} queued
 * @param {number | undefined} depth
 */
export function queue(queued, depth) {
  if (!depth) return alarm(queued, "warn");
  const meter = h("progress", { value: queued, max: depth, class: queued >= depth && "full", "aria-hidden": "true" });
  return h("span", { class: "queue" }, meter, `${count(queued)} / ${count(depth)}`);
}
