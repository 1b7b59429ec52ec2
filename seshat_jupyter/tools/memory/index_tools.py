"""Tools over the project's one search index."""

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import tool
from seshat_jupyter.runtime.tool_context import ToolContext


@tool(
    family="memory",
    targets=lambda arguments: Targets(reads=arguments["path"] or ()),
    timeout=None,
)
async def rag_ingest(
    context: ToolContext,
    corpus_id: str,
    path: str = "",
    filename: str = "",
    text: str = "",
    metadata: dict[str, str | int | float | bool] | None = None,
) -> ToolResult:
    """Index documents (PDFs, Word, Markdown, notebooks, text) to make them searchable.

    Run it again to index only what changed.

    Args:
        corpus_id: A name for the collection.
        path: A file or folder. Or give text, and a filename to cite it by.
        metadata: Labels for rag_search's filter.
    """
    from seshat_jupyter.tools.memory.indexer import ingest

    return await ingest(context, corpus_id, path, filename, text, metadata)


@tool(family="memory", read_only=True, timeout=120)
async def rag_search(
    context: ToolContext,
    corpus_id: str,
    query: str,
    top_k: int = 5,
    hybrid_weight: float = 0.5,
    filter: dict[str, object] | None = None,
) -> ToolResult:
    """Retrieve the passages of indexed documents that best answer a question, with citations.

    Args:
        top_k: At most 20.
        hybrid_weight: 0 ranks by meaning, 1 by keywords.
        filter: On filename, type or metadata: {"type": "pdf", "year": {"$in": [2024, 2025]}}
    """
    from seshat_jupyter.tools.memory.index_search import search_corpus

    return await search_corpus(context, corpus_id, query, top_k, hybrid_weight, filter or {})


@tool(family="memory", read_only=True, needs=package("fastembed", "rag"), timeout=None)
async def semantic_search(
    context: ToolContext, query: str, path: str = ".", limit: int = 5
) -> ToolResult:
    """Search the workspace's code and notebooks by meaning, when the exact words are not known.

    Args:
        path: Only this file or folder.
        limit: At most 20.
    """
    from seshat_jupyter.tools.memory.index_search import search_workspace

    return await search_workspace(context, query, context.real_path(path), limit)
