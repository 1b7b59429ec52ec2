"""Authorises a call: resolve, validate, hooks, gate, and the person."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from seshat_jupyter.core.approval import ApprovalRequest, Decision, as_decision
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.results import CallStatus, Prepared, Preview, ToolResult
from seshat_jupyter.core.text import clip, unknown_name
from seshat_jupyter.core.tool import Arguments, Tool, show_arguments
from seshat_jupyter.policy.gate import (
    EXIT_PLAN_MODE,
    Circumstances,
    Verdict,
    asking,
    judge,
    refusal,
)
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.policy.redaction import has_placeholder
from seshat_jupyter.runtime.calls.invocation import from_error, own_words
from seshat_jupyter.runtime.calls.long_results import own_results
from seshat_jupyter.runtime.calls.pause import Pause
from seshat_jupyter.runtime.calls.target_checks import check_targets
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.toolset.surface import unavailability
from seshat_jupyter.store.trust import hook_scripts
from seshat_jupyter.system.interrupts import Interrupted

if TYPE_CHECKING:
    from seshat_jupyter.policy.hooks import HookOutcome
    from seshat_jupyter.runtime.calls.hooked_call import HookedCall

Objection = Callable[[ToolCall], ToolResult | None]

MALFORMED = (
    "The arguments were cut off or are not a JSON object, so nothing ran. "
    "Call the tool again, with complete and shorter arguments."
)
PLACEHOLDER = (
    "Not run: this contains a [REDACTED:…] placeholder, which would take the place of the real "
    "secret. Refer to the variable or the environment variable that holds it."
)
UNSEEN_FILES = "Not run: the files that it would change are no longer the same. Call it again."


def _is_plain(value: object) -> bool:
    return (
        all(map(_is_plain, value))
        if type(value) is list
        else type(value) in (str, int, float, bool)
    )


class Refused(Exception):
    def __init__(self, status: CallStatus, result: str | ToolResult) -> None:
        self.status = status
        self.result = own_words(result) if isinstance(result, str) else result


class Authorization:
    """Once `obtain` returns, `arguments` and `prepared` are exactly what `preview` showed.

    Attributes:
        changed_by: Who altered the call, if anyone did.
        context: What hooks want the model to know.
        granted: It runs on a grant, which stops short of what cannot be undone.
        unasked: The person has said beforehand, by a rule or a mode, that it needs no asking.
    """

    tool: Tool
    arguments: Arguments
    intent: Intent

    def __init__(self, turn: TurnState, call: ToolCall, objection: Objection) -> None:
        self.call = call
        self.prepared: object = None
        self.decided_by = ""
        self.changed_by = ""
        self.context = ""
        self.granted = False
        self.unasked = False
        self._turn = turn
        self._session = turn.session
        self._objection = objection
        self._preview: Preview | None = None
        self._plan: Prepared | None = None
        self._judged_by_hooks = False

    @property
    def preview(self) -> Preview:
        if self._preview:
            return self._preview
        if self.call.malformed is not None:
            return Preview(clip(self.call.malformed, 2_000), "text")
        return show_arguments(self.call.arguments)

    def tool_context(self) -> object:
        turn, call = self._turn, self.call
        pause = Pause(turn, call.id, call.name, self._as_run()) if self.granted else None
        return self._session.host.tool_context(
            turn, call.id, self.intent, self.prepared, pause, self.unasked
        )

    @cached_property
    def _hooked(self) -> "HookedCall":
        from seshat_jupyter.runtime.calls.hooked_call import HookedCall

        return HookedCall(self._turn, self.tool, self.call.id)

    async def hooks_after(self, result: ToolResult) -> "HookOutcome | None":
        if not (hooks := self._turn.hooks("post")):
            return None
        return await self._hooked.after(hooks, self._as_run(), self._plan, result)

    def _as_run(self) -> Arguments:
        """The arguments after coercion and with their defaults, wherever JSON can say them."""
        valid = {n: v for n, v in self.tool.signature.defaults.items() if v is not None}
        valid |= self.arguments
        plain = {n: v for n, v in valid.items() if _is_plain(v)}
        return self.call.arguments | plain

    async def obtain(self) -> None:
        await self._clear()
        # The policy may have been tightened while the person was deciding.
        self._resolve()
        if verdict := refusal(self.intent, self._turn.settings):
            raise self._denial(verdict)

    async def _clear(self) -> None:
        self._resolve()
        self._validate()
        if objection := self._objection(self.call) or self._session.breaker.objection(self.tool):
            raise Refused("invalid", objection)
        typed: Arguments | None = None
        while True:
            verdict = self._judge(hook := await self._run_hooks())
            # The person's own edit needs no second yes, unless a hook has changed it again.
            if self.call.arguments == typed or verdict.action == "allow":
                break
            async with self._turn.turn_to_ask():
                if self._turn.parent and (verdict := self._judge(hook)).action == "allow":
                    break
                if (typed := await self._approve(verdict)) is None:
                    return
            self._change(typed, "The user edited")
        # Code that the person typed is theirs, even where a grant would have let it run.
        self.granted = verdict.granted and typed is None
        self.unasked = verdict.action == "allow" and not verdict.granted and typed is None
        self.decided_by = self.decided_by or verdict.by
        await self._prepare()
        if self.granted and self._plan and self._plan.final:
            if (verdict := asking(Verdict("ask"), "sandbox", self._turn.settings)).action == "deny":
                raise self._denial(verdict)
            decision = await self._ask("", once_only=True)
            if decision.arguments not in (None, self._as_run()):
                raise Refused("denied", f"The user wants this in its place: {decision.arguments}")

    def _resolve(self) -> None:
        tools, turn = self._session.tools, self._turn
        if (tool := tools.find(self.call.name)) is None:
            raise Refused("invalid", unknown_name("tool", self.call.name, [t.name for t in tools]))
        self.tool, self.call = tool, replace(self.call, name=tool.name)
        barred = unavailability(tool, tools, turn.settings)
        if barred and not (turn.direct and barred.state == "excluded"):
            self.decided_by = "a deny rule" if barred.state == "denied" else barred.reason
            status: CallStatus = "denied" if barred.state in ("denied", "excluded") else "invalid"
            raise Refused(status, f"{tool.name} is not available. {barred.reason}")
        if not turn.direct and (excluded := self._session.filters.objection(tool)):
            raise Refused("denied", f"{tool.name} is not available. {excluded}")
        if self.call.malformed is not None:
            raise Refused("invalid", MALFORMED)

    def _validate(self) -> None:
        tool, self._preview = self.tool, None
        try:
            self.arguments = tool.signature.validate(self.call.arguments)
            effects = tool.effects(self.arguments)
            self._preview = tool.show(self._as_run())
            check_targets(tool, effects.targets, self._session.host.workspace)
            self.intent = Intent.of(tool, effects, self._session.host.workspace)
            self._name_the_connection()
        except ToolError as error:
            raise Refused("invalid", str(error)) from None
        except Exception as error:
            raise Refused("failed", from_error(tool, error)) from None
        if not effects.read_only and has_placeholder(self._preview.text + str(self.call.arguments)):
            raise Refused("invalid", PLACEHOLDER)
        if verdict := refusal(self.intent, self._turn.settings):
            raise self._denial(verdict)
        if objection := self._turn.objection(self.intent):
            raise self._denial(Verdict("deny", "the limits of a subagent", objection))

    def _change(self, arguments: Arguments, by: str) -> None:
        self.call, self.changed_by = replace(self.call, arguments=arguments), by
        self._validate()

    async def _run_hooks(self) -> "HookOutcome | None":
        if not (hooks := self._turn.hooks("pre")):
            return None
        outcome = await self._hooked.before(hooks, self._as_run())
        self._judged_by_hooks = True
        self.context = outcome.context
        if outcome.decision in ("deny", "halt"):
            self.decided_by = "a hook"
            if outcome.decision == "halt":
                self._turn.halt(outcome.reason)
            raise Refused("denied", f"A hook denied this call. {outcome.reason}".strip())
        if outcome.arguments is not None and outcome.arguments != self.call.arguments:
            self._change(outcome.arguments, "A hook rewrote")
        return outcome

    def _judge(self, hook: "HookOutcome | None") -> Verdict:
        settings, project = self._turn.settings, self._session.host.project
        hooks = (*settings.pre_tool_hooks, *settings.post_tool_hooks)
        standing = own_results(self._session.conversation) if self.intent.places else ()
        around = Circumstances(
            settings,
            [*self._session.granted, *standing],
            hook.decision if hook and hook.decision in ("allow", "ask") else None,
            hook.reason if hook else "",
            set(hook_scripts(project, hooks)) if self.intent.places else (),
            self._turn.direct,
            self._session.host.runner.namespace,
        )
        if (verdict := judge(self.intent, around)).action == "deny":
            raise self._denial(verdict)
        return verdict

    def _name_the_connection(self) -> None:
        """The same variable may lead to another database later."""
        if name := self.intent.connection:
            value = self._session.host.runner.namespace.get(name)
            self.intent = replace(self.intent, connection=f"{name}#{id(value)}")

    def _denial(self, verdict: Verdict) -> Refused:
        self.decided_by = verdict.by
        return Refused("denied", f"Denied: {verdict.reason}. Do not try to get round this.")

    async def _prepare(self) -> None:
        if self.tool.prepare is None:
            return
        self.prepared = None
        try:
            done = await self.tool.prepare(self.tool_context(), self.arguments)
        except Interrupted:
            raise
        except Exception as error:
            raise Refused("failed", from_error(self.tool, error)) from None
        if self._judged_by_hooks and not self._hooked.has_seen(done):
            raise Refused("failed", UNSEEN_FILES)
        self._plan, self._preview, self.prepared = done, done.preview, done.value

    async def _approve(self, verdict: Verdict) -> Arguments | None:
        """Get a yes, or refuse the call. Return the arguments that the person typed, if any."""
        failure = None
        try:
            await self._prepare()
        except Refused as refused:
            # Even the error about a guarded file tells something of it, so that needs a yes too.
            if not verdict.reason:
                raise
            failure = refused
        reason = verdict.reason
        # A subagent's task was written by a model, so its calls are judged by the person's prompt.
        doubt_about = self._turn.lineage[-1].judge
        if verdict.action == "judge" and doubt_about:
            if (doubt := await doubt_about(self.tool, self.preview)) is None:
                self.decided_by = "the model's judgement"
                return None
            reason = doubt
        decision = await self._ask(reason, verdict.once_only)
        self._remember(decision, verdict)
        if decision.arguments is not None and decision.arguments != self._as_run():
            return decision.arguments
        if failure:
            raise failure
        return None

    async def _ask(self, reason: str, once_only: bool) -> Decision:
        turn, host = self._turn, self._session.host
        shown, reason = (
            copy.deepcopy(self._as_run()),
            "; ".join(filter(None, [reason, self._plan.note if self._plan else ""])),
        )
        request = ApprovalRequest(
            self.call.id, self.tool.name, shown, self.intent.level, self.preview, reason, once_only
        )
        if (answer := await turn.approve(request)) is None:
            self.decided_by = "nobody there to ask"
            needs = f"{self.tool.name} needs approval{f' ({reason})' if reason else ''}"
            # No rule or mode answers for the person there.
            remedy = "" if self.tool.name == EXIT_PLAN_MODE else host.how_to_allow
            raise Refused("denied", f"Denied: {needs}, and nobody is there. {remedy}".strip())
        decision = as_decision(answer)
        self.decided_by = "you"
        if not decision.allow:
            why = f" Their reason: {decision.reason}" if decision.reason else ""
            raise Refused("denied", f"The user denied this call, so it did not run.{why}")
        return decision

    def _remember(self, decision: Decision, verdict: Verdict) -> None:
        caution = self.intent.level == "caution"
        scope = decision.scope or ("session" if caution and not verdict.places else "once")
        if scope == "once" or verdict.once_only:
            return
        self.decided_by, self.granted = f"you, for this {scope}", True
        grant = partial(self._session.granted.add, scope, self.tool.name)
        for place in verdict.places:
            grant(path=place.real, access="write" if place.writing else "read")
        if caution and self.intent.hosts and not self.intent.places:
            for host in filter(None, self.intent.hosts):
                grant(host=host)
        elif self.intent.level != "safe":
            grant(up_to=self.intent.level, connection=self.intent.connection)
