// Work queues: ../queues.md.

import { be64, checkSizes, concat, decode, hex } from "./encoding.js";
import { checkRanges } from "./receipts.js";
import { check, MaxDelay, MaxHeld, MaxNews, MaxOffer, MaxReason } from "./rules.js";
import { H } from "./signatures.js";

/** @import { Fields } from "./encoding.js" */

/** @param {Buffer[]} list */
const sortedSet = (list) => list.toSorted(Buffer.compare).filter((item, i, all) => i === 0 || !item.equals(all[i - 1]));

/** @param {string} name @param {string[]} patterns @param {Buffer[]} publishers */
export function queueKey(name, patterns, publishers) {
  const joined = sortedSet(patterns.map((pattern) => concat(pattern.normalize("NFC")))).join(" ");
  return H(concat(name, 0, joined, 0, ...sortedSet(publishers))).readBigUInt64BE();
}

/** @param {string} key */
export function keyHash(key) {
  if (key === "") return 0n;
  let hash = 0xcbf29ce484222325n;
  for (const byte of concat(key)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash || 1n;
}

/** @param {bigint} n */
const spread = (n) => BigInt.asUintN(64, n * 0x9e3779b97f4a7c15n);

/** Returns members with their ranks, the arbiter first. @param {Buffer} topic @param {bigint} queue @param {Buffer[]} nodes */
export const byRank = (topic, queue, nodes) =>
  nodes
    .map((node) => ({ node, rank: spread(spread(node.readBigUInt64BE()) ^ topic.readBigUInt64BE(1) ^ queue) }))
    .sort((a, b) => Number(a.rank - b.rank) || a.node.compare(b.node));

/** Its `done` and `tries` are in order of publisher and seq. @param {Buffer} bytes opened, if it was sealed @returns {Fields} */
export function readNote(bytes) {
  const note = decode("QueueNote", bytes);
  check("note.number", note.session !== 0n && note.number !== 0n);
  const done = readSet(note.done);
  check("note.news", note.tries.length <= MaxNews);
  const tries = standing(note.tries.map(readTries), ({ publisher, seq }) => concat(publisher, be64(seq)));
  const [report, ruling] = [note.report && readReport(note.report), note.ruling && readRuling(note.ruling)];
  return { ...note, done, tries, report, ruling };
}

/** @param {Fields[]} items */
function readSet(items) {
  for (const { publisher, seqs } of items) {
    checkSizes(32, publisher);
    checkRanges("covered.ranges", seqs);
  }
  const set = standing(items, ({ publisher }) => publisher).filter(({ seqs }) => seqs.length > 0);
  check("note.news", set.flatMap(({ seqs }) => seqs).length <= MaxNews);
  return set;
}

/** Returns the last item of each name, in order of name. @param {Fields[]} items @param {(item: Fields) => Buffer} name */
const standing = (items, name) =>
  [...new Map(items.map((item) => [hex(name(item)), item])).values()].sort((a, b) => name(a).compare(name(b)));

/** @param {bigint} n @param {bigint} most */
function within(n, most) {
  if (n > most) return most;
  return n < 0n ? 0n : n;
}

/** @param {Fields} tries @returns {Fields} */
function readTries(tries) {
  checkSizes(32, tries.publisher);
  check("note.news", tries.seq >= 1n && tries.seq < 1n << 63n);
  return {
    ...tries,
    version: within(tries.version, (1n << 63n) - 1n),
    failed: Math.min(tries.failed, 2 ** 31 - 2),
    alone: Math.min(tries.alone, 2),
    reason: onlyUtf8(tries.reason.subarray(0, MaxReason)),
    wait: within(tries.wait, MaxDelay),
  };
}

/** Decoding puts U+FFFD for what is not UTF-8, so those that the bytes do hold are set apart first. @param {Buffer} bytes */
const onlyUtf8 = (bytes) =>
  bytes
    .toString("latin1")
    .split("\xef\xbf\xbd")
    .map((part) => Buffer.from(part, "latin1").toString().replaceAll("\ufffd", ""))
    .join("\ufffd");

/** @param {Fields} report @returns {Fields} */
const readReport = (report) => ({
  ...report,
  held: readJobs(report.held, MaxHeld),
  offer: readJobs(report.offer, MaxOffer),
  want: Math.min(report.want, MaxOffer),
  seeks: readSet(report.seeks),
  lacks: readSet(report.lacks),
});

/** @param {Fields | null} jobs @param {number} most @returns {Fields[]} */
function readJobs(jobs, most) {
  if (!jobs) return [];
  const count = jobs.seq.length;
  check("note.jobs", count <= most && jobs.publisher.length === count && [0, count].includes(jobs.key.length));
  return Array.from({ length: count }, (_, i) => {
    const publisher = jobs.publishers[jobs.publisher[i]];
    check("note.jobs", publisher);
    checkSizes(32, publisher);
    return { publisher, seq: jobs.seq[i], key: jobs.key[i] ?? 0n };
  });
}

/** @param {Fields} ruling @returns {Fields} */
function readRuling(ruling) {
  const examined = Math.min(ruling.examined, MaxOffer);
  for (const [i, index] of ruling.granted.entries()) {
    check("note.granted", index < examined && (i === 0 || index > ruling.granted[i - 1]));
  }
  return { ...ruling, examined, sought: readSet(ruling.sought), lost: readSet(ruling.lost) };
}
