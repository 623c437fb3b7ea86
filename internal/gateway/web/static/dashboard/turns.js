// Shares a browser's connections among the tabs that follow a topic on one node.
//
// A browser opens six connections to a host, and a stream keeps one. With six streams, no tab could
// ask the node anything. So a hidden tab has no stream, and if too many are in view they take turns.

const maxStreams = 4;
const turnMs = 1000;
const silenceMs = 2000;

const channel = new BroadcastChannel("hearsay-streams");
const self = Math.random();
/** @type {Map<number, number>} when each other tab last asked for a stream */
const others = new Map();

channel.addEventListener("message", ({ data: tab }) => others.set(tab, Date.now()));

/** Reports whether this tab may have a stream now. One that wants it must ask several times a second. */
export function hasTurn() {
  if (document.hidden) return false;
  channel.postMessage(self);
  for (const [tab, at] of others) if (Date.now() - at > silenceMs) others.delete(tab);
  // The tabs share a clock, so they agree on the order without a word.
  const place = [...others.keys()].filter((tab) => tab < self).length;
  return (place + Math.floor(Date.now() / turnMs)) % (others.size + 1) < maxStreams;
}
