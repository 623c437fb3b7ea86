// Draws the playground's nodes and links, and the path that events take over them.

import { svg } from "../dom.js";
import { plural, rate } from "../format.js";
import { clickHeals, impairments } from "./faults.js";

/** @import { Fault } from "./faults.js" */
/** @import { Link, NodeState, State } from "./main.js" */
/** @import { Layout, Point } from "./layout.js" */

const hopMs = 260;
const maxPulses = 60;
const captionHeight = 14;

/**
 * Follows the nodes' own lists of children outward from a publisher.
 * @param {NodeState[]} nodes
 * @param {string} origin
 * @returns {Map<string, {from: string, hops: number}>} how each node gets its events
 */
function pathsFrom(nodes, origin) {
  const paths = new Map([[origin, { from: "", hops: 0 }]]);
  for (const [name, { hops }] of paths) {
    for (const child of nodes.find((node) => node.name === name)?.children ?? []) {
      if (!paths.has(child)) paths.set(child, { from: name, hops: hops + 1 });
    }
  }
  return paths;
}

/** @type {(layout: Layout, name: string) => Point} */
const at = (layout, name) => layout.places.get(name) ?? { x: 0, y: 0 };

/**
 * @param {State} state
 * @param {Layout} layout
 * @param {string} origin the node whose events the arrows follow
 * @param {Fault} fault what a click does to a link
 */
export function drawNetwork({ nodes, links }, layout, origin, fault) {
  const paths = pathsFrom(nodes, origin);
  const drawn = links.map((link) => drawLink(link, layout, paths, fault));
  const label = `${plural(nodes.length, "node")} and ${plural(links.length, "link")}`;
  const { width, height } = layout;
  return svg(
    "svg",
    { width, height, role: "group", "aria-label": label },
    svg("g", { class: "margins", "aria-hidden": "true" }, ...drawn.map((link) => link.margin)),
    drawn.map((link) => link.wire),
    nodes.map((node) => drawNode(node, layout)),
    svg("g", { class: "impairments", "aria-hidden": "true" }, ...drawn.map((link) => link.captions)),
  );
}

/**
 * Returns a link in three layers. Its margin, for a finger, goes under all wires so that it takes
 * no other link's clicks. Its captions go over the nodes, which would hide them on a short link.
 * @param {Link} link
 * @param {Layout} layout
 * @param {ReturnType<typeof pathsFrom>} paths
 * @param {Fault} fault
 */
function drawLink(link, layout, paths, fault) {
  const { a, b, cut, connected } = link;
  const heals = clickHeals(link, fault);
  const slowedBy = cut ? [] : impairments(link);
  const backward = paths.get(a)?.from === b;
  const carries = connected && !cut && (backward || paths.get(b)?.from === a);
  const [p, q] = (backward ? [b, a] : [a, b]).map((name) => at(layout, name));
  const angle = (Math.atan2(q.y - p.y, q.x - p.x) * 180) / Math.PI;
  const half = Math.hypot(q.x - p.x, q.y - p.y) / 2;
  const label = `${heals ? "Heal" : fault.verb} the link between ${a} and ${b}`;
  const look = cut ? "cut" : carries ? "carries" : connected ? "idle" : "down";
  const transform = `translate(${(p.x + q.x) / 2} ${(p.y + q.y) / 2}) rotate(${angle})`;
  const upright = `${transform} rotate(${Math.abs(angle) > 90 ? 180 : 0})`;
  const data = { "data-key": `${a} ${b}`, "data-action": "link", "data-a": a, "data-b": b, "data-heal": heals };
  /** @param {number} height */
  const band = (height) => ({ x: -half, y: -height / 2, width: 2 * half, height, rx: height / 2 });
  const wire = svg(
    "g",
    {
      class: `wire ${look} ${slowedBy.length ? "impaired" : ""}`,
      transform,
      ...button(label),
      "aria-description": slowedBy.join(", "),
      ...data,
    },
    svg("title", {}, label),
    svg("rect", band(22)),
    svg("line", { x1: -half, x2: half }),
    (cut || carries) && svg("circle", { r: layout.radius > 16 ? 10 : 7 }),
    cut && svg("path", { d: "M-3.5-3.5l7 7m0-7l-7 7", transform: `rotate(${-angle})` }),
    carries && svg("path", { d: "M-4.5 0h9m-4-4l4 4-4 4" }),
  );
  const captions = slowedBy.map((text, i) => svg("text", { y: i ? 20 : -20, transform: upright }, text));
  return { margin: svg("rect", { ...band(44), transform, ...data }), wire, captions };
}

/**
 * @param {NodeState} node
 * @param {Layout} layout
 */
function drawNode({ name, running, leaf, role, lag }, layout) {
  const { x, y } = at(layout, name);
  const label = `${running ? "Stop" : "Start"} node ${name}`;
  const look = `${running ? role || "outside" : "stopped"} ${lag ? "lagging" : ""}`;
  const data = { "data-key": name, "data-action": "power", "data-node": name, "data-running": !running };
  // Two captions on one line would not fit beside a phone's edge, or between neighbours.
  const kind = leaf ? "leaf" : role === "relay" && role;
  const captions = [!running && "stopped", lag ? `${rate(lag)} behind` : running && kind].filter(Boolean);
  const above = y < layout.height / 2 - 1;
  const top = above ? -(layout.radius + 16) - (captions.length - 1) * captionHeight : layout.radius + 16;
  return svg(
    "g",
    { class: `node ${look}`, transform: `translate(${x} ${y})`, ...button(label), ...data },
    svg("title", {}, label),
    svg("circle", { class: "halo", r: layout.radius + 5 }),
    svg("circle", { class: "body", r: layout.radius }),
    svg("text", { class: "name", "font-size": Math.min(layout.radius * (name.length > 1 ? 0.85 : 1.1), 17) }, name),
    captions.map((text, i) => svg("text", { class: "caption", y: top + i * captionHeight }, text)),
  );
}

/** @param {string} label */
const button = (label) => ({ role: "button", tabindex: 0, "aria-label": label });

/**
 * Sends a dot to each node that has gained a publisher's events, over the link that they came by.
 * @param {Element} layer
 * @param {State} before
 * @param {State} after
 * @param {Layout} layout
 */
export function pulse(layer, before, after, layout) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const origin of after.nodes) {
    /** @param {string} name */
    const gained = (name) => {
      const [was, is] = [before, after].map((s) => s.nodes.find((n) => n.name === name)?.heads[origin.name] ?? 0);
      return is > was;
    };
    const hops = [...pathsFrom(after.nodes, origin.name)].filter(([name, { from }]) => from && gained(name));
    const first = Math.min(...hops.map(([, path]) => path.hops));
    for (const [name, path] of hops.slice(0, Math.max(maxPulses - layer.childElementCount, 0))) {
      const [p, q] = [at(layout, path.from), at(layout, name)];
      const part = layout.radius / Math.hypot(q.x - p.x, q.y - p.y);
      const frames = [part, 1 - part].map((t) => ({
        transform: `translate(${p.x + t * (q.x - p.x)}px, ${p.y + t * (q.y - p.y)}px)`,
        opacity: 1,
      }));
      const dot = layer.appendChild(svg("circle", { r: 5 }));
      dot.animate(frames, { duration: hopMs, delay: (path.hops - first) * hopMs }).onfinish = () => dot.remove();
    }
  }
}
