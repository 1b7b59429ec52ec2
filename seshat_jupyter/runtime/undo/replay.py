"""Runs a kept block again, with no model, and tells the conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from seshat_jupyter.core.messages import Message, Text
from seshat_jupyter.core.text import clip, listed, shorten
from seshat_jupyter.runtime.execution.steps import execute
from seshat_jupyter.runtime.loop.start import exclusive
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.undo.basis import inputs_differ, results_differ
from seshat_jupyter.store.checkpoints import Step
from seshat_jupyter.store.kept import Block

STALE = "Stale: the code now puts out something else than when this answer was written."


@dataclass(frozen=True)
class Replay:
    """`stale` says why its answer may no longer hold."""

    stale: str
    error: BaseException | None
    changes: Sequence[str]
    warnings: Sequence[str]


def replay(session: SessionState, prompt: str, block: Block) -> Replay:
    with exclusive(session, prompt, {}) as turn:
        other_inputs = inputs_differ(block.basis, session)
        ran = execute(turn, block.code)
        stale, outside = _why_stale(session, block, ran.execution.step, other_inputs), ran.outside
        changes = [*ran.reloads, *outside.changes]
        outcome = Replay(stale, ran.execution.error, changes, outside.warnings)
        privacy, conversation = session.privacy, session.conversation
        title = shorten(privacy.redact(prompt), 200)
        known = any(entry.data.get("prompt") == title for entry in conversation.path())
        lines = [f"[I ran the saved code for this request{' again' * known}: {clip(prompt, 1_000)}"]
        if block.code.strip():
            lines.append(
                f"```python\n{clip(privacy.code(block.code), 600 if known else 4_000)}\n```"
            )
        lines += outside.without_values if privacy.schema_only else outside.changes
        if outcome.error:
            lines.append(f"It stopped with {type(outcome.error).__name__}.")
        elif not known and not privacy.schema_only:
            lines.append(f"Its answer was: {clip(block.answer, 2_000)}")
        if outcome.stale and not outcome.error:
            lines.append("That answer may be out of date, so do not rely on it.")
        note = Message("user", (Text(privacy.redact("\n".join(lines) + "]")),))
        conversation.add("replay", note, prompt=title, schema_only=privacy.schema_only)
    return outcome


def _why_stale(session: SessionState, block: Block, step: Step, other_inputs: bool) -> str:
    basis = block.basis
    if step.error or not block.put_out(step.printed):
        return STALE
    if other_inputs or results_differ(basis, session):
        names = [
            name.removeprefix("./") for name in (basis.inputs if other_inputs else basis.results)
        ]
        what = listed(names, 6)
        return f"Stale: the data behind this answer ({what}) has changed since it was written."
    if basis.unchecked:
        what = listed(basis.unchecked, 4)
        return f"This answer may be stale: it rests on {what}, which was not checked again."
    return ""
