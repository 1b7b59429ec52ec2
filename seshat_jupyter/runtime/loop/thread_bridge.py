"""The link between the private loop and the thread that started the work.

That thread receives the events, answers approvals and runs code in the namespace. In a kernel it
is the main thread, where display hooks and interrupts work.
"""

import asyncio
import contextlib
import operator
import os
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from seshat_jupyter.core.events import Emit, Event, ReasoningChunk, TextChunk, ToolProgress
from seshat_jupyter.system.event_loop import private_loop, refuse_to_block_the_loop
from seshat_jupyter.system.interrupts import HeldInterrupts, Interrupted

T = TypeVar("T")
R = TypeVar("R")

TICK_SECONDS = 0.05

# These wait for the next tick: waking a thread for each would cost more than parsing it.
_STREAMED = (TextChunk, ReasoningChunk, ToolProgress)

# Keyed by process, because a forked child inherits no threads.
_idle: dict[int, SimpleQueue[Callable[[], None]]] = {}


class ThreadTask(Generic[R]):
    """A function to run on another thread, with a future for what comes of it."""

    def __init__(self, function: Callable[[], R]) -> None:
        self._function = function
        self.future: Future[R] = Future()

    def run(self, call: Callable[[Callable[[], R]], R] = operator.call) -> None:
        if not self.future.set_running_or_notify_cancel():
            return
        try:
            result = call(self._function)
        except KeyboardInterrupt:
            self.future.set_exception(Interrupted())
        except (SystemExit, StopIteration) as error:
            # Neither can travel through an event loop.
            self.future.set_exception(RuntimeError(f"It raised {error!r}."))
        except BaseException as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(result)

    def abandon(self) -> None:
        if not self.future.cancel() and not self.future.done():
            self.future.set_exception(Interrupted())


async def in_thread(function: Callable[[], R]) -> R:
    """A daemon, unlike a pool's worker, does not keep the process alive when the work hangs."""
    job = ThreadTask(function)
    finished = asyncio.wrap_future(job.future)
    if (jobs := _idle.pop(os.getpid(), None)) is None:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=(jobs,), name="seshat-worker", daemon=True).start()
    jobs.put(job.run)
    return await finished


def _work(jobs: SimpleQueue[Callable[[], None]]) -> None:
    """One worker stays for the next call, as starting a thread would be a tenth of a step."""
    while True:
        Context().run(jobs.get())
        if _idle.setdefault(os.getpid(), jobs) is not jobs:
            return


class ThreadBridge(Generic[T]):
    """Runs one piece of work on the private loop, and serves it from the calling thread."""

    def __init__(self) -> None:
        self.interrupted = False
        self._inbox: deque[Event | ThreadTask[Any]] = deque()
        self._awake = threading.Event()
        self._wake: Callable[[], object] = self._awake.set
        self._quiet_until = 0.0
        self._task: asyncio.Task[T] | None = None
        self._outcome: Future[T] = Future()
        self._running: ThreadTask[Any] | None = None

    def post(self, event: Event) -> None:
        """Of a burst of events, only the first wakes the thread. The next tick brings the rest."""
        self._inbox.append(event)
        if not isinstance(event, _STREAMED) and (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + TICK_SECONDS
            self._wake()

    async def run(self, function: Callable[[], R]) -> R:
        """Run a function on the calling thread. One that has begun is always waited for."""
        job = ThreadTask(function)
        self._inbox.append(job)
        self._wake()
        finished = asyncio.wrap_future(job.future)
        try:
            return await asyncio.shield(finished)
        except asyncio.CancelledError:
            if job.future.cancel():
                raise
            result = await finished
            # The result is real, so it is reported; the work stops at its next wait.
            if task := asyncio.current_task():
                task.uncancel()
                task.cancel()
            return result

    def cancel(self) -> None:
        """Ask the work to stop. Any thread may call this."""
        private_loop().call_soon_threadsafe(self._cancel_once)

    def serve(self, work: Coroutine[Any, Any, T], on_event: Emit | None = None) -> T:
        """Block until the work ends. An interrupt is raised only once it has wound down.

        A listener with a `redraw` method has that called on every tick.
        """
        refuse_to_block_the_loop()
        with HeldInterrupts() as interrupts:
            return self._serve(work, on_event, interrupts)

    def _serve(
        self, work: Coroutine[Any, Any, T], on_event: Emit | None, interrupts: HeldInterrupts
    ) -> T:
        redraw = getattr(on_event, "redraw", None)
        failure: BaseException | None = None
        self._start(work)
        while True:
            try:
                self._awake.wait(TICK_SECONDS)
                self._awake.clear()
                ended = self._outcome.done()
                while event := self._next_event(interrupts):
                    if on_event:
                        interrupts.let_in(partial(on_event, event))  # A listener may wait.
                interrupts.deliver()
                if ended:
                    break
                if redraw:
                    interrupts.let_in(redraw)
            except BaseException as error:
                if failure is not None and isinstance(error, KeyboardInterrupt):
                    raise  # A second interrupt means: do not wait.
                if not isinstance(error, KeyboardInterrupt):
                    on_event = redraw = None
                failure = failure or error
                self._stop()
        if failure is not None:
            raise failure
        return self._outcome.result()

    async def stream(self, work: Coroutine[Any, Any, T]) -> AsyncGenerator[Event, None]:
        """Serve the work from the host's event loop. Leaving early stops it."""
        host, awake = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The host's loop has closed.
                host.call_soon_threadsafe(awake.set)

        self._wake = wake
        self._start(work)
        try:
            ended = False
            while not ended:
                timer = host.call_later(TICK_SECONDS, awake.set)
                await awake.wait()
                timer.cancel()
                awake.clear()
                ended = self._outcome.done()
                while event := self._next_event():
                    yield event
            self._outcome.result()
        finally:
            if not self._outcome.done():
                self._stop()
                await asyncio.wait([asyncio.wrap_future(self._outcome)])

    def _next_event(self, interrupts: HeldInterrupts | None = None) -> Event | None:
        """Take the next event, running any jobs that were queued before it."""
        while self._inbox:
            if interrupts:
                interrupts.deliver()
            item = self._inbox.popleft()
            if isinstance(item, Event):
                return item
            self._running = item
            item.run(interrupts.let_in if interrupts else operator.call)
            self._running = None
        return None

    def _stop(self) -> None:
        self.cancel()
        if self._running:
            self._running.abandon()

    def _start(self, work: Coroutine[Any, Any, T]) -> None:
        def begin() -> None:
            self._task = asyncio.ensure_future(work)
            self._task.add_done_callback(self._finish)

        private_loop().call_soon_threadsafe(begin)

    def _cancel_once(self) -> None:
        if self._task and not self.interrupted:
            self.interrupted = True
            # Deferred, so that a task which has not begun still reaches its own clean-up.
            private_loop().call_soon(self._task.cancel)

    def _finish(self, task: asyncio.Task[T]) -> None:
        if task.cancelled():
            self._outcome.set_exception(KeyboardInterrupt())
        elif error := task.exception():
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(task.result())
        self._wake()
