"""Shows a turn in a cell's output, as it happens."""

import time
from collections.abc import Sequence

from seshat_jupyter.core import events
from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.numbers import Number
from seshat_jupyter.core.results import CallRecord, Preview, Response
from seshat_jupyter.views import cards
from seshat_jupyter.views.boards import board_card
from seshat_jupyter.views.card_html import (
    draw_card,
    draw_changes,
    draw_meter,
    draw_outcome,
    draw_reasoning,
)
from seshat_jupyter.views.html import AMBER, GREY, Bundle, note
from seshat_jupyter.views.markdown import answer, last_break
from seshat_jupyter.views.screen import EMPTY, Screen, new_key

# A browser falls behind on faster or larger updates than these.
_REDRAW_SECONDS = 0.1
_BLOCK_CHARACTERS = 2_500
_CHARACTERS_PER_SECOND = 25_000


class CellView:
    """An event listener. Every output it leaves behind is plain HTML with a text fallback."""

    def __init__(self, screen: Screen, results_open: bool = False) -> None:
        self.board_keys: dict[str, str] = {}
        self.screen = screen
        self._results_open = results_open
        self._spare: list[str] = []  # Outputs at the very end that hold only a placeholder.
        self._keys: dict[str, str] = {}
        self._thinking: list[str] = []
        self._blocks: list[str] = []  # Keys of the reply being streamed; the last is still open.
        self._closed_text: list[str] = []
        self._open_text = ""
        self._chunks: list[str] = []
        self._running: dict[str, tuple[cards.Card, str]] = {}
        self._progressed: set[str] = set()
        self._next_redraw = 0.0

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.TextChunk(text):
                self._chunks.append(text)
            case events.ReasoningChunk(text):
                self._thinking.append(text)
            case events.RequestStarted():
                self._placeholder("Thinking…")
            case events.ReplyEnded(text, numbers):
                self._settle_reply(text, numbers)
            case events.Retrying():
                self._thinking.clear()
                self._settle_reply("")
                self._placeholder(cards.retrying(event))
            case events.Output(text, asset, numbers):
                self.add(answer(text, numbers) if asset is None else self.screen.render(asset))
            case events.Notice(text, level):
                self.add(note(text, AMBER if level == "warning" else GREY))
            case events.TurnEnded(response):
                self._end_turn(response)
            case _:
                self._show_work(event)

    def _show_work(self, event: events.Event) -> None:
        match event:
            case events.Progress(label):
                self.place(f"progress {label}", draw_meter(cards.meter(event)))
            case events.BoardChanged(board):
                self._show_board(board)
            case events.ToolStarted(call, preview):
                self._start_call(call, preview)
            case events.ToolProgress(call_id, text):
                self._add_live_output(call_id, text)
            case events.ToolEnded(record):
                self._end_call(record)

    def redraw(self) -> None:
        if time.monotonic() < self._next_redraw:
            return
        while self._progressed:
            card, output = self._running[call_id := self._progressed.pop()]
            self.place(call_id, draw_card(card.with_live_output(output)))
        if self._chunks:
            self._draw_chunks()
        pause = max(_REDRAW_SECONDS, len(self._open_text) / _CHARACTERS_PER_SECOND)
        self._next_redraw = time.monotonic() + pause

    def add(self, content: Bundle) -> str:
        reused = bool(self._spare)
        key = self._spare.pop(0) if reused else new_key()
        self.screen.draw(key, content, reused)
        return key

    def place(self, name: str, content: Bundle) -> None:
        """Draw in the output that goes by `name`, adding it the first time."""
        if key := self._keys.get(name):
            self.screen.draw(key, content, True)
        else:
            self._keys[name] = self.add(content)

    def _placeholder(self, text: str) -> None:
        self._spare.insert(0, self.add(note(text)))

    def _draw_chunks(self) -> None:
        self._open_text += "".join(self._chunks)
        self._chunks.clear()
        if not self._open_text.strip():
            return
        self._draw_thinking()
        if not self._blocks:
            self._blocks.append(self.add(answer(self._open_text)))
        elif len(self._open_text) > _BLOCK_CHARACTERS and (cut := last_break(self._open_text)):
            self._closed_text.append(self._open_text[:cut])
            self._open_text = self._open_text[cut:]
            self.screen.draw(self._blocks[-1], answer(self._closed_text[-1]), True)
            self._blocks.append(self.add(answer(self._open_text)))
        else:
            self.screen.draw(self._blocks[-1], answer(self._open_text), True)

    def _draw_thinking(self) -> None:
        if text := "".join(self._thinking).strip():
            self.add(draw_reasoning(text))
        self._thinking.clear()

    def _settle_reply(self, text: str, numbers: Sequence[Number] = ()) -> None:
        """Leave exactly `text` in place of whatever was streamed."""
        closed = "".join(self._closed_text)
        keep = len(self._closed_text) if text.startswith(closed) and not numbers else 0
        rest = text[len(closed) :] if keep else text
        for key in self._blocks[keep + 1 :] if rest.strip() else self._blocks[keep:]:
            self.screen.draw(key, EMPTY, True)
        self._spare += self._blocks[keep:]
        if not self._blocks:
            self._draw_thinking()
        if rest.strip():
            self.add(answer(rest, numbers))
        self._blocks, self._closed_text, self._open_text = [], [], ""
        self._chunks.clear()
        self._thinking.clear()

    def _show_board(self, board: Board) -> None:
        if board.rows or board.name in self.board_keys:
            self.place(f"board {board.name}", board_card(board))
            self.board_keys[board.name] = self._keys[f"board {board.name}"]

    def _start_call(self, call: ToolCall, preview: Preview) -> None:
        if cards.is_silent(call.name, "running"):
            return
        card = cards.card(call.name, preview, "running")
        self._running[call.id] = (card, "")
        self.place(call.id, draw_card(card))
        self._clear_spare()  # The tool's own output goes below them.

    def _add_live_output(self, call_id: str, text: str) -> None:
        if call_id in self._running:
            card, output = self._running[call_id]
            self._running[call_id] = (card, (output + text)[-cards.LIVE_CHARACTERS :])
            self._progressed.add(call_id)

    def _end_call(self, record: CallRecord) -> None:
        if cards.is_silent(record.call.name, record.status) and record.call.id not in self._keys:
            return
        self._running.pop(record.call.id, None)
        self._progressed.discard(record.call.id)
        ended = cards.finished(record, "output", self._results_open)
        self.place(record.call.id, draw_card(ended.card))
        del self._keys[record.call.id]  # Some servers use an id again.
        if ended.outcome:
            self.add(draw_outcome(ended.outcome))
        if ended.changes:
            self.add(draw_changes(ended.changes))
        if record.result.view is not None:
            self.add(self.screen.render(record.result.view))

    def _end_turn(self, response: Response) -> None:
        # What was streamed before an interrupt or a failure stays on the page.
        self._settle_reply("".join([*self._closed_text, self._open_text, *self._chunks]))
        if footer := cards.footer(response):
            self.add(note(footer))
        self._clear_spare()

    def _clear_spare(self) -> None:
        while self._spare:
            self.screen.draw(self._spare.pop(), EMPTY, True)
