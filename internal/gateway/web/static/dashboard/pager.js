// Shows a long list a page at a time.

import { h, part, render } from "../dom.js";
import { count } from "../format.js";

export class Pager {
  #page = 0;
  #element;
  #size;

  /**
   * @param {string} id of the element that holds the buttons
   * @param {number} size of a page
   * @param {() => void} redraw
   * @param {string} [filter] the id of a field whose input goes back to the first page
   */
  constructor(id, size, redraw, filter) {
    this.#element = part(id);
    this.#size = size;
    this.#element.addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      this.#page += Number(target.value);
      redraw();
    });
    if (!filter) return;
    part(filter).addEventListener("input", () => {
      this.#page = 0;
      redraw();
    });
  }

  /**
   * Returns the rows of the current page, and draws the buttons.
   * @template Row
   * @param {Row[]} rows
   */
  cut(rows) {
    const last = Math.ceil(rows.length / this.#size) - 1;
    this.#page = Math.max(Math.min(this.#page, last), 0);
    const first = this.#page * this.#size;
    const shown = rows.slice(first, first + this.#size);
    /** @type {(text: string, by: number, end: number) => HTMLElement} */
    const button = (text, by, end) =>
      h("button", { class: "small", type: "button", value: by, "aria-disabled": String(this.#page === end) }, text);
    const range = `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`;
    render(
      this.#element,
      last > 0 && [h("span", { class: "note" }, range), button("Previous", -1, 0), button("Next", 1, last)],
    );
    return shown;
  }
}
