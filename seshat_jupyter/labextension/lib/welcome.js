// What an empty conversation shows: how to get a model, or what to ask it.

import { box, button, element, fill } from "./dom.js";
import { lumino } from "./jupyter.js";
import { ModelForm } from "./model-form.js";

/** @import { Chat } from "./chat.js" */
/** @import { Settings } from "./types" */

const EXAMPLES = [
  "Describe my variables.",
  "What looks wrong in my data?",
  "Summarise this notebook.",
];

export class Welcome extends lumino.Widget {
  #chat;
  #shownFor = "";
  #form;

  /** @param {Chat} chat */
  constructor(chat) {
    super();
    this.#chat = chat;
    this.#form = new ModelForm(chat, () => {
      this.#shownFor = "";
      this.refresh();
    });
    this.addClass("seshat-welcome");
    this.hide();
  }

  refresh() {
    const { state, items, more } = this.#chat;
    const begun =
      more || [...items.values()].some(({ kind }) => kind === "answer" || kind === "tool");
    const key =
      state && !begun && !state.working ? `${state.conversation} ${state.model} ${items.size}` : "";
    if (key === this.#shownFor) return;
    this.#shownFor = key;
    if (!key) return this.setHidden(begun || !this.#form.isUnsettled);
    this.#chat.link.request("settings").then(
      (settings) => key === this.#shownFor && this.#show(settings),
      () => {},
    );
  }

  /** @param {Settings} settings */
  #show(settings) {
    const chat = this.#chat;
    const prompted = [...chat.items.values()].some(({ kind }) => kind === "prompt");
    this.#form.show(settings);
    if (this.#form.isUnsettled) return this.show();
    if (!settings.model.ready) {
      const lead =
        "Use your own API key, a server of yours, or a small model that runs on this computer.";
      fill(this.node, element("h3", {}, "Choose a model"), element("p", {}, lead), this.#form.node);
    } else if (prompted) {
      return this.hide();
    } else {
      const lead =
        "It sees your variables and cells, and asks before it runs code. Its code lands in the notebook, and Undo takes it back.";
      const examples = EXAMPLES.map((text) => button(text, () => chat.ask(text)));
      fill(
        this.node,
        element("h3", {}, "Ask about your data"),
        element("p", {}, lead),
        box("row", ...examples),
      );
    }
    this.show();
  }
}
