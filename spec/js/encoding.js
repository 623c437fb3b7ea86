// Protocol Buffers, and the sizes of fields: ../records.md#encoding.

import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";
import { check, MaxFields, MaxSmall, under } from "./rules.js";

/**
 * A message, with the names that the .proto files give. A 64-bit number is a bigint, an absent
 * message is null, and `kind` names the member of the oneof.
 * @typedef {Record<string, any>} Fields
 */

const schema = new protobuf.Root().loadSync(fileURLToPath(new URL("../proto/stream.proto", import.meta.url)), {
  keepCase: true,
});

const [START_GROUP, END_GROUP] = [3, 4];

/** Counts fields, and follows the spec where protobufjs would not: on long varints, and inside groups. */
class Reader extends protobuf.BufferReader {
  fields = 0;

  tag() {
    check("encoding.protobuf", ++this.fields <= MaxFields);
    return this.size();
  }

  size() {
    const { low, high } = this.uint64();
    check("encoding.protobuf", high === 0);
    return low >>> 0;
  }

  uint64() {
    this.#checkVarint();
    return super.uint64();
  }

  uint32() {
    this.#checkVarint();
    return super.uint32();
  }

  bool() {
    this.#checkVarint();
    return super.bool();
  }

  /** @param {number} [length] */
  skip(length) {
    if (length === undefined) this.#checkVarint();
    return super.skip(length);
  }

  /** @param {number} wireType @param {number} [depth] @param {number} [field] @returns {protobuf.Reader} */
  skipType(wireType, depth, field) {
    if (wireType !== START_GROUP || !field) return super.skipType(wireType, depth, field);
    for (const open = [field]; open.length > 0; ) {
      const tag = this.uint64();
      const [number, type] = [(tag.high >>> 0) * 2 ** 29 + (tag.low >>> 3), tag.low & 7];
      check("encoding.protobuf", number >= 1 && number < 2 ** 31);
      if (type === START_GROUP) check("encoding.protobuf", open.push(number) <= 10_001);
      else if (type === END_GROUP) check("encoding.protobuf", open.pop() === number);
      else super.skipType(type);
    }
    return this;
  }

  /** A varint holds at most 64 bits, so a tenth byte is 0 or 1. */
  #checkVarint() {
    let last = this.pos;
    while (last < this.pos + 9 && this.buf[last] >= 0x80) last++;
    check("encoding.protobuf", last < this.pos + 9 || this.buf[last] <= 1);
  }
}

/** @param {string} name @param {Buffer} bytes @returns {Fields} */
export function decode(name, bytes) {
  const type = schema.lookupType(name);
  const message = under("encoding.protobuf", () => type.decode(new Reader(bytes)));
  return type.toObject(message, { longs: BigInt, defaults: true, oneofs: true });
}

/** @param {string} name @param {Fields} fields */
export function encode(name, fields) {
  const type = schema.lookupType(name);
  return Buffer.from(type.encode(type.fromObject(fields)).finish());
}

/** @param {Buffer} bytes @returns {Buffer} the bytes after their length, as the shortest varint */
export const delimited = (bytes) => Buffer.from(protobuf.Writer.create().bytes(bytes).finish());

/** @param {...(Uint8Array | string | number)} parts a number is one byte */
export const concat = (...parts) =>
  Buffer.concat(parts.map((p) => (typeof p === "number" ? Buffer.of(p) : typeof p === "string" ? Buffer.from(p) : p)));

/** @param {bigint} n in two's complement, if negative */
export function be64(n) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt.asUintN(64, n));
  return bytes;
}

/** @param {Buffer} bytes */
export const hex = (bytes) => bytes.toString("hex");

/** @type {Buffer} */
export const ABSENT = Buffer.alloc(0);
export const ZEROS = Buffer.alloc(32);

/** @param {Buffer} bytes */
export const orZeros = (bytes) => (bytes.length ? bytes : ZEROS);

/** @param {number} size @param {...Buffer} fields */
export function checkSizes(size, ...fields) {
  for (const field of fields) check("encoding.sizes", field.length === size);
}

/** @param {Buffer} topic */
export function checkTopic(topic) {
  check("encoding.sizes", topic.length === 33 && topic[0] <= 1);
}

/** Reads a topic that may be absent, which 33 zero bytes also mean. @param {Buffer} bytes */
export function optionalTopic(bytes) {
  if (bytes.length > 0) checkTopic(bytes);
  return bytes.some(Boolean) ? bytes : ABSENT;
}

/** Splits a list of items of one size. @param {string} rule @param {Buffer} bytes @param {number} size @param {number} most */
export function packed(rule, bytes, size, most) {
  check(rule, bytes.length % size === 0 && bytes.length <= size * most);
  return Array.from({ length: bytes.length / size }, (_, i) => bytes.subarray(size * i, size * (i + 1)));
}

/** Makes a peer's words safe to show. @param {string} text */
export function readRefusal(text) {
  check("ack.refusal", Buffer.byteLength(text) <= MaxSmall);
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, "?");
}

/** Reads one of the fields in which 32 zero bytes mean absence. @param {Buffer} bytes */
export function optional32(bytes) {
  checkSizes(32, orZeros(bytes));
  return bytes.equals(ZEROS) ? ABSENT : bytes;
}

/** Reads the key or sum of a Part or a Fragment, where one of another size counts as zeros. @param {Buffer} bytes */
export const optional16 = (bytes) => (bytes.length === 16 && bytes.some(Boolean) ? bytes : ABSENT);

/** @param {string} string @param {number} maxBytes */
export const isText = (string, maxBytes) => Buffer.byteLength(string) <= maxBytes && !/\p{Cc}/u.test(string);
