// The dashboard's panels, each drawn from a snapshot.

import { h, svg } from "./dom.js";
import { count, plural, rate, short, size, time, visible } from "./format.js";
import { alarm, badge, code, empty, id, queue, rest, table } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Awaited, Peer, Status } from "./schema.js" */
/** @import { Topic } from "./topics.js" */

const maxRows = 50;
const maxNames = 12;
export const historyLength = 60;

/** @type {(topics: Topic[], of: (topic: Topic) => number) => number} */
export const sum = (topics, of) => topics.reduce((total, topic) => total + of(topic), 0);

/** @param {string} label */
export const topicName = (label) => (label.startsWith("topic:") ? `topic:${short(label)}` : label);

/**
 * @param {Status} status
 * @param {Topic[]} topics
 * @param {number[]} history of the node's rate, oldest first
 */
export function summary(status, topics, history) {
  /** @type {(title: string, value: Child, detail: Child) => HTMLElement} */
  const figure = (title, value, detail) =>
    h("div", { class: "card figure" }, h("dt", {}, title), h("dd", {}, value), h("dd", { class: "note" }, detail));
  const connected = status.peers.filter((peer) => peer.connected).length;
  const stored = sum(topics, (t) => t.status?.bytes ?? 0);
  const lag = sum(topics, (t) => t.status?.lag ?? 0);
  const saved = status.traffic.saved_by_compression + status.traffic.saved_by_resuming;
  return [
    figure("Peers", count(connected), [
      `${plural(status.nodes, "node")} reachable`,
      saved > 0 && `, ${size(saved)} saved`,
    ]),
    figure("Topics", count(topics.length), `${size(stored)} retained`),
    figure("Events a second", rate(history.at(-1) ?? 0), sparkline(history)),
    figure("Lag", lag ? alarm(lag, "warn") : "0", lag ? "events on their way" : "not behind any neighbour"),
  ];
}

/** @param {number[]} values */
function sparkline(values) {
  const top = Math.max(...values, 1);
  const padded = [...Array(historyLength - values.length).fill(0), ...values];
  const points = padded.map((value, i) => `${i},${(19 - (18 * value) / top).toFixed(1)}`).join(" ");
  const box = { viewBox: `0 0 ${historyLength - 1} 20`, preserveAspectRatio: "none" };
  return svg("svg", { ...box, class: "sparkline", "aria-hidden": "true" }, svg("polyline", { points }));
}

/** @param {Status} status */
export function warnings(status) {
  /** @type {(tone: string, title: string, ...text: Child[]) => HTMLElement} */
  const warning = (tone, title, ...text) => h("p", { class: `banner ${tone}` }, h("strong", {}, title), " ", ...text);
  const remedy = ["Keep strangers out with ", code("--secret-file"), " or ", code("--allow"), "."];
  return [
    status.store_error && warning("bad", "This node cannot store events.", status.store_error),
    status.exposed && warning("warn", "Anyone who can reach this node may join its network.", remedy),
  ];
}

/**
 * @param {Topic[]} topics
 * @param {string} selected
 */
export function topicTable(topics, selected) {
  /** @param {Topic} t */
  const name = (t) => [
    h(
      "button",
      { class: "link", "data-action": "select", "data-topic": t.label, "aria-current": t.label === selected && "true" },
      topicName(t.label),
    ),
    h(
      "div",
      { class: "note" },
      t.status?.role ?? "heard of",
      t.private && ", private",
      t.tags.slice(0, 8).map((tag) => h("span", { class: "tag" }, visible(tag))),
    ),
  ];
  return table(topics, (t) => t.label, [
    { title: "Topic", cell: name },
    { title: "Publishers", numeric: true, cell: (t) => count(t.publishers.length) },
    { title: "Events/s", numeric: true, cell: (t) => rate(t.rate) },
    { title: "Lag", numeric: true, cell: (t) => alarm(t.status?.lag ?? 0, "warn") },
  ]);
}

/**
 * @param {Topic | undefined} topic
 * @param {(publisher: string) => HTMLElement} publisherName
 */
export function topicFacts(topic, publisherName) {
  /** @type {(title: string, items: string[], show: (item: string) => HTMLElement) => HTMLElement} */
  const fact = (title, items, show) => {
    const more = items.length > maxNames && `and ${count(items.length - maxNames)} more`;
    const names = items.length ? items.slice(0, maxNames).map(show) : h("span", { class: "quiet" }, "none");
    return h("div", {}, h("dt", {}, title), h("dd", {}, names, more));
  };
  const status = topic?.status;
  const retained = `${plural(status?.events ?? 0, "event")}, ${size(status?.bytes ?? 0)}`;
  return [
    fact("Publishers", topic?.publishers ?? [], publisherName),
    fact("Parents", status?.parents ?? [], id),
    fact("Children", status?.children ?? [], id),
    fact("Retained", [retained], (text) => h("span", {}, text)),
  ];
}

/** @param {Status} status */
export function peers({ peers: all, addrs }) {
  if (!all.length) {
    const how = addrs.length ? `hearsay node --dir other --peer ${addrs[0]}` : "hearsay peers add ADDRESS";
    return [empty("No peers yet", "Connect another node with ", code(how))];
  }
  /** @param {Peer} peer */
  const state = (peer) => {
    if (!peer.connected) return peer.circuit_relay ? badge("good", "Circuit relay") : badge("bad", "Dialling");
    return peer.stalled ? badge("warn", "Silent") : badge("good", peer.relayed ? "Relayed" : "Connected");
  };
  /** @param {Peer} peer */
  const name = (peer) => [
    id(peer.id),
    h("div", { class: "note" }, peer.addr.replace(/\/p2p\/\w+$/, ""), peer.protocol === 1 && ", protocol 1"),
    !peer.connected && h("div", { class: "note bad" }, visible(peer.last_error ?? "")),
  ];
  const rtt = (/** @type {Peer} */ p) => (p.connected && p.rtt_ns ? `${(p.rtt_ns / 1e6).toFixed(1)} ms` : "–");
  return [
    table(all.slice(0, maxRows), (peer) => peer.id, [
      { title: "Peer", cell: name },
      { title: "State", cell: state },
      { title: "Round trip", numeric: true, cell: rtt },
    ]),
    rest(all.length, maxRows, "peer"),
  ];
}

/** @param {Status} status */
export function subscriptions({ subscriptions: all }) {
  if (!all.length) return [empty("No subscriptions", "Choose a topic, or run ", code("hearsay sub chat"))];
  // When not all fit, those in trouble are the ones to show.
  const worst = all.length > maxRows ? all.toSorted((a, b) => b.queued + b.dropped - a.queued - a.dropped) : all;
  const rows = worst.slice(0, maxRows).map((s, i) => ({ ...s, key: `${i}` }));
  /** @type {(s: (typeof rows)[number]) => string} */
  const reads = (s) => visible([...s.topics.map(topicName), ...s.tags.map((tag) => `tagged ${tag}`)].join(", "), 120);
  return [
    table(rows, (s) => s.key, [
      { title: "Name", cell: (s) => visible(s.name) },
      { title: "Topics", cell: (s) => code(reads(s)) },
      { title: "Policy", cell: (s) => s.overflow?.replace("-", " ") ?? "lossless" },
      { title: "Queued", numeric: true, cell: (s) => queue(s.queued, s.max_events) },
      { title: "Read", numeric: true, cell: (s) => count(s.read) },
      { title: "Dropped", numeric: true, cell: (s) => alarm(s.dropped, "warn") },
      { title: "Missed", numeric: true, cell: (s) => alarm(s.missed, "bad") },
    ]),
    rest(all.length, maxRows, "subscription"),
  ];
}

/** @param {Awaited} awaited */
function describeWait({ publisher, node, first, last, since, supplier, until }) {
  const what = [`${plural(last + 1 - first, "event")} of `, id(node ?? publisher), `, since ${time(since)}. `];
  if (supplier) return [...what, id(supplier), " is sending them."];
  const end = until ? `They become a gap at ${time(until)} unless one does.` : "No timer runs.";
  return [...what, `No node within reach supplies them. ${end}`];
}

/** @param {Topic[]} topics */
export function gapsAndForks(topics) {
  /** @type {(kind: HTMLElement, topic: Topic, ...text: Child[]) => HTMLElement} */
  const item = (kind, t, ...text) => h("li", {}, kind, h("p", {}, h("strong", {}, topicName(t.label)), ": ", ...text));
  const forks = topics.flatMap((topic) => (topic.status?.forks ?? []).map((ref) => ({ topic, ref })));
  const gaps = topics.filter((t) => t.missed);
  const waits = topics.flatMap((topic) => (topic.status?.awaited ?? []).map((awaited) => ({ topic, awaited })));
  const total = forks.length + waits.length + gaps.length;
  if (!total) return [h("p", { class: "calm" }, badge("good", "None"), "No gap or fork has been reported.")];
  const forkRemedy = "Its key was copied or restored from a backup. Give that node a new publisher key.";
  const gapRemedy = "Readers were told. If retention is the cause, raise it on the nodes that hold the topic.";
  const items = [
    ...forks
      .slice(0, maxRows)
      .map(({ topic, ref }) =>
        item(badge("bad", "Fork"), topic, id(ref.publisher), ` signed two events as #${ref.seq}. ${forkRemedy}`),
      ),
    ...waits
      .slice(0, maxRows)
      .map(({ topic, awaited }) =>
        item(awaited.supplier ? badge("quiet", "Fetching") : badge("warn", "Waiting"), topic, describeWait(awaited)),
      ),
    ...gaps
      .slice(0, maxRows)
      .map((t) => item(badge("warn", "Gap"), t, `${plural(t.missed, "event")} missed. ${gapRemedy}`)),
  ];
  return [h("ul", { class: "findings" }, items.slice(0, maxRows)), rest(total, maxRows, "report")];
}
