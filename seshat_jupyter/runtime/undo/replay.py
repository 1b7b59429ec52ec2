"""Runs a kept block again, with no model, and tells the conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from seshat_jupyter.core.messages import Message, Text
from seshat_jupyter.core.text import clip, shorten
from seshat_jupyter.runtime.execution.steps import execute
from seshat_jupyter.runtime.loop.start import exclusive
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.kept import Block


@dataclass(frozen=True)
class Replay:
    """`stale` means that the code put out something else than when its answer was written."""

    stale: bool
    error: BaseException | None
    changes: Sequence[str]
    warnings: Sequence[str]


def replay(session: SessionState, prompt: str, block: Block) -> Replay:
    with exclusive(session, prompt, {}) as turn:
        ran = execute(turn, block.code)
        stale, outside = not block.put_out(ran.execution.step.printed), ran.outside
        outcome = Replay(stale, ran.execution.error, outside.changes, outside.warnings)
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
            lines.append("Its output differs now, so the earlier answer may be out of date.")
        note = Message("user", (Text(privacy.redact("\n".join(lines) + "]")),))
        conversation.add("replay", note, prompt=title, schema_only=privacy.schema_only)
    return outcome
