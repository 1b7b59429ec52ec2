"""Runs one hook: a shell command, or a function."""

import asyncio
import contextvars
import inspect
import json
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.policy.hooks.protocol import HookFailure, parse_output
from seshat_jupyter.system.bash import find_bash
from seshat_jupyter.system.processes import Process

_MAX_OUTPUT = 8_000_000
# What the system allows in one variable, with room to spare.
_MAX_VARIABLE = 30_000 if sys.platform == "win32" else 120_000
_TICK_SECONDS = 0.05
_PROJECT = re.compile(r"\$\{(CLAUDE|SESHAT)_PROJECT_DIR\}")


async def run_command(hook: Hook, message: dict[str, Any], workspace: Path) -> object:
    """Return the command's reply. Cancelling this kills the command and its children."""
    output, flooded = {1: bytearray(), 2: bytearray()}, False

    def receive(stream: int, text: str) -> None:
        nonlocal flooded
        if not flooded:
            output[stream] += text.encode()
            flooded = len(output[stream]) > _MAX_OUTPUT

    process, exited = await _start(hook, message, workspace, receive), False
    try:
        while not (exited or flooded):
            exited = await process.wait(_TICK_SECONDS)
    finally:
        await (process.leave() if exited else process.stop(grace=0))
    if flooded:
        raise HookFailure(f"wrote more than {_MAX_OUTPUT:,} bytes.")
    stdout, stderr = (output[stream].decode("utf-8-sig") for stream in (1, 2))
    code = process.code or 0
    if code in (2, 49):
        return {"decision": "deny" if code == 2 else "halt", "reason": stderr.strip() or stdout}
    if code:
        ending = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
        raise HookFailure(f"{ending}. {stderr.strip() or stdout}")
    return parse_output(stdout)


def _environment(message: dict[str, Any]) -> dict[str, str]:
    text = json.dumps(message["tool_input"], ensure_ascii=sys.getfilesystemencoding() != "utf-8")
    fits = len(text.encode()) <= _MAX_VARIABLE
    return {
        **os.environ,
        **dict.fromkeys(("SESHAT_CWD", "SESHAT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), message["cwd"]),
        "SESHAT_HOOK_EVENT": "post_tool_use" if "tool_response" in message else "pre_tool_use",
        "SESHAT_SESSION_ID": message["session_id"],
        "SESHAT_TOOL_NAME": message["tool_name"],
        "SESHAT_TOOL_INPUT": text if fits else "",
    }


async def _start(
    hook: Hook, message: dict[str, Any], workspace: Path, receive: Callable[[int, str], None]
) -> Process:
    # Hooks are written for bash, whatever the login shell. Under sh, a `[[` guard would pass.
    bash = None if sys.platform == "win32" else find_bash()
    command = str(hook.command)
    argv = [bash, "-c", command] if bash else command
    if hook.args is not None:
        argv = [_PROJECT.sub(lambda _: message["cwd"], word) for word in (command, *hook.args)]
    # Given a pipe, early 3.11 passes a socket: bash then runs .bashrc, and /dev/stdin fails.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(json.dumps(message, ensure_ascii=False).encode() + b"\n")
        stdin.seek(0)
        try:
            return await Process.start(
                argv, receive, cwd=workspace, env=_environment(message), stdin_file=stdin
            )
        except ToolError as error:  # The report names the hook, so it needs only the cause.
            raise error.__cause__ or error from None


async def run_function(function: Callable[[Any], object], message: dict[str, Any]) -> object:
    """Return the function's reply. If this is cancelled, a plain function is left to finish."""
    called: Future[object] = Future()

    def call() -> None:
        if called.set_running_or_notify_cancel():
            try:
                called.set_result(function(message))
            except BaseException as error:
                called.set_exception(_raised(error))

    async def finish(reply: Any) -> object:
        try:
            return await reply
        except BaseException as error:  # SystemExit would stop the loop that every session uses.
            return _raised(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(call,), name="seshat-hook", daemon=True).start()
    if not inspect.isawaitable(reply := await asyncio.wrap_future(called)):
        return reply
    # A task of its own, so that a hook that swallows cancellation cannot outlast its timeout.
    task = asyncio.create_task(finish(reply))
    try:
        reply = await asyncio.shield(task)
    finally:
        task.cancel()
    if isinstance(reply, HookFailure):
        raise reply
    return reply


def _raised(error: BaseException) -> HookFailure:
    return HookFailure(f"raised {type(error).__name__}: {error}")
