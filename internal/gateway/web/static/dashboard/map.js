// Draws the network: its nodes, their states and their links.

import { svg } from "../dom.js";
import { count, plural, rate, sum } from "../format.js";
import { fan } from "./fan.js";
import { marks } from "./marks.js";
import { fit, textWidth } from "./measure.js";
import { outline } from "./outline.js";
import { neighboursOf, treeOf } from "./tree.js";

/** @import { Member } from "./snapshot.js" */
/** @import { Branch } from "./tree.js" */

/**
 * @typedef {object} Place
 * @property {Branch} branch
 * @property {number} x of a pill's middle, or else of the mark
 * @property {number} y
 * @property {"pill" | "name" | "mark"} shape
 * @property {number} direction 1 if the name is to the right of the mark, and -1 if to the left
 * @property {number} width
 * @property {number} nameWidth
 */

/**
 * @typedef {object} Layout
 * @property {Place[]} places in reading order
 * @property {{ends: Member[], d: string}[]} wires
 * @property {{x: number, y: number, width: number, height: number}[]} boxes
 * @property {number} height
 * @property {boolean} captions whether there is room for a word about each node
 */

const maxNodes = 2000;
/** More links than these, beside those of the tree, would hide the nodes. */
const maxSpareLinks = 130;

/**
 * @param {Member[]} all
 * @param {number} width
 * @param {string} chosen a node's ID, or nothing
 * @param {string} focus the ID of the one node that Tab stops at
 * @returns {{picture: SVGElement, complete: boolean}} complete says whether every link is drawn
 */
export function drawMap(all, width, chosen, focus) {
  const nodes = all.filter((node, i) => i < maxNodes || node.self);
  const neighbours = neighboursOf(nodes);
  const root = treeOf(nodes, neighbours);
  const { places, wires, boxes, height, captions } = fan(root, width) ?? outline(root, width);
  const at = new Map(places.map((place) => [place.branch.node.id, place]));

  const drawn = new Set(wires.map(({ ends }) => keyOf(ends)));
  const spare = nodes
    .flatMap((a) => (neighbours.get(a.id) ?? []).filter((b) => a.id < b.id).map((b) => [a, b]))
    .filter((ends) => !drawn.has(keyOf(ends)));
  const complete = !boxes.length && spare.length <= maxSpareLinks;
  const touches = (/** @type {Member[]} */ ends) => ends.some(({ id }) => id === chosen);
  const shown = complete ? spare : spare.filter(touches).slice(0, maxSpareLinks);

  /** @type {(ends: Member[], d: string, kind: string) => SVGElement} */
  const wire = (ends, d, kind) => {
    const down = ends.some((node) => !node.online);
    return svg("path", { d, class: `wire ${kind} ${down ? "down" : ""} ${touches(ends) ? "chosen" : ""}` });
  };
  const stop = at.has(focus) ? focus : root.node.id;
  const layers = [
    boxes.map((box) => svg("rect", { ...box, rx: 8, class: "box" })),
    shown.map((ends) => wire(ends, arc(ends.flatMap(({ id }) => at.get(id) ?? [])), "spare")),
    wires.map(({ ends, d }) => wire(ends, d, "")),
    places.map((place) => drawNode(place, captions, chosen, stop)),
  ].map((shapes) => svg("g", {}, shapes));
  const label = `${plural(
    sum(nodes, (node) => node.members?.length ?? 1),
    "node",
  )}. The arrow keys move among them.`;
  const picture = svg("svg", { width, height, role: "group", "aria-label": label }, layers);
  return { picture, complete };
}

/** @param {Member[]} ends */
const keyOf = (ends) =>
  ends
    .map(({ id }) => id)
    .sort()
    .join();

/**
 * A link outside the tree bows inward, away from the names.
 * @param {Place[]} ends
 */
function arc([p, q]) {
  const [from, to] = [p, q].map(
    ({ x, direction, shape, width }) => x - (shape === "pill" ? (direction * width) / 2 : 0),
  );
  const bow = Math.min(20 + Math.abs(p.y - q.y) / 5, 70);
  return `M${from} ${p.y}C${from - p.direction * bow} ${p.y} ${to - q.direction * bow} ${q.y} ${to} ${q.y}`;
}

/** @type {(node: Member, number: (n: number) => string) => string} */
function captionOf(node, number) {
  if (!node.online) return "offline";
  if (node.members) {
    const troubled = node.members.filter(({ state }) => state === node.state).length;
    return node.state === "online" ? "" : `${number(troubled)} ${node.state}`;
  }
  if (node.behindIsLate) return `${number(node.behind)} behind`;
  if (node.lagIsLate) return `lag ${number(node.lag)}`;
  return node.self ? "this node" : node.temporary ? "temporary" : node.leaf ? "leaf" : "";
}

/** @type {(place: Place, captions: boolean, chosen: string, stop: string) => SVGElement} */
function drawNode({ branch: { node }, x, y, shape, direction, width, nameWidth }, captions, chosen, stop) {
  const label = `${node.name}, ${captionOf(node, count) || "online"}`;
  const name = shape === "mark" ? "" : fit(node.name, nameWidth);
  const caption = captions && captionOf(node, rate);
  const parts = [svg("title", {}, label)];
  if (shape === "pill") {
    parts.push(
      svg("rect", { x: -width / 2, y: -14, width, height: 28, rx: 14 }),
      svg("path", { class: "mark", d: marks[node.state], transform: `translate(${16 - width / 2})` }),
      svg("text", { x: 28 - width / 2 }, name),
      svg("text", { class: "caption", y: 24, "text-anchor": "middle" }, caption),
    );
  } else {
    const reach = shape === "mark" ? 16 : textWidth(name) + 26;
    const side = { "text-anchor": direction > 0 ? "start" : "end" };
    const half = shape === "mark" ? 8 : 10;
    parts.push(
      svg("rect", { x: direction > 0 ? -half : half - reach, y: -half, width: reach, height: 2 * half, rx: half }),
      svg("path", { class: "mark", d: marks[node.state] }),
    );
    if (name) parts.push(svg("text", { ...side, x: direction * 11 }, name));
    if (caption)
      parts.push(svg("text", { ...side, class: "caption", x: direction * (reach - (node.self ? 4 : 8)) }, caption));
  }
  const attributes = {
    class: `node ${shape === "pill" ? "pill" : "bare"} ${node.state} ${node.self ? "self" : ""}`,
    transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})`,
    role: "button",
    tabindex: node.id === stop ? 0 : -1,
    "aria-label": label,
    "aria-pressed": String(node.id === chosen),
    "data-key": node.id,
    "data-action": "chooseNode",
  };
  return svg("g", attributes, parts);
}
