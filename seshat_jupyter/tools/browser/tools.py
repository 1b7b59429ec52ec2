"""Tools that drive a real browser. `page_id` is the active page by default."""

from collections.abc import Callable
from typing import Any, Literal, Unpack

from seshat_jupyter.core.needs import package
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.tool import Arguments, Options, Tool, tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.needs import url_targets


def _browser_tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]:
    shared = Options(family="browser", needs=package("playwright", "browser"), timeout=100)
    return tool(**(shared | options))


async def _show_element(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.browser.actions import describe

    return Prepared(Preview(describe(context, arguments), "text"), None)


@_browser_tool(targets=url_targets)
async def browser_open(context: ToolContext, url: str | None = None) -> ToolResult:
    """Open a new page in a real browser, for websites that need JavaScript or interaction."""
    from seshat_jupyter.tools.browser import actions

    return await actions.open_page(context, url)


@_browser_tool(targets=url_targets)
async def browser_navigate(
    context: ToolContext,
    url: str | None = None,
    action: Literal["back", "forward", "reload"] | None = None,
    page_id: str | None = None,
) -> ToolResult:
    """Go to a URL in the browser's current page, or go back, forward or reload."""
    from seshat_jupyter.tools.browser import actions

    return await actions.navigate(context, url, action, page_id)


@_browser_tool(prepare=_show_element)
async def browser_click(
    context: ToolContext,
    element_id: str,
    revision: int,
    confirm: bool = False,
    page_id: str | None = None,
) -> ToolResult:
    """Click an element of the browser's page, such as a button, link or checkbox.

    Args:
        element_id: Its ref in the last snapshot, such as e5.
        revision: That snapshot's revision.
        confirm: Accept a confirmation dialog that the click opens.
    """
    from seshat_jupyter.tools.browser import actions

    return await actions.click(context, element_id, revision, confirm, page_id)


@_browser_tool(prepare=_show_element)
async def browser_type(
    context: ToolContext,
    element_id: str,
    revision: int,
    text: str | list[str],
    submit: bool = False,
    page_id: str | None = None,
) -> ToolResult:
    """Type text to fill in a form field in the browser, or choose a dropdown's option.

    Args:
        element_id: Its ref in the last snapshot, such as e5.
        revision: That snapshot's revision.
        text: For a multiple select, a list of all the options to choose.
        submit: Press Enter afterwards.
    """
    from seshat_jupyter.tools.browser import actions

    return await actions.type_text(context, element_id, revision, text, submit, page_id)


@_browser_tool()
async def browser_press(context: ToolContext, key: str, page_id: str | None = None) -> ToolResult:
    """Press a keyboard key in the browser, such as Enter, Escape, Tab or Control+A."""
    from seshat_jupyter.tools.browser import actions

    return await actions.press(context, key, page_id)


@_browser_tool(read_only=True)
async def browser_scroll(
    context: ToolContext,
    direction: Literal["down", "up", "left", "right"] = "down",
    amount: int = 700,
    page_id: str | None = None,
) -> ToolResult:
    """Scroll the browser's page down or up, by an amount of pixels, to load more of it."""
    from seshat_jupyter.tools.browser import actions

    return await actions.scroll(context, direction, amount, page_id)


@_browser_tool(read_only=True)
async def browser_wait(
    context: ToolContext,
    text: str | None = None,
    selector: str | None = None,
    timeout: float = 10,
    page_id: str | None = None,
) -> ToolResult:
    """Wait for the browser's page to load, or for text or an element to appear.

    Args:
        selector: CSS.
        timeout: In seconds, up to 60.
    """
    from seshat_jupyter.tools.browser import actions

    return await actions.wait(context, text, selector, timeout, page_id)


@_browser_tool(read_only=True)
async def browser_snapshot(
    context: ToolContext, page_id: str | None = None, offset: int = 0
) -> ToolResult:
    """List the page's text and interactive elements, with the ids needed to click or type."""
    from seshat_jupyter.tools.browser import readers

    return await readers.snapshot(context, page_id, offset)


@_browser_tool(read_only=True)
async def browser_extract(
    context: ToolContext,
    selector: str = "body",
    format: Literal["text", "markdown", "links", "tables", "html"] = "text",
    offset: int = 0,
    page_id: str | None = None,
) -> ToolResult:
    """Extract (scrape) the text, links or tables of the browser's page, or of a CSS selector."""
    from seshat_jupyter.tools.browser import readers

    return await readers.extract(context, selector, format, offset, page_id)


@_browser_tool(read_only=True)
async def browser_screenshot(
    context: ToolContext, full_page: bool = False, page_id: str | None = None
) -> ToolResult:
    """Take a screenshot: capture an image of how the browser's page looks."""
    from seshat_jupyter.tools.browser import readers

    return await readers.screenshot(context, full_page, page_id)


@_browser_tool(read_only=True)
async def browser_search_content(
    context: ToolContext, query: str, page_id: str | None = None
) -> ToolResult:
    """Search the text of pages that the browser visited earlier."""
    from seshat_jupyter.tools.browser import readers

    return readers.search_content(context, query, page_id)


@_browser_tool(read_only=True)
async def browser_list_pages(context: ToolContext) -> ToolResult:
    """List the browser's open tabs."""
    from seshat_jupyter.tools.browser import readers

    return await readers.list_pages(context)


@_browser_tool(level="safe")
async def browser_select_page(context: ToolContext, page_id: str) -> ToolResult:
    """Switch to another open tab of the browser."""
    from seshat_jupyter.tools.browser import readers

    return await readers.select_page(context, page_id)


@_browser_tool(level="safe")
async def browser_close_page(context: ToolContext, page_id: str | None = None) -> ToolResult:
    """Close a tab of the browser."""
    from seshat_jupyter.tools.browser import readers

    return await readers.close_page(context, page_id)


@_browser_tool(read_only=True)
async def browser_list_downloads(context: ToolContext) -> ToolResult:
    """List the files that the browser has downloaded into the workspace."""
    from seshat_jupyter.tools.browser import readers

    return readers.list_downloads(context)


@_browser_tool(read_only=True)
async def browser_network_list(
    context: ToolContext, page_id: str | None = None, limit: int = 40
) -> ToolResult:
    """List the network requests, such as API calls, that a page has made, with their status."""
    from seshat_jupyter.tools.browser import readers

    return readers.network_list(context, limit, page_id)


@_browser_tool(read_only=True)
async def browser_get_network_policy(context: ToolContext) -> ToolResult:
    """Show which URLs and kinds of resource the browser currently blocks."""
    from seshat_jupyter.tools.browser import readers

    return readers.network_policy(context)


@_browser_tool(level="safe")
async def browser_set_network_policy(
    context: ToolContext,
    blocked_urls: list[str] | None = None,
    resource_policy: Literal["default", "text_only", "aggressive"] = "default",
) -> ToolResult:
    """Block URLs, or resources such as images and ads, in the browser. It replaces the last policy.

    Args:
        blocked_urls: Globs, such as *.example.com or */ads/*.
        resource_policy: text_only blocks images, fonts and media; aggressive also analytics.
    """
    from seshat_jupyter.tools.browser import readers

    return await readers.set_network_policy(context, blocked_urls or [], resource_policy)
