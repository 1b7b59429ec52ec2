"""A subagent's own kernel, and the tools that are sent there."""

import asyncio
import functools
import json
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seshat_jupyter.core.changed_rows import ChangedRows
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.postponed import finished
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.runtime.calls.pause import Pause
from seshat_jupyter.runtime.internals import pause_of, turn_of
from seshat_jupyter.runtime.kernels import Kernel, render
from seshat_jupyter.runtime.kernels.local import LocalLink
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.subagents import mailbox
from seshat_jupyter.runtime.tool_context import ToolContext

# It binds no name in the subagent's namespace.
_SERVE = "__import__('seshat_jupyter.kernel.subagent_worker', fromlist=['']).serve({folder!r})"

_RUN_PYTHON = "Run Python in your own kernel, like a notebook cell. Variables persist."


class Copies:
    """A file of variables, with a `summary` that is `clean` if it was made under schema privacy."""

    def __init__(self, clean: bool) -> None:
        self.clean = clean
        self._folder = tempfile.TemporaryDirectory(prefix="seshat-agent-")
        self.path = Path(self._folder.name, "variables.pickle")
        self.summary = ""

    def discard(self) -> None:
        self._folder.cleanup()


class OwnKernel:
    """It starts on first use. If it dies, the next one gets the same copies again."""

    def __init__(self) -> None:
        self.copies: list[Copies] = []
        self._kernel: Kernel | None = None
        self._lock = asyncio.Lock()

    @property
    def in_use(self) -> bool:
        return bool(self._kernel or self.copies)

    async def call(self, context: ToolContext, name: str, arguments: dict[str, Any]) -> ToolResult:
        prepared = await finished(context.prepared, context)
        request = {"tool": name, "arguments": arguments, "prepared": prepared}
        return await self._send(turn_of(context), request, pause_of(context))

    async def pack(self, turn: TurnState, names: Sequence[str], path: Path) -> str:
        result = await self._send(turn, {"names": list(names), "to": path})
        if result.is_error:
            error = ToolError(result.text)
            error.without_values = result.without_values
            raise error
        return result.text

    async def aclose(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            await kernel.aclose()
        while self.copies:
            await asyncio.to_thread(self.copies.pop().discard)

    async def _send(
        self, turn: TurnState, request: dict[str, Any], pause: Pause | None = None
    ) -> ToolResult:
        host = turn.session.host
        request |= {"privacy": turn.session.privacy.level, "pauses": pause is not None}
        request |= {"undo_disk": turn.settings.undo_disk, "began": turn.checkpoint.began}
        request["copies"] = [copies.path for copies in self.copies]
        async with self._lock:
            if self._kernel is None:
                # Copies load only in the libraries that they were made with.
                link = LocalLink(None, host.workspace, _environment(), this_python=True)
                self._kernel = Kernel(link)
            with tempfile.TemporaryDirectory(prefix="seshat-agent-") as name:
                (folder := Path(name)).joinpath(mailbox.REQUEST).write_bytes(pickle.dumps(request))
                code = _SERVE.format(folder=name)
                try:
                    async with mailbox.answering(folder, pause):
                        ran = await self._kernel.execute(
                            code, timeout=_time_left(turn), silent=True
                        )
                finally:
                    mailbox.collect(folder, turn, request.get("tool") == "run_python")
                answered = ran.status == "ok"
                reply = json.loads((folder / mailbox.REPLY).read_text()) if answered else None
        if reply is None:
            said = ran.note or f"The code was stopped ({ran.status})."
            detail = render([o for o in ran.outputs if o["output_type"] == "error"], 2_000)[0]
            return ToolResult(f"{said}\n{detail}".strip(), True, without_values=said)
        reply["images"] = tuple(Image(**image) for image in reply["images"])
        reply |= {name: tuple(reply[name]) for name in ("changes", "warnings")}
        reply["rows"] = tuple(map(ChangedRows.from_json, reply["rows"]))
        result = ToolResult(**reply)
        return replace(result, text=f"{ran.note}\n{result.text}") if ran.note else result


def _time_left(turn: TurnState) -> float:
    return max(turn.settings.max_seconds - turn.seconds, 1)


def _environment() -> dict[str, str]:
    # So that whatever the notebook can import, such as the classes of its variables, is found.
    folders = (entry for entry in sys.path if entry and isinstance(entry, str))
    return {**without_keys(os.environ), "PYTHONPATH": os.pathsep.join(folders)}


def rerouted(tool: Tool) -> Tool:
    """Return the tool as a subagent has it: those that use variables run in its own kernel."""
    return _in_own_kernel(tool) if tool.uses_variables else tool


@functools.cache
def _in_own_kernel(tool: Tool) -> Tool:
    if not tool.signature.takes_context:
        return tool

    @functools.wraps(tool.function)
    async def there(context: ToolContext, **arguments: Any) -> Any:
        kernel = context.resource(OwnKernel)
        if kernel.in_use or not tool.read_only:
            return await kernel.call(context, tool.name, arguments)
        return await tool.function(context, **arguments)  # With no variables, no kernel is needed.

    if tool.name == "run_python":
        there.__doc__ = _RUN_PYTHON
    return replace(tool, function=there, timeout=None, cache=False, uses_variables=False)
