// The playground of `hearsay testnet`.

import { field, h, onActions, onSubmit, part, render, report } from "./dom.js";
import { impairments, parseFault } from "./faults.js";
import { count, plural, visible } from "./format.js";
import { layOut } from "./layout.js";
import { drawNetwork, pulse } from "./network.js";
import { get, keepFresh, post } from "./session.js";
import { alarm, badge, code, empty, queue, table } from "./widgets.js";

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
 */
/** @typedef {{a: string, b: string, cut: boolean, connected: boolean, bits_per_second: number, flap_every_ns: number}} Link */
/** @typedef {{kind: string, detail: string}} Violation */
/**
 * @typedef {object} NodeState
 * @property {string} name
 * @property {boolean} running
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
 *   & Record<"broken" | "missing", Violation[]>} Verdict
 */

const maxFindings = 4;

/** @type {{topic: string, state: State} | undefined} */
let last;

const topic = () => field("topic").value.trim();
const source = () => ({ node: field("publisher").value, topic: topic() });
const fault = () => parseFault(field("fault").value);

async function refresh() {
  const asked = topic();
  /** @type {State} */
  const now = await get("state", { topic: asked });
  const before = last?.topic === asked ? last.state : now;
  const state = overlookInFlight(before, now);
  last = { topic: asked, state: now };
  const options = () => state.nodes.map(({ name }) => h("option", { value: name }, name));
  render(part("publisher"), options());
  render(part("reader"), options());
  render(
    part("known-topics"),
    state.topics.map((name) => h("option", { value: name })),
  );
  part("node").textContent = `playground · ${plural(state.nodes.length, "node")}, ${state.shape}`;

  const layout = layOut(state, part("network").clientWidth);
  render(part("network"), drawNetwork(state, layout, source().node, fault()));
  pulse(part("pulses"), before, state, layout);

  part("hint").textContent = hint(state);
  part("publish-on").textContent = asked && `on ${visible(asked, 24)}`;
  part("path-key").textContent = `path from ${source().node}`;
  // The checker does not know what a terminal has published, but the nodes' logs do.
  const lagging = state.nodes.some((node) => node.running && node.role === "subscriber" && node.lag > 0);
  render(part("verdict"), verdict(state.verdict, lagging));
  render(part("checks"), checks(state.verdict));
  render(part("streams"), state.streams.map(stream));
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

/**
 * Says what is worth trying next.
 * @param {State} state
 */
function hint({ nodes: all, links, verdict: { acknowledged } }) {
  const faulty = links.some((link) => link.cut) || all.some((node) => !node.running);
  if (!topic()) return "Type a topic to see its path.";
  if (!all.some((node) => node.role === "subscriber"))
    return "Nobody subscribes to this topic. Add a subscriber below.";
  if (faulty && all.some((node) => node.lag)) return "Some nodes are falling behind. Heal, and watch them catch up.";
  if (faulty) return "Now publish. Events go round a fault if they can, so cut more links to split the network.";
  if (links.some(impairments)) return "Publish many copies, and watch them cross the bad link. None should be lost.";
  const verb = fault().verb.toLowerCase();
  if (!acknowledged) return `Press Keep publishing, then click a link to ${verb} it or a node to stop it.`;
  return `Click a link to ${verb} it, or a node to stop it.`;
}

/**
 * @param {Verdict} v
 * @param {boolean} lagging
 */
function verdict(v, lagging) {
  if (v.violations) return badge("bad", `${plural(v.violations, "promise")} broken`);
  return v.missing.length || lagging ? badge("warn", "In order, some waiting") : badge("good", "In order and complete");
}

/** @param {Verdict} v */
function checks(v) {
  /** @type {(title: string, n: number) => HTMLElement} */
  const total = (title, n) => h("div", {}, h("dt", {}, title), h("dd", {}, count(n)));
  const findings = v.violations ? v.broken : v.missing;
  const more = findings.length > maxFindings && h("li", {}, "and more");
  const items = findings
    .slice(0, maxFindings)
    .map((f) => h("li", {}, visible(v.violations ? `${f.kind}: ${f.detail}` : f.detail)));
  const totals = [total("Published", v.acknowledged), total("Delivered", v.delivered), total("In gaps", v.gapped)];
  return [
    h("dl", { class: "totals" }, totals, total("Broken", v.violations)),
    v.violations > 0 && h("p", { class: "note bad" }, "This is a bug in Hearsay. Please report it, with these lines."),
    findings.length
      ? h("ul", { class: "note waiting" }, items, more)
      : h("p", { class: "note" }, "No subscriber has had an event twice or out of order, or lost one untold."),
  ];
}

/** @param {{node: string, topic: string}} from */
function stream({ node, topic: name }) {
  const data = { "data-action": "halt", "data-node": node, "data-topic": name };
  return h(
    "li",
    { "data-key": `${node} ${name}` },
    h("span", {}, `${node} keeps publishing on `, code(visible(name, 40))),
    h("button", { class: "small", "aria-label": `Stop publishing from ${node} on ${name}`, ...data }, "Stop"),
  );
}

/** @param {State} state */
function subscribers({ subscribers: all, nodes: members }) {
  if (!all.length) return empty("No subscribers", "Add one with the form above, then publish.");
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
    if (!members.find((node) => node.name === s.node)?.running) return badge("quiet", "Node stopped");
    if (s.ended) return h("span", { class: "bad note" }, visible(s.ended));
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
    h("span", {}, code(visible(s.pattern, 40)), ` on ${s.node}`),
    h("div", { class: "note" }, `${s.name}, ${s.policy.replace("-", " ") || "lossless"}`),
  ];
  return table(all.toReversed(), (s) => s.name, [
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
function nodes({ nodes: all }) {
  /** @param {NodeState} n */
  const dashboard = (n) =>
    n.running
      ? h("a", { href: n.dashboard, target: "_blank", "aria-label": `Open the dashboard of ${n.name}` }, "Open")
      : "–";
  return table(all, (n) => n.name, [
    { title: "Node", cell: (n) => n.name },
    { title: "State", cell: (n) => (n.running ? badge("good", "Running") : badge("quiet", "Stopped")) },
    { title: "Role", cell: (n) => n.role || "none" },
    { title: "Has", numeric: true, cell: (n) => count(Object.values(n.heads).reduce((a, b) => a + b, 0)) },
    { title: "Lag", numeric: true, cell: (n) => alarm(n.lag, "warn") },
    { title: "Dashboard", cell: dashboard },
    { title: "From a terminal", cell: (n) => h("code", { class: "copy" }, `hearsay --dir ${n.dir} status`) },
  ]);
}

/**
 * @param {string} path
 * @param {object} body
 * @param {string} done what to say if it works
 */
async function send(path, body, done = "") {
  await post(path, {}, JSON.stringify(body)).finally(refreshNow);
  return done;
}

/** @type {(output: string, path: string, body: object) => Promise<void>} */
const act = (output, path, body) => report(part(`${output}-result`), () => send(path, body));

onActions({
  link: ({ a, b, heal }) => act("network", "link", { a, b, ...(heal === undefined && fault().change) }),
  power: ({ node, running }) => act("network", "power", { node, running: running !== undefined }),
  restore: () => act("network", "restore", {}),
  stream: () => act("publish", "stream", { ...source(), on: true }),
  halt: (from) => act("publish", "stream", { node: from.node, topic: from.topic, on: false }),
  pace: ({ name, pace }) => act("subscribe", "pace", { name, pace }),
  remove: ({ name }) => act("subscribe", "unsubscribe", { name }),
});
onSubmit("publish", () => {
  const copies = field("copies").valueAsNumber;
  const done = `Published ${plural(copies, "event")} from ${source().node}.`;
  return send("publish", { ...source(), message: field("message").value, copies }, done);
});
onSubmit("subscribe", () =>
  send("subscribe", {
    node: field("reader").value,
    pattern: field("pattern").value.trim(),
    policy: field("policy").value,
    depth: field("depth").valueAsNumber,
    from_start: field("start").value === "start",
    pace: field("pace").value,
  }),
);
field("policy").addEventListener("change", () => {
  field("depth").disabled = !field("policy").value;
});

const refreshNow = keepFresh(refresh, 250, () => [
  "The network has stopped, or does not answer. Run ",
  code("hearsay testnet"),
  " again and open the link that it prints.",
]);
field("topic").addEventListener("input", refreshNow);
field("publisher").addEventListener("change", refreshNow);
field("fault").addEventListener("change", refreshNow);
