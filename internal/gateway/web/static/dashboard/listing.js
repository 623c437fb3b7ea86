// Keeps the first values that match a filter, at a cost that is bounded whatever the table holds.
//
// It asks again when the topic has changed. After each answer it rests for several times as long as
// that took, since a filter can make the node read the whole table.

import { Refusal, request } from "../session.js";
import { contentOf } from "./content.js";

/** @import { Content } from "./content.js" */
/** @import { Line } from "./schema.js" */

/**
 * @typedef {{publisher: string, seq: number, time: string, content: Content}} Version
 * @typedef {{key: string, versions: Version[]}} Value the winner is its first version
 * @typedef {{topic: string, keys: string, onlyConflicts: boolean}} Filter
 */

const maxValues = 50;
/** A list ends early once it has this many versions or characters. No key loses any of its versions. */
const [maxVersions, maxListCharacters] = [100, 4 << 20];
/** Versions that conflict are shown at greater length, so that a user can see where they differ. */
const maxConflictCharacters = 2000;
const patienceMs = 30_000;
const minRestMs = 500;
const restPerMs = 4;
/** Status does not show every change, such as a newer version that came with a fetched table. */
const maxAgeMs = 5000;

export class Listing {
  /** @type {Value[] | undefined} in order of key, once the node has answered */
  values;
  /** Whether more match than it holds. */
  more = false;
  /** Why the node refused. */
  problem = "";

  #closed = new AbortController();
  #restUntil = 0;
  #askedAt = 0;
  #state = "";
  #changed;

  /**
   * @param {Filter} filter
   * @param {() => void} changed
   */
  constructor(filter, changed) {
    this.filter = filter;
    this.#changed = changed;
  }

  close() {
    this.#closed.abort();
  }

  /**
   * Asks the node again, if that is due.
   * @param {string} state differs once the topic has changed
   */
  async refresh(state) {
    const began = performance.now();
    if (began < this.#restUntil || (state === this.#state && began < this.#askedAt + maxAgeMs)) return;
    this.#restUntil = Number.POSITIVE_INFINITY;
    this.#askedAt = began;
    this.#state = state;
    try {
      Object.assign(this, await this.#read(), { problem: "" });
    } catch (error) {
      if (error instanceof Refusal && error.code === "no_value") {
        Object.assign(this, { values: [], more: false, problem: "" });
      } else {
        this.problem = error instanceof Refusal ? error.message : "the node's answer did not come whole; trying again";
      }
    }
    const ended = performance.now();
    this.#restUntil = ended + Math.max(minRestMs, restPerMs * (ended - began));
    if (!this.#closed.signal.aborted) this.#changed();
  }

  async #read() {
    const { topic, keys, onlyConflicts } = this.filter;
    const query = {
      topic,
      key: keys || ">",
      conflicts: `${onlyConflicts}`,
      count: `${maxValues + 1}`,
      observer: "true",
    };
    const signal = AbortSignal.any([this.#closed.signal, AbortSignal.timeout(patienceMs)]);
    /** @type {Value[]} */
    const values = [];
    let [versions, characters] = [0, 0];
    for await (const text of linesOf(await request("values", query, { signal }))) {
      /** @type {Line} */
      const line = JSON.parse(text);
      if (line.error) throw new Refusal(line.error);
      if (line.caught_up) return { values, more: false };
      if (!line.key) continue;
      const full = values.length === maxValues || versions >= maxVersions || characters >= maxListCharacters;
      if (full) return { values, more: true };
      values.push({ key: line.key, versions: versionsOf(line) });
      versions += 1 + (line.conflicts?.length ?? 0);
      characters += text.length;
    }
    throw new Error("the list has no end");
  }
}

/** @type {(winner: Line) => Version[]} */
function versionsOf(winner) {
  const events = [winner, ...(winner.conflicts ?? [])];
  return events.map((event) => {
    const { publisher, seq, time } = event;
    return { publisher, seq, time, content: contentOf(event, events.length > 1 ? maxConflictCharacters : undefined) };
  });
}

/**
 * Yields a response's lines, and ends the request if the caller stops early.
 * @param {Response} response
 */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  try {
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      const lines = chunk.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      yield* lines;
    }
  } finally {
    reader?.cancel().catch(() => {}); // it fails if the request has
  }
}
