"""Hacker News: feeds and items from its Firebase API, and search from Algolia's."""

import asyncio
import html
from collections.abc import Sequence

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.documents.markdown import html_as_markdown
from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.community import api, sites
from seshat_jupyter.tools.community.api import Json, number_in, text_in, time_in
from seshat_jupyter.tools.community.rows import TEXT, TIME, WHOLE, Row, facts, listing, reading
from seshat_jupyter.tools.web.outbound import refuse_secrets

MAX_QUERY = 500

_SITE = "https://news.ycombinator.com/"
_AT_ONCE = 10
_STORY = {
    "id": WHOLE,
    "title": TEXT,
    "points": WHOLE,
    "comments": WHOLE,
    "author": TEXT,
    "time": TIME,
    "url": TEXT,
}


async def stories(context: ToolContext, feed: str, limit: int, page: int) -> ToolResult:
    api.require_page(limit, page)
    ids = await api.get(context, f"{sites.HN_API}/{feed}stories.json", list) or []
    items, notes = await _items(context, ids[(page - 1) * limit : page * limit])
    if len(ids) > page * limit:
        notes.append(f"The feed has {len(ids):,} stories. For more, use page={page + 1}.")
    return await asyncio.to_thread(listing, context, _STORY, list(map(_row, items)), notes)


async def item(context: ToolContext, id: int, max_comments: int, offset: int) -> ToolResult:
    in_range("id", id, 1, 10**12)
    in_range("max_comments", max_comments, 0, api.MAX_LIMIT)
    if (found := await _item(context, id)) is None:
        raise WebError(f"Hacker News has no item {id}.")
    if gone := _why_gone(found):
        raise WebError(f"Item {id} is {gone} on Hacker News.")
    options, notes = await _items(context, _ids(found, "parts")[: api.MAX_LIMIT])
    replies, more_notes = await _items(context, _ids(found, "kids")[:max_comments])
    if (total := len(_ids(found, "kids"))) > len(replies):
        more_notes.append(f"Showing {len(replies)} of {count(total, 'top-level comment')}.")

    def discussion() -> ToolResult:
        head = {"type": text_in(found, "type"), **_row(found), "parent": number_in(found, "parent")}
        parts = [facts(head), _words(found, "text")]
        parts += [f"Option, {number_in(o, 'score')} votes: {_words(o, 'text')}" for o in options]
        parts += [*map(_comment, replies), *notes, *more_notes]
        return reading(context, "\n\n".join(filter(None, parts)), offset)

    return await asyncio.to_thread(discussion)


async def search(
    context: ToolContext, query: str, type: str, sort: str, limit: int, page: int
) -> ToolResult:
    api.require_page(limit, page)
    if not 0 < len(query := query.strip()) <= MAX_QUERY:
        raise WebError(f"query has 1 to {MAX_QUERY} characters.")
    refuse_secrets(context, query, "query")
    address = f"{sites.HN_SEARCH_API}/{'search_by_date' if sort == 'date' else 'search'}"
    tags = "(story,comment)" if type == "all" else type
    asked = {"query": query, "tags": tags, "hitsPerPage": limit, "page": page - 1}
    reply = await api.get(context, address, dict, asked) or {}
    if not isinstance(hits := reply.get("hits"), list):
        raise api.unreadable(address)
    notes = [f"Matches: about {total:,}."] if (total := number_in(reply, "nbHits")) else []
    if (number_in(reply, "nbPages") or 0) > page:
        notes.append(f"For more, use page={page + 1}.")

    def table() -> ToolResult:
        rows = [_hit(hit) for hit in hits[:limit] if isinstance(hit, dict)]
        return listing(context, _STORY | {"type": TEXT, "text": TEXT}, rows, notes)

    return await asyncio.to_thread(table)


async def _item(context: ToolContext, id: int) -> Json | None:
    return await api.get(context, f"{sites.HN_API}/item/{id}.json", dict)


async def _items(context: ToolContext, ids: Sequence[object]) -> tuple[list[Json], list[str]]:
    """Return the live items in order, with notes on the rest. Each takes a request of its own."""
    places, errors = asyncio.Semaphore(_AT_ONCE), []

    async def one(id: object) -> Json | None:
        async with places:
            try:
                return await _item(context, id) if isinstance(id, int) else None
            except WebError as error:
                errors.append(error)
                return None

    found = [each for each in await asyncio.gather(*map(one, ids)) if each and not _why_gone(each)]
    if errors and not found:
        raise errors[0]
    notes = [f"{count(len(errors), 'item')} could not be read. {errors[0]}"] if errors else []
    if gone := len(ids) - len(found) - len(errors):
        notes.append(f"Left out as deleted or dead: {gone}.")
    return found, notes


def _why_gone(item: Json) -> str | None:
    return next((state for state in ("deleted", "dead") if item.get(state)), None)


def _ids(item: Json, name: str) -> list[object]:
    return ids if isinstance(ids := item.get(name), list) else []


def _words(record: Json, name: str) -> str | None:
    markup = text_in(record, name)
    return markup and html_as_markdown(markup, _SITE)


def _link(id: int | None) -> str | None:
    return f"{_SITE}item?id={id}" if id else None


def _row(item: Json) -> Row:
    title = text_in(item, "title")
    return {
        "id": number_in(item, "id"),
        "title": title and html.unescape(title),
        "points": number_in(item, "score"),
        "comments": number_in(item, "descendants"),
        "author": text_in(item, "by"),
        "time": time_in(item, "time"),
        "url": text_in(item, "url") or _link(number_in(item, "id")),
    }


def _hit(hit: Json) -> Row:
    comment = _words(hit, "comment_text")
    return {
        "id": number_in(hit, "objectID"),
        "title": text_in(hit, "title") or text_in(hit, "story_title"),
        "points": number_in(hit, "points"),
        "comments": number_in(hit, "num_comments"),
        "author": text_in(hit, "author"),
        "time": time_in(hit, "created_at_i"),
        "url": text_in(hit, "url") or _link(number_in(hit, "objectID")),
        "type": "story" if comment is None else "comment",
        "text": comment or _words(hit, "story_text"),
    }


def _comment(item: Json) -> str:
    below = f", replies: {replies}" if (replies := len(_ids(item, "kids"))) else ""
    heading = f"Comment {number_in(item, 'id')} by {text_in(item, 'by')}{below}"
    return f"## {heading}\n{_words(item, 'text') or ''}"
