// Finds a tree in the network to draw it by. It depends on names and links alone, so a node that
// goes offline or falls behind keeps its place.

import { sum } from "../format.js";

/** @import { Member } from "./snapshot.js" */

/**
 * @typedef {object} Branch
 * @property {Member} node
 * @property {Branch[]} children by name
 * @property {boolean} linked whether a link to its parent is known
 */

/**
 * Returns each node's neighbours. Either end may be the only one to know of a link.
 * @param {Member[]} nodes by name
 */
export function neighboursOf(nodes) {
  const rank = new Map(nodes.map(({ id }, i) => [id, i]));
  const linked = nodes.map(() => /** @type {Set<number>} */ (new Set()));
  for (const [i, { links }] of nodes.entries()) {
    for (const j of links.map((id) => rank.get(id) ?? i)) {
      if (j === i) continue;
      linked[i].add(j);
      linked[j].add(i);
    }
  }
  return new Map(nodes.map(({ id }, i) => [id, [...linked[i]].sort((a, b) => a - b).map((j) => nodes[j])]));
}

/**
 * Returns the shortest paths from the middle of the network, so that a shop sees what head office sees.
 * @param {Member[]} nodes
 * @param {Map<string, Member[]>} neighbours
 */
export function treeOf(nodes, neighbours) {
  /** @type {(from: Member, seen: Set<Member>) => Branch} */
  const grow = (from, seen) => {
    /** @type {Branch[]} */
    const queue = [{ node: from, children: [], linked: false }];
    seen.add(from);
    for (const { node, children } of queue) {
      if (node.leaf && !node.self) continue; // it carries nothing from one hub to another
      for (const next of neighbours.get(node.id) ?? []) {
        if (seen.has(next)) continue;
        seen.add(next);
        const branch = { node: next, children: [], linked: true };
        children.push(branch);
        queue.push(branch);
      }
    }
    return queue[0];
  };
  const seen = new Set();
  const root = grow(middleOf(grow(nodes.find((node) => node.self) ?? nodes[0], new Set())), seen);
  const hubsFirst = nodes.toSorted((a, b) => Number(!!a.leaf) - Number(!!b.leaf));
  for (const node of hubsFirst) if (!seen.has(node)) root.children.push(grow(node, seen));
  return root;
}

/**
 * Returns the node that has no more than half of the tree on any side.
 * @param {Branch} root
 */
function middleOf(root) {
  /** @type {Map<Branch, number>} */
  const sizes = new Map();
  const sizeOf = (/** @type {Branch} */ branch) => sizes.get(branch) ?? 0;
  for (const branch of flatten(root).reverse()) {
    // A temporary node has no weight, or each command that runs could turn the picture.
    sizes.set(branch, sum(branch.children, sizeOf) + (branch.node.temporary ? 0 : 1));
  }
  return (flatten(root).findLast((branch) => sizeOf(branch) > sizeOf(root) / 2) ?? root).node;
}

/**
 * Returns a branch and all below it, each before its children.
 * @param {Branch} top
 */
export function flatten(top) {
  const all = [];
  const stack = [top];
  for (let branch = stack.pop(); branch; branch = stack.pop()) {
    all.push(branch);
    stack.push(...branch.children.toReversed());
  }
  return all;
}
