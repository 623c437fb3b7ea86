// The digest and a topic's tree: ../routing.md. A subscriber needs neither.

import { DELETED } from "./adverts.js";
import { hex } from "./encoding.js";

/** @import { Advert } from "./adverts.js" */

/** @param {Buffer} topic */
export const shortKey = (topic) => topic.readBigUInt64BE(1);

/** @param {Advert} node @param {Buffer} topic */
const carries = (node, topic) => node.follows.includes(shortKey(topic)) || node.holds.includes(shortKey(topic));

/** Returns the live adverts, given that all their nodes are on the map. @param {Advert[]} adverts */
export function live(adverts) {
  /** @type {Map<string, Advert>} */
  const table = new Map();
  for (const advert of adverts) {
    if (advert.rank > (table.get(hex(advert.key))?.rank ?? -1n)) table.set(hex(advert.key), advert);
  }
  const nodes = [...table.values()].filter(({ kind }) => kind === "node");
  return [...table.values()].filter((advert) =>
    advert.kind === "topic"
      ? advert.state === DELETED || nodes.some((node) => carries(node, advert.topic))
      : nodes.some(({ node }) => node.equals(advert.node)),
  );
}

/** @param {Advert[]} adverts the live ones */
export function digest(adverts) {
  const terms = adverts.map(({ key, rank }) => (key.readBigUInt64BE(0) ^ rank) * (key.readBigUInt64BE(8) | 1n));
  return BigInt.asUintN(
    64,
    terms.reduce((sum, term) => sum + term, 0n),
  );
}

/** Returns each node's neighbours on the tree. @param {Advert[]} adverts the live ones @param {Buffer} topic */
export function tree(adverts, topic) {
  const nodes = adverts
    .filter(({ kind }) => kind === "node")
    .sort((a, b) => a.node.compare(b.node))
    .map((advert) => ({
      key: hex(advert.node),
      links: advert.links.map(hex),
      carries: carries(advert, topic),
      cost: advert.busy ? 2 ** 26 : advert.follows.includes(shortKey(topic)) ? 1 : 2 ** 13,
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
