"""Keeps the tools that a conversation was offered stable, while its surface changes.

A request's tool list comes before its history, so changing the list loses the provider's cache and
breaks its reasoning signatures. Tools that arrive later are therefore declared inside the history.
"""

from seshat_jupyter.core.messages import Message, ToolsAdded, ToolSchema
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.toolset.surface import SEARCH, SMALL_MODEL_TOOLS, ToolSurface


class SentTools:
    def __init__(self) -> None:
        self._listed: dict[str, tuple[ToolSchema, ToolSchema]] = {}
        self._listed_for: object = None
        self._found: list[Tool] = []
        self._pending: list[Tool] = []
        self._declared: set[str] = set()
        self._model: ModelInfo | None = None

    def begin_turn(
        self, surface: ToolSurface, model: ModelInfo, conversation: Conversation
    ) -> None:
        available = {tool.name: tool for tool in (*surface.tools, *surface.deferred)}

        def still_holds(schema: ToolSchema) -> bool:
            return schema.name in available and available[schema.name].schema == schema

        purpose = (conversation.id, model.label, surface.profile)
        fresh = model.small or not conversation.messages or purpose != self._listed_for
        if fresh or not all(still_holds(own) for own, _ in self._listed.values()):
            self._listed = {t.name: (t.schema, surface.schema_of(t)) for t in surface.tools}
        declared = conversation.added_tools()
        gone = [
            s.name for s in declared if model.small or s.name in self._listed or not still_holds(s)
        ]
        if gone:
            conversation.add("tools_withdrawn", names=gone)
        self._declared = {schema.name for schema in declared}.difference(gone)
        self._listed_for, self._model = purpose, model
        self._found = [tool for tool in self._found if available.get(tool.name) is tool]
        self._pending = list(surface.tools)

    def follow(self, surface: ToolSurface, conversation: Conversation) -> None:
        """Take up a surface that has changed during a turn. The gate stops what it has lost."""
        if self._model and self._model.small:
            self.begin_turn(surface, self._model, conversation)
        else:
            self._pending += surface.tools

    def reveal(self, tools: list[Tool]) -> None:
        self._found = [*tools, *(tool for tool in self._found if tool not in tools)]
        self._pending += tools

    def for_request(self, conversation: Conversation) -> tuple[ToolSchema, ...]:
        """Return the request's tool list, having declared any newcomers in the history."""
        pending, self._pending = self._pending, []
        listed = [sent for _, sent in self._listed.values()]
        if self._model is None or not self._model.calls_tools:
            return ()
        if self._model.small:
            # With so little room, what was just found takes the place of what was not needed.
            first = [schema for schema in listed if schema.name in (SEARCH, "run_python")]
            chosen: dict[str, ToolSchema] = {}
            for schema in (*first, *(tool.schema for tool in self._found), *listed):
                chosen.setdefault(schema.name, schema)
            return tuple(chosen.values())[:SMALL_MODEL_TOOLS]
        known = self._listed.keys() | self._declared
        if new := {tool.name: tool.schema for tool in pending if tool.name not in known}:
            conversation.add("note", Message("user", (ToolsAdded(tuple(new.values())),)))
            self._declared |= new.keys()
        return tuple(listed)
