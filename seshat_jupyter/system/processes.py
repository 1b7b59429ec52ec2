"""Runs programs from the event loop, with output that fills no memory."""

import asyncio
import codecs
import contextlib
import errno
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self, cast

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.system import reaper
from seshat_jupyter.system.bounded_text import BoundedText
from seshat_jupyter.system.launch import Guard, launch_options

__all__ = ["Finished", "Process", "run_process"]

# Long enough for git to remove its lock files, and short enough for an interrupt.
_GRACE_SECONDS = 0.3
# How long output may trail the end: a daemon can hold the pipes open for ever.
_TRAILING_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Finished:
    """How a program ended. `code` is None after a timeout, and negative after a signal."""

    code: int | None
    stdout: str
    stderr: str
    timed_out: bool
    truncated: bool


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    on_output: Callable[[str], None] | None = None,
    merge_stderr: bool = False,
    limit: int = 1_000_000,
) -> Finished:
    """Run a program to its end. Whatever it started ends with it, also on cancellation.

    Args:
        env: The whole environment, by default the kernel's. Our keys are removed from either.
        on_output: Gets both streams as they arrive, unredacted and in pieces of any size.
        limit: The most characters kept of each stream: its start and its end.

    Raises:
        ToolError: The program could not start.
    """
    streams = {1: BoundedText.halves(limit), 2: BoundedText.halves(limit)}

    def receive(stream: int, text: str) -> None:
        streams[stream].add(text)
        if on_output:
            on_output(text)

    process = await Process.start(
        argv, receive, cwd=cwd, env=env, open_stdin=stdin is not None, merge_stderr=merge_stderr
    )
    try:
        if stdin is not None:
            process.write(stdin, close=True)
        exited = await process.wait(timeout)
    finally:
        await process.stop()
    truncated = any(stream.left_out for stream in streams.values())
    code = process.code if exited else None
    return Finished(code, streams[1].take(), streams[2].take(), not exited, truncated)


class Process(asyncio.SubprocessProtocol):
    """A program in a session of its own, with no terminal. It must get a `stop` or a `leave`.

    Attributes:
        strays: How many processes it had left running when it exited.
    """

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_output: Callable[[int, str], None]) -> None:
        self.strays = 0
        self._on_output = on_output
        self._decoders = {fd: codecs.getincrementaldecoder("utf-8")("replace") for fd in (1, 2)}
        loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[None] = loop.create_future()
        self._drained: asyncio.Future[None] = loop.create_future()
        self._stopping: asyncio.Task[None] | None = None
        self._release = contextlib.ExitStack()

    @classmethod
    async def start(
        cls,
        argv: Sequence[str] | str,
        on_output: Callable[[int, str], None],
        *,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        open_stdin: bool = False,
        stdin_file: IO[bytes] | None = None,
        merge_stderr: bool = False,
    ) -> Self:
        """Start a program, or, given a string, a command line in the system's shell.

        `on_output` gets the stream's number, 1 or 2, and its text.
        """
        process, loop = cls(on_output), asyncio.get_running_loop()
        options: dict[str, Any] = {
            **launch_options(env),
            "stdin": stdin_file or (subprocess.PIPE if open_stdin else subprocess.DEVNULL),
            "stderr": subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            "cwd": cwd,
        }
        if isinstance(argv, str):
            name, start = "The shell", loop.subprocess_shell(lambda: process, argv, **options)
        else:
            name, start = argv[0], loop.subprocess_exec(lambda: process, *argv, **options)
        starting = asyncio.ensure_future(start)
        try:
            # Shielded, since a start that is cut short leaves no process id to kill.
            await asyncio.shield(starting)
            process._release.callback(Guard(process.pid).close)
        except BaseException as error:
            await asyncio.wait([starting])
            if starting.exception() is None:
                await process.stop()
            if isinstance(error, OSError | ValueError):
                raise ToolError(f"{name} could not start: {_cause(error, cwd)}.") from error
            raise
        return process

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def code(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def unread_input(self) -> int | None:
        """The bytes that still wait for room in its stdin, or None if that is closed."""
        pipe = self._stdin
        return None if pipe is None or pipe.is_closing() else pipe.get_write_buffer_size()

    @property
    def _stdin(self) -> asyncio.WriteTransport | None:
        return cast("asyncio.WriteTransport | None", self._transport.get_pipe_transport(0))

    def write(self, data: bytes, close: bool = False) -> None:
        if (pipe := self._stdin) and not pipe.is_closing():
            pipe.write(data)
            if close:
                pipe.close()

    async def wait(self, timeout: float | None = None) -> bool:
        """Say whether the program itself has exited. Its output is complete only after `stop`."""
        await asyncio.wait([self._exited], timeout=timeout)
        return self._exited.done()

    async def stop(self, grace: float = _GRACE_SECONDS) -> None:
        """End the program and all that it started: by request, and after `grace` by force."""
        self._stopping = self._stopping or asyncio.create_task(self._stop(grace))
        await asyncio.shield(self._stopping)

    async def _stop(self, grace: float) -> None:
        try:
            if self._exited.done():  # As in `> >(tee log)`, a child may be about to finish.
                await asyncio.wait([self._drained], timeout=_TRAILING_SECONDS)
            members = reaper.family(self.pid)
            if self._exited.done():
                self.strays = len(members)
            if members:
                reaper.send(members, signal.SIGTERM)
                await asyncio.wait([self._drained], timeout=grace)
            if members or not self._exited.done():
                reaper.kill(self.pid, members)
                await self.wait(1)
            await asyncio.wait([self._drained], timeout=_TRAILING_SECONDS)
        finally:
            self._close()

    async def leave(self) -> None:
        """Let go of a program that has exited. What it started lives on."""
        try:
            await asyncio.wait([self._drained], timeout=_TRAILING_SECONDS)
        finally:
            self._close()

    def _close(self) -> None:
        if (pipe := self._stdin) and pipe.get_write_buffer_size():
            pipe.abort()
        self._transport.close()
        self._release.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.SubprocessTransport", transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if text := self._decoders[fd].decode(data):
            self._on_output(fd, text)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd and (text := self._decoders[fd].decode(b"", final=True)):
            self._on_output(fd, text)

    def process_exited(self) -> None:
        self._exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set_result(None)


def _cause(error: OSError | ValueError, cwd: Path) -> str:
    if isinstance(error, ValueError):
        return "an argument holds a NUL or a character that cannot be encoded"
    if not cwd.is_dir():
        return f"the folder {cwd} does not exist"
    known = {errno.ENOENT: "it is not installed", errno.E2BIG: "its arguments are too long"}
    return known.get(error.errno or 0, str(error.strerror))
