"""Runs a command while the model waits and the person watches."""

import asyncio
import signal
import time
from collections.abc import Callable, Sequence

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.bounded_text import BoundedText
from seshat_jupyter.system.interrupts import Interrupted
from seshat_jupyter.system.processes import Process
from seshat_jupyter.tools.shell.command_lines import launch
from seshat_jupyter.tools.shell.output import Unread, readable

MAX_OUTPUT = 200_000

_TICK_SECONDS = 0.1
_SHOWN_PER_TICK = 20_000

Advice = Callable[[int | None, str], str]
"""Gets the exit code, or None after a timeout, and the output. Returns words of our own."""


def ending(process: Process) -> str:
    code = process.code or 0
    names = {each.value: each.name for each in signal.Signals}
    said = f"Exit code {code}." if code >= 0 else f"Ended by signal {names.get(-code, -code)}."
    if process.strays:
        said += (
            f" It left {count(process.strays, 'program')} running, now ended. To keep one "
            "running, use run_in_background with no &."
        )
    return said


def report(output: str, verdict: str, failed: bool = False) -> ToolResult:
    output = output.rstrip("\n")
    size = count(output.count("\n") + 1, "line")
    withheld = f" Only the user sees the output ({size})." if output else ""
    text = f"{output}\n[{verdict}]" if output else f"[{verdict}]"
    return ToolResult(text, failed, without_values=verdict + withheld)


async def run(
    context: ToolContext, argv: Sequence[str], timeout: float, advice: Advice
) -> ToolResult:
    whole, live = BoundedText.halves(MAX_OUTPUT), Unread(context.redact, _SHOWN_PER_TICK)

    def receive(stream: int, text: str) -> None:
        whole.add(text)
        live.add(text.replace("\r\n", "\n").replace("\r", "\n"))  # A progress bar must move.

    process = await launch(context, argv, receive)
    deadline, exited = time.monotonic() + timeout, False
    try:
        while not exited and (left := deadline - time.monotonic()) > 0:
            exited = await process.wait(min(left, _TICK_SECONDS))
            if lines := live.lines():
                context.progress(lines)
    except asyncio.CancelledError:
        await process.stop()
        raise Interrupted(report(readable(whole.take()), "Stopped.")) from None
    finally:
        await process.stop()
    if lines := live.lines(ended=True):
        context.progress(lines)
    output, code = readable(whole.take()), process.code if exited else None
    verdict = ending(process) if exited else f"Timed out after {timeout:g} s, and was ended."
    return report(output, f"{verdict} {advice(code, output)}".strip(), code != 0)


def bash_advice(sandbox: bool) -> Advice:
    def advise(code: int | None, output: str) -> str:
        if code is None:
            return "Give a longer timeout, or use run_in_background."
        walls = (
            "It ran in a sandbox: no network, and writes only in the workspace. "
            ".git is read-only, so stage and commit with the git tools."
        )
        return walls if code and sandbox else ""

    return advise


def ssh_advice(code: int | None, output: str) -> str:
    if code is None:
        return "That closed the connection, but the command may still be running on the host."
    if code != 255:
        return ""
    if "Host key verification failed" in output:
        return "The host's key is unknown or has changed. The user must check it in a terminal."
    if "Permission denied" in output:
        return "The login was refused. No password is ever asked for: the user must set up a key."
    return "That is also the code for a connection that failed."
