// A provider for JupyterLab's inline completer. The other end is kernel/sidebar/suggestions.py.

import { messageOf, newTicket } from "./dom.js";
import { icon } from "./icon.js";
import { apputils } from "./jupyter.js";

/** @import { CodeEditor } from "@jupyterlab/codeeditor" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Chat } from "./chat.js" */
/** @typedef {{before: string, after: string, above: string[]}} Place */

const AUTOMATIC = 1;
const MOST_CHARACTERS = 20_000;
// In the middle of a line, it speaks unasked only inside quotes and brackets that are still empty.
const ONLY_CLOSERS = /^[ \t)\]}"':,]*(\n|$)/;

export class Suggestions {
  identifier = "seshat-jupyter:suggestions";
  name = "Seshat";
  icon = icon;
  schema = { default: { debouncerDelay: 200, timeout: 30_000, autoFillInMiddle: true } };
  /** @type {WeakMap<object, Chat>} */
  #chats = new WeakMap();
  /** @type {Suggestion | null} */
  #latest = null;
  #told = "";

  /** @param {{registerInlineProvider?: (provider: object) => void} | null} manager */
  constructor(manager) {
    manager?.registerInlineProvider?.(this); // JupyterLab 4.0 has no inline completer.
  }

  /** @param {Chat} chat */
  follow(chat) {
    this.#chats.set(chat.panel.context, chat);
    let wasOn = false;
    chat.changed.connect(() => {
      const isOn = !!chat.state?.suggests;
      if (isOn && !wasOn) chat.link.request("prepare_to_suggest").catch(() => {});
      wasOn = isOn;
      if (this.#latest?.chat !== chat || isReady(chat)) return;
      this.#latest.drop();
      this.#latest = null;
    });
  }

  /**
   * @param {{text: string, offset: number}} request
   * @param {{widget: NotebookPanel, triggerKind: number}} context
   */
  async fetch({ text, offset }, { widget, triggerKind }) {
    const [chat, earlier] = [this.#chats.get(widget.context), this.#latest];
    const editor = chat && isReady(chat) && widget.content.activeCell?.editor;
    if (!editor || widget.content.activeCell?.model.type !== "code") return { items: [] };
    const [before, after] = [text.slice(0, offset), text.slice(offset)];
    const isWanted = triggerKind !== AUTOMATIC || ONLY_CLOSERS.test(after);
    if (!isWanted || text.length > MOST_CHARACTERS || !isAt(editor, text, offset))
      return { items: [] };
    const rest = triggerKind === AUTOMATIC && earlier?.restAt(editor, before, after);
    dismissOnMove(editor, text, offset);
    if (typeof rest === "string") return { items: rest ? [{ insertText: rest }] : [] };

    earlier?.drop();
    const suggestion = new Suggestion(chat, editor, { before, after, above: cellsAbove(widget) });
    this.#latest = suggestion;
    void suggestion.ended.then((problem) => this.#tell(problem, !!suggestion.text));
    while (suggestion.isOpen && !suggestion.text) await suggestion.news();
    const { text: insertText, isOpen: isIncomplete, id: token } = suggestion;
    return { items: insertText ? [{ insertText, isIncomplete, token }] : [] };
  }

  /** @param {string} token */
  async *stream(token) {
    const suggestion = this.#latest;
    if (suggestion?.id !== token) return;
    for (let shown = ""; suggestion.isOpen || suggestion.isWhole; ) {
      if (shown !== suggestion.text) {
        shown = suggestion.text;
        yield { response: { insertText: shown } };
      } else if (suggestion.isOpen) await suggestion.news();
      else return;
    }
  }

  /**
   * Each problem is told once, not at every key.
   * @param {string} problem
   * @param {boolean} hasWorked
   */
  #tell(problem, hasWorked) {
    if (problem && problem !== this.#told)
      apputils.Notification.warning(`Inline completion: ${problem}`, { autoClose: 10_000 });
    if (problem || hasWorked) this.#told = problem;
  }
}

/** One request. It is dropped as soon as the text or the cursor moves on. */
class Suggestion {
  id = newTicket();
  text = "";
  isOpen = true;
  isWhole = false;
  /** @type {(() => void)[]} */
  #waiting = [];
  /** @type {(problem: string) => void} */
  #resolve = () => {};
  /** @type {Promise<string>} What went wrong, if anything. */
  ended = new Promise((resolve) => {
    this.#resolve = resolve;
  });
  #editor;
  #place;

  /**
   * @param {Chat} chat
   * @param {CodeEditor.IEditor} editor
   * @param {Place} place
   */
  constructor(chat, editor, place) {
    this.chat = chat;
    this.#editor = editor;
    this.#place = place;
    chat.link.heard.connect(this.#hear, this);
    editor.model.sharedModel.changed.connect(this.drop, this);
    editor.model.selections.changed.connect(this.#check, this);
    editor.host.addEventListener("focusout", this.drop);
    chat.link.request("suggest", { id: this.id, ...place }).catch((e) => this.#end(messageOf(e)));
  }

  /** @returns {Promise<void>} */
  news() {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  drop = () => {
    if (!this.isOpen) return;
    this.#end("");
    this.chat.link.request("drop_suggestion", { id: this.id }).catch(() => {});
  };

  /**
   * What is left of it, if the person has only typed along with it or accepted it.
   * @param {CodeEditor.IEditor} editor
   * @param {string} before
   * @param {string} after
   */
  restAt(editor, before, after) {
    const [place, whole] = [this.#place, this.#place.before + this.text];
    const isSame = this.isWhole && editor === this.#editor && after === place.after;
    const isAlong = before.startsWith(place.before) && whole.startsWith(before);
    return isSame && isAlong && this.text ? whole.slice(before.length) : null;
  }

  #check() {
    const { before, after } = this.#place;
    if (!isAt(this.#editor, before + after, before.length)) this.drop();
  }

  /**
   * @param {unknown} _
   * @param {any} news
   */
  #hear(_, news) {
    if (news.type !== "suggestion" || news.id !== this.id) return;
    [this.text, this.isWhole] = [news.text, news.done];
    if (news.done) this.#end(news.problem);
    else this.#wake();
  }

  /** @param {string} problem */
  #end(problem) {
    this.isOpen = false;
    this.chat.link.heard.disconnect(this.#hear, this);
    this.#editor.model.sharedModel.changed.disconnect(this.drop, this);
    this.#editor.model.selections.changed.disconnect(this.#check, this);
    this.#editor.host.removeEventListener("focusout", this.drop);
    this.#resolve(problem);
    this.#wake();
  }

  #wake() {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

/** A request to a busy kernel would wait there, so none is made. */
function isReady(/** @type {Chat} */ { state, link }) {
  return !!state?.suggests && !state.working && link.kernel?.status !== "busy";
}

/**
 * Accepting replaces all from `offset` to the cursor, so a late suggestion could delete text.
 * @param {CodeEditor.IEditor} editor
 * @param {string} text
 * @param {number} offset
 */
function isAt(editor, text, offset) {
  if (editor.isDisposed || !editor.hasFocus()) return false;
  const ends = editor.getSelections().flatMap(({ start, end }) => [start, end]);
  const isSame = editor.model.sharedModel.getSource() === text;
  return isSame && ends.every((end) => editor.getOffsetAt(end) === offset);
}

/**
 * JupyterLab keeps a suggestion when the cursor moves right, and Tab then deletes what it passed.
 * @param {CodeEditor.IEditor} editor
 * @param {string} text
 * @param {number} offset
 */
function dismissOnMove(editor, text, offset) {
  const { selections, sharedModel } = editor.model;
  const check = () => {
    if (isAt(editor, text, offset)) return;
    selections.changed.disconnect(check);
    // A click elsewhere is the only way that it offers to dismiss one.
    if (sharedModel.getSource() === text) document.dispatchEvent(new Event("pointerdown"));
  };
  selections.changed.connect(check);
}

/** Whole cells only: the kernel would not recognise half a secret. */
function cellsAbove(/** @type {NotebookPanel} */ { content }) {
  const above = [];
  for (let index = content.activeCellIndex - 1, room = MOST_CHARACTERS; index >= 0; index--) {
    const { model } = content.widgets[index];
    const source = model.type === "code" ? model.sharedModel.getSource() : "";
    room -= source.length;
    if (room < 0) break;
    if (source) above.unshift(source);
  }
  return above;
}
