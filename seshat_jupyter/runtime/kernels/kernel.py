"""One kernel, wherever it runs: send code, collect what comes back, and recover."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Protocol

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.runtime.kernels.outputs import Collector, Displays, Execution

OUR_PREFIX = "seshat-"
START_SECONDS = 120.0
INTERRUPT_SECONDS = 5.0
_POLL_SECONDS = 0.2
# A kernel drops messages when it floods its socket, and its "idle" can be one of them.
_IDLE_SECONDS = 4.0

OnOutput = Callable[[Json], object]


def refusal(message: str, detail: str = "") -> ToolError:
    """An error whose `message` holds none of the user's data, though `detail` may."""
    return PlainError(f"{message}\n{detail}".strip(), message)


class KernelLink(Protocol):
    """The way to a kernel. `start` may be called again, for a fresh one."""

    name: str
    server_id: str | None

    async def start(self, receive: Callable[[Json], None]) -> None: ...
    async def send(self, message: Json) -> None: ...
    async def alive(self) -> bool: ...
    async def interrupt(self) -> None: ...
    async def aclose(self) -> None: ...
    def last_words(self) -> str: ...


class _Request:
    """It is done once the kernel has both replied and gone idle."""

    def __init__(self, displays: Displays, on_output: OnOutput | None = None) -> None:
        self.collector = Collector(displays)
        self.done = asyncio.Event()
        self.reply: Json | None = None
        self.count: int | None = None
        self.begun = self.idle = False
        self.heard = time.monotonic()
        self.failure: Exception | None = None
        self._on_output = on_output

    def take(self, kind: str, content: Json) -> None:
        self.begun, self.heard = True, time.monotonic()
        self.count = content.get("execution_count") or self.count
        if kind.endswith("_reply"):
            self.reply = content
        elif kind == "status":
            self.idle = content.get("execution_state") == "idle"
        else:
            try:
                if (output := self.collector.add(kind, content)) and self._on_output:
                    self._on_output(output)
            except Exception as error:  # It is the caller's to see, and must not end the reader.
                self.failure = error
        if self.idle and self.reply is not None:
            self.done.set()


class Kernel:
    """Runs one request at a time. One that `is_ours` is replaced if it dies or hangs."""

    def __init__(self, link: KernelLink, foreign_id: str | None = None) -> None:
        self.id = foreign_id or OUR_PREFIX + uuid.uuid4().hex[:8]
        self.is_ours = foreign_id is None
        self.language = ""
        self.language_info: Json = {}
        self.last = Execution()
        self.used = datetime.now(UTC)
        self._link = link
        self._session = uuid.uuid4().hex
        self._requests: dict[str, _Request] = {}
        self._displays = Displays()
        self._turn = asyncio.Lock()
        self._ready = self._closed = False

    @property
    def name(self) -> str:
        return self._link.name

    @property
    def server_id(self) -> str | None:
        return self._link.server_id

    @property
    def is_local(self) -> bool:
        return self.server_id is None

    async def state(self) -> str:
        if self._turn.locked():
            return "busy"
        return "idle" if self._ready and await self._link.alive() else "dead"

    async def restart(self) -> None:
        """Start afresh, and wait until the kernel answers."""
        self._ready, self._displays = False, Displays()
        try:
            await self._start()
        except ToolError:
            # Its ports are picked before it binds them, and another program can get in between.
            if "Address already in use" not in self._link.last_words():
                raise
            await self._start()
        self._ready = True

    async def _start(self) -> None:
        await self._link.start(self._receive)
        # Someone else's kernel may be busy for hours, and its server has already greeted it.
        if self.is_ours:
            await self._greet()

    async def _greet(self) -> None:
        # Output is lost until our subscription has arrived, so ask until both channels answer.
        request, deadline = _Request(self._displays), time.monotonic() + START_SECONDS
        try:
            while not request.done.is_set():
                if not await self._link.alive() or time.monotonic() > deadline:
                    raise refusal(f"The {self.name} kernel did not start.", self._link.last_words())
                if not self._requests or request.begun:
                    await self._send(request, "kernel_info_request", {})
                await _set_within(request.done, _POLL_SECONDS)
        finally:
            self._requests.clear()
        self.language_info = (request.reply or {}).get("language_info", {})
        self.language = self.language_info.get("name", "")

    async def interrupt(self) -> None:
        await self._link.interrupt()

    async def aclose(self) -> None:
        self._ready, self._closed = False, True
        await asyncio.shield(self._link.aclose())

    async def execute(
        self,
        code: str,
        *,
        timeout: float | None,
        on_output: OnOutput | None = None,
        silent: bool = False,
    ) -> Execution:
        """Run code. If the task is cancelled, the code is interrupted and `last` has its output.

        Args:
            on_output: Gets each output as it arrives, unmerged, `update_display_data` too.
            silent: Leave the count and the history alone. Printed output still comes back.
        """
        async with self._turn:
            if self._closed:
                raise refusal(f"Kernel {self.id} was stopped.")
            execution = self.last = Execution(status="interrupted")
            if not (self._ready and await self._link.alive()):
                await self._replace(execution, "The kernel had stopped before this ran.")
            request, started = _Request(self._displays, on_output), time.monotonic()
            content = {"code": replace_surrogates(code), "user_expressions": {}}
            flags = {"silent": silent, "store_history": not silent}
            flags |= {"allow_stdin": False, "stop_on_error": False}
            try:
                await self._send(request, "execute_request", content | flags)
                await self._see_through(request, execution, timeout)
            except asyncio.CancelledError:
                await self._halt(request, execution)
                raise
            finally:
                self._requests.clear()
                execution.outputs = request.collector.finish()
                execution.count = None if silent else request.count
                execution.seconds, self.used = time.monotonic() - started, datetime.now(UTC)
            if request.failure:
                raise request.failure
            return execution

    async def _see_through(
        self, request: _Request, execution: Execution, timeout: float | None
    ) -> None:
        if await self._wait(request, timeout):
            execution.status = "ok" if (request.reply or {}).get("status") == "ok" else "error"
        elif self._closed or not await self._link.alive():
            execution.status = "died"
            self._give_up(execution, "The kernel died, which often means that memory ran out.")
        else:
            execution.status = "timeout"
            await self._halt(request, execution)

    async def _wait(self, request: _Request, seconds: float | None) -> bool:
        """False means that the time ran out or the kernel died."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while not await _set_within(request.done, min(_POLL_SECONDS, deadline - time.monotonic())):
            if request.reply is not None and time.monotonic() > request.heard + _IDLE_SECONDS:
                break
            if time.monotonic() >= deadline or self._closed or not await self._link.alive():
                return False
        return True

    async def _halt(self, request: _Request, execution: Execution) -> None:
        if not (request.begun or self.is_ours):
            # An interrupt now would hit someone else's code.
            execution.note += "The kernel is busy with other work. This code is still queued there."
            return
        # An interrupt that arrives just before the code starts is ignored, so send a second.
        for share in (0.4, 0.6):
            if request.reply is None:
                with contextlib.suppress(ToolError):
                    await self.interrupt()
            if await self._wait(request, INTERRUPT_SECONDS * share):
                return
        if request.reply is None:
            self._give_up(execution, "The kernel ignored the interrupt.")
            if self.is_ours:
                await self._link.aclose()

    def _give_up(self, execution: Execution, cause: str) -> None:
        """The replacement starts when it is needed, so that this result is not held up."""
        self._ready = not self.is_ours
        fate = " Its variables are lost, and the next code gets a new kernel." * self.is_ours
        execution.note = cause + fate

    async def _replace(self, execution: Execution, cause: str) -> None:
        if not self.is_ours:
            raise refusal(f"Kernel {self.id} has stopped or cannot be reached.")
        if self._ready:
            execution.note = f"{cause} This is a new one, without the earlier variables."
        await self.restart()

    async def _send(self, request: _Request, kind: str, content: Json) -> None:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "session": self._session}
        header |= {"username": "seshat", "version": "5.3", "date": datetime.now(UTC).isoformat()}
        self._requests[header["msg_id"]] = request
        message = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        await self._link.send(message)

    def _receive(self, message: Json) -> None:
        if request := self._requests.get((message.get("parent_header") or {}).get("msg_id", "")):
            request.take(message["header"]["msg_type"], message["content"])


async def _set_within(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
