// Puts, the rows that they give, and the frames that fetch them: ../values.md.

import { readAdvert, stands } from "./adverts.js";
import { readAttributes } from "./attributes.js";
import { checkSizes, decode, optional16 } from "./encoding.js";
import { isOwned } from "./identities.js";
import { openAttributes, openEvent } from "./private.js";
import { checkRanges } from "./receipts.js";
import {
  check,
  MaxCoveredRanges,
  MaxPosition,
  MaxProof,
  MaxPublishers,
  MaxVersions,
  MaxVersionsBytes,
  under,
} from "./rules.js";
import { readLoneEvent } from "./runs.js";

/** @import { Advert } from "./adverts.js" */
/** @import { Fields } from "./encoding.js" */
/** @import { Invitation } from "./private.js" */
/** @import { Ref } from "./runs.js" */
/** @typedef {{ publisher: bigint, seq: bigint, generation: bigint }} Replaced */
/** @typedef {{ generation: bigint, replaces: Replaced[] }} Put */
/** @typedef {Ref & Put & { key: string, state: string, revocation?: Advert }} Version */

const DELETE = "hearsay/delete";
const HIGHEST = (1n << 64n) - 1n;

/** @param {Buffer} attributes opened, if they were sealed @returns {Put & { key: string }} */
export function readPut(attributes) {
  return under("version.put", () => {
    const { key, put } = readAttributes(attributes);
    const { generation, replaces } = decode("Put", put);
    check("version.put", key !== "" && generation >= 1n && replaces.length <= MaxVersions);
    return { key, generation, replaces };
  });
}

/**
 * Checks all of a version that needs no secret.
 * @param {Buffer} topic @param {Fields} version @returns {Ref & { message: Fields }}
 */
export function checkProof(topic, version) {
  const { head, event, ...lone } = readLoneEvent(version.event);
  check("version.topic", lone.topic.equals(topic));
  if (isOwned(topic)) {
    const grant = under("version.grant", () => readAdvert(version.grant));
    check("version.grant", grant.kind === "topic" && grant.topic.equals(topic));
    check("version.grant", grant.publisher.equals(head.publisher));
  }
  return { publisher: head.publisher, seq: event.seq, id: event.id, time: head.time, message: event.message };
}

/** One topic's rows, at one time and under one set of revocations. */
export class Table {
  /** @type {Map<string, Version[]>} each with its winner first */
  rows = new Map();

  /** @param {Buffer} topic @param {bigint} now @param {Advert[]} revocations @param {Invitation} [invitation] */
  constructor(topic, now, revocations, invitation) {
    this.topic = topic;
    this.now = now;
    this.revocations = revocations;
    this.invitation = invitation;
  }

  /** @param {Buffer} bytes a Versions */
  merge(bytes) {
    for (const fields of decode("Versions", bytes).versions) {
      const version = this.#read(fields);
      const row = this.rows.get(version.key) ?? [];
      if (row.some(({ id }) => id.equals(version.id))) continue;
      const all = [...row, version];
      const left = all.filter((old) => !all.some((other) => other !== old && replaces(other, old)));
      this.rows.set(version.key, left.sort(winnerFirst).slice(0, MaxVersions));
    }
  }

  /** @param {Fields} fields @returns {Version} */
  #read(fields) {
    const { message: sent, ...ref } = checkProof(this.topic, fields);
    check("version.put", fields.event.length <= MaxProof);
    const { invitation } = this;
    const message = invitation ? under("version.put", () => openEvent(invitation, ref.publisher, sent)) : sent;
    const put = readPut(invitation ? under("version.put", () => openAttributes(message)) : message.attributes);
    const revocation = this.revocations.find((r) => r.publisher.equals(ref.publisher) && !stands(r, ref.seq));
    let state = "value";
    if (revocation) state = "revoked";
    else if (message.protocol.name === DELETE) state = "deleted";
    else if (message.expiry !== 0n && message.expiry <= this.now) state = "expired";
    return { ...ref, ...put, state, revocation };
  }
}

/** @param {Buffer} publisher */
const short = (publisher) => publisher.readBigUInt64BE();

/** @param {bigint} a @param {bigint} b */
const higherFirst = (a, b) => Number(b > a) - Number(a > b);

/** @param {bigint[]} numbers */
const highest = (numbers) => numbers.toSorted(higherFirst)[0] ?? 0n;

/** @param {Version} a @param {Version} b */
const named = (a, b) => highest(a.replaces.filter((r) => r.publisher === short(b.publisher)).map((r) => r.seq));

/** Says whether a replaces b. @param {Version} a @param {Version} b */
function replaces(a, b) {
  if (a.publisher.equals(b.publisher)) return a.seq > b.seq && a.generation >= b.generation;
  if (a.revocation && b.time > a.revocation.created) return false;
  if (a.generation < b.generation) return false;
  if (a.generation === b.generation) {
    return named(b, a) < a.seq ? named(a, b) >= b.seq : named(a, b) === b.seq && named(b, a) > a.seq;
  }
  if (named(a, b) >= b.seq) return true;
  return a.replaces.length === MaxVersions && b.generation <= a.replaces[MaxVersions - 1].generation && b.time < a.time;
}

/** @param {Version} a @param {Version} b */
const winnerFirst = (a, b) =>
  Number(b.state === "value") - Number(a.state === "value") ||
  higherFirst(a.generation, b.generation) ||
  higherFirst(a.time, b.time) ||
  b.id.compare(a.id);

/** @param {Replaced} a @param {Replaced} b */
const newestFirst = (a, b) => higherFirst(a.generation, b.generation) || higherFirst(a.seq, b.seq);

/** Returns the Put with which a writer replaces a row. @param {Version[]} row @param {Buffer} writer @returns {Put} */
export function nextPut(row, writer) {
  const candidates = [
    ...row.map(({ publisher }) => {
      const own = row.filter((version) => short(version.publisher) === short(publisher));
      const seq = highest(own.map((version) => version.seq));
      return { publisher: short(publisher), seq, generation: highest(own.map((version) => version.generation)) };
    }),
    ...row.flatMap((version) => version.replaces).sort(newestFirst),
  ].filter(({ publisher }) => publisher !== short(writer));
  const firsts = candidates.filter((c) => c === candidates.find(({ publisher }) => publisher === c.publisher));
  const top = highest(row.map((version) => version.generation));
  return { generation: top < HIGHEST ? top + 1n : top, replaces: firsts.slice(0, MaxVersions).sort(newestFirst) };
}

/** @param {Fields[]} list */
function checkCovered(list) {
  check("covered.counts", list.length <= MaxPublishers);
  for (const { publisher, seqs } of list) {
    checkSizes(32, publisher);
    check("covered.counts", seqs.length <= MaxCoveredRanges);
    checkRanges("covered.ranges", seqs);
  }
}

/** @param {Fields} request */
export function checkValuesRequest(request) {
  check("values.position", request.after.length <= MaxPosition);
  check("values.size", request.offset <= MaxVersionsBytes);
  checkCovered(request.have);
  return request;
}

/** @param {Fields} page @returns {Fields} */
export function checkValuesPage(page) {
  check("values.position", page.last.length <= MaxPosition);
  check("values.size", page.size <= MaxVersionsBytes && page.offset + page.data.length <= page.size);
  checkCovered(page.covered);
  return { ...page, sum: optional16(page.sum) };
}
