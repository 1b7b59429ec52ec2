"""The built-in tools, one package per family, and those that packages add.

A family has its signatures in `tools.py`, or in several `*_tools.py`. Such a module may also define
`lasting_context`.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from seshat_jupyter.core.tool import Tool
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.tool_context import TurnContext

ENTRY_POINT_GROUP = "seshat_jupyter.tools"


@cache
def _signature_modules() -> tuple[ModuleType, ...]:
    files = sorted(Path(__file__).parent.glob("*/*tools.py"))
    return tuple(import_module(f"{__name__}.{file.parent.name}.{file.stem}") for file in files)


@cache
def builtin_tools() -> tuple[Tool, ...]:
    """All are deferred: a profile names the few that a conversation starts with."""
    found = (value for module in _signature_modules() for value in vars(module).values())
    tools = dict.fromkeys(value for value in found if isinstance(value, Tool))
    return tuple(replace(t, deferred=True, uses_variables=_uses_variables(t)) for t in tools)


def _uses_variables(tool: Tool) -> bool:
    return tool.family in ("kernel", "math")


def lasting_contexts() -> list[Callable[[TurnState], Mapping[str, str]]]:
    def of(module: ModuleType) -> Callable[[TurnState], Mapping[str, str]]:
        return lambda turn: module.lasting_context(TurnContext(turn))

    return [of(module) for module in _signature_modules() if hasattr(module, "lasting_context")]


def packaged_tools() -> Iterator[Tool]:
    """An entry point names a tool, or a list of them. A broken one costs only its own tools."""
    from importlib.metadata import entry_points

    taken = {name for tool in builtin_tools() for name in tool.names}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        try:
            loaded = point.load()
            tools = [loaded] if isinstance(loaded, Tool) else list(loaded)
            if clash := taken.intersection(name for tool in tools for name in tool.names):
                raise ValueError(f"{min(clash)} already names a tool")
            _ = [tool.schema for tool in tools]
        except Exception as error:
            warnings.warn(f"The tools of {point.value} were not loaded: {error!r}", stacklevel=2)
            continue
        taken.update(name for tool in tools for name in tool.names)
        yield from tools
