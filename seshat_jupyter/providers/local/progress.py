"""A progress bar that is cheap to update."""

import time
from typing import Literal, Self

from seshat_jupyter.core.events import Emit, Progress

INTERVAL = 0.1


class Bar:
    """Emits at most ten events a second, and a last one however the work ends."""

    def __init__(
        self,
        emit: Emit,
        label: str,
        total: int | None = None,
        unit: Literal["bytes", "items"] = "items",
        done: int = 0,
    ) -> None:
        self._emit = emit
        self._label = label
        self._total = total
        self._unit = unit
        self._done = done
        self._shown = 0.0

    def __enter__(self) -> Self:
        self._show()
        return self

    def __exit__(self, *_: object) -> None:
        self._show(finished=True)

    def update(self, done: int, total: int | None = None) -> None:
        self._done = done
        self._total = total or self._total
        if time.monotonic() - self._shown >= INTERVAL:
            self._show()

    def _show(self, *, finished: bool = False) -> None:
        self._shown = time.monotonic()
        self._emit(Progress(self._label, self._done, self._total, self._unit, finished))
