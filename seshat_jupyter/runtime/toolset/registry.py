"""The tools that a client or a session knows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.tool import Tool, tool


class Registry:
    """A tool goes by its name or any alias. A removed one is remembered, to be restored."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self.removed: set[str] = set()
        self._tools = {tool.name: tool for tool in tools}
        self._aliases = {a: tool.name for tool in self._tools.values() for a in tool.aliases}
        # Called before tools are listed, or with a name that is missing, so that a host is told
        # of the tools of servers that no turn has started yet.
        self.catch_up: Callable[[str], None] = lambda name: None

    def __iter__(self) -> Iterator[Tool]:
        return (tool for tool in self.everything() if tool.name not in self.removed)

    @property
    def stamp(self) -> object:
        """Changes when a tool is added, replaced, removed or restored."""
        return tuple(map(id, self._tools.copy().values())), frozenset(self.removed)

    def everything(self) -> list[Tool]:
        """List by name, so that a prompt does not depend on the order of registration."""
        self.catch_up("")
        tools = self._tools
        return [tools[name] for name in sorted(tools)]

    def swap(self, outdated: Callable[[Tool], bool], tools: Iterable[Tool]) -> None:
        """Replace a group of tools at once. Other tools keep their names, and removals hold."""
        kept = {name: tool for name, tool in self._tools.copy().items() if not outdated(tool)}
        self._tools = {tool.name: tool for tool in tools} | kept

    def add(self, function: Tool | Callable[..., Any]) -> Tool:
        """Add a tool, replacing one of the same name so that its cell can be run again."""
        made = function if isinstance(function, Tool) else tool(function)
        _ = made.schema  # A bad signature fails here, not in the middle of a turn.
        for alias in made.aliases:
            if (owner := self.find(alias)) and owner.name != made.name:
                raise ConfigError(f"The alias {alias!r} already stands for {owner.name}.")
        self._tools[made.name] = made
        self._aliases = {a: name for a, name in self._aliases.items() if name != made.name}
        self._aliases |= dict.fromkeys(made.aliases, made.name)
        self.removed.discard(made.name)
        return made

    def find(self, name: str) -> Tool | None:
        """Return the tool of that name, even if it is removed."""
        return self._tools.get(name) or self._tools.get(self._aliases.get(name, ""))

    def named(self, name: str) -> Tool:
        if self.find(name) is None:
            self.catch_up(name)
        if (found := self.find(name)) is None:
            raise ConfigError(unknown_name("tool", name, [tool.name for tool in self]))
        return found
