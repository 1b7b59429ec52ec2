// Chooses a model, and then checks that it answers.

import { box, button, element, field, fill, input, newId, problemLine, select } from "./dom.js";

/** @import { Chat } from "./chat.js" */
/** @import { Settings } from "./types" */

export class ModelForm {
  /** A try is under way or has failed, so what the person entered must stay. */
  isUnsettled = false;
  #provider = select([], "");
  #suggestions = element("datalist", { id: newId() });
  #name = input({ spellcheck: false });
  #address = input({ inputMode: "url", spellcheck: false });
  #key = input({ type: "password", autocomplete: "new-password" });
  #save = element("input", { type: "checkbox" });
  #fields = element("div");
  #use = button("Use this model", () => this.#submit(), "accept");
  #progress = box("hint");
  #problem = problemLine();
  /** @type {Pick<Settings, "providers" | "model"> | null} */
  #settings = null;
  #shown = "";
  #chat;
  #onAnswer;
  #showChat;

  /**
   * @param {Chat} chat
   * @param {() => void} onAnswer
   * @param {() => void} [showChat] The embedded model asks there before it is downloaded.
   */
  constructor(chat, onAnswer, showChat) {
    this.#chat = chat;
    this.#onAnswer = onAnswer;
    this.#showChat = showChat;
    this.#name.setAttribute("list", this.#suggestions.id);
    this.#provider.addEventListener("change", () => this.#showFields());
    this.node = box(
      "form",
      field("Provider", this.#provider),
      this.#fields,
      this.#suggestions,
      element("label", { className: "seshat-check" }, this.#save, "Remember on this computer"),
      box("row", this.#progress, this.#use),
      this.#problem.node,
    );
    this.node.addEventListener("keydown", ({ key, isComposing, target }) => {
      if (key === "Enter" && !isComposing && target instanceof HTMLInputElement) this.#submit();
    });
  }

  /** @param {Settings} settings */
  show({ providers, model }) {
    const [shown, isOwn] = [JSON.stringify(model), this.isUnsettled && this.#holds(model)];
    this.#settings = { providers, model };
    // Drawn only when something else changes the model, so that a half-typed key is not lost.
    if (shown === this.#shown) return;
    this.#shown = shown;
    if (isOwn || this.#progress.textContent) return;
    this.isUnsettled = false;
    const options = providers.map(({ name, title }) => element("option", { value: name }, title));
    fill(this.#provider, ...options).value = model.provider;
    this.#showFields();
  }

  /** @param {Settings["model"]} model */
  #holds({ provider, name }) {
    return provider === this.#provider.value && [name, ""].includes(this.#name.value.trim());
  }

  #showFields() {
    if (!this.#settings) return;
    const { providers, model: current } = this.#settings;
    const [name, address, key] = [this.#name, this.#address, this.#key];
    const preset = providers.find(({ name }) => name === this.#provider.value) ?? providers[0];
    const [local, same] = [preset.name === "local", preset.name === current.provider];
    fill(this.#suggestions, ...preset.models.map((value) => element("option", { value })));
    name.value = same ? current.name : local ? "" : (preset.models[0] ?? "");
    name.placeholder = local ? "The default, or a GGUF file" : "Its name";
    address.value = same ? current.address : "";
    address.placeholder = preset.needsAddress ? "Required" : "Optional";
    key.value = "";
    this.#problem.node.textContent = "";
    const keyHelp = preset.keyVariable
      ? `Not needed if ${preset.keyVariable} is set.`
      : "Optional.";
    const localHelp =
      "It needs no key, and no data leaves this computer. It is slow, and often wrong.";
    fill(
      this.#fields,
      field("Model", name, local ? localHelp : ""),
      !local && field("API key", key, `${keyHelp} It is never saved in the notebook.`),
      !local && field("Base URL", address),
    );
  }

  async #submit() {
    if (this.#progress.textContent) return;
    this.isUnsettled = true;
    this.#progress.textContent = "Trying it…";
    await this.#problem.attempt(async () => {
      const model = `${this.#provider.value}:${this.#name.value.trim()}`.replace(/:$/, "");
      const [address, key] = [this.#address.value.trim(), this.#key.value.trim()];
      await this.#chat.link.request("choose", { model, address, key, save: false });
      const leaves = this.#provider.value === "local" && this.#showChat;
      if (leaves) leaves();
      const problem = await this.#try();
      if (problem && leaves) this.#chat.tell(problem);
      if (problem) throw new Error(problem);
      this.#key.value = "";
      this.isUnsettled = false;
    });
    this.#progress.textContent = "";
    if (!this.isUnsettled) this.#onAnswer();
  }

  /** @returns {Promise<string>} What went wrong, if anything. */
  #try() {
    const chat = this.#chat;
    chat.act({ name: "connect", save: this.#save.checked });
    const ticket = chat.outbox.queued.at(-1)?.ticket;
    return new Promise((resolve) => {
      /** @type {(sender: unknown, news: any) => void} */
      const check = (_, news) => {
        const isTold = news?.type === "tried" && news.ticket === ticket;
        if (!isTold && chat.outbox.queued.some((action) => action.ticket === ticket)) return;
        chat.link.heard.disconnect(check);
        chat.changed.disconnect(check);
        resolve(isTold ? news.problem : "The model was not tried.");
      };
      chat.link.heard.connect(check);
      chat.changed.connect(check);
    });
  }
}
