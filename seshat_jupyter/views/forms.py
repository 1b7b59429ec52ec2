"""Widgets that wait for one answer from the person. Their callbacks only record it."""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import ipywidgets as widgets

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.views.ask_cards import approval_card, edited_arguments, question_card
from seshat_jupyter.views.card_html import draw_ask, draw_card
from seshat_jupyter.views.html import RED, Bundle, coloured, note
from seshat_jupyter.views.widgets import button, family, row, with_fallback

T = TypeVar("T")

_STYLE = (
    "<style>.seshat-editor textarea{font-family:var(--jp-code-font-family,monospace)}"
    ".seshat-form button.jupyter-button:focus-visible:enabled{outline-offset:0;"
    "outline:2px solid var(--jp-ui-font-color0,CanvasText)}</style>"
)

# A page may still write to a form that has closed. The warning about that would land in the cell.
_closed: deque[tuple[str]] = deque(maxlen=1_000)
logging.getLogger("Comm").addFilter(lambda record: record.args not in _closed)


class Form(Generic[T]):
    """Shows `heading` above some controls until `answer` is set."""

    def __init__(self, heading: Bundle, *controls: Any) -> None:
        self.answer: T | None = None
        self.on_answer: Callable[[T], None] = lambda answer: None
        self._heading = widgets.HTML(heading["text/html"] + _STYLE, layout={"margin": "0"})
        self.box = widgets.VBox([self._heading, *controls], _view_count=0).add_class("seshat-form")
        self.content = with_fallback(self.box, heading)
        self._parts = list(family(self.box))
        self.comm_ids = {part.model_id for part in self._parts}

    @property
    def on_screen(self) -> bool:
        return bool(self.box._view_count)

    def close(self) -> None:
        _closed.extend((id,) for id in self.comm_ids)
        for part in self._parts:
            part.close()

    def _settle(self, answer: T) -> None:
        if self.answer is None:
            self.answer = answer
            self.on_answer(answer)


class ApprovalForm(Form[Decision]):
    def __init__(self, request: ApprovalRequest) -> None:
        self._request = request
        shown = approval_card(request)
        # A text field sends its value on losing focus, so just before the click that follows.
        editable = shown.editable or ""
        self._editor = widgets.Textarea(
            editable,
            rows=min(editable.count("\n") + 3, 25),
            continuous_update=False,
            layout={"width": "auto"},
        ).add_class("seshat-editor")
        self._problem = widgets.HTML()
        self._reason = widgets.Text(
            placeholder="Why not, or what to do instead (optional)",
            continuous_update=False,
            layout={"flex": "1 1 16em", "max_width": "32em"},
        )
        allow = partial(Decision, True)
        wider = [
            button(yes.label, partial(self._settle, allow(yes.scope)), tip=yes.tip)
            for yes in shown.wider
        ]
        if shown.editable is not None:
            tip = "Edit it, then run it"
            wider.append(button("Edit", lambda: self._switch(editing=True), tip=tip))
        said = f'<div style="line-height:1.4">{note(shown.wider_note)["text/html"]}</div>'
        left_out = [widgets.HTML(said)] if shown.wider_note else []
        self._choices = widgets.VBox([
            row(button(shown.yes, lambda: self._settle(allow("once")), primary=True), *wider),
            row(button(shown.no, self._deny), self._reason, _on_enter(self._reason, self._deny)),
            *left_out,
        ])  # fmt: skip
        self._editing = widgets.VBox([
            self._editor,
            row(
                button(shown.yes_edited, self._run_edited, primary=True),
                button("Back", lambda: self._switch(editing=False)),
                self._problem,
            ),
        ], layout={"display": "none"})  # fmt: skip
        super().__init__(draw_card(shown.card), self._choices, self._editing)

    def _switch(self, editing: bool) -> None:
        self._choices.layout.display = "none" if editing else None
        self._editing.layout.display = None if editing else "none"
        if editing and hasattr(self._editor, "focus"):  # ipywidgets 7 cannot.
            self._editor.focus()

    def _deny(self) -> None:
        self._settle(Decision(False, reason=self._reason.value.strip()))

    def _run_edited(self) -> None:
        try:
            self._settle(
                Decision(True, "once", edited_arguments(self._request, self._editor.value))
            )
        except ConfigError as error:
            self._problem.value = coloured(str(error), RED)


class QuestionForm(Form[str]):
    def __init__(self, question: Question) -> None:
        shown = question_card(question)
        controls = [row(*(button(c, partial(self._settle, c)) for c in shown.choices))]
        if shown.free:
            field = widgets.Text(placeholder="Your answer", continuous_update=False)

            def send() -> None:
                self._settle(field.value)

            controls.append(row(field, button("Send", send), _on_enter(field, send)))
        super().__init__(draw_ask(question), *controls)


def _on_enter(field: Any, action: Callable[[], None]) -> Any:
    """Return a hidden widget to put beside the field.

    A page reports Enter before the text. So we take a view off the page, and act when it confirms
    that: by then it has sent the text too.
    """
    echo = widgets.HTML(_view_count=0)
    holder = widgets.Box([echo], layout={"display": "none"})

    def on_key(_: object, content: dict[str, Any], buffers: object) -> None:
        if content.get("event") == "submit" and holder.children:
            echo.observe(lambda _: action(), "_view_count")
            holder.children = ()

    field.on_msg(on_key)
    return holder


def form_for(asked: ApprovalRequest | Question) -> Form[Any]:
    return QuestionForm(asked) if isinstance(asked, Question) else ApprovalForm(asked)
