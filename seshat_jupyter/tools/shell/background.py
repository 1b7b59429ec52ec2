"""Commands that go on running after the call that started them."""

import asyncio
import time

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.state.jobs import Jobs, JobStatus
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.processes import Process
from seshat_jupyter.tools.shell.command_lines import bash_argv, launch
from seshat_jupyter.tools.shell.foreground import MAX_OUTPUT, ending, report
from seshat_jupyter.tools.shell.monitors import BULLETIN_SECONDS, Bulletins
from seshat_jupyter.tools.shell.output import Unread

MAX_RUNNING = 16
MAX_INPUT_BYTES = 1_000_000

_GRACE_SECONDS = 2.0
_QUIET_SECONDS = 0.2


class ShellJob:
    """A `Job` that is a command. The model is told when it ends."""

    _process: Process
    _watching: asyncio.Task[None]

    def __init__(self, context: ToolContext, id: str, description: str, monitored: bool) -> None:
        self.id = id
        self.description = description
        self.status: JobStatus = "running"
        self._tell_model = context.tell_model
        self._unread = Unread(context.redact, MAX_OUTPUT)
        self._name = f"{id} ({description})"
        # A command may quote data, unless a model that has seen none wrote it.
        self._private_name = self._name if context.hides_values else id
        self._bulletins = (
            Bulletins(turn_of(context).session, self._name, self._private_name)
            if monitored
            else None
        )
        self._last_output = 0.0
        self._waiters = 0
        self._stopped = False

    async def start(self, context: ToolContext, argv: list[str]) -> None:
        self._process = await launch(context, argv, self._receive, open_stdin=True)
        self._watching = asyncio.create_task(self._watch())

    def new_output(self) -> ToolResult:
        running = self.status == "running"
        output = self._unread.so_far() if running else self._unread.lines(ended=True)
        return report(output, self._standing() + ("" if output.strip() else " No new output."))

    async def wait(self, timeout: float) -> None:
        self._waiters += 1
        try:
            await asyncio.wait([self._watching], timeout=timeout)
        finally:
            self._waiters -= 1

    async def stop(self) -> None:
        if self._process.code is None:
            self._stopped = True
            await self._process.stop(_GRACE_SECONDS)
        await self.wait(_GRACE_SECONDS)

    async def send(self, data: bytes, close: bool, wait: float) -> None:
        """Write to its stdin, and wait until its reply pauses."""
        if self.status != "running":
            raise PlainError(f"Nothing was sent. {self._standing()}")
        if (waiting := self._process.unread_input) is None:
            raise PlainError(f"Nothing was sent: the standard input of {self.id} is closed.")
        if waiting + len(data) > MAX_INPUT_BYTES:
            raise PlainError(
                f"Nothing was sent: at most {MAX_INPUT_BYTES:,} bytes may wait for a job to read "
                f"them, and {count(waiting, 'byte')} already do. Pass a file instead."
            )
        sent = time.monotonic()
        self._process.write(data, close)
        while self.status == "running" and (left := sent + wait - time.monotonic()) > 0:
            await self.wait(min(left, _QUIET_SECONDS / 4))
            if sent < self._last_output < time.monotonic() - _QUIET_SECONDS:
                break

    def _receive(self, stream: int, text: str) -> None:
        self._last_output = time.monotonic()
        self._unread.add(text)
        if self._bulletins:
            self._bulletins.add(text)

    async def _watch(self) -> None:
        while not await self._process.wait(BULLETIN_SECONDS if self._bulletins else None):
            if self._bulletins:
                self._bulletins.post()
        await self._process.stop()
        self.status = (
            "stopped" if self._stopped else "failed" if self._process.code else "completed"
        )
        if self._stopped:
            return
        if self._bulletins:
            self._bulletins.post(ended=True)
        if not self._waiters:
            news = f"has ended. {ending(self._process)} Read it with job_output."
            self._tell_model(f"{self._name} {news}", f"{self._private_name} {news}")

    def _standing(self) -> str:
        if self.status == "running":
            return f"{self.id} is running."
        if self.status == "stopped":
            return f"{self.id} was stopped."
        return f"{self.id} {self.status}. {ending(self._process)}"


async def start_job(
    context: ToolContext, command: str, description: str = "", monitored: bool = False
) -> ToolResult:
    argv, jobs = bash_argv(context, command), context.resource(Jobs)
    if sum(isinstance(job, ShellJob) and job.status == "running" for job in jobs) >= MAX_RUNNING:
        raise PlainError(f"{MAX_RUNNING} jobs are running already. End one with job_kill.")
    description = shorten(context.redact(description or command), 80)
    job = ShellJob(context, jobs.new_id("job"), description, monitored)
    await job.start(context, argv)
    jobs.add(job)
    if turn_of(context).session.closed:
        await job.stop()
    told = (
        "Its lines will reach you between steps." if monitored else "You will be told when it ends."
    )
    said = (
        f"Started {job.id}. {told} Use job_output to read or wait for it, and job_kill to end it."
    )
    return plain(said)
