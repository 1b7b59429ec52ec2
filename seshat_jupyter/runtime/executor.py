"""The one path for every call: resolve, validate, gate, run what was approved, record."""

import asyncio
import inspect
import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from seshat_jupyter.core.approval import ApprovalRequest, Decision
from seshat_jupyter.core.errors import ConfigError, SeshatError, ToolError
from seshat_jupyter.core.events import PermissionRequired, ToolEnded, ToolStarted
from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.results import CallRecord, CallStatus, Preview, ToolResult
from seshat_jupyter.core.text import clip, replace_surrogates, shorten
from seshat_jupyter.core.tool import Arguments, Tool, show_arguments
from seshat_jupyter.policy.gate import judge
from seshat_jupyter.policy.redaction import has_placeholder
from seshat_jupyter.runtime.caller import Interrupted, Job
from seshat_jupyter.runtime.context import Activity, ToolContext
from seshat_jupyter.runtime.conversation import NOT_RUN
from seshat_jupyter.runtime.failures import describe_failure
from seshat_jupyter.runtime.host import in_ipython
from seshat_jupyter.runtime.privacy import WITHHELD

Objection = Callable[[ToolCall], str | None]

PLACEHOLDER = (
    "Not run: this contains a [REDACTED:…] placeholder, which would take the place of the real "
    "secret. Refer to the variable or the environment variable that holds it."
)
INTERRUPTED = "Interrupted by the user. Whatever it had already changed stays changed."


class _Refused(Exception):
    def __init__(self, status: CallStatus, result: str | ToolResult) -> None:
        self.status = status
        self.result = _own_words(result) if isinstance(result, str) else result


def _own_words(text: str) -> ToolResult:
    """A failure that we word ourselves, and which therefore holds none of the person's data."""
    return ToolResult(text, is_error=True, without_values=text)


def _from_error(error: SeshatError) -> ToolResult:
    return ToolResult(str(error), True, without_values=getattr(error, "without_values", None))


async def run_calls(
    activity: Activity,
    calls: Sequence[ToolCall],
    report: Callable[[CallRecord], None],
    objection: Objection = lambda call: None,
) -> None:
    """Run calls and report exactly one record for each, in order, however this ends."""
    attempts = [_Attempt(activity, call, objection) for call in calls]
    reported = 0

    def finish(attempt: _Attempt) -> None:
        record = attempt.record()
        activity.records.append(record)
        report(record)
        activity.emit(ToolEnded(record))

    try:
        for attempt in attempts:
            await attempt.run()
            reported += 1
            finish(attempt)
    finally:
        for attempt in attempts[reported:]:
            finish(attempt)


class _Attempt:
    """One call on its way. At every moment `record()` tells the truth about it."""

    def __init__(self, activity: Activity, call: ToolCall, objection: Objection) -> None:
        self._activity = activity
        self._call = call
        self._objection = objection
        self._preview: Preview | None = None
        self._status: CallStatus = "not_run"
        self._result = _own_words(NOT_RUN)
        self._decided_by = ""
        self._edited = False
        self._prepared: object = None
        self._seconds = 0.0

    def record(self) -> CallRecord:
        preview = self._shown()
        result = replace(self._result, text=replace_surrogates(self._result.text))
        if self._edited:
            said = "The user edited this call."
            result = _framed(result, f"{said} What ran was:\n{preview.text}\n\nResult:", "", said)
        result = self._activity.session.privacy.redact_result(result)
        return CallRecord(
            self._call, preview, self._status, result, self._decided_by, self._seconds
        )

    async def run(self) -> None:
        try:
            tool, arguments = await self._check()
            arguments = await self._authorise(tool, arguments)
        except _Refused as refusal:
            self._status, self._result = refusal.status, refusal.result
            return
        self._activity.emit(ToolStarted(self._call, self._shown()))
        self._status, self._result = "interrupted", _own_words(INTERRUPTED)
        started = time.monotonic()
        try:
            self._result = await self._invoke(tool, arguments)
            self._status = "failed" if self._result.is_error else "done"
        except Interrupted as interruption:
            if partial_result := interruption.partial:
                self._result = replace(_framed(partial_result, "", INTERRUPTED), is_error=True)
            raise
        finally:
            self._seconds = time.monotonic() - started
            if not tool.read_only and tool.family != "kernel":
                arguments_shown = shorten(self._shown().text, 60)
                self._activity.checkpoint.effects.append(f"{tool.name} {arguments_shown}")

    def _shown(self) -> Preview:
        if self._preview:
            return self._preview
        if self._call.malformed is not None:
            return Preview(clip(self._call.malformed, 2_000), "text")
        return show_arguments(self._call.arguments)

    async def _check(self) -> tuple[Tool, Arguments]:
        try:
            tool = self._activity.session.tools.get(self._call.name)
        except ConfigError as error:
            raise _Refused("invalid", str(error)) from None
        if self._call.malformed is not None:
            raise _Refused(
                "invalid",
                "The arguments were cut off or are not a JSON object, so nothing ran. "
                "Call the tool again, with complete and shorter arguments.",
            )
        arguments = await self._validate(tool)
        if objection := self._objection(self._call):
            raise _Refused("invalid", objection)
        return tool, arguments

    async def _validate(self, tool: Tool) -> Arguments:
        try:
            arguments = tool.signature.validate(self._call.arguments)
        except ToolError as error:
            raise _Refused("invalid", str(error)) from None
        self._preview = tool.show(arguments)
        if not tool.read_only and has_placeholder(repr(self._call.arguments)):
            raise _Refused("invalid", PLACEHOLDER)
        if tool.prepare:
            try:
                prepared = await tool.prepare(ToolContext(self._activity, self._call.id), arguments)
            except SeshatError as error:
                raise _Refused("failed", _from_error(error)) from None
            self._preview, self._prepared = prepared.preview, prepared.value
        return arguments

    async def _authorise(self, tool: Tool, arguments: Arguments) -> Arguments:
        activity = self._activity
        if activity.direct:
            self._decided_by = "the host"
            return arguments
        granted = tool.name in activity.granted or tool.name in activity.session.granted
        verdict = judge(tool, activity.settings.permission_mode, granted)
        self._decided_by = verdict.by
        if verdict.action == "deny":
            raise _Refused("denied", f"Denied: {verdict.reason}. Do not try again.")
        if verdict.action == "allow":
            return arguments
        decision = await self._ask(tool, arguments, verdict.reason)
        scope = decision.scope or ("session" if tool.level == "caution" else "once")
        self._decided_by = "you" if scope == "once" else f"you, for this {scope}"
        if scope != "once":
            (activity.session.granted if scope == "session" else activity.granted).add(tool.name)
        if decision.arguments is None or decision.arguments == arguments:
            return arguments
        self._call = replace(self._call, arguments=decision.arguments)
        self._preview = None
        arguments = await self._validate(tool)
        self._edited = True
        return arguments

    async def _ask(self, tool: Tool, arguments: Arguments, reason: str) -> Decision:
        """Return the person's yes, or refuse the call."""
        activity, host = self._activity, self._activity.session.host
        request = ApprovalRequest(
            self._call.id, tool.name, dict(arguments), tool.level, self._shown(), reason
        )
        activity.emit(PermissionRequired(request))
        answer = None
        if host.on_approval:
            with activity.clock_stopped():
                answer = await activity.caller.run(partial(host.on_approval, request))
        if answer is None:
            self._decided_by = "nobody there to ask"
            raise _Refused(
                "denied",
                f"Denied: {tool.name} needs approval, and nobody is there to give it. "
                + host.how_to_allow,
            )
        if not isinstance(answer, Decision | bool):
            raise ConfigError(f"on_approval must return a Decision, a bool or None: {answer!r}")
        decision = Decision(answer) if isinstance(answer, bool) else answer
        if not decision.allow:
            self._decided_by = "you"
            why = f" Their reason: {decision.reason}" if decision.reason else ""
            raise _Refused("denied", f"The user denied this call, so it did not run.{why}")
        return decision

    async def _invoke(self, tool: Tool, arguments: Arguments) -> ToolResult:
        context = [
            ToolContext(self._activity, self._call.id, self._prepared)
        ] * tool.signature.takes_context
        bound = partial(tool.function, *context, **arguments)
        try:
            if inspect.iscoroutinefunction(tool.function):
                return as_result(await bound())
            if in_ipython():
                return await self._activity.caller.run(lambda: as_result(bound()))
            return await _in_thread(lambda: as_result(bound()))
        except Interrupted:
            raise
        except SeshatError as error:
            return _from_error(error)
        except (Exception, SystemExit) as error:
            failure, lead = describe_failure(error), f"{tool.name} failed. "
            return ToolResult(
                f"{lead}{failure}", True, without_values=lead + failure.without_values()
            )


def _framed(result: ToolResult, before: str, after: str, private_before: str = "") -> ToolResult:
    return replace(
        result,
        text="\n".join(filter(None, [before, result.text, after])),
        without_values="\n".join(
            filter(None, [private_before, result.without_values or WITHHELD, after])
        ),
    )


async def _in_thread(function: Callable[[], ToolResult]) -> ToolResult:
    # A daemon, unlike a pool's worker, does not keep the process alive when a tool hangs.
    job = Job(function)
    threading.Thread(target=job.run, name="seshat-tool", daemon=True).start()
    return await asyncio.wrap_future(job.future)


def as_result(value: Any) -> ToolResult:
    """Turn whatever a tool returned into a result."""
    if isinstance(value, ToolResult):
        return value
    if value is None:
        return ToolResult("Done.")
    if isinstance(value, str):
        return ToolResult(value)
    if isinstance(value, dict | list | tuple):
        try:
            return ToolResult(json.dumps(value, ensure_ascii=False, default=str))
        except (TypeError, ValueError):
            pass
    rich = any(hasattr(type(value), name) for name in ("_repr_html_", "_repr_mimebundle_"))
    return ToolResult(str(value), view=value if rich else None)
