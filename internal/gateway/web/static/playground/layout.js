// Decides where the playground's nodes are drawn.

/** @import { Link, NodeState, State } from "./main.js" */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{places: Map<string, Point>, radius: number, width: number, height: number}} Layout */

const maxRadius = 24;
const rounds = 200;

/**
 * @param {State} state
 * @param {number} width
 * @returns {Layout}
 */
export function layOut({ nodes, links, shape }, width) {
  const hasLeaves = nodes.some((node) => node.leaf);
  const inRow = ((shape === "line" && !hasLeaves) || nodes.length < 3) && width / nodes.length >= 90;
  const height = inRow ? 220 : Math.min(Math.max(width * 0.56, 340, nodes.length * 30), 640);
  const rim = shape === "star" ? nodes.slice(1) : nodes;
  const across = Math.min(width / 2 - maxRadius - 28, height * 0.72);
  const down = height / 2 - maxRadius - 26;
  const free = (shape === "random" || hasLeaves) && nodes.length > 3 ? spread(nodes, links) : undefined;
  /** @type {(node: NodeState, i: number) => Point} */
  const place = (node, i) => {
    if (inRow) return { x: ((i + 0.5) * width) / nodes.length, y: height / 2 };
    if (free) return { x: width / 2 + across * free[i].x, y: height / 2 + down * free[i].y };
    if (!rim.includes(node)) return { x: width / 2, y: height / 2 };
    const angle = Math.PI * (1 + (2 * rim.indexOf(node)) / rim.length);
    return { x: width / 2 + across * Math.cos(angle), y: height / 2 + down * Math.sin(angle) };
  };
  const points = nodes.map(place);
  const distances = points.flatMap((p, i) => points.slice(0, i).map((q) => Math.hypot(p.x - q.x, p.y - q.y)));
  const radius = Math.max(Math.min(maxRadius, Math.min(...distances) / 3.2), 10); // leaves some link to click
  return { places: new Map(nodes.map(({ name }, i) => [name, points[i]])), radius, width, height };
}

let remembered = { links: "", points: /** @type {Point[]} */ ([]) };

/**
 * Places nodes in a square from -1 to 1, as far apart as the hops between them (stress majorization).
 * @param {NodeState[]} nodes
 * @param {Link[]} links of a connected graph
 */
function spread(nodes, links) {
  const key = links.map(({ a, b }) => `${a} ${b}`).join();
  if (remembered.links === key) return remembered.points;
  const hops = nodes.map(({ name }) => hopsFrom(name, links));
  const points = nodes.map((_, i) => ({ x: Math.cos(i), y: Math.sin(i) }));
  for (let round = 0; round < rounds; round++) {
    for (const [i, p] of points.entries()) {
      let [x, y, weights] = [0, 0, 0];
      for (const [j, q] of points.entries()) {
        const wanted = hops[i].get(nodes[j].name);
        if (!wanted) continue;
        const stretch = wanted / Math.max(Math.hypot(p.x - q.x, p.y - q.y), 1e-6);
        x += (q.x + stretch * (p.x - q.x)) / wanted ** 2;
        y += (q.y + stretch * (p.y - q.y)) / wanted ** 2;
        weights += 1 / wanted ** 2;
      }
      Object.assign(p, { x: x / weights, y: y / weights });
    }
  }
  for (const axis of /** @type {const} */ (["x", "y"])) {
    const values = points.map((p) => p[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    for (const p of points) p[axis] = (2 * (p[axis] - low)) / (high - low || 1) - 1;
  }
  remembered = { links: key, points };
  return points;
}

/**
 * @param {string} origin
 * @param {Link[]} links
 */
function hopsFrom(origin, links) {
  const hops = new Map([[origin, 0]]);
  for (const [name, n] of hops) {
    for (const { a, b } of links) {
      const other = a === name ? b : b === name ? a : origin;
      if (!hops.has(other)) hops.set(other, n + 1);
    }
  }
  return hops;
}
