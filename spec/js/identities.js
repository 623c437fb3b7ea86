// Text forms and names: ../records.md#identities.

import { crc32 } from "node:zlib";
import { base32 } from "multiformats/bases/base32";
import { base58btc } from "multiformats/bases/base58";
import { be64, concat } from "./encoding.js";
import { check, MaxName, under } from "./rules.js";
import { H, keyPair } from "./signatures.js";

/** @param {string} prefix @param {Buffer} key */
function text(prefix, key) {
  const checksum = be64(BigInt(crc32(concat(prefix, key)))).subarray(4, 7);
  return prefix + base32.baseEncode(concat(key, checksum));
}

/** @type {Record<string, (bytes: Buffer) => string>} */
export const toText = {
  node: (key) => base58btc.baseEncode(concat(0x00, 0x24, 0x08, 0x01, 0x12, 0x20, key)),
  engine: (key) => text("engine:", key),
  topic: (topic) => text(topic[0] === 0 ? "topic:n" : "topic:o", topic.subarray(1)),
};

/** @param {string} text */
export const trim = (text) => text.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "");

/**
 * Takes the key from where it would be, and requires that it gives the same text again.
 * @param {string} kind node, engine or topic @param {string} given
 */
export function fromText(kind, given) {
  const text = kind === "node" ? trim(given) : trim(given).toLowerCase();
  const key = under("identity.text", () =>
    concat(kind === "node" ? base58btc.baseDecode(text).slice(6) : base32.baseDecode(text.slice(7)).slice(0, 32)),
  );
  const bytes = kind === "topic" ? concat(text.startsWith("topic:n") ? 0 : 1, key) : key;
  check("identity.text", key.length === 32 && toText[kind](bytes) === text);
  return bytes;
}

const NOT_IN_NAMES =
  /[*>\p{Cc} \u00a0\u061c\u1680\u2000-\u200a\u200e\u200f\u2028-\u202f\u205f\u2066-\u2069\u3000\ufeff]/u;

/** @param {string} name a topic's, or a message's key */
export function checkName(name) {
  check("name.length", name !== "" && Buffer.byteLength(name) <= MaxName && !/\p{Surrogate}/u.test(name));
  check("name.characters", !NOT_IN_NAMES.test(name));
  check("name.segments", !name.split(".").includes(""));
  check("name.prefix", !/^topic:/i.test(name));
}

/** Derives a topic from a name as it stands. One that a person typed must be put in NFC first. @param {string} name */
export function namedTopic(name) {
  checkName(name);
  const seed = H("hearsay/1/topic-name", 0, name);
  return { name, seed, topic: concat(0, keyPair(seed).key) };
}

/** @param {Buffer} topic */
export const isOwned = (topic) => topic[0] === 1;
