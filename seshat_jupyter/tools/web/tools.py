"""Tools that read the web."""

from seshat_jupyter.core.needs import package
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import code_preview, tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.needs import a_search_engine, url_targets


# These two keep their own time, which stops while the person decides on a redirect.
@tool(
    family="web",
    read_only=True,
    level="caution",
    targets=url_targets,
    preview=code_preview("url", "text"),
    timeout=None,
)
async def web_fetch(context: ToolContext, url: str, offset: int = 0) -> ToolResult:
    """Fetch a URL and read the web page as Markdown, or a JSON, XML or text response.

    Args:
        offset: Where to go on in a long page.
    """
    from seshat_jupyter.tools.web.readers import read_page

    return await read_page(context, url, offset)


@tool(
    family="web",
    read_only=True,
    level="caution",
    needs=package("pypdfium2", "web"),
    targets=url_targets,
    confined=True,
    undoable=True,
    timeout=None,
)
async def read_document_url(
    context: ToolContext, url: str, save_path: str | None = None, offset: int = 0
) -> ToolResult:
    """Download a PDF, Word, Excel, HTML or text document from a URL, and read it as Markdown.

    Args:
        save_path: A new file for the document itself, or for its Markdown if it ends in .md.
        offset: Where to go on in a long document.
    """
    from seshat_jupyter.tools.web.readers import read_document

    return await read_document(context, url, save_path, offset)


@tool(
    family="web",
    read_only=True,
    level="caution",
    needs_setting=a_search_engine,
    preview=code_preview("query", "text"),
    timeout=120,
)
async def web_search(context: ToolContext, query: str, max_results: int = 8) -> ToolResult:
    """Search the web (internet) for current information, and return titles, links and snippets."""
    from seshat_jupyter.tools.web.search import search

    return await search(context, query, max_results)
