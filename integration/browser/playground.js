import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { test } from "node:test";
import { eventually, shows } from "./harness.js";

async function open(harness, t, nodes, options) {
  const temp = await harness.directory();
  const net = await harness.serve(t, ["testnet", "--nodes", `${nodes}`, "--topology", "line"], { TMPDIR: temp });
  const page = await harness.page(t, net.link, options);
  await shows(page.locator("#verdict"), /In order and complete/);
  const button = (name) => page.getByRole("button", { name, exact: true });
  return {
    ...net,
    temp,
    page,
    button,
    dir: (name) => net.printed.find((line) => line.startsWith(`${name} `)).replace(/^\S+\s+/, ""),
    cell: (row, title) => page.locator(`tr[data-key="${row}"] > [data-title="${title}"]`),
    async publish(message, copies) {
      await page.getByLabel("Message").fill(message);
      await page.getByLabel("Copies").fill(`${copies}`);
      await button("Publish").click();
    },
  };
}

export function playgroundTests(harness) {
  test("lag rises behind a cut link and drains when it heals", async (t) => {
    const { page, button, cell, publish, dir, stop, temp } = await open(harness, t, 3);
    await publish("<b>hello</b>", 1);
    await shows(cell("inbox-3", "Last event"), /^<b>hello<\/b>$/);
    await eventually(async () => assert.equal(await page.locator(".wire.carries").count(), 2));

    await button("Cut the link between b and c").press("Enter");
    await button("Heal the link between b and c").waitFor();
    await publish("behind the cut", 5);
    await shows(cell("c", "Lag"), /^5$/);
    await publish("behind the cut", 7);
    await shows(cell("c", "Lag"), /^12$/);
    await shows(cell("inbox-2", "Read"), /^13$/);
    await shows(cell("inbox-3", "Read"), /^1$/);
    await shows(page.locator("#verdict"), /some waiting/);

    await button("Heal the link between b and c").click();
    await shows(cell("c", "Lag"), /^0$/);
    await shows(cell("inbox-3", "Read"), /^13$/);
    await shows(page.locator("#verdict"), /In order and complete/);

    await button("Cut the link between a and b").click();
    await button("Heal the link between a and b").waitFor();
    await harness.command("--dir", dir("b"), "pub", "chat", "unknown to the checker");
    await shows(page.locator("#verdict"), /some waiting/);
    await button("Heal everything").click();
    await shows(cell("inbox-1", "Read"), /^14$/);

    await button("Stop node a").press("Space");
    await shows(cell("a", "State"), /Stopped/);
    await publish("from nowhere", 1);
    await shows(page.locator("#publish-result"), /Node a is stopped; start it/);
    await harness.command("--dir", dir("c"), "pub", "chat", "from a terminal");
    await shows(cell("a", "Lag"), /^1$/);
    await button("Start node a").click();
    await shows(cell("inbox-1", "Last event"), /from a terminal/);
    await shows(cell("inbox-1", "Read"), /^15$/);
    assert.equal(JSON.parse(await harness.command("--dir", dir("a"), "status", "--json")).topics[0].events, 15);

    const opened = page.context().waitForEvent("page");
    await page.getByRole("link", { name: "Open the dashboard of a" }).click();
    await shows((await opened).locator("#subscriptions"), /inbox-1/);

    assert.equal(await stop(), 0);
    assert.deepEqual(await readdir(temp), [], "Ctrl-C must leave nothing behind");
    await shows(page.locator("#trouble"), /Run hearsay testnet again/);
  });

  test("events cross a link that is throttled and flaps, and a click heals it", async (t) => {
    const { page, button, cell, publish } = await open(harness, t, 2);
    const choose = (label) => page.getByLabel("Click a link to").selectOption({ label });
    const impaired = page.locator(".wire.impaired");
    await choose("Throttle to 256 kbit/s");
    await button("Throttle the link between a and b").click();
    await impaired.getByText(/^256 kbit\/s$/).waitFor();
    await choose("Flap every 5 s");
    await button("Flap the link between a and b").click();
    await impaired.getByText(/^256 kbit\/s, flaps 5 s$/).waitFor();
    await publish("the slow way", 20);
    await shows(cell("inbox-2", "Read"), /^20$/);

    await button("Heal the link between a and b").click();
    await impaired.waitFor({ state: "detached" });
    await shows(page.locator("#verdict"), /In order and complete/);
  });

  test("a slow subscriber's queue fills and drops, also on a phone", async (t) => {
    const { page, button, cell, publish } = await open(harness, t, 2, { viewport: { width: 360, height: 740 } });
    const add = async (pattern, policy) => {
      await page.locator("#reader").selectOption("b");
      await page.getByLabel("Topic or pattern").fill(pattern);
      await page.getByLabel("When full").selectOption(policy);
      await page.getByLabel("Depth").fill("4");
      await page.locator("#pace").selectOption("paused");
      await button("Add subscriber").click();
    };
    await add("logs.>.x", "drop-oldest");
    await shows(page.locator("#subscribe-result"), /logs\.>\.x/);
    await add("logs.*", "drop-oldest");
    await add("logs.*", "disconnect");
    await cell("inbox-4", "Queued").waitFor();
    await page.locator("#topic").fill("logs.error");
    await publish("disk full", 20);
    await shows(cell("inbox-3", "Dropped"), /^16$/);
    await shows(cell("inbox-3", "Queued"), /4 \/ 4/);
    await shows(cell("inbox-4", "Last event"), /slow|bound/);

    await cell("inbox-3", "Pace").getByText("slow").click();
    await shows(cell("inbox-3", "Last event"), /disk full/);
    await cell("inbox-3", "Pace").getByText("fast").click();
    await shows(cell("inbox-3", "Queued"), /0 \/ 4/);
    await shows(page.locator("#checks"), /In gaps\s+16\s+Broken\s+0/);
    await button("Keep publishing").click();
    await shows(cell("inbox-3", "Last event"), /tick [2-9]/);
    await button("Stop publishing from a on logs.error").click();
    await button("Remove inbox-4").click();
    await cell("inbox-4", "Queued").waitFor({ state: "detached" });
    assert.equal(await page.locator("#streams li").count(), 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "nothing may stick out");
  });
}
