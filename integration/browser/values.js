// Keys and headers in the dashboard's tail, and its panel of values.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { eventually, shows } from "./harness.js";
import { concern, elements, maxElements, payloads, phone, watching } from "./steps.js";

const topic = "prices";
const put = (node, key, value, more = {}) => node.api("value", { topic, key, ...more }, value, "PUT");
const del = (node, key) => node.api("value", { topic, key }, undefined, "DELETE");
const tableOf = async (node) => (await node.api("status")).topics[0]?.values;
const has = (locator, texts) => eventually(async () => assert.deepEqual(await locator.allInnerTexts(), texts));

async function filter(page, label, pattern) {
  await page.getByLabel(label).fill(pattern);
  await page.keyboard.press("Enter");
}

/** They run together, since most of their time is a wait for the page to ask again. */
export function valuesTests(harness) {
  describe("values", { concurrency: true }, () => cases(harness));
}

function cases(harness) {
  test("keys, headers, puts and deletions are shown as text, and can be filtered by key", async (t) => {
    const node = await harness.node(t, { name: "till" });
    const [key, markup] = ["<i&amp;.key", "<img src=x onerror=alert(1)>"];
    await node.api("publish", { topic }, "plain");
    await node.api("publish", { topic, key: "tea.sold", header: "trace=7" }, "sold");
    await put(node, key, markup, { header: `<b>=${markup}\u202e` });
    await put(node, "tea.green", "3");
    await put(node, "tea.black", "2");
    await del(node, "tea.black");
    const page = await harness.page(t, watching(node, topic), phone);
    const header = `<b>=${markup}\\u202e`;
    await has(page.locator("#tail .key"), ["tea.black", "tea.black", "tea.green", key, "tea.sold"]);
    await has(page.locator("#tail .change"), ["deleted", "put", "put", "put"]);
    await has(page.locator("#tail .headers"), [header, "trace=7"]);
    assert.deepEqual(await payloads(page), ["2", "3", markup, "sold", "plain"]);
    await has(page.locator("#values .key"), [key, "tea.green"]);
    await has(page.locator("#values .payload"), [markup, "3"]);
    await has(page.locator("#values .headers"), [header]);
    await shows(page.locator("#values tbody tr").last(), /till #4\s+\d\d:\d\d/);
    assert.equal(await page.locator("main :is(img, b, i)").count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));

    await filter(page, "Keys in the tail", "*.green");
    await has(page.locator("#tail .key"), ["tea.green"]);
    await filter(page, "Keys of the values", "tea.*");
    await has(page.locator("#values .key"), ["tea.green"]);
    await put(node, "tea.green", "4");
    await has(page.locator("#values .payload"), ["4"]);
    await has(page.locator("#tail .payload"), ["4", "3"]);
    await shows(page.locator("#subscriptions"), /prices\s+keys \*\.green/);

    await filter(page, "Keys of the values", "tea..green");
    await shows(page.locator("#values-problem"), /put text on both sides of each dot/);
    await filter(page, "Keys of the values", "coffee");
    await shows(page.locator("#values"), /No key matches/);
    assert.equal(await page.locator("#values-problem").isVisible(), false);
  });

  test("a long list is cut short, and a node with no room for the table says that it is incomplete", async (t) => {
    const node = await harness.node(t);
    const lines = Array.from({ length: 500 }, (_, i) => JSON.stringify({ key: `item.${i}`, put: true, data: `${i}` }));
    await node.api("batch", { topic, format: "ndjson" }, lines.join("\n"));
    for (let i = 0; i < 6; i++) await put(node, `photo.${i}`, "x".repeat(900_000));
    const page = await harness.page(t, node.link);
    await shows(page.locator("#topics"), /506 values/);
    assert.equal(await page.locator("#values-card").isVisible(), false);
    await page.getByRole("button", { name: topic }).click();
    await shows(page.locator("#values-card"), /506 keys[\s\S]+Showing the first 50\./);
    assert.ok((await elements(page)) < maxElements);
    await filter(page, "Keys of the values", "photo.*");
    await shows(page.locator("#values-card"), /878\.9 KiB[\s\S]+Showing the first 5\./);

    const small = await harness.node(t, { flags: ["--peer", node.addr, "--retain-values", "1MiB"] });
    await eventually(async () => assert.equal((await small.api("topics")).topics.length, 1));
    await harness.command("--dir", small.dir, "get", topic, "item.0");
    await page.goto(small.link);
    await shows(concern(page, "incomplete"), /1 topic has an incomplete table[\s\S]+prices .+no room for more values/);
    await concern(page, "incomplete").getByRole("button", { name: topic }).click();
    await shows(page.locator("#values-card"), /Incomplete[\s\S]+may not be current[\s\S]+item\.0/);
  });

  test("writes on both sides of a partition are a conflict, until a put settles it", async (t) => {
    const office = await harness.node(t, { name: "office" });
    const shop = await harness.node(t, { name: "shop" });
    const connect = () => shop.api("peers", { addr: office.addr }, "");
    for (const key of ["cake", "milk", "tea"]) await put(office, key, "1");
    await connect();
    await put(shop, "bread", "1");
    for (const node of [office, shop]) await eventually(async () => assert.equal((await tableOf(node)).keys, 4));
    const page = await harness.page(t, watching(office, topic));

    await shop.api("peers", { id: "office" }, undefined, "DELETE");
    await shows(
      page.locator("#values-doubt"),
      /may not be current: no other node that holds the topic is within reach/,
    );
    await put(office, "tea", "2 at the office");
    await put(shop, "tea", "3 at the shop", { header: "clerk=ann" });
    await put(office, "cake", "5");
    await del(shop, "cake");
    await connect();
    await shows(concern(page, "conflicts"), /2 keys have conflicting values[\s\S]+prices 2 of 4 keys/);
    await concern(page, "conflicts").getByRole("button", { name: topic }).click();
    await has(page.locator("#values .key"), ["cake", "tea"]);
    const rows = page.locator("#values tbody tr");
    await shows(rows.nth(0), /wins over 1\s+5\s+office/);
    await shows(rows.nth(1), /lost\s+deleted\s+shop/);
    const winner = (await harness.command("--dir", shop.dir, "get", topic, "tea")).trim();
    await shows(rows.nth(2), new RegExp(`wins over 1\\s+${winner}`));
    await shows(page.locator("#values"), /2 at the office\s+office #4/);
    await shows(page.locator("#values"), /3 at the shop\s+clerk=ann\s+shop #2/);
    await page.locator("#values-doubt").waitFor({ state: "hidden" });

    for (const key of ["cake", "tea"]) await put(office, key, "4");
    await shows(page.locator("#values"), /No conflicts/);
    assert.equal(await concern(page, "conflicts").count(), 0);
    await page.getByLabel("Conflicts only").uncheck();
    await has(page.locator("#values .payload"), ["1", "4", "1", "4"]);
  });
}
