// The list of this node's neighbours.

import { h, part, render } from "../dom.js";
import { visible } from "../format.js";
import { badge, code, empty, table } from "../widgets.js";
import { since } from "./concerns.js";
import { Pager } from "./pager.js";

/** @import { Peer } from "./schema.js" */
/** @import { Snapshot } from "./snapshot.js" */

let redraw = () => {};
const pager = new Pager("peers-pager", 8, () => redraw());

/** @param {Peer} peer */
const isDown = (peer) => !peer.connected && !peer.circuit_relay;

/** @param {Peer} peer */
function state(peer) {
  if (!peer.connected) return isDown(peer) ? badge("bad", "Down") : badge("good", "Circuit relay");
  return peer.stalled ? badge("warn", "Silent") : badge("good", peer.relayed ? "Relayed" : "Connected");
}

/** @param {Snapshot} snapshot */
export function drawPeers(snapshot) {
  redraw = () => drawPeers(snapshot);
  const { status, names, now } = snapshot;
  /** @param {Peer} peer */
  const name = (peer) => [
    h("bdi", { title: peer.id }, names.node(peer.id)),
    h(
      "div",
      { class: "note" },
      peer.addr.replace(/\/p2p\/\w+$/, ""),
      peer.leaf && ", a leaf",
      peer.id === status.hub && ", the hub in use",
      peer.protocol === 1 && ", protocol 1",
    ),
    isDown(peer) &&
      h(
        "div",
        { class: "note" },
        [peer.since && since(peer.since, now), visible(peer.last_error ?? "")].filter(Boolean).join(": "),
      ),
  ];
  const rtt = (/** @type {Peer} */ p) => (p.connected && p.rtt_ns ? `${(p.rtt_ns / 1e6).toFixed(1)} ms` : "–");
  const peers = pager.cut(
    status.peers.toSorted(
      (a, b) => Number(isDown(b)) - Number(isDown(a)) || names.node(a.id).localeCompare(names.node(b.id)),
    ),
  );
  const how = status.addrs.length ? `hearsay node --dir other --peer ${status.addrs[0]}` : "hearsay peers add ADDRESS";
  render(
    part("peers"),
    peers.length
      ? table(peers, (peer) => peer.id, [
          { title: "Peer", cell: name },
          { title: "State", cell: state },
          { title: "Round trip", numeric: true, cell: rtt },
        ])
      : empty("No peers yet", "Connect another node with ", code(how)),
  );
}
