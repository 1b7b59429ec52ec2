"""Names the cells that rest on what a cell used to do, until they have run again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.core.text import listed
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.recent_cells import Executed
from seshat_jupyter.views.html import AMBER, note
from seshat_jupyter.views.screen import EMPTY, new_key


@dataclass
class _Notice:
    cells: dict[Executed, str]
    key: str
    button_keys: Sequence[str] = ()
    button: Any = None


class OutOfDate:
    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend
        self._open: list[_Notice] = []

    @property
    def cells(self) -> set[Executed]:
        return {cell for notice in self._open for cell in notice.cells}

    def show(self, cells: dict[Executed, str], run: Callable[[], None] | None) -> None:
        """`cells` come with their names. `run` runs them in the editor."""
        notice = _Notice(cells, new_key())
        if self._frontend.kernel is None:
            self._frontend.show(_text(notice))
            return
        self._frontend.draw(notice.key, _text(notice), False)
        if run:
            label = "Run it again" if len(cells) == 1 else "Run them again"
            notice.button, notice.button_keys = offer(self._frontend, label, run)
        self._open.append(notice)

    def ran(self, cell: Executed) -> None:
        for notice in list(self._open):
            left = {old: name for old, name in notice.cells.items() if not old.is_same_cell(cell)}
            if len(left) == len(notice.cells):
                continue
            notice.cells = left
            self._frontend.draw(notice.key, _text(notice) if left else EMPTY, True)
            if not left:
                self._open.remove(notice)
                for key in notice.button_keys:
                    self._frontend.draw(key, EMPTY, True)
                if notice.button:
                    notice.button.close()


def offer(frontend: Frontend, label: str, action: Callable[[], None]) -> tuple[Any, list[str]]:
    """Show a button that works once."""
    from seshat_jupyter.views.widgets import button, row

    def click() -> None:
        if not made.disabled:
            made.disabled = True
            action()

    box = row(made := button(label, click))
    return box, frontend.show_widget(box, note(""))


def _text(notice: _Notice) -> Any:
    them = "it" if len(notice.cells) == 1 else "them"
    names = listed(list(notice.cells.values()), 8)
    return note(f"Now out of date: {names}. Run {them} again.", AMBER)
