// The network's panels: the picture, the list of nodes, and the node that is chosen in either.

import { onActions, perform } from "../actions.js";
import { field, h, part, render } from "../dom.js";
import { count, duration, plural, visible } from "../format.js";
import { remove } from "../session.js";
import { alarm, andMore, code, empty, fact, table } from "../widgets.js";
import { since } from "./concerns.js";
import { gather } from "./leaves.js";
import { nodeLink } from "./links.js";
import { drawMap } from "./map.js";
import { stateLabel } from "./marks.js";
import { Pager } from "./pager.js";

/** @import { Child } from "../dom.js" */
/** @import { Member, Snapshot, State } from "./snapshot.js" */

const maxNeighbours = 12;
/** @type {State[]} */
const worstFirst = ["offline", "behind", "online"];

/** @type {Snapshot | undefined} */
let snapshot;
let chosen = "";
let focus = "";
const redraw = () => snapshot && drawNetwork(snapshot);
const pager = new Pager("nodes-pager", 12, redraw, "node-filter");

/** @param {Snapshot} latest */
export function drawNetwork(latest) {
  snapshot = latest;
  const { nodes } = latest;
  const legend = worstFirst.toReversed().map((state) => {
    const n = nodes.filter((node) => (state === "online" ? node.online : node.state === state)).length;
    const text = n && state === "behind" ? "of them behind" : state;
    return h("li", { class: !n && "none" }, stateLabel(state, `${count(n)} ${text}`));
  });
  render(part("legend"), legend);
  const drawn = gather(nodes);
  const complete = drawPicture(drawn);
  const node = [...nodes, ...drawn].find(({ id }) => id === chosen);
  const hint = complete ? "Choose a node to see more of it." : "Not every link is drawn. Choose a node to see its own.";
  render(
    part("chosen"),
    node ? (node.members ? groupDetails : details)(node, latest) : h("p", { class: "note" }, hint),
  );
  render(part("nodes"), list(latest));
}

/** @param {Member[]} nodes */
function drawPicture(nodes) {
  const width = part("map").clientWidth;
  if (!width) return true; // the page is signed out
  const { picture, complete } = drawMap(nodes, width, chosen, focus);
  render(part("map"), picture);
  return complete;
}

/** @param {Snapshot} snapshot */
function list({ nodes, now }) {
  const wanted = field("node-filter").value.trim().toLowerCase();
  const found = nodes.filter(({ name, id }) => name.toLowerCase().includes(wanted) || id.toLowerCase() === wanted);
  const rows = pager.cut(found.sort((a, b) => worstFirst.indexOf(a.state) - worstFirst.indexOf(b.state)));
  if (!rows.length) return empty("No node matches", "Clear the filter to see them all.");
  /** @param {Member} node */
  const name = (node) => [
    nodeLink(node.id, node.name, node.id === chosen),
    (node.self || node.temporary) && h("span", { class: "tag note" }, node.self ? "this node" : "temporary"),
    node.leaf && h("span", { class: "tag note" }, "leaf"),
  ];
  /** @param {Member} node */
  const state = (node) => [
    stateLabel(node.state),
    !node.online && node.since && h("span", { class: "note age" }, duration(now - Date.parse(node.since))),
  ];
  return table(rows, (node) => node.id, [
    { title: "Node", cell: name },
    { title: "State", cell: state },
    { title: "Lag", numeric: true, cell: (node) => alarm(node.lag, node.lagIsLate ? "warn" : "quiet") },
    { title: "Behind", numeric: true, cell: (node) => alarm(node.behind, node.behindIsLate ? "warn" : "quiet") },
  ]);
}

/** @type {(node: Member, snapshot: Snapshot) => Child} */
function details(node, { names, nodes, now }) {
  const own = nodes.filter((other) => other.leaf && other.links.includes(node.id));
  const links = node.links.map((id) => names.node(id)).sort();
  const forget = {
    class: "small",
    type: "button",
    "data-action": "forget",
    "data-id": node.id,
    "data-name": node.name,
  };
  return [
    h(
      "header",
      {},
      h("h3", {}, h("bdi", {}, node.name)),
      stateLabel(node.online ? "online" : "offline"),
      h("span", { class: "quiet" }, since(node.since, now), node.reason && `: ${visible(node.reason)}`),
      !node.online && h("button", forget, "Forget this node"),
    ),
    h(
      "dl",
      { class: "facts" },
      !node.self && fact("Lag", `${plural(node.lag, "event")} of its own not yet here`),
      !node.self && fact("Behind", `${plural(node.behind, "event")} of this node not confirmed`),
      fact(
        node.leaf ? (node.online ? "Hubs" : "Last hub") : node.online ? "Links" : "Last known links",
        links.slice(0, maxNeighbours).map((name) => h("bdi", {}, name)),
        andMore(links.length, maxNeighbours),
        !links.length && "none",
      ),
      own.length > 0 && fact("Leaves", tally(own)),
      fact("ID", code(node.id)),
    ),
  ];
}

/** @param {Member[]} members */
function tally(members) {
  const online = members.filter((leaf) => leaf.online).length;
  return `${count(online)} online, ${count(members.length - online)} offline`;
}

/** @type {(group: Member, snapshot: Snapshot) => Child} */
function groupDetails({ name, links, members = [] }, { names }) {
  /** @param {State} state */
  const those = (state) => {
    const found = members.filter((leaf) => leaf.state === state);
    const first = found.slice(0, maxNeighbours).map((leaf) => nodeLink(leaf.id, leaf.name));
    return (
      found.length > 0 && fact(state === "offline" ? "Offline" : "Behind", first, andMore(found.length, maxNeighbours))
    );
  };
  const hubs = links.slice(0, maxNeighbours).map((id) => h("bdi", {}, names.node(id)));
  return [
    h("header", {}, h("h3", {}, name), h("span", { class: "quiet" }, tally(members))),
    h(
      "dl",
      { class: "facts" },
      fact("Hubs", hubs, andMore(links.length, maxNeighbours)),
      those("offline"),
      those("behind"),
    ),
  ];
}

/** @param {string} id */
function choose(id) {
  chosen = id;
  focus = id || focus;
  render(part("forget-result"));
  redraw();
}

/** @param {() => void} forgotten */
export function onForget(forgotten) {
  onActions({
    forget({ id = "", name }) {
      part("chosen").focus(); // the button is about to go
      perform(`forget ${id}`, part("forget-result"), async () => {
        await remove("nodes", { node: id });
        forgotten();
        return `Forgot ${name}. It will be listed again if it comes back.`;
      });
    },
  });
}

onActions({
  chooseNode({ key = "" }) {
    focus = key;
    choose(key === chosen ? "" : key);
    part("chosen").scrollIntoView({ block: "nearest" });
  },
  showNode({ id = "" }) {
    choose(id);
    part("chosen").focus({ preventScroll: true });
    part("chosen").scrollIntoView({ block: "nearest" });
  },
});

// The picture is one stop for Tab, however many nodes it has.
part("map").addEventListener("keydown", (event) => {
  const shapes = [...part("map").querySelectorAll("g")].filter((shape) => shape.matches(".node"));
  const i = shapes.findIndex((shape) => shape.matches(":focus"));
  const moves = { ArrowDown: i + 1, ArrowRight: i + 1, ArrowUp: i - 1, ArrowLeft: i - 1, Home: 0, End: -1 };
  const [, to] = Object.entries(moves).find(([key]) => key === event.key) ?? [];
  const next = to === undefined ? undefined : shapes.at(to % shapes.length);
  if (!next || event.altKey) return;
  event.preventDefault();
  focus = next.dataset.key ?? "";
  for (const shape of [shapes[i], next]) shape?.setAttribute("tabindex", shape === next ? "0" : "-1");
  next.focus();
});
// The picture has no width until the page is signed in. Drawing it changes its height, so that waits a frame.
new ResizeObserver(() => requestAnimationFrame(redraw)).observe(part("map"));
