// The live lists of a plan's steps, of tasks and of subagents.

import { box, button, element, fill, onceOnDoubleClick, problemLine } from "./dom.js";

/** @import { Chat } from "./chat.js" */
/** @import { Board } from "./types" */

/** @type {Record<string, string>} */
const MARKS = { pending: "○", running: "●", waiting: "◐", done: "✓", failed: "✗", stopped: "■" };

export class Boards {
  #problem = problemLine();
  #cards = element("div");
  node = box("boards", this.#problem.node, this.#cards);
  #shown = "";
  /** @type {Board[]} */
  #boards = [];
  #pressed = false;
  /** @type {Set<string>} */
  #closed = new Set();
  /** @type {Board["rows"][number]["actions"][number] | null} It waits for the turn to stop. */
  #afterTurn = null;
  #chat;

  /** @param {Chat} chat */
  constructor(chat) {
    this.#chat = chat;
    // A button that is replaced between press and release gets no click.
    this.node.addEventListener("pointerdown", () => {
      this.#pressed = true;
      const released = new AbortController();
      const release = () => {
        released.abort();
        this.#pressed = false;
        setTimeout(() => this.show(this.#boards));
      };
      for (const type of ["pointerup", "pointercancel"])
        window.addEventListener(type, release, { signal: released.signal });
    });
    chat.link.heard.connect((_, news) => {
      if (news.type === "refused" && this.node.offsetParent)
        this.#problem.node.textContent = news.text;
    });
  }

  /** @param {Board[]} boards */
  show(boards) {
    this.#boards = boards;
    this.#goOnIfStopped();
    const shown = JSON.stringify([boards, this.#chat.state?.working]);
    if (shown === this.#shown || this.#pressed) return;
    if (JSON.stringify(boards) !== JSON.stringify(JSON.parse(this.#shown || "[]")[0]))
      this.#problem.node.textContent = "";
    this.#shown = shown;
    const focused = this.node.querySelector(":focus");
    const board = focused?.closest("details")?.dataset.board;
    fill(this.#cards, ...boards.map((each) => this.#card(each)));
    if (!board) return;
    const again = [...this.node.querySelectorAll("button")].find(
      ({ ariaLabel }) => ariaLabel === focused?.ariaLabel,
    );
    /** @type {HTMLElement | null} */ (
      again ?? this.node.querySelector(`[data-board=${board}] > summary`)
    )?.focus();
  }

  /** @param {Board["rows"][number]["actions"][number]} action */
  #press(action) {
    const [chat, call] = [this.#chat, { tool: action.tool, arguments: action.arguments }];
    void this.#problem.attempt(async () => {
      if (!action.between_turns) await chat.link.request("press", call);
      else if (!chat.state?.working) chat.act({ name: "call", ...call });
      else if (!this.#afterTurn) {
        this.#afterTurn = action;
        chat.stop();
      }
    });
  }

  /** A request that is sent before the kernel is idle is cancelled with the stopped cell. */
  #goOnIfStopped() {
    const [action, { state, link }] = [this.#afterTurn, this.#chat];
    if (!action || (state && (state.working || link.kernel?.status !== "idle"))) return;
    this.#afterTurn = null;
    if (state) this.#press(action);
  }

  /** @param {Board} board */
  #card({ name, title, rows }) {
    const list = element("ul", {}, ...rows.map((row) => this.#row(row)));
    const properties = {
      className: "seshat-board",
      open: !this.#closed.has(name),
      "data-board": name,
    };
    const card = element("details", properties, element("summary", {}, title), list);
    card.addEventListener("toggle", () =>
      card.open ? this.#closed.delete(name) : this.#closed.add(name),
    );
    return card;
  }

  /** @param {Board["rows"][number]} row */
  #row({ text, status, detail, depth, actions }) {
    const mark = element(
      "span",
      { className: "seshat-status", role: "img", "aria-label": status, title: status },
      MARKS[status],
    );
    const buttons = actions.map((action) => {
      const stops = action.between_turns && this.#chat.state?.working;
      const label = stops ? `Stop and ${action.label.toLowerCase()}` : action.label;
      const made = onceOnDoubleClick(button(label, () => this.#press(action)));
      return Object.assign(made, { ariaLabel: `${label}: ${text}` });
    });
    const row = element(
      "li",
      { "data-status": status },
      mark,
      box("text", text, detail && box("hint", detail)),
      ...buttons,
    );
    row.style.marginLeft = `${depth}em`;
    return row;
  }
}
