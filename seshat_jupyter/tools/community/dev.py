"""Reading DEV, through version 1 of the Forem API."""

import asyncio
import re

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.policy.addresses import WebError, parse_url
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.community import api, sites
from seshat_jupyter.tools.community.api import Json, number_in, text_in, time_in
from seshat_jupyter.tools.community.rows import TEXT, TIME, WHOLE, Row, facts, listing, reading
from seshat_jupyter.tools.web.outbound import refuse_secrets

HEADERS = {"accept": "application/vnd.forem.api-v1+json"}
MAX_TAG = 30

_ARTICLE = {
    "id": WHOLE,
    "title": TEXT,
    "reactions": WHOLE,
    "comments": WHOLE,
    "minutes": WHOLE,
    "author": TEXT,
    "time": TIME,
    "tags": TEXT,
    "url": TEXT,
}


def tag_name(given: str) -> str:
    """DEV's tags have only letters and digits: `#Machine Learning` is `machinelearning`."""
    tag = re.sub(r"[\s_-]", "", given.strip().removeprefix("#")).lower()
    if not tag.isalnum() or len(tag) > MAX_TAG:
        raise WebError(
            f"{shorten(given, 40)!r} is no DEV tag: use 1 to {MAX_TAG} letters or digits."
        )
    return tag


async def feed(
    context: ToolContext, tag: str | None, top: int | None, limit: int, page: int
) -> ToolResult:
    api.require_page(limit, page)
    if top is not None:
        in_range("top", top, 1, 36_500)
    refuse_secrets(context, tag or "", "tag")
    asked = {"tag": tag_name(tag) if tag else None, "top": top, "per_page": limit, "page": page}
    address = f"{sites.DEV_API}/articles"
    if (found := await api.get(context, address, list, asked, HEADERS)) is None:
        raise api.unreadable(address)
    rows = [_row(each) for each in found[:limit] if isinstance(each, dict)]
    notes = [f"There may be more: use page={page + 1}."] if len(found) >= limit else []
    return await asyncio.to_thread(listing, context, _ARTICLE, rows, notes)


async def article(
    context: ToolContext, id: int | None, url: str | None, include_content: bool, offset: int
) -> ToolResult:
    if (id is None) == (not url):
        raise WebError("Give either id or url.")
    if id is not None:
        in_range("id", id, 1, 10**12)
    refuse_secrets(context, path := _path_of(url) if url else str(id), "URL")
    found = await api.get(context, f"{sites.DEV_API}/articles/{path}", dict, headers=HEADERS)
    if found is None:
        raise WebError(f"DEV has no published article {path}.")
    head = facts({**_row(found), "description": text_in(found, "description")})
    body = text_in(found, "body_markdown") if include_content else None
    return await asyncio.to_thread(reading, context, f"{head}\n\n{body or ''}".strip(), offset)


def _path_of(given: str) -> str:
    url = parse_url(given)
    path = re.fullmatch(r"/([\w-]+/[\w%-]+)(/comments)?/?", url.target.partition("?")[0])
    if url.host.removeprefix("www.") != "dev.to" or not path:
        raise WebError("url is such as https://dev.to/author/slug. For other sites use web_fetch.")
    return path[1]


def _row(article: Json) -> Row:
    # A list has its tags under one name, and a single article under the other.
    tags = next((t for n in ("tag_list", "tags") if isinstance(t := article.get(n), list)), [])
    return {
        "id": number_in(article, "id"),
        "title": text_in(article, "title"),
        "reactions": number_in(article, "public_reactions_count"),
        "comments": number_in(article, "comments_count"),
        "minutes": number_in(article, "reading_time_minutes"),
        "author": text_in(article.get("user"), "username"),
        "time": time_in(article, "published_at"),
        "tags": replace_surrogates(", ".join(map(str, tags))) or None,
        "url": text_in(article, "url"),
    }
