"""Runs one piece of code with a checkpoint around it, and says what it changed."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, listed
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.policy.restraint import agent_code
from seshat_jupyter.runtime.caller import Interrupted
from seshat_jupyter.runtime.context import Activity
from seshat_jupyter.runtime.runner import Execution
from seshat_jupyter.store.checkpoints import Step

if TYPE_CHECKING:
    from seshat_jupyter.data.snapshots import Change, VariableCheckpoint


def execute(activity: Activity, code: str) -> tuple[Execution, Sequence["Change"], Sequence[str]]:
    """Return how the code ran, what it changed, and what of that cannot be undone."""
    from seshat_jupyter.data.snapshots import VariableCheckpoint

    session, checkpoint = activity.session, activity.checkpoint
    runner, limit = session.host.runner, activity.settings.undo_memory
    if "variables" not in checkpoint.parts:
        checkpoint.parts["variables"] = VariableCheckpoint(
            runner.namespace, lambda: runner.hidden, limit
        )
    variables = cast("VariableCheckpoint", checkpoint.parts["variables"])
    step = Step(code, runner.as_python(code), len(runner.sources))
    # Kept code and the host's own calls are the person's, not the agent's.
    restraint = agent_code() if activity.model else contextlib.nullcontext()
    with variables.step(step.source) as observed, restraint:
        runner.sources.append(step.source)
        checkpoint.steps.append(step)
        execution = runner.run(step, session.privacy.redact)
    step.changed_state = observed.changed_state
    session.privacy.learn_secrets()
    return execution, observed.changes, observed.unrestorable


def run_step(activity: Activity, code: str) -> ToolResult:
    """Run code for a tool. This runs on the thread that owns the namespace."""
    from seshat_jupyter.data.changes import describe_changes

    execution, changes, unrestorable = execute(activity, code)
    privacy, variables = activity.session.privacy, activity.session.host.runner.variables()
    source = activity.checkpoint.steps[-1].source

    def diff(disclosure: Disclosure) -> tuple[tuple[str, ...], tuple[str, ...]]:
        found = describe_changes(changes, code=source, variables=variables, disclosure=disclosure)
        return found.lines, found.warnings

    lines, warnings = diff(EVERYTHING)
    failure = str(execution.failure or "")
    without_values = None
    if privacy.schema_only:
        shown = [_withheld_output(execution)]
        shown.append(privacy.failure(execution.failure) if execution.failure else "")
        without_values = _report(shown, *diff(privacy.disclosure(variables)))
    result = ToolResult(
        _report([execution.output, failure], lines, warnings),
        is_error=bool(failure),
        images=tuple(execution.images),
        without_values=without_values,
        remark=failure,
        changes=lines,
        warnings=(
            *warnings,
            *([f"Undo cannot restore {listed(unrestorable)}."] * bool(unrestorable)),
        ),
    )
    if execution.interrupted:
        raise Interrupted(result)
    return result


def _withheld_output(execution: Execution) -> str:
    shown = [count(len(execution.output.splitlines()), "line")] if execution.output else []
    shown += [count(len(execution.images), "figure")] if execution.images else []
    return f"The user was shown {' and '.join(shown)}, withheld from you." if shown else ""


def _report(shown: Sequence[str], lines: Sequence[str], warnings: Sequence[str]) -> str:
    parts = [text for text in shown if text]
    if lines:
        parts.append("\n".join(["[Changed]", *lines]))
    parts += [f"Warning: {warning}" for warning in warnings]
    return "\n".join(parts) or "It ran, with no output."
