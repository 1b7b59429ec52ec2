"""A scripted reply in each wire format."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.testing import checks
from seshat_jupyter.testing.checks import Json
from seshat_jupyter.testing.script import Call, Reply

Tokens = tuple[int, int]


@dataclass(frozen=True)
class WireFormat:
    """`content` gives the events that carry a reply, and `ending` those that complete it."""

    check: Callable[[Json], None]
    content: Callable[[Reply, Json], Iterator[bytes]]
    ending: Callable[[Reply, Tokens], Iterator[bytes]]
    content_type: str = "text/event-stream"


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def _json(data: Json) -> bytes:
    # Real servers send UTF-8 as it is. Only a lone surrogate has to travel as an escape.
    return json.dumps(data, ensure_ascii=False).encode(errors="backslashreplace")


def _event(kind: str, /, **data: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), _json({"type": kind, **data}))


def _chat_chunk(delta: Json, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return b"data: %s\n\n" % _json({"object": "chat.completion.chunk", "choices": [choice]})


def _chat_content(reply: Reply, body: Json) -> Iterator[bytes]:
    yield _chat_chunk({"role": "assistant", "content": None})
    for word in _words(reply.reasoning or ""):
        yield _chat_chunk({"reasoning_content": word})
    index = 0
    for part in reply.parts:
        if isinstance(part, str):
            yield from (_chat_chunk({"content": word}) for word in _words(part))
            continue
        function = {"name": part.name, "arguments": ""}
        start = {"index": index, "id": part.id, "type": "function", "function": function}
        yield _chat_chunk({"tool_calls": [start]})
        for word in _words(part.arguments):
            yield _chat_chunk({"tool_calls": [{"index": index, "function": {"arguments": word}}]})
        index += 1


def _chat_ending(reply: Reply, tokens: Tokens) -> Iterator[bytes]:
    reasons = {"tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}
    yield _chat_chunk({}, reasons.get(reply.finish, "stop"))
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    yield b"data: %s\n\n" % _json({"choices": [], "usage": usage})
    yield b"data: [DONE]\n\n"


def _anthropic_content(reply: Reply, body: Json) -> Iterator[bytes]:
    blocks: list[tuple[Json, list[Json]]] = []
    if reply.reasoning is not None:
        *_, signature = checks.signatures(body)
        deltas = [{"type": "thinking_delta", "thinking": w} for w in _words(reply.reasoning)]
        deltas.append({"type": "signature_delta", "signature": signature})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    for part in reply.parts:
        if isinstance(part, str):
            deltas = [{"type": "text_delta", "text": word} for word in _words(part)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        else:
            words = _words(part.arguments)
            deltas = [{"type": "input_json_delta", "partial_json": word} for word in words]
            start = {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
            blocks.append((start, deltas))
    usage = {"input_tokens": 0, "output_tokens": 0}
    yield _event("message_start", message={"role": "assistant", "content": [], "usage": usage})
    for index, (block, deltas) in enumerate(blocks):
        yield _event("content_block_start", index=index, content_block=block)
        yield from (_event("content_block_delta", index=index, delta=d) for d in deltas)
        yield _event("content_block_stop", index=index)


def _anthropic_ending(reply: Reply, tokens: Tokens) -> Iterator[bytes]:
    reason = "pause_turn" if reply.finish == "pause" else reply.finish
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    yield _event("message_delta", delta={"stop_reason": reason}, usage=usage)
    yield _event("message_stop")


def _responses_items(reply: Reply, prefix: str) -> Iterator[tuple[Json, str, str]]:
    """Yield each finished item, the name of its deltas, and the text that they carry."""
    if reply.reasoning is not None:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        item: Json = {"type": "reasoning", "id": f"rs_{prefix}", "summary": summary}
        yield item | {"encrypted_content": prefix}, "reasoning_summary_text", reply.reasoning
    for part in reply.parts:
        if isinstance(part, str):
            content = [{"type": "output_text", "text": part, "annotations": []}]
            item = {"type": "message", "id": f"msg_{prefix}", "role": "assistant"}
            yield item | {"content": content}, "output_text", part
        else:
            item = {"type": "function_call", "id": f"fc_{part.id}", "call_id": part.id}
            item |= {"name": part.name, "arguments": part.arguments}
            yield item, "function_call_arguments", part.arguments


def _responses_content(reply: Reply, body: Json) -> Iterator[bytes]:
    yield _event("response.created", response={"status": "in_progress"})
    for index, (item, name, text) in enumerate(_responses_items(reply, str(len(body["input"])))):
        start = {key: item[key] for key in ("type", "id", "call_id", "name") if key in item}
        yield _event("response.output_item.added", output_index=index, item=start)
        for word in _words(text):
            yield _event(f"response.{name}.delta", output_index=index, delta=word)
        yield _event("response.output_item.done", output_index=index, item=item)


def _responses_ending(reply: Reply, tokens: Tokens) -> Iterator[bytes]:
    reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(reply.finish)
    status = "incomplete" if reason else "completed"
    response = {
        "status": status,
        "incomplete_details": reason and {"reason": reason},
        "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1]},
    }
    yield _event(f"response.{status}", response=response)


def _ollama_line(**message: Any) -> bytes:
    return _json({"message": {"role": "assistant", "content": ""} | message, "done": False}) + b"\n"


def _ollama_call(call: Call) -> Json:
    try:
        arguments = json.loads(call.arguments)
    except ValueError:
        arguments = call.arguments
    return {"id": call.id, "function": {"name": call.name, "arguments": arguments}}


def _ollama_content(reply: Reply, body: Json) -> Iterator[bytes]:
    yield from (_ollama_line(thinking=word) for word in _words(reply.reasoning or ""))
    for part in reply.parts:
        if isinstance(part, str):
            yield from (_ollama_line(content=word) for word in _words(part))
        else:
            yield _ollama_line(tool_calls=[_ollama_call(part)])


def _ollama_ending(reply: Reply, tokens: Tokens) -> Iterator[bytes]:
    reason = "length" if reply.finish == "max_tokens" else "stop"
    usage = {"prompt_eval_count": tokens[0], "eval_count": tokens[1]}
    yield _json({"done": True, "done_reason": reason, **usage}) + b"\n"


FORMATS = {
    "/chat/completions": WireFormat(checks.check_chat, _chat_content, _chat_ending),
    "/messages": WireFormat(checks.check_anthropic, _anthropic_content, _anthropic_ending),
    "/responses": WireFormat(checks.check_responses, _responses_content, _responses_ending),
    "/api/chat": WireFormat(
        checks.check_chat, _ollama_content, _ollama_ending, "application/x-ndjson"
    ),
}
