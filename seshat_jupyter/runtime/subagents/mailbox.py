"""The folder through which a subagent's kernel gets a call, asks in mid-step, and reports.

What that kernel writes is JSON, because the parent must not run what it makes.
"""

import asyncio
import contextlib
import contextvars
import itertools
import json
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from seshat_jupyter.effects.effect import Effect
from seshat_jupyter.effects.status import FileEffect
from seshat_jupyter.runtime.calls.pause import Pause
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.store.checkpoints import OtherCall, Step
from seshat_jupyter.system.atomic_write import write_atomically

if TYPE_CHECKING:
    from seshat_jupyter.effects.file_watch import Seen

REQUEST, REPLY = "request.pickle", "reply.json"

_REPORT = "effects.json"
_POLL_SECONDS = 0.02


def _post(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value).encode())


class RemotePause(Pause):
    """In the subagent's kernel: has the parent put the question."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count(1)

    def ask_here(self, effect: Effect, outside: contextvars.Context) -> str | None:
        answer = self._folder / f"answer{(number := next(self._numbers))}"
        _post(self._folder / f"ask{number}", asdict(effect))
        while not answer.exists():
            if not self._folder.exists():
                return "The call has been stopped."
            time.sleep(_POLL_SECONDS)
        return json.loads(answer.read_bytes())  # type: ignore[no-any-return]


@contextlib.asynccontextmanager
async def answering(folder: Path, pause: Pause | None) -> AsyncIterator[None]:
    async def answer(pause: Pause) -> None:
        for number in itertools.count(1):
            while not (asked := folder / f"ask{number}").exists():  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            refusal: str | None = "The question could not be put."
            try:
                refusal = await pause.ask(Effect(**json.loads(asked.read_bytes())))
            finally:
                with contextlib.suppress(OSError):
                    _post(folder / f"answer{number}", refusal)

    task = asyncio.ensure_future(answer(pause)) if pause else None
    try:
        yield
    finally:
        if task and not task.cancel():
            task.result()
        elif task:
            await asyncio.wait([task])


def report(folder: Path, seen: Sequence["Seen"], steps: Sequence[Step]) -> None:
    """In the subagent's kernel: say what its code did. What lives only there ends with it."""
    files = [effect for each in seen for effect in each.effects]
    lasting = [str(effect) for step in steps for effect in step.lasting if not effect.local]
    if folder.exists():
        _post(folder / _REPORT, [files, next((e.gap for e in seen if e.gap), ""), lasting])


def collect(folder: Path, turn: TurnState, ran_code: bool) -> None:
    """Make what the subagent's code did a part of `turn`."""
    try:
        files, gap, lasting = json.loads((folder / _REPORT).read_bytes())
    except FileNotFoundError:
        files, gap, lasting = [], "a subagent's kernel stopped in mid-step" * ran_code, []
    if files or gap:
        turn.files().adopt([FileEffect.from_json(fields) for fields in files], gap)
    turn.checkpoint.calls += [OtherCall("run_python", "in a subagent", stays) for stays in lasting]
