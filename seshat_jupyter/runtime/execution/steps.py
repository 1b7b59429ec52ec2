"""Runs one piece of code with a checkpoint around it, and says what it changed."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

from seshat_jupyter.core.results import Response, ToolResult
from seshat_jupyter.core.text import count, listed
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.policy.agent_guard import agent_code
from seshat_jupyter.runtime.calls.pause import Pause
from seshat_jupyter.runtime.execution.capture import uncaptured
from seshat_jupyter.runtime.execution.runner import CodeRunner, Execution
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.undo.timeline import held_variables
from seshat_jupyter.store.checkpoints import Checkpoint, Step
from seshat_jupyter.system.interrupts import Interrupted

if TYPE_CHECKING:
    from seshat_jupyter.data.snapshots import VariableChange, VariableCheckpoint
    from seshat_jupyter.runtime.execution.watching import Outside


def _variables(checkpoint: Checkpoint, runner: CodeRunner, limit: int) -> "VariableCheckpoint":
    from seshat_jupyter.data.snapshots import VariableCheckpoint, retained_bytes

    if "variables" not in checkpoint.parts:
        # The steps of a plan share their turn's allowance.
        if earlier := held_variables(checkpoint):
            limit = max(0, limit - retained_bytes(earlier, runner.namespace))
        made = VariableCheckpoint(runner.namespace, lambda: runner.hidden, limit)
        checkpoint.parts["variables"] = made
    return cast("VariableCheckpoint", checkpoint.parts["variables"])


def bind_response(session: SessionState, name: str, response: Response) -> None:
    """Bind a turn's response. If that overwrites something of value, undo brings it back."""
    runner, done = session.host.runner, session.timeline.done
    with contextlib.ExitStack() as stack:
        if done and type(runner.namespace.get(name, response)) is not Response:
            variables = _variables(done[-1], runner, session.settings.undo_memory)
            stack.enter_context(variables.step(f"{name} = None"))
        runner.namespace[name] = response


@dataclass(frozen=True)
class Ran:
    """How code ran, and what it changed. `unrestorable` names variables."""

    execution: Execution
    changes: Sequence["VariableChange"]
    unrestorable: Sequence[str]
    outside: "Outside"


def execute(turn: TurnState, code: str, pause: Pause | None = None) -> Ran:
    from seshat_jupyter.runtime.execution.watching import watching_code

    session, checkpoint = turn.session, turn.checkpoint
    runner = session.host.runner
    variables = _variables(checkpoint, runner, turn.settings.undo_memory)
    learned_at: object = None

    def redact(text: str) -> str:
        # An earlier statement of this very step may have loaded the secret that this one prints.
        nonlocal learned_at
        if learned_at != step.stopped_at:
            learned_at = step.stopped_at
            session.privacy.learn_secrets()
        return session.privacy.redact(text)

    step = Step(code, runner.as_python(code), len(runner.sources))
    ask = partial(pause.ask_here, outside=uncaptured()) if pause else None
    # Kept code and the host's own calls are the person's, not the agent's.
    guard = agent_code() if turn.model else contextlib.nullcontext()
    with watching_code(turn, step, ask) as outside, variables.step(step.source) as observed, guard:
        runner.sources.append(step.source)
        checkpoint.steps.append(step)
        execution = runner.run(step, redact, outside.running)
    step.changed_state = observed.changed_state or outside.changed_something
    return Ran(execution, observed.changes, observed.unrestorable, outside)


def run_step(turn: TurnState, code: str, pause: Pause | None = None) -> ToolResult:
    """Run code for a tool. This runs on the thread that owns the namespace."""
    from seshat_jupyter.data.changes import describe_changes

    ran = execute(turn, code, pause)
    execution, outside = ran.execution, ran.outside
    privacy, variables = turn.session.privacy, turn.session.host.runner.variables()

    def diff(disclosure: Disclosure) -> tuple[tuple[str, ...], tuple[str, ...]]:
        named = [
            c for c in ran.changes if disclosure.values or privacy.shows_names(c.name, *c.aliases)
        ]
        source = execution.step.source
        found = describe_changes(named, code=source, variables=variables, disclosure=disclosure)
        return found.lines, found.warnings

    lines, warnings = diff(EVERYTHING)
    lines, warnings = (*lines, *outside.changes), (*warnings, *outside.warnings)
    failure = str(execution.failure or "")
    without_values = None
    if privacy.schema_only:
        shown = [_withheld_output(execution)]
        shown.append(privacy.failure(execution.failure) if execution.failure else "")
        private_lines, private_warnings = diff(privacy.disclosure(variables))
        without_values = _report(shown, (*private_lines, *outside.without_values), private_warnings)
    result = ToolResult(
        _report([execution.output, failure], lines, warnings),
        is_error=bool(failure),
        images=tuple(execution.images),
        without_values=without_values,
        remark=failure,
        changes=lines,
        warnings=(
            *warnings,
            *([f"Undo cannot restore {listed(ran.unrestorable)}."] * bool(ran.unrestorable)),
        ),
    )
    if execution.interrupted:
        raise Interrupted(result)
    return result


def _withheld_output(execution: Execution) -> str:
    shown = [count(len(execution.output.splitlines()), "line")] if execution.output else []
    shown += [count(len(execution.images), "figure")] if execution.images else []
    return f"The user was shown {' and '.join(shown)}, withheld from you." if shown else ""


def changes_block(lines: Sequence[str]) -> str:
    return "\n".join(["[Changed]", *lines])


def _report(shown: Sequence[str], lines: Sequence[str], warnings: Sequence[str]) -> str:
    parts = [text for text in shown if text]
    if lines:
        parts.append(changes_block(lines))
    parts += [f"Warning: {warning}" for warning in warnings]
    return "\n".join(parts) or "It ran, with no output."
