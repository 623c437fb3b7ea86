// The playground's lists of steady publishers, subscribers and nodes.

import { h } from "../dom.js";
import { count, visible } from "../format.js";
import { alarm, badge, code, empty, queue, table } from "../widgets.js";

/** @import { NodeState, State, Subscriber } from "./main.js" */

/** @type {(state: State, name: string) => boolean} */
const isRunning = (state, name) => state.nodes.some((node) => node.name === name && node.running);

/** @param {State} state */
export function streams(state) {
  return state.streams.map(({ node, topic }) => {
    const data = { "data-action": "halt", "data-node": node, "data-topic": topic };
    const doing = isRunning(state, node) ? "keeps publishing" : "is stopped, and will go on publishing";
    return h(
      "li",
      { "data-key": `${node} ${topic}` },
      h("span", {}, `${node} ${doing} on `, code(visible(topic, 40))),
      h("button", { class: "small", "aria-label": `Stop publishing from ${node} on ${topic}`, ...data }, "Stop"),
    );
  });
}

/** @param {State} state */
export function subscribers(state) {
  if (!state.subscribers.length) return empty("No subscribers", "Add one with the form above, then publish.");
  /** @param {Subscriber} s */
  const paces = (s) =>
    h(
      "div",
      { class: "choice", role: "group", "aria-label": `Pace of ${s.name}` },
      ["fast", "slow", "paused"].map((pace) => {
        const data = { "data-action": "pace", "data-name": s.name, "data-pace": pace };
        return h("button", { "aria-pressed": String(s.pace === pace), ...data }, pace);
      }),
    );
  /** @param {Subscriber} s */
  const latest = (s) => {
    if (s.ended) return h("span", { class: "bad note" }, visible(s.ended));
    if (!isRunning(state, s.node)) return badge("quiet", "Node stopped");
    return s.read ? h("bdi", { class: "payload" }, visible(s.last, 60)) : h("span", { class: "quiet" }, "nothing yet");
  };
  /** @param {Subscriber} s */
  const remove = ({ name }) =>
    h(
      "button",
      { class: "small", "aria-label": `Remove ${name}`, "data-action": "remove", "data-name": name },
      "Remove",
    );
  /** @param {Subscriber} s */
  const who = (s) => [
    h("span", {}, `${s.name} of ${s.node}`),
    h("div", { class: "note" }, code(visible(s.pattern, 40)), `, ${s.policy.replace("-", " ") || "lossless"}`),
  ];
  return table(state.subscribers.toReversed(), (s) => s.name, [
    { title: "Subscriber", cell: who },
    { title: "Last event", cell: latest },
    { title: "Queued", numeric: true, cell: (s) => queue(s.queued, s.policy ? s.depth : 0) },
    { title: "Read", numeric: true, cell: (s) => count(s.read) },
    { title: "Dropped", numeric: true, cell: (s) => alarm(s.dropped, "warn") },
    { title: "Missed", numeric: true, cell: (s) => alarm(s.missed, "bad") },
    { title: "Pace", cell: paces },
    { title: "Action", cell: remove },
  ]);
}

/** @param {State} state */
export function nodes({ nodes: all }) {
  /** @param {NodeState} n */
  const dashboard = (n) =>
    n.running
      ? h("a", { href: n.dashboard, target: "_blank", "aria-label": `Open the dashboard of ${n.name}` }, "Open")
      : "–";
  return table(all, (n) => n.name, [
    { title: "Node", cell: (n) => (n.leaf ? `${n.name} (leaf)` : n.name) },
    { title: "State", cell: (n) => (n.running ? badge("good", "Running") : badge("quiet", "Stopped")) },
    { title: "Role", cell: (n) => n.role || "none" },
    { title: "Has", numeric: true, cell: (n) => count(Object.values(n.heads).reduce((a, b) => a + b, 0)) },
    { title: "Lag", numeric: true, cell: (n) => alarm(n.lag, "warn") },
    { title: "Dashboard", cell: dashboard },
    { title: "From a terminal", cell: (n) => h("code", { class: "copy" }, `hearsay --dir ${n.dir} status`) },
  ]);
}
