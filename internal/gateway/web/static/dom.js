// Builds elements and updates the page in place. A string is always text, never markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export function part(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id of an input or a select */
export const field = (id) => /** @type {HTMLInputElement} */ (part(id));

/**
 * Makes an element's children look like the given ones. Those that stay are kept, and with them
 * focus, selection and scrolling. A child with a data-key is matched by it.
 * @param {Element} parent
 * @param {...Child} children
 */
export function render(parent, ...children) {
  morphChildren(parent, h("div", {}, ...children));
}

/** @param {Element} parent */
function keyed(parent) {
  let unkeyed = 0;
  return new Map(
    [...parent.childNodes].map((node) => {
      const key = node instanceof Element ? node.getAttribute("data-key") : null;
      return [`${node.nodeName} ${key === null ? unkeyed++ : `=${key}`}`, node];
    }),
  );
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function morphChildren(parent, model) {
  const present = keyed(parent);
  const wanted = keyed(model);
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();
  let place = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = present.get(key) ?? fresh;
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
    if (!node.isEqualNode(fresh)) morph(node, fresh);
  }
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function morph(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  morphChildren(node, model);
}
