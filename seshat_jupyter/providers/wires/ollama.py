"""Ollama's own API. Its Chat Completions endpoint drops old messages without saying so."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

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
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.wires.base import (
    SMALL_PARAMETERS,
    Facts,
    Wire,
    dig,
    only,
    result_text,
)
from seshat_jupyter.providers.wires.chat import function_tool, plain_text
from seshat_jupyter.providers.wires.reader import Reader, joined, number, tool_call

if TYPE_CHECKING:
    from seshat_jupyter.providers.transport import Transport


class OllamaWire(Wire):
    path = "/api/chat"
    usual_output = 8_000

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._tool_names: dict[str, str] = {}

    async def discover(self, transport: "Transport", facts: Facts, *, window_known: bool) -> Facts:
        name = self.endpoint.name
        shown = await transport.look_up("/api/show", self.headers(), encode_json({"model": name}))
        info, able = dig(shown, "model_info"), dig(shown, "capabilities")
        info = info if isinstance(info, dict) else {}
        able = able if isinstance(able, list) else ["tools"]
        trained = max((number(info[k]) for k in info if k.endswith(".context_length")), default=0)
        # The whole trained context would often need more memory than the computer has.
        window = facts.context_window if window_known else _chosen_window(shown)
        window = window or facts.context_window
        in_cloud = bool(dig(shown, "remote_host")) or name.endswith((":cloud", "-cloud"))
        return Facts(
            min(window, trained or window),
            sees_images="vision" in able,
            small=0 < _parameter_count(shown) < SMALL_PARAMETERS,
            calls_tools="tools" in able,
            free=self.endpoint.is_local and not in_cloud,
        )

    def settings(self, request: Request) -> Json:
        # Without a limit, a small model that repeats itself runs until the context is full.
        limit = request.max_output_tokens or self.max_output_tokens
        options = {"num_ctx": self.facts.context_window, "num_predict": limit}
        whole_context = {"truncate": False, "shift": False}
        settings = {"model": self.endpoint.name, "stream": True, "options": options}
        return settings | whole_context | ({} if request.thinks else {"think": False})

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def tool(self, tool: ToolSchema) -> Json:
        return function_tool(tool)

    def user_turn(self, blocks: Sequence[Block]) -> list[Json]:
        messages: list[Json] = []
        content: list[Block] = []
        for result in only(CallResult, blocks):
            name, text = self._tool_names.get(result.call_id, "the tool"), result_text(result)
            if self.facts.calls_tools:
                named = {"tool_name": name, "tool_call_id": result.call_id}
                messages.append({"role": "tool", "content": text, **named})
            else:
                content.append(Text(f"Result of {name}:\n{text}"))
            if result.images:
                content += [Text(f"Images from the result of {name}:"), *result.images]
        content += [block for block in blocks if isinstance(block, Text | Image)]
        if content:
            messages.append({"role": "user", "content": plain_text(content)})
            if images := only(Image, content):
                messages[-1]["images"] = [image.data for image in images]
        return messages

    def assistant_turn(self, blocks: Sequence[Block]) -> list[Json]:
        calls = only(ToolCall, blocks)
        self._tool_names |= {call.id: call.name for call in calls}
        message: Json = {"role": "assistant", "content": plain_text(blocks)}
        if not self.facts.calls_tools:
            # Such a model's template would leave calls and results out of the prompt.
            message["content"] = plain_text([*blocks, *_unwritten(calls, message["content"])])
        elif calls:
            message["tool_calls"] = [
                {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
                for call in calls
            ]
        if thinking := "".join(block.text for block in only(Reasoning, blocks)):
            message["thinking"] = thinking
        return [message] if message["content"] or calls else []

    def reader(self, emit: Emit) -> Reader:
        return OllamaReader(self.endpoint.label, emit)


def _unwritten(calls: list[ToolCall], text: str) -> list[Text]:
    """Return, as text, the calls that `text` does not already hold as a code fence."""
    written = []
    for call in calls:
        code = call.arguments.get("code")
        if not isinstance(code, str):
            written.append(Text(f"{call.name}({encode_json(call.arguments).decode()})"))
        elif code.strip() not in text:
            written.append(Text(f"```python\n{code}\n```"))
    return written


def _chosen_window(shown: Any) -> int:
    """Return the context size that the person set for this model or for Ollama, or 0."""
    in_model = re.search(r"^num_ctx\s+(\d{1,9})", str(dig(shown, "parameters")), re.MULTILINE)
    chosen = in_model or re.fullmatch(r"(\d{1,9})", os.environ.get("OLLAMA_CONTEXT_LENGTH", ""))
    return int(chosen[1]) if chosen else 0


def _parameter_count(shown: Any) -> float:
    size = re.fullmatch(r"(\d+\.?\d*)([MBT])", str(dig(shown, "details", "parameter_size")))
    rounded = float(size[1]) * {"M": 1e6, "B": 1e9, "T": 1e12}[size[2]] if size else 0
    return number(dig(shown, "model_info", "general.parameter_count")) or rounded


class OllamaReader(Reader):
    json_lines = True

    def __init__(self, origin: str, emit: Emit) -> None:
        super().__init__(origin, emit)
        self._thinking: list[str] = []
        self._text: list[str] = []
        self._calls: list[Block] = []

    def read(self, event: Json) -> None:
        message = event.get("message") or {}
        if text := message.get("thinking"):
            self._thinking.append(self.show_reasoning(text))
        if text := message.get("content"):
            self._text.append(self.show_text(text))
        for call in message.get("tool_calls") or ():
            function = call["function"]
            self._calls.append(
                tool_call(call.get("id"), function["name"], function.get("arguments"))
            )
        if event.get("done"):
            self.ended = True
            self.read_finish(event.get("done_reason"))
            counts = event.get("prompt_eval_count"), event.get("eval_count")
            self.usage = Usage(number(counts[0]), number(counts[1]))

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if self._thinking:
            blocks.append(Reasoning(joined(self._thinking), self.native({"field": "thinking"})))
        if self._text:
            blocks.append(Text(joined(self._text)))
        return blocks + self._calls
