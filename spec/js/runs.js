// Runs, heads, lone events and forks: ../records.md#runs.

import { ABSENT, be64, checkSizes, checkTopic, concat, decode, isText, optional32, orZeros } from "./encoding.js";
import { checkMessage } from "./messages.js";
import { Ceiling, check, checkKnown, MaxProtocol, MaxPublishers, MaxRun, MaxRunEvents, MaxSeen } from "./rules.js";
import { checkSignature, H } from "./signatures.js";

/** @import { Fields } from "./encoding.js" */
/** @typedef {{ publisher: Buffer, seq: bigint, id: Buffer, time: bigint }} Ref */
/** @typedef {Ref & { root: Buffer }} Head */
/** @typedef {{ seq: bigint, id: Buffer, deps: Ref[], seen: Ref[], message: Fields }} Event */
/** @typedef {{ topic: Buffer, first: bigint, prevID: Buffer, head: Head, events: Event[] }} Run */

/** @param {Fields | null} ref @returns {Ref} */
export function checkRef(ref) {
  check("encoding.sizes", ref?.publisher.length === 32);
  check("ref.seq", ref.seq < Ceiling);
  return { publisher: ref.publisher, seq: ref.seq, id: optional32(ref.id), time: ref.time };
}

/** @param {Buffer} topic @param {Fields} fields a Head @returns {Head} */
export function checkHead(topic, { last, root, sig }) {
  const ref = checkRef(last);
  checkSizes(32, root);
  checkSignature(
    "run",
    ref.publisher,
    concat(topic, ref.publisher, be64(ref.seq), be64(ref.time), orZeros(ref.id), root),
    sig,
  );
  return { ...ref, root };
}

/** @param {Buffer} bytes @returns {Fields} a RunHeader, with its hash */
function readHeader(bytes) {
  const header = decode("RunHeader", bytes);
  const { topic, publisher, src, first, count, time } = header;
  checkKnown("run.required", header.required === 0);
  checkTopic(topic);
  checkSizes(32, publisher, src);
  check("run.count", count >= 1 && count <= MaxRunEvents);
  check("run.first", first >= 1n && first <= Ceiling - BigInt(MaxRunEvents));
  check("run.time", time > 0n && time > header.prev_time && time < Ceiling);
  check("run.refs", header.deps.length <= MaxPublishers && header.seen.length <= MaxSeen);
  const [deps, seen] = [header.deps.map(checkRef), header.seen.map(checkRef)];
  for (const dep of deps) check("run.deps", !dep.publisher.equals(publisher));
  check("run.protocol", isText(header.protocol?.name ?? "", MaxProtocol));
  return { ...header, deps, seen, prev_id: optional32(header.prev_id), hash: H(2, bytes) };
}

/**
 * @param {Fields} header @param {number} index @param {Buffer} bytes
 * @param {Buffer} before the ID of the event before, unless index is 0
 * @returns {Event}
 */
function readEvent(header, index, bytes, before) {
  const own = decode("EngineMessage", bytes);
  check("run.dst", own.dst.length === 0);
  const message = checkMessage({
    ...own,
    src: own.src.length ? own.src : header.src,
    dst: concat(3, header.topic),
    id: own.id || BigInt.asUintN(64, header.message_id + BigInt(index)),
    protocol: own.protocol ?? header.protocol,
  });
  const { publisher, time } = header;
  const seq = header.first + BigInt(index);
  if (index > 0) {
    return { seq, id: H(0, before, bytes), deps: [{ publisher, seq: seq - 1n, id: before, time }], seen: [], message };
  }
  const previous = seq > 1n ? [{ publisher, seq: seq - 1n, id: header.prev_id, time: header.prev_time }] : [];
  return { seq, id: H(0, header.hash, bytes), deps: [...previous, ...header.deps], seen: header.seen, message };
}

/** @param {Fields} header @param {Buffer} id of the last event @param {Buffer} top @param {Buffer} sig */
function checkRunHead({ topic, publisher, first, count, time, hash }, id, top, sig) {
  const last = { publisher, seq: first + BigInt(count - 1), id, time };
  return checkHead(topic, { last, root: H(1, hash, top), sig });
}

/** @param {Buffer[]} group */
const groupNode = (group) => (group.length === 1 ? group[0] : H(1, ...group));

/** @param {Buffer[]} level @returns {Buffer} */
function merkleTop(level) {
  const next = [];
  for (let i = 0; i < level.length; i += 8) next.push(groupNode(level.slice(i, i + 8)));
  return next.length === 1 ? next[0] : merkleTop(next);
}

/**
 * Splits a field off the front of a run, whose layout is stricter than that of Protocol Buffers.
 * @param {number} tag @param {Buffer} bytes @returns {[content: Buffer, rest: Buffer]}
 */
function takeField(tag, bytes) {
  const start = 2 + bytes.subarray(1, 6).findIndex((byte) => byte < 0x80);
  const length = bytes.subarray(1, start).reduceRight((sum, byte) => sum * 128 + (byte & 0x7f), 0);
  const shortest = start === 2 || (start > 2 && bytes[start - 1] !== 0);
  check("run.layout", bytes[0] === tag && shortest && start + length <= bytes.length);
  return [bytes.subarray(start, start + length), bytes.subarray(start + length)];
}

/** @param {Buffer} bytes @returns {Run} */
export function readRun(bytes) {
  check("run.size", bytes.length <= MaxRun);
  const [headerBytes, afterHeader] = takeField(0x0a, bytes);
  let [sig, rest] = takeField(0x12, afterHeader);
  check("run.layout", sig.length === 64);
  const header = readHeader(headerBytes);
  const events = [];
  let id = ABSENT;
  for (let index = 0; index < header.count; index++) {
    const [body, after] = takeField(0x1a, rest);
    const event = readEvent(header, index, body, id);
    events.push(event);
    [id, rest] = [event.id, after];
  }
  check("run.layout", rest.length === 0);
  const head = checkRunHead(header, id, merkleTop(events.map((event) => event.id)), sig);
  return { topic: header.topic, first: header.first, prevID: header.prev_id, head, events };
}

/** @param {Buffer} bytes an Event @returns {{ topic: Buffer, head: Head, event: Event }} */
export function readLoneEvent(bytes) {
  check("run.size", bytes.length <= MaxRun);
  const { index, prev_id, body, path, last_id, sig, ...lone } = decode("Event", bytes);
  const header = readHeader(lone.header);
  check("event.index", index < header.count && (prev_id.length === 0) === (index === 0));
  for (const hash of [orZeros(prev_id), last_id, ...path]) checkSizes(32, hash);
  const event = readEvent(header, index, body, prev_id);
  let node = event.id;
  for (let n = header.count, i = index; n > 1; n = Math.ceil(n / 8), i >>= 3) {
    const others = Math.min(8, n - (i & ~7)) - 1;
    check("event.path", path.length >= others);
    node = groupNode(path.splice(0, others).toSpliced(i % 8, 0, node));
  }
  check("event.path", path.length === 0);
  return { topic: header.topic, head: checkRunHead(header, last_id, node, sig), event };
}

/** Returns the ID that a run gives one of its publisher's events, if any. @param {Run} run @param {bigint} seq */
export const idAt = (run, seq) =>
  seq === run.first - 1n ? run.prevID : (run.events[Number(seq - run.first)]?.id ?? ABSENT);

/** @param {Buffer} bytes @returns {{ topic: Buffer, head: Head, other: Buffer }} */
export function readFork(bytes) {
  const fork = decode("Fork", bytes);
  const run = readRun(fork.run);
  check("encoding.sizes", fork.head);
  const head = checkHead(run.topic, fork.head);
  check("fork.overlap", head.publisher.equals(run.head.publisher));
  check("fork.overlap", head.seq >= 1n && head.seq >= run.first - 1n && head.seq <= run.head.seq);
  const other = idAt(run, head.seq);
  check("fork.conflict", other.length > 0 && !other.equals(head.id));
  return { topic: run.topic, head, other };
}
