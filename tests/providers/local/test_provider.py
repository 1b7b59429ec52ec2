import asyncio
import json
import os
import shutil
import subprocess
import sys

import httpx
import pytest
from support.models import model_path
from support.processes import programs

from seshat_jupyter.core.errors import ContextOverflowError, ModelError
from seshat_jupyter.core.events import Notice, TextChunk
from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall
from seshat_jupyter.core.model import ModelInfo, Price, Request
from seshat_jupyter.providers import create_provider
from seshat_jupyter.providers.local.catalogue import MODELS


class Chat:
    """A provider on a loop of its own, and the events that it emitted."""

    def __init__(self, runner, model, **options):
        self.run = runner.run
        self.events = []
        self.provider = create_provider(f"local:{model}", **options)
        before = programs()
        self.info = self.run(self.provider.prepare(self.events.append, None))
        (self.process,) = programs() - before

    def ask(self, *messages, emit=None, **options):
        messages = [user(m) if isinstance(m, str) else m for m in messages]
        request = Request("Be brief.", messages, **options)
        return self.run(self.provider.complete(request, emit or self.events.append))

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]


def user(text):
    return Message("user", (Text(text),))


@pytest.fixture
def start():
    def start(model, **options):
        chats.append(Chat(runner, model, **options))
        return chats[-1]

    chats = []
    with asyncio.Runner() as runner:
        yield start
        for chat in chats:
            runner.run(chat.provider.aclose())
            assert not chat.process.is_running()


def test_looking_for_a_model_imports_nothing_heavy():
    code = (
        "import sys; from seshat_jupyter.providers import local;"
        "local.installed(); local.missing_packages(); local.LocalProvider();"
        "print({'httpx', 'httpcore', 'numpy', 'gguf', 'xllamacpp', 'filelock'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_any_gguf_file_answers_and_cannot_run_on(start, tiny_model, monkeypatch, hub):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")
    chat = start(tiny_model, context_window=512)
    assert chat.info == ModelInfo(
        "local:tiny.gguf", 512, 128, Price(0, 0, 0, 0), False, small=True, calls_tools=False
    )
    reply = chat.ask("Hello", max_output_tokens=10_000)
    assert (reply.finish, reply.usage.output_tokens, reply.usage.cost) == ("max_tokens", 128, 0)
    assert "".join(e.text for e in chat.events if isinstance(e, TextChunk)) == reply.message.text
    assert hub.requests == []

    with pytest.raises(ContextOverflowError, match=r"too long for local:tiny\.gguf"):
        chat.ask("word " * 500)


@pytest.mark.parametrize(("name", "gap"), [("qwen3-4b", "\n"), ("smollm3-3b", "")])
def test_a_model_that_could_think_or_call_tools_does_neither(start, tiny_model, name, gap):
    MODELS[name].path.parent.mkdir(parents=True)
    shutil.copy(tiny_model, MODELS[name].path)
    chat = start(name, context_window=512)
    assert not chat.info.calls_tools
    endpoint = chat.provider._server.endpoint
    roles = ("system", "user", "assistant", "user")
    shown = httpx.post(
        f"http://{endpoint.url.netloc}/apply-template",
        json={"messages": [{"role": role, "content": role[0]} for role in roles]},
        headers={"authorization": f"Bearer {endpoint.key}"},
    )
    turn = f"<|im_start|>user\nu<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n{gap}"
    assert shown.json()["prompt"] == f"<|im_start|>system\ns<|im_end|>\n{turn}a<|im_end|>\n{turn}"


def test_each_line_of_examples_is_read_once(start, tiny_model):
    first, second = (
        Message("user", (Text("Variables:", None, True, lines), Text("Question: Reply as: <a>")))
        for lines in ("x: 'old'", "x: 'old'\ny: 'new'")
    )
    sent = []
    answer = Message("assistant", (Text("Yes."),))
    start(tiny_model).ask(first, answer, second, max_output_tokens=1, on_send=sent.append)
    texts = [message["content"] for message in json.loads(sent[0])["messages"][1:]]
    assert [("'old'" in text, "'new'" in text) for text in texts[::2]] == [(1, 0), (0, 1)]


def test_weakness_is_mentioned_once_per_home(start, tiny_model):
    (notice,) = start(tiny_model).notices
    assert "weak" in notice
    assert "%agent_model" in notice
    assert start(tiny_model).notices == []


def test_a_window_beyond_the_models_own_is_not_promised(start, tiny_model):
    chat = start(tiny_model, context_window=4096)
    assert chat.info.context_window == 2048
    assert "at most 2,048 tokens" in chat.notices[0]


def test_a_crashed_server_is_started_again(start, tiny_model, monkeypatch, tmp_path):
    monkeypatch.chdir(tiny_model.parent)
    chat = start(tiny_model.name)
    monkeypatch.chdir(tmp_path)

    async def crash_during_request():
        chat.process.suspend()
        task = asyncio.create_task(chat.provider.complete(Request("", [user("Hi")]), print))
        await asyncio.sleep(0.05)
        chat.process.kill()
        await task

    with pytest.raises(ModelError, match="crashed") as raised:
        chat.run(crash_during_request())
    assert os.name != "posix" or "memory" in str(raised.value)
    assert chat.ask("Hello", max_output_tokens=3).usage.output_tokens == 3
    assert "started again" in chat.notices[-1]


@pytest.mark.model
def test_a_reply_ends_with_its_fence_and_the_next_step_hits_the_cache(start):
    chat = start(model_path("smollm2-360m"))
    assert not chat.info.calls_tools
    question = "Write one line of Python that prints 6 * 7, in a code block, then explain it."
    first = chat.ask(question, max_output_tokens=200)
    assert first.finish == "end_turn"
    assert first.message.text.count("```") == 2
    assert first.message.text.rstrip().endswith("\n```")

    code = first.message.text.split("```")[1].partition("\n")[2]
    call = Message("assistant", (ToolCall("1", "run_python", {"code": code}),))
    result = Message("user", (CallResult("1", "42\n"),))
    second = chat.ask(question, call, result, max_output_tokens=4)
    assert second.usage.cache_read_tokens >= first.usage.input_tokens


@pytest.mark.model
def test_cancelling_frees_the_server_from_a_long_prompt(start):
    chat = start(model_path("smollm2-360m"))

    def processor_time(action):
        before = sum(chat.process.cpu_times()[:2])
        action()
        return sum(chat.process.cpu_times()[:2]) - before

    async def cancel_while_reading():
        request = Request("", [user("one two three " * 2500)])
        task = asyncio.create_task(chat.provider.complete(request, print))
        await asyncio.sleep(0.3)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    def cancel_then_ask():
        chat.run(cancel_while_reading())
        assert chat.ask("Hello", max_output_tokens=1).usage.output_tokens == 1

    # The cancelled prompt has 7,500 tokens, fifty times as many as this one.
    short = processor_time(lambda: chat.ask("red blue green " * 50, max_output_tokens=1))
    assert processor_time(cancel_then_ask) < 25 * short
