"""Tools for Hacker News and DEV."""

import os
from typing import Literal

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, Options, tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.community import sites

_READS: Options = {"family": "community", "read_only": True, "parallel": True, "timeout": 90}
_READS_HN: Options = {**_READS, "targets": lambda _: Targets(urls=(sites.HN_API,))}
_SEARCHES_HN: Options = {**_READS, "targets": lambda _: Targets(urls=(sites.HN_SEARCH_API,))}
_READS_DEV: Options = {**_READS, "targets": lambda _: Targets(urls=(sites.DEV_API,))}


@tool(**_READS_HN)
async def hn_stories(
    context: ToolContext,
    feed: Literal["top", "new", "best", "ask", "show", "job"] = "top",
    limit: int = 10,
    page: int = 1,
) -> ToolResult:
    """List the Hacker News (HN) front page, or its new, best, Ask, Show or job stories.

    Args:
        limit: 1 to 30.
    """
    from seshat_jupyter.tools.community import hacker_news

    return await hacker_news.stories(context, feed, limit, page)


@tool(**_READS_HN)
async def hn_item(
    context: ToolContext, id: int, max_comments: int = 5, offset: int = 0
) -> ToolResult:
    """Read one Hacker News (HN) story or comment, with the top comments of its discussion thread.

    Args:
        max_comments: 0 to 30. For the replies to a comment, read it by its id.
        offset: Where to go on in a long thread.
    """
    from seshat_jupyter.tools.community import hacker_news

    return await hacker_news.item(context, id, max_comments, offset)


@tool(**_SEARCHES_HN)
async def hn_search(
    context: ToolContext,
    query: str,
    type: Literal["story", "comment", "all"] = "story",
    sort: Literal["relevance", "date"] = "relevance",
    limit: int = 10,
    page: int = 1,
) -> ToolResult:
    """Search Hacker News (HN) for stories and comments that mention a topic.

    Args:
        limit: 1 to 30.
    """
    from seshat_jupyter.tools.community import hacker_news

    return await hacker_news.search(context, query, type, sort, limit, page)


@tool(**_READS_DEV)
async def devto_feed(
    context: ToolContext,
    tag: str | None = None,
    top: int | None = None,
    limit: int = 10,
    page: int = 1,
) -> ToolResult:
    """List trending or popular blog articles on DEV (dev.to), optionally by tag.

    Args:
        top: The most liked of the last so many days.
        limit: 1 to 30.
    """
    from seshat_jupyter.tools.community import dev

    return await dev.feed(context, tag, top, limit, page)


@tool(**_READS_DEV)
async def devto_article(
    context: ToolContext,
    id: int | None = None,
    url: str | None = None,
    include_content: bool = True,
    offset: int = 0,
) -> ToolResult:
    """Read one DEV (dev.to) article, by its id or its link.

    Args:
        offset: Where to go on in a long article.
    """
    from seshat_jupyter.tools.community import dev

    return await dev.article(context, id, url, include_content, offset)


def _a_dev_key() -> str | None:
    if os.environ.get(sites.DEV_KEY_VARIABLE, "").strip():
        return None
    return f"It needs a key in {sites.DEV_KEY_VARIABLE}: see https://dev.to/settings/extensions"


async def _prepare_article(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.community.articles import prepare

    return await prepare(context, arguments)


@tool(
    family="community",
    level="dangerous",
    needs=_a_dev_key,
    targets=_READS_DEV["targets"],
    prepare=_prepare_article,
    timeout=90,
)
async def devto_publish(
    context: ToolContext,
    title: str,
    body: str,
    tags: list[str] | None = None,
    canonical_url: str | None = None,
    published: bool = False,
) -> ToolResult:
    """Publish a blog post on DEV (dev.to), as a draft article by default.

    Args:
        body: Markdown, without front matter.
        tags: At most 4.
        published: Make it public at once. Only if the user says so.
    """
    from seshat_jupyter.tools.community.articles import publish

    return await publish(context, context.prepared)
