// The forms for an approval and for a question.

import { box, button, element, fill, input, problemLine } from "./dom.js";
import { cardHeading } from "./items.js";

/** @import { Chat } from "./chat.js" */
/** @import { Renderer } from "./render.js" */
/** @import { Approval, Question } from "./types" */

/**
 * @param {Approval | Question} ask
 * @param {Chat} chat
 * @param {Renderer} renderer
 */
export function askForm(ask, chat, renderer) {
  const problem = problemLine();
  /** @param {object} given */
  const answer = (given) => {
    chat.link.copies.claim(); // If the tab that ran the cell has closed, the person is here now.
    return problem.attempt(() => chat.link.request("answer", { id: ask.id, ...given }));
  };
  const label = ask.kind === "question" ? "Question" : `Approval for ${ask.card.name}`;
  const parts = ask.kind === "question" ? question(ask, answer) : approval(ask, answer, renderer);
  const properties = { className: "seshat-ask", role: "group", "aria-label": label, tabIndex: -1 };
  const form = element("div", properties, ...parts, problem.node);
  // The second half of a double click would answer the next form, which nobody has read.
  form.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
  return form;
}

/**
 * @param {Approval} ask
 * @param {(given: object) => unknown} answer
 * @param {Renderer} renderer
 */
function approval(ask, answer, renderer) {
  const { card } = ask;
  const shown = Object.assign(renderer.code(card.code, card.language), {
    tabIndex: 0,
    hidden: !card.code,
  });
  const allow = (/** @type {string} */ scope) => () => answer({ allow: true, scope });
  const deny = () => answer({ allow: false, reason: reason.value });
  const reason = onEnter(
    input({ placeholder: "Why not (optional)", "aria-label": "Why not" }),
    deny,
  );
  const editable = ask.editable ?? "";
  const edited = element("textarea", {
    className: "seshat-code",
    value: editable,
    rows: Math.min(editable.split("\n").length + 1, 14),
    spellcheck: false,
    "aria-label": "What to run instead",
  });
  const body = box("choice");
  const edit = button("Edit", () => {
    const run = button(
      ask.yes_edited,
      () => answer({ allow: true, edited: edited.value }),
      "accept",
    );
    fill(
      body,
      edited,
      box(
        "answers",
        box(
          "row",
          run,
          button("Back", () => choose().focus()),
        ),
      ),
    );
    edited.focus();
  });
  const choose = () => {
    const wider = ask.wider.map(({ scope, label, short, tip }) =>
      Object.assign(button(short, allow(scope)), { ariaLabel: label, title: tip }),
    );
    const yes = button(ask.yes, allow("once"), "accept");
    fill(
      body,
      shown,
      ask.wider_note && box("hint", ask.wider_note),
      box(
        "answers",
        box("row", yes, ...wider, ask.editable !== null && edit),
        box("row", button(ask.no, deny), reason),
      ),
    );
    return edit;
  };
  choose();
  // The answers may cover the rest of it.
  const lines = card.code.trimEnd().split("\n").length;
  const length = lines > 3 && element("span", { className: "seshat-hint" }, `${lines} lines`);
  return [
    box("heading", ...cardHeading(card), length),
    card.detail && box("warning", card.detail),
    body,
  ];
}

/**
 * @param {Question} ask
 * @param {(given: object) => unknown} answer
 */
function question(ask, answer) {
  const send = () => answer({ text: typed.value });
  const typed = onEnter(input({ placeholder: "Your answer", "aria-label": "Your answer" }), send);
  return [
    box("heading", ask.text),
    ask.choices.length > 0 &&
      box("row", ...ask.choices.map((text) => button(text, () => answer({ text })))),
    ask.free && box("row", typed, button("Answer", send, "accept")),
  ];
}

/**
 * @param {HTMLInputElement} field
 * @param {() => unknown} act
 */
function onEnter(field, act) {
  field.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && !event.isComposing && act(),
  );
  return field;
}
