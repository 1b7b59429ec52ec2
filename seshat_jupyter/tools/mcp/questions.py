"""Carries a server's questions to the calls that they belong to."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.mcp.elicitation import CANCELLED, Json, elicit

T = TypeVar("T")


class Caller:
    """One request in flight. It asks in its own task, so an interrupt ends it as any tool."""

    def __init__(self, context: TurnContext) -> None:
        self.context = context
        self.waiting: list[tuple[Any, asyncio.Future[Json]]] = []
        self.news = asyncio.Event()

    async def send(self, request: Callable[[], Awaitable[T]]) -> T:
        _sender.set(self)
        return await request()


_sender: ContextVar[Caller | None] = ContextVar("mcp_caller", default=None)


class Questions:
    """Those of one server, asked one at a time."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._callers: list[Caller] = []
        self._asking = asyncio.Lock()
        self._asked_seconds = 0.0

    @contextmanager
    def caller(self, context: TurnContext) -> Iterator[Caller]:
        self._callers.append(caller := Caller(context))
        try:
            yield caller
        finally:
            self._callers.remove(caller)
            for _, answer in caller.waiting:
                if not answer.done():
                    answer.set_result(CANCELLED)

    async def receive(self, _: object, request: Any) -> Any:
        """The SDK's callback, for a server's request and for an input-required result."""
        from mcp.types import ElicitResult

        # A request names no call. With several sessions calling, it could reach the wrong person.
        callers = [caller for caller in self._callers if caller is _sender.get()] or self._callers
        if len({caller.context.privacy for caller in callers}) != 1:
            return ElicitResult(**CANCELLED)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        callers[-1].waiting.append((request, answer))
        callers[-1].news.set()
        return ElicitResult(**await answer)

    async def ask(self, context: TurnContext, request: Any) -> Json:
        async with self._asking:
            began = time.monotonic()
            try:
                return await elicit(context, self._server, request)
            finally:
                self._asked_seconds += time.monotonic() - began

    async def attend(self, caller: Caller, ends: list[asyncio.Future[Any]], seconds: float) -> None:
        """Ask what comes until one of `ends` is done or the time is up. A person's time is free."""

        def wake(_: object) -> None:
            caller.news.set()

        for end in ends:
            end.add_done_callback(wake)
        deadline = time.monotonic() + seconds - self._asked_seconds
        try:
            while not any(end.done() for end in ends):
                caller.news.clear()
                if caller.waiting:
                    request, answer = caller.waiting[0]
                    given = CANCELLED if answer.done() else await self.ask(caller.context, request)
                    del caller.waiting[0]
                    if not answer.done():
                        answer.set_result(given)
                    continue
                try:
                    async with asyncio.timeout(deadline + self._asked_seconds - time.monotonic()):
                        await caller.news.wait()
                except TimeoutError:
                    async with self._asking:
                        if time.monotonic() >= deadline + self._asked_seconds:
                            return
        finally:
            for end in ends:
                end.remove_done_callback(wake)
