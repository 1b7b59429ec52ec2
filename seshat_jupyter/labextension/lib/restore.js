// Brings a notebook that was just read from its file up to date with the kernel's copies of cells.

import { landingPlace, markEdited, setSource, sourceOf } from "./editor.js";

/** @import { INotebookModel } from "@jupyterlab/notebook" */
/** @import { Copy, Note, SavedCell } from "./types" */

/**
 * @param {INotebookModel} model
 * @param {Copy[]} copies
 * @param {Map<string, SavedCell>} saved The file's cells, by the ids that they have in this page.
 */
export function restore(model, copies, saved) {
  for (const { id, note } of copies) recognise(model, id, note, saved);
  const placeOf = (/** @type {Copy} */ { note }) => note.index ?? Number.MAX_SAFE_INTEGER;
  for (const { id, note, run } of copies.toSorted((a, b) => placeOf(a) - placeOf(b))) {
    const { source, metadata } = note;
    const isEdited = source !== note.saved?.source;
    if (source === null || !(run || isEdited)) continue;
    const cells = [...model.cells];
    const index = cells.findIndex((cell) => cell.id === id);
    if (index < 0) {
      const cell = { id, cell_type: "code", source, metadata };
      model.sharedModel.insertCell(placeFor(note, cells), cell);
    } else if (isEdited) {
      const found = sourceOf(cells[index]);
      setSource(cells[index], source);
      markEdited(cells[index], !!note.edited);
      // Both were changed since the last save, and neither may be lost.
      if (found !== source && found !== note.saved?.source)
        model.sharedModel.insertCell(index + 1, { cell_type: cells[index].type, source: found });
    }
  }
}

/**
 * Add the cell that a run proposed, unless its first page did that and saved it.
 * @param {INotebookModel} model
 * @param {string} below
 * @param {string} source
 */
export function addProposal(model, below, source) {
  const cells = [...model.cells];
  const place = 1 + cells.findIndex((cell) => cell.id === below);
  if (place && !(cells[place] && sourceOf(cells[place]) === source))
    model.sharedModel.insertCell(place, { cell_type: "code", source });
}

/**
 * A file from before nbformat 4.5 has no ids, so its cells get new ones each time. Undo that.
 * @param {INotebookModel} model
 * @param {string} id
 * @param {Note} note
 * @param {Map<string, SavedCell>} saved
 */
function recognise(model, id, { saved: wanted }, saved) {
  if (!wanted || saved.has(id)) return;
  const cells = [...model.cells];
  const index = cells.findIndex((cell) => {
    const own = saved.get(cell.id);
    return own?.index === wanted.index && own.source === wanted.source;
  });
  if (index < 0) return;
  const cell = { ...cells[index].toJSON(), id };
  model.sharedModel.deleteCell(index);
  model.sharedModel.insertCell(index, cell);
  saved.set(id, wanted);
}

/**
 * @param {Note} note
 * @param {import("@jupyterlab/cells").ICellModel[]} cells
 */
function placeFor({ index, above = [] }, cells) {
  if (index === undefined) return landingPlace(cells);
  const ids = cells.map((cell) => cell.id);
  const neighbour = above.find((id) => ids.includes(id));
  return neighbour ? ids.indexOf(neighbour) + 1 : Math.min(index, ids.length);
}
