"""What the real APIs check in a history. Each check raises `BadRequestError`."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

Json = dict[str, Any]
# ("call", id), ("result", id), or ("other", "") for anything that may not come between the two.
Mark = tuple[str, str]


class BadRequestError(Exception):
    pass


def _check_pairs(marks: Iterable[Mark]) -> None:
    waiting: list[str] = []
    seen: set[str] = set()
    for kind, call_id in (*marks, ("other", "")):
        if kind == "call":
            if call_id and call_id in seen:
                raise BadRequestError(f"Tool call ids must be unique: {call_id}")
            seen.add(call_id)
            waiting.append(call_id)
        elif kind == "result":
            if call_id not in waiting:
                raise BadRequestError(f"A tool result has no call just before it: {call_id}")
            waiting.remove(call_id)
        elif waiting:
            raise BadRequestError(f"Tool calls have no result just after them: {waiting}")


def _chat_marks(body: Json) -> Iterator[Mark]:
    for message in body["messages"]:
        if message["role"] == "tool":
            yield "result", message.get("tool_call_id", "")
            continue
        yield "other", ""
        calls = message.get("tool_calls") or ()
        if message["role"] == "assistant" and not calls and not message.get("content"):
            raise BadRequestError("An assistant message needs content or tool calls.")
        for call in calls:
            if isinstance(arguments := call["function"]["arguments"], str):
                json.loads(arguments)
            yield "call", call.get("id", "")


def check_chat(body: Json) -> None:
    _check_pairs(_chat_marks(body))


def _responses_marks(body: Json) -> Iterator[Mark]:
    items: list[Json] = [] if isinstance(body["input"], str) else body["input"]
    for item, following in itertools.pairwise([*items, Json()]):
        kind = item.get("type", "message")
        if kind == "function_call":
            yield "call", item["call_id"]
        elif kind == "function_call_output":
            yield "result", item["call_id"]
        elif kind == "reasoning":
            if not item.get("encrypted_content") and body.get("store") is False:
                raise BadRequestError(f"Item {item.get('id')} not found: `store` is false.")
            if following.get("role", "assistant") != "assistant" or not following:
                raise BadRequestError("A reasoning item lacks its required following item.")
        elif item.get("role") != "assistant":
            yield "other", ""


def check_responses(body: Json) -> None:
    _check_pairs(_responses_marks(body))


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _anthropic_marks(body: Json) -> Iterator[Mark]:
    for index, message in enumerate(body["messages"]):
        blocks = _blocks(message)
        if not blocks or any(b["type"] == "text" and not b["text"].strip() for b in blocks):
            raise BadRequestError(f"messages.{index}: content and text blocks must be non-empty")
        if message["role"] != "user":
            yield "other", ""
        for block in blocks:
            if block["type"] == "tool_use":
                if not re.fullmatch(r"[\w-]+", block["id"], re.ASCII):
                    raise BadRequestError(f"messages.{index}: tool_use.id has invalid characters")
                yield "call", block["id"]
            elif block["type"] == "tool_result":
                yield "result", block["tool_use_id"]
            elif message["role"] == "user":
                yield "other", ""


def check_anthropic(body: Json) -> None:
    _check_pairs(_anthropic_marks(body))
    if not any(b["type"] == "thinking" for m in body["messages"] for b in _blocks(m)):
        return
    signed = zip(body["messages"], signatures(body), strict=False)
    for index, (message, signature) in enumerate(signed):
        if any(b["type"] == "thinking" and b["signature"] != signature for b in _blocks(message)):
            raise BadRequestError(
                f"messages.{index}: this `thinking` block is bound to a different conversation."
            )


def signatures(body: Json) -> Iterator[str]:
    """Yield the signature of thinking in each message, and last that of the reply to come."""
    digest = hashlib.sha256()
    for part in ([body.get("system"), body.get("tools")], *body["messages"]):
        digest.update(json.dumps(_without_cache_marks(part), sort_keys=True).encode())
        yield digest.hexdigest()


def _without_cache_marks(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_cache_marks(v) for k, v in value.items() if k != "cache_control"}
    return [_without_cache_marks(item) for item in value] if isinstance(value, list) else value
