// Buckets and what goes in them: ../routing.md#buckets, ../rest.md and ../leaves.md#interest.

import { check, MaxBuckets } from "./rules.js";

/** @import { Fields } from "./encoding.js" */
/** @typedef {{ key: bigint, term: bigint }} Term one member of a set: what picks its bucket, and what it adds there */

/** @param {bigint} n */
const wrap = (n) => BigInt.asUintN(64, n);

/** @param {bigint[]} numbers */
export const total = (numbers) => wrap(numbers.reduce((sum, n) => sum + n, 0n));

/** @param {...bigint} numbers */
export function mix(...numbers) {
  let x = 0n;
  for (const n of numbers) {
    x = wrap(x + n + 0x9e3779b97f4a7c15n);
    x = wrap((x ^ (x >> 30n)) * 0xbf58476d1ce4e5b9n);
    x = wrap((x ^ (x >> 27n)) * 0x94d049bb133111ebn);
    x ^= x >> 31n;
  }
  return x;
}

/** @param {Term[]} set @param {number} count */
export function buckets(set, count) {
  const sums = Array(count).fill(0n);
  for (const { key, term } of set) {
    const i = Number(key % BigInt(count));
    sums[i] = wrap(sums[i] + term);
  }
  return sums;
}

/** @param {number} count @param {number} least @param {number[]} [chosen] indexes into them */
export function checkBuckets(count, least, chosen = []) {
  check("buckets.count", count >= least && count <= MaxBuckets);
  check("buckets.chosen", chosen.length <= count && chosen.every((i) => i < count));
}

/** @param {{ key: Buffer, rank: bigint }} advert @returns {Term} */
export function advertTerm({ key, rank }) {
  const first = key.readBigUInt64BE(0);
  return { key: first, term: wrap((first ^ rank) * (key.readBigUInt64BE(8) | 1n)) };
}

/** @param {Buffer} topic @param {...bigint} rest @returns {Term} */
function topicTerm(topic, ...rest) {
  const key = topic.readBigUInt64BE(1);
  return { key, term: mix(key, topic.readBigUInt64BE(9), ...rest) };
}

/** @param {Buffer} topic @param {bigint} use */
export const leafTerm = (topic, use) => topicTerm(topic, use);

/** @param {Buffer} topic @param {bigint} sum @param {bigint} mode */
export const tieTerm = (topic, sum, mode) => topicTerm(topic, sum, mode);

/** Returns the sum that Hearsay gives a log. @param {Fields[]} tops */
export function logSum(tops) {
  const terms = tops
    .filter(({ seq }) => seq > 0n)
    .map(({ publisher, seq, id }) => mix(publisher.readBigUInt64BE(0), seq, id.readBigUInt64BE(0)) & ~1n);
  return total([1n, ...terms]);
}
