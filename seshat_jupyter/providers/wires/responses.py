"""OpenAI's Responses API, used without state on the server."""

from collections.abc import Sequence
from typing import ClassVar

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
from seshat_jupyter.providers.encoded_messages import Json, encode_json
from seshat_jupyter.providers.faults import Fault, fault_from_json
from seshat_jupyter.providers.schemas import portable_schema
from seshat_jupyter.providers.wires.base import (
    Wire,
    data_url,
    only,
    portable_id,
    portable_name,
    result_text,
)
from seshat_jupyter.providers.wires.reader import Reader, joined, number, tool_call


class ResponsesWire(Wire):
    path = "/responses"
    messages_field = "input"
    adds_tools_in_place = True
    options: ClassVar[dict[str, str]] = {
        "no_effort": r"reasoning\.effort|unsupported value.{0,4}none",
        "summary": r"reasoning\.summary|reasoning summar|parameter.{0,6}reasoning",
        "include": r"encrypted content is not supported|^include\b| include$|.include.[:.]",
        "cache_key": "prompt_cache_key",
    }

    def settings(self, request: Request) -> Json:
        settings: Json = {"model": self.endpoint.name, "stream": True, "store": False}
        if request.system:
            settings["instructions"] = request.system
        if request.max_output_tokens:
            settings["max_output_tokens"] = max(16, request.max_output_tokens)
        if request.cache_key and "cache_key" not in self.rejected:
            settings["prompt_cache_key"] = request.cache_key[:64]
        if not request.thinks:
            settings |= {} if "no_effort" in self.rejected else {"reasoning": {"effort": "none"}}
        elif "summary" not in self.rejected:
            settings["reasoning"] = {"summary": "auto"}
        if "include" not in self.rejected:
            settings["include"] = ["reasoning.encrypted_content"]
        return settings

    def tool(self, tool: ToolSchema) -> Json:
        named = {"type": "function", "name": tool.name, "description": tool.description}
        # In strict mode the model fills in every optional parameter.
        return {**named, "parameters": portable_schema(tool.parameters), "strict": False}

    def tool_addition(self, tools: list[Json]) -> Json:
        return {"type": "additional_tools", "role": "developer", "tools": tools}

    def user_turn(self, blocks: Sequence[Block]) -> list[Json]:
        items = [_output(result) for result in only(CallResult, blocks)]
        if content := [_part(block) for block in blocks if isinstance(block, Text | Image)]:
            items.append({"type": "message", "role": "user", "content": content})
        return items

    def assistant_turn(self, blocks: Sequence[Block]) -> list[Json]:
        items = [_item(block) for block in blocks if isinstance(block, Text | Reasoning | ToolCall)]
        # An Azure deployment may have reasoned earlier in Chat Completions, which has no items.
        items = [item for item in items if "type" in item]
        # The API refuses reasoning that led to nothing.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        if not any(item.get("type") == "reasoning" for item in items):
            # An id ties an item to its reasoning, which the API would then miss.
            return [{key: value for key, value in item.items() if key != "id"} for item in items]
        return items

    def reader(self, emit: Emit) -> Reader:
        return ResponsesReader(self.endpoint.label, emit)


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    return {"type": "input_image", "image_url": data_url(block), "detail": "auto"}


def _output(result: CallResult) -> Json:
    text = result_text(result)
    output = [_part(Text(text)), *map(_part, result.images)] if result.images else text
    return {
        "type": "function_call_output",
        "call_id": portable_id(result.call_id),
        "output": output,
    }


def _item(block: Text | Reasoning | ToolCall) -> Json:
    kept = block.native.data if block.native else {}
    if isinstance(block, Text):
        content = [{"type": "output_text", "text": block.text, "annotations": []}]
        return {"type": "message", "role": "assistant", "content": content} | kept
    if isinstance(block, ToolCall):
        named = {"call_id": portable_id(block.id), "name": portable_name(block.name)}
        arguments = encode_json(block.arguments).decode()
        return {"type": "function_call", **named, "arguments": arguments} | kept
    return kept


class ResponsesReader(Reader):
    """Deltas are only shown. The reply is made of finished items, which every server sends."""

    def __init__(self, origin: str, emit: Emit) -> None:
        super().__init__(origin, emit)
        self._items: list[Json] = []
        self._unfinished: list[str] = []

    def read(self, event: Json) -> None:
        kind = event.get("type")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self._unfinished.append(self.show_text(event["delta"]))
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self.show_reasoning(event["delta"])
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self.show_reasoning("\n\n")
        elif kind == "response.function_call_arguments.delta":
            self.streamed_characters += len(event.get("delta") or "")
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
            if event["item"]["type"] == "message":
                self._unfinished.clear()
        elif kind in ("response.completed", "response.incomplete"):
            self._read_ending(event["response"])
        elif kind == "response.failed":
            raise fault_from_json(event["response"].get("error") or "the response failed")
        elif kind == "error":
            raise fault_from_json(event)

    def blocks(self) -> list[Block]:
        blocks = [self._block(item) for item in self._items]
        return [*blocks, Text(joined(self._unfinished))] if self._unfinished else blocks

    def _read_ending(self, response: Json) -> None:
        if len(output := response.get("output") or []) > len(self._items):
            self._items = list(output)
            if any(item["type"] == "message" for item in output):
                self._unfinished.clear()
        if response.get("status") == "incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            if reason not in ("max_output_tokens", "content_filter", None):
                raise Fault("cut", str(reason))
            self.finish = "refusal" if reason == "content_filter" else "max_tokens"
        elif response.get("error"):
            raise fault_from_json(response)
        else:
            self.read_finish(response.get("status"))
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.usage = Usage(
            number(usage.get("input_tokens")),
            number(usage.get("output_tokens")),
            number(details.get("cached_tokens")),
            number(details.get("cache_write_tokens")),
        )
        self.ended = True

    def _block(self, item: Json) -> Block:
        kept = self.native(
            {key: item[key] for key in ("id", "phase", "namespace") if item.get(key)}
        )
        parts = item.get("content") or ()
        if item["type"] == "function_call":
            return tool_call(item.get("call_id"), item["name"], item.get("arguments"), kept)
        if item["type"] == "message":
            if any(part.get("refusal") for part in parts):
                self.finish = "refusal"
            return Text(joined([p.get("text") or p.get("refusal") or "" for p in parts]), kept)
        if item["type"] != "reasoning":
            return Reasoning("", self.native(item))
        text = joined(["\n\n".join(part["text"] for part in item.get("summary") or parts)])
        # The server stores nothing, so it cannot look up reasoning that came without its content.
        return Reasoning(text, self.native(item) if item.get("encrypted_content") else None)
