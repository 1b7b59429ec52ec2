// Markdown, code and outputs, through JupyterLab's renderers. Nothing here is trusted.

import { element } from "./dom.js";
import { lumino, rendermime } from "./jupyter.js";

/** @import { IEditorLanguageRegistry } from "@jupyterlab/codemirror" */
/** @import { IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime" */

const CODE =
  /(?<fence>^ {0,3}(?<mark>`{3,}|~{3,})[^\n]*\n[\s\S]*?(?:^ {0,3}\k<mark>|(?![\s\S])))|(?<span>(?<ticks>`+)[^`\n](?:[^\n]*?[^`\n])?\k<ticks>(?!`))/;
// As Pandoc has it: no space inside either dollar and no digit after, so prices are not formulas.
const MATH = /\$\$[\s\S]+?\$\$|\$(?!\s)[^$\n]*[^$\s\\]\$(?!\d)/;
const LOOSE = /(?<loose>\\?\$)/;
const TAG = /<(?!https?:\/\/[^\s<>]+>)(?=[A-Za-z/!?])/g;
// The parser gets these in place of the real characters, so it cannot find a tag anywhere.
const [LESS_THAN, DOLLAR] = ["\ue000", "\ue001"];
const PARTS = new RegExp([CODE, MATH, LOOSE].map((part) => part.source).join("|"), "gm");
const FETCHING = "img, picture, video, audio, source, track, iframe, object, embed, link";
// Mermaid loads a diagram's images, and these commands of TeX can carry a style with an address.
const DIAGRAM = /(```|~~~)[^\S\n]*mermaid/gi;
const STYLING =
  /\\(style|class|cssId|href|bbox|unicode|mmlToken|require|[gex]?def|let|(re)?new(command|environment)|Declare[a-zA-Z]+)(?![a-zA-Z])/;
const SHOWN = /^(text\/(plain|html|markdown|latex)|image\/|application\/(json|vnd\.jupyter\.))/;
const LONGEST_HIGHLIGHTED = 20_000;

export class Renderer {
  #registry;
  #languages;

  /**
   * @param {IRenderMimeRegistry} registry
   * @param {IEditorLanguageRegistry | null} languages
   */
  constructor(registry, languages) {
    const { sanitizer, markdownParser, latexTypesetter } = registry;
    /** @type {IRenderMime.ISanitizer} */
    const strict = { sanitize: (dirty, options) => inert(sanitizer.sanitize(dirty, options)) };
    this.#registry = registry.clone({
      sanitizer: strict,
      markdownParser: markdownParser
        ? { render: (source) => parseAsText(markdownParser, source) }
        : undefined,
      latexTypesetter: {
        typeset: (node) =>
          STYLING.test(node.textContent ?? "") ? undefined : latexTypesetter?.typeset(node),
      },
    });
    this.#languages = languages;
  }

  /**
   * A widget, and the function that gives it its text.
   * @param {(html: string) => string} [finish] Changes the sanitised HTML before it is typeset.
   */
  markdown(finish) {
    const { sanitizer } = this.#registry;
    /** @type {IRenderMime.ISanitizer | undefined} */
    const finishing = finish && { sanitize: (...given) => finish(sanitizer.sanitize(...given)) };
    const registry = finishing ? this.#registry.clone({ sanitizer: finishing }) : this.#registry;
    const widget = registry.createRenderer("text/markdown");
    /** @param {string} text */
    const show = (text) => {
      const data = { "text/markdown": withPrices(text) };
      return widget.renderModel(this.#registry.createModel({ data, trusted: false }));
    };
    return { widget, show };
  }

  /** @param {any} value One output of a cell. */
  output(value) {
    const model = new rendermime.OutputModel({ value, trusted: false });
    const known = Object.entries(model.data).filter(([type]) => SHOWN.test(type));
    const type = this.#registry.preferredMimeType(Object.fromEntries(known), "ensure");
    if (!type) return new lumino.Widget();
    const sound = /<audio[^>]* src="(data:audio\/[\w.+-]+;base64,[\w+/=]+)"/.exec(
      String(model.data["text/html"]),
    );
    if (sound)
      return new lumino.Widget({ node: element("audio", { controls: true, src: sound[1] }) });
    const widget = this.#registry.createRenderer(type);
    widget.node.dataset.mimeType = type;
    widget.renderModel(model).catch(() => {
      widget.node.textContent = String(model.data["text/plain"] ?? "");
    });
    return widget;
  }

  /**
   * @param {string} text
   * @param {string} language
   */
  code(text, language) {
    const node = element("pre", { className: "seshat-code" }, text);
    const known = this.#languages?.findBest(language, false);
    if (language === "diff") {
      node.replaceChildren(...text.split("\n").map(diffLine));
    } else if (known && text.length < LONGEST_HIGHLIGHTED) {
      const coloured = element("code");
      this.#languages?.highlight(text, known, coloured).then(
        // What is approved must be exactly what is shown.
        () => coloured.textContent === text && node.replaceChildren(coloured),
        () => {},
      );
    }
    return node;
  }
}

/**
 * @param {string} line
 * @param {number} index
 * @param {string[]} lines
 */
function diffLine(line, index, lines) {
  // A removed SQL comment also starts with three dashes, so only a whole header counts.
  const headerAt = (/** @type {number} */ at) =>
    ["--- ", "+++ ", "@@"].every((start, n) => lines[at + n]?.startsWith(start));
  const heading = line.startsWith("@@") || headerAt(index) || headerAt(index - 1);
  const kind = heading ? "heading" : ({ "+": "added", "-": "removed" }[line[0]] ?? "same");
  return element("span", { className: `seshat-line seshat-${kind}` }, `${line}\n`);
}

/** Mark the dollar signs that begin no formula. */
function withPrices(/** @type {string} */ markdown) {
  return markdown.replace(PARTS, (match, ...rest) => (rest.at(-1).loose ? DOLLAR : match));
}

/**
 * Turn Markdown into HTML in which tags and diagrams show as they were written.
 * @param {IRenderMime.IMarkdownParser} parser
 * @param {string} markdown
 */
async function parseAsText(parser, markdown) {
  const html = await parser.render(markdown.replace(DIAGRAM, "$1text").replace(TAG, LESS_THAN));
  // MathJax pairs dollars only within one text node.
  return html.replaceAll(LESS_THAN, "&lt;").replaceAll(DOLLAR, "<span>&#36;</span>");
}

/** Remove from sanitised HTML whatever would fetch an address or run a command. */
function inert(/** @type {string} */ html) {
  const template = element("template", { innerHTML: html });
  for (const node of template.content.querySelectorAll("*")) {
    const embedded = node.matches("img") && node.getAttribute("src")?.startsWith("data:image/");
    if (node.matches(FETCHING) && !embedded) {
      node.replaceWith(`[${node.getAttribute("alt") || node.localName}]`);
    }
    for (const { name, value } of [...node.attributes]) {
      const fetches = ["background", "srcset"].includes(name) || (name === "src" && !embedded);
      if (
        fetches ||
        name.startsWith("data-command") ||
        (name === "style" && /url|image|\\/i.test(value))
      )
        node.removeAttribute(name);
    }
  }
  // Typesetting runs later, when a streamed answer may have grown, so the text itself is disarmed.
  const texts = document.createNodeIterator(template.content, NodeFilter.SHOW_TEXT);
  const styling = [];
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    if (STYLING.test(text.textContent ?? "")) styling.push(/** @type {Text} */ (text));
  }
  for (const text of styling) {
    text.replaceWith(...text.data.split(/([$\\])/).map((part) => element("span", {}, part)));
  }
  return template.innerHTML;
}
