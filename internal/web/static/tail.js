// Follows one topic at a pace that a page can bear.
//
// The node sends a window of events and waits for the page to acknowledge them. Meanwhile it keeps
// only the newest, and says how many it skipped. So the work here is the same at any rate, and what
// is shown is never stale.

import { count, plural, short, size, visible } from "./format.js";
import { post, Refusal, request } from "./session.js";

/** @import { Line, Ref } from "./schema.js" */
/** @typedef {{kind: "event", key: number, text: string, time: string, deps: Ref[]} & Ref} TailEvent */
/** @typedef {{kind: "skipped" | "gap" | "fork", key: number, text: string}} TailNotice */

const maxRows = 100;
const windowEvents = 50;
const restMs = 250;
const bytesPerMs = 4096;
const retryMs = 1000;

export class Tail {
  /** @type {(TailEvent | TailNotice)[]} oldest first */
  rows = [];
  /** @type {"connecting" | "live" | "ended"} */
  state = "connecting";
  /** Why it has ended. */
  problem = "";
  paused = false;

  #abort = new AbortController();
  #serial = 0;
  #position = "";
  #subscription = "";
  #unacknowledged = 0;
  #bytes = 0;
  #changed;

  /**
   * @param {string} topic
   * @param {string} from
   * @param {() => void} changed
   */
  constructor(topic, from, changed) {
    this.topic = topic;
    this.#changed = changed;
    if (/[*>]/.test(topic)) {
      this.state = "ended";
      this.problem = "order holds within one topic, so name one, or read a pattern with hearsay sub";
      return;
    }
    this.#follow(from);
    this.#acknowledge();
  }

  close() {
    this.#abort.abort();
  }

  /** @param {string} from */
  async #follow(from) {
    while (!this.#abort.signal.aborted) {
      try {
        await this.#read(this.#position ? { after: this.#position } : { from });
      } catch (error) {
        if (error instanceof Refusal && error.code === "foreign_position") this.#position = "";
        else if (error instanceof Refusal && !["closed", "busy", "unauthorized"].includes(error.code)) {
          this.problem = error.message;
          this.close();
        }
      }
      this.state = this.problem ? "ended" : "connecting";
      this.#unacknowledged = 0;
      this.#changed();
      await rest(retryMs);
    }
  }

  /** @param {Record<string, string>} start */
  async #read(start) {
    const bounds = { max_events: `${windowEvents}`, max_bytes: "4MiB", overflow: "drop-oldest" };
    const pacing = { replies: "true", max_unacked: `${windowEvents}` };
    const query = { topic: this.topic, name: "dashboard", ...start, ...bounds, ...pacing };
    const response = await request("subscribe", query, { signal: this.#abort.signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      this.#bytes += chunk.value.length;
      const lines = chunk.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) if (line) this.#take(JSON.parse(line));
      this.rows = this.rows.slice(-maxRows);
      this.#changed();
    }
  }

  /** @param {Line} line */
  #take(line) {
    const key = this.#serial++;
    const failure = line.error ?? line.topic_ended;
    this.#position = line.position ?? this.#position;
    if (failure) throw new Refusal(failure);
    if (line.subscribed) {
      this.#subscription = line.subscribed.id;
      this.state = "live";
    } else if (line.gap?.reason === "overflow") {
      this.rows.push({ kind: "skipped", key, text: `${plural(line.gap.count, "event")} skipped by this page only` });
    } else if (line.gap) {
      const { count: lost, reason, publisher, first = 0, last = 0 } = line.gap;
      const which = publisher ? `, ${count(first)} to ${count(last)} of ${short(publisher)}` : "";
      this.rows.push({ kind: "gap", key, text: `Gap of ${plural(lost, "event")}${which}: ${reason}` });
    } else if (line.fork) {
      this.rows.push({ kind: "fork", key, text: `Fork: ${line.fork.message}` });
    } else if (line.delivery) {
      const { publisher, seq, deps, time } = line;
      this.rows.push({ kind: "event", key, publisher, seq, deps, time, text: preview(line) });
      this.#unacknowledged = line.delivery;
    }
  }

  async #acknowledge() {
    while (!this.#abort.signal.aborted) {
      const bytes = this.#bytes;
      this.#bytes = 0;
      await rest(Math.max(restMs, bytes / bytesPerMs));
      const through = this.#unacknowledged;
      if (!through || this.paused || document.hidden || this.#abort.signal.aborted) continue;
      try {
        await post("ack", { subscription: this.#subscription, through: `${through}` });
        if (this.#unacknowledged === through) this.#unacknowledged = 0;
      } catch {
        // It is tried again, unless the stream has broken too.
      }
    }
  }
}

/** @param {number} ms */
const rest = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {Line} event */
function preview({ data, data_base64: encoded = "" }) {
  if (data !== undefined) return visible(data);
  const bytes = Math.floor((encoded.replace(/=+$/, "").length * 3) / 4);
  const hex = [...atob(encoded.slice(0, 32))].map((c) => c.charCodeAt(0).toString(16).padStart(2, "0"));
  return `binary, ${size(bytes)}: ${hex.join(" ")}${bytes > hex.length ? " …" : ""}`;
}
