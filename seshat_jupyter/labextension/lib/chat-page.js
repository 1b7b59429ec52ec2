// The chat: its items, what waits for the person or for the kernel, and the composer.

import { askForm } from "./asks.js";
import { Boards } from "./boards.js";
import { Composer } from "./composer.js";
import { box, button, element, fill } from "./dom.js";
import { lumino } from "./jupyter.js";
import { TranscriptView } from "./transcript.js";
import { Welcome } from "./welcome.js";

/** @import { Chat } from "./chat.js" */
/** @import { Renderer } from "./render.js" */
/** @import { Action } from "./types" */

const UNFINISHED = ["pending", "running", "waiting"];
const ACTIONS = {
  ask: "",
  fix: "",
  call: "Your click",
  reverse: "Undo or redo",
  connect: "Check the model",
};

/** @type {WeakMap<Chat, Map<string, HTMLElement>>} They outlive the page, with what was typed. */
const FORMS = new WeakMap();

export class ChatPage extends lumino.Panel {
  /** @type {Map<string, HTMLElement>} */
  #forms;
  #asks = box("asks");
  #queue = box("queue");
  #activity = box("activity");
  #spoken = element("div", { className: "seshat-unseen", role: "status" });
  #shownQueue = "";
  #wasWorking = false;
  #chat;
  #renderer;
  #boards;
  #composer;
  #welcome;
  #transcript;

  /**
   * @param {Chat} chat
   * @param {Renderer} renderer
   */
  constructor(chat, renderer) {
    super();
    this.#chat = chat;
    this.#renderer = renderer;
    this.#forms = FORMS.get(chat) ?? new Map();
    FORMS.set(chat, this.#forms);
    this.#transcript = new TranscriptView(chat, renderer);
    this.#composer = new Composer(chat, () => this.#transcript.toEnd());
    this.#welcome = new Welcome(chat);
    this.#transcript.insertWidget(0, this.#welcome);
    this.#boards = new Boards(chat);
    const waiting = box(
      "waiting",
      this.#boards.node,
      this.#activity,
      this.#asks,
      this.#queue,
      this.#spoken,
    );
    this.addClass("seshat-chat");
    this.#composer.images.takeDrops(this.node);
    this.addWidget(this.#transcript);
    for (const node of [waiting, this.#composer.node]) this.addWidget(new lumino.Widget({ node }));
    chat.changed.connect(this.#update, this);
    chat.itemChanged.connect(() => this.#welcome.refresh(), this);
    this.#update();
  }

  /** Whatever waits for an answer comes first. */
  focus(onComposer = false) {
    const form = onComposer ? null : /** @type {HTMLElement | null} */ (this.#asks.firstChild);
    (form ?? this.#composer.field).focus();
  }

  #update() {
    const { state, asks } = this.#chat;
    this.#composer.update();
    this.#welcome.refresh();
    const live = state?.boards.filter(({ rows }) =>
      rows.some((row) => UNFINISHED.includes(row.status)),
    );
    this.#boards.show(live ?? []);
    this.#showAsks();
    this.#showQueue();
    this.#activity.textContent = state?.working && !asks.length ? "Working…" : "";
    if (this.#wasWorking && !state?.working) this.#speakEnding();
    this.#wasWorking = !!state?.working;
  }

  #speakEnding() {
    const last = [...this.#chat.items.values()].findLast(
      ({ kind }) => kind === "answer" || kind === "notice",
    );
    this.#spoken.textContent = `Finished. ${last && "text" in last ? last.text.slice(0, 500) : ""}`;
  }

  #showAsks() {
    const { asks, state } = this.#chat;
    for (const [id, form] of this.#forms) {
      if (asks.some((ask) => ask.id === id)) continue;
      if (form.contains(document.activeElement)) this.#composer.field.focus();
      form.remove();
      if (state) this.#forms.delete(id);
    }
    // The focus stays where it is: a key meant for the prompt must never approve a call.
    for (const ask of asks.filter(({ id }) => this.#forms.get(id)?.parentNode !== this.#asks)) {
      const form = this.#forms.get(ask.id) ?? askForm(ask, this.#chat, this.#renderer);
      this.#forms.set(ask.id, this.#asks.appendChild(form));
      form.scrollIntoView({ block: "nearest" });
      this.#spoken.textContent = `${form.ariaLabel} is waiting.`;
    }
  }

  #showQueue() {
    const { outbox, state, link } = this.#chat;
    const queued = outbox.queued.filter((action) => action.prompt || !state?.working);
    const busy = link.kernel?.status === "busy" || state?.working;
    const why = busy
      ? "Queued: the kernel is busy."
      : state
        ? "Sending…"
        : "Queued: waiting for the kernel.";
    const shown = JSON.stringify([queued.map(({ ticket }) => ticket), queued.length && why]);
    if (shown === this.#shownQueue) return;
    this.#shownQueue = shown;
    /** @param {Action} action */
    const row = ({ name, prompt, ticket }) => {
      const cancel = button("Cancel", () => {
        this.#chat.withdraw(ticket);
        this.#composer.field.focus();
      });
      return box(
        "queued",
        box("text", prompt ?? ACTIONS[name]),
        box("row", box("hint", why), cancel),
      );
    };
    fill(this.#queue, ...queued.map(row));
  }
}
