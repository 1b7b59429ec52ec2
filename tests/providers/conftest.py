import asyncio
import contextlib

import pytest

from seshat_jupyter.core.messages import CallResult, Message, Text, ToolSchema
from seshat_jupyter.core.model import Request
from seshat_jupyter.providers import create_provider, faults
from seshat_jupyter.testing import ScriptedModel

RUN_PYTHON = ToolSchema(
    "run_python", "Run code.", {"type": "object", "properties": {"code": {"type": "string"}}}
)


class Talk:
    """A conversation with one provider, whose server is a `ScriptedModel`."""

    def __init__(self, runner, server, provider):
        self.run = runner.run
        self.server = server
        self.provider = provider
        self.events = []
        self.messages = []
        self.system = "Be brief."
        self.tools = (RUN_PYTHON,)

    def prepare(self):
        return self.run(self.provider.prepare(self.events.append, None))

    def request(self, **settings):
        return Request(self.system, tuple(self.messages), self.tools, **settings)

    def say(self, *blocks, **settings):
        """Send `blocks`, after a result for each call that they leave unanswered."""
        blocks = [Text(block) if isinstance(block, str) else block for block in blocks]
        answered = {block.call_id for block in blocks if isinstance(block, CallResult)}
        calls = self.messages[-1].calls if self.messages else []
        results = [CallResult(call.id, "ok") for call in calls if call.id not in answered]
        self.messages.append(Message("user", (*results, *blocks)))
        self.prepare()
        reply = self.run(self.provider.complete(self.request(**settings), self.events.append))
        self.messages.append(reply.message)
        return reply

    @property
    def sent(self):
        return self.server.requests[-1].body

    def emitted(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
def talk(monkeypatch):
    """Return `start(model, *script, **provider_options)`. Backoff takes a millisecond."""
    monkeypatch.setattr(faults, "FIRST_DELAY", 0.001)
    with asyncio.Runner() as runner, contextlib.ExitStack() as stack:

        def start(model, *script, server=None, **options):
            server = server or stack.enter_context(ScriptedModel())
            server.add(*script)
            options = {"base_url": server.base_url, "api_key": server.api_key} | options
            provider = create_provider(model if ":" in model else f"{model}:scripted", **options)
            stack.callback(lambda: runner.run(provider.aclose()))
            return Talk(runner, server, provider)

        yield start


@pytest.fixture(params=["anthropic", "openai", "compat", "ollama"])
def wire(request):
    """A provider for each wire format."""
    return request.param
