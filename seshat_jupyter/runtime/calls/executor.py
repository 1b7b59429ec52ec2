"""The one path for every call: clear it, run exactly what was cleared, redact, record."""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import takewhile

from seshat_jupyter.core.events import ToolEnded, ToolStarted
from seshat_jupyter.core.messages import Reason, ToolCall
from seshat_jupyter.core.results import CallRecord, CallStatus, ToolResult
from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.runtime.calls.authorize import Authorization, Objection, Refused
from seshat_jupyter.runtime.calls.invocation import Invocation, own_words
from seshat_jupyter.runtime.calls.resilience import ResultCache
from seshat_jupyter.runtime.state.conversation import NOT_RUN
from seshat_jupyter.runtime.state.privacy import WITHHELD
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.store.checkpoints import OtherCall

MAX_PARALLEL_CALLS = 5
# What these families do is in the kept code, or changes only the agent itself.
_INWARD = ("kernel", "sql", "control", "planning")

_AGENTS = "agents"

INTERRUPTED = "Interrupted by the user. Whatever it had already changed stays changed."


async def run_calls(
    turn: TurnState,
    calls: Sequence[ToolCall],
    report: Callable[[CallRecord], None],
    objection: Objection = lambda call: None,
) -> None:
    """Run calls and report exactly one record for each, in order, however this ends."""
    attempts = [_Attempt(turn, call, objection) for call in calls]
    reported = 0

    def report_up_to(end: int) -> None:
        nonlocal reported
        while reported < end:
            record = attempts[reported].record()
            reported += 1
            turn.records.append(record)
            report(record)
            turn.emit(ToolEnded(record))

    try:
        while reported < len(attempts) and not turn.halted:
            batch = _next_batch(attempts[reported:])
            # All are cleared first, so that no call's time runs while the person decides.
            cleared = [attempt for attempt in batch if not turn.halted and await attempt.clear()]
            if len(cleared) > 1 and all(a.read_only or a.company == _AGENTS for a in cleared):
                await _together(cleared)
            else:
                for attempt in cleared:
                    await attempt.run()
            report_up_to(reported + len(batch))
    finally:
        report_up_to(len(attempts))


def _next_batch(attempts: Sequence["_Attempt"]) -> Sequence["_Attempt"]:
    if len(attempts) == 1 or (company := attempts[0].company) is None:
        return attempts[:1]
    return list(takewhile(lambda attempt: attempt.company == company, attempts))


async def _together(attempts: Sequence["_Attempt"]) -> None:
    places = asyncio.Semaphore(MAX_PARALLEL_CALLS)

    async def run(attempt: _Attempt) -> None:
        async with places:
            await attempt.run()

    try:
        async with asyncio.TaskGroup() as group:
            for attempt in attempts:
                group.create_task(run(attempt))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class _Attempt:
    """One call on its way. At every moment `record()` tells the truth about it."""

    def __init__(self, turn: TurnState, call: ToolCall, objection: Objection) -> None:
        self._turn = turn
        self._session = turn.session
        self._authorization = Authorization(turn, call, objection)
        self._status: CallStatus = "not_run"
        self._result = own_words(NOT_RUN)
        self._seconds = 0.0

    @property
    def read_only(self) -> bool:
        return self._authorization.intent.read_only

    @property
    def company(self) -> str | None:
        """What the call, as proposed, may run beside: other reads, or other subagents."""
        call = self._authorization.call
        tool = self._session.tools.find(call.name)
        if tool is None or not tool.parallel:
            return None
        if tool.family == _AGENTS:
            return _AGENTS
        try:
            reads = tool.effects(tool.signature.validate(call.arguments)).read_only
        except Exception:
            return None  # Clearing it reports the problem.
        return "reads" if reads else None

    def record(self) -> CallRecord:
        authorization = self._authorization
        result = replace(self._result, text=replace_surrogates(self._result.text))
        if self._status in ("failed", "invalid") and not result.reason:
            result = replace(result, reason=Reason("failed"))
        if authorization.changed_by:
            said = f"{authorization.changed_by} this call."
            result = _framed(
                result, f"{said} It became:\n{authorization.preview.text}\n\nResult:", said
            )
        if authorization.context:
            result = _followed(result, authorization.context, authorization.context)
        result = self._session.privacy.redact_result(result)
        decided_by = authorization.decided_by
        return CallRecord(
            authorization.call,
            authorization.preview,
            self._status,
            result,
            decided_by,
            self._seconds,
        )

    async def clear(self) -> bool:
        try:
            await self._authorization.obtain()
        except Refused as refusal:
            self._status, self._result = refusal.status, refusal.result
            return False
        return True

    async def run(self) -> None:
        authorization, turn = self._authorization, self._turn
        if turn.halted:
            return
        turn.emit(ToolStarted(authorization.call, authorization.preview))
        self._status, self._result = "interrupted", own_words(INTERRUPTED)
        started, recorded = time.monotonic(), len(turn.checkpoint.calls)
        try:
            key = await self._cache_key()
            if key and (cached := self._session.cache.get(key)):
                self._status, self._result = "done", cached
            else:
                await self._invoke()
                if key:
                    self._session.cache.put(key, self._result)
        finally:
            self._seconds = time.monotonic() - started
            self._note_effects(turn.checkpoint.calls[recorded:])
        await self._run_post_hooks()

    async def _cache_key(self) -> Hashable | None:
        authorization, session = self._authorization, self._session
        if not (authorization.tool.cache and self.read_only):
            return None
        state = (len(session.host.runner.sources), session.timeline.swaps, session.privacy.level)
        return await asyncio.to_thread(
            session.cache.key, authorization.intent, authorization.arguments, state
        )

    async def _invoke(self) -> None:
        authorization = self._authorization
        context = authorization.tool_context()
        invocation = Invocation(authorization.tool, self._turn, context, authorization.arguments)
        try:
            await invocation.run()
        finally:
            if result := invocation.result:
                self._status, self._result = "failed" if result.is_error else "done", result
                if result.reason and result.reason.kind == "declined":  # While the tool ran.
                    self._status, authorization.decided_by = "denied", "you"
                self._session.breaker.note(authorization.tool, invocation.broke)
            elif invocation.interruption and (partial := invocation.interruption.partial):
                self._result = replace(_followed(partial, INTERRUPTED, INTERRUPTED), is_error=True)

    def _note_effects(self, recorded: Sequence[OtherCall]) -> None:
        authorization = self._authorization
        if self.read_only:
            return
        ResultCache.invalidate_all()
        tool = authorization.tool
        if tool.family == "shell" and any(call.tool == tool.name for call in recorded):
            return  # Its files were watched, so it has said more exactly what stays.
        if authorization.intent.level != "safe" and tool.family not in _INWARD:
            text = shorten(self._session.privacy.redact(authorization.preview.text[:2_000]), 60)
            stays = "" if tool.undoable else f"{tool.name} {text}"
            self._turn.checkpoint.calls.append(OtherCall(tool.name, text, stays))

    async def _run_post_hooks(self) -> None:
        outcome = await self._authorization.hooks_after(self._result)
        if outcome is None:
            return
        if outcome.output is not None:
            self._result = replace(self._result, text=outcome.output, images=())
        if outcome.decision == "halt":
            self._turn.halt(outcome.reason)
        objection = f"A hook objects: {outcome.reason}" if outcome.decision == "deny" else ""
        if said := "\n".join(filter(None, [objection, outcome.context])):
            # Such a hook has seen the result, and may quote it.
            self._result = _followed(self._result, said, objection.partition(":")[0])


def _framed(result: ToolResult, before: str, without_values: str) -> ToolResult:
    private = f"{without_values}\n{result.without_values or WITHHELD}"
    return replace(result, text=f"{before}\n{result.text}", without_values=private)


def _followed(result: ToolResult, after: str, without_values: str) -> ToolResult:
    private = f"{result.without_values or WITHHELD}\n{without_values}".strip()
    return replace(result, text=f"{result.text}\n{after}".lstrip("\n"), without_values=private)
