// The node's clients of MQTT, if it serves any.

import { h, part, render } from "../dom.js";
import { count, moment, visible } from "../format.js";
import { nodeTime } from "../session.js";
import { alarm, code, fact, table } from "../widgets.js";

/** @import { Snapshot } from "./snapshot.js" */

/** @param {Snapshot} snapshot */
export function drawMQTT({ status: { mqtt } }) {
  part("mqtt-card").hidden = !mqtt;
  if (!mqtt) return;
  const dropped = Object.entries(mqtt.dropped).filter(([, n]) => n > 0);
  render(
    part("mqtt"),
    h(
      "dl",
      { class: "facts" },
      fact("Address", code(mqtt.addr)),
      fact("Connected", count(mqtt.connected)),
      fact("Sessions", count(mqtt.sessions)),
      fact("Received", count(mqtt.received)),
      fact("Sent", count(mqtt.sent)),
      fact("Refused", alarm(mqtt.refused, "warn")),
      fact("Missed", alarm(mqtt.missed, "warn")),
      fact("Dropped", dropped.map(([cause, n]) => `${count(n)} ${cause.replace("_", " ")}`).join(", ") || "none"),
    ),
    mqtt.problems.length > 0 &&
      table(mqtt.problems, (p) => p.time + p.client, [
        { title: "Client", cell: (p) => visible(p.client) },
        { title: "When", cell: (p) => moment(p.time, nodeTime()) },
        { title: "Problem", cell: (p) => visible(p.message, 400) },
      ]),
  );
}
