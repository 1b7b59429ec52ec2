"""A line that says what a turn changed, with a button that takes it back."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from seshat_jupyter.core.errors import SeshatError, TurnError
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.views.html import AMBER, GREY, RED, note
from seshat_jupyter.views.undo_offer import UndoOffer
from seshat_jupyter.views.widgets import button, family


class UndoBar:
    """`reverse` is told the direction, and whether to force. It and `keep` return what to say.

    Undo stays in its place when it is spent, so that a double click cannot land on Redo.
    """

    def __init__(
        self, reverse: Callable[[Direction, bool], str], keep: Callable[[], str] | None
    ) -> None:
        self._reverse = reverse
        self._keep = keep
        self._offer: UndoOffer | None = None
        self._extra: Any = None
        tip = "Restore the variables, the files and the conversation"
        self._undo = _fixed(button("Undo", partial(self._click, "undo", False), tip=tip))
        self._label = widgets.HTML()
        self.box = widgets.HBox([self._undo, self._label])

    def show(self, offer: UndoOffer, can_keep: bool) -> None:
        if offer.undone:
            self._beside("Redo", partial(self._click, "redo", False))
        elif can_keep and (keep := self._keep):
            self._beside("Keep", lambda: self._say(keep(), GREY))
        else:
            self._beside("", None)
        if offer != self._offer:
            self._offer, self._undo.disabled = offer, offer.undone
            self._undo.description = self._undo.description if offer.undone else offer.label
            self._say(offer.text, AMBER if self._keep else GREY)

    def close(self) -> None:
        for part in list(family(self.box)):
            part.close()

    def _click(self, direction: Direction, force: bool) -> None:
        try:
            if said := self._reverse(direction, force):
                self._say(said, GREY)
        except SeshatError as error:
            overwrites = isinstance(error, TurnError) and error.overwrites
            self._say(overwrites or str(error), RED)
            if overwrites:
                self._beside(f"{direction.title()} anyway", partial(self._click, direction, True))

    def _beside(self, label: str, action: Callable[[], None] | None) -> None:
        if label != (self._extra.description if self._extra else ""):
            old, self._extra = self._extra, action and _fixed(button(label, action))
            self.box.children = tuple(filter(None, [self._undo, self._extra, self._label]))
            for part in list(family(old)) if old else ():
                part.close()

    def _say(self, text: str, colour: str) -> None:
        markup = note(text, colour)["text/html"]
        self._label.value = f'<div style="line-height:1.4;padding:5px 4px">{markup}</div>'


def _fixed(widget: Any) -> Any:
    widget.layout.flex = "none"
    return widget
