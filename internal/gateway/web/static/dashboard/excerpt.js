// Keeps what the page asks of its node small, however many topics and leaves that has.

import { field } from "../dom.js";

/** @import { Status } from "./schema.js" */

const maxTopics = 1000;

/** Returns the parameters of status and of the list of topics. The open topic is in the page's address. */
export function excerpt() {
  return {
    max_topics: `${maxTopics}`,
    contains: field("filter").value.trim(),
    include: new URLSearchParams(location.search).get("topic") ?? "",
  };
}

/**
 * Returns the milliseconds between refreshes. The node goes through all its topics and nodes for each.
 * @param {Status} status
 */
export function pauseFor({ topics, omitted, known_nodes: nodes }) {
  const seconds = (topics.length + (omitted?.topics ?? 0)) / 10_000 + nodes.length / 2000;
  return 1000 * Math.min(Math.max(seconds, 1), 8);
}
