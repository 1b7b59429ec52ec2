"""Joins one call to its hooks: what they are told of it, and where their words go."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, Tool
from seshat_jupyter.policy.gate import refusal
from seshat_jupyter.policy.hooks import HookCall, HookOutcome, run_post_hooks, run_pre_hooks
from seshat_jupyter.policy.hooks.equivalents import PLANNED, Equivalent, equivalents
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.system.interrupts import Interrupted

_CLOSING_SECONDS = 2


class BackgroundHooks:
    """They end with the session, after a moment in which a short one can finish."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def aclose(self) -> None:
        if tasks := list(self._tasks):
            await asyncio.wait(tasks, timeout=_CLOSING_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


class HookedCall:
    def __init__(self, turn: TurnState, tool: Tool, call_id: str) -> None:
        self._turn = turn
        self._session = turn.session
        self._tool = tool
        self._call_id = call_id
        self._seen: set[Path] = set()

    async def before(self, hooks: Sequence[Hook], arguments: Arguments) -> HookOutcome:
        call = self._described(arguments, None)
        return self._shown(await run_pre_hooks(hooks, call, self._detach))

    async def after(
        self, hooks: Sequence[Hook], arguments: Arguments, plan: Prepared | None, result: ToolResult
    ) -> HookOutcome:
        call, text = self._described(arguments, plan), self._session.privacy.redact(result.text)
        return self._shown(await run_post_hooks(hooks, call, text, result.is_error, self._detach))

    def has_seen(self, plan: Prepared) -> bool:
        """A pattern can match new files between the hooks' look and the plan that will run."""
        return self._tool.name not in PLANNED or self._seen >= {w.path for w in plan.writes}

    def _described(self, arguments: Arguments, plan: Prepared | None) -> HookCall:
        session, settings = self._session, self._turn.settings
        log = session.conversation.log
        return HookCall(
            self._tool.name,
            tuple(self._tool.aliases),
            arguments,
            self._call_id,
            session.id,
            str(log.path) if log else None,
            session.host.project,
            settings.permission_mode,
            settings.plan_mode,
            partial(self._translate, plan),
        )

    async def _translate(self, plan: Prepared | None, arguments: Arguments) -> list[Equivalent]:
        tool = self._tool
        try:
            valid = tool.signature.validate(arguments)
            effects = tool.effects(valid)
            intent = Intent.of(tool, effects, self._session.host.workspace)
        except Exception:
            return []  # A hook's bad rewrite, which is refused unless a later hook mends it.
        if tool.name not in PLANNED:
            plan = None
        elif plan is None:
            plan = await self._plan(intent, valid)
            self._seen = {write.path for write in plan.writes} if plan else set()
        given = tool.signature.defaults | valid
        plain = _plain({name: value for name, value in given.items() if value is not None})
        return await asyncio.to_thread(equivalents, intent, plain, effects.targets.urls, plan)

    async def _plan(self, intent: Intent, valid: Arguments) -> Prepared | None:
        if self._tool.prepare is None or refusal(intent, self._turn.settings):
            return None
        context = self._session.host.tool_context(self._turn, self._call_id, intent, None, None)
        try:
            return await self._tool.prepare(context, valid)
        except Interrupted:
            raise
        except Exception:
            return None  # The call's own plan reports it, once the gate has had its say.

    def _shown(self, outcome: HookOutcome) -> HookOutcome:
        if outcome.notice:
            self._turn.emit(Notice(self._session.privacy.redact(outcome.notice), "warning"))
        return outcome

    def _detach(self, work: Callable[[], Coroutine[Any, Any, HookOutcome]]) -> None:
        inbox, lead = self._session.inbox, f"A background hook on {self._tool.name}"

        async def report() -> None:
            outcome = await work()
            complaint = outcome.reason if outcome.decision in ("deny", "halt") else ""
            if said := "\n".join(filter(None, (complaint, outcome.context, outcome.notice))):
                inbox.post(f"{lead} says: {said}", f"{lead} has finished.")

        self._session.resources.get(BackgroundHooks).start(report())


def _plain(arguments: Arguments) -> Arguments:
    """Validation turns the tables in a list into dataclasses."""
    return {
        name: [getattr(v, "__dict__", v) if is_dataclass(type(v)) else v for v in value]
        if type(value) is list
        else value
        for name, value in arguments.items()
    }
