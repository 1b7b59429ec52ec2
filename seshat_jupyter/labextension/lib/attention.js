// Shows a waiting approval where the status bar cannot: in the browser's tab, and in Notebook 7.

import { element } from "./dom.js";
import { needOf } from "./status.js";

/** @import { Chat } from "./chat.js" */

export class Attention {
  /** @type {Chat | undefined} */
  #waiting;
  /** @type {Set<Element>} */
  #inView = new Set();
  #prefix = "";
  #button;
  #sidebar;
  #status;

  /**
   * @param {import("./sidebar.js").Sidebar} sidebar
   * @param {import("./status.js").StatusItem} status
   * @param {(chat: Chat) => void} open
   */
  constructor(sidebar, status, open) {
    this.#sidebar = sidebar;
    this.#status = status;
    const onclick = () => this.#waiting && open(this.#waiting);
    const properties = { type: "button", className: "seshat-attention", hidden: true, onclick };
    this.#button = element("button", properties);
    document.body.append(element("div", { role: "status" }, this.#button));
    const watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries)
        this.#inView[isIntersecting ? "add" : "delete"](target);
      this.#show();
    });
    for (const { node } of [sidebar, status]) watcher.observe(node);
    // The application sets the title whenever another document comes to the front.
    const title = document.querySelector("title");
    if (title) new MutationObserver(() => this.#show()).observe(title, { childList: true });
  }

  /** @param {Chat[]} chats */
  reflect(chats) {
    this.#waiting = chats.find((chat) => chat.asks.length);
    this.#show();
  }

  #show() {
    const chat = this.#waiting;
    const plain = document.title.replace(this.#prefix, "");
    this.#prefix = chat ? `● Seshat ${needOf(chat)} · ` : "";
    const title = (this.#prefix + plain).trim();
    if (document.title !== title && plain) document.title = title;
    const isShown =
      this.#inView.has(this.#status.node) ||
      (this.#inView.has(this.#sidebar.node) && this.#sidebar.chat === chat);
    const text = chat && !isShown ? `Seshat ${needOf(chat)} in ${chat.panel.title.label}` : "";
    if (this.#button.textContent !== text)
      Object.assign(this.#button, { textContent: text, hidden: !text });
  }
}
