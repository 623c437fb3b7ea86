// Tells events that are late from those that are simply on their way.
//
// A busy network always has some lag, and some events not yet confirmed, so no count is news by
// itself. What matters is whether the same events are still owed a while later.

import { sum } from "../format.js";

/** @import { KnownNode, Publisher, Status, TopicStatus } from "./schema.js" */
/** @typedef {{topic: TopicStatus, publisher: Publisher, events: number}} Late */
/** @typedef {{at: number, published: number, heard: Map<string, number>, behind: Map<string, number>}} Sample */

/** How long events may be on their way. */
export const eventGraceMs = 10_000;
/** How long a receipt may be: twice what it normally takes. */
export const receiptGraceMs = 20_000;
const sampleEveryMs = 900;

/** @type {(rfc3339: string | undefined, ms: number, now: number) => boolean} */
export const olderThan = (rfc3339, ms, now) => now - Date.parse(rfc3339 ?? "") > ms;

export class Delays {
  /** @type {Sample[]} oldest first, and only the first is older than a receipt's grace */
  #samples = [];
  /** @type {Late[]} */
  #lag = [];
  /** @type {Set<string>} */
  #offline = new Set();
  #published = 0;
  #now = 0;

  /**
   * @param {Status} status
   * @param {number} now
   */
  add(status, now) {
    this.#now = now;
    this.#published = sum(status.topics, (t) => t.counters.published) + (status.omitted?.published ?? 0);
    this.#offline = new Set(status.known_nodes.filter((node) => !node.online).map((node) => node.id));
    this.#lag = status.topics
      .flatMap((topic) =>
        (topic.publishers ?? []).map((p) => ({ topic, publisher: p, events: (p.heard ?? 0) - (p.held ?? 0) })),
      )
      .filter(({ events }) => events > 0);

    const samples = this.#samples.filter(({ at }) => at <= now); // the clock may have been set back
    if (now - (samples.at(-1)?.at ?? 0) >= sampleEveryMs) {
      const heard = new Map(this.#lag.map((lag) => [keyOf(lag), lag.publisher.heard ?? 0]));
      const behind = new Map(status.known_nodes.filter((node) => node.behind).map((node) => [node.id, node.behind]));
      samples.push({ at: now, published: this.#published, heard, behind });
    }
    this.#samples = samples.slice(
      Math.max(
        samples.findLastIndex(({ at }) => now - at > receiptGraceMs),
        0,
      ),
    );
  }

  /** Returns the lag whose source is offline, or that was heard of too long ago. */
  lateLag() {
    const before = this.#samples.findLast(({ at }) => this.#now - at > eventGraceMs);
    return this.#lag.filter((lag) => {
      const { node = "", held = 0, heard_at: heardAt } = lag.publisher;
      const heardBefore = before?.heard.get(keyOf(lag)) ?? 0;
      return this.#offline.has(node) || heardBefore > held || olderThan(heardAt, eventGraceMs, this.#now);
    });
  }

  /**
   * Reports whether a node's receipts are late. The count does not say which events it lacks, so
   * it must exceed all that were published lately, or never have fallen.
   * @param {KnownNode} node
   */
  isBehind({ id, online, behind }) {
    if (!behind || !online) return behind > 0;
    const [first] = this.#samples;
    const counts = [...this.#samples.map((sample) => sample.behind.get(id) ?? 0), behind];
    if (this.#now - first.at <= receiptGraceMs || counts.includes(0)) return false;
    const neverFell = counts.length > 5 && counts.every((n, i) => n >= (counts[i - 1] ?? 0));
    return neverFell || behind > this.#published - first.published;
  }
}

/** @param {Late} lag */
const keyOf = ({ topic, publisher }) => `${topic.topic_id} ${publisher.publisher}`;
