// The playground of `hearsay testnet`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { test } from "node:test";
import { eventually, shows } from "./harness.js";
import { phone, secondClick } from "./steps.js";

async function open(harness, t, nodes, options, flags = []) {
  const temp = await harness.directory();
  const net = await harness.serve(t, ["testnet", "--nodes", `${nodes}`, "--topology", "line", ...flags], {
    TMPDIR: temp,
  });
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
      await page.locator("#publish [aria-busy=true]").waitFor({ state: "detached" });
    },
    /** Adds a paused subscriber on b, with a depth of 4 unless it is lossless. */
    async add(pattern, policy = "") {
      await page.locator("#reader").selectOption("b");
      await page.getByLabel("Topic or pattern").fill(pattern);
      await page.getByLabel("When full").selectOption(policy);
      if (policy) await page.getByLabel("Depth").fill("4");
      await page.locator("#pace").selectOption("paused");
      await button("Add subscriber").click();
      await page.locator("#subscribe [aria-busy=true]").waitFor({ state: "detached" });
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
    await shows(page.locator("#checks"), /node a lacks 1 event on "chat"/);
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
    await page.getByText("256 kbit/s", { exact: true }).waitFor();
    await choose("Flap every 5 s");
    await button("Flap the link between a and b").click();
    await page.getByText("flaps 5 s", { exact: true }).waitFor();
    assert.equal(await impaired.getAttribute("aria-description"), "256 kbit/s, flaps 5 s");
    await publish("the slow way", 20);
    await shows(cell("inbox-2", "Read"), /^20$/);

    await button("Heal the link between a and b").click();
    await impaired.waitFor({ state: "detached" });
    await shows(page.locator("#verdict"), /In order and complete/);
  });

  test("a slow subscriber's queue fills and drops, also on a phone", async (t) => {
    const { page, button, cell, publish, add } = await open(harness, t, 2, phone);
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
    await shows(page.locator("#checks"), /In gaps\s+16\s+Broken\s+0\s+inbox-4 of b has ended/);
    await shows(page.locator("#verdict"), /In order, with gaps/);
    await button("Keep publishing").click();
    await shows(cell("inbox-3", "Last event"), /tick [2-9]/);
    await button("Stop publishing from a on logs.error").click();
    await button("Remove inbox-4").click();
    await cell("inbox-4", "Queued").waitFor({ state: "detached" });
    assert.equal(await page.locator("#streams li").count(), 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "nothing may stick out");
  });

  test("a double click, or Enter thrice before the answer, acts once", async (t) => {
    const { page, button, cell } = await open(harness, t, 2);
    const asked = [];
    page.on("request", (request) => request.method() === "POST" && asked.push(new URL(request.url()).pathname));
    const doubleClick = async (locator, answered) => {
      await locator.click();
      await answered();
      await secondClick(page);
    };
    await doubleClick(button("Publish"), () => shows(page.locator("#publish-result"), /Published 1 event/));
    await doubleClick(button("Add subscriber"), () => cell("inbox-3", "Read").waitFor());
    await doubleClick(button("Remove inbox-3"), () => cell("inbox-3", "Read").waitFor({ state: "detached" }));
    await doubleClick(button("Cut the link between a and b"), () => button("Heal the link between a and b").waitFor());

    for (const [control, name] of [
      [page.getByLabel("Message"), "Publish"],
      [button("Heal everything"), "Heal everything"],
    ]) {
      let answer;
      const slow = new Promise((resolve) => {
        answer = resolve;
      });
      await page.route(/v1\/(publish|restore)/, (route) => slow.then(() => route.continue()));
      for (let i = 0; i < 3; i++) await control.press("Enter");
      assert.equal(await button(name).getAttribute("aria-busy"), "true");
      answer();
      await eventually(async () => assert.equal(await button(name).getAttribute("aria-busy"), null));
    }
    await shows(page.locator("#checks"), /Published\s+2\s+Delivered\s+4\s/);
    assert.deepEqual(
      asked,
      ["publish", "subscribe", "unsubscribe", "link", "publish", "restore"].map((path) => `/v1/${path}`),
    );
  });

  test("a stopped node's subscribers wait, and lose nothing untold when it starts", async (t) => {
    const { page, button, cell, publish, add, stop } = await open(harness, t, 2);
    const pace = (name, to) => cell(name, "Pace").getByText(to).click();
    await add("chat"); // inbox-3 reads nothing before the restart
    await add(">"); // inbox-4 reads two events
    await add(">", "drop-oldest"); // inbox-5 overflows
    await pace("inbox-4", "fast");
    await publish("read", 2);
    await shows(cell("inbox-4", "Read"), /^2$/);
    await pace("inbox-4", "paused");
    await cell("inbox-4", "Pace").getByRole("button", { name: "paused", pressed: true }).waitFor();
    await publish("queued", 10);
    await shows(cell("inbox-4", "Queued"), /^10$/);

    await button("Stop node b").click();
    await shows(cell("inbox-4", "Last event"), /Node stopped/);
    await shows(cell("inbox-4", "Queued"), /^10$/);
    await publish("while stopped", 3);
    await shows(page.locator("#checks"), /inbox-2 of b on "chat" lacks 3: a#13-15/);
    await shows(page.locator("#verdict"), /some waiting/);
    await page.locator("#topic").fill("news");
    await publish("a new topic", 1);
    await shows(cell("b", "Lag"), /^1$/);

    await button("Start node b").click();
    await shows(cell("inbox-3", "Queued"), /^15$/);
    await shows(cell("inbox-4", "Queued"), /^14$/);
    await shows(cell("inbox-5", "Dropped"), /^12$/);
    for (const [name, read] of Object.entries({ "inbox-2": 15, "inbox-3": 15, "inbox-4": 16, "inbox-5": 4 })) {
      await pace(name, "fast");
      await shows(cell(name, "Read"), new RegExp(`^${read}$`));
    }
    await shows(page.locator("#checks"), /Delivered\s+65\s+In gaps\s+12\s+Broken\s+0/);
    await shows(page.locator("#verdict"), /In order, with gaps/);
    assert.equal(await stop(), 0);
  });

  test("messages are true of a pattern, name a subscriber as its row does, and go after a heal", async (t) => {
    const { page, button, cell, publish, add, link } = await open(harness, t, 2);
    const [hint, notice] = [page.locator("#hint"), page.locator("#publish-result")];
    await page.locator("#topic").fill("logs.*");
    await shows(hint, /belongs in a subscription's pattern; name one topic/);
    await page.locator("#topic").fill("logs.error");
    await shows(hint, /Nobody subscribes/);
    await add("logs.*");
    await shows(hint, /Press Keep publishing/);
    await shows(cell("b", "Role"), /subscriber/);

    await button("Keep publishing").click();
    await shows(cell("inbox-3", "Subscriber"), /^inbox-3 of b\s/);
    await shows(page.locator("#checks"), /inbox-3 of b on "logs.error" lacks/);
    await button("Stop node a").click();
    await shows(page.locator("#streams"), /a is stopped, and will go on publishing on logs.error/);
    await publish("refused", 1);
    await shows(notice, /Node a is stopped/);
    const otherTab = await harness.page(t, link);
    await otherTab.getByRole("button", { name: "Heal everything" }).click();
    await shows(notice, /^$/);
    await shows(page.locator("#streams"), /a keeps publishing/);

    await publish("taken", 1);
    await shows(notice, /Published 1 event from a/);
    await button("Stop publishing from a on logs.error").click();
    await shows(notice, /^$/);
  });

  test("on a phone no caption is clipped, and a finger can hit every control", async (t) => {
    const { page, button, publish } = await open(harness, t, 5, { ...phone, viewport: { width: 320, height: 640 } });
    await page.locator("#publisher").selectOption("c");
    await button("Stop node a").tap();
    await button("Start node a").waitFor();
    await publish("hello", 120);
    await button("Keep publishing").tap();
    await page.locator("#streams button").waitFor();
    await shows(page.locator("#verdict"), /some waiting/);
    await page
      .locator("#network")
      .getByText(/behind/)
      .first()
      .waitFor();

    const faults = await page.evaluate(() => {
      const all = (selector) => [...document.querySelectorAll(selector)];
      const box = (element) => element.getBoundingClientRect();
      const picture = box(document.querySelector("#network"));
      const pen = document.createElement("canvas").getContext("2d");
      const overflows = (input) => {
        const style = getComputedStyle(input);
        pen.font = `${style.fontSize} ${style.fontFamily}`;
        return pen.measureText(input.placeholder).width > input.clientWidth - 2 * Number.parseFloat(style.paddingLeft);
      };
      return [
        ...all("#network text").filter((text) => box(text).left < picture.left || box(text).right > picture.right),
        ...all("main [placeholder]").filter(overflows),
        ...all("#node").filter((title) => title.scrollWidth > title.clientWidth),
        ...all("main :is(button, input, select, a, .node)").filter((c) => Math.min(box(c).width, box(c).height) < 44),
      ].map((element) => element.outerHTML);
    });
    assert.deepEqual(faults, []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, "nothing may stick out");

    const wire = button("Cut the link between b and c");
    await wire.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await wire.boundingBox();
    await page.mouse.click(x + width / 2, y + height / 2 + 20);
    await button("Heal the link between b and c").waitFor();
  });

  test("a leaf moves to its other hub", async (t) => {
    const { page, button, cell, publish } = await open(harness, t, 2, {}, ["--leaves", "2"]);
    await shows(page.locator("#node"), /2 nodes, line, 2 leaves/);
    await page.locator("#publisher").selectOption("L1");
    await button("Stop node a").press("Enter");
    await button("Start node a").waitFor();
    await publish("hello", 1);
    await shows(cell("inbox-4", "Last event"), /^hello$/);
    await shows(cell("L2", "Node"), /L2 \(leaf\)/);
  });

  test("testnet ends with the checker's verdict", async (t) => {
    const lastLines = async (signal, requests) => {
      const env = { ...process.env, TMPDIR: await harness.directory() };
      const child = spawn(harness.binary, ["testnet", "--nodes", "2"], { env, stdio: ["ignore", "ignore", "pipe"] });
      t.after(() => child.kill());
      let said = "";
      child.stderr.on("data", (text) => {
        said += text;
      });
      await eventually(() => assert.match(said, /^ready$/m));
      const [, origin, token] = said.match(/playground at (\S+)#token=(\S+)/);
      for (const [path, body] of Object.entries(requests)) {
        const init = { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
        assert.ok((await fetch(`${origin}v1/${path}`, init)).ok);
      }
      child.kill(signal);
      assert.deepEqual(await once(child, "close"), [0, null]);
      return said.split("stopping\n")[1];
    };
    const publish = { node: "a", topic: "chat", copies: 3 };
    assert.equal(
      await lastLines("SIGINT", { publish }),
      "checker: in order and complete; 3 events published from the page, 6 delivered, 0 in gaps\n",
    );
    assert.equal(
      await lastLines("SIGTERM", { power: { node: "b" }, publish }),
      'inbox-2 of b on "chat" lacks 3: a#1-3\n' +
        "checker: in order, some waiting; 3 events published from the page, 3 delivered, 0 in gaps\n",
    );
  });
}
