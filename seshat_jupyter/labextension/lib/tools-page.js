// The tools by family, each with a switch.

import { box, element, fill, input } from "./dom.js";
import { lumino, ui } from "./jupyter.js";
import { RemotePage } from "./remote-page.js";

/** @import { Chat } from "./chat.js" */
/** @import { ToolRow } from "./types" */

/** @extends {RemotePage<{summary: string, tools: ToolRow[]}>} */
export class ToolsPage extends RemotePage {
  /** @type {ToolRow[]} */
  #tools = [];
  /** @type {Map<string, InstanceType<typeof ui.Switch>>} */
  #switches = new Map();
  #open = new Set(["kernel"]);
  #summary = box("hint");
  #families = element("div");
  #search = input({
    type: "search",
    placeholder: "Filter tools",
    "aria-label": "Filter tools",
    oninput: () => this.#list(),
  });

  /** @param {Chat} chat */
  constructor(chat) {
    super(chat, "tools");
  }

  /** @param {{summary: string, tools: ToolRow[]}} data */
  draw({ summary, tools }) {
    this.#tools = tools;
    this.#summary.textContent = summary;
    if (!this.#search.isConnected)
      fill(this.body, box("row", this.#search), this.#summary, this.#families);
    this.#list();
  }

  dispose() {
    for (const toggle of this.#switches.values()) toggle.dispose();
    super.dispose();
  }

  #list() {
    const focused = [...this.#switches].find(([, toggle]) =>
      toggle.node.contains(document.activeElement),
    );
    for (const toggle of this.#switches.values()) toggle.dispose();
    this.#switches.clear();
    const words = this.#search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = this.#tools.filter(({ on, ...texts }) =>
      words.every((word) => Object.values(texts).join(" ").toLowerCase().includes(word)),
    );
    fill(this.#families, !found.length && box("hint", "No tool matches."));
    for (const family of new Set(found.map((tool) => tool.family))) {
      this.#addFamily(
        family,
        found.filter((tool) => tool.family === family),
        words.length > 0,
      );
    }
    if (focused) this.#switches.get(focused[0])?.node.querySelector("button")?.focus();
  }

  /**
   * @param {string} family
   * @param {ToolRow[]} tools
   * @param {boolean} searching
   */
  #addFamily(family, tools, searching) {
    const on = tools.filter((tool) => tool.on).length;
    const summary = element(
      "summary",
      {},
      element("b", {}, family),
      element("span", { className: "seshat-hint" }, ` ${on} of ${tools.length} on`),
    );
    const details = element(
      "details",
      { className: "seshat-family", open: searching || this.#open.has(family) },
      summary,
    );
    const addRows = () => {
      if (details.open && details.childElementCount === 1)
        for (const tool of tools) this.#addTool(details, tool);
    };
    summary.addEventListener("click", () =>
      details.open ? this.#open.delete(family) : this.#open.add(family),
    );
    details.addEventListener("toggle", addRows);
    this.#families.append(details);
    addRows();
  }

  /**
   * @param {HTMLElement} parent
   * @param {ToolRow} tool
   */
  #addTool(parent, { name, level, description, state, reason, on }) {
    const facts = box("hint", `${level} · ${state}`);
    const heading = box("row", element("div", {}, element("code", {}, name), facts));
    parent.append(
      box("entry", heading, box("hint", description), reason && box("warning", reason)),
    );
    if (on === null) return;
    const toggle = Object.assign(new ui.Switch(), { value: on });
    toggle.node.querySelector("button")?.setAttribute("aria-label", name);
    toggle.valueChanged.connect((_, { newValue }) =>
      this.change("switch_tool", { name, on: newValue }),
    );
    this.#switches.set(name, toggle);
    lumino.Widget.attach(toggle, heading);
  }
}
