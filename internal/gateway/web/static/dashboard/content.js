// What an event carries: its key, headers and payload, and what it does to its key's value.

import { h } from "../dom.js";
import { visible } from "../format.js";
import { andMore } from "../widgets.js";
import { preview } from "./payload.js";

/** @import { Line } from "./schema.js" */

/**
 * It is all cut short and escaped, so a page can keep and show it whatever the event held.
 * @typedef {object} Content
 * @property {string} key
 * @property {string[]} headers the first few, each as NAME=VALUE
 * @property {number} allHeaders how many the event has
 * @property {boolean} put
 * @property {string} deleted why the key has no value, if the event is a deletion
 * @property {string} text
 * @property {string} [size]
 */

const maxHeaders = 8;
const maxHeaderCharacters = 160;

/** @type {(event: Line, maxCharacters?: number) => Content} */
export function contentOf(event, maxCharacters) {
  const headers = Object.entries(event.headers ?? {});
  return {
    key: visible(event.key ?? ""),
    headers: headers.slice(0, maxHeaders).map((header) => visible(header.join("="), maxHeaderCharacters)),
    allHeaders: headers.length,
    put: event.put ?? false,
    deleted: event.deleted ? visible(event.reason ?? "deleted") : "",
    ...preview(event, maxCharacters),
  };
}

/** @param {Content} content */
export const drawChange = ({ put, deleted }) =>
  deleted ? h("span", { class: "change warn" }, deleted) : put && h("span", { class: "change good" }, "put");

/** @param {Content} content */
export const drawPayload = ({ text, deleted }) =>
  !deleted && h("bdi", { class: text ? "payload" : "payload quiet" }, text || "(empty)");

/** @param {Content} content */
export const drawHeaders = ({ headers, allHeaders }) =>
  allHeaders > 0 &&
  h(
    "div",
    { class: "headers" },
    headers.map((header) => h("bdi", {}, header)),
    andMore(allHeaders, headers.length),
  );
