// Shows a run in its cell. JupyterLab does that only in the page that began the run.

import { markEdited } from "./editor.js";
import { signaling } from "./jupyter.js";

/** @import { ICodeCellModel } from "@jupyterlab/cells" */

const OUTPUTS = ["stream", "display_data", "execute_result", "error", "clear_output"];
const UPDATE = "update_display_data";

export class FollowedRun {
  /** @type {Map<string, number[]>} Where the outputs with each display id are. */
  #displays = new Map();
  /** @type {ICodeCellModel["outputs"] | undefined} */
  #watched;
  #find;

  /**
   * @param {() => ICodeCellModel | undefined} find A cell that is moved gets a new model.
   * @param {import("./types").Run} run
   * @param {boolean} edited Whether the person has typed in the cell since it began.
   */
  constructor(find, { request, outputs }, edited) {
    this.request = request;
    this.#find = find;
    const cell = find();
    if (!cell) return;
    cell.clearExecution(); // This also trusts it, as running it does.
    cell.executionState = "running";
    markEdited(cell, edited);
    for (const output of outputs) this.#show(output);
  }

  /** @param {import("@jupyterlab/services").KernelMessage.IMessage} message */
  hear({ header: { msg_type: kind }, parent_header: parent, content }) {
    const isOwn = "msg_id" in parent && parent.msg_id === this.request;
    if (isOwn && OUTPUTS.includes(kind)) this.#show({ ...content, output_type: kind });
    else if (kind === UPDATE || kind === "display_data") this.#update(content);
  }

  /** @param {number | null} count */
  end(count) {
    const cell = this.#find();
    if (cell) Object.assign(cell, { executionCount: count, executionState: "idle" });
  }

  abandon() {
    const cell = this.#find();
    if (cell) cell.executionState = "idle";
    signaling.Signal.clearData(this);
  }

  /** @param {any} shown */
  #show({ transient, ...output }) {
    const outputs = this.#outputs();
    if (!outputs) return;
    if (output.output_type === "clear_output") return outputs.clear(output.wait);
    this.#update({ ...output, transient });
    const [length, id] = [outputs.add(output), transient?.display_id];
    if (id) this.#displays.set(id, [...(this.#displays.get(id) ?? []), length - 1]);
  }

  /** @param {any} content */
  #update({ transient, data, metadata }) {
    for (const index of this.#displays.get(transient?.display_id) ?? [])
      this.#outputs()?.set(index, { output_type: "display_data", data, metadata });
  }

  #outputs() {
    const outputs = this.#find()?.outputs;
    if (outputs !== this.#watched) {
      outputs?.changed.connect((_, { type }) => {
        if (type !== "add" && type !== "set") this.#displays.clear();
      }, this);
    }
    this.#watched = outputs;
    return outputs;
  }
}
