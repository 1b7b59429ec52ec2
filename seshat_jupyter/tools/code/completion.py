"""Fill-in-the-middle completion, on an OpenAI-style /completions endpoint."""

import asyncio
import json

from seshat_jupyter.core.errors import ConfigError, FileError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault, cause, fault_from_body
from seshat_jupyter.providers.transport import Transport
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.loop.tool_requests import within_caps
from seshat_jupyter.runtime.suggestions.choice import CHECK_FILLING, filling_endpoint
from seshat_jupyter.runtime.tool_context import ToolContext

BEFORE, AFTER, MOST_TOKENS = 24_000, 8_000, 4_096
_MOST_INPUT = _MOST_REPLY = 1_000_000


def _endpoint(settings: Settings) -> Endpoint:
    name, address = settings.completion_model or "", settings.completion_base_url
    try:
        return filling_endpoint(name, address, settings.completion_api_key)
    except ConfigError as error:
        raise FileError(str(error)) from None


async def complete(context: ToolContext, prompt: str, suffix: str, max_tokens: int) -> ToolResult:
    privacy = context.privacy
    if privacy.schema_only:
        raise FileError(
            "Under schema privacy no code goes to the completion model, since it may hold values "
            "from the user's files. Write the code yourself."
        )
    if not (prompt + suffix).strip():
        raise FileError("prompt is empty. Give the code before the cursor.")
    if not 1 <= max_tokens <= MOST_TOKENS or len(prompt) + len(suffix) > _MOST_INPUT:
        raise FileError(
            f"The limits are 1 to {MOST_TOKENS:,} for max_tokens, and {_MOST_INPUT:,} characters."
        )
    endpoint = _endpoint(context.settings)
    # Redacted before it is cut, or half a secret would get through.
    before, after = await asyncio.to_thread(
        lambda: (privacy.redact(prompt), privacy.redact(suffix))
    )
    request = {"model": endpoint.name, "prompt": before[-BEFORE:], "suffix": after[:AFTER]}
    body = json.dumps(request | {"max_tokens": max_tokens, "temperature": 0}).encode()
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    reply, transport = bytearray(), Transport(endpoint)

    def take(chunk: bytes) -> bool:
        reply.extend(chunk)
        return len(reply) > _MOST_REPLY

    sent = estimate_tokens(request["prompt"] + request["suffix"])
    try:
        async with within_caps(turn_of(context), endpoint, Usage(sent, max_tokens)) as bill:
            await transport.stream("/completions", headers, body, take)
            text, was_cut = _choice(bytes(reply))
            bill.usage = Usage(sent, estimate_tokens(text))
            bill.read(reply)
    except Fault as fault:
        raise FileError(f"{cause(fault, endpoint)} {CHECK_FILLING}") from None
    finally:
        await transport.aclose()
    if not text.strip():
        return ToolResult("The completion model suggests nothing here.")
    return ToolResult(text + "\n[Cut off at max_tokens.]" * was_cut)


def _choice(reply: bytes) -> tuple[str, bool]:
    try:
        choice = json.loads(reply)["choices"][0]
        if isinstance(choice["text"], str):
            return choice["text"], choice.get("finish_reason") == "length"
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise fault_from_body(reply[:65536], 200)
