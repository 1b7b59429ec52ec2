"""Calls a tool's function: on the right thread, within its time, whatever it raises."""

import asyncio
import contextlib
import inspect
import json
import signal
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import Arguments, Tool
from seshat_jupyter.runtime.execution.failures import describe_failure
from seshat_jupyter.runtime.loop.thread_bridge import in_thread
from seshat_jupyter.runtime.state.host import in_ipython
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.system.interrupts import Interrupted

_WIND_DOWN_SECONDS = 0.5


class _OutOfTime(BaseException):
    """Not an Exception, so that a tool's own `except Exception` cannot swallow it."""


def own_words(text: str) -> ToolResult:
    """A failure that we word ourselves, and which therefore holds none of the person's data."""
    return ToolResult(text, is_error=True, without_values=text)


def from_error(tool: Tool, error: BaseException) -> ToolResult:
    if isinstance(error, SeshatError):
        return ToolResult(str(error), True, without_values=getattr(error, "without_values", None))
    failure, lead = describe_failure(error), f"{tool.name} failed. "
    return ToolResult(f"{lead}{failure}", True, without_values=lead + failure.without_values())


class Invocation:
    """One run of a tool.

    Attributes:
        result: Set if the tool came to an end, even when the run was cancelled meanwhile.
        broke: The tool itself crashed or timed out, as opposed to reporting an error.
    """

    def __init__(self, tool: Tool, turn: TurnState, context: object, arguments: Arguments) -> None:
        self.result: ToolResult | None = None
        self.interruption: Interrupted | None = None
        self.broke = False
        self._tool = tool
        self._turn = turn
        self._bound = partial(tool.function, *[context] * tool.signature.takes_context, **arguments)
        default = turn.settings.tool_timeout
        self._timeout = default if tool.timeout == "default" else tool.timeout
        self._on_main_thread = in_ipython() and not inspect.iscoroutinefunction(tool.function)

    async def run(self) -> None:
        # On the main thread the clock starts with the function, which may have to queue.
        timeout = None if self._on_main_thread else self._timeout
        task = asyncio.ensure_future(self._call())
        try:
            await asyncio.wait([task], timeout=timeout)
        except asyncio.CancelledError:
            task.cancel()
            await asyncio.wait([task], timeout=timeout and _WIND_DOWN_SECONDS)
            raise
        if not task.done():
            task.cancel()
            await asyncio.wait([task], timeout=_WIND_DOWN_SECONDS)
            self._time_out()
        if self.interruption:
            raise self.interruption

    async def _call(self) -> None:
        try:
            if self._on_main_thread:
                self.result = await self._turn.on_main_thread(self._call_with_alarm)
            elif inspect.iscoroutinefunction(self._tool.function):
                self.result = as_result(await self._bound())
            else:
                self.result = await in_thread(lambda: as_result(self._bound()))
            if inspect.isawaitable(self.result.view):  # A plain function that wraps an async one.
                pending, self.result = self.result.view, None
                self.result = as_result(await pending)
        except Interrupted as interruption:
            self.interruption = interruption
        except KeyboardInterrupt:  # It would stop the loop's thread.
            self.interruption = Interrupted()
        except _OutOfTime:
            self._time_out()
        except (Exception, SystemExit) as error:
            self.result, self.broke = (
                from_error(self._tool, error),
                not isinstance(error, SeshatError),
            )

    def _call_with_alarm(self) -> ToolResult:
        with _alarm(self._timeout):
            return as_result(self._bound())

    def _time_out(self) -> None:
        said = f"{self._tool.name} timed out after {self._timeout:g} s. It may have partly run."
        self.result, self.broke = own_words(said), True


@contextlib.contextmanager
def _alarm(seconds: float | None) -> Iterator[None]:
    """Limit work on the main thread, where the system has a timer and nobody else is using it."""
    on_main = threading.current_thread() is threading.main_thread()
    usable = (
        on_main and hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]
    )
    if not (seconds and usable):
        yield
        return

    def ring(*_: object) -> None:
        raise _OutOfTime

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def as_result(value: Any) -> ToolResult:
    """Turn whatever a tool returned into a result."""
    if isinstance(value, ToolResult):
        return value
    if inspect.isawaitable(value):
        return ToolResult("", view=value)
    if value is None:
        return ToolResult("Done.")
    if isinstance(value, str):
        return ToolResult(value)
    if isinstance(value, dict | list | tuple):
        with contextlib.suppress(TypeError, ValueError):
            return ToolResult(json.dumps(value, ensure_ascii=False, default=str))
    rich = any(hasattr(type(value), name) for name in ("_repr_html_", "_repr_mimebundle_"))
    return ToolResult(str(value), view=value if rich else None)
