"""The one event loop, on a private thread, so that the host's own loop is never touched."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from seshat_jupyter.core.errors import TurnError

T = TypeVar("T")

_THREAD_NAME = "seshat-loop"
_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def private_loop() -> asyncio.AbstractEventLoop:
    # Keyed by process, because a forked child inherits the loop but not its thread.
    with _lock:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = _new_loop()
            threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
        return loop


def _new_loop() -> asyncio.AbstractEventLoop:
    # Jupyter makes the selector loop the default on Windows, where it cannot start hooks.
    make: Callable[[], asyncio.AbstractEventLoop]
    make = getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)
    return make()


def refuse_to_block_the_loop() -> None:
    if threading.current_thread().name == _THREAD_NAME:
        raise TurnError("An async tool cannot make this blocking call. Make the tool a plain def.")


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Run work that needs nothing from this thread, and wait for it."""
    refuse_to_block_the_loop()
    return asyncio.run_coroutine_threadsafe(work, private_loop()).result()
