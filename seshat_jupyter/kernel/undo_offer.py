"""The Undo button under the latest turn that changed something."""

from collections.abc import Callable
from functools import partial
from typing import Any

from seshat_jupyter.core.text import listed
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views.html import AMBER, GREY, Bundle, note
from seshat_jupyter.views.screen import EMPTY


class UndoOffer:
    """There is at most one, so that a saved notebook holds at most one widget of ours."""

    def __init__(self, frontend: Frontend, reverse: Callable[[Checkpoint, Direction], str]) -> None:
        self._frontend = frontend
        self._reverse = reverse
        self._open: tuple[list[str], Any, Bundle] | None = None

    def make(self, checkpoint: Checkpoint, finished: bool, keep: Callable[[], str] | None) -> None:
        frontend, changed = self._frontend, listed(checkpoint.all_names)
        if finished:
            text, colour = f"Changed {changed}.", GREY
        else:
            text, colour = f"The turn stopped after it had changed {changed}.", AMBER
        static = note(f"{text} %agent_undo takes that back.", colour)
        if not frontend.interactive:
            frontend.show(static)
            return
        from seshat_jupyter.views.undo_bar import UndoBar

        bar = UndoBar(text, colour, partial(self._reverse, checkpoint), keep)
        self._open = (
            frontend.show_widget(bar.box, static),
            bar,
            EMPTY if finished else note(text, colour),
        )

    def withdraw(self) -> None:
        if self._open:
            (keys, bar, remains), self._open = self._open, None
            for key, content in zip(keys, (remains, EMPTY), strict=True):
                self._frontend.draw(key, content, True)
            bar.close()
