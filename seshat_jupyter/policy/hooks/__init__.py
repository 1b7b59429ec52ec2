"""Runs the hooks around a tool call, and combines what they say."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.policy.hooks.equivalents import MAX_FILES, NOTEBOOK, READ, Equivalent
from seshat_jupyter.policy.hooks.matching import tellings
from seshat_jupyter.policy.hooks.protocol import (
    HookCall,
    HookFailure,
    HookOutcome,
    read_reply,
    readable,
    strictest,
)
from seshat_jupyter.policy.hooks.running import run_command, run_function
from seshat_jupyter.policy.hooks.telling import Telling, text_of

__all__ = ["HookCall", "HookOutcome", "run_post_hooks", "run_pre_hooks"]

Detach = Callable[[Callable[[], Coroutine[Any, Any, HookOutcome]]], None]
"""Starts a background hook, and passes on what it says later."""


class _Round:
    """One pass over the hooks, in which a command that is listed twice runs once."""

    def __init__(self, call: HookCall, equivalents: Sequence[Equivalent], after: bool) -> None:
        self.call = call
        self.equivalents = equivalents
        self._after = after
        self._told: list[tuple[object, set[object]]] = []

    def runs_of(self, hook: Hook) -> list[Telling]:
        same = (hook.command, hook.args, hook.function, hook.background)
        told = next((told for other, told in self._told if other == same), None)
        if told is None:
            self._told.append((same, told := set()))
        found = tellings(hook, self.call, self.equivalents, self._after)
        numbers = {id(each): number for number, each in enumerate(self.equivalents)}
        keys = [(t.name, numbers.get(id(t.equivalent))) for t in found]
        fresh = [telling for telling, key in zip(found, keys, strict=True) if key not in told]
        told.update(keys)
        return fresh

    async def judge(self, hook: Hook) -> HookOutcome:
        said: list[HookOutcome] = []
        runs = self.runs_of(hook)
        if len(self.equivalents) > MAX_FILES and _hears_of_files(hook):
            reason = f"it reaches over {MAX_FILES:,} files, too many to show to `{hook.name}`"
            said, runs = [HookOutcome("ask", reason)], runs[:1]
        for telling in runs:
            said.append(await _consult(hook, telling))
            if _refused(said):
                return _combine(said)
        rewrites = [outcome.arguments for outcome in said if outcome.arguments is not None]
        outcome = replace(_combine(said), arguments=next(iter(rewrites), None))
        # A yes for one file or step is no yes for the others.
        silent = {t.name for t, o in zip(runs, said, strict=False) if o.decision is None}
        if outcome.decision == "allow" and silent >= {telling.name for telling in runs}:
            return replace(outcome, decision=None)
        return outcome

    def detach(
        self, hooks: Sequence[Hook], detach: Detach, response: dict[str, Any] | None
    ) -> None:
        for hook in hooks:
            if hook.background and (runs := self.runs_of(hook)):
                detach(partial(_consult_all, hook, runs, response))


async def run_pre_hooks(
    hooks: Sequence[Hook], call: HookCall, detach: Detach = lambda work: None
) -> HookOutcome:
    """Judge a call before it runs. The outcome has `arguments` only if they were changed."""
    judges = [hook for hook in hooks if not hook.background]
    first = _Round(call, await call.translate(call.arguments), after=False)
    said: list[HookOutcome] = []
    last_rewriter = 0
    for index, hook in enumerate(judges):
        said.append(outcome := await first.judge(hook))
        if outcome.decision == "halt":
            break
        if outcome.arguments is not None:
            first.call, last_rewriter = replace(call, arguments=outcome.arguments), index
            first.equivalents = await call.translate(outcome.arguments)
    first.detach(hooks, detach, None)
    if not _refused(said):
        # These judged an input that will not run.
        second = _Round(first.call, first.equivalents, after=False)
        for index, hook in enumerate(judges[:last_rewriter]):
            again = await second.judge(hook)
            if again.arguments is not None and again.decision == "allow":
                # It allows its own rewrite, which is not applied a second time.
                again = HookOutcome(context=again.context)
            said[index] = replace(again, context=again.context or said[index].context)
    if first.call is call or _refused(said):
        return _combine(said)
    return replace(_combine(said), arguments=first.call.arguments)


async def run_post_hooks(
    hooks: Sequence[Hook],
    call: HookCall,
    text: str,
    is_error: bool,
    detach: Detach = lambda work: None,
) -> HookOutcome:
    """Show a result to the hooks. The decision is `deny` (an objection), `halt` or None."""
    equivalents = await call.translate(call.arguments)
    done = _Round(call, [each for each in equivalents if _took_place(each, is_error)], after=True)
    response: dict[str, Any] = {"text": text, "is_error": is_error}
    said = []
    for hook in hooks:
        for telling in () if hook.background else done.runs_of(hook):
            said.append(outcome := await _consult(hook, telling, response))
            if outcome.output is not None:
                response = response | {"text": text_of(outcome.output, response["text"])}
    done.detach(hooks, detach, response)
    outcome = replace(_combine(said), output=None if response["text"] == text else response["text"])
    return outcome if _refused([outcome]) else replace(outcome, decision=None, reason="")


def _took_place(equivalent: Equivalent, is_error: bool) -> bool:
    """After Write or Edit, a hook such as a formatter expects to find the file."""
    return not equivalent.writes or (not is_error and Path(str(equivalent.path)).is_file())


def _hears_of_files(hook: Hook) -> bool:
    return bool(hook.nested or hook.matcher.strip("* ")) and hook.matches((*NOTEBOOK, *READ))


async def _consult_all(
    hook: Hook, runs: Sequence[Telling], response: dict[str, Any] | None
) -> HookOutcome:
    return _combine([await _consult(hook, telling, response) for telling in runs])


async def _consult(
    hook: Hook, telling: Telling, response: dict[str, Any] | None = None
) -> HookOutcome:
    try:
        message = telling.message(response)
        async with asyncio.timeout(hook.timeout):
            if hook.function is not None:
                outcome = read_reply(await run_function(hook.function, message))
            else:
                outcome = read_reply(await run_command(hook, message, telling.call.workspace))
        if outcome.arguments is not None:
            outcome = replace(outcome, arguments=telling.arguments_from(outcome.arguments))
    except TimeoutError:
        return _failed(hook, f"timed out after {hook.timeout:g} s.")
    except HookFailure as failure:
        return _failed(hook, str(failure))
    except Exception as error:
        return _failed(hook, f"could not run: {type(error).__name__}: {error}")
    if outcome.decision == "allow" and not telling.may_allow:
        return replace(outcome, decision=None)
    if outcome.decision in ("ask", "deny", "halt") and not outcome.reason:
        return replace(outcome, reason=readable(f"The hook `{hook.name}` said {outcome.decision}."))
    return outcome


def _failed(hook: Hook, cause: str) -> HookOutcome:
    return HookOutcome("deny", readable(f"The hook `{hook.name}` {cause}"))


def _refused(said: Sequence[HookOutcome]) -> bool:
    return any(outcome.decision in ("deny", "halt") for outcome in said)


def _combine(said: Sequence[HookOutcome]) -> HookOutcome:
    decision = strictest(outcome.decision for outcome in said)
    return HookOutcome(
        decision,
        _joined(o.reason for o in said if decision and o.decision == decision),
        context=_joined(outcome.context for outcome in said),
        notice=_joined(outcome.notice for outcome in said),
    )


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, dict.fromkeys(texts)))
