// What the page shows of a payload, which can be anything and up to 1 MiB.

import { size, visible } from "../format.js";

/** @import { Line } from "./schema.js" */

const maxBytes = 16;

/**
 * Returns the start of a payload and, unless that is the whole of it as text, its size.
 * @param {Line} event
 * @param {number} maxCharacters
 * @returns {{text: string, size?: string}}
 */
export function preview({ data, data_base64: encoded = "" }, maxCharacters = 300) {
  if (data === undefined) {
    const bytes = Math.floor((encoded.replace(/=+$/, "").length * 3) / 4);
    return binary(
      Uint8Array.from(atob(encoded.slice(0, 32)), (c) => c.charCodeAt(0)),
      bytes,
    );
  }
  const start = data.slice(0, maxCharacters);
  const whole = () => new TextEncoder().encode(data);
  // Zeros and packed numbers are valid UTF-8, and would be a wall of escapes.
  if (start.replace(/[^\p{Cc}]|[\t\n\r]/gu, "").length > start.length / 4) return binary(whole(), whole().length);
  const text = visible(data, maxCharacters);
  return text.endsWith("…") ? { text, size: size(whole().length) } : { text };
}

/** @type {(start: Uint8Array, bytes: number) => {text: string, size: string}} */
function binary(start, bytes) {
  const hex = [...start.subarray(0, maxBytes)].map((byte) => byte.toString(16).padStart(2, "0"));
  return { text: `binary: ${hex.join(" ")}${bytes > hex.length ? " …" : ""}`, size: size(bytes) };
}
