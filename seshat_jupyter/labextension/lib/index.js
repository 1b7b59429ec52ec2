// The plugin: one chat for each notebook, and one panel that shows the active one's.

import { Attention } from "./attention.js";
import { Chat } from "./chat.js";
import { addCommands } from "./commands.js";
import { markDeadPanels } from "./dead-panels.js";
import { element } from "./dom.js";
import { offerFixes } from "./fix-button.js";
import {
  application,
  apputils,
  codemirror,
  completer,
  notebook,
  settingregistry,
  statusbar,
} from "./jupyter.js";
import { Sidebar } from "./sidebar.js";
import { StatusItem } from "./status.js";
import { Suggestions } from "./suggestions.js";

/** @import { NotebookPanel } from "@jupyterlab/notebook" */

const ID = "seshat-jupyter:plugin";

/**
 * @param {import("@jupyterlab/application").JupyterFrontEnd} app
 * @param {import("@jupyterlab/notebook").INotebookTracker} tracker
 * @param {import("@jupyterlab/application").ILayoutRestorer | null} restorer
 * @param {import("@jupyterlab/apputils").ICommandPalette | null} palette
 * @param {import("@jupyterlab/codemirror").IEditorLanguageRegistry | null} languages
 * @param {import("@jupyterlab/settingregistry").ISettingRegistry | null} registry
 * @param {import("@jupyterlab/statusbar").IStatusBar | null} statusBar
 * @param {any} completions
 */
function activate(app, tracker, restorer, palette, languages, registry, statusBar, completions) {
  document.head.append(
    element("link", { rel: "stylesheet", href: new URL("style.css", import.meta.url) }),
  );
  /** @type {Map<NotebookPanel["context"], Chat>} */
  const chats = new Map();
  const suggestions = new Suggestions(completions);
  const sidebar = new Sidebar(languages);
  const commands = addCommands(app, sidebar);
  const show = (/** @type {Chat} */ chat) => {
    app.shell.activateById(chat.panel.id);
    sidebar.chat = chat;
    requestAnimationFrame(() => app.commands.execute("seshat:focus"));
  };
  const status = new StatusItem(show);
  const attention = new Attention(sidebar, status, show);

  let enabled = "";
  const reflect = () => {
    status.reflect([...chats.values()]);
    attention.reflect([...chats.values()]);
    const now = String(commands.map((id) => app.commands.isEnabled(id)));
    if (now !== enabled) for (const id of commands) app.commands.notifyCommandChanged(id);
    enabled = now;
  };
  /** @param {NotebookPanel} panel */
  const chatOf = (panel) => {
    // Two views of one notebook share its kernel connection, and so must share a chat.
    let chat = chats.get(panel.context);
    if (!chat) {
      chat = new Chat(panel);
      chats.set(panel.context, chat);
      chat.changed.connect(reflect);
      suggestions.follow(chat);
    }
    return chat;
  };
  /** @param {NotebookPanel} panel */
  const adopt = (panel) => {
    const [chat, { context }] = [chatOf(panel), panel];
    markDeadPanels(panel);
    panel.disposed.connect(() => {
      const other = tracker.find((view) => view.context === context && !view.isDisposed);
      if (!other) {
        chats.delete(context);
        chat.dispose();
      } else if (chat.panel === panel) {
        chat.panel = other;
      }
      follow();
    });
  };
  const follow = () => {
    const panel = tracker.currentWidget;
    sidebar.chat = panel && !panel.isDisposed ? Object.assign(chatOf(panel), { panel }) : null;
    reflect();
  };
  tracker.forEach(adopt);
  tracker.widgetAdded.connect((_, panel) => adopt(panel));
  tracker.currentChanged.connect(follow);
  tracker.activeCellChanged.connect(reflect);
  follow();

  app.shell.add(sidebar, "right", { rank: 50 });
  restorer?.add(sidebar, sidebar.id);
  statusBar?.registerStatusItem(ID, { item: status, align: "right", rank: 1_000, priority: 10 });
  for (const command of commands) palette?.addItem({ command, category: "Seshat" });

  /** @type {import("@jupyterlab/settingregistry").ISettingRegistry.ISettings | undefined} */
  let settings;
  registry?.load(ID).then((loaded) => {
    settings = loaded;
  }, console.warn);
  offerFixes(
    (content) =>
      settings?.composite.fixButton !== false &&
      [...chats.values()].some(
        ({ panel, link }) => panel.model === content.model && link.status !== "not Python",
      ),
    () => app.commands.execute("seshat:fix-cell"),
  );
}

export default [
  {
    id: ID,
    description: "A chat with the agent in the notebook's kernel.",
    autoStart: true,
    requires: [notebook.INotebookTracker],
    optional: [
      application.ILayoutRestorer,
      apputils.ICommandPalette,
      codemirror.IEditorLanguageRegistry,
      settingregistry.ISettingRegistry,
      statusbar.IStatusBar,
      completer.ICompletionProviderManager,
    ],
    activate,
  },
];
