"""A line that says what a turn changed, with a button that takes it back."""

from collections.abc import Callable

import ipywidgets as widgets

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.views.html import GREY, RED, note
from seshat_jupyter.views.widgets import button, family


class UndoBar:
    """`reverse` is told whether to undo or redo. It and `keep` return what to say."""

    def __init__(
        self,
        text: str,
        colour: str,
        reverse: Callable[[Direction], str],
        keep: Callable[[], str] | None,
    ) -> None:
        self._reverse = reverse
        self._undone = False
        self._toggle = button(
            "Undo", self._click, tip="Restore the variables, the files and the conversation"
        )
        self._toggle.layout.flex = "none"
        self._keep = [button("Keep", lambda: self._say(keep(), GREY))] if keep else []
        self._label = widgets.HTML()
        self._say(text, colour)
        self.box = widgets.HBox([self._toggle, *self._keep, self._label])

    def close(self) -> None:
        for part in list(family(self.box)):
            part.close()

    def _click(self) -> None:
        try:
            self._say(self._reverse("redo" if self._undone else "undo"), GREY)
        except SeshatError as error:
            self._say(str(error), RED)
            return
        self._undone = not self._undone
        self._toggle.description = "Redo" if self._undone else "Undo"
        for keep in self._keep:
            keep.disabled = self._undone

    def _say(self, text: str, colour: str) -> None:
        markup = note(text, colour)["text/html"]
        self._label.value = f'<div style="line-height:1.4;padding:5px 4px">{markup}</div>'
