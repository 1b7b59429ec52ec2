"""Holds an interrupt back until bookkeeping is whole.

Raised inside a future's or a queue's, it would lose a job, and the turn would hang. Raised inside
an undo, it would leave half of the variables restored.
"""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self, TypeVar

from seshat_jupyter.core.results import ToolResult

R = TypeVar("R")


class Interrupted(Exception):
    """The person interrupted work on their thread. `partial` is what it had produced."""

    def __init__(self, partial: ToolResult | None = None) -> None:
        self.partial = partial


class HeldInterrupts:
    """Within `with`, an interrupt waits for `deliver`, `let_in` or the end of the block.

    A second one does not wait, unless `hold_all` is set.
    """

    def __init__(self, hold_all: bool = False) -> None:
        self._hold_all = hold_all
        self._usual: Callable[[int, FrameType | None], Any] = signal.default_int_handler
        self._holding = False
        self._waiting = False
        self._raised = False

    def __enter__(self) -> Self:
        usual = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is threading.main_thread() and callable(usual):
            self._usual, self._holding = usual, True
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        if signal.getsignal(signal.SIGINT) == self._handle:
            signal.signal(signal.SIGINT, self._usual)
        self._holding = False
        self.deliver()

    def deliver(self) -> None:
        if self._waiting:
            self._waiting = False
            self._usual(signal.SIGINT, None)

    def let_in(self, function: Callable[[], R]) -> R:
        """Run a function that an interrupt stops at once.

        One that is swallowed, or replaced by another error, is delivered again afterwards.
        """
        try:
            self._holding = self._raised = False
            self.deliver()
            return function()
        except (KeyboardInterrupt, Interrupted):
            self._raised = False
            raise
        finally:
            self._holding = True
            self._waiting |= self._raised

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._holding and (self._hold_all or not self._waiting):
            self._waiting = True
        else:
            self._waiting, self._raised = False, True
            self._usual(number, frame)


def uninterrupted() -> HeldInterrupts:
    """For a block that must run to its end, however often the person interrupts."""
    return HeldInterrupts(hold_all=True)
