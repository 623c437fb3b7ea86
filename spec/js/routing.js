// The digest and a topic's tree: ../routing.md. A subscriber needs neither.

import { DELETED, wants } from "./adverts.js";
import { hex } from "./encoding.js";
import { advertTerm, total } from "./sums.js";

/** @import { Advert } from "./adverts.js" */

/** @param {Buffer} topic */
export const shortKey = (topic) => topic.readBigUInt64BE(1);

/** @param {Buffer} pattern @param {string} name empty for an owned topic */
export function matches(pattern, name) {
  const [wanted, segments] = [pattern, Buffer.from(name)].map((bytes) => bytes.toString("latin1").split("."));
  for (const [i, want] of wanted.entries()) {
    if (name === "" || i === segments.length) return false;
    if (want === ">") return true;
    if (want !== "*" && want !== segments[i]) return false;
  }
  return wanted.length === segments.length;
}

/** Returns a node's use of a topic, which is 0 unless it carries it. @param {Advert[]} adverts @param {Advert} node @param {Buffer} topic */
function useOf(adverts, node, topic) {
  const name = adverts.find((advert) => advert.kind === "topic" && advert.topic.equals(topic))?.name ?? "";
  const lists = adverts.filter((advert) => advert.kind === "list" && advert.node.equals(node.node));
  const listed = [node, ...lists].flatMap(({ topics }) => topics).filter(({ key }) => key === shortKey(topic));
  const matched = node.patterns.filter((/** @type {{ pattern: Buffer }} */ { pattern }) => matches(pattern, name));
  return [...listed, ...matched].reduce((all, { use }) => all | use, 0);
}

/** Returns the live adverts, given that all their nodes are on the map. @param {Advert[]} adverts */
export function live(adverts) {
  /** @type {Map<string, Advert>} */
  const table = new Map();
  for (const advert of adverts) {
    if (advert.rank > (table.get(hex(advert.key))?.rank ?? -1n)) table.set(hex(advert.key), advert);
  }
  const held = [...table.values()];
  const nodes = held.filter(({ kind }) => kind === "node");
  return held.filter((advert) =>
    advert.kind === "topic"
      ? advert.state === DELETED || nodes.some((node) => useOf(held, node, advert.topic) !== 0)
      : nodes.some(({ node }) => node.equals(advert.node)),
  );
}

/** @param {Advert[]} adverts the live ones @param {number} version the link's */
export const digest = (adverts, version) =>
  total(adverts.filter(({ kind }) => version >= 2 || kind !== "list").map((advert) => advertTerm(advert).term));

/** Returns each node's neighbours on the tree. @param {Advert[]} adverts the live ones @param {Buffer} topic */
export function tree(adverts, topic) {
  const nodes = adverts
    .filter(({ kind }) => kind === "node")
    .sort((a, b) => a.node.compare(b.node))
    .map((advert) => ({
      key: hex(advert.node),
      links: advert.links.map(hex),
      carries: useOf(adverts, advert, topic) !== 0,
      cost: advert.busy ? 2 ** 26 : wants(useOf(adverts, advert, topic)) ? 1 : 2 ** 13,
      distance: Infinity,
      joined: new Set(),
    }));
  /** @param {(typeof nodes)[0]} node */
  const linked = (node) => nodes.filter((other) => node.links.includes(other.key) && other.links.includes(node.key));
  /** @param {(typeof nodes)[0]} node */
  const through = (node) => node.distance + node.cost;

  const root = nodes.find(({ cost }) => cost === 1);
  if (root) {
    root.distance = 0;
    for (const queue = [root]; queue.length > 0; ) {
      const [from] = queue.splice(0, 1);
      for (const node of linked(from).filter(({ distance }) => through(from) < distance)) {
        node.distance = through(from);
        queue.push(node);
      }
    }
    for (let node of nodes.filter(({ carries }) => carries)) {
      while (node !== root) {
        const predecessor = linked(node).reduce((best, other) => (through(other) < through(best) ? other : best));
        node.joined.add(predecessor.key);
        predecessor.joined.add(node.key);
        node = predecessor;
      }
    }
  }
  return Object.fromEntries(nodes.map(({ key, joined }) => [key, [...joined].sort()]));
}
