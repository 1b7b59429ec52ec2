"""The three wire formats, against llama.cpp's own implementation of each."""

import asyncio

import pytest
from support.models import model_path

from seshat_jupyter.core.errors import ContextOverflowError, ModelError
from seshat_jupyter.core.events import TextChunk
from seshat_jupyter.core.messages import CallResult, Message, Text, ToolSchema
from seshat_jupyter.core.model import Request
from seshat_jupyter.providers import create_provider
from seshat_jupyter.providers.local import chat
from seshat_jupyter.providers.local.server import Server

pytestmark = pytest.mark.model

# SmolLM2's own template has no tools. This one adds them, with an example that the model needs.
TEMPLATE = r"""
{%- if tools -%}
{{- '<|im_start|>system\nYou can call these functions:\n<tools>' -}}
{%- for tool in tools -%}{{- tool.function | tojson -}}{%- endfor -%}
{{- '</tools>\nTo call one, reply only with:\n<tool_call>\n' -}}
{{- '{"name": "function name", "arguments": {"argument": "value"}}\n</tool_call><|im_end|>\n' -}}
{{- '<|im_start|>user\nRun the Python code print(1)<|im_end|>\n<|im_start|>assistant\n' -}}
{{- '<tool_call>\n{"name": "run_python", "arguments": {"code": "print(1)"}}\n</tool_call>' -}}
{{- '<|im_end|>\n<|im_start|>user\nIt printed: 1\nWhat did it print?<|im_end|>\n' -}}
{{- '<|im_start|>assistant\nIt printed 1.<|im_end|>\n' -}}
{%- endif -%}
{%- for message in messages -%}
  {%- if message.role == 'tool' -%}
    {{- '<|im_start|>user\nIt printed: ' + message.content + '\nWhat did it print?' -}}
  {%- else -%}
    {{- '<|im_start|>' + message.role + '\n' + (message.content or '') -}}
  {%- endif -%}
  {%- for call in message.tool_calls or [] -%}
    {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' -}}
    {{- call.function.arguments | tojson -}}{{- '}\n</tool_call>' -}}
  {%- endfor -%}
  {{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\n' -}}{%- endif -%}
"""
RUN_PYTHON = ToolSchema(
    "run_python",
    "Run Python code.",
    {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
)
HOSTED = ["compat", "openai", "anthropic"]


@pytest.fixture(scope="module")
def server():
    server = asyncio.run(Server.start(model_path("smollm2-360m"), 1024, template=TEMPLATE))
    assert server.calls_tools
    yield server
    asyncio.run(server.stop())


def ask(server, wire, messages, *, tools=(), key=None):
    """Return the reply and the chunks that were streamed. "local" is the embedded model's way."""

    async def hosted():
        provider = create_provider(
            f"{wire}:x",
            base_url=f"{server.endpoint.address}/v1",
            api_key=key or server.endpoint.key,
            context_window=1024,
        )
        try:
            await provider.prepare(events.append, None)
            return await provider.complete(request, events.append)
        finally:
            await provider.aclose()

    events = []
    request = Request("", messages, tools, max_output_tokens=60 if tools else 16)
    reply = asyncio.run(
        chat.complete(server, request, events.append) if wire == "local" else hosted()
    )
    return reply, [event.text for event in events if isinstance(event, TextChunk)]


def user(text):
    return Message("user", (Text(text),))


@pytest.mark.parametrize("wire", [*HOSTED, "local"])
def test_text_streams_and_tokens_are_counted(server, wire):
    question = [user("What is the capital of France?")]
    reply, chunks = ask(server, wire, question)
    assert "Paris" in reply.message.text
    assert len(chunks) > 1
    assert "".join(chunks) == reply.message.text
    assert reply.usage.input_tokens == 16
    assert len(chunks) <= reply.usage.output_tokens <= 16

    again, _ = ask(server, wire, question)
    assert (again.usage.input_tokens, again.usage.cache_read_tokens) == (16, 15)


@pytest.mark.parametrize("wire", [*HOSTED, "local"])
def test_a_tool_is_called_and_its_result_is_read(server, wire):
    history = [user("Run the Python code print(x)")]
    reply, _ = ask(server, wire, history, tools=(RUN_PYTHON,))
    assert reply.finish == "tool_use"
    (call,) = reply.message.calls
    assert (call.name, call.arguments) == ("run_python", {"code": "print(x)"})

    history += [reply.message, Message("user", (CallResult(call.id, "7391"),))]
    answer, _ = ask(server, wire, history, tools=(RUN_PYTHON,))
    assert answer.finish == "end_turn"
    assert "7391" in answer.message.text


@pytest.mark.parametrize("wire", [*HOSTED, "local"])
def test_overflow_has_its_own_error(server, wire):
    with pytest.raises(ContextOverflowError):
        ask(server, wire, [user("word " * 2000)])


@pytest.mark.parametrize("wire", HOSTED)
def test_a_wrong_key_is_named_as_the_cause(server, wire):
    with pytest.raises(ModelError, match="rejected the API key"):
        ask(server, wire, [user("Hello")], key="not-the-key")
