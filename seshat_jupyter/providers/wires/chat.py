"""Requests in the Chat Completions format, and the ways of the servers that speak it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import (
    Block,
    CallResult,
    Image,
    Reasoning,
    Text,
    ToolCall,
    ToolSchema,
)
from seshat_jupyter.core.model import Request
from seshat_jupyter.providers.encoded_messages import Encoded, Json, encode_json
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.providers.schemas import portable_schema
from seshat_jupyter.providers.wires.base import (
    SMALL_PARAMETERS,
    Facts,
    Wire,
    data_url,
    dig,
    only,
    optional_lookup,
    portable_id,
    portable_name,
    result_text,
)
from seshat_jupyter.providers.wires.chat_reader import ChatReader
from seshat_jupyter.providers.wires.reader import number

if TYPE_CHECKING:
    from seshat_jupyter.providers.transport import Transport

_MOST_AZURE_TOOLS = 128
# Google's documented stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatWire(Wire):
    path = "/chat/completions"
    usual_output = 16_000
    options: ClassVar[dict[str, str]] = {
        "stream_options": "stream_options|include_usage",
        "usual_limit_field": "max_completion_tokens",
        "default_effort": "reasoning_effort",
        "reasoning_text": r"messages.{0,80}reasoning|reasoning(_content)?\W.{0,40}unsupported",
        "cache_control": "cache_control",
    }

    async def discover(self, transport: "Transport", facts: Facts, *, window_known: bool) -> Facts:
        if window_known or self.endpoint.provider != "compat":
            return facts
        models = dig(await optional_lookup(transport, "/models", self.headers()), "data")
        models = models if isinstance(models, list) else []
        # llama.cpp serves its one model under any name.
        model = next((m for m in models if len(models) == 1 or dig(m, "id") == self._name), None)
        sizes = [dig(model, key) for key in ("max_model_len", "context_length", "context_window")]
        window = next(filter(None, map(number, [*sizes, dig(model, "meta", "n_ctx")])), None)
        small = 0 < number(dig(model, "meta", "n_params")) < SMALL_PARAMETERS
        return facts._replace(context_window=window or facts.context_window, small=small)

    def adapt(self, fault: Fault, request: Request, encoded: Encoded) -> bool:
        reasoned = "default_effort" not in self.rejected
        adapted = super().adapt(fault, request, encoded)
        if reasoned and "default_effort" in self.rejected:
            self.warnings.append(
                f"{self.endpoint.label} takes tools in Chat Completions only with reasoning off, "
                "so it is off, and answers may be weaker. The Responses API has no such limit."
            )
        elif not adapted and fault.is_rejection and fault.says("reasoning_effort"):
            self.rejected.discard("default_effort")
            raise ModelError(
                f"{self.endpoint.label} takes tools in Chat Completions neither with reasoning "
                "nor without. Use an address that has the Responses API, with the provider "
                "openai or azure, or pick another model with `%agent_model`."
            )
        return adapted

    def settings(self, request: Request) -> Json:
        provider = self.endpoint.provider
        settings: Json = {"model": self._name, "stream": True}
        if "stream_options" not in self.rejected:
            settings["stream_options"] = {"include_usage": True}
        if request.max_output_tokens:
            # OpenAI's own models refuse the old name, and many other servers ignore the new one.
            newer = (provider == "azure") != ("usual_limit_field" in self.rejected)
            settings["max_completion_tokens" if newer else "max_tokens"] = request.max_output_tokens
        if "default_effort" in self.rejected:
            settings["reasoning_effort"] = "none"
        if provider == "deepseek" and not request.thinks:
            settings["thinking"] = {"type": "disabled"}
        claude = provider == "openrouter" and self._name.startswith("anthropic/")
        if claude and request.thinks and "cache_control" not in self.rejected:
            settings["cache_control"] = {"type": "ephemeral"}
        return settings

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def listed_tools(self, request: Request, encoded: Encoded) -> tuple[ToolSchema, ...]:
        tools = super().listed_tools(request, encoded)
        if self.endpoint.provider == "azure" and len(tools) > _MOST_AZURE_TOOLS:
            raise ModelError(
                f"{self.endpoint.label} takes at most {_MOST_AZURE_TOOLS} tools, and this "
                f"conversation has {len(tools)}. Turn some off and start a new one."
            )
        return tools

    def tool(self, tool: ToolSchema) -> Json:
        return function_tool(tool)

    def user_turn(self, blocks: Sequence[Block]) -> list[Json]:
        messages: list[Json] = []
        content: list[Text | Image] = []
        for result in only(CallResult, blocks):
            call_id = portable_id(result.call_id)
            messages.append(
                {"role": "tool", "tool_call_id": call_id, "content": result_text(result)}
            )
            if result.images:  # A tool message holds only text.
                content += [Text(f"Images from the result of {call_id}:"), *result.images]
        content += [block for block in blocks if isinstance(block, Text | Image)]
        if only(Image, content):
            messages.append({"role": "user", "content": [_part(block) for block in content]})
        elif content:
            messages.append({"role": "user", "content": plain_text(content)})
        return messages

    def assistant_turn(self, blocks: Sequence[Block]) -> list[Json]:
        text, calls = plain_text(blocks), [_call(call) for call in only(ToolCall, blocks)]
        if not text and not calls:
            return []
        message: Json = {"role": "assistant", "content": text or None}
        if calls:
            message["tool_calls"] = calls
            if self.endpoint.provider == "gemini":
                calls[0].setdefault("extra_content", _UNSIGNED)
        if self.endpoint.provider == "deepseek":
            message["reasoning_content"] = ""
        for reasoning in only(Reasoning, blocks):
            data = reasoning.native.data if reasoning.native else {}
            if "details" in data:
                message["reasoning_details"] = data["details"]
            elif "field" in data and "reasoning_text" not in self.rejected:
                message[data["field"]] = reasoning.text
        return [message]

    def reader(self, emit: Emit) -> ChatReader:
        reports_cost = self.endpoint.provider == "openrouter"
        return ChatReader(self.endpoint.label, emit, reports_cost=reports_cost)

    @property
    def _name(self) -> str:
        return self.endpoint.name


def function_tool(tool: ToolSchema) -> Json:
    function = {"name": tool.name, "description": tool.description}
    parameters = portable_schema(tool.parameters)
    return {"type": "function", "function": function | {"parameters": parameters}}


def plain_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(block.text for block in only(Text, blocks))


def _part(block: Text | Image) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}


def _call(call: ToolCall) -> Json:
    function = {"name": portable_name(call.name), "arguments": encode_json(call.arguments).decode()}
    encoded = {"id": portable_id(call.id), "type": "function", "function": function}
    extra = call.native.data.get("extra_content") if call.native else None
    return encoded | {"extra_content": extra} if extra else encoded
