"""The Undo button under the latest turn that changed something."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.text import listed
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views.html import AMBER, GREY, Bundle, note
from seshat_jupyter.views.screen import EMPTY

if TYPE_CHECKING:
    from seshat_jupyter.kernel.host import KernelHost


class UndoOffer:
    """There is at most one, so that a saved notebook holds at most one widget of ours."""

    def __init__(self, host: "KernelHost") -> None:
        self._host = host
        self._open: tuple[list[str], Any, Bundle] | None = None

    def make(self, checkpoint: Checkpoint, finished: bool, keep: Callable[[], str] | None) -> None:
        frontend, changed = self._host.frontend, listed(checkpoint.all_names)
        if finished:
            text, colour = f"Changed {changed}.", GREY
        else:
            text, colour = f"The turn stopped after it had changed {changed}.", AMBER
        static = note(f"{text} %agent_undo takes that back.", colour)
        if not frontend.interactive:
            frontend.show(static)
            return
        from seshat_jupyter.views.undo_bar import UndoBar

        bar = UndoBar(text, colour, lambda undo: self._reverse(checkpoint, undo), keep)
        self._open = (
            frontend.show_widget(bar.box, static),
            bar,
            EMPTY if finished else note(text, colour),
        )

    def withdraw(self) -> None:
        if self._open:
            (keys, bar, remains), self._open = self._open, None
            for key, content in zip(keys, (remains, EMPTY), strict=True):
                self._host.frontend.draw(key, content, True)
            bar.close()

    def _reverse(self, checkpoint: Checkpoint, undo: bool) -> str:
        # ipykernel 7 may deliver a click on another thread, in the middle of a cell.
        if self._host.cell_is_running:
            raise SeshatError("A cell is running. Try again when it has finished.")
        timeline = self._host.state.timeline
        if (timeline.done if undo else timeline.undone)[-1:] != [checkpoint]:
            raise SeshatError("This is no longer the latest turn. Use %agent_undo or %agent_redo.")
        return self._host.reverse("undo" if undo else "redo", force=False)
