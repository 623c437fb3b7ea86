// Gathers a network's leaves for the picture, when they are too many to draw one by one.

import { count } from "../format.js";

/** @import { Member } from "./snapshot.js" */

const maxSingle = 24;
const maxGroups = 48;

/** @param {number} n */
export const leaves = (n) => `${count(n)} ${n === 1 ? "leaf" : "leaves"}`;

/**
 * Returns the nodes to draw. Many leaves become a group for each set of hubs or, if those are many too, for each hub.
 * @param {Member[]} nodes
 * @returns {Member[]}
 */
export function gather(nodes) {
  const gathers = (/** @type {Member} */ node) => node.leaf && !node.self;
  const all = nodes.filter(gathers);
  if (all.length <= maxSingle) return nodes;
  const bySet = groupBy(all, (links) => links.toSorted());
  const groups = bySet.length <= maxGroups ? bySet : groupBy(all, (links) => links.slice(0, 1));
  return [...nodes.filter((node) => !gathers(node)), ...groups];
}

/** @type {(all: Member[], hubsOf: (links: string[]) => string[]) => Member[]} */
function groupBy(all, hubsOf) {
  /** @type {Map<string, Member[]>} */
  const groups = new Map();
  for (const leaf of all) {
    const key = hubsOf(leaf.links).join();
    const members = groups.get(key) ?? [];
    members.push(leaf);
    groups.set(key, members);
  }
  return [...groups.keys()].sort().map((key) => groupOf(key, groups.get(key) ?? []));
}

/** @type {(hubs: string, members: Member[]) => Member} */
function groupOf(hubs, members) {
  if (members.length === 1) return members[0];
  const any = (/** @type {string} */ state) => members.some((leaf) => leaf.state === state);
  return {
    id: `leaves of ${hubs}`,
    name: leaves(members.length),
    leaf: true,
    members,
    links: hubs ? hubs.split(",") : [],
    online: members.some((leaf) => leaf.online),
    state: any("offline") ? "offline" : any("behind") ? "behind" : "online",
    lag: 0,
    behind: 0,
    lagIsLate: false,
    behindIsLate: false,
  };
}
