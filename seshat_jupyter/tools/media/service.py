"""One request to an OpenAI-compatible media endpoint. It may cost money, so it is sent once."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from seshat_jupyter.core.errors import ConfigError, PlainError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.providers.endpoint import Endpoint, resolve_endpoint
from seshat_jupyter.providers.faults import Fault, cause, fault_from_body
from seshat_jupyter.providers.transport import Transport
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.loop.tool_requests import within_caps
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.media import needs
from seshat_jupyter.tools.web.outbound import objection, refuse_secrets

MIB = 2**20

Upload = tuple[str, tuple[str, bytes, str]]
"""A form field, with the file's name, content and type."""


class MediaError(PlainError):
    """It quotes nothing from the person's files, so it passes schema privacy."""


def checked_text(context: ToolContext, name: str, text: str, limit: int) -> str:
    if not text.strip():
        raise MediaError(f"{name} is empty.")
    if len(text) > limit:
        raise MediaError(f"{name} has {len(text):,} characters, past the limit of {limit:,}.")
    refuse_secrets(context, text, name)
    return replace_surrogates(text)


def endpoint_for(context: ToolContext, model: str | None) -> Endpoint:
    """Return where the call goes, once the rules on hosts have let it."""
    settings, intent = context.settings, context.intent
    name = checked_text(context, "model", model or "", 200)
    address, key = settings.media_base_url or needs.OPENAI_API, needs.key_for(settings)
    try:
        endpoint = resolve_endpoint("compat", name, address, key)
    except ConfigError as error:
        problem = str(error).partition(". ")[0]
        raise MediaError(f"{problem}. Check media_base_url and media_api_key.") from None
    unasked = not context.direct and not intent.first_match(settings.ask)
    if why := objection([intent], (endpoint.url.hostname or "").rstrip("."), settings, unasked):
        raise MediaError(why)
    return replace(endpoint, provider="media")


async def post(
    context: ToolContext,
    endpoint: Endpoint,
    path: str,
    fields: Mapping[str, object],
    estimate: Usage,
    limit: int,
    uploads: Sequence[Upload] = (),
) -> bytes:
    """Return a reply of at most `limit` bytes. Raises `Fault`, which `explained` puts in words."""
    given = {name: value for name, value in fields.items() if value is not None}
    given["model"] = endpoint.name
    headers = {"accept-encoding": "identity"}
    if endpoint.key:
        headers["authorization"] = f"Bearer {endpoint.key}"
    if uploads:
        import httpx

        form = httpx.Request("POST", "/", data=given, files=uploads)
        body, headers["content-type"] = form.read(), form.headers["content-type"]
    else:
        body = json.dumps(given).encode()
    medium = "image" if path.startswith("/images") else "audio"
    reply, transport = bytearray(), Transport(endpoint)

    def take(chunk: bytes) -> bool:
        reply.extend(chunk)
        return len(reply) > limit

    try:
        async with within_caps(turn_of(context), endpoint, estimate, medium) as bill:
            await transport.stream(path, headers, body, take)
            bill.read(reply)
    finally:
        await transport.aclose()
    if len(reply) > limit:
        raise MediaError(f"The reply is past the limit of {limit / MIB:g} MiB. Ask for less.")
    return bytes(reply)


def field_of(reply: bytes, name: str, kind: type) -> Any:
    try:
        if isinstance(value := json.loads(reply)[name], kind):
            return value
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise unexpected(reply)


def unexpected(reply: bytes) -> Fault:
    """Quote an error that came with status 200, but never what may be encoded media."""
    is_message = reply.lstrip().startswith(b"<") or b'"error"' in reply[:40]
    return fault_from_body(reply[:4096] if is_message else b"", 200)


def explained(fault: Fault, endpoint: Endpoint) -> MediaError:
    # Some servers echo the request in their complaint, upload and all.
    fault.detail = re.sub(r"[A-Za-z0-9+/=]{200,}", "…", fault.detail)
    if fault.status == 401:
        remedy = "Set media_api_key, in the same place as media_base_url or after it."
    elif fault.status == 402 or fault.says("quota|billing"):
        remedy = "The account is out of credit, or at its spending limit."
    elif fault.status == 429:
        remedy = "That is a rate limit: try again later."
    elif fault.is_rejection or fault.status == 413:
        remedy = "Change what it objects to."
    elif fault.kind in ("cut", "timeout") or fault.status >= 500:
        remedy = "It may have been billed, so it was not sent again."
    else:
        remedy = "Check media_base_url and the model's name."
    return MediaError(f"{cause(fault, endpoint)} {remedy}")
