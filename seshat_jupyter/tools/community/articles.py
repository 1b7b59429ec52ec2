"""Posting an article on DEV: exactly what the card showed, and never twice by accident."""

import asyncio
import json
import os
import re

from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.addresses import WebError, parse_url
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.community import api, sites
from seshat_jupyter.tools.community.api import Json, number_in, text_in
from seshat_jupyter.tools.community.dev import HEADERS, tag_name
from seshat_jupyter.tools.community.rows import facts
from seshat_jupyter.tools.web.fetch import Fetched, fetch
from seshat_jupyter.tools.web.outbound import refuse_secrets
from seshat_jupyter.tools.web.untrusted import untrusted

MAX_TITLE, MAX_BODY, MAX_TAGS = 128, 100_000, 4

_UNSURE = (
    "The article may have been created, so it was not sent again. "
    "Ask the user to look at https://dev.to/dashboard."
)


class _Unconfirmed(set[str]):
    """Titles that were sent with no clear answer, as after a timeout or an interrupt."""


async def prepare(context: ToolContext, arguments: Arguments) -> Prepared:
    title, body = (replace_surrogates(arguments[name]) for name in ("title", "body"))
    title, given = " ".join(title.split()), arguments.get("tags") or []
    if not 0 < len(title) <= MAX_TITLE or not body.strip() or len(body) > MAX_BODY:
        raise WebError(f"title has 1 to {MAX_TITLE} characters, and body 1 to {MAX_BODY:,}.")
    if re.match(r"[\s\ufeff\0]*---", body):
        raise WebError(
            "body starts with front matter (---), which on DEV overrides the title and can "
            "publish a draft. Remove it, and use the arguments."
        )
    if len(given) > MAX_TAGS:
        raise WebError(f"DEV allows at most {MAX_TAGS} tags.")
    tags, canonical = list(dict.fromkeys(map(tag_name, given))), arguments.get("canonical_url")
    published = arguments.get("published", False)
    article = {"title": title, "body_markdown": body, "tags": tags, "published": published}
    card = ["PUBLISH on DEV, for everyone to read" if published else "Save as a DRAFT on DEV"]
    card += [f"Title: {title}", f"Tags: {', '.join(tags) or 'none'}"]
    if canonical:
        article["canonical_url"] = str(parse_url(canonical))
        card.append(f"Canonical URL: {article['canonical_url']}")
    shown = "\n".join([*card, "", body])
    await asyncio.to_thread(refuse_secrets, context, "\n".join([shown, *given]), "article")
    return Prepared(Preview(shown, "markdown"), article)


async def publish(context: ToolContext, article: Json) -> ToolResult:
    headers, title = HEADERS | {"api-key": _key()}, article["title"]
    unconfirmed = context.resource(_Unconfirmed)
    if title in unconfirmed and (earlier := await _own_article(context, title, headers)):
        unconfirmed.discard(title)
        said = "Nothing was sent: an earlier attempt seems to have arrived. DEV has this title:"
        return _result(said, earlier, is_error=True)
    unconfirmed.add(title)
    try:
        fetched = await fetch(
            context,
            parse_url(f"{sites.DEV_API}/articles"),
            max_bytes=api.MAX_REPLY_BYTES,
            seconds=60,
            headers=headers | {"content-type": "application/json"},
            body=json.dumps({"article": article}).encode(),
        )
    except WebError as error:
        raise WebError(f"{error} {_UNSURE}") from None
    if 400 <= fetched.status < 500:
        unconfirmed.discard(title)
        raise WebError(f"Nothing was posted. {_refusal(fetched, headers['api-key'])}")
    created = api.parsed(fetched, dict) if fetched.status in (200, 201) else None
    if not (created and number_in(created, "id")):
        raise WebError(f"DEV answered with HTTP {fetched.status} and no article. {_UNSURE}")
    unconfirmed.discard(title)
    draft = "Saved as a draft, which the user can review and publish at https://dev.to/dashboard."
    return _result("Published." if article["published"] else draft, created)


def _key() -> str:
    # `%env KEY="..."` keeps the quotes.
    key = os.environ.get(sites.DEV_KEY_VARIABLE, "").strip().strip("\"'")
    if not re.fullmatch("[!-~]+", key):
        raise WebError(f"{sites.DEV_KEY_VARIABLE} holds a space or an odd character. Set it again.")
    return key


async def _own_article(context: ToolContext, title: str, headers: dict[str, str]) -> Json | None:
    """The list starts with drafts, and goes on from the newest article."""
    address = f"{sites.DEV_API}/articles/me/all"
    try:
        if (own := await api.get(context, address, list, {"per_page": 200}, headers)) is None:
            raise api.unreadable(address)
    except WebError as error:
        raise WebError(f"An earlier attempt could not be checked. {error} {_UNSURE}") from None
    return next((each for each in own if text_in(each, "title") == title), None)


def _refusal(fetched: Fetched, key: str) -> str:
    if fetched.status == 401:
        return f"DEV rejected the key in {sites.DEV_KEY_VARIABLE}. Make another in DEV's settings."
    reason = text_in(api.parsed(fetched, dict), "error")
    quoted = f"\n{untrusted(shorten(reason.replace(key, '[hidden]'), 400))}" if reason else ""
    return api.failure(fetched) + quoted


def _result(said: str, article: Json, is_error: bool = False) -> ToolResult:
    where = facts({"id": number_in(article, "id"), "url": text_in(article, "url")})
    return ToolResult(f"{said}\n{where}", is_error, without_values=f"{said}\n{where}")
