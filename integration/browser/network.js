// The dashboard's picture of the network, and its list of nodes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, shows } from "./harness.js";
import { concern, elements, intercept, maxElements, phone, refresh, watching } from "./steps.js";

const drawn = (page, attribute) =>
  page.locator("#map .node").evaluateAll((all, name) => all.map((node) => node.getAttribute(name)), attribute);
const draws = (page, labels) =>
  eventually(async () => assert.deepEqual((await drawn(page, "aria-label")).sort(), labels));

/** Returns the nodes that lie on another, or outside the picture. */
const misplaced = (page) =>
  page.evaluate(() => {
    const frame = document.querySelector("#map > svg").getBoundingClientRect();
    const nodes = [...document.querySelectorAll("#map .node")];
    const boxes = nodes.map((node) => node.querySelector("rect").getBoundingClientRect());
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    const inside = (a) =>
      a.left >= frame.left && a.right <= frame.right && a.top >= frame.top && a.bottom <= frame.bottom;
    const wrong = (a) => !inside(a) || boxes.some((b) => a !== b && meet(a, b));
    return nodes.filter((_, i) => wrong(boxes[i])).map((node) => node.ariaLabel);
  });

export function networkTests(harness) {
  test("the picture shows who is offline and what it lacks, and the node can be forgotten", async (t) => {
    const office = await harness.node(t, { name: "office" });
    const hub = await harness.node(t, { name: "hub", flags: ["--peer", office.addr] });
    await harness.node(t, { name: "east", flags: ["--peer", hub.addr] });
    const west = await harness.node(t, { name: "west", flags: ["--peer", hub.addr] });
    await office.api("publish", { topic: "prices" }, "old");
    await harness.command("--dir", west.dir, "sub", "prices", "--durable", "till", "--from", "start", "--count", "1");
    const page = await harness.page(t, watching(office, "prices"));
    await draws(page, ["east, online", "hub, online", "office, this node", "west, online"]);
    await shows(page.locator("#attention"), /Nothing needs attention\.\s+All 4 nodes are online/);
    await eventually(async () => assert.equal(await page.locator("#map .wire").count(), 3));
    const places = await drawn(page, "transform");

    await west.stop();
    await draws(page, ["east, online", "hub, online", "office, this node", "west, offline"]);
    await office.api("batch", { topic: "prices" }, "new\nnewer");
    await shows(concern(page, "offline"), /1 node is offline[\s\S]+west since .*\d\d:\d\d \(\d+ s\)/);
    await shows(page.locator("#nodes tbody tr").first(), /west\s+Offline\s*\d+ s\s+0\s+[23]/);
    assert.equal(await page.locator("#map .wire.down").count(), 1);
    assert.deepEqual(await drawn(page, "transform"), places, "a node that goes offline must move nothing");
    const shape = (state) => page.locator(`#map .${state} .mark`).first().getAttribute("d");
    assert.notEqual(await shape("offline"), await shape("online"));

    await page.locator("#map [tabindex='0']").focus();
    for (const key of ["End", "Enter", "Tab"]) await page.keyboard.press(key);
    await shows(page.locator("#chosen"), /west\s+Offline[\s\S]+Last known links\s+hub/);
    assert.equal(await page.locator(":focus").innerText(), "Forget this node");
    await page.keyboard.press("Enter");
    await draws(page, ["east, online", "hub, online", "office, this node"]);
    await shows(page.locator("#forget-result"), /Forgot west/);
    await shows(page.locator("#attention"), /Nothing needs attention/);
  });

  test("leaves are drawn at their hub and gathered when many, and one with no hub says so", async (t) => {
    const office = await harness.node(t, { name: "office" });
    const shop = await harness.node(t, { name: "shop", flags: ["--leaf", "--peer", office.addr] });
    const page = await harness.page(t, office.link);
    await draws(page, ["office, this node", "shop, leaf"]);

    await intercept(page, (status) => {
      for (let i = 1; i < 4096; i++) {
        const leaf = { id: `id-${i}`, name: `till-${i}`, leaf: true, online: i > 2, links: [status.id] };
        status.known_nodes.push({ ...leaf, lag: 0, behind: 0 });
      }
    });
    await refresh(page);
    await draws(page, ["4,096 leaves, 2 offline", "office, this node"]);
    await shows(concern(page, "offline"), /2 nodes are offline[\s\S]+till-1 a leaf of office/);
    await page.getByRole("button", { name: "4,096 leaves" }).press("Enter");
    await shows(page.locator("#chosen"), /4,094 online, 2 offline[\s\S]+office[\s\S]+till-2/);
    assert.ok((await elements(page)) < maxElements);

    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.goto(shop.link);
    await shows(page.locator("#summary"), /a leaf of office/);
    await office.stop();
    await shows(concern(page, "hubless"), /This leaf has no hub/);
  });

  test("of many topics the page gets a few, and its filter searches them all", async (t) => {
    const node = await harness.node(t);
    for (const topic of ["a", "b", "sales"]) await node.api("publish", { topic }, "x");
    const page = await harness.page(t, node.link);
    await page.route(/max_topics=/, (route) =>
      route.continue({
        url: route
          .request()
          .url()
          .replace(/max_topics=\d+/, "max_topics=1"),
      }),
    );
    await refresh(page);
    await shows(page.locator("#topics-note"), /more topics than these/);
    await shows(page.locator("#summary"), /Unconfirmed\s+3/i);
    assert.doesNotMatch(await page.locator("#topics").innerText(), /sales/);
    await page.getByLabel("Filter topics").fill("SAL");
    await shows(page.locator("#topics"), /sales\s+holder/);
  });

  test("every node has a place of its own, whatever the network's size and shape", async (t) => {
    const node = await harness.node(t, { name: "office" });
    const page = await harness.page(t, node.link);
    const shapes = [
      { size: 3, links: (i) => [i - 1] },
      { size: 16, links: (i) => [...Array(i).keys()] },
      { size: 50, links: (i) => [i < 5 ? 0 : 1 + (i % 4)] },
      { size: 49, links: (i) => [i - 1, (i + 1) % 49] },
      { size: 1000, links: (i) => [i < 20 ? 0 : 1 + (i % 19), (i * 7919) % 1000] },
    ];
    let shape = shapes[0];
    await intercept(page, (status) => {
      const id = (i) => (i ? `id-${i}` : status.id);
      for (let i = 1; i < shape.size; i++) {
        const links = shape.links(i).map(id);
        status.known_nodes.push({ id: id(i), name: `shop-${i}`, online: i % 7 > 0, links, lag: 0, behind: 0 });
      }
    });
    for (shape of shapes) {
      await eventually(async () => assert.equal(await page.locator("#map .node").count(), shape.size));
      for (const viewport of [phone.viewport, { width: 1280, height: 900 }]) {
        await page.setViewportSize(viewport);
        await page.waitForFunction(() => {
          const map = document.querySelector("#map");
          return map.firstChild.width.baseVal.value === map.clientWidth;
        });
        assert.deepEqual(await misplaced(page), [], `${shape.size} nodes at ${viewport.width} px`);
      }
    }
    await shows(concern(page, "offline"), /142 nodes are offline/);
    assert.equal(await page.locator("#nodes tbody tr").count(), 12);
    await page.getByLabel("Filter nodes").fill("shop-987");
    await page.locator("#nodes").getByRole("button", { name: "shop-987" }).click();
    assert.ok((await page.locator("#map .wire.chosen").count()) >= 2);
  });
}
