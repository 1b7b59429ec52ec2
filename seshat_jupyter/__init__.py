"""An AI agent that lives in your Jupyter kernel.

In a notebook, run `%load_ext seshat_jupyter`. In any other host, start from `Client`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seshat_jupyter.client import Client as Client
    from seshat_jupyter.core import events as events
    from seshat_jupyter.core.access import Targets as Targets
    from seshat_jupyter.core.approval import ApprovalRequest as ApprovalRequest
    from seshat_jupyter.core.approval import Decision as Decision
    from seshat_jupyter.core.approval import Question as Question
    from seshat_jupyter.core.errors import ConfigError as ConfigError
    from seshat_jupyter.core.errors import ModelError as ModelError
    from seshat_jupyter.core.errors import SeshatError as SeshatError
    from seshat_jupyter.core.errors import ToolError as ToolError
    from seshat_jupyter.core.errors import TurnError as TurnError
    from seshat_jupyter.core.messages import Usage as Usage
    from seshat_jupyter.core.numbers import Number as Number
    from seshat_jupyter.core.results import Prepared as Prepared
    from seshat_jupyter.core.results import Preview as Preview
    from seshat_jupyter.core.results import Response as Response
    from seshat_jupyter.core.results import ToolResult as ToolResult
    from seshat_jupyter.core.tool import Tool as Tool
    from seshat_jupyter.core.tool import tool as tool
    from seshat_jupyter.kernel.extension import current_session as current_session
    from seshat_jupyter.runtime.session import Session as Session
    from seshat_jupyter.runtime.tool_context import ToolContext as ToolContext
    from seshat_jupyter.runtime.toolset.surface import ToolSurface as ToolSurface

__version__ = "0.1.0"

# Loaded on first use, so that importing the package costs next to nothing.
_EXPORTS = {
    "client": ["Client"],
    "core.access": ["Targets"],
    "core.approval": ["ApprovalRequest", "Decision", "Question"],
    "core.errors": ["ConfigError", "ModelError", "SeshatError", "ToolError", "TurnError"],
    "core.messages": ["Usage"],
    "core.numbers": ["Number"],
    "core.results": ["Prepared", "Preview", "Response", "ToolResult"],
    "core.tool": ["Tool", "tool"],
    "kernel.extension": ["current_session"],
    "runtime.tool_context": ["ToolContext"],
    "runtime.session": ["Session"],
    "runtime.toolset.surface": ["ToolSurface"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["events", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "events":
        return import_module(f"{__name__}.core.events")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])


def load_ipython_extension(shell: Any) -> None:
    from seshat_jupyter.kernel.extension import load

    load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from seshat_jupyter.kernel.extension import unload

    unload(shell)
