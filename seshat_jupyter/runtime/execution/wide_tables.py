"""Gives the model the whole of a table that a step prints abridged. The person's output stays.

A table reaches the output only as text, by `print`, an f-string or a display. So its `repr` is
watched, and the text that this returned is replaced where it turns up.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.data.displays import Redact
from seshat_jupyter.system.attempts import attempt, quietly

# Several times what a result has room for.
_MOST_TABLES = 20
_DEEPEST_INDENT = 8

_current: contextvars.ContextVar["WideTables | None"] = contextvars.ContextVar("wide", default=None)


class WideTables:
    def __init__(self, redact: Redact) -> None:
        self._redact = redact
        self._waiting: list[tuple[str, str]] = []
        self._made = 0

    @contextlib.contextmanager
    def watching(self, on: bool = True) -> Iterator[None]:
        token = _current.set(self if on else None)
        try:
            yield
        finally:
            _current.reset(token)

    def note(self, table: object, printed: str) -> None:
        from seshat_jupyter.data.displays.frames import unabridged

        if self._made >= _MOST_TABLES:
            return
        with self.watching(on=False), quietly():
            whole = attempt(lambda: unabridged(table, printed, self._redact), None)
        if whole:
            self._made += 1
            self._waiting.append((printed, whole))

    def widen(self, text: str) -> str:
        """Tables that differ only in what is left out print alike, so the latest goes last."""
        for at, (printed, whole) in reversed(list(enumerate(self._waiting))):
            if len(text) < len(printed):
                continue
            # IPython indents a table that lies in a tuple or a dict.
            forms = (printed.replace("\n", "\n" + " " * n) for n in range(_DEEPEST_INDENT))
            if form := next((form for form in forms if form in text), None):
                before, _, after = text.rpartition(form)
                gap = "\n" if before and not before.endswith("\n") else ""
                text = f"{before}{gap}{whole}{after}"
                del self._waiting[at]
        return text


def _printing(call: Any) -> Any:
    printed = call.run()
    if tables := _current.get():
        tables.note(call.args[0], printed)
    return printed


DOORS = {
    "pandas": [("DataFrame.__repr__", _printing), ("Series.__repr__", _printing)],
    "polars": [("DataFrame.__str__", _printing), ("Series.__str__", _printing)],
}
