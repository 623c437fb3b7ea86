// A field that takes a key or a pattern.

import { field } from "../dom.js";

/**
 * Calls apply on Enter, on leaving the field, and when it is emptied. Not on each letter, since half a pattern is an error.
 * @param {string} id
 * @param {() => void} apply
 */
export function onKeyFilter(id, apply) {
  field(id).addEventListener("change", apply);
  field(id).addEventListener("input", () => field(id).value || apply());
}
