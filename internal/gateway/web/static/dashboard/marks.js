// The sign for each state of a node. They differ in shape, and not only in colour.

import { h, svg } from "../dom.js";

/** @import { State } from "./snapshot.js" */

export const marks = {
  online: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  behind: "M0-5.5L6 5H-6z",
  offline: "M-4-4l8 8m0-8l-8 8",
};

const words = { online: "Online", behind: "Behind", offline: "Offline" };

/** @type {(state: State, text?: string) => HTMLElement} */
export const stateLabel = (state, text = words[state]) =>
  h(
    "span",
    { class: `state ${state}` },
    svg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": "true" }, svg("path", { class: "mark", d: marks[state] })),
    text,
  );
