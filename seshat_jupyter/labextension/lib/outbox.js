// The draft, and the prompts that have not started. Both outlive a reload of the page.

/** @import { DocumentRegistry } from "@jupyterlab/docregistry" */
/** @import { Action } from "./types" */
/** @typedef {{name: string, url: string}} Picture */

const VERSION = 1;

export class Outbox {
  /** @type {{action: Action, sent: boolean}[]} */
  #queue = [];
  #draft = "";
  #plan = false;
  /** @type {Picture[]} */
  #images = [];
  /** Whether a reload lost images, which the browser had no room to store. */
  lostImages = false;
  #key;
  /** @type {string[]} */
  #untracked = [];

  /** @param {DocumentRegistry.Context} context */
  constructor(context) {
    this.#key = keyOf(context.path);
    try {
      const saved = JSON.parse(sessionStorage.getItem(this.#key) ?? "{}");
      if (saved.version === VERSION) this.#restore(saved);
    } catch {
      // Without storage, the text lasts as long as the page.
    }
    this.loseTrack();
    context.pathChanged.connect((_, path) => {
      const old = this.#key;
      this.#key = keyOf(path);
      this.#save(old);
      this.#saveImages(old);
    });
  }

  get draft() {
    return this.#draft;
  }

  set draft(text) {
    this.#draft = text;
    this.#save();
  }

  get plan() {
    return this.#plan;
  }

  set plan(plan) {
    this.#plan = plan;
    this.#save();
  }

  get images() {
    return this.#images;
  }

  set images(images) {
    this.#images = images;
    this.#save();
    this.#saveImages();
  }

  get queued() {
    return this.#queue.map(({ action }) => action);
  }

  /** @param {Action} action */
  add(action) {
    this.#queue.push({ action, sent: false });
    this.#save();
    if (action.images) this.#saveImages();
  }

  /** @param {string} ticket */
  wasSent(ticket) {
    return this.#queue.some(({ action, sent }) => sent && action.ticket === ticket);
  }

  takeUnsent() {
    const unsent = this.#queue.filter(({ sent }) => !sent);
    for (const entry of unsent) entry.sent = true;
    this.#save();
    return unsent.map(({ action }) => action);
  }

  /** The replies to what was sent may never come, after a reload or a lost connection. */
  loseTrack() {
    this.#untracked = this.#queue.filter(({ sent }) => sent).map(({ action }) => action.ticket);
  }

  takeUntracked() {
    return this.#untracked.splice(0);
  }

  /** @param {string} ticket */
  remove(ticket) {
    const found = this.#queue.find(({ action }) => action.ticket === ticket);
    this.#queue = this.#queue.filter((entry) => entry !== found);
    this.#save();
    if (found?.action.images) this.#saveImages();
    return found?.action;
  }

  /** Remove an action, and say whether it had typed text to put back in the draft. */
  giveBack(/** @type {string} */ ticket) {
    const action = this.remove(ticket);
    if (action?.name !== "ask") return false;
    this.draft = [action.prompt, this.draft].filter(Boolean).join("\n\n");
    this.plan ||= !!action.plan;
    if (action.images) this.images = [.../** @type {Picture[]} */ (action.images), ...this.images];
    return true;
  }

  /** @param {any} saved In it, `images` only says that there were some. */
  #restore(saved) {
    [this.#draft, this.#plan, this.#queue] = [saved.draft, !!saved.plan, saved.queue];
    const stored = JSON.parse(sessionStorage.getItem(`${this.#key}:images`) ?? "{}");
    this.#images = stored.draft ?? [];
    this.lostImages = !!saved.images && !stored.draft;
    const illustrated = this.#queue.filter(({ action }) => action.images);
    for (const { action } of illustrated) action.images = stored[action.ticket];
    for (const { action, sent } of illustrated) {
      this.lostImages ||= !action.images;
      if (!action.images && !sent) this.giveBack(action.ticket);
    }
  }

  /** Apart from the text, which is stored at every key and must fit even if these do not. */
  #saveImages(outdated = this.#key) {
    const held = this.queued.filter(({ images }) => images).map((a) => [a.ticket, a.images]);
    if (this.#images.length) held.push(["draft", this.#images]);
    store(`${outdated}:images`, `${this.#key}:images`, held.length && Object.fromEntries(held));
  }

  #save(outdated = this.#key) {
    const queue = this.#queue
      .filter(({ action }) => action.prompt)
      .map(({ action, sent }) => ({ action: { ...action, images: action.images && true }, sent }));
    const [draft, plan, images] = [this.#draft, this.#plan, this.#images.length > 0];
    const any = draft || plan || images || queue.length;
    store(outdated, this.#key, any && { version: VERSION, draft, plan, images, queue });
  }
}

/**
 * @param {string} outdated
 * @param {string} key
 * @param {unknown} value
 */
function store(outdated, key, value) {
  try {
    sessionStorage.removeItem(outdated);
    if (value) sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Without storage, or without room, it lasts as long as the page.
  }
}

/** @param {string} path */
function keyOf(path) {
  return `seshat-jupyter:${path}`;
}
