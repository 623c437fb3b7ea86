// Lays out a network that is too large or too deep for a fan: its middle at the top, and under it
// each hub with a box of all the nodes beyond. With too many for names, a node is only its mark.

import { sum } from "../format.js";
import { textWidth } from "./measure.js";
import { flatten } from "./tree.js";

/** @import { Layout, Place } from "./map.js" */
/** @import { Branch } from "./tree.js" */

const maxHubs = 16;
const maxNamedRows = 34;
const trunk = 17;
const indent = 34;
const pillHeight = 28;
const padding = 6;

/** @type {(root: Branch, width: number) => Layout} */
export function outline(root, width) {
  const groups = groupsOf(root);
  const nameWidth = (/** @type {Branch[]} */ branches, /** @type {number} */ most) =>
    Math.min(Math.max(...branches.map(({ node }) => textWidth(node.name)), 0), most);
  const hubName = nameWidth(
    groups.flatMap(({ hub }) => hub ?? []),
    150,
  );
  const beside = width >= 560;
  const boxLeft = beside && groups.some(({ hub }) => hub) ? indent + hubName + 42 + 22 : indent;
  const inner = width - boxLeft - 2 * padding - 1;

  const cellName = nameWidth(
    groups.flatMap(({ members }) => members),
    108,
  );
  const namedColumns = Math.max(Math.floor(inner / (cellName + 30)), 1);
  const named = sum(groups, ({ members }) => Math.ceil(members.length / namedColumns)) <= maxNamedRows;
  const columns = named ? namedColumns : Math.floor(inner / 16);
  const [cellWidth, cellHeight] = [inner / columns, named ? 26 : 16];

  /** @type {(branch: Branch, left: number, y: number, name: number) => Place} */
  const pill = (branch, left, y, name) => ({
    branch,
    x: left + name / 2 + 21,
    y,
    shape: "pill",
    direction: 1,
    width: name + 42,
    nameWidth: name,
  });
  const rootY = 12 + pillHeight / 2;
  /** @type {Layout} */
  const layout = {
    places: [pill(root, 1, rootY, nameWidth([root], 200))],
    wires: [],
    boxes: [],
    height: 0,
    captions: false,
  };
  let top = rootY + pillHeight / 2 + 12;
  let trunkFrom = rootY + pillHeight / 2;
  for (const { hub, members } of groups) {
    const y = top + (named && (beside || !hub) ? 19 : pillHeight / 2);
    const elbow = `M${trunk} ${y - 8}q0 8 8 8H${hub ? indent : boxLeft}`;
    layout.wires.push({ ends: [], d: `M${trunk} ${trunkFrom}V${y - 8}` });
    if (hub?.linked !== false) layout.wires.push({ ends: hub ? [root.node, hub.node] : [], d: elbow });
    trunkFrom = y - 8;
    if (hub) {
      layout.places.push(pill(hub, indent, y, hubName));
      const d = beside ? `M${indent + hubName + 42} ${y}H${boxLeft}` : `M${indent + 16} ${y + pillHeight / 2}v8`;
      layout.wires.push({ ends: [hub.node], d });
      if (!beside) top += pillHeight + 8;
    }
    const height = Math.ceil(members.length / columns) * cellHeight + 2 * padding;
    layout.boxes.push({ x: boxLeft, y: top, width: width - boxLeft - 1, height });
    for (const [i, branch] of members.entries()) {
      const x = boxLeft + padding + (i % columns) * cellWidth + (named ? 10 : cellWidth / 2);
      const cellY = top + padding + (Math.floor(i / columns) + 0.5) * cellHeight;
      const shape = named ? "name" : "mark";
      layout.places.push({ branch, x, y: cellY, shape, direction: 1, width: cellWidth, nameWidth: cellWidth - 28 });
    }
    top += height + 10;
  }
  return { ...layout, height: top + 2 };
}

/**
 * Returns the largest hubs, each with all beyond it, and then the rest.
 * @param {Branch} root
 * @returns {{hub?: Branch, members: Branch[]}[]}
 */
function groupsOf(root) {
  const groups = root.children.map((hub) => ({ hub, members: flatten(hub).slice(1) }));
  const bySize = groups.filter(({ members }) => members.length).sort((a, b) => b.members.length - a.members.length);
  const kept = new Set(bySize.slice(0, maxHubs));
  const rest = groups.filter((group) => !kept.has(group)).flatMap(({ hub }) => flatten(hub));
  return [...groups.filter((group) => kept.has(group)), ...(rest.length ? [{ members: rest }] : [])];
}
