"""Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import quote

from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import (
    Block,
    CallResult,
    Image,
    Reasoning,
    Text,
    ToolCall,
    ToolSchema,
    Usage,
)
from seshat_jupyter.core.model import Request
from seshat_jupyter.providers.encoded_messages import Encoded, Json
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.providers.schemas import portable_schema
from seshat_jupyter.providers.wires.base import (
    Facts,
    Wire,
    dig,
    only,
    optional_lookup,
    portable_id,
    portable_name,
)
from seshat_jupyter.providers.wires.reader import Reader, joined, number, tool_call

if TYPE_CHECKING:
    from seshat_jupyter.providers.transport import Transport

VERSION = "2026-10-21"
TOOL_BETAS = ("mid-conversation-tool-changes-2026-07-01", "inline-tools-2026-09-15")
_CACHED = {"cache_control": {"type": "ephemeral"}}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class AnthropicWire(Wire):
    path = "/messages"
    adds_tools_in_place = True
    options: ClassVar[dict[str, str]] = {
        "current_version": "anthropic.version",
        "thinking": r"adaptive|^thinking\b|thinking\.(type|display)|support.{0,20}thinking",
        "cache_control": "cache_control",
    }

    async def discover(self, transport: "Transport", facts: Facts, *, window_known: bool) -> Facts:
        if window_known:
            return facts
        path = f"/models/{quote(self.endpoint.name, safe='', errors='replace')}"
        model = await optional_lookup(transport, path, self.headers())
        window = number(dig(model, "max_input_tokens")) or facts.context_window
        limit = number(dig(model, "max_tokens")) or None
        return facts._replace(context_window=window, output_limit=limit)

    def headers(self, encoded: Encoded | None = None) -> dict[str, str]:
        headers = super().headers()
        if "bearer" in self.rejected:  # The transport fills in a key from a command.
            headers = {"x-api-key": self.endpoint.key or ""}
        outdated = "current_version" in self.rejected
        headers["anthropic-version"] = "2023-06-01" if outdated else VERSION
        if self.adds_in_place(encoded):
            headers["anthropic-beta"] = ",".join(TOOL_BETAS)
        return headers

    def adapt(self, fault: Fault, request: Request, encoded: Encoded) -> bool:
        wants_header = fault.says("x-api-key.{0,20}(required|missing)|missing.{0,20}x-api-key")
        has_key = self.endpoint.key or self.endpoint.key_command
        if wants_header and has_key and "bearer" not in self.rejected:
            self.rejected.add("bearer")
            return True
        limit = re.search(r"max_tokens: \d+ > (\d{1,9})", fault.detail)
        if limit and 0 < int(limit[1]) < self._limit(request):
            self.learn(self.facts._replace(output_limit=int(limit[1])))
            return True
        return super().adapt(fault, request, encoded)

    def settings(self, request: Request) -> Json:
        settings: Json = {"model": self.endpoint.name, "stream": True}
        settings["max_tokens"] = self._limit(request)
        # Writing to the cache costs extra, and a quick question is never asked twice.
        cached = {} if "cache_control" in self.rejected or not request.thinks else _CACHED
        if request.system.strip():
            # The mark on the request moves with the history. This one also serves new sessions.
            settings["system"] = [{"type": "text", "text": request.system} | cached]
        if request.thinks and "thinking" not in self.rejected:
            settings["thinking"] = {"type": "adaptive", "display": "summarized"}
        return settings | cached

    def tool(self, tool: ToolSchema) -> Json:
        schema = portable_schema(tool.parameters)
        return {"name": tool.name, "description": tool.description, "input_schema": schema}

    def tool_addition(self, tools: list[Json]) -> Json:
        content = [
            {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
            for tool in tools
        ]
        return {"role": "system", "content": content}

    def user_turn(self, blocks: Sequence[Block]) -> list[Json]:
        content = [_result(result) for result in only(CallResult, blocks)]
        content += [_part(block) for block in blocks if isinstance(block, Text | Image)]
        return [{"role": "user", "content": content}] if content else []

    def assistant_turn(self, blocks: Sequence[Block]) -> list[Json]:
        content: list[Json] = []
        for block in blocks:
            if isinstance(block, Reasoning) and block.native:
                content.append(block.native.data)
            elif isinstance(block, Text):
                content.append(_part(block) | (block.native.data if block.native else {}))
            elif isinstance(block, ToolCall):
                named = {"id": portable_id(block.id), "name": portable_name(block.name)}
                content.append({"type": "tool_use", **named, "input": block.arguments})
        # The API refuses a message that is nothing but thinking.
        if all(block.get("type") in ("thinking", "redacted_thinking") for block in content):
            return []
        return [{"role": "assistant", "content": content}]

    def reader(self, emit: Emit) -> Reader:
        return AnthropicReader(self.endpoint.label, emit)

    def _limit(self, request: Request) -> int:
        wanted = request.max_output_tokens or self.max_output_tokens
        return min(wanted, self.facts.output_limit or wanted)


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    source = {"type": "base64", "media_type": block.media_type, "data": block.data}
    return {"type": "image", "source": source}


def _result(result: CallResult) -> Json:
    text = result.text if result.text.strip() else "(no output)"
    block: Json = {"type": "tool_result", "tool_use_id": portable_id(result.call_id)}
    block["content"] = [_part(Text(text)), *map(_part, result.images)] if result.images else text
    return block | {"is_error": True} if result.is_error else block


class AnthropicReader(Reader):
    def __init__(self, origin: str, emit: Emit) -> None:
        super().__init__(origin, emit)
        self._blocks: dict[int, tuple[Json, dict[str, list[str]]]] = {}
        self._counts: dict[str, int] = defaultdict(int)

    def read(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "content_block_delta":
            self._read_delta(event["delta"], *self._blocks[event["index"]])
        elif kind == "content_block_start":
            block = dict(event["content_block"])
            self._blocks[event["index"]] = block, defaultdict(list)
            if block["type"] == "text" and block.get("text"):
                self.show_text(block["text"])
        elif kind == "message_start":
            self._read_usage(event["message"].get("usage") or {})
        elif kind == "message_delta":
            self._read_usage(event.get("usage") or {})
            reason = event["delta"].get("stop_reason")
            if reason == "schema_enforcement_failed":
                raise Fault("cut", "it did not match a tool's schema")
            self.read_finish(reason)
        elif kind == "message_stop":
            self.ended = True

    def blocks(self) -> list[Block]:
        return [self._block(start, pieces) for start, pieces in self._blocks.values()]

    def _read_delta(self, delta: Json, block: Json, pieces: dict[str, list[str]]) -> None:
        name = _DELTA_FIELDS.get(delta["type"])
        if name and (text := delta[name]):
            pieces[name].append(text)
            if name == "text":
                self.show_text(text)
            elif name == "thinking":
                self.show_reasoning(text)
        elif delta["type"] == "citations_delta":
            block["citations"] = block.get("citations") or []
            block["citations"].append(delta["citation"])

    def _read_usage(self, usage: Json) -> None:
        counts = self._counts
        counts.update({name: number(value) for name, value in usage.items() if number(value)})
        read, written = counts["cache_read_input_tokens"], counts["cache_creation_input_tokens"]
        prompt = counts["input_tokens"] + read + written
        self.usage = Usage(prompt, counts["output_tokens"], read, written)

    def _block(self, start: Json, pieces: dict[str, list[str]]) -> Block:
        block = start | {name: joined([start.get(name) or "", *p]) for name, p in pieces.items()}
        arguments = block.pop("partial_json", None) or block.get("input")
        if block["type"] == "text":
            cited = {"citations": block["citations"]} if block.get("citations") else {}
            return Text(joined([block.get("text", "")]), self.native(cited))
        if block["type"] == "tool_use":
            return tool_call(block.get("id"), block["name"], arguments)
        if arguments:  # A tool that the server ran itself, to be replayed and never executed.
            block["input"] = tool_call("", "", arguments).arguments
        unsigned = block["type"] == "thinking" and not block.get("signature")
        text = joined([block.get("thinking") or ""])
        return Reasoning(text, None if unsigned else self.native(block))
