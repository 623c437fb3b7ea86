// Joins what a node says of its topics, and turns counters into rates.

import { sum } from "../format.js";

/** @import { Advertised, Rule, Status, TopicStatus } from "./schema.js" */

/**
 * @typedef {object} Topic
 * @property {string} label its name, or else its identity
 * @property {string[]} tags
 * @property {string[]} publishers
 * @property {boolean} private
 * @property {Rule} [rule] the one that applies on this node
 * @property {TopicStatus} [status] if the node has a part in it
 * @property {number} rate events a second that enter the node's log
 */

const rateSamples = 3;

/** Stands for an identity, to get the rate of the whole node. */
export const allTopics = "*";

export class Rates {
  /** @type {{at: number, totals: Map<string, number>, partial: boolean}[]} */
  #samples = [];

  /** @param {Status} status */
  add(status) {
    const totals = new Map(status.topics.map((t) => [t.topic_id, t.counters.published + t.counters.received]));
    const { published = 0, received = 0 } = status.omitted ?? {};
    totals.set(allTopics, sum([...totals.values()], (n) => n) + published + received);
    this.#samples = [...this.#samples, { at: performance.now(), totals, partial: !!status.omitted }].slice(
      -rateSamples,
    );
  }

  /** @param {string} identity */
  of(identity) {
    // A topic that a sample may have left out did not start from zero.
    const first = this.#samples.find(({ totals, partial }) => !partial || totals.has(identity));
    const last = this.#samples[this.#samples.length - 1];
    if (!first || first === last) return 0;
    const events = (last.totals.get(identity) ?? 0) - (first.totals.get(identity) ?? 0);
    return (Math.max(events, 0) * 1000) / (last.at - first.at); // a restart resets the counters
  }
}

/**
 * Returns the topics that the node carries or has heard of: the named by name, then the owned.
 * @param {Status} status
 * @param {Advertised[]} advertised
 * @param {Rates} rates
 * @returns {Topic[]}
 */
export function joinTopics(status, advertised, rates) {
  const adverts = new Map(advertised.map((t) => [t.topic_id, t]));
  const statuses = new Map(status.topics.map((t) => [t.topic_id, t]));
  const topics = [...new Set([...adverts.keys(), ...statuses.keys()])].map((identity) => {
    const advert = adverts.get(identity);
    const carried = statuses.get(identity);
    const heard = [...(carried?.heads ?? []), ...(carried?.publishers ?? [])].map((p) => p.publisher);
    return {
      label: carried?.name ?? advert?.name ?? identity,
      tags: advert?.tags ?? [],
      publishers: [...new Set([...heard, ...(advert?.publishers ?? [])])],
      private: advert?.private ?? false,
      rule: carried?.rule ?? advert?.rule,
      status: carried,
      rate: rates.of(identity),
    };
  });
  const owned = (/** @type {Topic} */ t) => Number(t.label.startsWith("topic:"));
  return topics.sort((a, b) => owned(a) - owned(b) || (a.label < b.label ? -1 : 1));
}
