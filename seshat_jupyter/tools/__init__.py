"""The built-in tools, one module or package per family, and those that packages add."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module

from seshat_jupyter.core.tool import Tool

ENTRY_POINT_GROUP = "seshat_jupyter.tools"

_MODULES = ("kernel", "control", "notebook.files", "notebook.running", "notebook.verify")


@cache
def builtin_tools() -> tuple[Tool, ...]:
    """All are deferred: a profile names the few that a conversation starts with."""
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    found = (value for module in modules for value in vars(module).values())
    return tuple(replace(tool, deferred=True) for tool in found if isinstance(tool, Tool))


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
