"""Shows a turn, and asks the person, with nothing but print and input."""

import re
import sys
from collections.abc import Callable
from typing import TextIO, TypeVar

from seshat_jupyter.core import events
from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question, Scope
from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.results import CallRecord
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.views import cards, turn_status
from seshat_jupyter.views.boards import row_line
from seshat_jupyter.views.card_html import draw_ask, draw_card, draw_changes
from seshat_jupyter.views.html import Bundle

T = TypeVar("T")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SCOPES: dict[str, Scope] = {
    "y": "once", "yes": "once", "once": "once",
    "t": "turn", "turn": "turn",
    "s": "session", "session": "session",
}  # fmt: skip


class TerminalView:
    """An event listener. The answer goes to `out`, and everything else to `log`.

    A program that reads `out` gets each reply once it stands, as one may be taken back.
    """

    def __init__(
        self, *, shows_code_output: bool, out: TextIO | None = None, log: TextIO | None = None
    ) -> None:
        self._seen: cards.Seen = "output" if shows_code_output else "nothing"
        self._out = out or sys.stdout
        self._log = log or self._out
        self._streams = self._out is self._log or self._out.isatty()
        self._chunks: list[str] = []
        self._open_line: TextIO | None = None
        self._announced: dict[str, str] = {}
        self._boards: dict[str, set[tuple[str, str]]] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TextChunk(text):
                self._chunks.append(text)
                if self._streams:
                    self._write(self._out, text)
            case events.ReplyEnded(text):
                self._end_reply(text)
            case events.Output(text, asset):
                self._write(self._out, f"{text if asset is None else asset}\n")
            case events.Retrying():
                self._chunks.clear()
                self._say(turn_status.retrying(event))
            case events.Notice(text):
                self._say(text)
            case events.TurnEnded(response):
                self._end_reply("".join(self._chunks))
                if footer := turn_status.footer(response):
                    self._say(footer)
            case _:
                self._show_work(event)

    def _end_reply(self, text: str) -> None:
        streamed = "".join(self._chunks) if self._streams else ""
        if "".join(text.split()) not in "".join(streamed.split()):
            self._end_line()
            self._write(self._out, text)
        self._chunks.clear()
        self._end_line()

    def _show_work(self, event: events.Event) -> None:
        match event:
            case events.Progress():
                self._progress(event)
            case events.BoardChanged(board):
                self._board(board)
            case events.ToolProgress(_, text):
                self._write(self._log, text)
            case events.ToolStarted(call, preview) if self._announced.get(call.id) != preview.text:
                self.add(draw_card(cards.card(call.name, preview, "running")))
            case events.ToolEnded(record):
                self._result(record)

    def add(self, content: Bundle) -> None:
        self._say(content["text/plain"])

    def announce(self, request: ApprovalRequest) -> None:
        self._announced = {request.call_id: request.preview.text}
        self.add(draw_ask(request))

    def _board(self, board: Board) -> None:
        """A terminal cannot redraw, so it gets the rows whose state is new."""
        earlier = self._boards.get(board.name, set())
        self._boards[board.name] = {(row.text, row.status) for row in board.rows}
        for row in board.rows:
            if (row.text, row.status) not in earlier:
                self._say(row_line(row))

    def _result(self, record: CallRecord) -> None:
        """Nothing folds here, and the card was printed when the call began."""
        ended = cards.finished(record, self._seen)
        if text := ended.outcome.text if ended.outcome else ended.card.result:
            self._say(text)
        if ended.changes:
            self.add(draw_changes(ended.changes))

    def _progress(self, event: events.Progress) -> None:
        text = cards.meter(event).text
        if self._log.isatty():
            self._log.write("\r\x1b[K")
            self._write(self._log, text + "\n" * event.finished)
        elif event.finished or event.label not in self._announced:
            self._announced[event.label] = text
            self._say(text)

    def _say(self, text: str) -> None:
        self._end_line()
        self._write(self._log, text + "\n")

    def _end_line(self) -> None:
        if self._open_line:
            self._write(self._open_line, "\n")

    def _write(self, stream: TextIO, text: str) -> None:
        # Escape sequences in a model's text could redraw the terminal.
        stream.write(_CONTROL.sub("", replace_surrogates(text)))
        stream.flush()
        self._open_line = None if text.endswith("\n") else stream


class TerminalPerson:
    """Asks on the terminal, if there is one, and keeps its questions out of stdout."""

    def __init__(self, view: TerminalView) -> None:
        self._view = view

    def approve(self, request: ApprovalRequest) -> Decision | None:
        if not sys.stdin.isatty():
            return None
        self._view.announce(request)
        return typed(lambda: type_decision(request, _read))

    def ask(self, question: Question) -> str | None:
        if not sys.stdin.isatty():
            return None
        self._view.add(draw_ask(question))
        return typed(lambda: type_answer(question, _read))


def _read(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return input()


def typed(ask: Callable[[], T]) -> T | None:
    """The end of input means that nobody is there."""
    try:
        return ask()
    except EOFError:
        return None


def type_decision(request: ApprovalRequest, read: Callable[[str], str]) -> Decision:
    """Ask for a decision on a call that was just shown. Only a clear yes allows it."""
    from seshat_jupyter.views.ask_cards import approval_card, edited_arguments

    shown = approval_card(request)
    wider = "".join(f"[{yes.scope[0]}] this {yes.scope}, " for yes in shown.wider)
    edit = "[e] edit, " * (shown.editable is not None)
    subject = _CONTROL.sub("", request.target) or request.tool
    prompt = f"{shown.wider_note}\nAllow {subject}? [y] once, {wider}{edit}[n] no: ".lstrip()
    while True:
        word, _, reason = read(prompt).strip().partition(" ")
        word = word.lower().rstrip(",.:")
        if word in _SCOPES and not reason:
            return Decision(True, _SCOPES[word])
        if word in ("", "n", "no"):
            return Decision(False, reason=reason.strip())
        if word not in ("e", "edit") or not edit:
            prompt = f"Type y, t, s{', e' * bool(edit)} or n. A reason may follow n: "
        elif text := "\n".join(iter(lambda: read("Run instead (an empty line ends): "), "")):
            try:
                return Decision(True, "once", edited_arguments(request, text))
            except ConfigError as error:
                print(error)


def type_answer(question: Question, read: Callable[[str], str]) -> str:
    """Ask a question that was just shown. A choice goes by its number or its first letters."""
    from seshat_jupyter.views.ask_cards import question_card

    listed = ", ".join(f"[{n}] {choice}" for n, choice in enumerate(question.choices, 1))
    own = ", or your own answer" if question.free_text and listed else ""
    while True:
        said = read(_CONTROL.sub("", f"{listed or 'Your answer'}{own}: ")).strip()
        matches = [
            choice
            for number, choice in enumerate(question.choices, 1)
            if said == str(number)
            or (not question.free_text and choice.lower().startswith(said.lower()))
        ]
        matches = [choice for choice in matches if choice.lower() == said.lower()] or matches
        if said and len(matches) == 1:
            return matches[0]
        if question_card(question).free:
            return said
