"""Runs one piece of code with a checkpoint around it, and says what it changed."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from seshat_jupyter.core.errors import ToolError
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
from seshat_jupyter.system.interrupts import HeldInterrupts, Interrupted
from seshat_jupyter.system.loaded_modules import own_modules

if TYPE_CHECKING:
    from seshat_jupyter.data.changes import DataDiff
    from seshat_jupyter.data.snapshots import VariableChange, VariableCheckpoint
    from seshat_jupyter.runtime.execution.watching import Outside


def _variables(
    checkpoint: Checkpoint, runner: CodeRunner, limit: int, apart: bool = False
) -> "VariableCheckpoint":
    """One that is `apart` does not join the turn's."""
    from seshat_jupyter.data.snapshots import VariableCheckpoint, retained_bytes

    if "variables" in checkpoint.parts and not apart:
        return cast("VariableCheckpoint", checkpoint.parts["variables"])
    # The steps of a plan share their turn's allowance.
    if not apart and (earlier := held_variables(checkpoint)):
        limit = max(0, limit - retained_bytes(earlier, runner.namespace))
    made = VariableCheckpoint(runner.namespace, lambda: runner.hidden, limit)
    checkpoint.parts |= {} if apart else {"variables": made}
    return made


def bind_response(session: SessionState, name: str, response: Response) -> None:
    """Bind a turn's response. If that overwrites something of value, undo brings it back."""
    runner, done = session.host.runner, session.timeline.done
    with contextlib.ExitStack() as stack:
        if done and type(runner.namespace.get(name, response)) is not Response:
            variables = _variables(done[-1], runner, session.settings.undo_memory)
            stack.enter_context(variables.step(f"{name} = None"))
        runner.namespace[name] = response


class Ran(NamedTuple):
    """How code ran, and what it changed. `unrestorable` names variables.

    Attributes:
        rolled_back: For a scratch step that was, the variables that it had changed.
        reloads: What to say of the modules that were reloaded for it.
    """

    execution: Execution
    changes: Sequence["VariableChange"]
    unrestorable: Sequence[str]
    outside: "Outside"
    settings: Sequence[str] = ()
    rolled_back: Sequence[str] | None = None
    reloads: Sequence[str] = ()


def execute(
    turn: TurnState,
    code: str,
    pause: Pause | None = None,
    scratch: bool = False,
    made: Mapping[str, object] | None = None,
) -> Ran:
    """`made` has the variables that the code would bind, where a tool has done its work."""
    from seshat_jupyter.runtime.execution.reloading import Reloader
    from seshat_jupyter.runtime.execution.watching import watching_code

    session, checkpoint = turn.session, turn.checkpoint
    runner = session.host.runner
    variables = _variables(checkpoint, runner, turn.settings.undo_memory, apart=scratch)
    learned_at: object = None

    def redact(data: Any) -> Any:
        # An earlier statement of this very step may have loaded the secret that this one prints.
        nonlocal learned_at
        if learned_at != step.statement:
            learned_at = step.statement
            session.privacy.learn_secrets()
        privacy = session.privacy
        return privacy.redact(data) if isinstance(data, str) else privacy.redact_data(data)

    step = Step(code, runner.as_python(code), len(runner.sources))
    reloader = Reloader(runner.namespace, runner.sources, variables)
    ask = partial(pause.ask_here, outside=uncaptured()) if pause else None
    # Kept code and the host's own calls are the person's, not the agent's.
    guard = agent_code() if turn.model or turn.is_outside else contextlib.nullcontext()
    with watching_code(turn, step, ask) as outside, variables.step(step.source) as observed, guard:
        runner.sources.append(step.source)
        checkpoint.steps.append(step)
        runner.namespace.update(made or {})
        execution = (
            Execution(step, redact)
            if made
            else runner.run(step, redact, outside.running, reloader.before)
        )
    own_modules()
    changes = [change for change in observed.changes if not reloader.explains(change)]
    step.changed_state = observed.changed_state or outside.changed_something
    step.changed = {name for change in observed.changes for name in (change.name, *change.aliases)}
    step.lost += [*observed.unrestorable, *(["the place in an open file"] * observed.moved)]
    if scratch:
        from seshat_jupyter.runtime.undo.take_back import roll_back_scratch

        with HeldInterrupts():
            step.scratch = roll_back_scratch(turn, step, variables)
        if step.scratch:
            outside.seen.effects.clear()
            names = sorted(name for change in changes for name in (change.name, *change.aliases))
            return Ran(execution, (), (), outside, (), list(dict.fromkeys(names)), reloader.notes)
    if checkpoint.inputs is not None:
        _note_inputs(checkpoint.inputs, step, observed.changes)
    lost = observed.unrestorable
    return Ran(execution, changes, lost, outside, observed.settings, reloads=reloader.notes)


def _note_inputs(
    inputs: dict[str, str | None], step: Step, changes: Sequence["VariableChange"]
) -> None:
    """A diff tells of the old value too, so an answer may rest on it."""
    from seshat_jupyter.analysis.flow import flow_of
    from seshat_jupyter.data.digest import digest
    from seshat_jupyter.data.snapshots import UNKNOWN

    read = flow_of(step.source).inputs if changes else set()
    for change in (change for change in changes if change.name not in inputs):
        is_input = change.name in read and change.old is not UNKNOWN
        inputs[change.name] = digest(change.old) if is_input else None


def run_step(
    turn: TurnState,
    code: str,
    pause: Pause | None = None,
    scratch: bool = False,
    replace: bool = False,
    made: Mapping[str, object] | None = None,
) -> ToolResult:
    """Run code for a tool. This runs on the thread that owns the namespace."""
    from seshat_jupyter.data.changes import describe_changes

    code, notes = _get_ready(turn, code, scratch, replace)
    ran = execute(turn, code, pause, scratch, made)
    notes += ran.reloads
    notes += _scratch_notes(turn, ran) if scratch else []
    execution, outside = ran.execution, ran.outside
    privacy, variables = turn.session.privacy, turn.session.host.runner.variables()

    learn_secrets = cache(privacy.learn_secrets)

    def redact(column: str, text: str) -> str:
        learn_secrets()  # The step may have loaded the secret that it put in a cell.
        return str(*privacy.redact_data({column: text}).values())

    def diff(disclosure: Disclosure) -> "DataDiff":
        named = [
            c for c in ran.changes if disclosure.values or privacy.shows_names(c.name, *c.aliases)
        ]
        source = execution.step.source
        return describe_changes(
            named, code=source, variables=variables, disclosure=disclosure, redact=redact
        )

    found = diff(EVERYTHING)
    lines = (*found.lines, *ran.settings, *outside.changes)
    warnings = (*found.warnings, *outside.warnings)
    failure = str(execution.failure or "")
    without_values = None
    if privacy.schema_only:
        shown = [_withheld_output(execution)]
        shown.append(privacy.failure(execution.failure) if execution.failure else "")
        private, shown = diff(privacy.disclosure(variables)), [*shown, *notes]
        without_values = _report(shown, (*private.lines, *outside.without_values), private.warnings)
    result = ToolResult(
        _report([execution.output, failure, *notes], lines, warnings),
        is_error=bool(failure),
        images=tuple(execution.images),
        without_values=without_values,
        remark=failure,
        changes=(*notes, *lines),
        rows=found.rows,
        warnings=(
            *warnings,
            *([f"Undo cannot restore {listed(ran.unrestorable)}."] * bool(ran.unrestorable)),
        ),
    )
    if execution.interrupted:
        raise Interrupted(result)
    return result


def _get_ready(turn: TurnState, code: str, scratch: bool, replace: bool) -> tuple[str, list[str]]:
    """Return the code to run, and what to say of that."""
    notes = []
    if scratch and replace:
        raise ToolError("Nothing ran. A step is either scratch or a replacement, not both.")
    if turn.already_ran is not None:
        from seshat_jupyter.runtime.undo.already_ran import ran_so_far, without_what_ran

        as_python = turn.session.host.runner.as_python
        ran = ran_so_far(as_python(turn.already_ran), () if replace else turn.checkpoint.steps)
        rest, skipped = without_what_ran(as_python(code), ran)
        code = rest if skipped else code
        notes += [f"Skipped {count(skipped, 'statement')} that had already run."] * bool(skipped)
    if replace:
        from seshat_jupyter.runtime.undo.take_back import take_back_steps

        if taken := take_back_steps(turn):
            notes.append(f"Took back {count(taken, 'earlier step')} first.")
    return code, notes


def _scratch_notes(turn: TurnState, ran: Ran) -> list[str]:
    if ran.rolled_back is None:
        return ["This scratch step could not be rolled back, so it is kept."]
    names = list(filter(turn.session.privacy.shows_names, ran.rolled_back))
    what = listed(names) or "what it changed"
    return [f"Scratch: rolled back {what}."] * ran.execution.step.changed_state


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
