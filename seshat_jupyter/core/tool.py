"""The tool contract: a typed function with a docstring and declared effects."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack, get_args, overload

from seshat_jupyter.core.access import Targets, usual_targets
from seshat_jupyter.core.approval import Level
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.messages import ToolSchema
from seshat_jupyter.core.needs import Need
from seshat_jupyter.core.results import Prepared, Preview
from seshat_jupyter.core.text import unknown_name

if TYPE_CHECKING:
    from seshat_jupyter.core.settings import Settings
    from seshat_jupyter.core.signature import GivenSignature, Signature

Arguments = dict[str, Any]
Prepare = Callable[[Any, Arguments], Awaitable[Prepared]]
SurfaceProfile = Literal["mono_run", "subagent", "skill_agent"]

# The strictest rule among the providers.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Effects(NamedTuple):
    """What one call would do."""

    read_only: bool
    level: Level
    targets: Targets


@dataclass(frozen=True, eq=False, repr=False)
class Tool:
    """A function that a model can call. Make one with `@tool`; it can still be called directly."""

    function: Callable[..., Any]
    name: str
    level: Level
    family: str = "user"
    aliases: Sequence[str] = ()
    read_only: bool = False
    read_only_if: Callable[[Arguments], bool] | None = None
    dangerous_if: Callable[[Arguments], bool] | None = None
    targets: Callable[[Arguments], Targets] | None = None
    needs: Need | None = None
    needs_setting: "Callable[[Settings], str | None] | None" = None
    deferred: bool = False
    always_load: bool = False
    surfaces: Sequence[SurfaceProfile] = ()
    confined: bool = False
    undoable: bool = False
    uses_variables: bool = False  # Set on built-in tools that a subagent runs in its own kernel.
    parallel: bool = False
    cache: bool = False
    timeout: float | Literal["default"] | None = "default"
    preview: Callable[[Arguments], Preview] | None = None
    prepare: Prepare | None = None
    parameters: dict[str, Any] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Tool {self.name}: {self.level}{', read-only' if self.read_only else ''}>"

    @property
    def requires_permission(self) -> bool:
        return self.level != "safe"

    @property
    def destructive(self) -> bool:
        return self.level == "dangerous"

    @property
    def enabled(self) -> bool:
        return self.disabled_reason is None

    @property
    def disabled_reason(self) -> str | None:
        try:
            return self.needs() if self.needs else None
        except Exception as error:
            return f"Checking what it needs raised {error!r}."

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    @cached_property
    def signature(self) -> "Signature | GivenSignature":
        from seshat_jupyter.core.signature import GivenSignature, Signature

        if self.parameters is not None:
            return GivenSignature(self.name, self.function, self.parameters)
        return Signature(self.name, self.function)

    @cached_property
    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.signature.description, self.signature.json_schema())

    def effects(self, arguments: Arguments) -> Effects:
        """Say what a call with these valid arguments would do, counting defaults as given."""
        arguments = self.signature.defaults | arguments
        reading = bool(self.read_only_if and self.read_only_if(arguments))
        level: Level = "safe" if reading else self.level
        read_only = self.read_only or reading
        if self.dangerous_if and self.dangerous_if(arguments):
            read_only, level = False, "dangerous"
        targets = self.targets(arguments) if self.targets else usual_targets(arguments, read_only)
        return Effects(read_only and not targets.binds, level, targets)

    def show(self, arguments: Arguments) -> Preview:
        return self.preview(arguments) if self.preview else show_arguments(arguments)


def show_arguments(arguments: Arguments) -> Preview:
    try:
        return Preview(json.dumps(arguments, indent=2, ensure_ascii=False, default=repr))
    except (TypeError, ValueError):  # A host can pass what JSON cannot hold.
        return Preview(repr(arguments), "python")


def code_preview(argument: str, language: str) -> Callable[[Arguments], Preview]:
    """Preview a call as its one argument of code."""
    return lambda arguments: Preview(str(arguments[argument]), language, argument)


class Options(TypedDict, total=False):
    name: str
    level: Level
    family: str
    aliases: Sequence[str]
    read_only: bool
    read_only_if: Callable[[Arguments], bool]
    dangerous_if: Callable[[Arguments], bool]
    targets: Callable[[Arguments], Targets]
    needs: Need
    needs_setting: "Callable[[Settings], str | None]"
    deferred: bool
    always_load: bool
    surfaces: Sequence[SurfaceProfile]
    confined: bool
    undoable: bool
    parallel: bool
    cache: bool
    timeout: float | None
    preview: Callable[[Arguments], Preview]
    prepare: Prepare
    parameters: dict[str, Any]


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[Options]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Turn a typed function into a tool. Its docstring is what the model reads.

    Args:
        name: The function's name by default. `aliases` are accepted too, but never shown.
        level: `safe` runs, `caution` asks once a session, `dangerous` asks every time. By
            default a read-only tool is safe, and any other needs caution.
        family: The group that it is listed in.
        read_only: It changes nothing. `read_only_if` says so for one call, which is then safe,
            and `dangerous_if` raises one call's level.
        targets: The paths, URLs and command of a call, for rules. By default they are its
            arguments `path`, `paths`, `file_path`, `notebook_path`, `url` and `command`.
        needs: Returns why it cannot work here and the remedy, or None. `needs_setting` does the
            same, given the settings.
        deferred: The model must find it with `tool_search`. `always_load` is the opposite.
        surfaces: The kinds of agent that get it. By default, all.
        confined: In any mode, it writes outside the workspace only through a link in it, or
            where a rule or grant names the path.
        undoable: It adds its changes to the turn's checkpoint.
        parallel: Read-only calls may run beside others.
        cache: The results of read-only calls may be reused until something changes.
        timeout: In seconds, or None for no limit. By default, the `tool_timeout` setting.
        preview: How a call looks on its approval card. By default, its arguments as JSON.
        prepare: Works out, without changing anything, what a call will do, for its card.
        parameters: A JSON schema to use in place of the signature. The function takes `**kwargs`.
    """
    _check(options)

    def make(function: Callable[..., Any]) -> Tool:
        if not callable(function) or inspect.isclass(function):
            raise ConfigError(f"A tool is made from a function, not from {function!r}.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigError("A tool returns its result. To stream, call context.progress.")
        level = "safe" if options.get("read_only") else "caution"
        values: dict[str, Any] = {"name": getattr(function, "__name__", ""), "level": level}
        values.update(options)
        made = Tool(function, **values)
        for name in made.names:
            if not _NAME.fullmatch(name):
                raise ConfigError(
                    f"{name!r} cannot name a tool. Pass name= with 1 to 64 letters, digits, _ or -."
                )
        return made

    return make if function is None else make(function)


_OPTION_NAMES = [field.name for field in fields(Tool)[1:]]


def _check(options: Options) -> None:
    for kind, given, valid in (
        ("tool option", options, _OPTION_NAMES),
        ("level", [options.get("level", "safe")], get_args(Level)),
        ("surface", options.get("surfaces", ()), get_args(SurfaceProfile)),
    ):
        for name in given:
            if name not in valid:
                raise ConfigError(unknown_name(kind, str(name), valid))
    if not isinstance(options.get("read_only", False), bool):
        raise ConfigError("read_only is True or False. For a test of each call, use read_only_if.")
    if not isinstance(options.get("timeout"), int | float | None):
        raise ConfigError("timeout is a number of seconds, or None.")
    if not isinstance(options.get("parameters", {}), dict):
        raise ConfigError("parameters is a JSON schema, as a dict.")
    if isinstance(options.get("aliases"), str):
        raise ConfigError("aliases is a list of names.")
