"""The tools that a client or a session knows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.tool import Tool, tool


class Registry:
    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def __iter__(self) -> Iterator[Tool]:
        """Iterate by name, so that a prompt does not depend on the order of registration."""
        return (self._tools[name] for name in sorted(self._tools))

    def add(self, function: Tool | Callable[..., Any]) -> Tool:
        """Add a tool, replacing one of the same name so that its cell can be run again."""
        made = function if isinstance(function, Tool) else tool(function)
        _ = made.schema  # A bad signature fails here, not in the middle of a turn.
        self._tools[made.name] = made
        return made

    def get(self, name: str) -> Tool:
        if name not in self._tools:
            raise ConfigError(unknown_name("tool", name, sorted(self._tools)))
        return self._tools[name]

    def remove(self, name: str) -> None:
        del self._tools[self.get(name).name]
