// One notebook's line to its kernel. The other end is kernel/link.py.

import { CellCopies } from "./cell-copies.js";
import { messageOf, newTicket } from "./dom.js";
import { Editor } from "./editor.js";
import { apputils, coreutils, services, signaling } from "./jupyter.js";

/** @import { NotebookPanel } from "@jupyterlab/notebook" */
/** @import { KernelMessage } from "@jupyterlab/services" */
/** @import { Action, Status } from "./types" */

const COMM = "seshat-sidebar";
const PROTOCOL = 2;
const NUDGE_MILLISECONDS = 1_000;
const PART_LENGTH = 1_000_000;
const SHELL = '__import__("IPython").get_ipython()';
const LOAD = `__import__("importlib").invalidate_caches()
${SHELL}.extension_manager.load_extension("seshat_jupyter")`;
const ACT = `${SHELL}._seshat_extension.act()`;
const UNSEEN = { silent: true, store_history: false, stop_on_error: false };

export class Link {
  /** @type {Status} */
  status = "connecting";
  problem = "";
  /** Whether to load the extension into a kernel that lacks it. */
  wanted = false;
  /** @type {import("@lumino/signaling").Signal<Link, any>} */
  heard = new signaling.Signal(this);
  /** @type {Map<string, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  #attempt = 0;
  /** The id that the kernel's process signs its messages with. */
  #process = "";
  #context;
  #editor;

  /** @param {() => NotebookPanel} view */
  constructor(view) {
    this.#context = view().context;
    this.#editor = new Editor(view);
    this.copies = new CellCopies(this.#context, (data) => this.#send({ type: "copies", ...data }));
    const session = this.#context.sessionContext;
    session.iopubMessage.connect((_, message) => this.#receive(message), this);
    session.kernelChanged.connect((_, { oldValue }) => {
      if (oldValue) this.copies.startOver();
      this.#startOver();
    }, this);
    session.statusChanged.connect((_, status) => this.#onKernelStatus(status), this);
    session.connectionStatusChanged.connect((_, status) => {
      if (status === "connected") void this.attach();
      else if (this.status === "ready") this.#drop("offline");
    }, this);
    this.#context.pathChanged.connect(() => this.status === "ready" && this.#introduce(), this);
    window.addEventListener("pagehide", this.#leave);
    void session.ready.then(() => this.attach());
    void this.attach();
  }

  get kernel() {
    return this.#context.sessionContext.session?.kernel ?? null;
  }

  dispose() {
    window.clearTimeout(this.#nudging);
    this.copies.dispose();
    this.#leave();
    window.removeEventListener("pagehide", this.#leave);
    signaling.Signal.clearData(this);
    this.#drop("no kernel");
  }

  /** Find the extension in the kernel. A busy kernel that has it answers with `ready` at once. */
  async attach() {
    const attempt = ++this.#attempt;
    const { kernel } = this;
    if (!kernel) return this.#set(this.status === "dead" ? "dead" : "no kernel");
    if (this.status !== "ready") this.#set("connecting");
    try {
      const language = (await kernel.spec)?.language ?? (await kernel.info).language_info.name;
      if (attempt !== this.#attempt) return;
      if (!/python/i.test(language)) return this.#set("not Python");
      let found = await this.probe();
      if (attempt !== this.#attempt) return;
      if (!found && !this.wanted) return this.#set("asleep");
      found ||= await this.#load();
      if (attempt === this.#attempt && found) this.#introduce();
    } catch {
      // The kernel went away meanwhile, and its own signal says so.
    }
  }

  /** Resolves once the kernel has dealt with all that was sent before. */
  async probe() {
    const reply = await this.kernel?.requestCommInfo({ target_name: COMM });
    return reply?.content.status === "ok" && COMM in reply.content.comms;
  }

  /**
   * @param {string} method
   * @param {object} given
   * @returns {Promise<any>}
   */
  request(method, given = {}) {
    return new Promise((resolve, reject) => {
      if (this.status !== "ready") throw new Error("The kernel is not connected.");
      const id = newTicket();
      this.#waiting.set(id, { resolve, reject });
      this.#send({ type: "request", protocol: PROTOCOL, id, method, arguments: given });
    });
  }

  /** @param {Action} action Resolves when the kernel is done with it, whether it ran or not. */
  async act(action) {
    const metadata = /** @type {any} */ ({ seshat: action });
    const future = this.kernel?.requestExecute({ code: ACT, ...UNSEEN }, true, metadata);
    if (!future) throw new Error("The kernel is not connected.");
    future.onStdin = async (request) => {
      const { prompt, password } = /** @type {any} */ (request.content);
      const { getPassword, getText } = apputils.InputDialog;
      const typed = await (password ? getPassword : getText)({ title: "Input", label: prompt });
      if (future.isDisposed) return;
      if (typed.value === null) return this.kernel?.interrupt(); // Cancel is no empty answer.
      future.sendInputReply(
        { status: "ok", value: typed.value },
        /** @type {any} */ (request.header),
      );
    };
    const { content } = await future.done;
    if (content.status === "error" && content.ename !== "KeyboardInterrupt") {
      throw new Error(`${content.ename}: ${content.evalue}`);
    }
  }

  /** @returns {Promise<boolean>} */
  async #load() {
    const request = { code: LOAD, ...UNSEEN, allow_stdin: false };
    const content = (await this.kernel?.requestExecute(request).done)?.content;
    if (content?.status === "error") {
      const missing =
        content.ename === "ModuleNotFoundError" && /\bseshat_jupyter(?![.\w])/.test(content.evalue);
      this.#set(missing ? "missing" : "failed", `${content.ename}: ${content.evalue}`);
      return false;
    }
    // A cell that failed ahead of it in the queue takes the request with it.
    if (content?.status !== "ok") return !!content && this.#load();
    if (await this.probe()) return true;
    this.#set("failed", "The sidebar needs a kernel that runs on ipykernel.");
    return false;
  }

  #introduce() {
    this.#sayHere();
    this.copies.introduce();
    this.#set("ready");
    this.heard.emit({ type: "attached" });
  }

  #sayHere() {
    const root = coreutils.PageConfig.getOption("serverRoot");
    const cells = [...(this.#context.model?.cells ?? [])].slice(0, 100).map((cell) => cell.id);
    this.#send({ type: "here", path: this.#context.localPath, root, cells });
  }

  #leave = () => {
    this.copies.sendNotes();
    if (this.status === "ready") this.#send({ type: "gone" });
  };

  /** @param {string} status */
  #onKernelStatus(status) {
    if (status === "restarting" || status === "autorestarting") {
      this.#attempt++;
      this.copies.startOver();
      this.#drop("connecting");
      this.heard.emit({ type: "restarted", died: status === "autorestarting" });
      this.#restarting = true;
      this.#nudge();
    } else if (status === "dead") {
      this.#drop("dead");
    } else if (status === "idle") {
      this.#endRestart();
    }
  }

  #endRestart() {
    if (!this.#restarting) return;
    this.#restarting = false;
    void this.attach();
  }

  #restarting = false;
  #nudging = 0;

  /** A new kernel's first statuses can be lost, and a reply counts only with its status. */
  #nudge() {
    window.clearTimeout(this.#nudging);
    this.#nudging = window.setTimeout(() => {
      const { kernel } = this;
      if (!this.#restarting || !kernel || kernel.isDisposed || kernel.status === "dead") return;
      if (kernel.connectionStatus === "connected" && kernel.status !== "busy") {
        this.probe()
          .then(() => this.#endRestart())
          .catch(() => {});
      }
      this.#nudge();
    }, NUDGE_MILLISECONDS);
  }

  #startOver() {
    this.#drop(this.kernel || this.status !== "dead" ? "connecting" : "dead");
    void this.attach();
  }

  /** @param {Status} status */
  #drop(status) {
    this.#process = "";
    for (const { reject } of this.#waiting.values()) reject(new Error("The kernel went away."));
    this.#waiting.clear();
    this.#set(status);
  }

  /** @param {Status} status */
  #set(status, problem = "") {
    Object.assign(this, { status, problem });
    this.heard.emit({ type: "status" });
  }

  /**
   * Nothing else tells this page of a restart that another page asked for.
   * @param {KernelMessage.IMessage} message
   */
  #isFromNewProcess({ header, content }) {
    const { execution_state: state } = /** @type {any} */ (content);
    const fromKernel = header.msg_type === "status" && ["starting", "busy", "idle"].includes(state);
    return fromKernel && !!this.#process && header.session !== this.#process;
  }

  /** @param {KernelMessage.IMessage} message */
  #receive(message) {
    const { comm_id: comm, data } = /** @type {any} */ (message.content);
    if (this.#isFromNewProcess(message)) {
      this.heard.emit({ type: "restarted", died: false });
      this.copies.startOver();
      this.#startOver();
    }
    this.copies.follow(message);
    if (comm !== COMM || message.header.msg_type !== "comm_msg") return;
    this.#process = message.header.session;
    if (data.type === "ready") this.#introduce();
    else if (data.type === "roll") this.#sayHere();
    else if (data.type === "left") this.copies.onDeparture();
    else if ("tab" in data) this.#serve(data);
    else if (data.type !== "reply") this.heard.emit(data);
    else if ("error" in data) this.#waiting.get(data.id)?.reject(new Error(data.error));
    else this.#waiting.get(data.id)?.resolve(data.result);
    if (data.type === "reply") this.#waiting.delete(data.id);
  }

  /** @param {{type: string, tab: string, id: number, method: keyof Editor, arguments: any}} news */
  #serve(news) {
    const { type, tab, id, method, arguments: given } = news;
    if (tab !== this.kernel?.clientId) {
      if (method === "rewrite") this.#editor.followRewrite(given);
      return;
    }
    if (type !== "call") return this.copies.hear(news);
    try {
      const result = this.#editor[method](given);
      if (method === "land") this.copies.hold(given.cells);
      this.copies.sendNotes();
      this.#send({ type: "reply", id, result });
    } catch (error) {
      this.#send({ type: "reply", id, error: messageOf(error) });
    }
  }

  /** @param {object} data */
  #send(data) {
    const whole = JSON.stringify(data);
    if (whole.length <= PART_LENGTH) return this.#post(data);
    for (let start = 0, end = 0; end < whole.length; start = end) {
      end = start + PART_LENGTH;
      if (/[\udc00-\udfff]/.test(whole[end] ?? "")) end++; // Not in the middle of a character.
      this.#post({ type: "part", text: whole.slice(start, end), last: end >= whole.length });
    }
  }

  /** @param {any} data */
  #post(data) {
    const { kernel } = this;
    if (!kernel || kernel.isDisposed || kernel.status === "dead") return;
    const message = services.KernelMessage.createMessage({
      msgType: "comm_msg",
      channel: "shell",
      session: kernel.clientId,
      username: kernel.username,
      content: { comm_id: COMM, data },
    });
    // A busy kernel sends no status for it, so nothing may wait for one.
    kernel.sendShellMessage(/** @type {any} */ (message), false, false).dispose();
  }
}
