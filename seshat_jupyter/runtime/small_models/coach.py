"""Catches the slips that small models make, before they reach the person or their data."""

import ast
import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from seshat_jupyter.analysis.syntax import parse_or_none
from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.messages import (
    AS_WRITTEN,
    QUESTION_LABEL,
    Message,
    Native,
    Reason,
    Text,
    ToolCall,
    as_written,
    new_call_id,
)
from seshat_jupyter.core.model import Reply
from seshat_jupyter.core.results import CallRecord, ToolResult
from seshat_jupyter.core.text import clip
from seshat_jupyter.runtime.calls.invocation import own_words
from seshat_jupyter.runtime.execution.failures import without_places
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.execution.steps import changes_block
from seshat_jupyter.runtime.loop.extension import Ending, Extension, FollowUp
from seshat_jupyter.runtime.loop.limits import out_of_steps
from seshat_jupyter.runtime.small_models.code_checks import (
    find_slip,
    with_imports,
    with_result_shown,
)
from seshat_jupyter.runtime.small_models.error_hints import empty_output, hints
from seshat_jupyter.runtime.small_models.questions import is_question
from seshat_jupyter.runtime.small_models.working_copies import WorkingCopies

MAX_CALLS = 3
MAX_STEPS = 8
MAX_RESULT_CHARACTERS = 1_500
UNCHECKED = "No code ran, so this answer was not checked against your data."
UNVERIFIED = "The code failed, so nothing supports this answer. Do not rely on it."

_CUT_OFF = "It was too long, and was cut off. A few lines are enough."
_REPEATED = Reason("repeated")
_FENCE = re.compile(r"```[ \t]*(?:python3?|py|ipython)?[ \t]*\n(.*?)(\n[ \t]*```|\Z)", re.S | re.I)
_TAGGED_CALL = re.compile(r"<tool_call>\s*(.*?)\s*(?:</tool_call>|\Z)", re.S)


class Coach(Extension):
    _nudged = False
    _answered = False
    _doubted = False

    @property
    def _records(self) -> Sequence[CallRecord]:
        return self.turn.records

    @property
    def _namespace(self) -> Mapping[str, object]:
        return self._runner.namespace

    @property
    def _runner(self) -> CodeRunner:
        return self.turn.session.host.runner

    @cached_property
    def _copies(self) -> WorkingCopies | None:
        session, model = self.turn.session, self.turn.model
        asked = next((e.message for e in session.conversation.path() if e.kind == "prompt"), None)
        last = asked.blocks[-1] if asked else None
        prompt = last.text.removeprefix(QUESTION_LABEL) if isinstance(last, Text) else ""
        if not (model and is_question(prompt, model)):
            return None
        return WorkingCopies(session.privacy.variables(), prompt, session.privacy.disclosure())

    def before_request(self) -> Ending | None:
        usual = "max_steps" not in self.turn.settings.sources
        return out_of_steps(MAX_STEPS) if usual and self.turn.replies >= MAX_STEPS else None

    def revise(self, reply: Reply) -> Reply:
        """Read code in the text as a call, and cut runaway calls down to a few distinct ones."""
        message = reply.message
        if not message.calls:
            message = self._calls_from_text(message, complete=reply.finish != "max_tokens")
        distinct = {(c.name, json.dumps(c.arguments, sort_keys=True)): c for c in message.calls}
        calls = [self._completed(call) for call in list(distinct.values())[:MAX_CALLS]]
        if calls and calls[0].name == "run_python" and self._left_half_done():
            calls[0] = replace(calls[0], arguments=calls[0].arguments | {"replace": True})
        if calls == reply.message.calls:
            return reply
        rest = [block for block in message.blocks if not isinstance(block, ToolCall)]
        return reply._replace(message=Message("assistant", (*rest, *calls)))

    def objection(self, call: ToolCall) -> ToolResult | None:
        for record in self._records:
            if _gist(record.call) != _gist(call):
                continue
            told = self.turn.session.privacy.for_model(record.result).text
            if record.status == "done" and record is self._last_attempt():
                said = f"That already ran. Answer in words from its output:\n{told}"
                return _refusal(said, _REPEATED)
            if record.status == "denied":
                said = "The user already denied that. Do not try it again."
                return _refusal(said, Reason("denied_before"))
            if record.status == "failed" and record is self._last_run():
                said = f"That code already failed. Write different code.\n{told}"
                return _refusal(said, Reason("failed"))
        if call.name == "run_python" and (
            slip := find_slip(call.arguments["code"], self._namespace)
        ):
            return _refusal(slip.text, Reason("failed", slip.variable))
        copies = self._copies if call.name == "run_python" else None
        if copies and (doubt := self._new_doubt(copies.absent_value(as_written(call)["code"]))):
            return _refusal(f"Not run: {doubt}", Reason("failed"))
        return None

    def after_call(self, record: CallRecord, told: ToolResult) -> ToolResult:
        text = told.text
        if self.turn.model and not self.turn.model.calls_tools:
            if record.call.malformed is not None:
                return _refusal(_CUT_OFF, Reason("failed"))
            # It takes the list of changes for the result, and copies the lines that failed.
            bookkeeping = {changes_block(()), *told.changes}
            text = "\n".join(line for line in text.split("\n") if line not in bookkeeping) or text
            text = without_places(text) if told.is_error else text
            if self._copies and record.status == "done":
                if doubt := self._new_doubt(empty_output(text)):
                    said = f"{clip(text.strip(), 300)}\n{doubt}"
                    return replace(told, text=said, is_error=True, reason=Reason("failed"))
                self._copies.worked.append(record.call.arguments.get("code", ""))
        text = clip(text, MAX_RESULT_CHARACTERS)
        return replace(told, text="\n".join([text, *self._hints(record)]))

    def hold_back(self, answer: Reply, ending: Ending | None) -> FollowUp | None:
        """Send the model back to work, once, when it answers right after an error."""
        if self._nudged or not self._just_failed():
            return None
        self._nudged = True
        return self.note("The code failed, so there is no result yet. Write corrected Python code.")

    def after_answer(self, ending: Ending) -> Ending:
        if self._just_failed():
            return Ending("repeated_failure", UNVERIFIED)
        self._answered = True
        return ending

    def end(self, ending: Ending) -> None:
        if self._answered and not any(record.status == "done" for record in self._records):
            self.turn.emit(Notice(UNCHECKED, "warning"))

    def _completed(self, call: ToolCall) -> ToolCall:
        code = call.arguments.get("code")
        if call.name != "run_python" or not isinstance(code, str):
            return call
        code = written = with_result_shown(code)
        if self._copies and not find_slip(code, self._namespace):
            code = self._copies.rewrite(code, self._namespace, self._runner.sources)
        # It is shown its own words again, or it would also use a copy when asked for a change.
        native = call.native if code == written else Native(AS_WRITTEN, {"code": written})
        code = with_imports(code, self._namespace)
        return replace(call, arguments=call.arguments | {"code": code}, native=native)

    def _new_doubt(self, doubt: str) -> str:
        """The code may be right after all, so a turn is sent back for doubts only once."""
        doubt = "" if self._doubted else doubt
        self._doubted |= bool(doubt)
        return doubt

    def _hints(self, record: CallRecord) -> list[str]:
        code, privacy = record.call.arguments.get("code"), self.turn.session.privacy
        if not (record.status == "failed" and record.result.remark and isinstance(code, str)):
            return []
        variables = privacy.variables() | (self._copies.views if self._copies else {})
        found = hints(record.result.remark, code, variables, privacy.disclosure())
        return [privacy.redact(line) for line in found]

    def _left_half_done(self) -> bool:
        """A model that writes fences never sees its failed code again, so it starts over."""
        if not self._records or (self.turn.model and self.turn.model.calls_tools):
            return False
        last = self._last_run()
        worked = any(record.status == "done" for record in self._records)
        return not worked and last is not None and bool(last.result.changes)

    def _just_failed(self) -> bool:
        last = self._last_attempt()
        return last is not None and last.status in ("failed", "invalid")

    def _last_attempt(self) -> CallRecord | None:
        """Repeating code that worked is no new attempt: its output still stands."""
        return next((r for r in reversed(self._records) if r.result.reason != _REPEATED), None)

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


def _gist(call: ToolCall) -> tuple[str, object]:
    return call.name, as_written(call).get("code") if call.name == "run_python" else call.arguments


def _refusal(text: str, reason: Reason) -> ToolResult:
    return replace(own_words(text), reason=reason)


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
