"""Tools over the project's one memory store, and over the conversation's history."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import tool
from seshat_jupyter.runtime.tool_context import ToolContext, TurnContext

if TYPE_CHECKING:
    from seshat_jupyter.tools.memory.recall import Recall

NoteType = Literal["fact", "preference", "convention", "pattern"]


@dataclass
class Entity:
    name: str
    entity_type: str
    observations: Sequence[str] = ()


@dataclass
class Relation:
    source: str
    relation_type: str
    target: str


@dataclass
class Observations:
    entity_name: str
    contents: list[str]


def _recall(context: ToolContext) -> "Recall":
    from seshat_jupyter.tools.memory.recall import Recall

    return Recall(context)


@tool(family="memory", level="safe")
async def memory_create_entities(
    context: ToolContext, entities: list[Entity], relations: list[Relation] | None = None
) -> ToolResult:
    """Add entities (tables, people, terms), and relations between them, to the knowledge graph.

    Args:
        relations: Between entities that exist, or that this call adds.
    """
    records = [("entity", e.entity_type, e.name, "") for e in entities]
    records += [("observation", text, e.name, "") for e in entities for text in e.observations]
    records += [("relation", r.relation_type, r.source, r.target) for r in relations or ()]
    return await asyncio.to_thread(_recall(context).extend_graph, records)


@tool(family="memory", level="safe")
async def memory_add_observations(
    context: ToolContext, observations: list[Observations]
) -> ToolResult:
    """Add facts about an entity that is already in the knowledge graph."""
    records = [("observation", t, o.entity_name, "") for o in observations for t in o.contents]
    return await asyncio.to_thread(_recall(context).extend_graph, records)


@tool(family="memory", read_only=True, parallel=True)
async def memory_open_nodes(context: ToolContext, names: list[str]) -> ToolResult:
    """Get nodes of the knowledge graph by exact name, with their observations and relations."""
    return await asyncio.to_thread(_recall(context).open_nodes, names)


@tool(family="memory", read_only=True, parallel=True)
async def memory_search_nodes(context: ToolContext, query: str) -> ToolResult:
    """Look up an entity in the knowledge graph by words in its name, type or observations."""
    return await asyncio.to_thread(_recall(context).search_nodes, query)


@tool(
    family="memory",
    level="safe",
    read_only_if=lambda arguments: arguments["action"] in ("get", "search", "list"),
)
async def memory(
    context: ToolContext,
    action: Literal["add", "get", "search", "list", "remove"],
    content: str = "",
    query: str = "",
    id: int | None = None,
) -> ToolResult:
    """Recall, search, list, add or forget what is remembered of this project across sessions.

    Args:
        content: For add.
        query: For search.
        id: For get and remove.
    """
    recall = _recall(context)
    if action == "add":
        return await asyncio.to_thread(recall.note, "fact", content)
    if action in ("get", "remove"):
        return await asyncio.to_thread(recall.get if action == "get" else recall.remove, id)
    return await asyncio.to_thread(recall.find, query if action == "search" else None)


@tool(family="memory", level="safe")
async def memorize(context: ToolContext, content: str, type: NoteType = "fact") -> ToolResult:
    """Remember a fact, preference, convention or pattern for future sessions in this project.

    Args:
        content: One short note that makes sense by itself.
    """
    return await asyncio.to_thread(_recall(context).note, type, content)


@tool(family="memory", level="safe")
async def pin_context(context: ToolContext, content: str = "", clear: bool = False) -> ToolResult:
    """Pin text so that it stays in context after compaction and in later sessions.

    Args:
        content: Replaces what was pinned before.
        clear: Unpin instead.
    """
    return await asyncio.to_thread(_recall(context).pin, content, clear)


@tool(family="memory", read_only=True)
async def history_search(context: ToolContext, pattern: str) -> ToolResult:
    """Search what was said earlier in this chat: messages, tool calls and results, compacted too.

    Args:
        pattern: A word or regular expression, in any letter case.
    """
    from seshat_jupyter.tools.memory.conversation_search import search_history

    return await search_history(context, pattern)


def lasting_context(context: TurnContext) -> dict[str, str]:
    from seshat_jupyter.tools.memory.recall import always_told

    pinned, notes = always_told(context)
    return {"pinned_context": pinned, "project_memory": notes}
