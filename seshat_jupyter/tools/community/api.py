"""JSON from a public API, read without trusting its shape."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.policy.addresses import WebError, parse_url
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.fetch import Fetched, fetch

MAX_LIMIT, MAX_PAGE, MAX_REPLY_BYTES = 30, 1_000, 10_000_000

Json = dict[str, Any]
T = TypeVar("T")


def require_page(limit: int, page: int) -> None:
    in_range("limit", limit, 1, MAX_LIMIT)
    in_range("page", page, 1, MAX_PAGE)


async def get(
    context: ToolContext,
    address: str,
    kind: type[T],
    query: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
) -> T | None:
    """Return the reply, or None if there is no such thing: a 404, or Firebase's `null`."""
    given = {name: value for name, value in (query or {}).items() if value is not None}
    url = parse_url(f"{address}?{urlencode(given, errors='replace')}")
    fetched = await fetch(context, url, max_bytes=MAX_REPLY_BYTES, headers=headers)
    if fetched.status == 404 or (fetched.status == 200 and fetched.content.strip() == b"null"):
        return None
    if fetched.status != 200:
        raise WebError(failure(fetched))
    if (content := parsed(fetched, kind)) is None:
        raise unreadable(address)
    return content


def parsed(fetched: Fetched, kind: type[T]) -> T | None:
    try:
        return content if isinstance(content := json.loads(fetched.content), kind) else None
    except (ValueError, RecursionError):
        return None


def unreadable(address: str) -> WebError:
    return WebError(
        f"{parse_url(address).host} did not answer as its API does. "
        "A proxy or a sign-in page may be in the way."
    )


def failure(fetched: Fetched) -> str:
    said = f"{fetched.url.host} answered with HTTP {fetched.status}."
    if fetched.status == 429:
        wait = fetched.headers.get("retry-after", "")
        when = f"in {wait} seconds" if wait.isdecimal() and len(wait) < 7 else "later"
        return f"{said} That is a rate limit: try again {when}."
    return f"{said} Try again later." if fetched.status >= 500 else said


def text_in(record: object, name: str) -> str | None:
    value = record.get(name) if isinstance(record, dict) else None
    return replace_surrogates(value) if value and isinstance(value, str) else None


def number_in(record: Json, name: str) -> int | None:
    """Algolia gives its ids as text."""
    value = str(record.get(name))
    return int(value) if len(value) < 19 and value.removeprefix("-").isdecimal() else None


def time_in(record: Json, name: str) -> datetime | None:
    try:
        if (seconds := number_in(record, name)) is not None:
            return datetime.fromtimestamp(seconds, UTC)
        return datetime.fromisoformat(text_in(record, name) or "").astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        return None
