// Lays out a network that is small enough to show every name and link: its middle in the middle,
// and a row for each node at the edge.

import { sum } from "../format.js";
import { textWidth } from "./measure.js";
import { flatten } from "./tree.js";

/** @import { Layout, Place } from "./map.js" */
/** @import { Branch } from "./tree.js" */

const minGap = 26;
const maxGap = 130;
const maxPills = 9;
const captionWidth = 74;
const margin = 30;

/**
 * @param {Branch} root
 * @param {number} width
 * @returns {Layout | undefined} nothing if it does not fit
 */
export function fan(root, width) {
  const all = flatten(root);
  const maxRows = width < 560 ? 16 : 36;
  if (rowsOf(root) > 2 * maxRows) return undefined;
  const split = halve(root.children);
  for (const nameWidth of [170, 110, 76]) {
    for (const sides of [split, [[], root.children]]) {
      if (sides.some((side) => sum(side, rowsOf) > maxRows)) continue;
      const layout = arrange(root, sides, width, nameWidth, all.length <= maxPills);
      if (layout) return layout;
    }
  }
  return undefined;
}

/** @param {Branch} branch */
const rowsOf = (branch) => flatten(branch).filter(({ children }) => !children.length).length;

/**
 * Cuts a list in two with about as many rows in each.
 * @param {Branch[]} branches
 */
function halve(branches) {
  let spare = sum(branches, rowsOf);
  const cut = branches.findIndex((branch) => {
    const rows = rowsOf(branch);
    spare -= 2 * rows;
    return spare + rows <= 0;
  });
  return [branches.slice(0, cut), branches.slice(cut)];
}

/**
 * @param {Branch} root
 * @param {Branch[][]} sides the root's children on its left and on its right
 * @param {number} width
 * @param {number} nameWidth the most for one name
 * @param {boolean} roomy whether every node gets a pill
 * @returns {Layout | undefined}
 */
function arrange(root, sides, width, nameWidth, roomy) {
  const isPill = (/** @type {Branch} */ branch) => roomy || branch === root || branch.children.length > 0;
  const nameOf = (/** @type {Branch} */ { node }) => Math.min(textWidth(node.name), nameWidth);
  const widthOf = (/** @type {Branch} */ branch) => nameOf(branch) + (isPill(branch) ? 42 : 22 + captionWidth);
  // A bare name may run on under the columns beyond its own, since its row is empty there.
  const columns = sides.map((side) => {
    const widths = [];
    const leaves = side.flatMap(flatten).filter(({ children }) => !children.length);
    for (let level = side; level.length; level = level.flatMap((branch) => branch.children)) {
      const last = level.every(({ children }) => !children.length);
      widths.push(Math.max(...(last ? leaves : level.filter(isPill)).map(widthOf)));
    }
    return widths;
  });
  const rootWidth = widthOf(root);
  const spare = width - rootWidth - sum(columns.flat(), (w) => w);
  const gap = Math.min(spare / Math.max(columns.flat().length, 1), maxGap);
  if (gap < minGap) return undefined;
  const [left, right] = columns.map((widths) => sum(widths, (w) => w + gap));
  const centre = (width + left - right) / 2;
  const rowHeight = roomy ? 58 : rowsOf(root) > 24 ? 20 : 28;

  /** @type {Place[][]} */
  const placed = [[], []];
  const heights = sides.map((side, i) => {
    const direction = i ? 1 : -1;
    let bottom = 0;
    /** @type {(branch: Branch, depth: number, offset: number) => Place} */
    const put = (branch, depth, offset) => {
      const pill = isPill(branch);
      const w = pill ? columns[i][depth] : widthOf(branch);
      const x = centre + direction * (offset + (pill ? w / 2 : 8));
      /** @type {Place} */
      const place = { branch, x, y: 0, shape: pill ? "pill" : "name", direction, width: w, nameWidth: nameOf(branch) };
      placed[i].push(place);
      // A pill is taller than a row, and has its caption below.
      const pad =
        pill && !roomy && branch.children.every((child) => !isPill(child))
          ? Math.max(5, (54 - rowsOf(branch) * rowHeight) / 2)
          : 0;
      bottom += pad;
      const below = branch.children.map((child) => put(child, depth + 1, offset + w + gap));
      place.y = below.length ? (below[0].y + below[below.length - 1].y) / 2 : bottom + rowHeight / 2;
      bottom += pad + (below.length ? 0 : rowHeight);
      return place;
    };
    for (const branch of side) put(branch, 0, rootWidth / 2 + gap);
    return bottom;
  });
  const height = Math.max(...heights, 58) + margin;
  for (const [i, side] of placed.entries()) for (const place of side) place.y += (height - heights[i]) / 2;
  /** @type {Place} */
  const top = {
    branch: root,
    x: centre,
    y: height / 2,
    shape: "pill",
    direction: 1,
    width: rootWidth,
    nameWidth: nameOf(root),
  };
  const places = [top, ...placed.flat()];
  const at = new Map(places.map((place) => [place.branch, place]));
  const wires = places.flatMap((from) =>
    from.branch.children
      .filter((child) => child.linked)
      .map((child) => ({ ends: [from.branch.node, child.node], d: curve(from, at.get(child) ?? from) })),
  );
  return { places, wires, boxes: [], height, captions: true };
}

/** @type {(from: Place, to: Place) => string} */
function curve(from, to) {
  const start = from.x + (to.direction * from.width) / 2;
  const end = to.x - to.direction * (to.shape === "pill" ? to.width / 2 : 8);
  const middle = (start + end) / 2;
  return `M${start} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${end} ${to.y}`;
}
