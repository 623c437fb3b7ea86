import assert from "node:assert/strict";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { eventually, shows } from "./harness.js";

const maxElements = 1500;
const elements = (page) => page.evaluate(() => document.querySelectorAll("*").length);
const watching = (node, topic) => node.link.replace("#", `?${new URLSearchParams({ topic })}#`);

async function publish(page, topic, message) {
  await page.getByLabel("Topic", { exact: true }).fill(topic);
  await page.getByLabel("Message").fill(message);
  await page.keyboard.press("Enter");
}

export function dashboardTests(harness) {
  test("what one dashboard publishes shows on another node's, after its cause", async (t) => {
    const a = await harness.node(t);
    const b = await harness.node(t, { flags: ["--peer", a.addr] });
    const [pageA, pageB] = [await harness.page(t, a.link), await harness.page(t, b.link)];
    await shows(pageA.locator("#peers"), /Connected/);
    assert.doesNotMatch(pageA.url(), /token/);
    await publish(pageA, "chat", "a question");

    await pageB.getByRole("button", { name: "chat" }).waitFor();
    await pageB.keyboard.press("/");
    await pageB.keyboard.press("Tab");
    await shows(pageB.locator("#topics"), /heard of/);
    await pageB.keyboard.press("Enter");
    await shows(pageB.locator("#tail"), /a question/);
    await shows(pageB.locator("#topics"), /subscriber/);
    assert.equal(await pageB.locator(":focus").innerText(), "chat", "a refresh must not move the focus");
    await publish(pageB, "chat", "an answer");

    await shows(pageA.locator("#tail"), /an answer[\s\S]+a question/);
    assert.equal(await pageA.locator("#graph .lane").count(), 2);
    assert.equal(await pageA.locator("#graph .edge.across").count(), 1);
    const peer = (await b.api("status")).id.slice(-6);
    await shows(pageA.locator("#facts"), new RegExp(`Parents\\s+…${peer}\\s+Children\\s+…${peer}`));
    await shows(pageA.locator("#subscriptions"), /dashboard\s+chat\s+drop oldest\s+0 \/ 50\s+2\s+0\s+0/);
  });

  test("markup stays text, also on a phone", async (t) => {
    const node = await harness.node(t);
    const topic = `<img/src=x/onerror=alert(1)&amp;"'${"w".repeat(120)}`; // a name holds no ">"
    const tag = "<b>bold</b>";
    const payload = '<img src=x onerror="alert(1)"><script>alert(2)</script>';
    for (const body of [payload, "a\u202eb\nc", new Uint8Array([0, 255]), "x".repeat(1 << 20), ""]) {
      await node.api("publish", { topic, tag }, body);
    }
    const page = await harness.page(t, node.link, { viewport: { width: 360, height: 740 } });
    await page.getByRole("button", { name: topic }).click();
    const wanted = ["(empty)", `${"x".repeat(300)}…`, "binary, 2 B: 00 ff", "a\\u202eb\\nc", payload];
    await eventually(async () => assert.deepEqual(await page.locator("#tail .payload").allInnerTexts(), wanted));
    assert.equal(await page.locator("#watch-title").innerText(), topic);
    assert.equal(await page.locator(".tag").innerText(), tag);
    await shows(page.locator("#subscriptions"), /<img/);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "nothing may stick out");
  });

  test("signed-out, empty, refused and disconnected states say what to do", async (t) => {
    const node = await harness.node(t);
    const page = await harness.page(t, node.origin);
    await shows(page.locator("body"), /Paste the text of http-token/);
    const signIn = async (text) => {
      await page.getByLabel("Link or token").fill(text);
      await page.keyboard.press("Enter");
    };
    await signIn("not-the-token");
    await shows(page.locator("#sign-in"), /not accepted\. Use the latest/);
    await signIn(node.link);
    await shows(page.locator("#peers"), /No peers yet[\s\S]+--peer \/ip4\/127\.0\.0\.1/);
    await shows(page.locator("#topics"), /No topics yet[\s\S]+hearsay pub chat hello/);
    await shows(page.locator("#subscriptions"), /No subscriptions[\s\S]+hearsay sub chat/);
    assert.equal(await page.locator(":is(#pager, #watch, #sign-in):visible").count(), 0);

    await publish(page, "two words", "kept");
    await shows(page.locator("#publish-result"), /blank or control character U\+0020; remove it/);
    assert.equal(await page.getByLabel("Message").inputValue(), "kept");
    await page.getByLabel("Filter topics").fill("a..b");
    await page.keyboard.press("Enter");
    await shows(page.locator("#tail-problem"), /put text on both sides of each dot/);

    await publish(page, "chat", "before");
    await page.getByText("Published #1").waitFor();
    await page.reload();
    await shows(page.locator("#tail"), /before/);
    assert.equal(await node.stop(), 0);
    await shows(page.locator("#trouble"), /Disconnected.+start it again with hearsay node --http/);
    const again = await harness.node(t, { dir: node.dir, http: node.host });
    await again.api("publish", { topic: "chat" }, "after");
    await shows(page.locator("#connection"), /Live/);
    const payloads = page.locator("#tail .payload");
    await eventually(async () => assert.deepEqual(await payloads.allInnerTexts(), ["after", "before"]));
  });

  test("gaps and forks are shown", async (t) => {
    const first = await harness.node(t, { flags: ["--retain-events", "2"] });
    for (let i = 1; i <= 5; i++) await first.api("publish", { topic: "short" }, `${i}`);
    await first.api("publish", { topic: "forked" }, "one thing");

    const dir = await harness.directory();
    await (await harness.node(t, { dir })).stop();
    await cp(join(first.dir, "keys/publisher.key"), join(dir, "keys/publisher.key"));
    const twin = await harness.node(t, { dir });
    await twin.api("publish", { topic: "forked" }, "another thing");

    const reader = await harness.node(t, { flags: ["--peer", first.addr] });
    const page = await harness.page(t, watching(reader, "forked"));
    // Changing this opens the tail anew, and each reader's gap is counted, so it is done on another topic.
    await page.getByLabel("Where the tail starts").selectOption("start");
    await page.getByRole("button", { name: "short" }).click();
    await shows(page.locator("#tail"), /Gap of 3 events, 1 to 3 of …\w+: retention/);
    await shows(page.locator("#findings"), /short: 3 events missed/);

    await page.getByRole("button", { name: "forked" }).click();
    await shows(page.locator("#tail"), /one thing/);
    await reader.api("peers", { addr: twin.addr }, "");
    await shows(page.locator("#findings"), /forked: …\w+ signed two events as #1/);
    await shows(page.locator("#tail"), /Fork: /);
  });

  test("a wait is shown until the holder returns", async (t) => {
    const publisher = await harness.node(t);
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
    const holder = (await publisher.api("status")).id.slice(-6);
    await publisher.stop();
    await reaches(2);

    await page.goto(watching(reader, "log"));
    await page.getByLabel("Where the tail starts").selectOption("start");
    const wait = `Waiting\\s+log: 2 events of …${holder}, since [\\d:]+\\. No node within reach .+ No timer runs`;
    await shows(page.locator("#findings"), new RegExp(wait));

    await harness.node(t, { dir: publisher.dir, flags: ["--peer", middle.addr] });
    await shows(page.locator("#tail"), /third[\s\S]+second[\s\S]+first/);
    await shows(page.locator("#findings"), /No gap or fork/);
  });

  test("the page answers while 100,000 events a second arrive", async (t) => {
    const node = await harness.node(t, { flags: ["--retain-bytes", "32MiB"] });
    const page = await harness.page(t, watching(node, "flood"));
    await shows(page.locator("#tail-state"), /Following/);

    const [batch, everyMs, mostBatches] = [25_000, 200, 150];
    const began = Date.now();
    let [sent, wanted] = [0, true];
    const flood = (async () => {
      for (let i = 1; wanted && i <= mostBatches; i++) {
        sent += (await node.api("batch", { topic: "flood" }, "one event of the flood\n".repeat(batch))).published;
        await pause(Math.max(began + i * everyMs - Date.now(), 0));
      }
    })();
    const answer = async (word) => {
      const mark = sent + 3 * batch;
      await eventually(async () => assert.ok(Number((await page.locator(".seq").first().innerText()).slice(1)) > mark));
      await page.getByLabel("Filter topics").fill("");
      await page.keyboard.type(word);
      await shows(page.locator("#topics"), word === "flood" ? /flood/ : /No topic matches/);
      assert.ok((await elements(page)) < maxElements);
    };
    try {
      for (const word of ["none", "flood"]) await answer(word);
      await shows(page.locator("#tail"), /events skipped by this page only/);
      await shows(page.locator("#summary"), /Events a second\s+[\d.]+[KM]/);
      assert.ok(sent < batch * mostBatches, "the flood ended before the page had answered");
    } finally {
      wanted = false;
      await flood;
    }
    t.diagnostic(`${sent} events, ${Math.round((1000 * sent) / (Date.now() - began))} a second`);

    await node.api("publish", { topic: "flood" }, "the last");
    await shows(page.locator("#tail li").first(), /the last/);
    const [{ read, dropped, missed }] = (await node.api("status")).subscriptions;
    assert.equal(read + dropped + missed, sent + 1);
    assert.ok(read < sent / 20, `the page was sent ${read} of ${sent} events`);
  });

  test("the page answers with 1,000 topics", async (t) => {
    const node = await harness.node(t);
    const page = await harness.page(t, node.link);
    const name = (i) => `sensor.${String(i).padStart(4, "0")}`;
    for (let first = 0; first < 1000; first += 50) {
      const publishOn = (_, i) => node.api("publish", { topic: name(first + i) }, `reading ${first + i}`);
      await Promise.all(Array.from({ length: 50 }, publishOn));
    }
    await shows(page.locator("#page"), /^1–10 of 1,000$/);
    assert.ok((await elements(page)) < maxElements);
    await page.getByRole("button", { name: "Next" }).click();
    await shows(page.locator("#topics"), /sensor\.0010/);
    await page.getByLabel("Filter topics").pressSequentially("0987");
    await page.getByRole("button", { name: name(987) }).click();
    await shows(page.locator("#tail"), /reading 987/);
  });
}
