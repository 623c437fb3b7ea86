// Draws recent events in the order of delivery: a lane for each publisher, and a line from each
// event back to those that it depends on.

import { svg } from "../dom.js";
import { count, plural } from "../format.js";
import { fit, textWidth } from "./measure.js";

/** @import { TailEvent } from "./tail.js" */

const maxLanes = 8;
const laneHeight = 32;
const minStep = 30;

/**
 * @param {TailEvent[]} all oldest first
 * @param {number} width
 * @param {(publisher: string) => {label: string, colour: string}} describe
 */
export function causalGraph(all, width, describe) {
  const widest = Math.max(...all.map((e) => textWidth(describe(e.publisher).label)));
  const labelWidth = Math.min(widest, width / 3) + 12;
  const events = latest(all, Math.max(Math.floor((width - labelWidth - 20) / minStep), 2));
  const lanes = [...new Set(events.map((e) => e.publisher))].sort((a, b) =>
    describe(a).label.localeCompare(describe(b).label),
  );
  const step = Math.min((width - labelWidth - 20) / events.length, 3 * minStep);
  const laneY = (/** @type {string} */ publisher) => (lanes.indexOf(publisher) + 0.5) * laneHeight;
  const places = events.map((event, i) => ({ event, x: labelWidth + (i + 0.5) * step, y: laneY(event.publisher) }));
  const byRef = new Map(places.map((place) => [`${place.event.publisher} ${place.event.seq}`, place]));

  const rails = lanes.map((publisher) => {
    const { label, colour } = describe(publisher);
    const y = laneY(publisher);
    return svg(
      "g",
      { class: `lane ${colour}` },
      svg("line", { x1: labelWidth, x2: width, y1: y, y2: y }),
      svg("text", { x: 0, y }, svg("title", {}, label), fit(label, labelWidth - 11)),
    );
  });
  const edges = places.flatMap(({ event, x, y }) =>
    event.deps.slice(0, 4 * maxLanes).flatMap((dep) => {
      const from = byRef.get(`${dep.publisher} ${dep.seq}`);
      if (!from) return [];
      const bend = x - Math.min(x - from.x, 1.5 * step);
      const middle = (bend + x) / 2;
      const d = `M${from.x} ${from.y}H${bend}C${middle} ${from.y} ${middle} ${y} ${x} ${y}`;
      return svg("path", { d, class: `edge ${from.y === y ? "" : "across"} ${describe(dep.publisher).colour}` });
    }),
  );
  const dots = places.map(({ event, x, y }) =>
    svg(
      "g",
      { class: `event ${describe(event.publisher).colour}` },
      svg("title", {}, `#${count(event.seq)} ${event.content.text}`),
      svg("circle", { cx: x, cy: y, r: event.seq < 100 ? 10 : event.seq < 1000 ? 13 : 6 }),
      event.seq < 1000 && svg("text", { x, y }, event.seq),
    ),
  );
  const label = `${plural(events.length, "event")}, from ${plural(lanes.length, "publisher")}`;
  return svg("svg", { width, height: lanes.length * laneHeight, role: "img", "aria-label": label }, rails, edges, dots);
}

/**
 * Returns as many of the last events as fit in the width and the lanes.
 * @param {TailEvent[]} events
 * @param {number} most
 */
function latest(events, most) {
  const recent = events.slice(-most);
  const publishers = new Set();
  return recent.slice(recent.findLastIndex((e) => publishers.add(e.publisher).size > maxLanes) + 1);
}
