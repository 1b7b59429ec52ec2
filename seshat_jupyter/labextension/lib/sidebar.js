// The panel. It shows the pages of whichever notebook is active.

import { bannerOf } from "./banner.js";
import { ChatPage } from "./chat-page.js";
import { box, button, element, fill } from "./dom.js";
import { HistoryPage } from "./history-page.js";
import { icon } from "./icon.js";
import { lumino, ui } from "./jupyter.js";
import { Renderer } from "./render.js";
import { SettingsPage } from "./settings-page.js";
import { needOf } from "./status.js";
import { ToolsPage } from "./tools-page.js";
import { WorkPage } from "./work-page.js";

/** @import { IEditorLanguageRegistry } from "@jupyterlab/codemirror" */
/** @import { Widget } from "@lumino/widgets" */
/** @import { Chat } from "./chat.js" */
/** @typedef {Widget & {focus: (onComposer?: boolean) => void}} Page */
/** @typedef {{chat: Chat, renderer: Renderer, showChat: () => void}} Setting */

/** @type {Record<string, (setting: Setting) => Page>} */
const PAGES = {
  Chat: ({ chat, renderer }) => new ChatPage(chat, renderer),
  Work: ({ chat }) => new WorkPage(chat),
  Tools: ({ chat }) => new ToolsPage(chat),
  Settings: ({ chat, showChat }) => new SettingsPage(chat, showChat),
  History: ({ chat, showChat }) => new HistoryPage(chat, showChat),
};

// History has a toolbar button instead: five tabs do not fit a narrow panel.
const TABS = ["Chat", "Work", "Tools", "Settings"];

export class Sidebar extends lumino.Panel {
  toolbar = new ui.Toolbar();
  /** @type {Chat | null} */
  #chat = null;
  /** @type {Map<string, Page>} */
  #pages = new Map();
  #current = "Chat";
  #name = element("h2");
  #banner = element("div", { className: "seshat-banner", role: "status" });
  #shownBanner = "";
  #tabs = TABS.map((name) =>
    element(
      "button",
      { type: "button", role: "tab", onclick: () => this.turnTo(name, false) },
      name,
    ),
  );
  #languages;

  /** @param {IEditorLanguageRegistry | null} languages */
  constructor(languages) {
    super();
    this.#languages = languages;
    this.id = "seshat-sidebar";
    Object.assign(this.title, { icon, caption: "Seshat" });
    Object.assign(this.node, { role: "region", ariaLabel: "Seshat" });
    this.addClass("seshat-sidebar");
    this.node.addEventListener("keydown", ({ key, isComposing }) => {
      if (key === "Escape" && !isComposing) this.#chat?.panel.activate();
    });
    const header = new lumino.Panel();
    header.addClass("seshat-header");
    header.addWidget(new lumino.Widget({ node: this.#name }));
    header.addWidget(this.toolbar);
    this.toolbar.node.ariaLabel = "Conversation actions";
    this.addWidget(header);
    const onkeydown = (/** @type {KeyboardEvent} */ event) => this.#moveBetweenTabs(event);
    const tabs = element(
      "div",
      { className: "seshat-tabs", role: "tablist", "aria-label": "Pages", onkeydown },
      ...this.#tabs,
    );
    this.addWidget(new lumino.Widget({ node: box("top", tabs, this.#banner) }));
    this.#refresh();
  }

  get chat() {
    return this.#chat;
  }

  set chat(chat) {
    if (chat === this.#chat) return;
    this.#chat?.changed.disconnect(this.#refresh, this);
    for (const page of this.#pages.values()) page.dispose();
    this.#pages.clear();
    this.#chat = chat;
    chat?.changed.connect(this.#refresh, this);
    this.#refresh();
    if (this.isVisible) this.turnTo(this.#current, false);
  }

  /** @param {string} name */
  turnTo(name, focus = true, onComposer = false) {
    this.#current = name;
    this.#refresh();
    const chat = this.#chat;
    if (!chat) return;
    chat.wake();
    let page = this.#pages.get(name);
    if (!page) {
      const renderer = new Renderer(chat.panel.content.rendermime, this.#languages);
      page = PAGES[name]({ chat, renderer, showChat: () => this.turnTo("Chat") });
      Object.assign(page.node, { role: "tabpanel", ariaLabel: name });
      this.#pages.set(name, page);
      this.addWidget(page);
    }
    for (const other of this.#pages.values()) other.setHidden(other !== page);
    if (focus) page.focus(onComposer);
  }

  onAfterShow() {
    this.turnTo(this.#current, false);
  }

  onAfterAttach() {
    if (this.isVisible) this.turnTo(this.#current, false);
  }

  #refresh() {
    const chat = this.#chat;
    const name = chat?.panel.context.localPath.split("/").at(-1) ?? "Seshat";
    if (this.#name.title !== name) Object.assign(this.#name, { textContent: name, title: name });
    for (const tab of this.#tabs) {
      const chosen = tab.textContent === this.#current;
      Object.assign(tab, {
        ariaSelected: String(chosen),
        tabIndex: chosen || !TABS.includes(this.#current) ? 0 : -1,
      });
    }
    const need = chat && this.#current !== "Chat" && needOf(chat);
    const banner = fill(
      element("div"),
      ...(chat ? bannerOf(chat) : ["Open a notebook to work with the agent."]),
      need &&
        box(
          "row",
          box("urgent", `Seshat ${need}.`),
          button("Show", () => this.turnTo("Chat")),
        ),
    );
    if (banner.textContent === this.#shownBanner) return;
    this.#shownBanner = banner.textContent ?? "";
    this.#banner.replaceChildren(...banner.childNodes);
  }

  /** @param {KeyboardEvent} event */
  #moveBetweenTabs({ key }) {
    const [names, step] = [TABS, { ArrowRight: 1, ArrowLeft: -1 }[key]];
    if (!step) return;
    const index = (names.indexOf(this.#current) + step + names.length) % names.length;
    this.turnTo(names[index], false);
    this.#tabs[index].focus();
  }
}
