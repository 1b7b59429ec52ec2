"""Asks for one suggestion at a time, on the private loop, within the caps."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, replace

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.runtime.loop.budget import OverBudget, reply_allowance
from seshat_jupyter.runtime.state.models import ModelChoice
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.suggestions.choice import choose_suggester
from seshat_jupyter.runtime.suggestions.excerpt import Excerpt
from seshat_jupyter.runtime.suggestions.shaping import insertion
from seshat_jupyter.runtime.suggestions.writers import (
    MOST_TOKENS,
    SYSTEM,
    Writer,
    question,
    writer_for,
)
from seshat_jupyter.system.event_loop import private_loop

_MOST_SECONDS = 30
_REST_SECONDS = 10

# The text so far, whether that is all, and what went wrong.
Show = Callable[[str, bool, str], None]


class Suggester:
    """`on_charge` is called on the private loop, when there is something to `settle`."""

    def __init__(self, session: SessionState, on_charge: Callable[[], None]) -> None:
        self._session = session
        self._on_charge = on_charge
        self._task: asyncio.Task[None] | None = None
        self._writer: tuple[ModelChoice, Writer] | None = None
        self._preparing: asyncio.Task[ModelInfo] | None = None
        self._owed: deque[tuple[str, Usage]] = deque()
        self._resting: tuple[Settings | None, float] = (None, 0.0)
        session.preparers.append(self._before_turn)

    def start(self, excerpt: Excerpt, show: Show) -> None:
        def begin() -> None:
            self._task = asyncio.create_task(self._run(self._stop(), excerpt, show))

        private_loop().call_soon_threadsafe(begin)

    def cancel(self) -> None:
        private_loop().call_soon_threadsafe(self._stop)

    def release(self) -> None:
        """Let go of the model, which may be a process with much memory."""
        self.cancel()
        asyncio.run_coroutine_threadsafe(self._close(), private_loop())

    def settle(self) -> None:
        """Add what was spent to the conversation. Only the thread that has it may call this."""
        while self._owed:
            model, usage = self._owed[0]
            self._session.conversation.add("aside", usage=asdict(usage), suggested_by=model)
            self._owed.popleft()

    async def _before_turn(self, turn: TurnState) -> None:
        """A turn's caps must count the suggestion that it has cut short."""
        if turn.session is self._session:
            if task := self._stop():
                await asyncio.wait([task])
            self.settle()

    def _stop(self) -> asyncio.Task[None] | None:
        if (task := self._task) and not task.cancelling():
            task.cancel()
        return task

    async def _run(self, earlier: asyncio.Task[None] | None, excerpt: Excerpt, show: Show) -> None:
        settings, problem = self._session.settings, ""
        shown = ("", False)

        def hear(written: str, is_whole: bool = False) -> None:
            nonlocal shown
            if not shown[1] and (now := insertion(written, excerpt, is_whole)) != shown:
                shown = now
                show(*now, "")

        try:
            if earlier:
                await asyncio.wait([earlier])
            if self._resting[0] is not settings or time.monotonic() > self._resting[1]:
                async with asyncio.timeout(_MOST_SECONDS):
                    hear(await self._write(settings, excerpt, hear), is_whole=True)
        except TimeoutError:
            problem = f"The model gave no answer in {_MOST_SECONDS} seconds."
        except Exception as error:
            problem = str(error) if isinstance(error, SeshatError | OverBudget) else repr(error)
        finally:
            if problem:  # Or each key would meet the same rate limit.
                self._resting = (settings, time.monotonic() + _REST_SECONDS)
            if not shown[1]:
                show(shown[0], True, self._session.privacy.redact(problem))

    async def _write(
        self, settings: Settings, excerpt: Excerpt, hear: Callable[[str], None]
    ) -> str:
        writer, model = await self._connect(choose_suggester(settings))
        own_price = dict(settings.prices).get(model.label)
        model = model._replace(price=own_price or model.price, max_output_tokens=MOST_TOKENS)
        unsettled = [usage for _, usage in list(self._owed)]
        unsettled += [most for _, most in self._session.reserved.values()]
        spent = sum(unsettled, self._session.conversation.usage)
        size = estimate_tokens(SYSTEM + question(excerpt))
        room = reply_allowance(settings, model, Usage(), spent, size, whole=False)

        def charge(usage: Usage) -> None:
            cost = own_price.cost(usage) if own_price else usage.cost
            self._owed.append((model.label, replace(usage, cost=cost)))
            self._on_charge()

        return await writer.write(excerpt, room or MOST_TOKENS, hear, charge)

    async def _connect(self, choice: ModelChoice) -> tuple[Writer, ModelInfo]:
        if not self._writer or self._writer[0] != choice:
            await asyncio.shield(self._close())
            self._writer = (choice, writer_for(choice))
        writer = self._writer[1]
        # It outlives the key that began it, or a model that loads slowly would never be ready.
        if not self._preparing or self._preparing.done():
            self._preparing = asyncio.create_task(writer.prepare())
            self._preparing.add_done_callback(lambda task: task.cancelled() or task.exception())
        return writer, await asyncio.shield(self._preparing)

    async def _close(self) -> None:
        writer, preparing = self._writer, self._preparing
        self._writer = self._preparing = None
        if preparing:
            preparing.cancel()
        if writer:
            await writer[1].aclose()
