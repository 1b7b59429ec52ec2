"""The tool contract: a typed function with a docstring and declared effects."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args, overload

from seshat_jupyter.core.approval import Level
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.messages import ToolSchema
from seshat_jupyter.core.results import Prepared, Preview
from seshat_jupyter.core.text import unknown_name

if TYPE_CHECKING:
    from seshat_jupyter.core.signature import Signature

Arguments = dict[str, Any]
Prepare = Callable[[Any, Arguments], Awaitable[Prepared]]

# The strictest rule among the providers.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True, eq=False, repr=False)
class Tool:
    """A function that a model can call. Make one with `@tool`; it can still be called directly."""

    function: Callable[..., Any]
    name: str
    family: str
    read_only: bool
    level: Level
    preview: Callable[[Arguments], Preview] | None
    prepare: Prepare | None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Tool {self.name}: {self.level}{', read-only' if self.read_only else ''}>"

    @cached_property
    def signature(self) -> "Signature":
        from seshat_jupyter.core.signature import Signature

        return Signature(self.name, self.function)

    @cached_property
    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.signature.description, self.signature.json_schema())

    def show(self, arguments: Arguments) -> Preview:
        """Say what a call with these valid arguments will do."""
        return self.preview(arguments) if self.preview else show_arguments(arguments)


def show_arguments(arguments: Arguments) -> Preview:
    return Preview(json.dumps(arguments, indent=2, ensure_ascii=False, default=repr))


def code_preview(argument: str, language: str) -> Callable[[Arguments], Preview]:
    """Preview a call as its one argument of code."""
    return lambda arguments: Preview(arguments[argument], language, argument)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(
    *,
    name: str | None = None,
    family: str = "user",
    read_only: bool = False,
    level: Level | None = None,
    preview: Callable[[Arguments], Preview] | None = None,
    prepare: Prepare | None = None,
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    family: str = "user",
    read_only: bool = False,
    level: Level | None = None,
    preview: Callable[[Arguments], Preview] | None = None,
    prepare: Prepare | None = None,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Turn a typed function into a tool. Its docstring is what the model reads.

    Args:
        name: The function's name by default.
        family: The group that it is listed in.
        read_only: It changes nothing.
        level: `safe` runs, `caution` asks once a session, `dangerous` asks every time. By
            default a read-only tool is safe, and any other needs caution.
        preview: How a call looks on its approval card. By default, its arguments as JSON.
        prepare: Works out, without changing anything, what a call will do, for its card.
    """
    if level is not None and level not in get_args(Level):
        raise ConfigError(unknown_name("level", str(level), get_args(Level)))

    def make(function: Callable[..., Any]) -> Tool:
        if not callable(function) or inspect.isclass(function):
            raise ConfigError(f"A tool is made from a function, not from {function!r}.")
        chosen = name or getattr(function, "__name__", "")
        if not _NAME.fullmatch(chosen):
            raise ConfigError(
                f"{chosen!r} cannot name a tool. Pass name= with 1 to 64 letters, digits, _ or -."
            )
        default: Level = "safe" if read_only else "caution"
        return Tool(function, chosen, family, read_only, level or default, preview, prepare)

    return make if function is None else make(function)
