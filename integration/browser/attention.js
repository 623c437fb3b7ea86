// What the dashboard says needs attention, and what it keeps calm about.

import assert from "node:assert/strict";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, shows } from "./harness.js";
import { concern, intercept, publishEach, refresh, watching } from "./steps.js";

const kinds = (page) => page.locator(".concern").evaluateAll((all) => all.map((e) => e.dataset.key));
const retains = (node, events) =>
  eventually(async () => assert.equal((await node.api("status")).topics[0].events, events));

export function attentionTests(harness) {
  test("a durable reader that is away is listed, with its lag and what it has lost", async (t) => {
    const node = await harness.node(t, { flags: ["--retain-events", "10"] });
    await publishEach(node, "sales", 1);
    await harness.command("--dir", node.dir, "sub", "sales", "--durable", "ledger", "--from", "start", "--count", "1");
    const page = await harness.page(t, node.link);
    await shows(page.locator("#durables"), /ledger\s+sales\s+Away\s+0\s+0/);
    assert.deepEqual(await kinds(page), []);

    await publishEach(node, "sales", 5);
    await shows(concern(page, "away"), /ledger has 5 events to read on sales/);
    await publishEach(node, "sales", 145);
    await shows(page.locator("#durables"), /ledger\s+sales\s+Away\s+150\s+140/);
    await shows(concern(page, "lost"), /ledger is away, and has lost 140 of 150 unread events on sales/);
    assert.deepEqual(await kinds(page), ["lost"]);
  });

  test("a queue is listed, and its dead letters need attention", async (t) => {
    const node = await harness.node(t);
    await publishEach(node, "orders", 1);
    const flags = ["--queue", "billing", "--max-attempts", "1", "--dead-letter", "failed", "--count", "1"];
    await harness.command("--dir", node.dir, "work", "orders", ...flags, "--", "false");
    const page = await harness.page(t, watching(node, "orders"));
    await shows(page.locator("#durables"), /billing\s*queue on 1 node\s+orders\s+Away\s+0\s+0/);
    await shows(concern(page, "deadLetters"), /1 job went to a dead-letter topic[\s\S]+orders 1 job failed every/);
    await shows(page.locator("#facts"), /Attempts\s+1 failed, 1 dead letter/i);
  });

  test("looking at a trimmed topic raises no alarm, and a real gap names its reader", async (t) => {
    const source = await harness.node(t, { name: "till", flags: ["--retain-events", "2"] });
    await publishEach(source, "short", 5);
    await retains(source, 2);
    const node = await harness.node(t, { flags: ["--peer", source.addr] });
    await eventually(async () => assert.equal((await node.api("topics")).topics.length, 1));
    const page = await harness.page(t, watching(node, "short"));
    for (const from of ["start", "10m", "start"]) {
      await page.getByLabel("Where the tail starts").selectOption(from);
      await shows(page.locator("#tail"), /3 events \(1 to 3 of till\) no longer retained/);
    }
    await refresh(page);
    assert.deepEqual(await kinds(page), []);
    assert.equal((await node.api("status")).topics[0].missed, 0);
    assert.match(await node.metrics(), /^hearsay_topic_reader_gap_events_total{topic="short"} 0$/m);

    await fetch(`${node.origin}/v1/subscribe?topic=short&from=start&count=2&name=audit`, { headers: node.headers });
    await shows(concern(page, "gaps"), /1 reader missed events[\s\S]+audit missed 3 events on short/);
    assert.match(await node.metrics(), /^hearsay_topic_reader_gap_events_total{topic="short"} 3$/m);
  });

  test("own events that retention took unconfirmed are counted by topic, unless the node is alone", async (t) => {
    const node = await harness.node(t, { name: "till", flags: ["--retain-events", "2"] });
    await publishEach(node, "sales", 5);
    await retains(node, 2);
    const page = await harness.page(t, node.link);
    await shows(page.locator("#attention"), /Nothing needs attention/);

    await harness.node(t, { name: "office", flags: ["--peer", node.addr] }); // it follows nothing
    await shows(concern(page, "trimmed"), /Retention took 3 unconfirmed events[\s\S]+sales 3 events of this node/);
    await concern(page, "trimmed").getByRole("img", { name: "Serious" }).waitFor();

    await publishEach(node, "quiet", 2);
    await publishEach(node, "stock", 6);
    await shows(concern(page, "trimmed"), /took 7 unconfirmed events[\s\S]+stock 4 events[\s\S]+sales 3 events/);
    assert.doesNotMatch(await concern(page, "trimmed").innerText(), /quiet/);
  });

  test("a fork is shown", async (t) => {
    const first = await harness.node(t, { name: "till" });
    await first.api("publish", { topic: "forked" }, "one thing");
    const dir = await harness.directory();
    await (await harness.node(t, { dir })).stop();
    await cp(join(first.dir, "keys/publisher.key"), join(dir, "keys/publisher.key"));
    const twin = await harness.node(t, { name: "twin", dir });
    await twin.api("publish", { topic: "forked" }, "another thing");

    const reader = await harness.node(t, { flags: ["--peer", first.addr] });
    const page = await harness.page(t, watching(reader, "forked"));
    await shows(page.locator("#tail"), /one thing/);
    await reader.api("peers", { addr: twin.addr }, "");
    await shows(concern(page, "forks"), /(till|twin) signed two events as #1 on forked/);
    await shows(page.locator("#tail"), /Fork: (till|twin) signed/);
  });

  test("a wait is shown until the holder returns", async (t) => {
    const publisher = await harness.node(t, { name: "till" });
    const middle = await harness.node(t, { flags: ["--peer", publisher.addr, "--retain-events", "1"] });
    const reader = await harness.node(t, { flags: ["--peer", middle.addr, "--gap-after", "forever"] });
    const reaches = (nodes) => eventually(async () => assert.equal((await reader.api("status")).nodes, nodes));
    await reaches(3);
    const page = await harness.page(t, watching(middle, "log"));
    await shows(page.locator("#tail-state"), /Following/);
    for (const word of ["first", "second", "third"]) {
      await publisher.api("publish", { topic: "log" }, word);
      await shows(page.locator("#tail"), new RegExp(word));
    }
    await publisher.stop();
    await reaches(2);

    await page.goto(watching(reader, "log"));
    await page.getByLabel("Where the tail starts").selectOption("start");
    (await intercept(page)).aheadMs = 60_000;
    await shows(concern(page, "awaited"), /log 2 events of till, since .+ No node within reach .+ No timer runs/);

    await harness.node(t, { name: "till", dir: publisher.dir, flags: ["--peer", middle.addr] });
    await shows(page.locator("#tail"), /first[\s\S]+second[\s\S]+third/);
    await concern(page, "awaited").waitFor({ state: "detached" });
  });

  test("events on their way raise no alarm, late ones do, and the most serious comes first", async (t) => {
    const node = await harness.node(t, { name: "office" });
    await node.api("publish", { topic: "sales" }, "");
    const page = await harness.page(t, node.link);
    // A shop that is always a little out of step, until it sticks.
    const shop = { id: "shop-id", name: "shop", online: true, links: [], lag: 5, behind: 0 };
    let [step, stuckAt, extra] = [0, Number.POSITIVE_INFINITY, {}];
    const clock = await intercept(page, (status, now) => {
      const held = 100 * Math.min(step, stuckAt);
      const behind = 100 * step - held + 20 + (step % 2);
      status.known_nodes.push({ ...shop, behind });
      Object.assign(status, extra);
      Object.assign(status.topics[0], {
        lag: 5,
        publishers: [{ publisher: "key", node: shop.id, name: "shop", held, heard: held + 5, heard_at: new Date(now) }],
        unconfirmed: behind,
        unconfirmed_since: new Date(now - 8000 - 3000 * Math.max(step - stuckAt, 0)),
        counters: { published: 100 * step, received: held },
      });
    });
    const pass = async (steps, check) => {
      for (let i = 0; i < steps; i++) {
        step++;
        clock.aheadMs += 3000;
        await refresh(page);
        await check?.();
      }
    };
    await pass(12, async () => assert.deepEqual(await kinds(page), []));
    await shows(page.locator("#attention"), /All 2 nodes are online\. Some events or receipts are on their way/);

    stuckAt = step;
    await pass(9);
    await shows(concern(page, "lag"), /This node lacks 5 events[\s\S]+shop has 5 events to send on sales/);
    await shows(concern(page, "behind"), /shop has yet to confirm 921 events/);
    await shows(concern(page, "unconfirmed"), /sales 921 events of this node, waiting since/);
    await page.getByRole("button", { name: "shop, 921 behind" }).waitFor();
    await shows(page.locator("#legend"), /2 online\s+1 of them behind\s+0 offline/);

    const limits = [{ name: "topics", count: 2, last: new Date(), message: "forget some" }];
    extra = { limits, store_error: "the disk is full" };
    await shows(concern(page, "limits"), /topics 2 times, last at .+: forget some/);
    assert.deepEqual(await kinds(page), ["store", "unconfirmed", "limits", "lag", "behind"]);
    assert.equal(await page.title(), "(5) office · Hearsay");
  });
}
