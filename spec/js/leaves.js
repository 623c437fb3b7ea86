// What leaves and hubs say: ../leaves.md.

import { isNodeName, queueKeys } from "./adverts.js";
import { ABSENT, checkSizes, checkTopic, decode, optional32, optionalTopic, packed, readRefusal } from "./encoding.js";
import { isOwned } from "./identities.js";
import { matches } from "./routing.js";
import { check, MaxFound, MaxLeafTopics, MaxName, MaxSelectors, MaxSelectorTerms } from "./rules.js";
import { checkBuckets } from "./sums.js";

/** @import { Fields } from "./encoding.js" */

/** @param {Fields | null} given @returns {Fields} */
function readProfile(given) {
  const profile = given ?? decode("Profile", ABSENT);
  check("profile.name", isNodeName(profile.name));
  checkSizes(32, profile.node);
  const publisher = optional32(profile.publisher);
  return { ...profile, publisher, name: profile.name.toString(), queues: queueKeys(profile.queues) };
}

/** @param {Fields} welcome @param {Buffer} sender */
export function readWelcome({ hub, buckets, refusal }, sender) {
  const profile = readProfile(hub);
  check("profile.sender", profile.node.equals(sender));
  checkBuckets(buckets.length, 1);
  return { hub: profile, buckets, refusal: readRefusal(refusal) };
}

/** @param {Fields} interest @param {Buffer} sender @param {Buffer} engine that of its Hello @returns {Fields} */
export function readInterest(interest, sender, engine) {
  checkBuckets(interest.buckets, 0, interest.cleared);
  const leaf = interest.leaf && readProfile(interest.leaf);
  check("profile.sender", !leaf || (leaf.leaf && leaf.node.equals(sender) && leaf.publisher.equals(engine)));
  const items = packed("interest.topics", interest.topics, 34, 2 * MaxLeafTopics);
  const topics = items.map((item) => ({ topic: item.subarray(0, 33), use: item[33] }));
  for (const { topic } of topics) checkTopic(topic);
  return { ...interest, leaf, topics, selectors: interest.selectors && readSelectors(interest.selectors.list) };
}

/** @param {Fields[]} list */
function readSelectors(list) {
  const terms = list.reduce((sum, { tags, publishers }) => sum + tags.length + publishers.length, 0);
  check("interest.selectors", list.length <= MaxSelectors && terms <= MaxSelectorTerms);
  for (const { pattern, tags, publishers } of list) {
    for (const text of [pattern, ...tags]) check("interest.selectors", Buffer.byteLength(text) <= MaxName);
    checkSizes(32, ...publishers);
  }
  return list.map((selector) => ({ ...selector, topic: optionalTopic(selector.topic) }));
}

/** Says whether a selector picks a TopicAdvert. @param {Fields} selector @param {Fields} advert */
export function picks({ topic, pattern, owned, tags, publishers }, advert) {
  const named = topic.length > 0 ? topic.equals(advert.topic) : matches(Buffer.from(pattern), advert.name);
  return (
    (named || (owned && isOwned(advert.topic))) &&
    (tags.length === 0 || tags.some((/** @type {string} */ tag) => advert.tags.includes(tag))) &&
    (publishers.length === 0 || publishers.some((/** @type {Buffer} */ key) => key.equals(advert.publisher)))
  );
}

/** @param {Fields | null} subject */
function readSubject(subject) {
  const { topic, key } = subject ?? decode("Subject", ABSENT);
  check("lookup.subject", topic.length === 0 || key.length === 0);
  return { topic: optionalTopic(topic), key: optional32(key) };
}

/** @param {Fields} lookup */
export const readLookup = (lookup) => ({ ...lookup, subject: readSubject(lookup.subject) });

/** @param {Fields} found */
export function readFound(found) {
  check("found.size", found.nodes.length <= MaxFound);
  const nodes = found.nodes.map((/** @type {Fields} */ node) => ({
    ...node,
    profile: readProfile(node.profile),
    use: node.use & 0xff,
    reason: readRefusal(node.reason),
  }));
  return { ...found, subject: readSubject(found.subject), nodes };
}
