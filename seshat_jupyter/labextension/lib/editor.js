// What the kernel may do to the open notebook. The other end is kernel/bridge.py.

import { notebook } from "./jupyter.js";

/** @import { ICellModel, ICodeCellModel } from "@jupyterlab/cells" */
/** @import { NotebookPanel } from "@jupyterlab/notebook" */

const TYPED = "The user has changed that cell meanwhile, so nothing was changed.";

export class Editor {
  #view;

  /** @param {() => NotebookPanel} view The view of the notebook that was active last. */
  constructor(view) {
    this.#view = view;
  }

  get #panel() {
    return this.#view();
  }

  read() {
    // A file from before 4.5 has no ids, but its cells have them while it is open.
    const cells = this.#cells().map((cell) => ({ ...cell.toJSON(), id: cell.id }));
    return { cells, metadata: this.#model().metadata, nbformat: 4, nbformat_minor: 5 };
  }

  outline() {
    return {
      cells: this.#cells().map((cell) => ({
        id: cell.id,
        cell_type: cell.type,
        source: sourceOf(cell),
        execution_count: /** @type {ICodeCellModel} */ (cell).executionCount ?? null,
      })),
    };
  }

  /** @param {{id: string, expected: string, source: string}} change */
  rewrite({ id, expected, source }) {
    const cell = this.#unchanged(id, expected);
    const { isDirty } = /** @type {ICodeCellModel} */ (cell);
    setSource(cell, source);
    if (!isDirty) markEdited(cell, false); // The kept code is what has run.
  }

  /**
   * In a shared notebook another tab's `rewrite` changes this page too, before or after this call.
   * Each page has its own mark, and only a private field says which text it takes to have run.
   * @param {{id: string, expected: string, source: string}} change
   */
  followRewrite({ id, expected, source }) {
    const { model } = this.#panel;
    const cell = model?.collaborative && [...model.cells].find((each) => each.id === id);
    if (!cell || Reflect.get(cell, "_executedCode") !== expected.trim()) return;
    Reflect.set(cell, "_executedCode", source.trim());
    if (sourceOf(cell) === source) markEdited(cell, false);
  }

  /** @param {{ids: string[]}} given */
  run({ ids }) {
    const { content, sessionContext } = this.#panel;
    const cells = content.widgets.filter(({ model }) => ids.includes(model.id));
    notebook.NotebookActions.runCells(content, cells, sessionContext).catch(() => {});
  }

  /** @param {{cells: any[], after?: string}} given */
  land({ cells, after }) {
    const present = this.#cells();
    const added = cells.filter((cell) => !present.some(({ id }) => id === cell.id));
    const index = landingPlace(present, after);
    this.#asOneStep(() => this.#model().sharedModel.insertCells(index, added));
    const { content } = this.#panel;
    if (added.length && content.isVisible && content.mode === "command") {
      content.scrollToItem(index + added.length - 1, "smart").catch(() => {});
    }
  }

  /**
   * Turn the cells `before` into those `after`. Any that the person has added meanwhile stay.
   * @param {{before: string[], after: string[], expected: Record<string, string>, cells: Record<string, any>}} edit
   */
  replace({ before, after, expected, cells }) {
    const shared = this.#model().sharedModel;
    const touched = new Map(
      Object.entries(expected).map(([id, text]) => [id, this.#unchanged(id, text)]),
    );
    const [was, wanted] = [new Set(before), new Set(after)];
    const ids = this.#cells().map((cell) => cell.id);
    const retyped = (/** @type {string} */ id) =>
      id in cells && touched.has(id) && touched.get(id)?.type !== cells[id].cell_type;
    for (const [id, cell] of touched) {
      if (!wanted.has(id) && cell.getMetadata("deletable") === false)
        throw new Error("That cell is locked against deletion.");
    }
    const reordered =
      String(before.filter((id) => wanted.has(id))) !== String(after.filter((id) => was.has(id)));
    this.#asOneStep(() => {
      for (const id of [...touched.keys()].filter((id) => !wanted.has(id) || retyped(id))) {
        touched.delete(id);
        shared.deleteCell(ids.indexOf(id));
        ids.splice(ids.indexOf(id), 1);
      }
      let place = 0;
      for (const id of after) {
        const index = ids.indexOf(id);
        if (index < 0 && id in cells) {
          shared.insertCell(place, cells[id]);
          ids.splice(place++, 0, id);
        } else if (
          reordered &&
          index > place &&
          ids.slice(place, index).some((other) => was.has(other))
        ) {
          shared.moveCell(index, place);
          ids.splice(place++, 0, ...ids.splice(index, 1));
        } else if (index >= 0) {
          place = index + 1;
        }
      }
    });
    const now = this.#cells();
    for (const cell of now) if (touched.has(cell.id)) update(cell, cells[cell.id]);
    // Ctrl+Z acts on the active cell.
    const first = now.findIndex((cell) => cell.id in cells);
    if (first >= 0 && this.#panel.content.mode === "command")
      this.#panel.content.activeCellIndex = first;
  }

  #model() {
    const { model, context } = this.#panel;
    if (!model || !context.isReady) throw new Error("The notebook is still loading.");
    return model;
  }

  #cells() {
    return [...this.#model().cells];
  }

  /**
   * @param {string} id
   * @param {string} expected
   */
  #unchanged(id, expected) {
    const cell = this.#cells().find((cell) => cell.id === id);
    if (!cell || sourceOf(cell) !== expected) throw new Error(TYPED);
    if (cell.getMetadata("editable") === false)
      throw new Error("That cell is locked against edits.");
    return cell;
  }

  /** @param {() => void} change */
  #asOneStep(change) {
    const { undoManager } = /** @type {any} */ (this.#model().sharedModel);
    undoManager.stopCapturing();
    change();
    undoManager.stopCapturing();
  }
}

/** @param {ICellModel} cell */
export function sourceOf(cell) {
  return cell.sharedModel.getSource();
}

/**
 * Where the person is in the notebook.
 * @param {NotebookPanel} panel
 */
export function focusOf({ content }) {
  const { activeCell } = content;
  const selected = content.selectedCells.map((cell) => cell.model.id);
  const editor = activeCell?.editor;
  const range = editor?.getSelection();
  const [from, to] =
    editor && range ? [range.start, range.end].map((at) => editor.getOffsetAt(at)) : [0, 0];
  const source = activeCell ? sourceOf(activeCell.model) : "";
  return { active: activeCell?.model.id ?? null, selected, selection: source.substring(from, to) };
}

/**
 * The ids of the cells that a prompt names. Their numbers may shift while it is queued.
 * @param {NotebookPanel} panel
 * @param {string} prompt
 */
export function mentionedIn({ content }, prompt) {
  const numbers = [...prompt.matchAll(/@cell:(\d+)/g)].map((match) => match[1]);
  return Object.fromEntries(numbers.map((n) => [n, content.widgets[+n - 1]?.model.id ?? null]));
}

/**
 * Set JupyterLab's mark for "edited since it ran". Its early versions do not allow that.
 * @param {ICellModel} cell
 * @param {boolean} edited
 */
export function markEdited(cell, edited) {
  Reflect.set(cell, "isDirty", edited);
}

/**
 * Where new cells go: below all that has run, so the notebook still runs in the order that it did.
 * @param {ICellModel[]} cells
 * @param {string} [after] The last cell that this kernel has run, if that is known.
 */
export function landingPlace(cells, after) {
  const ran = cells.findLastIndex((cell) =>
    after ? cell.id === after : /** @type {ICodeCellModel} */ (cell).executionCount,
  );
  return 1 + (ran < 0 ? cells.findLastIndex((cell) => sourceOf(cell).trim()) : ran);
}

/**
 * Change only what differs, as one step of undo, so that a cursor elsewhere stays put.
 * @param {ICellModel} cell
 * @param {string} source
 */
export function setSource(cell, source) {
  const old = sourceOf(cell);
  if (old === source) return;
  let start = 0;
  while (old[start] === source[start]) start++;
  if (/[\ud800-\udbff]/.test(old[start - 1] ?? "")) start--;
  const { undoManager } = /** @type {any} */ (cell.sharedModel);
  undoManager?.stopCapturing();
  cell.sharedModel.updateSource(start, old.length, source.slice(start));
  undoManager?.stopCapturing();
}

/**
 * @param {ICellModel} cell
 * @param {any} wanted
 */
function update(cell, wanted) {
  setSource(cell, wanted.source);
  if (cell.type !== "code") return;
  const code = /** @type {ICodeCellModel} */ (cell);
  if (JSON.stringify(code.outputs.toJSON()) !== JSON.stringify(wanted.outputs)) {
    code.outputs.clear();
    if (wanted.metadata.trusted) code.trusted = true;
    for (const output of wanted.outputs) code.outputs.add(output);
  }
  code.executionCount = wanted.execution_count;
}
