// The dashboard's open topic.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { eventually, shows } from "./harness.js";
import { elements, maxElements, payloads, secondClick, watching } from "./steps.js";

const numbers = (first, last) => Array.from({ length: last + 1 - first }, (_, i) => `${first + i}`);

export function tailTests(harness) {
  test("a payload that is long or not text is summed up, with its size", async (t) => {
    const node = await harness.node(t);
    const bodies = [new Uint8Array(1000), new Uint8Array([0, 255]), "é".repeat(1 << 19), "", "short"];
    for (const body of bodies) await node.api("publish", { topic: "odd" }, body);
    const page = await harness.page(t, watching(node, "odd"));
    const wanted = ["short", "(empty)", `${"é".repeat(300)}…`, "binary: 00 ff", `binary: ${"00 ".repeat(16)}…`];
    await eventually(async () => assert.deepEqual(await payloads(page), wanted));
    assert.deepEqual(await page.locator("#tail .size").allInnerTexts(), ["1.0 MiB", "2 B", "1000 B"]);
  });

  test("from the start, the tail shows the start, and reads on to the end", async (t) => {
    const node = await harness.node(t);
    await node.api("batch", { topic: "log" }, numbers(1, 503).join("\n"));
    const page = await harness.page(t, watching(node, "log"));
    await page.getByLabel("Where the tail starts").selectOption("start");
    for (let first = 1; first < 500; first += 100) {
      await eventually(async () => assert.deepEqual(await payloads(page), numbers(first, first + 99)));
      await page.getByRole("button", { name: "Read on" }).click();
      if (first > 1) continue;
      await shows(page.locator("#tail li").last(), /#200/);
      await secondClick(page); // it must not skip a page
    }
    await node.api("publish", { topic: "log" }, "504");
    await eventually(async () => assert.deepEqual(await payloads(page), numbers(501, 504)));
  });

  test("seven tabs work, each with a topic open", async (t) => {
    const node = await harness.node(t);
    const tabs = [await harness.page(t, watching(node, "tab.0"))];
    for (let i = 1; i < 7; i++) {
      tabs.push(await tabs[0].context().newPage());
      await tabs[i].goto(watching(node, `tab.${i}`));
    }
    for (const tab of tabs) await shows(tab.locator("#tail-state"), /Following/);
    for (const word of ["one", "two"]) {
      for (const i of tabs.keys()) await node.api("publish", { topic: `tab.${i}` }, `${word} ${i}`);
    }
    await node.api("publish", { topic: "news" }, "");
    for (const [i, tab] of tabs.entries()) {
      await eventually(async () => assert.deepEqual(await payloads(tab), [`two ${i}`, `one ${i}`]));
      await shows(tab.locator("#topics"), /news/);
      assert.equal(await tab.locator("#connection").innerText(), "Live");
    }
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
}
