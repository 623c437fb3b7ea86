// MQTT.js in a page, and the dashboard's card for it.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { eventually, shows, site } from "./harness.js";

const library = fileURLToPath(new URL("../../node_modules/mqtt/dist/mqtt.min.js", import.meta.url));

export function mqttTests(harness) {
  describe("MQTT", () => {
    test("MQTT.js publishes and reads over WebSocket, and the dashboard shows its problems as text", async (t) => {
      const node = await harness.node(t, { flags: ["--mqtt", "127.0.0.1:0"] });
      const { secret } = await node.api("tokens", { name: "screen", publish: "shop", subscribe: "shop" }, "");
      const url = `ws://${(await node.api("status")).mqtt.addr}/mqtt`;
      const page = await harness.page(t, await site(t));
      await page.addScriptTag({ path: library });
      const refusal = await page.evaluate(
        async ([url, password]) => {
          // By default its timers run in a worker, whose blob: URL the harness would take for another host.
          const common = { username: "any", password, reconnectPeriod: 0, timerVariant: "native" };
          const connect = (protocolVersion, clientId) =>
            mqtt.connectAsync(url, { ...common, protocolVersion, clientId });
          const [reader, writer] = await Promise.all([connect(4, "reader"), connect(5, "<i>writer")]);
          window.got = [];
          reader.on("message", (name, payload, { qos }) => got.push(`${name} ${payload.length} ${qos}`));
          await reader.subscribeAsync("shop/#", { qos: 2 });
          for (const qos of [0, 1, 2]) await writer.publishAsync("shop/7/till 1", "x".repeat(qos * 100_000), { qos });
          return writer.publishAsync("office", "", { qos: 1 }).catch((error) => error.code);
        },
        [url, secret],
      );
      assert.equal(refusal, 0x87);
      const want = ["shop/7/till 1 0 0", "shop/7/till 1 100000 1", "shop/7/till 1 200000 2"];
      await eventually(async () => assert.deepEqual(await page.evaluate("got"), want));

      const dashboard = await harness.page(t, node.link);
      await shows(dashboard.locator("#mqtt"), /Connected\s*2.*<i>writer.*may not publish on office/is);
    });
  });
}
