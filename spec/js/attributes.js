// A message's key and headers: ../records.md#attributes.

import { isUtf8 } from "node:buffer";
import { ABSENT, isText } from "./encoding.js";
import { checkName } from "./identities.js";
import { check, MaxAttributes, MaxHeaderName, MaxPut, under } from "./rules.js";

/** @typedef {{ key: string, headers: Map<string, string>, put: Buffer }} Attributes `put` is still encoded */

const [KEY, NAME, VALUE, PUT] = [1, 2, 3, 4];

/** Throws for attributes that count as absent. @param {Buffer} bytes @returns {Attributes} */
export function readAttributes(bytes) {
  const attributes = { key: "", headers: new Map(), put: ABSENT };
  let rest = bytes;
  if (rest[0] === ((PUT << 3) | 2)) {
    [, attributes.put, rest] = takeField(rest);
    check("attributes.layout", bytes.length - rest.length <= MaxPut);
  }
  check("attributes.size", rest.length <= MaxAttributes);
  while (rest.length > 0) {
    const [number, content, after] = takeField(rest);
    check("attributes.layout", number !== VALUE && number !== PUT);
    rest = after;
    if (number === KEY) {
      attributes.key = content.toString();
      check("attributes.key", isUtf8(content));
      under("attributes.key", () => checkName(attributes.key));
    } else if (number === NAME) {
      const [next, value, afterValue] = takeField(rest);
      check("attributes.layout", next === VALUE);
      const name = content.toString();
      check("attributes.header", isUtf8(content) && name !== "" && isText(name, MaxHeaderName) && !name.includes("="));
      check("attributes.header", isUtf8(value));
      attributes.headers.set(name, value.toString());
      rest = afterValue;
    }
  }
  return attributes;
}

/** @param {Buffer} bytes @returns {[number: number, content: Buffer, rest: Buffer]} */
function takeField(bytes) {
  const [tag, low, high] = bytes;
  check("attributes.layout", tag >= 8 && tag < 0x80 && (tag & 7) === 2 && (low < 0x80 || high < 0x80));
  const [start, length] = low < 0x80 ? [2, low] : [3, (low & 0x7f) + high * 0x80];
  check("attributes.layout", start + length <= bytes.length);
  return [tag >> 3, bytes.subarray(start, start + length), bytes.subarray(start + length)];
}
