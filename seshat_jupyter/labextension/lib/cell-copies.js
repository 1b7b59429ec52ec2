// Keeps the kernel told of the agent's unsaved cells, and takes them over from a page that has gone.
// The other end is kernel/cell_copies.py.

import { sourceOf } from "./editor.js";
import { FollowedRun } from "./followed-run.js";
import { notebook, signaling } from "./jupyter.js";
import { addProposal, restore } from "./restore.js";

/** @import { ICodeCellModel } from "@jupyterlab/cells" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { Copy, Note, RunEnd, SavedCell } from "./types" */
/** @typedef {{running: boolean, sent: string}} Held */

const NOTE_MILLISECONDS = 300;
const ROLL_CALL_MILLISECONDS = 5_000;
const RELOAD_MILLISECONDS = 30_000;
const NEIGHBOURS = 20;

export class CellCopies {
  /** @type {Map<string, Held>} */
  #held = new Map();
  /** @type {Map<string, FollowedRun>} The runs that an earlier page began. */
  #followed = new Map();
  /** @type {Map<string, SavedCell>} */
  #saved = new Map();
  /** @type {(() => void) | null} What to do if the save that is under way succeeds. */
  #onSaved = null;
  #hasClaimed = false;
  #noting = 0;
  #claiming = 0;
  #standingIn = 0;
  #context;
  #send;

  /**
   * @param {NotebookPanel["context"]} context
   * @param {(data: object) => void} send
   */
  constructor(context, send) {
    this.#context = context;
    this.#send = send;
    const { model } = context;
    void context.ready.then(() => context.isDisposed || this.#asInTheFile()());
    context.saveState.connect((_, state) => {
      if (state === "completed") this.#onSaved?.();
      this.#onSaved = state === "started" ? this.#asInTheFile() : null;
    }, this);
    model.stateChanged.connect((_, { name, newValue }) => {
      // It was reloaded from disk.
      if (name === "dirty" && !newValue && !this.#onSaved) this.#asInTheFile()();
    }, this);
    model.contentChanged.connect(() => {
      if (this.#held.size) this.#noting ||= window.setTimeout(this.sendNotes, NOTE_MILLISECONDS);
    }, this);
    // This comes just before the request, so the note is there when the cell starts.
    notebook.NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
      if (notebook.model !== model) return;
      const { id } = cell.model;
      this.#followed.delete(id);
      if (!this.#held.has(id) && !sourceOf(cell.model).includes("%agent")) return;
      this.#held.set(id, { running: true, sent: "" });
      this.#sendNotes(id);
    }, this);
    notebook.NotebookActions.executed.connect((_, { notebook, cell }) => {
      if (notebook.model === model) this.#noteEnd(cell.model.id);
    }, this);
  }

  /** The person has saved or discarded the notebook. Only what still runs is kept for its return. */
  dispose() {
    window.clearTimeout(this.#claiming);
    window.clearTimeout(this.#standingIn);
    window.clearTimeout(this.#noting);
    this.#release([...this.#held].filter(([, { running }]) => !running));
    this.#held.clear();
    signaling.Signal.clearData(this);
  }

  /** A new kernel has no copies. */
  startOver() {
    for (const run of this.#followed.values()) run.abandon();
    this.#followed.clear();
    this.#held.clear();
  }

  /** The kernel may have missed notes. A tab that was already open leaves cells to a new one. */
  introduce() {
    for (const held of this.#held.values()) held.sent = "";
    this.sendNotes();
    if (!this.#hasClaimed) this.claim();
    this.#hasClaimed = true;
  }

  /** Ask for the cells of this notebook whose tab has gone. */
  claim() {
    this.#send({});
  }

  /** A shared notebook is the same in all tabs, so any can carry on, unless that one returns. */
  onDeparture() {
    if (!this.#isShared) return;
    window.clearTimeout(this.#standingIn);
    this.#standingIn = window.setTimeout(() => this.claim(), RELOAD_MILLISECONDS);
  }

  /** @param {{id: string}[]} cells Those that the kernel has just added. */
  hold(cells) {
    for (const { id } of cells) this.#held.set(id, { running: false, sent: "" });
    for (const { id } of cells) this.#noteEnd(id);
  }

  /** @param {any} news */
  hear(news) {
    if (news.type === "copies") this.#takeOver(news.copies);
    if (news.type === "held") {
      const insist = () => this.#send({ asked: news.asked });
      this.#claiming = window.setTimeout(insist, ROLL_CALL_MILLISECONDS);
    }
    for (const [id, run] of this.#followed)
      if (news.type === "ended" && run.request === news.request) this.#end(id, news.end);
  }

  /** @param {import("@jupyterlab/services").KernelMessage.IMessage} message */
  follow(message) {
    for (const run of this.#followed.values()) run.hear(message);
  }

  sendNotes = () => this.#sendNotes();

  /** @param {string} [runs] */
  #sendNotes(runs) {
    window.clearTimeout(this.#noting);
    this.#noting = 0;
    if (!this.#held.size || this.#context.isDisposed) return;
    const cells = this.#cells();
    /** @type {Record<string, Note>} */
    const notes = {};
    for (const [id, held] of this.#held) {
      const index = cells.findIndex((cell) => cell.id === id);
      const cell = cells[index];
      const above = cells.slice(Math.max(0, index - NEIGHBOURS), Math.max(0, index));
      const note = {
        path: this.#context.localPath,
        source: cell?.type === "code" ? sourceOf(cell) : null,
        metadata: cell?.metadata ?? {},
        count: cell?.executionCount ?? null,
        running: held.running,
        edited: id !== runs && cell?.isDirty,
        saved: this.#saved.get(id),
        index,
        above: above.map((other) => other.id).reverse(),
      };
      const text = JSON.stringify(note);
      if (text !== held.sent) notes[id] = note;
      held.sent = text;
    }
    if (Object.keys(notes).length) this.#send({ notes, runs });
  }

  /** Return a function that takes the notebook, as it is now, to be what its file holds. */
  #asInTheFile() {
    const cells = this.#cells().map(
      (cell, index) => /** @type {const} */ ([cell.id, { index, source: sourceOf(cell) }]),
    );
    const ended = [...this.#held].filter(([, { running }]) => !running);
    return () => {
      this.#saved = new Map(cells);
      this.#release(ended);
      this.sendNotes();
    };
  }

  /** @param {[string, Held][]} entries */
  #release(entries) {
    const ids = entries.filter(([id, held]) => this.#held.get(id) === held).map(([id]) => id);
    for (const id of ids) this.#held.delete(id);
    if (ids.length) this.#send({ notes: Object.fromEntries(ids.map((id) => [id, null])) });
  }

  /** @param {Copy[]} copies */
  #takeOver(copies) {
    const { model } = this.#context;
    const lost = copies.filter(({ id }) => !this.#held.has(id));
    if (!this.#isShared) restore(model, lost, this.#saved);
    for (const { id, note, run } of copies) {
      const running = run ? !run.end : !!note.running;
      this.#held.set(id, { running, sent: "" });
      // Otherwise the person has cleared its outputs, or they have been replaced.
      if (!run || (run.end && !note.running && note.count !== run.end.count)) continue;
      const find = () => this.#cells().find((cell) => cell.id === id && cell.type === "code");
      this.#followed.set(id, new FollowedRun(find, run, !!note.edited));
      if (run.end) this.#end(id, run.end);
    }
    this.sendNotes();
  }

  /**
   * @param {string} id
   * @param {RunEnd} end
   */
  #end(id, { count, proposal }) {
    this.#followed.get(id)?.end(count);
    if (proposal) addProposal(this.#context.model, id, proposal);
    this.#noteEnd(id);
  }

  /** @param {string} id */
  #noteEnd(id) {
    const held = this.#held.get(id);
    if (!held) return;
    held.running = false;
    if (this.#isShared) this.#release([[id, held]]);
    this.sendNotes();
  }

  /** With real-time collaboration, the server has every change at once. */
  get #isShared() {
    return !!this.#context.model.collaborative;
  }

  #cells() {
    return /** @type {ICodeCellModel[]} */ ([...(this.#context.model?.cells ?? [])]);
  }
}
