// What a subscriber remembers of a topic: ../peers.md#taking-a-run and #giving-up.

import { REVOKED, stands } from "./adverts.js";
import { ABSENT, hex } from "./encoding.js";
import { MaxPublishers } from "./rules.js";
import { idAt } from "./runs.js";

/** @import { Advert } from "./adverts.js" */
/** @import { Fields } from "./encoding.js" */
/** @import { Event, Ref, Run } from "./runs.js" */

/** @typedef {{ publisher?: Buffer, first?: bigint, last?: bigint, count: bigint, reason?: string }} Gap */

/**
 * What a reader is told.
 * @typedef {object} Reader
 * @property {(run: Run, event: Event) => void} event
 * @property {(gap: Gap) => void} gap
 * @property {(publisher: Buffer, seq: bigint) => void} fork
 */

const HOUR = 3_600_000_000_000n;
const RETENTION = 0;

export const now = () => BigInt(Date.now()) * 1_000_000n;

export class Log {
  /** @type {Map<string, Ref>} */
  #tops = new Map();
  /** @type {Map<string, Advert>} */
  #adverts = new Map();
  #horizon = 0n;
  #forgotten = 0n;

  /** @param {Reader} reader */
  constructor(reader) {
    this.reader = reader;
  }

  /** Returns the fields of a Subscribe that say where to go on. */
  position() {
    const have = [...this.#tops.values()];
    return this.#horizon > 0n ? { have, horizon: this.#horizon, forgotten: this.#forgotten } : { have };
  }

  /** Delivers what is new in a verified run. Returns false if the subscriber must ask again. @param {Run} run @param {Advert} [grant] */
  take(run, grant) {
    const { publisher, seq: last, time } = run.head;
    const advert = this.#learn(publisher, grant);
    const top = this.#tops.get(hex(publisher));
    if (!advert) return false;
    if (!stands(advert, run.first) || (!top && time <= this.#horizon)) return true;
    if (top?.id.length) {
      const id = idAt(run, top.seq);
      if (id.length && !id.equals(top.id)) this.reader.fork(publisher, top.seq);
    }
    if (last <= this.#top(publisher)) return true;
    if (!run.events[0].deps.every((dep) => this.#covers(dep))) return false;
    if (!this.#hasRoom(publisher)) return false;

    // Only the horizon can have covered events between the top and the run.
    const [first, before] = [this.#top(publisher) + 1n, run.first - 1n];
    if (first <= before) {
      if (top) this.reader.gap({ publisher, first, last: before, count: run.first - first });
      this.#forgotten -= before < this.#forgotten ? before : this.#forgotten;
    }
    for (const event of run.events.filter(({ seq }) => seq > this.#top(publisher))) {
      const { seq, message } = event;
      const revoked = !stands(advert, seq);
      if (!revoked && (message.expiry === 0n || message.expiry > now())) this.reader.event(run, event);
      else this.reader.gap({ publisher, first: seq, last: seq, count: 1n, reason: revoked ? "revoked" : "expired" });
    }
    this.#raise(run.head, advert);
    return true;
  }

  /** Reports all that lies behind a verified cut as missed. @param {Fields} cut */
  giveUp({ cause, marks, forgotten, horizon }) {
    const reason = cause === RETENTION ? "retention" : "unavailable";
    const added = marks.filter((/** @type {Fields} */ { head }) => !this.#tops.has(hex(head.publisher)));
    if (this.#tops.size + added.length > MaxPublishers) {
      throw new Error(`the topic has more than ${MaxPublishers} publishers, and this program forgets none`);
    }
    for (const { seq, time, head, advert } of marks) {
      const { publisher } = head;
      const top = this.#top(publisher);
      const best = this.#learn(publisher, advert);
      if (seq <= top) continue;
      this.reader.gap({ publisher, first: top + 1n, last: seq, count: seq - top, reason });
      this.#raise({ publisher, seq, time, id: seq === head.seq ? head.id : ABSENT }, best);
    }
    const latest = now() - 12n * HOUR;
    const lowered = horizon > latest ? latest : horizon;
    if (forgotten > 0n && lowered > this.#horizon) {
      this.#horizon = lowered;
      this.#forgotten += forgotten;
      this.reader.gap({ count: forgotten, reason: "retention" });
    }
  }

  /** @param {Buffer} publisher */
  #top(publisher) {
    return this.#tops.get(hex(publisher))?.seq ?? 0n;
  }

  /** @param {Buffer} publisher */
  #hasRoom(publisher) {
    return this.#tops.has(hex(publisher)) || this.#tops.size < MaxPublishers;
  }

  /** Sets a publisher's top, and keeps its advert however many others are held. @param {Ref} top @param {Advert} [advert] */
  #raise(top, advert) {
    this.#tops.set(hex(top.publisher), top);
    if (advert) this.#adverts.set(hex(top.publisher), advert);
  }

  /** @param {Ref} ref */
  #covers({ publisher, seq, time }) {
    const [top, advert] = [this.#top(publisher), this.#adverts.get(hex(publisher))];
    const ended = advert?.state === REVOKED && top >= advert.last_seq;
    return top >= seq || ended || (this.#horizon > 0n && time <= this.#horizon);
  }

  /** Returns the publisher's advert of the highest rank so far. @param {Buffer} publisher @param {Advert} [advert] */
  #learn(publisher, advert) {
    const held = this.#adverts.get(hex(publisher));
    if (!advert || (held && held.rank >= advert.rank)) return held;
    const known = held || this.#tops.has(hex(publisher));
    if (known || this.#adverts.size < MaxPublishers) this.#adverts.set(hex(publisher), advert);
    return advert;
  }
}
