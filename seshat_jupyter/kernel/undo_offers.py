"""The Undo buttons of the turns that changed something, in cells and in the sidebar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.runtime.undo.timeline import Direction, Timeline
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views.html import AMBER, GREY, Bundle, note
from seshat_jupyter.views.screen import EMPTY
from seshat_jupyter.views.undo_offer import UndoOffer, redo_offer, undo_offer

if TYPE_CHECKING:
    from seshat_jupyter.views.transcript import Transcript
    from seshat_jupyter.views.undo_bar import UndoBar


@dataclass
class _Buttons:
    """`outputs` are those of the cell, each with what it shows once the button is gone."""

    finished: bool
    offer: UndoOffer | None = None
    bar: "UndoBar | None" = None
    outputs: dict[str, Bundle] = field(default_factory=dict)
    item: "tuple[Transcript, int] | None" = None

    def show(self, offer: UndoOffer, is_last: bool) -> None:
        if self.bar:
            self.bar.show(offer, can_keep=is_last)
        if self.item and offer != self.offer:
            direction = "redo" if offer.undone else "undo"
            fields = {"text": offer.text, "label": offer.long_label, "direction": direction}
            self.item[0].change(self.item[1], **fields)
        self.offer = offer


class UndoOffers:
    """`reverse` gets a turn's id, the direction, and whether to force."""

    def __init__(self, frontend: Frontend, reverse: Callable[[str, Direction, bool], str]) -> None:
        self._frontend = frontend
        self._reverse = reverse
        self._open: dict[str, _Buttons] = {}
        self._names: WeakKeyDictionary[Checkpoint, Sequence[str]] = WeakKeyDictionary()
        self._stamp = ""

    def in_cell(self, turn: Checkpoint, finished: bool, keep: Callable[[], str] | None) -> None:
        frontend, text = self._frontend, undo_offer(self._changed(turn), (), finished).text
        colour = GREY if finished else AMBER
        static = note(f"{text} %agent_undo takes that back.", colour)
        if not frontend.interactive:
            frontend.show(static)
            return
        from seshat_jupyter.views.undo_bar import UndoBar

        buttons = self._buttons(turn, finished)
        buttons.bar = UndoBar(partial(self._reverse, turn.id), keep)
        buttons.bar.show(undo_offer(self._changed(turn), (), finished), can_keep=True)
        keys = frontend.show_widget(buttons.bar.box, static)
        buttons.outputs = dict(
            zip(keys, (EMPTY if finished else note(text, colour), EMPTY), strict=True)
        )

    def in_sidebar(self, turn: Checkpoint, finished: bool, transcript: "Transcript") -> None:
        buttons = self._buttons(turn, finished)
        buttons.item = (transcript, transcript.add("undo", turn=turn.id))
        buttons.show(undo_offer(self._changed(turn), (), finished), is_last=True)

    def refresh(self, timeline: Timeline) -> None:
        """Make each button say what it would do now, or take it away."""
        if not self._open or self._stamp == (stamp := timeline.stamp):
            return
        self._stamp = stamp
        gone, later = set(self._open), set[str]()
        for turn in reversed(timeline.done):
            if turn.expired or not gone:
                break
            if buttons := self._open.get(turn.id):
                gone.remove(turn.id)
                offer = undo_offer(self._changed(turn), later, buttons.finished)
                buttons.show(offer, turn is timeline.done[-1])
            later.update(self._changed(turn))
        for turn in reversed(timeline.undone):
            if turn.id in gone and not turn.expired:
                gone.remove(turn.id)
                self._open[turn.id].show(redo_offer(self._changed(turn)), False)
        for id in gone:
            self._withdraw(self._open.pop(id))

    def _buttons(self, turn: Checkpoint, finished: bool) -> _Buttons:
        self._stamp = ""
        return self._open.setdefault(turn.id, _Buttons(finished))

    def _changed(self, turn: Checkpoint) -> Sequence[str]:
        if turn not in self._names:
            self._names[turn] = turn.all_names
        return self._names[turn]

    def _withdraw(self, buttons: _Buttons) -> None:
        for key, content in buttons.outputs.items():
            self._frontend.draw(key, content, True)
        if buttons.bar:
            buttons.bar.close()
        if buttons.item:
            buttons.item[0].drop(buttons.item[1])
