"""What a tool hook is, and how one is read from settings. `policy.hooks` runs them."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.rules import Rule, parse_rules
from seshat_jupyter.core.text import shorten, unknown_name

_PLAIN_NAMES = re.compile(r"[\w ,|-]+")
_FIELDS = ("matcher", "command", "function", "timeout")
# In Claude Code's settings, `once` does nothing and `statusMessage` only labels a spinner.
_KEYS = (*_FIELDS, "type", "if", "async", "asyncRewake", "args", "shell", "once", "statusMessage")
_BACKGROUND_SECONDS = 600


@dataclass(frozen=True)
class Hook:
    """A shell command or a function that judges calls to the tools that `matcher` names.

    Attributes:
        condition: Its `if`, which narrows the calls down.
        background: Nothing waits for it, so it decides nothing.
        args: If given, `command` is a program to run with these, and no shell.
        nested: It was written in Claude Code's form.
    """

    matcher: str = ""
    command: str | None = None
    function: Callable[[dict[str, Any]], object] | None = None
    timeout: float = 30.0
    condition: Rule | None = None
    background: bool = False
    args: tuple[str, ...] | None = None
    nested: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if (self.command is None) == (self.function is None):
            raise ConfigError("It needs either a command or a function.")
        if self.function is None:
            if not isinstance(self.command, str) or not self.command.strip():
                raise ConfigError(f"Its command must be a line for the shell: {self.command!r}.")
        elif not callable(self.function):
            raise ConfigError(f"Its function must be callable, not {self.function!r}.")
        if type(self.timeout) not in (int, float) or not 0 < self.timeout < math.inf:
            raise ConfigError(f"Its timeout must be seconds above zero, not {self.timeout!r}.")
        if not isinstance(self.matcher, str):
            raise ConfigError(f'Its matcher must be text such as "a|b", not {self.matcher!r}.')
        try:
            self.matches([""])
        except re.error as error:
            raise ConfigError(
                f"Its matcher {self.matcher!r} is not a valid regular expression: {error}."
            ) from None

    @property
    def name(self) -> str:
        function_name = getattr(self.function, "__name__", type(self.function).__name__)
        return shorten(self.command or function_name, 60)

    @property
    def listed_names(self) -> list[str]:
        """The names in a matcher that is no regular expression."""
        plain = _PLAIN_NAMES.fullmatch(self.matcher)
        return [n for part in re.split("[|,]", self.matcher) if plain and (n := part.strip())]

    def matches(self, names: Iterable[str]) -> bool:
        """Say whether this hook is for the tool that goes by `names`."""
        matcher = self.matcher.strip()
        if matcher in ("", "*"):
            return True
        if _PLAIN_NAMES.fullmatch(matcher):
            return not set(self.listed_names).isdisjoint(names)
        return any(re.search(matcher, name) for name in names)


def parse_hooks(value: object) -> tuple[Hook, ...]:
    """Read a list of tables, callables, `Hook`s and Claude Code's nested entries."""
    if not isinstance(value, list | tuple):
        raise ConfigError(f"It must be a list of hooks, not a {type(value).__name__}.")
    hooks: list[Hook] = []
    for number, item in enumerate(value, 1):
        try:
            hooks += _parse_item(item)
        except ConfigError as error:
            raise ConfigError(f"Hook {number}: {error}") from None
    return tuple(hooks)


def _parse_item(item: object) -> list[Hook]:
    if isinstance(item, Hook):
        return [item]
    if callable(item):
        return [Hook(function=item)]
    if not isinstance(item, Mapping):
        raise ConfigError(f'It must be a function or like {{"command": ...}}, not {item!r}.')
    if "hooks" not in item:
        _check_keys(item, (*_KEYS, "hooks"))
        return [_from_table(item)]
    _check_keys(item, ("matcher", "hooks"))
    inner = item["hooks"]
    if not isinstance(inner, list | tuple) or not all(isinstance(one, Mapping) for one in inner):
        raise ConfigError('Its hooks must be a list of {"type": "command", "command": ...}.')
    for one in inner:
        _check_keys(one, _KEYS[1:])
    return [_from_table({**one, "matcher": item.get("matcher")}, nested=True) for one in inner]


def _check_keys(table: Mapping[Any, Any], valid: tuple[str, ...]) -> None:
    if table.get("type", "command") != "command":
        raise ConfigError(unknown_name("hook type", str(table["type"]), ["command"]))
    for key in table:
        if key not in valid:
            raise ConfigError(unknown_name("key", str(key), valid))


def _from_table(table: Mapping[Any, Any], nested: bool = False) -> Hook:
    given = {key: table[key] for key in _FIELDS if table.get(key) is not None}
    if table.get("shell", "bash") != "bash":
        raise ConfigError(f"Hooks run under bash, not {table['shell']!r}. Start it from command.")
    switches = [table.get(key, False) for key in ("async", "asyncRewake")]
    if not all(isinstance(switch, bool) for switch in switches):
        raise ConfigError("Its async must be true or false.")
    if any(switches):
        given = {"timeout": _BACKGROUND_SECONDS, **given, "background": True}
    if (args := table.get("args")) is not None:
        if not isinstance(args, list | tuple) or not all(isinstance(arg, str) for arg in args):
            raise ConfigError(f"Its args must be a list of text, not {args!r}.")
        given["args"] = tuple(args)
    return Hook(**given, condition=_condition(table.get("if")), nested=nested)


def _condition(written: object) -> Rule | None:
    if written in (None, ""):
        return None
    # Read as one rule, "Bash(a) || Bash(b)" would match nothing.
    if isinstance(written, str) and not re.search(r"\)\s*([|&,]+|or|and)?\s*\w+\(", written):
        with contextlib.suppress(ConfigError):
            return parse_rules(written)[0]
    raise ConfigError(f'Its if must be one rule, such as "Bash(git push *)", not {written!r}.')
