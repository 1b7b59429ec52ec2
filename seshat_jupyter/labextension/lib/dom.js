// Building elements. Text only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} properties A name with a dash in it is an attribute.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") node.setAttribute(name, value);
    else Object.assign(node, { [name]: value });
  }
  return fill(node, ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return parent;
}

/**
 * @param {string} name The class, after `seshat-`.
 * @param {Child[]} children
 */
export function box(name, ...children) {
  return element("div", { className: `seshat-${name}` }, ...children);
}

/** @param {string} text A sentence of ours. What it has in backticks is set as code. */
export function prose(text) {
  const parts = text.split(/(?<![\w`])`([^`\n]+)`(?![\w`])/);
  return parts.map((part, n) =>
    n % 2 ? element("code", { className: "seshat-quoted" }, part) : part,
  );
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {"accept" | "warn" | "plain"} look
 */
export function button(label, onclick, look = "plain") {
  const className = `jp-mod-styled jp-mod-${look} seshat-button`;
  return element("button", { type: "button", className, onclick }, label);
}

/** @param {Record<string, any>} properties */
export function input(properties) {
  return element("input", { className: "jp-mod-styled", autocomplete: "off", ...properties });
}

/**
 * @param {[string, string][]} options Values and their labels.
 * @param {string} value
 */
export function select(options, value) {
  const choices = options.map(([value, label]) => element("option", { value }, label));
  return Object.assign(element("select", { className: "seshat-select" }, ...choices), { value });
}

let ids = 0;

export function newId() {
  return `seshat-${++ids}`;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export function field(label, control, help) {
  control.id = newId();
  const hint = help && element("div", { className: "seshat-hint", id: newId() }, help);
  if (hint) control.setAttribute("aria-describedby", hint.id);
  return box("field", element("label", { htmlFor: control.id }, label), control, hint);
}

/** A line for the error of whatever the person has just tried. */
export function problemLine() {
  const node = element("div", { className: "seshat-problem", role: "alert" });
  /** @param {() => Promise<unknown>} work */
  const attempt = async (work) => {
    node.textContent = "";
    try {
      await work();
    } catch (error) {
      fill(node, ...prose(messageOf(error)));
    }
  };
  return { node, attempt };
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

export function newTicket() {
  // randomUUID is missing on a server without HTTPS.
  return crypto.getRandomValues(new Uint32Array(3)).join("-");
}

/**
 * By its second click, the same place may do something else, such as redo.
 * @template {HTMLElement} T
 * @param {T} node
 */
export function onceOnDoubleClick(node) {
  for (const type of /** @type {const} */ (["mousedown", "click"])) {
    node.addEventListener(type, (e) => e.detail > 1 && e.stopImmediatePropagation(), true);
  }
  return node;
}
