// What the playground's forms and buttons ask of the network, and the notices that answer them.

import { field, onActions, onSubmit, part, report } from "../dom.js";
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

/**
 * The second half of a double click would undo the first, or hit the row that has moved under the
 * pointer. A key that is held down would do so again and again.
 */
function ignoreRepeats() {
  /** @param {Event} event */
  const ignore = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  /** @type {(event: Event) => boolean} */
  const onAction = ({ target }) => target instanceof Element && target.closest("[data-action]") !== null;
  /** @type {(event: KeyboardEvent) => boolean} */
  const presses = (event) => event.key === "Enter" || (event.key === " " && onAction(event));
  addEventListener("click", (event) => event.detail > 1 && onAction(event) && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && presses(event) && ignore(event), true);
}

/** @param {() => void} refresh shows the network as it is now */
export function connectControls(refresh) {
  /** @type {(path: string, body: object, done?: string) => Promise<string>} */
  const send = async (path, body, done = "") => {
    clearNotices();
    await post(path, {}, JSON.stringify(body)).finally(refresh);
    return done;
  };

  /** @type {Set<string>} */
  const unanswered = new Set();
  /**
   * Sends a request, unless the same one still waits for its answer.
   * @param {string} output where a refusal shows
   * @param {string} path
   * @param {object} body
   * @param {HTMLElement} [button] what is busy meanwhile
   */
  const act = async (output, path, body, button) => {
    const request = JSON.stringify([path, body]);
    if (unanswered.has(request)) return;
    unanswered.add(request);
    button?.setAttribute("aria-busy", "true");
    await report(part(`${output}-result`), () => send(path, body));
    button?.removeAttribute("aria-busy");
    unanswered.delete(request);
  };

  ignoreRepeats();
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
