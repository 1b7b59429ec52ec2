"""Shows a turn in a cell's output, as it happens."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from seshat_jupyter.core import events
from seshat_jupyter.core.numbers import Number
from seshat_jupyter.core.results import Response
from seshat_jupyter.views import turn_status
from seshat_jupyter.views.cell_outputs import CellOutputs
from seshat_jupyter.views.html import AMBER, GREY, note
from seshat_jupyter.views.markdown import answer, last_break
from seshat_jupyter.views.screen import EMPTY, Screen

if TYPE_CHECKING:
    from seshat_jupyter.views.cell_work import CellWork

# A browser falls behind on faster or larger updates than these.
_REDRAW_SECONDS = 0.1
_BLOCK_CHARACTERS = 2_500
_CHARACTERS_PER_SECOND = 25_000


class CellView(CellOutputs):
    """An event listener. Every output it leaves behind is plain HTML with a text fallback."""

    def __init__(self, screen: Screen, results_open: bool = False) -> None:
        super().__init__(screen)
        self._results_open = results_open
        self._thinking: list[str] = []
        self._blocks: list[str] = []  # Keys of the reply being streamed; the last is still open.
        self._closed_text: list[str] = []
        self._open_text = ""
        self._chunks: list[str] = []
        self._work: CellWork | None = None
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
                self._placeholder(turn_status.retrying(event))
            case events.Output(text, asset, numbers):
                self.add(answer(text, numbers) if asset is None else self.screen.render(asset))
            case events.Notice(text, level):
                self.add(note(text, AMBER if level == "warning" else GREY))
            case events.TurnEnded(response):
                self._end_turn(response)
            case events.TurnStarted():
                pass
            case _:
                self._show_work(event)

    def _show_work(self, event: events.Event) -> None:
        if self._work is None:
            from seshat_jupyter.views.cell_work import CellWork

            self._work = CellWork(self, self._results_open)
        self._work.show(event)

    def redraw(self) -> None:
        if time.monotonic() < self._next_redraw:
            return
        if self._work:
            self._work.redraw()
        if self._chunks:
            self._draw_chunks()
        pause = max(_REDRAW_SECONDS, len(self._open_text) / _CHARACTERS_PER_SECOND)
        self._next_redraw = time.monotonic() + pause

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
            from seshat_jupyter.views.card_html import draw_reasoning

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

    def _end_turn(self, response: Response) -> None:
        # What was streamed before an interrupt or a failure stays on the page.
        self._settle_reply("".join([*self._closed_text, self._open_text, *self._chunks]))
        if footer := turn_status.footer(response):
            self.add(note(footer))
        self.clear_spare()
