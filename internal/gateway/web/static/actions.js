// Turns presses and forms into calls: one for each, with a busy button until it is answered.

import { part } from "./dom.js";

const submitButton = "form button:not([type=button])";

/** @type {(event: Event, selector: string) => Element | null} */
const within = ({ target }, selector) => (target instanceof Element ? target.closest(selector) : null);

/**
 * Calls the handler that an element's data-action names, with its other data, when it is pressed.
 * @param {Record<string, (data: DOMStringMap) => unknown>} handlers
 */
export function onActions(handlers) {
  /** @param {Event} event */
  const act = (event) => {
    const element = within(event, "[data-action]");
    if (element instanceof HTMLElement || element instanceof SVGElement) {
      handlers[element.dataset.action ?? ""]?.(element.dataset);
    }
  };
  document.addEventListener("click", act);
  document.addEventListener("keydown", (event) => {
    // A shape in a picture is not a real button, so the browser makes no click of these keys.
    if (event.target instanceof SVGElement && (event.key === "Enter" || event.key === " ")) {
      event.preventDefault();
      act(event);
    }
  });
}

/**
 * Calls submit for a form, and reports in the form's output.
 * @param {string} id
 * @param {() => Promise<string>} submit
 */
export function onSubmit(id, submit) {
  part(id).addEventListener("submit", (event) => {
    event.preventDefault();
    perform(id, part(`${id}-result`), submit, part(id).querySelector(submitButton));
  });
}

/** @type {Set<string>} */
const unanswered = new Set();

/**
 * Does some work, unless the same is still under way, and shows what it returns or throws.
 * @param {string} key is equal for work that is the same
 * @param {HTMLElement} output
 * @param {() => Promise<string>} work
 * @param {Element | null} [button] is busy meanwhile; a disabled one would lose the focus
 */
export async function perform(key, output, work, button) {
  if (unanswered.has(key)) return;
  unanswered.add(key);
  button?.setAttribute("aria-busy", "true");
  try {
    output.textContent = await work();
    output.className = "";
  } catch (error) {
    const text = error instanceof Error ? error.message : String(error);
    output.textContent = text.charAt(0).toUpperCase() + text.slice(1);
    output.className = "bad";
  }
  button?.removeAttribute("aria-busy");
  unanswered.delete(key);
}

/**
 * A quick answer comes between the two clicks of a double click. The second would then repeat the
 * first, undo it, or hit the row that has moved under the pointer. So would a key that is held down.
 * @param {MouseEvent | KeyboardEvent} event
 */
function ignoreRepeat(event) {
  const onControl = within(event, `[data-action], ${submitButton}`);
  const repeats =
    event instanceof KeyboardEvent
      ? event.repeat && (event.key === "Enter" || (event.key === " " && onControl))
      : event.detail > 1 && onControl;
  if (!repeats) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);
