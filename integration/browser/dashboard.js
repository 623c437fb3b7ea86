// Signing in, publishing, and the page as a whole.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, shows } from "./harness.js";
import { elements, maxElements, payloads, phone, publish, secondClick, watching } from "./steps.js";

export function dashboardTests(harness) {
  test("what one dashboard publishes shows on another's after its cause, and a node has one name", async (t) => {
    const a = await harness.node(t, { name: "office" });
    const b = await harness.node(t, { name: "shop", flags: ["--peer", a.addr] });
    const [pageA, pageB] = [await harness.page(t, a.link), await harness.page(t, b.link)];
    await shows(pageA.locator("#peers"), /Connected/);
    assert.doesNotMatch(pageA.url(), /token/);
    await publish(pageA, "chat", "a question");

    await pageB.locator("#topics").getByRole("button", { name: "chat" }).waitFor();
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
    await shows(pageA.locator("#facts"), /Publishers\s+office\s+shop\s+Parents\s+shop\s+Children\s+shop/);
    const texts = (selector) => pageA.locator(selector).evaluateAll((all) => all.map((e) => e.lastChild.textContent));
    await eventually(async () => assert.deepEqual(await texts("#graph .lane > text"), ["office", "shop"]));
    assert.deepEqual(await texts("#tail .publisher"), ["shop", "office"]);
    assert.deepEqual(await texts("#peers bdi"), ["shop"]);
    assert.deepEqual(await texts("#nodes bdi"), ["office", "shop"]);
    await shows(pageA.locator("#subscriptions"), /dashboard\s*only looks\s+chat\s+drop oldest\s+0\s+2/);
  });

  test("signed-out, empty and refused states say what to do", async (t) => {
    const node = await harness.node(t);
    const page = await harness.page(t, node.origin);
    await shows(page.locator("body"), /Paste the text of http-token/);
    const signIn = async (text) => {
      await page.getByLabel("Link or token").fill(text);
      await page.keyboard.press("Enter");
    };
    await signIn("not-the-token");
    await shows(page.locator("#sign-in"), /not accepted\. Use the latest/);
    assert.equal(await page.locator(":focus").getAttribute("id"), "token", "a wrong token must not move the focus");
    await signIn(node.link);
    await shows(page.locator("#peers"), /No peers yet[\s\S]+--peer \/ip4\/127\.0\.0\.1/);
    await shows(page.locator("#topics"), /No topics yet[\s\S]+hearsay pub chat hello/);
    await shows(page.locator("#subscriptions"), /No subscriptions[\s\S]+hearsay sub chat/);
    await shows(page.locator("#attention"), /Nothing needs attention\.\s+This node knows no other/);
    await page.locator("#map .node.self").waitFor();
    assert.equal(await page.locator(":is(.pager, #watch, #sign-in):visible").count(), 0);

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
  });

  test("the banner's command brings the same node back, and the page follows", async (t) => {
    const dir = `${await harness.directory()}/Ann's shop`;
    const node = await harness.node(t, { dir, name: "corner shop" });
    const { id } = await node.api("status");
    await node.api("publish", { topic: "chat" }, "before");
    const page = await harness.page(t, watching(node, "chat"));
    await shows(page.locator("#tail"), /before/);
    assert.equal(await node.stop(), 0);
    await shows(page.locator("#trouble"), /Disconnected/);
    assert.equal(await page.locator(".calm:visible").count(), 0, "a page that hears nothing must not say all is well");

    const stranger = await harness.node(t, { http: node.host });
    await shows(page.locator("#trouble"), /another node has taken this address/);
    await stranger.stop();

    const command = await page.locator("#trouble code").innerText();
    await harness.serve(t, ["-c", `cd / && exec ${command}`], {}, "sh");
    const again = await node.api("status");
    assert.deepEqual([again.id, again.name], [id, "corner shop"]);
    await node.api("publish", { topic: "chat" }, "after");
    await shows(page.locator("#connection"), /Live/);
    await eventually(async () => assert.deepEqual(await payloads(page), ["after", "before"]));
  });

  test("a double click, or Enter thrice on a frozen node, publishes once", async (t) => {
    const node = await harness.node(t);
    const page = await harness.page(t, watching(node, "chat"));
    const button = page.getByRole("button", { name: "Publish", exact: true });
    let requests = 0;
    page.on("request", (request) => request.url().includes("/v1/publish") && requests++);
    await page.getByLabel("Message").fill("clicked");
    await button.dblclick();
    await shows(page.locator("#publish-result"), /Published #1/);
    await page.getByLabel("Message").fill("not meant");
    await button.hover();
    await secondClick(page);

    node.signal("SIGSTOP");
    await page.getByLabel("Message").fill("entered");
    for (let i = 0; i < 3; i++) await page.keyboard.press("Enter");
    assert.equal(await button.getAttribute("aria-busy"), "true");
    await shows(page.locator("#publish-result"), /Publishing…/);
    node.signal("SIGCONT");
    await shows(page.locator("#publish-result"), /Published #2/);
    assert.equal(await button.getAttribute("aria-busy"), null);

    await page.keyboard.press("Enter"); // with the message gone
    await eventually(async () => assert.deepEqual(await payloads(page), ["entered", "clicked"]));
    assert.equal(requests, 2);
  });

  test("a topic that was typed stays in the form", async (t) => {
    const node = await harness.node(t);
    for (const topic of ["first", "second"]) await node.api("publish", { topic }, `on ${topic}`);
    const page = await harness.page(t, watching(node, "first"));
    const topic = page.getByLabel("Topic", { exact: true });
    await shows(page.locator("#tail"), /on first/);
    assert.equal(await topic.inputValue(), "first");
    await topic.fill("typed");
    await page.getByLabel("Where the tail starts").selectOption("start");
    assert.equal(await topic.inputValue(), "typed");
    await page.getByRole("button", { name: "second" }).click();
    await shows(page.locator("#tail"), /on second/);
    assert.equal(await topic.inputValue(), "typed");
  });

  test("on a phone nothing is clipped, controls fit a finger, and markup stays text", async (t) => {
    const name = `<i>${"W".repeat(40)}</i>`;
    const node = await harness.node(t, { name });
    await harness.node(t, { name: "<b>shop</b>", flags: ["--peer", node.addr] });
    const topic = `<img/src=x/onerror=alert(1)&amp;"'${"w".repeat(120)}`; // a name holds no ">"
    const tag = "<b>bold</b>";
    const payload = '<img src=x onerror="alert(1)"><script>alert(2)</script>';
    for (const body of [payload, "a\u202eb\nc"]) await node.api("publish", { topic, tag }, body);
    const page = await harness.page(t, node.link, phone);
    await page.getByRole("button", { name: topic }).click();
    await eventually(async () => assert.deepEqual(await payloads(page), ["a\\u202eb\\nc", payload]));
    await page.locator("#nodes").getByRole("button", { name: "<b>shop</b>" }).click();
    assert.equal(await page.locator("#watch-title").innerText(), topic);
    assert.equal(await page.locator("#topics .tag").innerText(), tag);
    assert.equal(await page.locator("#node").textContent(), name);
    await shows(page.locator("#subscriptions"), /<img/);
    assert.equal(await page.locator("main :is(img, script, b, i)").count(), 0);

    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, "nothing may stick out");
    const faults = await page.evaluate(() => {
      const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
      const small = all("button:not(.link), input, select").filter((e) => e.offsetHeight < 44);
      const outside = all("svg text").filter((text) => {
        const [box, frame] = [text, text.ownerSVGElement].map((e) => e.getBoundingClientRect());
        return box.width > 0 && (box.left < frame.left - 1 || box.right > frame.right + 1 || box.bottom > frame.bottom);
      });
      const cut = all("[placeholder]").filter((input) => {
        input.value = input.placeholder;
        return input.scrollWidth > input.clientWidth;
      });
      return [...small, ...outside, ...cut].map((e) => e.outerHTML);
    });
    assert.deepEqual(faults, []);
  });

  test("the page answers with 1,000 topics", async (t) => {
    const node = await harness.node(t);
    const page = await harness.page(t, node.link);
    const name = (i) => `sensor.${String(i).padStart(4, "0")}`;
    for (let first = 0; first < 1000; first += 50) {
      const publishOn = (_, i) => node.api("publish", { topic: name(first + i) }, `reading ${first + i}`);
      await Promise.all(Array.from({ length: 50 }, publishOn));
    }
    await shows(page.locator("#topics-pager"), /^1–10 of 1,000/);
    assert.ok((await elements(page)) < maxElements);
    await page.getByRole("button", { name: "Next" }).click();
    await shows(page.locator("#topics"), /sensor\.0010/);
    await page.getByLabel("Filter topics").pressSequentially("0987");
    await page.getByRole("button", { name: name(987) }).click();
    await shows(page.locator("#tail"), /reading 987/);
  });
}
