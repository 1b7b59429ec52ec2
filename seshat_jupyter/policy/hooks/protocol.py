"""What a hook is told, and how its reply is read."""

import datetime
import difflib
import json
import math
import numbers
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Literal

from seshat_jupyter.core.text import clip, replace_surrogates, shorten, strip_ansi, unknown_name
from seshat_jupyter.policy.hooks.equivalents import Equivalent

Decision = Literal["allow", "ask", "deny", "halt"]

_STRICTNESS: tuple[Decision | None, ...] = (None, "allow", "ask", "deny", "halt")
_WORDS: dict[str, Decision] = {
    **{word: word for word in _STRICTNESS if word},
    "approve": "allow",
    "block": "deny",
}
_DECISION_KEYS = ("permissionDecision", "decision")
_REASON_KEYS = ("permissionDecisionReason", "reason")
_INPUT_KEYS = ("updatedInput", "updated_input")
_OUTPUT_KEYS = ("updatedToolOutput", "updatedMCPToolOutput")
_BINDING_KEYS = (
    *_DECISION_KEYS,
    *_INPUT_KEYS,
    *_OUTPUT_KEYS,
    "halt",
    "continue",
    "hookSpecificOutput",
)
_REPLY_IN_TEXT = re.compile(rf'"(?:{"|".join(_BINDING_KEYS)})"\s*:')
_MAX_TEXT = 10_000


async def _no_equivalents(arguments: dict[str, Any]) -> Sequence[Equivalent]:
    return ()


@dataclass(frozen=True)
class HookCall:
    """One tool call, and where it is made. `translate` puts arguments in Claude Code's terms."""

    tool: str
    aliases: tuple[str, ...]
    arguments: dict[str, Any]
    call_id: str
    session_id: str
    transcript_path: str | None
    workspace: Path
    permission_mode: str
    plan_mode: bool = False
    translate: Callable[[dict[str, Any]], Awaitable[Sequence[Equivalent]]] = _no_equivalents


@dataclass(frozen=True)
class HookOutcome:
    """What hooks said.

    Attributes:
        arguments: They replace the call's own, as `output` replaces its result.
        context: For the model. `notice` is for the person.
    """

    decision: Decision | None = None
    reason: str = ""
    arguments: dict[str, Any] | None = None
    context: str = ""
    notice: str = ""
    output: Any = None


class HookFailure(Exception):
    """A hook gave no usable reply. The message follows the hook's name in a sentence."""


def strictest(decisions: Iterable[Decision | None]) -> Decision | None:
    return max(decisions, key=_STRICTNESS.index, default=None)


def readable(text: str) -> str:
    return clip(replace_surrogates(strip_ansi(text)).strip(), _MAX_TEXT)


def envelope(call: HookCall, response: dict[str, Any] | None) -> dict[str, Any]:
    """Return a fresh copy of the call as JSON values, under Claude Code's field names."""
    message = {
        "session_id": call.session_id,
        "transcript_path": call.transcript_path,
        "cwd": call.workspace,
        "permission_mode": call.permission_mode,
        "hook_event_name": "PreToolUse" if response is None else "PostToolUse",
        "tool_name": call.tool,
        "tool_input": call.arguments,
        "tool_use_id": call.call_id,
        **({} if response is None else {"tool_response": response}),
    }
    return {key: _as_json(value) for key, value in message.items()}


def _as_json(value: Any, parents: tuple[int, ...] = ()) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | PurePath | datetime.date):
        return replace_surrogates(value if isinstance(value, str) else str(value))
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(value)
    if id(value) not in parents:
        parents = (*parents, id(value))
        if isinstance(value, dict):
            return {_as_json(str(key)): _as_json(item, parents) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [_as_json(item, parents) for item in value]
    # Not its repr, which can be slow or start a query.
    return f"<{type(value).__name__}>"


def restore(new: Any, original: Any) -> Any:
    """Return a rewrite with the original objects wherever the hook changed nothing."""
    try:
        if json.dumps(new, sort_keys=True) == json.dumps(_as_json(original), sort_keys=True):
            return original
    except TypeError:
        pass  # A function may hand back values that are not JSON.
    if isinstance(new, dict) and isinstance(original, dict):
        return {key: restore(item, original.get(key)) for key, item in new.items()}
    if isinstance(new, list) and isinstance(original, list | tuple):
        return [*map(restore, new, original), *new[len(original) :]]
    return new


def parse_output(text: str) -> object:
    """Return the reply in a command's output, or None for plain text."""
    if (text := text.strip()).startswith("{"):
        return _load(text)
    if _REPLY_IN_TEXT.search(text):
        # Ignoring it could lose a deny, and obeying it could obey echoed tool input.
        raise HookFailure("mixed a JSON reply with other output. Print the rest to stderr.")
    return None


def _load(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise HookFailure(f"replied with broken JSON ({error}): {shorten(text, 200)}") from None


def read_reply(reply: object) -> HookOutcome:
    """Read None, a bool, a decision word, or a table in Seshat's or Claude Code's format."""
    if reply is None:
        return HookOutcome()
    if isinstance(reply, bool):
        return HookOutcome("allow" if reply else "deny")
    if isinstance(reply, str):
        return HookOutcome(_decision(reply))
    if not isinstance(reply, Mapping):
        raise HookFailure(f"returned a value of type {type(reply).__name__}, not a decision.")
    tables = [*_values([reply], Mapping, "hookSpecificOutput"), reply]
    known = (*_BINDING_KEYS, *_REASON_KEYS)
    for key in (str(key) for table in tables for key in table if key not in known):
        # A misspelt deny must not pass for no opinion.
        if near := difflib.get_close_matches(key[:80], known, 1, 0.85):
            raise HookFailure(f"replied with the unknown key {key!r}. Did you mean {near[0]}?")
    decision = strictest(map(_decision, _values(tables, str, *_DECISION_KEYS)))
    reasons = _values(tables, str, *_REASON_KEYS)
    if any(_values(tables, bool, "halt")) or not all(_values(tables, bool, "continue")):
        decision, reasons = "halt", _values(tables, str, "stopReason") + reasons
    context = readable("\n".join(_values(tables, str, "additionalContext", "context")))
    arguments = None if decision in ("deny", "halt") else _rewrite(tables)
    reason = readable(reasons[0]) if reasons else ""
    notice = readable("\n".join(_values(tables, str, "systemMessage")))
    outputs = (table.get(key) for table in tables for key in _OUTPUT_KEYS)
    output = next((output for output in outputs if output is not None), None)
    return HookOutcome(decision, reason, arguments, context, notice, output)


def _values(tables: list[Any], kind: type, *keys: str) -> list[Any]:
    found = []
    for key, value in ((key, table.get(key)) for table in tables for key in keys):
        if value is None or (isinstance(value, str) and not value):
            continue
        if not isinstance(value, kind):
            raise HookFailure(f"replied with a {key} of the wrong type: {shorten(repr(value), 80)}")
        found.append(value)
    return found


def _decision(word: str) -> Decision:
    if (decision := _WORDS.get(word.strip().lower())) is None:
        raise HookFailure(f"gave a bad reply. {unknown_name('decision', word, _WORDS)}")
    return decision


def _rewrite(tables: list[Any]) -> dict[str, Any] | None:
    if not (given := _values(tables, object, *_INPUT_KEYS)):
        return None
    arguments = _load(given[0]) if isinstance(given[0], str) else given[0]
    if not isinstance(arguments, Mapping):
        raise HookFailure("replied with an updatedInput that is not an object.")
    return dict(arguments)
