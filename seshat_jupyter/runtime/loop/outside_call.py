"""One call of an outside agent's. It takes the path of our own model's calls."""

from collections.abc import Callable
from typing import Any

from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import Message, Text, ToolCall, new_call_id
from seshat_jupyter.core.results import CallRecord
from seshat_jupyter.core.text import clip
from seshat_jupyter.runtime.calls.executor import run_calls
from seshat_jupyter.runtime.loop.start import exclusive, serving
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.system.interrupts import Interrupted

TOOLS = (
    "run_python", "list_variables", "inspect_variable", "load_table", "statistics",
    "sql_schema", "sql_query", "sql_execute", "notebook_read", "notebook_edit", "notebook_verify",
)  # fmt: skip


def run_outside_call(
    session: SessionState,
    caller: str,
    name: str,
    arguments: dict[str, Any],
    on_event: Emit,
    on_end: Callable[[Checkpoint], None],
) -> CallRecord:
    """A call that changes something becomes a step of undo. `on_end` comes while it still runs."""
    call = ToolCall(new_call_id(), name, arguments)
    with exclusive(session, f"{caller}: {name}", {}) as turn:
        turn.is_outside = True
        try:
            turn.thread.serve(serving(turn, run_calls(turn, [call], lambda _: None)), on_event)
        except (Interrupted, KeyboardInterrupt):
            if not turn.records:
                raise KeyboardInterrupt from None
        record, checkpoint = turn.records[0], turn.checkpoint
        on_end(checkpoint)
        if checkpoint.names or checkpoint.stays:
            _tell_our_model(session, caller, record)
    session.conversation.add("call", None, **record.facts(), caller=caller)
    session.conversation.save()
    return record


def _tell_our_model(session: SessionState, caller: str, record: CallRecord) -> None:
    privacy = session.privacy
    lines = [] if privacy.schema_only else [clip(record.preview.text, 600), *record.result.changes]
    text = "\n".join([f"[Another agent, {caller}, used {record.call.name} here.", *lines]) + "]"
    note = Message("user", (Text(privacy.redact(text)),))
    session.conversation.add("note", note, schema_only=privacy.schema_only)
