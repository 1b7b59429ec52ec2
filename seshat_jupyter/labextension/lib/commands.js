// The commands behind the toolbar, the menus, the palette and the shortcut.

import { messageOf, onceOnDoubleClick } from "./dom.js";
import { focusOf, sourceOf } from "./editor.js";
import { errorOf } from "./fix-button.js";
import { icon } from "./icon.js";
import { ui } from "./jupyter.js";

/** @import { JupyterFrontEnd } from "@jupyterlab/application" */
/** @import { Chat } from "./chat.js" */
/** @import { Sidebar } from "./sidebar.js" */

/**
 * Add the commands, and return their ids.
 * @param {JupyterFrontEnd} app
 * @param {Sidebar} sidebar
 */
export function addCommands({ commands, shell }, sidebar) {
  /** @type {string[]} */
  const ids = [];
  const open = (page = "Chat", onComposer = false) => {
    // In Notebook 7, activating a panel that is open would close it.
    if (!sidebar.isVisible) shell.activateById(sidebar.id);
    sidebar.turnTo(page, true, onComposer);
    requestAnimationFrame(() => sidebar.turnTo(page, true, onComposer));
  };
  /**
   * @param {string} name
   * @param {{label: string, icon?: any}} looks
   * @param {(chat: Chat) => unknown} enabled
   * @param {(chat: Chat) => unknown} run
   */
  const add = (name, looks, enabled, run) => {
    ids.push(`seshat:${name}`);
    commands.addCommand(`seshat:${name}`, {
      ...looks,
      caption: looks.label,
      describedBy: { args: { type: "object", properties: {} } },
      isEnabled: () => !!(sidebar.chat && enabled(sidebar.chat)),
      execute: () => sidebar.chat && enabled(sidebar.chat) && run(sidebar.chat),
    });
  };
  const idle = (/** @type {Chat} */ { state }) => state && !state.working;
  const hasCell = (/** @type {Chat} */ chat) =>
    chat.link.status !== "not Python" && chat.panel.content.activeCell;
  const mention = (/** @type {Chat} */ chat) => `@cell:${chat.panel.content.activeCellIndex + 1}`;

  ids.push("seshat:focus");
  commands.addCommand("seshat:focus", {
    label: "Open Seshat",
    describedBy: { args: { type: "object", properties: {} } },
    execute: () => open(),
  });
  for (const page of ["Work", "Tools", "Settings"]) {
    add(page.toLowerCase(), { label: `Show Seshat's ${page}` }, Boolean, () => open(page));
  }
  add("history", { label: "Show Earlier Conversations", icon: ui.historyIcon }, Boolean, () =>
    open("History"),
  );
  add("new", { label: "Start a New Conversation", icon: ui.addIcon }, idle, (chat) =>
    chat.link.request("resume", { id: null }).then(
      () => open(),
      (error) => chat.tell(messageOf(error)),
    ),
  );
  for (const direction of /** @type {const} */ (["undo", "redo"])) {
    const looks =
      direction === "undo"
        ? { label: "Undo the Last Turn", icon: ui.undoIcon }
        : { label: "Redo the Turn", icon: ui.redoIcon };
    add(
      direction,
      looks,
      (chat) => idle(chat) && chat.state?.[direction],
      (chat) => {
        chat.act({ name: "reverse", direction, turn: chat.state?.[direction] });
        open();
      },
    );
  }
  add(
    "stop",
    { label: "Stop the Agent" },
    (chat) => chat.state?.working,
    (chat) => chat.stop(),
  );
  add("ask-cell", { label: "Ask Seshat About This Cell", icon }, hasCell, (chat) => {
    chat.outbox.draft = `${chat.outbox.draft.trimEnd()} ${mention(chat)} `.trimStart();
    chat.changed.emit();
    open("Chat", true);
  });
  add("explain-cell", { label: "Explain This Cell" }, hasCell, (chat) => {
    chat.ask(`Explain ${mention(chat)}. Change nothing.`);
    open();
  });
  add(
    "fix-cell",
    { label: "Fix This Cell" },
    (chat) => errorOf(hasCell(chat) || null),
    (chat) => {
      const cell = chat.panel.content.activeCell;
      const focus = { ...focusOf(chat.panel), source: cell && sourceOf(cell.model) };
      chat.act({ name: "fix", prompt: `Fix ${mention(chat)}.`, focus, error: errorOf(cell) });
      open();
    },
  );
  for (const name of ["undo", "redo", "history", "new"]) {
    sidebar.toolbar.addItem(
      name,
      new ui.CommandToolbarButton({ commands, id: `seshat:${name}`, label: "" }),
    );
  }
  onceOnDoubleClick(sidebar.toolbar.node);
  return ids;
}
