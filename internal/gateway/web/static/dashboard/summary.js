// The row of figures.

import { h, part, render, svg } from "../dom.js";
import { count, plural, rate, size, sum } from "../format.js";

/** @import { Child } from "../dom.js" */
/** @import { Snapshot } from "./snapshot.js" */

const maxRates = 60;
/** @type {number[]} the node's rate at the last refreshes, oldest first */
let rates = [];

/** @type {(title: string, value: Child, detail: Child) => HTMLElement} */
const figure = (title, value, detail) =>
  h("div", { class: "card figure" }, h("dt", {}, title), h("dd", {}, value), h("dd", { class: "note" }, detail));

/** @param {Snapshot} snapshot */
export function drawSummary({ status, names, nodes, rate: latest }) {
  rates = [...rates, latest].slice(-maxRates);
  const online = nodes.filter((node) => node.online).length;
  const peers = status.peers.filter((peer) => peer.connected).length;
  const saved = status.traffic.saved_by_compression + status.traffic.saved_by_resuming;
  const { budget, logs, publishes, read_ahead } = status.memory;
  const { lag = 0, unconfirmed = 0 } = status.omitted ?? {};
  const via = status.hub ? h("span", {}, "a leaf of ", h("bdi", {}, names.node(status.hub))) : "a leaf with no hub";
  render(
    part("summary"),
    figure(
      "Nodes online",
      [count(online), h("small", {}, ` of ${count(nodes.length)}`)],
      [status.leaf ? via : plural(peers, "peer"), saved > 0 && `, ${size(saved)} of traffic saved`],
    ),
    figure("Lag", count(sum(status.topics, (t) => t.lag) + lag), "events heard of, and not here"),
    figure(
      "Unconfirmed",
      count(sum(status.topics, (t) => t.unconfirmed ?? 0) + unconfirmed),
      "own events with no known copy",
    ),
    figure("Events in memory", size(logs + publishes + read_ahead), `the whole budget is ${size(budget)}`),
    figure("Events a second", rate(rates[rates.length - 1]), sparkline(rates)),
  );
}

/** @param {number[]} values */
function sparkline(values) {
  const top = Math.max(...values, 1);
  const points = values.map((value, i) => `${i},${(19 - (18 * value) / top).toFixed(1)}`).join(" ");
  const box = { viewBox: `0 0 ${Math.max(values.length - 1, 1)} 20`, preserveAspectRatio: "none" };
  return svg("svg", { ...box, class: "sparkline", "aria-hidden": "true" }, svg("polyline", { points }));
}
