// Puts an answer's numbers back in place of their keys, marked. See views/marks.py.

import { element } from "./dom.js";

/** @typedef {{text: string, title: string, sourced: boolean}} Mark */
/** @typedef {{text: string, marks: Record<string, Mark>, pattern: string, styles: string[]}} Marked */

// A dollar that begins no formula already has a text node to itself.
const FORMULA = /\$\$[^$]+\$\$|\$[^$]+\$|\\\(.+?\\\)|\\\[.+?\\\]|\\begin\{.+\\end\{[\w*]+\}/;

/**
 * @param {string} html Sanitised.
 * @param {Marked} marked
 */
export function withMarks(html, { marks, pattern, styles }) {
  const keys = new RegExp(pattern, "g");
  const pieces = new RegExp(`(${FORMULA.source}|${pattern})`, "s");
  const restored = (/** @type {string} */ text) => text.replace(keys, (key) => marks[key].text);

  /** A formula is typeset in one piece, so it is marked in one. */
  const pointable = (/** @type {string} */ piece) => {
    const found = (piece.match(keys) ?? []).map((key) => marks[key]);
    if (!found.length) return piece;
    const title = [...new Set(found.map((mark) => mark.title))].join("\n\n");
    const style = styles[Number(found.every((mark) => mark.sourced))];
    return element("span", { title, style }, restored(piece));
  };

  const template = element("template", { innerHTML: html });
  for (const node of template.content.querySelectorAll("*")) {
    for (const attribute of node.attributes) attribute.value = restored(attribute.value);
  }
  const walker = document.createTreeWalker(template.content, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  for (const text of texts.filter(({ data }) => data.match(keys))) {
    if (text.parentElement?.closest("code, pre")) text.data = restored(text.data);
    else text.replaceWith(...text.data.split(pieces).map(pointable));
  }
  return template.innerHTML;
}
