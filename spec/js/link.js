// What a subscriber sends to keep its link up: ../links.md#acknowledging, and the timers of both versions.

/** @import { Fields } from "./encoding.js" */
/** @import { StreamReader } from "./stream.js" */

const TICK_MS = 250;
/** How long the neighbour may hear nothing, by the link's version. On version 2 it asks when it wants to know. */
const QUIET_MS = [Infinity, 400, 25_000];

export class Link {
  #last = { bytes: 0, clock: 0 };
  #sentAt = performance.now();
  #reader;
  #write;
  #ticker;

  /** @param {StreamReader} reader @param {(frame: Fields) => void} write */
  constructor(reader, write) {
    this.#reader = reader;
    this.#write = write;
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
  }

  /** @param {Fields} frame */
  send(frame) {
    this.#sentAt = performance.now();
    this.#write(frame);
  }

  /** Sends a Received if the count has risen. @param {number} cameAt in ms, by performance.now */
  acknowledge(cameAt) {
    if (this.#reader.received === this.#last.bytes) return;
    this.#last = { bytes: this.#reader.received, clock: Math.round(cameAt * 1000) };
    this.send({ received: this.#last });
  }

  close() {
    clearInterval(this.#ticker);
  }

  #tick() {
    const { version, midFrame } = this.#reader;
    // The count stands still during a long frame, and the neighbour would take silence for a stall.
    if (version >= 2 && midFrame) this.send({ received: this.#last });
    else if (performance.now() - this.#sentAt >= QUIET_MS[version]) this.send({ ping: {} });
  }
}
