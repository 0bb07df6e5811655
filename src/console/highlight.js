/** Highlights the syntax of SQL. */

import { h } from "./dom.js";

const KEYWORDS = new Set(
  `all and as asc between by case cast create cross desc distinct dynamic else end except exists
   false filter from full group having in inner intersect is join key lateral left like limit list
   not null offset on or order outer over partition primary recursive replace right select source
   table then true union using when where window with`.split(/\s+/),
);
const TOKEN = /--.*|\/\*[^]*?(?:\*\/|$)|'(?:[^']|'')*'?|"(?:[^"]|"")*"?|[\p{L}\d_$]+|\s+|[^]/gu;

/** @param {string} token */
function classOf(token) {
  if (/^(--|\/\*)/.test(token)) return "comment";
  if (/^['\d]/.test(token)) return "literal";
  return KEYWORDS.has(token.toLowerCase()) ? "keyword" : null;
}

/**
 * @param {string} text
 * @param {number} fault The index of a character whose token is to be marked.
 */
export function highlight(text, fault = -1) {
  return Array.from(text.matchAll(TOKEN), ({ 0: token, index = 0 }) => {
    if (fault >= index && fault < index + token.length) return h("mark", {}, token);
    return classOf(token) ? h("span", { class: classOf(token) }, token) : token;
  });
}
