// What the pages' tests do again and again.

export const maxElements = 1500;
export const phone = { viewport: { width: 360, height: 740 }, hasTouch: true };

export const elements = (page) => page.evaluate(() => document.querySelectorAll("*").length);
export const payloads = (page) => page.locator("#tail .payload").allInnerTexts();
export const watching = (node, topic) => node.link.replace("#", `?${new URLSearchParams({ topic })}#`);
export const concern = (page, kind) => page.locator(`.concern[data-key="${kind}"]`);

export async function publish(page, topic, message) {
  await page.getByLabel("Topic", { exact: true }).fill(topic);
  await page.getByLabel("Message").fill(message);
  await page.keyboard.press("Enter");
}

/** Ends a double click where the pointer is. From a hand, this click often comes after the answer to the first. */
export async function secondClick(page) {
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

/** Publishes the numbers from 1, each in a run of its own, so that retention can take any of them. */
export async function publishEach(node, topic, events) {
  for (let i = 1; i <= events; i++) await node.api("publish", { topic }, `${i}`);
}

/** Makes the page ask the node now, as it does when its tab comes into view, and waits for the answer. */
export async function refresh(page) {
  const asked = page.waitForRequest(/v1\/status/);
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await (await (await asked).response()).finished();
}

/**
 * Stands between a page and its node. The page then gets status as edit leaves it, and
 * finds the node's clock ahead by the result's aheadMs, so that no test has to wait for time to pass.
 */
export async function intercept(page, edit = () => {}) {
  const clock = { aheadMs: 0 };
  await page.route(/v1\/(status|topics)/, async (route) => {
    try {
      const response = await route.fetch();
      const [json, now] = [await response.json(), Date.now() + clock.aheadMs];
      if (json.known_nodes) edit(json, now);
      await route.fulfill({ json, headers: { date: new Date(now).toUTCString() } });
    } catch (error) {
      if (error instanceof TypeError) throw error;
      await route.abort().catch(() => {}); // the node or the page has gone, at the test's end
    }
  });
  return clock;
}
