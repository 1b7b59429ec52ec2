// A page that shows the kernel's answer to one request, and asks again when it may have changed.

import { box, fill, problemLine } from "./dom.js";
import { lumino } from "./jupyter.js";

/** @import { Chat } from "./chat.js" */

/** @template Data */
export class RemotePage extends lumino.Widget {
  body = box("body", box("hint", "Waiting for the kernel…"));
  problem = problemLine();
  #method;
  #shown = "";
  /** @type {unknown} */
  #askedAt = null;

  /**
   * @param {Chat} chat
   * @param {string} method
   */
  constructor(chat, method) {
    super();
    this.chat = chat;
    this.#method = method;
    this.addClass("seshat-page");
    fill(this.node, this.problem.node, this.body);
    // Any cell may hold a magic that changes what is shown.
    chat.changed.connect(() => {
      // What an earlier kernel said must not pass for how things stand.
      this.body.inert = !chat.state;
      const busy = chat.link.kernel?.status === "busy";
      const moment = `${busy || chat.panel.sessionContext.kernelDisplayStatus} ${chat.state?.version}`;
      if (this.isVisible && moment !== this.#askedAt) void this.load();
      this.#askedAt = moment;
    }, this);
  }

  /** @param {Data} _data */
  draw(_data) {}

  async load() {
    if (!this.chat.state) return;
    try {
      const data = await this.chat.link.request(this.#method);
      const shown = JSON.stringify(data);
      if (shown === this.#shown || this.isDisposed) return;
      this.#shown = shown;
      this.draw(data);
    } catch (error) {
      // The banner says so if the kernel has gone.
      if (this.chat.link.status === "ready")
        await this.problem.attempt(() => Promise.reject(error));
    }
  }

  /**
   * Ask the kernel for a change, and then show how things really stand.
   * @param {string} method
   * @param {object} given
   */
  async change(method, given) {
    await this.problem.attempt(async () => {
      const warning = await this.chat.link.request(method, given);
      if (warning) throw new Error(warning);
    });
    if (this.problem.node.textContent) this.#shown = "";
    await this.load();
  }

  onAfterShow() {
    void this.load();
  }

  onAfterAttach() {
    if (this.isVisible) void this.load();
  }

  focus() {
    /** @type {HTMLElement | null} */ (this.node.querySelector("input, select, button"))?.focus();
  }
}
