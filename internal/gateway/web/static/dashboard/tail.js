// Follows one topic at a pace that a page can bear.
//
// The node sends a window of events and waits for the page to acknowledge them. Meanwhile it keeps
// only the newest, and says how many it skipped. So the work here is the same at any rate, and what
// is shown is never stale. From the start, nothing is skipped: the tail stops when it is full.

import { post, Refusal, request } from "../session.js";
import { contentOf } from "./content.js";
import { hasTurn } from "./turns.js";

/** @import { Content } from "./content.js" */
/** @import { Gap, Line, Ref } from "./schema.js" */
/** @typedef {{kind: "event", key: number, content: Content, time: string, deps: Ref[]} & Ref} TailEvent */
/** @typedef {TailEvent | ({kind: "gap", key: number} & Gap) | ({kind: "fork", key: number} & Ref)} Row */

const maxEvents = 100;
const windowEvents = 50;
const restMs = 250;
const bytesPerMs = 4096;
const retryMs = 1000;

export class Tail {
  /** @type {Row[]} oldest first */
  rows = [];
  /** @type {"connecting" | "live" | "full" | "ended"} */
  state = "connecting";
  /** Why it has ended. */
  problem = "";
  paused = false;

  /** @type {AbortController | undefined} of the stream, while there is one */
  #stream;
  #timer;
  #retryAt = 0;
  #serial = 0;
  /** Where the next stream goes on, so that a break neither loses nor repeats an event. */
  #lastId = "";
  #subscription = "";
  #unacknowledged = 0;
  #bytes = 0;
  /** How many more events fit, from the start. */
  #room = maxEvents;
  #from;
  #changed;

  /**
   * @param {string} topic
   * @param {string} from
   * @param {string} keys a key or a pattern, or nothing for every event
   * @param {() => void} changed
   */
  constructor(topic, from, keys, changed) {
    this.topic = topic;
    this.keys = keys;
    this.fromStart = from === "start";
    this.#from = from;
    this.#changed = changed;
    if (/[*>]/.test(topic)) {
      this.state = "ended";
      this.problem = "order holds within one topic, so name one, or read a pattern with hearsay sub";
      return;
    }
    this.#timer = setInterval(() => this.#keepTurn(), restMs);
    this.#keepTurn();
  }

  close() {
    clearInterval(this.#timer);
    this.#stream?.abort();
  }

  /** Empties a full tail, and goes on after its last event. */
  readOn() {
    if (this.state !== "full") return;
    this.rows = [];
    this.#room = maxEvents;
    this.state = "connecting";
    this.#keepTurn();
  }

  #keepTurn() {
    if (this.state === "full" || !hasTurn()) this.#stream?.abort();
    else if (!this.#stream && Date.now() >= this.#retryAt) this.#follow();
  }

  async #follow() {
    const stream = new AbortController();
    this.#stream = stream;
    this.#unacknowledged = 0;
    this.#acknowledge(stream.signal);
    try {
      await this.#read(stream.signal);
    } catch (error) {
      if (error instanceof Refusal && error.code === "foreign_position") this.#lastId = "";
      else if (error instanceof Refusal && !["closed", "busy", "unauthorized"].includes(error.code)) {
        this.problem = error.message;
      }
    }
    if (this.problem) {
      this.state = "ended";
      this.close();
    } else if (!stream.signal.aborted && this.state !== "full") {
      this.state = "connecting";
      this.#retryAt = Date.now() + retryMs;
    }
    stream.abort();
    this.#stream = undefined;
    this.#changed();
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const bounds = { max_events: `${windowEvents}`, max_bytes: "4MiB", overflow: "drop-oldest" };
    const pacing = { replies: "true", max_unacked: `${windowEvents}` };
    /** @type {Record<string, string>} */
    const amount = this.fromStart ? { count: `${this.#room}` } : { ...bounds, ...pacing };
    const query = {
      topic: this.topic,
      name: "dashboard",
      observer: "true",
      format: "sse",
      from: this.#from,
      ...(this.keys && { key: this.keys }),
      ...amount,
    };
    const response = await request("subscribe", query, { signal, headers: { "Last-Event-ID": this.#lastId } });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    let id = this.#lastId;
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      this.#bytes += chunk.value.length;
      const lines = chunk.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("id: ")) id = line.slice(4);
        if (!line.startsWith("data: ")) continue;
        this.#lastId = id;
        this.#take(JSON.parse(line.slice(6)));
      }
      // A page from the start has room for its notices too.
      this.rows = this.rows.slice(this.fromStart ? -4 * maxEvents : -maxEvents);
      this.#changed();
    }
  }

  /** @param {Line} line */
  #take(line) {
    const key = this.#serial++;
    const failure = line.error ?? line.topic_ended;
    if (failure) throw new Refusal(failure);
    if (line.subscribed) {
      this.#subscription = line.subscribed.id;
      this.state = "live";
    } else if (line.gap) {
      this.rows.push({ kind: "gap", key, ...line.gap });
    } else if (line.fork) {
      this.rows.push({ kind: "fork", key, publisher: line.fork.publisher, seq: line.fork.seq });
    } else if ("data" in line || "data_base64" in line) {
      const { publisher, seq, deps, time, delivery = 0 } = line;
      this.rows.push({ kind: "event", key, publisher, seq, deps, time, content: contentOf(line) });
      this.#unacknowledged = delivery;
      if (this.fromStart) this.#room--;
      if (this.#room === 0) this.state = "full";
    }
  }

  /** @param {AbortSignal} signal */
  async #acknowledge(signal) {
    while (!signal.aborted) {
      const bytes = this.#bytes;
      this.#bytes = 0;
      await new Promise((resolve) => setTimeout(resolve, Math.max(restMs, bytes / bytesPerMs)));
      const through = this.#unacknowledged;
      if (!through || this.paused || signal.aborted) continue;
      try {
        await post("ack", { subscription: this.#subscription, through: `${through}` });
        if (this.#unacknowledged === through && !signal.aborted) this.#unacknowledged = 0;
      } catch {
        // It is tried again, unless the stream has broken too.
      }
    }
  }
}
