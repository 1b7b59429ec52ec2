"""Shows a turn's calls, boards and progress in a cell."""

from seshat_jupyter.core import events
from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.results import CallRecord, Preview
from seshat_jupyter.views import cards
from seshat_jupyter.views.boards import board_card
from seshat_jupyter.views.card_html import draw_card, draw_changes, draw_meter, draw_outcome
from seshat_jupyter.views.cell_outputs import CellOutputs


class CellWork:
    def __init__(self, cell: CellOutputs, results_open: bool) -> None:
        self._cell = cell
        self._results_open = results_open
        self._running: dict[str, tuple[cards.Card, str]] = {}
        self._progressed: set[str] = set()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Progress(label):
                self._cell.place(f"progress {label}", draw_meter(cards.meter(event)))
            case events.BoardChanged(board):
                self._show_board(board)
            case events.ToolStarted(call, preview):
                self._start_call(call, preview)
            case events.ToolProgress(call_id, text):
                self._add_live_output(call_id, text)
            case events.ToolEnded(record):
                self._end_call(record)

    def redraw(self) -> None:
        while self._progressed:
            card, output = self._running[call_id := self._progressed.pop()]
            self._cell.place(call_id, draw_card(card.with_live_output(output)))

    def _show_board(self, board: Board) -> None:
        if board.rows or board.name in self._cell.board_keys:
            self._cell.place(f"board {board.name}", board_card(board))
            self._cell.board_keys[board.name] = self._cell.keys[f"board {board.name}"]

    def _start_call(self, call: ToolCall, preview: Preview) -> None:
        if cards.is_silent(call.name, "running"):
            return
        card = cards.card(call.name, preview, "running")
        self._running[call.id] = (card, "")
        self._cell.place(call.id, draw_card(card))
        self._cell.clear_spare()  # The tool's own output goes below them.

    def _add_live_output(self, call_id: str, text: str) -> None:
        if call_id in self._running:
            card, output = self._running[call_id]
            self._running[call_id] = (card, (output + text)[-cards.LIVE_CHARACTERS :])
            self._progressed.add(call_id)

    def _end_call(self, record: CallRecord) -> None:
        is_shown = record.call.id in self._cell.keys
        if cards.is_silent(record.call.name, record.status) and not is_shown:
            return
        self._running.pop(record.call.id, None)
        self._progressed.discard(record.call.id)
        ended = cards.finished(record, "output", self._results_open)
        self._cell.place(record.call.id, draw_card(ended.card))
        del self._cell.keys[record.call.id]  # Some servers use an id again.
        if ended.outcome:
            self._cell.add(draw_outcome(ended.outcome))
        if ended.changes:
            self._cell.add(draw_changes(ended.changes))
        if record.result.view is not None:
            self._cell.add(self._cell.screen.render(record.result.view))
