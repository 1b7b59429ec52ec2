"""Catches the slips that small models make, before they reach the person or their data."""

import ast
import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from seshat_jupyter.core.messages import Message, Text, ToolCall, new_call_id
from seshat_jupyter.core.model import Reply
from seshat_jupyter.core.results import CallRecord
from seshat_jupyter.runtime.small_models.code_checks import (
    find_slip,
    parse_or_none,
    with_imports,
    with_result_shown,
)
from seshat_jupyter.runtime.state.privacy import Privacy

MAX_CALLS = 3
UNCHECKED = "No code ran, so this answer was not checked against your data."
UNVERIFIED = "The code failed, so nothing supports this answer. Do not rely on it."

_REPEATED = "That already ran. Answer in words from its output:"
_FENCE = re.compile(r"```[ \t]*(?:python3?|py|ipython)?[ \t]*\n(.*?)(\n[ \t]*```|\Z)", re.S | re.I)
_TAGGED_CALL = re.compile(r"<tool_call>\s*(.*?)\s*(?:</tool_call>|\Z)", re.S)


class Coach:
    """Watches one turn of a small model. `records` is the turn's growing list of calls."""

    def __init__(
        self, records: Sequence[CallRecord], namespace: Mapping[str, object], privacy: Privacy
    ) -> None:
        self._privacy = privacy
        self._records = records
        self._namespace = namespace
        self._nudged = False

    @property
    def unsupported(self) -> bool:
        """Whether the last thing that the model saw was its own failure."""
        last = self._last_attempt()
        return last is not None and last.status in ("failed", "invalid")

    def revise(self, reply: Reply) -> Message:
        """Read code in the text as a call, and cut runaway calls down to a few distinct ones."""
        message = reply.message
        if not message.calls:
            message = self._calls_from_text(message, complete=reply.finish != "max_tokens")
        distinct = {(c.name, json.dumps(c.arguments, sort_keys=True)): c for c in message.calls}
        calls = [_completed(call, self._namespace) for call in list(distinct.values())[:MAX_CALLS]]
        if calls == reply.message.calls:
            return reply.message
        rest = [block for block in message.blocks if not isinstance(block, ToolCall)]
        return Message("assistant", (*rest, *calls))

    def objection(self, call: ToolCall) -> str | None:
        """Say why a call should not even be proposed to the person."""
        for record in self._records:
            if (record.call.name, record.call.arguments) != (call.name, call.arguments):
                continue
            told = self._privacy.for_model(record.result).text
            if record.status == "done" and record is self._last_attempt():
                return f"{_REPEATED}\n{told}"
            if record.status == "denied":
                return "The user already denied that. Do not try it again."
            if record.status == "failed" and record is self._last_run():
                return f"That code already failed. Write different code.\n{told}"
        if call.name == "run_python":
            return find_slip(call.arguments["code"], self._namespace)
        return None

    def nudge(self) -> str | None:
        """Send the model back to work, once, when it answers right after an error."""
        if self._nudged or not self.unsupported:
            return None
        self._nudged = True
        return "The code failed, so there is no result yet. Write corrected Python code."

    def _last_attempt(self) -> CallRecord | None:
        """Repeating code that worked is no new attempt: its output still stands."""
        attempts = (r for r in reversed(self._records) if not r.result.text.startswith(_REPEATED))
        return next(attempts, None)

    def _last_run(self) -> CallRecord | None:
        return next((r for r in reversed(self._records) if r.status in ("done", "failed")), None)

    def _calls_from_text(self, message: Message, complete: bool) -> Message:
        text = message.text
        if tagged := _TAGGED_CALL.search(text):
            return _proposal(text[: tagged.start()], _read_calls(tagged[1]))
        if any(record.status in ("done", "denied") for record in self._records[-1:]):
            # With a result in hand, code beside the answer is an illustration.
            prose = _FENCE.sub("", text).strip()
            if prose and not prose.endswith(":"):
                return message
        if fence := _FENCE.search(text):
            code = textwrap.dedent(fence[1]).strip()
            if code.startswith(('{"name"', '[{"name"')):
                return _proposal(text[: fence.start()], _read_calls(code))
            return _proposal(text[: fence.start()], [_code_call(code, complete or bool(fence[2]))])
        if text.lstrip().startswith(('{"name"', '[{"name"')):
            return _proposal("", _read_calls(text))
        if _is_bare_code(text.strip()):
            return _proposal("", [_code_call(text.strip(), complete)])
        return message


def _proposal(text: str, calls: list[ToolCall]) -> Message:
    return Message("assistant", (*([Text(text.strip())] if text.strip() else []), *calls))


def _code_call(code: str, complete: bool) -> ToolCall:
    if complete:
        return ToolCall(new_call_id(), "run_python", {"code": code})
    return ToolCall(new_call_id(), "run_python", {}, malformed=code)


def _read_calls(text: str) -> list[ToolCall]:
    try:
        written = json.loads(text)
        calls = [
            ToolCall(new_call_id(), str(item["name"]), dict(item.get("arguments") or {}))
            for item in (written if isinstance(written, list) else [written])
        ]
    except (ValueError, TypeError, KeyError, RecursionError):
        calls = []
    return calls or [_code_call(text, complete=False)]


def _is_bare_code(text: str) -> bool:
    """Many short answers parse as Python too ("North", "Total: 5"), so code must do something."""
    tree = parse_or_none(text)
    doing = (ast.Assign, ast.Import, ast.ImportFrom, ast.Subscript, ast.Call)
    if tree is None or not any(isinstance(node, doing) for node in ast.walk(tree)):
        return False
    return bool(re.search(r"\w[(\[]|\bimport |[a-z_] *=[^=]", text))


def _completed(call: ToolCall, namespace: Mapping[str, object]) -> ToolCall:
    code = call.arguments.get("code")
    if call.name != "run_python" or not isinstance(code, str):
        return call
    code = with_imports(with_result_shown(code), namespace)
    return replace(call, arguments=call.arguments | {"code": code})
