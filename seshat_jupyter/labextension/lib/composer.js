// Where the person writes.

import { box, button, element } from "./dom.js";
import { Images } from "./images.js";
import { Mentions } from "./mentions.js";

/** @import { Chat } from "./chat.js" */

const PLAN = "Explore without changing anything, and go on once you approve a plan.";

export class Composer {
  field = element("textarea", {
    rows: 2,
    placeholder: "Ask. Type @ to attach, or paste an image.",
    "aria-label": "Prompt",
  });
  #plan = element("input", { type: "checkbox" });
  #facts = box("hint");
  #send = button("Send", () => this.#submit(), "accept");
  #stop = button("Stop", () => this.#chat.stop(), "warn");
  #chat;
  #mentions;
  #onSend;

  /**
   * @param {Chat} chat
   * @param {() => void} onSend
   */
  constructor(chat, onSend) {
    this.#chat = chat;
    this.#onSend = onSend;
    this.#mentions = new Mentions(this.field, chat);
    this.images = new Images(chat.outbox, this.field);
    this.#send.title = "Send (Enter). Shift+Enter starts a new line.";
    this.node = box(
      "composer",
      this.#mentions.node,
      this.images.node,
      this.field,
      box(
        "row",
        element(
          "div",
          {},
          element("label", { className: "seshat-check", title: PLAN }, this.#plan, "Plan first"),
        ),
        this.#stop,
        this.#send,
      ),
      this.#facts,
    );
    this.field.addEventListener("keydown", (event) => this.#onKey(event));
    this.#plan.addEventListener("change", () => {
      chat.outbox.plan = this.#plan.checked;
    });
    this.field.addEventListener("input", () => {
      chat.outbox.draft = this.field.value;
      this.#send.disabled = !this.field.value.trim();
    });
  }

  update() {
    const { outbox, state } = this.#chat;
    if (this.field.value !== outbox.draft) this.field.value = outbox.draft;
    this.#plan.checked = outbox.plan;
    this.images.update();
    this.#send.disabled = !outbox.draft.trim();
    if (!state?.working && document.activeElement === this.#stop) this.field.focus();
    this.#stop.hidden = !state?.working;
    const mode = state?.mode === "on_request" ? "" : state?.mode;
    const privacy = state?.privacy === "secrets" ? "" : state && `privacy ${state.privacy}`;
    this.#facts.textContent = [state?.model, mode, privacy, state?.spent]
      .filter(Boolean)
      .join(" · ");
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.isComposing) return;
    if (!this.#mentions.takes(event)) {
      if (event.key === "Enter" && !event.shiftKey) this.#submit();
      else if (event.key === "ArrowUp" && !this.field.value) this.#recall();
      else return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  #recall() {
    const last = [...this.#chat.items.values()].findLast((item) => item.kind === "prompt");
    this.#chat.outbox.draft = last?.text ?? "";
    this.update();
  }

  async #submit() {
    if (this.images.reading && !(await this.images.reading)) return;
    const { outbox } = this.#chat;
    const [prompt, { plan, images }] = [this.field.value.trim(), outbox];
    if (!prompt || this.images.areTooMany) return;
    Object.assign(outbox, { draft: "", plan: false, images: [] });
    this.images.say("");
    this.#chat.ask(prompt, { plan, ...(images.length ? { images } : {}) });
    this.field.focus();
    this.#onSend();
  }
}
