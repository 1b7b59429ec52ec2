// An answer as it streams in. Only its last block is drawn again, so the cost stays flat.

import { lumino } from "./jupyter.js";
import { withMarks } from "./marks.js";

/** @import { Marked } from "./marks.js" */
/** @import { Renderer } from "./render.js" */

const PAUSE_MS = 100;
const BLOCK_LENGTH = 1_500;

export class AnswerView extends lumino.Panel {
  #renderer;
  #open;
  #closedLength = 0;
  /** @type {{text: string, streaming: boolean, marked?: Marked}} */
  #wanted = { text: "", streaming: false };
  #drawing = false;

  /** @param {Renderer} renderer */
  constructor(renderer) {
    super();
    this.#renderer = renderer;
    this.#open = this.#addBlock();
  }

  /** @param {{text: string, streaming?: boolean, marked?: Marked}} item */
  present({ text, streaming = false, marked }) {
    this.#wanted = { text, streaming, marked };
    this.node.setAttribute("aria-busy", String(streaming));
    if (!this.#drawing) void this.#draw();
  }

  async #draw() {
    this.#drawing = true;
    for (let drawn = null; drawn !== this.#wanted && !this.isDisposed; ) {
      drawn = this.#wanted;
      const started = performance.now();
      await (drawn.streaming ? this.#drawEnd(drawn.text) : this.#drawWhole(drawn)).catch(() => {});
      const pause = Math.max(PAUSE_MS, 3 * (performance.now() - started));
      if (drawn.streaming) await new Promise((resume) => setTimeout(resume, pause));
    }
    this.#drawing = false;
  }

  /** @param {string} text */
  async #drawEnd(text) {
    const rest = text.slice(this.#closedLength);
    const cut = rest.length > BLOCK_LENGTH ? lastBreak(rest) : 0;
    if (cut) {
      await this.#open.show(rest.slice(0, cut));
      this.#closedLength += cut;
      this.#open = this.#addBlock();
    }
    await this.#open.show(rest.slice(cut));
  }

  /**
   * Blocks can refer to each other, as a list's numbers do, so the end result is one block.
   * @param {{text: string, marked?: Marked}} answer
   */
  async #drawWhole({ text, marked }) {
    if (marked) this.#open = this.#addBlock((html) => withMarks(html, marked));
    await this.#open.show(marked?.text ?? text);
    for (const block of [...this.widgets]) if (block !== this.#open.widget) block.dispose();
    this.#closedLength = 0;
  }

  /** @param {(html: string) => string} [finish] */
  #addBlock(finish) {
    const block = this.#renderer.markdown(finish);
    this.addWidget(block.widget);
    return block;
  }
}

/** The end of the last paragraph outside a code fence, or 0. */
function lastBreak(/** @type {string} */ text) {
  let [fenced, cut] = [false, 0];
  for (const match of text.matchAll(/^ {0,3}(```|~~~|\$\$$)|\n\n(?=\S)/gm)) {
    if (match[1]) fenced = !fenced;
    else if (!fenced) cut = match.index + 2;
  }
  return cut;
}
