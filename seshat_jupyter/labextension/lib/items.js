// How each kind of item looks. What a card says, and when it folds, comes from views/cards.py.

import { AnswerView } from "./answer.js";
import { box, button, element, fill, onceOnDoubleClick, prose } from "./dom.js";
import { lumino } from "./jupyter.js";

/** @import { Widget } from "@lumino/widgets" */
/** @import { Chat } from "./chat.js" */
/** @import { Renderer } from "./render.js" */
/** @import { Card, ChangedRows, Item, Line } from "./types" */
/** @typedef {{widget: Widget, show: (item: any) => void}} ItemView */

/**
 * @param {Item} item
 * @param {Renderer} renderer
 * @param {Chat} chat
 * @returns {ItemView}
 */
export function itemView(item, renderer, chat) {
  if (item.kind === "answer") {
    const widget = new AnswerView(renderer);
    return { widget, show: (item) => widget.present(item) };
  }
  if (item.kind === "output") {
    const widget = new lumino.Panel();
    widget.node.tabIndex = 0; // It scrolls sideways.
    const show = (/** @type {{output: any}} */ { output }) => {
      widget.widgets[0]?.dispose();
      widget.addWidget(renderer.output(output));
    };
    return { widget, show };
  }
  if (item.kind === "tool") {
    const node = element("details");
    return { widget: new lumino.Widget({ node }), show: toolCard(node, item, renderer) };
  }
  const node = element(item.kind === "reasoning" ? "details" : "div");
  const widget = new lumino.Widget({ node });
  return { widget, show: (item) => fill(widget.node, ...contentOf(item, chat)) };
}

/**
 * @param {Item} item
 * @param {Chat} chat
 * @returns {import("./dom.js").Child[]}
 */
function contentOf(item, chat) {
  switch (item.kind) {
    case "prompt":
      return [element("span", { className: "seshat-unseen" }, "You: "), item.text];
    case "reasoning":
      return [element("summary", {}, "Reasoning"), box("hint", item.text)];
    case "progress": {
      const { done: value, total: max, text } = item;
      return [text, !!max && element("progress", { value, max, "aria-label": text })];
    }
    case "outcome":
      return [element("pre", { className: "seshat-result", "data-tone": item.tone }, item.text)];
    case "changes":
      return item.lines.map(changeLine);
    case "caller":
      return [element("b", {}, item.text)];
    case "footer":
      return [box("info", item.text)];
    case "notice": {
      const { force: direction, level = "info", text, turn, stamp } = item;
      const force = () => chat.act({ name: "reverse", direction, turn, force: stamp });
      return [
        box(level, ...prose(text)),
        !!direction && button(`${direction === "undo" ? "Undo" : "Redo"} anyway`, force),
      ];
    }
    case "undo": {
      const { direction, turn, label, text } = item;
      const reverse = () => chat.act({ name: "reverse", direction, turn });
      return [onceOnDoubleClick(button(label, reverse)), box("hint", ...prose(text))];
    }
    default:
      return [];
  }
}

/** @param {Line} line */
function changeLine({ subject, text, tone, rows }) {
  const said = [
    ...(subject ? [element("b", {}, subject), ": "] : []),
    ...(tone === "plain" ? [text] : prose(text)),
  ];
  if (!rows) return element("div", { "data-tone": tone }, ...said);
  return element("details", {}, element("summary", {}, ...said), ...rowTable(rows));
}

/** @param {ChangedRows} table */
function rowTable({ columns, rows, note }) {
  const header = ["", "row", ...columns].map((name) => element("th", { scope: "col" }, name));
  const body = rows.map(({ mark, label, cells, was }) =>
    element(
      "tr",
      { "data-mark": mark },
      element("td", {}, mark),
      element("td", {}, label),
      ...cells.map((text, column) => rowCell(text, was[column] ?? null)),
    ),
  );
  const head = element("thead", {}, element("tr", {}, ...header));
  const table = element("table", {}, head, element("tbody", {}, ...body));
  // It scrolls sideways.
  return [
    element("div", { className: "seshat-rows", tabIndex: 0 }, table),
    note && box("hint", note),
  ];
}

/**
 * @param {string} text
 * @param {string | null} was
 */
function rowCell(text, was) {
  if (was === null) return element("td", {}, text);
  const before = was ? [element("del", {}, was), " → "] : [];
  return element("td", { className: "seshat-marked" }, ...before, element("b", {}, text));
}

/**
 * @param {HTMLDetailsElement} node
 * @param {Card} first
 * @param {Renderer} renderer
 */
function toolCard(node, first, renderer) {
  const [summary, result] = [
    element("summary"),
    element("pre", { className: "seshat-code seshat-result" }),
  ];
  let open = false;
  fill(node, summary, first.code && renderer.code(first.code, first.language), result);
  return (/** @type {Card} */ card) => {
    node.dataset.tone = card.tone;
    fill(
      summary,
      ...cardHeading(card),
      card.detail && element("span", { className: "seshat-hint" }, `${card.detail} `),
      element("span", { className: "seshat-gist" }, card.gist),
    );
    Object.assign(result, { textContent: card.result, hidden: !card.result });
    // Only on a change, so that more output does not undo the person's own click.
    if (card.open !== open) node.open = open = card.open;
  };
}

/** @param {Card} card */
export function cardHeading({ name, label }) {
  return [element("b", {}, name), element("span", { className: "seshat-status" }, ` ${label} `)];
}
