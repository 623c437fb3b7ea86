// Names that can be pressed, to see more of a node or a topic.

import { h } from "../dom.js";
import { topicName } from "./names.js";

/** @type {(id: string, name: string, chosen?: boolean) => HTMLElement} */
export const nodeLink = (id, name, chosen = false) =>
  h(
    "button",
    { class: "link", "data-action": "showNode", "data-id": id, "aria-current": chosen && "true" },
    h("bdi", {}, name),
  );

/** @type {(label: string, onlyConflicts: boolean) => HTMLElement} */
export const valuesLink = (label, onlyConflicts) =>
  h(
    "button",
    { class: "link", "data-action": "showValues", "data-topic": label, "data-conflicts": onlyConflicts },
    h("bdi", {}, topicName(label)),
  );

/** @type {(label: string, chosen?: boolean) => HTMLElement} */
export const topicLink = (label, chosen = false) =>
  h(
    "button",
    { class: "link", "data-action": "showTopic", "data-topic": label, "aria-current": chosen && "true" },
    h("bdi", {}, topicName(label)),
  );
