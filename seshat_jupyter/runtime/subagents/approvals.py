"""Takes a subagent's approvals and questions to the person, wherever they can be reached."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from seshat_jupyter.core.approval import ApprovalRequest, Question
from seshat_jupyter.core.events import PermissionRequired
from seshat_jupyter.runtime.loop.thread_bridge import ThreadTask, in_thread
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.system.interrupts import Interrupted

R = TypeVar("R")

_POLL_SECONDS = 0.05
_WAITS = (
    "agent",
    "task",
    "ask_agent",
    "coordinate",
    "resume_agent",
    "wait_agent",
    "job_output",
    "task_output",
)


def attending(origin: TurnState) -> TurnState | None:
    """Return the turn or call of the person's whose thread can be used now."""
    served = origin.session.served
    if origin in served:
        return origin
    # Not a button's call, which is over in a moment and has nowhere to show an ask.
    waiting = (a for a in served if not a.direct or a.host_call in _WAITS)
    return next(waiting, None)


async def on_thread_of(turn: TurnState, function: Callable[[], R]) -> R:
    """Run a function for a subagent, which can be stopped without waiting for it."""
    job = ThreadTask(function)

    async def run() -> None:
        if turn not in turn.session.served:
            await in_thread(job.run)
            return
        try:
            await turn.thread.run(job.run)
        except Interrupted:
            job.abandon()

    running = asyncio.ensure_future(run())
    try:
        return await asyncio.wrap_future(job.future)
    except Interrupted:
        turn.aborted = True
        turn.thread.cancel()
        raise
    finally:
        running.cancel()


async def ask(origin: TurnState, asked: ApprovalRequest | Question) -> tuple[Any, TurnState | None]:
    """Return the answer, or None for nobody there, and the turn that showed the ask."""
    root = origin.session
    callback: Any = root.host.on_question if isinstance(asked, Question) else root.host.on_approval
    while True:
        if turn := attending(origin):
            if isinstance(asked, ApprovalRequest):
                turn.emit(PermissionRequired(asked))
            if callback is None:
                return None, turn
            with contextlib.suppress(Interrupted), turn.clock_stopped():
                return await on_thread_of(turn, partial(callback, asked)), turn
            # The interrupt ends that turn. An agent that it did not start asks again afterwards.
            await _until(partial(_is_over, turn))
            await asyncio.sleep(_POLL_SECONDS)
        elif root.on_background_ask:
            future = root.on_background_ask(asked)
            try:
                await _until(lambda: future.done() or attending(origin) is not None)  # noqa: B023
            finally:
                withdrawn = future.cancel()
            if not withdrawn:
                return await asyncio.wrap_future(future), None
            if attending(origin) is None:  # The host withdrew it.
                return None, None
        else:
            return await in_thread(partial(callback, asked)) if callback else None, None


def _is_over(turn: TurnState) -> bool:
    return turn not in turn.session.served


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
