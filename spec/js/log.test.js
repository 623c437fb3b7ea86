// An honest node never sends most of this, so the test against a real one cannot reach it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ACTIVE, REVOKED } from "./adverts.js";
import { Log, now } from "./log.js";
import { MaxPublishers } from "./rules.js";

const granted = { state: ACTIVE, rank: 1n };

const ref = (name, seq, side = "") => ({
  publisher: Buffer.from(name),
  seq: BigInt(seq),
  id: Buffer.from(`${name}${seq}${side}`),
  time: BigInt(seq),
});

function run(name, first, last, { deps = [], side = "", expiry = 0n } = {}) {
  const events = [];
  for (let seq = first; seq <= last; seq++) {
    const before = seq > 1 ? [ref(name, seq - 1, side)] : [];
    events.push({ ...ref(name, seq, side), deps: [...before, ...deps], message: { expiry } });
  }
  return { first: BigInt(first), prevID: ref(name, first - 1, side).id, head: ref(name, last, side), events };
}

function open() {
  const told = [];
  const log = new Log({
    event: (_, { id }) => told.push(`${id}`),
    gap: ({ publisher = "", first = "", count }) => told.push(`gap of ${count} ${publisher}${first}`.trim()),
    fork: (publisher, seq) => told.push(`fork ${publisher}${seq}`),
  });
  return { log, told };
}

test("a run needs its advert, the event before it and its deps, and counts once", () => {
  const { log, told } = open();
  const answer = run("b", 1, 1, { deps: [ref("a", 2)] });
  assert.equal(log.take(run("a", 1, 2)), false);
  assert.equal(log.take(run("a", 2, 2), granted), false);
  assert.equal(log.take(answer, granted), false);
  for (const next of [run("a", 1, 2), answer, answer, run("a", 2, 3)]) assert.equal(log.take(next), true);
  assert.deepEqual(told, ["a1", "a2", "b1", "a3"]);
});

test("a broken chain is a fork, and stops nothing", () => {
  const { log, told } = open();
  log.take(run("a", 1, 1), granted);
  log.take(run("a", 2, 2, { side: "'" }));
  assert.deepEqual(told, ["a1", "fork a1", "a2'"]);
});

test("revoked and expired events are gaps, and nothing waits for them", () => {
  const { log, told } = open();
  log.take(run("a", 1, 2), { state: REVOKED, last_seq: 1n, rank: 2n });
  log.take(run("a", 3, 3), granted);
  log.take(run("b", 1, 1, { deps: [ref("a", 3)], expiry: 1n }), granted);
  assert.deepEqual(told, ["a1", "gap of 1 a2", "gap of 1 b1"]);
});

test("a horizon covers forgotten publishers, unless it is recent", () => {
  const { log, told } = open();
  const next = run("b", 6, 6, { deps: [ref("a", 5)] });
  log.giveUp({ marks: [], forgotten: 9n, horizon: now() });
  assert.deepEqual(log.position(), { have: [] });
  assert.equal(log.take(next, granted), false);
  log.giveUp({ marks: [], forgotten: 10n, horizon: 5n });
  log.take(run("a", 1, 5), granted);
  log.take(next);
  assert.deepEqual(told, ["gap of 9", "gap of 10", "b6"]);
  assert.equal(log.position().forgotten, 14n);
});

test("a cut's gap has the reason retention only if that was the cause", () => {
  const reasons = [];
  const log = new Log({ gap: ({ reason }) => reasons.push(reason) });
  for (const cause of [0, 1, 2, 9]) {
    const head = ref("a", cause + 1);
    log.giveUp({ cause, marks: [{ ...head, head }], forgotten: 0n });
  }
  assert.deepEqual(reasons, ["retention", "unavailable", "unavailable", "unavailable"]);
});

test("a full log asks again for a new publisher's run, and goes on with those it knows", () => {
  const { log, told } = open();
  for (let i = 0; i < MaxPublishers; i++) assert.equal(log.take(run(`p${i}.`, 1, 1), granted), true);
  assert.equal(log.take(run("a", 1, 1), granted), false);
  assert.equal(log.take(run("p0.", 2, 2)), true);
  assert.deepEqual(told.slice(MaxPublishers), ["p0.2"]);
});
