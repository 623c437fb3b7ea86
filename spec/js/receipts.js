// Receipts, and requests for them: ../records.md#receipts.

import { checkSizes, checkTopic, decode } from "./encoding.js";
import { check, MaxReceipt, MaxReceiptRanges, MaxReceiptTopics } from "./rules.js";
import { checkSignature } from "./signatures.js";

/** @import { Fields } from "./encoding.js" */
/** @typedef {{ topic: Buffer, top: bigint, stored: { first: bigint, last: bigint }[] }} TopicReceipt */
/** @typedef {{ node: Buffer, publisher: Buffer, topics: TopicReceipt[] }} Receipt */

/** @param {Fields} request @returns {{ publisher: Buffer, topics: Buffer[] }} */
export function checkReceiptRequest({ publisher, topics }) {
  checkSizes(32, publisher);
  check("receipt.counts", topics.length <= MaxReceiptTopics);
  for (const topic of topics) checkTopic(topic);
  return { publisher, topics };
}

/** @param {Buffer} bytes a Signed @returns {Receipt} */
export function readReceipt(bytes) {
  check("receipt.size", bytes.length <= MaxReceipt);
  const { body, sig } = decode("Signed", bytes);
  const { node, publisher, topics } = decode("Receipt", body);
  checkSizes(32, node, publisher);
  check("receipt.counts", topics.length <= MaxReceiptTopics);
  for (const topic of topics) checkTopicReceipt(topic);
  checkSignature("receipt", node, body, sig);
  return { node, publisher, topics };
}

/** @param {TopicReceipt} part */
function checkTopicReceipt({ topic, top, stored }) {
  checkTopic(topic);
  check("receipt.counts", stored.length <= MaxReceiptRanges);
  checkRanges("receipt.ranges", stored);
  for (const { last } of stored) check("receipt.top", last <= top);
}

/** @param {string} rule @param {{ first: bigint, last: bigint }[]} ranges */
export function checkRanges(rule, ranges) {
  for (const [i, { first, last }] of ranges.entries()) {
    check(rule, 1n <= first && first <= last && last < 1n << 63n);
    check(rule, i === 0 || first - ranges[i - 1].last >= 2n);
  }
}
