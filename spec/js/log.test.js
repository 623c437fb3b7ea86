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
  const reasons = [];
  const log = new Log({
    event: (_, { id }) => told.push(`${id}`),
    gap: ({ publisher = "", first = "", count, reason }) => {
      told.push(`gap of ${count} ${publisher}${first}`.trim());
      reasons.push(reason);
    },
    fork: (publisher, seq) => told.push(`fork ${publisher}${seq}`),
  });
  return { log, told, reasons };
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
  const { log, told, reasons } = open();
  log.take(run("a", 1, 2), { state: REVOKED, last_seq: 1n, rank: 2n });
  log.take(run("a", 3, 3), granted);
  log.take(run("b", 1, 1, { deps: [ref("a", 3)], expiry: 1n }), granted);
  assert.deepEqual(told, ["a1", "gap of 1 a2", "gap of 1 b1"]);
  assert.deepEqual(reasons, ["revoked", "expired"]);
});

test("a horizon covers forgotten publishers, whose gap has the reason retention whatever the cause", () => {
  const { log, told, reasons } = open();
  const next = run("b", 6, 6, { deps: [ref("a", 5)] });
  assert.deepEqual(log.position(), { have: [] });
  assert.equal(log.take(next, granted), false);
  log.giveUp({ cause: 1, marks: [], forgotten: 10n, horizon: 5n });
  log.take(run("a", 1, 5), granted);
  log.take(next);
  assert.deepEqual(told, ["gap of 10", "b6"]);
  assert.deepEqual(reasons, ["retention"]);
  assert.equal(log.position().forgotten, 5n);
});

test("a recent horizon is lowered to 12 hours ago before it is compared", (t) => {
  t.mock.method(Date, "now", () => 13 * 3_600_000);
  const { log, told } = open();
  for (const forgotten of [9n, 4n]) log.giveUp({ marks: [], forgotten, horizon: now() });
  assert.deepEqual(log.position(), { have: [], horizon: 3_600_000_000_000n, forgotten: 9n });
  assert.deepEqual(told, ["gap of 9"]);
});

test("a count is ignored unless its horizon is later than the log's", () => {
  const { log, told } = open();
  for (const horizon of [0n, 5n, 5n, 4n, 6n]) log.giveUp({ marks: [], forgotten: 10n + horizon, horizon });
  assert.deepEqual(log.position(), { have: [], horizon: 6n, forgotten: 31n });
  assert.deepEqual(told, ["gap of 15", "gap of 16"]);
});

test("a cut that would take the log past MaxPublishers gives up nothing", () => {
  const { log, told } = open();
  const marks = (...heads) => heads.map((head) => ({ ...head, head }));
  for (let i = 1; i < MaxPublishers; i++) log.take(run(`p${i}.`, 1, 1), granted);
  const before = log.position();
  const cut = { marks: marks(ref("p1.", 2), ref("a", 1), ref("b", 1)), forgotten: 3n, horizon: 5n };
  assert.throws(() => log.giveUp(cut), /publishers/);
  assert.deepEqual(log.position(), before);
  log.giveUp({ marks: marks(ref("p1.", 2), ref("a", 1)), forgotten: 0n });
  assert.deepEqual(told.slice(MaxPublishers - 1), ["gap of 1 p1.2", "gap of 1 a1"]);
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
