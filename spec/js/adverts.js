// Adverts: ../records.md#adverts, with their keys and ranks from ../routing.md.

import { isUtf8 } from "node:buffer";
import { ABSENT, be64, checkSizes, checkTopic, decode, isText, optional32, orZeros, packed } from "./encoding.js";
import { isOwned, namedTopic } from "./identities.js";
import * as rules from "./rules.js";
import { check, checkKnown, under } from "./rules.js";
import { checkSignature, H } from "./signatures.js";

/** @import { Fields } from "./encoding.js" */
/** @typedef {Fields & { kind: string, key: Buffer, rank: bigint }} Advert with the fields of its body */

export const [ACTIVE, WITHDRAWN, REVOKED, DELETED] = [0, 1, 2, 3];

/** The bits of a use that the trees depend on. */
const [FOLLOWS, HOLDS, LEAVES_FOLLOW] = [1, 2, 8];

/** @param {number} use */
export const wants = (use) => (use & (FOLLOWS | LEAVES_FOLLOW)) !== 0;

/** @param {Buffer} bytes @returns {Advert} */
export function readAdvert(bytes) {
  const { kind, topic, node, engine, list } = decode("Advert", bytes);
  checkKnown("advert.kind", kind !== undefined);
  if (list) return topicList(list);
  return topic ? topicAdvert(topic) : node ? nodeAdvert(node) : engineAdvert(engine);
}

/** @param {Fields} signed */
function topicAdvert({ body, sig }) {
  check("advert.size", body.length <= rules.MaxTopicAdvert);
  const advert = decode("TopicAdvert", body);
  const { topic, tags, name, state, version } = advert;
  checkKnown("topic-advert.state", state >= ACTIVE && state <= DELETED);
  checkTopic(topic);
  const publisher = optional32(advert.publisher);
  check("topic-advert.tags", tags.length <= rules.MaxTags);
  for (const tag of tags) check("topic-advert.tags", tag !== "" && isText(tag, rules.MaxTag));
  check("topic-advert.publisher", (publisher.length === 0) === (state === DELETED));
  if (isOwned(topic)) {
    check("topic-advert.owned", name === "");
  } else {
    check("topic-advert.named", state <= WITHDRAWN && !advert.private);
    const named = under("topic-advert.name", () => namedTopic(name));
    check("topic-advert.name", named.topic.equals(topic));
  }
  checkSignature("topic-advert", topic.subarray(1), body, sig);
  const final = 1n << 63n;
  const rank = (version < final ? version : final - 1n) + (state >= REVOKED ? final : 0n);
  return { ...advert, publisher, kind: "topic", key: H("t", topic, orZeros(publisher)).subarray(0, 16), rank };
}

/** @param {Fields} signed */
function nodeAdvert({ body, sig }) {
  check("advert.size", body.length <= rules.MaxNodeAdvert);
  const advert = decode("NodeAdvert", body);
  const { node, addresses, links, follows, holds } = advert;
  check("node-advert.addresses", addresses.length <= rules.MaxAddresses);
  for (const address of addresses) check("node-advert.addresses", isText(address, rules.MaxAddress));
  check("node-advert.counts", links.length <= rules.MaxLinks);
  check("node-advert.counts", Math.max(follows.length, holds.length) <= rules.MaxTopics);
  checkSizes(32, node, ...links);
  for (let i = 1; i < links.length; i++) check("node-advert.order", links[i].compare(links[i - 1]) >= 0);
  for (const keys of [follows, holds]) {
    for (let i = 1; i < keys.length; i++) check("node-advert.order", keys[i] >= keys[i - 1]);
  }
  checkSignature("node-advert", node, body, sig);
  const protocol = advert.protocol || 1;
  // A relay of version 1 forwards these unread, so a bad one is absent and breaks no rule.
  const name = isNodeName(advert.name) ? advert.name.toString() : "";
  const publisher = advert.publisher.length === 32 ? optional32(advert.publisher) : ABSENT;
  const key = H("n", node).subarray(0, 16);
  const said = { queues: queueKeys(advert.queues), topics: topicsIn(advert), patterns: patternsIn(advert) };
  return { ...advert, ...said, protocol, name, publisher, kind: "node", key, rank: advert.version };
}

/** @param {Buffer} name */
export const isNodeName = (name) => isUtf8(name) && isText(name.toString(), rules.MaxNodeName);

/** Returns each short key in a NodeAdvert with its use, lowest first. @param {Fields} advert */
function topicsIn({ follows, holds, uses }) {
  const keys = [...follows, ...holds];
  const topics = keys.map((key, i) => {
    const plain = i < follows.length ? FOLLOWS : HOLDS;
    const stands = uses.length === keys.length && uses[i] !== 0 && wants(uses[i]) === wants(plain);
    return { key, use: stands ? uses[i] : plain };
  });
  return topics.sort((a, b) => Number(a.key - b.key));
}

/** @param {Fields} advert */
const patternsIn = ({ patterns }) =>
  /** @type {Buffer[]} */ (patterns)
    .slice(0, rules.MaxPatterns)
    .filter(({ length }) => length > 1 && length <= 1 + rules.MaxName)
    .map((bytes) => ({ use: bytes[0], pattern: bytes.subarray(1) }));

/** @param {Fields} signed */
function topicList({ body, sig }) {
  check("advert.size", body.length <= rules.MaxSmall);
  const { node, number, version, ...list } = decode("TopicList", body);
  checkSizes(32, node);
  check("topic-list.number", number < rules.MaxLists);
  const items = packed("topic-list.topics", list.topics, 9, rules.MaxListTopics);
  const topics = items.map((item) => ({ key: item.readBigUInt64BE(0), use: item[8] }));
  for (let i = 1; i < topics.length; i++) check("topic-list.order", topics[i].key >= topics[i - 1].key);
  checkSignature("topic-list", node, body, sig);
  const key = H("l", node, be64(BigInt(number)).subarray(4)).subarray(0, 16);
  return { node, number, topics, kind: "list", key, rank: version };
}

/** Returns the keys in a node's `queues`, or none if it counts as absent. @param {Buffer} bytes */
export function queueKeys(bytes) {
  if (bytes.length % 8 !== 0 || bytes.length > 8 * rules.MaxQueues) return [];
  const keys = Array.from({ length: bytes.length / 8 }, (_, i) => bytes.readBigUInt64BE(8 * i));
  return keys.every((key, i) => i === 0 || key >= keys[i - 1]) ? keys : [];
}

/** @param {Fields} signed */
function engineAdvert({ body, sig }) {
  check("advert.size", body.length <= rules.MaxSmall);
  const { engine, node, version } = decode("EngineAdvert", body);
  const advert = { engine, node: optional32(node) };
  checkSignature("engine-advert", engine, body, sig);
  return { ...advert, kind: "engine", key: H("e", engine).subarray(0, 16), rank: version };
}

/** Says whether a TopicAdvert lets its publisher's event stand. @param {Advert} advert @param {bigint} seq */
export const stands = ({ state, last_seq }, seq) => state <= WITHDRAWN || (state === REVOKED && seq <= last_seq);
