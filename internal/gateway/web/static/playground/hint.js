// The line above the playground's picture, which says what is worth trying next.

import { visible } from "../format.js";
import { impairments } from "./faults.js";

/** @import { Fault } from "./faults.js" */
/** @import { State } from "./main.js" */

/**
 * @param {State} state
 * @param {string} topic as typed
 * @param {Fault} fault what a click does to a link
 */
export function hint({ nodes, links, streams, verdict, bad_topic: badTopic }, topic, fault) {
  if (!topic) return "Type a topic to see its path.";
  if (badTopic) return `${badTopic[0].toUpperCase()}${visible(badTopic.slice(1))}.`;
  if (!nodes.some((node) => node.role === "subscriber"))
    return "Nobody subscribes to this topic. Add a subscriber below.";
  if (links.some((link) => link.cut) || nodes.some((node) => !node.running)) {
    if (nodes.some((node) => node.lag)) return "Some nodes are behind. Heal, and watch them catch up.";
    const publishing = streams.some((stream) => stream.topic === topic);
    return `${publishing ? "" : "Now publish. "}Events go round a fault if they can, so cut links to split the network.`;
  }
  if (links.some((link) => impairments(link).length))
    return "Publish many copies, and watch them cross the bad link. None should be lost.";
  const verb = fault.verb.toLowerCase();
  if (!verdict.acknowledged) return `Press Keep publishing, then click a link to ${verb} it or a node to stop it.`;
  return `Click a link to ${verb} it, or a node to stop it.`;
}
