"""The kinds of model that can go on from a cursor: chat, fill-in-the-middle, and embedded."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Event, Retrying, TextChunk
from seshat_jupyter.core.messages import Message, Text, Usage
from seshat_jupyter.core.model import ModelInfo, Price, Request
from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.providers.billing import may_be_billed
from seshat_jupyter.providers.faults import Fault, cause, fault_from_body
from seshat_jupyter.providers.framing import DONE, Framer
from seshat_jupyter.providers.wires.base import dig
from seshat_jupyter.providers.wires.reader import number
from seshat_jupyter.runtime.state.models import ModelChoice, ModelPool
from seshat_jupyter.runtime.suggestions.choice import CHECK_FILLING, FILLING, filling_endpoint
from seshat_jupyter.runtime.suggestions.excerpt import Excerpt
from seshat_jupyter.runtime.suggestions.shaping import CURSOR, continuation, lead_in

if TYPE_CHECKING:
    from seshat_jupyter.providers.local.server import Server

MOST_TOKENS = 256
_FEW_TOKENS = 48
_EMBEDDED_WINDOW = 8_192
_LAST_WORD = re.compile(r" ?(?:\w{1,40}|[^\w\s]{1,4})?\Z")

SYSTEM = f"""You complete code in a Jupyter notebook, at {CURSOR}.
Reply with one code block and nothing else. Begin it with the text that you are given, unchanged. \
Then finish that line, and go on for a few lines only if they are plainly needed.
Use the variables, columns and tables that are listed. Never invent a name."""
_MASKED = "Literals are shown as `...`. Stop where you would need one that you cannot know."


Hear = Callable[[str], None]
Charge = Callable[[Usage], None]
Post = Callable[[bytes, Callable[[bytes], bool]], Awaitable[None]]


class Writer(Protocol):
    async def prepare(self) -> ModelInfo: ...

    async def write(self, excerpt: Excerpt, most: int, hear: Hear, charge: Charge) -> str:
        """Return what follows the cursor. `hear` gets all of it so far, whenever it grows."""

    async def aclose(self) -> None: ...


def writer_for(choice: ModelChoice) -> Writer:
    if choice.provider == "local":
        return _Embedded(choice.name)
    return _Filler(choice) if choice.provider == FILLING else _Chatter(choice)


def question(excerpt: Excerpt) -> str:
    parts = [
        excerpt.kernel and f"In the kernel:\n{excerpt.kernel}",
        excerpt.above and f"Earlier cells:\n```python\n{excerpt.above}\n```",
        f"This cell:\n```python\n{excerpt.before}{CURSOR}{excerpt.after}\n```",
        _MASKED * excerpt.is_masked,
        f"Begin your code block with:\n{lead_in(excerpt.before)}",
    ]
    return "\n\n".join(filter(None, parts))


class _Chatter:
    def __init__(self, choice: ModelChoice) -> None:
        # Not the session's pool: a turn must find its connection and its caches as it left them.
        self._pool = ModelPool()
        self._provider = self._pool.get(choice)
        self._label = choice.label

    async def prepare(self) -> ModelInfo:
        async def decline(question: str) -> bool:
            return False

        return await self._provider.prepare(lambda event: None, decline)

    async def write(self, excerpt: Excerpt, most: int, hear: Hear, charge: Charge) -> str:
        chunks: list[str] = []

        def follow(event: Event) -> None:
            if isinstance(event, Retrying):  # By then, the person has typed on.
                raise ModelError(event.reason)
            if isinstance(event, TextChunk):
                chunks.append(event.text)
                hear(continuation("".join(chunks), excerpt.before, is_whole=False))

        asked = [Message("user", (Text(question(excerpt)),))]
        request = Request(SYSTEM, asked, max_output_tokens=most, on_lost=charge, thinks=False)
        reply = await self._provider.complete(request, follow)
        charge(reply.usage)
        if reply.finish == "max_tokens" and not reply.message.text.strip():
            raise ModelError(
                f"{self._label} was still thinking after {most} tokens. "
                "Set completion_model to one that answers at once."
            )
        return continuation(reply.message.text, excerpt.before, is_whole=True)

    async def aclose(self) -> None:
        await self._pool.aclose()


class _Filler:
    """An OpenAI-style /completions endpoint."""

    def __init__(self, choice: ModelChoice) -> None:
        from seshat_jupyter.providers.transport import Transport

        self._endpoint = filling_endpoint(choice.name, choice.base_url, choice.api_key)
        self._transport = Transport(self._endpoint)

    async def prepare(self) -> ModelInfo:
        return ModelInfo(self._endpoint.label, 0, MOST_TOKENS)

    async def write(self, excerpt: Excerpt, most: int, hear: Hear, charge: Charge) -> str:
        key = self._endpoint.key
        headers = {"authorization": f"Bearer {key}"} if key else {}
        body = _raw_request(self._endpoint.name, excerpt, most) | {"suffix": excerpt.after}
        try:
            post = partial(self._transport.stream, "/completions", headers)
            return await _go_on(post, body, hear, charge)
        except Fault as fault:
            raise ModelError(f"{cause(fault, self._endpoint)} {CHECK_FILLING}") from None

    async def aclose(self) -> None:
        await self._transport.aclose()


class _Embedded:
    """Asked in a chat, so small a model only repeats the question. It can go on from plain text."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._server: Server | None = None

    async def prepare(self) -> ModelInfo:
        from seshat_jupyter.providers.local import catalogue
        from seshat_jupyter.providers.local.server import Server

        if not (self._server and self._server.child.running):
            await self.aclose()
            catalogue.require_packages()
            if (path := catalogue.installed(self._name)) is None:
                command = f"seshat download {self._name}".strip()
                raise ModelError(f"The embedded model is not downloaded. Run: {command}")
            self._server = await Server.start(path, _EMBEDDED_WINDOW, name=self._name)
        return ModelInfo(self._server.label, _EMBEDDED_WINDOW, MOST_TOKENS, Price(0, 0, 0, 0))

    async def write(self, excerpt: Excerpt, most: int, hear: Hear, charge: Charge) -> str:
        from seshat_jupyter.providers.local.server import headers

        server = self._server
        assert server
        # The cursor may split a token, so the model is made to write the last word again.
        word = next(_LAST_WORD.finditer(excerpt.before))[0]
        before = excerpt.before.removesuffix(word)
        body = _raw_request(server.label, replace(excerpt, before=before), min(most, _FEW_TOKENS))
        body["grammar"] = f"root ::= {json.dumps(word, ensure_ascii=False)} .*"
        body["stop"] = ["\n"]
        try:
            written = await _go_on(
                partial(server.transport.stream, "/v1/completions", headers(server.endpoint)),
                body,
                lambda text: hear(text[len(word) :]),
                lambda usage: charge(replace(usage, cost=0.0)),
            )
        except Fault as fault:
            raise ModelError(cause(fault, server.endpoint)) from None
        return written[len(word) :]

    async def aclose(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()


def _raw_request(model: str, excerpt: Excerpt, most: int) -> dict[str, Any]:
    known = "\n".join(f"# {line}" for line in excerpt.kernel.splitlines())
    prompt = "\n\n".join(filter(None, [known, excerpt.above, excerpt.before]))
    sampling = {"max_tokens": most, "temperature": 0, "stop": ["\n\n"]}
    return {"model": model, "prompt": prompt, "stream": True, **sampling}


async def _go_on(post: Post, body: dict[str, Any], hear: Hear, charge: Charge) -> str:
    framer, written, counts, is_billed = Framer(), "", None, True

    def read(event: Any) -> None:
        nonlocal written, counts
        if dig(event, "error"):
            raise fault_from_body(json.dumps(event).encode(), 200)
        counts, choices = dig(event, "usage") or counts, dig(event, "choices")
        if choices and isinstance(choices, list) and (text := dig(choices[0], "text")):
            written += str(text)
            hear(written)

    def take(chunk: bytes) -> bool:
        for event in framer.feed(chunk):
            if event is DONE:
                return True
            read(event)
        return False

    try:
        await post(json.dumps(body).encode(), take)
        for event in framer.close():
            read(event)
    except Fault as fault:
        is_billed = may_be_billed(fault)
        raise
    finally:
        sent = estimate_tokens(body["prompt"] + body.get("suffix", ""))
        made = number(dig(counts, "completion_tokens")) or estimate_tokens(written)
        if is_billed:
            charge(Usage(number(dig(counts, "prompt_tokens")) or sent, made, cost=None))
    return written
