// What the playground's forms and buttons ask of the network, and the notices that answer them.

import { onActions, onSubmit, perform } from "../actions.js";
import { field, part } from "../dom.js";
import { plural } from "../format.js";
import { post } from "../session.js";
import { parseFault } from "./faults.js";

export const topic = () => field("topic").value.trim();
export const source = () => ({ node: field("publisher").value, topic: topic() });
export const fault = () => parseFault(field("fault").value);

/**
 * A notice is about the network as it was, so it goes when that changes.
 * @param {string} which a selector for the notices to remove
 */
export function clearNotices(which = "output") {
  for (const output of document.querySelectorAll(`main ${which}`)) output.textContent = "";
}

/** @param {() => void} refresh shows the network as it is now */
export function connectControls(refresh) {
  /** @type {(path: string, body: object, done?: string) => Promise<string>} */
  const send = async (path, body, done = "") => {
    clearNotices();
    await post(path, {}, JSON.stringify(body)).finally(refresh);
    return done;
  };

  /**
   * @param {string} output where a refusal shows
   * @param {string} path
   * @param {object} body
   * @param {HTMLElement} [button] what is busy meanwhile
   */
  const act = (output, path, body, button) =>
    perform(JSON.stringify([path, body]), part(`${output}-result`), () => send(path, body), button);

  onActions({
    link: ({ a, b, heal }) => act("network", "link", { a, b, ...(heal === undefined && fault().change) }),
    power: ({ node, running }) => act("network", "power", { node, running: running !== undefined }),
    restore: () => act("network", "restore", {}, part("restore")),
    stream: () => act("publish", "stream", { ...source(), on: true }, part("stream")),
    halt: (from) => act("publish", "stream", { node: from.node, topic: from.topic, on: false }),
    pace: ({ name, pace }) => act("subscribe", "pace", { name, pace }),
    remove: ({ name }) => act("subscribe", "unsubscribe", { name }),
  });
  onSubmit("publish", () => {
    const copies = field("copies").valueAsNumber;
    const done = `Published ${plural(copies, "event")} from ${source().node}.`;
    return send("publish", { ...source(), message: field("message").value, copies }, done);
  });
  onSubmit("subscribe", () =>
    send("subscribe", {
      node: field("reader").value,
      pattern: field("pattern").value.trim(),
      policy: field("policy").value,
      depth: field("depth").valueAsNumber,
      from_start: field("start").value === "start",
      pace: field("pace").value,
    }),
  );
  field("policy").addEventListener("change", () => {
    field("depth").disabled = !field("policy").value;
  });
  for (const id of ["topic", "publisher", "fault"]) {
    field(id).addEventListener("input", () => {
      clearNotices();
      refresh();
    });
  }
}
