// The status bar's item. It speaks for every open notebook, so no approval waits unseen.

import { element } from "./dom.js";
import { lumino } from "./jupyter.js";

/** @import { Chat } from "./chat.js" */

/** @param {Chat} chat */
export function needOf({ asks: [ask] }) {
  return ask ? `needs your ${ask.kind === "question" ? "answer" : "approval"}` : "";
}

export class StatusItem extends lumino.Widget {
  /** @type {Chat | undefined} */
  #about;
  #button;

  /** @param {(chat: Chat) => void} open */
  constructor(open) {
    super();
    const onclick = () => this.#about && open(this.#about);
    this.#button = element("button", {
      type: "button",
      className: "seshat-status-item",
      onclick,
      hidden: true,
    });
    this.node.role = "status";
    this.node.append(this.#button);
  }

  /** @param {Chat[]} chats */
  reflect(chats) {
    const waiting = chats.find((chat) => chat.asks.length);
    const shared = chats.find((chat) => chat.state?.sharedWith);
    const busy = waiting ?? chats.find((chat) => chat.state?.working);
    this.#about = busy ?? shared;
    const what = waiting ? needOf(waiting) : "is working";
    const agents = shared?.state?.sharedWith?.join(", ");
    const text = [
      busy && `Seshat ${what} in ${busy.panel.title.label}`,
      shared && `${shared.panel.title.label} is shared${agents ? ` with ${agents}` : ""}`,
    ]
      .filter(Boolean)
      .join(" · ");
    if (this.#button.textContent !== text)
      Object.assign(this.#button, { textContent: text, hidden: !text });
    this.#button.classList.toggle("seshat-urgent", !!waiting);
  }
}
