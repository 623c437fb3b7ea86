// Puts slices together: ../links.md#slices.

import { inflateRawSync } from "node:zlib";
import { ABSENT, checkTopic, concat, hex } from "./encoding.js";
import { check, MaxBundleBytes, MaxBundles, MaxFrame, MaxHello, under } from "./rules.js";

/** @import { Fields } from "./encoding.js" */
/** @typedef {{ key: Buffer, bytes: Buffer }} Part the start of a body, kept from an earlier stream */

/**
 * @typedef {object} Bundle
 * @property {string} key
 * @property {number} size
 * @property {Buffer} head
 * @property {boolean} deflated
 * @property {Buffer[]} pieces of the body, so far
 * @property {number} length of those together
 */

const KEY_SIZE = 16;

/** The open bundles of one stream. */
export class Bundles {
  /** Is told of each bundle that closes. @type {(bundle: Bundle) => void} */
  onClose = () => {};
  /** @type {Map<bigint, Bundle>} */
  #open = new Map();
  #openBytes = 0;
  /** @type {Map<string, Buffer>} */
  #parts;

  /** @param {Part[]} parts those that the receiver named in its Hello */
  constructor(parts) {
    this.#parts = new Map(parts.map(({ key, bytes }) => [hex(key), bytes]));
  }

  /** Adds a slice. If that closes its bundle, returns the head and the inflated body. @param {Fields} slice */
  add(slice) {
    check("slice.size", slice.size <= MaxFrame && slice.head.length <= MaxHello);
    check("slice.size", slice.key.length === 0 || slice.key.length === KEY_SIZE);
    if (slice.topic.length > 0) under("slice.size", () => checkTopic(slice.topic));
    if (slice.size > 0) this.#start(slice);
    const bundle = this.#open.get(slice.bundle);
    check("slice.open", bundle);
    bundle.pieces.push(slice.data);
    bundle.length += slice.data.length;
    check("slice.end", bundle.length <= bundle.size);
    if (bundle.length < bundle.size) return undefined;

    this.#remove(slice.bundle);
    this.onClose(bundle);
    const body = Buffer.concat(bundle.pieces);
    if (!bundle.deflated) return concat(bundle.head, body);
    const inflated = under("bundle.deflate", () => inflateRawSync(body, { maxOutputLength: MaxFrame }));
    return concat(bundle.head, inflated);
  }

  /** @param {Fields} slice one that has a size */
  #start({ bundle: number, size, head, deflated, offset, ...slice }) {
    const key = hex(slice.key.length > 0 ? slice.key : Buffer.alloc(KEY_SIZE));
    const replaced = this.#remove(number);
    check("slice.limit", this.#open.size < MaxBundles && this.#openBytes + size <= MaxBundleBytes);
    /** @type {Buffer[]} */
    let pieces = [];
    if (offset > 0) {
      const kept = replaced?.key === key ? Buffer.concat(replaced.pieces) : (this.#parts.get(key) ?? ABSENT);
      check("slice.resume", kept.length === offset);
      pieces = [kept];
    }
    this.#parts.delete(key);
    this.#open.set(number, { key, size, head, deflated, pieces, length: offset });
    this.#openBytes += size;
  }

  /** @param {bigint} number */
  #remove(number) {
    const bundle = this.#open.get(number);
    this.#open.delete(number);
    this.#openBytes -= bundle?.size ?? 0;
    return bundle;
  }
}
