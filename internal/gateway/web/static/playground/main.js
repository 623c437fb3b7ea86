// The playground of `hearsay testnet`.

import { h, part, render } from "../dom.js";
import { plural, visible } from "../format.js";
import { get, keepFresh } from "../session.js";
import { code } from "../widgets.js";
import { checks, verdict } from "./checker.js";
import { clearNotices, connectControls, fault, source, topic } from "./controls.js";
import { hint } from "./hint.js";
import { layOut } from "./layout.js";
import { nodes, streams, subscribers } from "./lists.js";
import { drawNetwork, pulse } from "./network.js";

/**
 * Package playground says what each field means.
 * @typedef {object} State
 * @property {string} shape
 * @property {NodeState[]} nodes
 * @property {Link[]} links
 * @property {string[]} topics
 * @property {Subscriber[]} subscribers
 * @property {{node: string, topic: string}[]} streams
 * @property {Verdict} verdict
 * @property {string} bad_topic
 */
/** @typedef {{a: string, b: string, cut: boolean, connected: boolean, bits_per_second: number, flap_every_ns: number}} Link */
/** @typedef {{kind: string, detail: string}} Violation */
/**
 * @typedef {object} NodeState
 * @property {string} name
 * @property {boolean} running
 * @property {boolean} leaf
 * @property {string} dir
 * @property {string} dashboard
 * @property {string} role
 * @property {string[]} children
 * @property {Record<string, number>} heads
 * @property {number} lag
 */
/**
 * @typedef {Record<"name" | "node" | "pattern" | "policy" | "pace" | "last" | "ended", string>
 *   & Record<"depth" | "queued" | "read" | "dropped" | "missed", number>} Subscriber
 */
/**
 * @typedef {Record<"acknowledged" | "delivered" | "gapped" | "violations", number>
 *   & Record<"broken" | "missing", Violation[]> & {ended: string[]}} Verdict
 */

/** @type {{topic: string, state: State} | undefined} */
let last;

async function refresh() {
  const asked = topic();
  /** @type {State} */
  const now = await get("state", { topic: asked });
  const before = last?.topic === asked ? last.state : now;
  const state = overlookInFlight(before, now);
  // Another tab may have started the node that a refusal names.
  const started = last?.state.nodes.some((node, i) => !node.running && now.nodes[i]?.running);
  if (started || document.body.dataset.state === "lost") clearNotices("output.bad");
  last = { topic: asked, state: now };
  const options = () => state.nodes.map(({ name }) => h("option", { value: name }, name));
  render(part("publisher"), options());
  render(part("reader"), options());
  render(
    part("known-topics"),
    state.topics.map((name) => h("option", { value: name })),
  );
  const leaves = state.nodes.filter((node) => node.leaf).length;
  render(
    part("node"),
    h("span", { class: "wide" }, "playground · "),
    `${plural(state.nodes.length - leaves, "node")}, ${state.shape}`,
    leaves > 0 && `, ${leaves} ${leaves === 1 ? "leaf" : "leaves"}`,
  );

  const layout = layOut(state, part("network").clientWidth);
  render(part("network"), drawNetwork(state, layout, source().node, fault()));
  pulse(part("pulses"), before, state, layout);

  part("hint").textContent = hint(state, asked, fault());
  part("publish-on").textContent = asked && `on ${visible(asked, 24)}`;
  part("path-key").textContent = `path from ${source().node}`;
  render(part("verdict"), verdict(state.verdict));
  render(part("checks"), checks(state.verdict));
  render(part("streams"), streams(state));
  render(part("subscribers"), subscribers(state));
  render(part("nodes"), nodes(state));
}

/**
 * Any snapshot of a healthy network may catch an event on its way, and the page would flicker. So
 * a node or a reader counts as behind only from the second snapshot on.
 * @param {State} before
 * @param {State} now
 * @returns {State}
 */
function overlookInFlight(before, now) {
  /** @param {NodeState} node */
  const late = (node) =>
    before.nodes.some((other) => Object.entries(other.heads).some(([name, seq]) => seq > (node.heads[name] ?? 0)));
  return {
    ...now,
    nodes: now.nodes.map((node) => (node.lag && late(node) ? node : { ...node, lag: 0 })),
    verdict: before.verdict.missing.length ? now.verdict : { ...now.verdict, missing: [] },
  };
}

const refreshNow = keepFresh(
  refresh,
  () => 250,
  () => [
    "The network has stopped, or does not answer. Run ",
    code("hearsay testnet"),
    " again and open the link that it prints.",
  ],
);
connectControls(refreshNow);
