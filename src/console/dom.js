/** Builds and updates elements. A string only ever becomes a text node or an attribute. */

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, unknown>} Attributes A function is a handler; false or null is absent. */

const HANDLERS = ["onclick", "oninput"];

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== false && value != null) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of Array.from(fresh.attributes)) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  const freshNodes = Array.from(fresh.childNodes);
  while (old.childNodes.length > freshNodes.length) old.lastChild?.remove();
  freshNodes.forEach((node, index) => {
    const existing = old.childNodes[index];
    if (!existing) old.append(node);
    else if (existing.nodeName !== node.nodeName) existing.replaceWith(node);
    else if (existing instanceof Element && node instanceof Element) morph(existing, node);
    else if (existing.nodeValue !== node.nodeValue) existing.nodeValue = node.nodeValue;
  });
}

/**
 * Changes only what differs, so that focus, selection and scrolling survive a live update.
 * @param {Element} parent
 * @param {...Child} children
 */
export function show(parent, ...children) {
  morph(parent, fill(/** @type {Element} */ (parent.cloneNode(false)), {}, children));
}

/** @param {string} id The id of an element in index.html. */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
