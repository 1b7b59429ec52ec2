"""Allow, ask and deny rules, as they are written in settings."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.values import means_nothing, split_outside

Kind = Literal["path", "host", "command"]

_KINDS: tuple[Kind, ...] = ("path", "host", "command")
_SHELLS = ("bash", "monitor", "write_stdin")
_WRITTEN = re.compile(r"([\w*-]+)(?:\((.+)\))?|tool:([\w*-]+)(?::(.+))?", re.DOTALL)


class Rule(NamedTuple):
    """A tool's name, which may hold `*`, and perhaps a pattern for what it touches.

    A pattern with no `kind` is tried on the call's command, else its paths, else its hosts.
    """

    tool: str
    pattern: str | None = None
    kind: Kind | None = None

    def __str__(self) -> str:
        if self.pattern is None:
            return self.tool
        return f"{self.tool}({f'{self.kind}:' if self.kind else ''}{self.pattern})"


def parse_rules(value: object) -> tuple[Rule, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(_parse_rule(rule) for item in items for rule in _one_by_one(item))


def _one_by_one(item: object) -> list[object]:
    """A text may list rules. Read as one, `bash(a), bash(b)` would forbid neither."""
    if not isinstance(item, str) or item.strip().startswith("tool:"):
        return [item]
    if means_nothing(item) or item.strip() == "[]":
        return []
    inner = re.sub(r"(?s)^\[(.*)\]$", r"\1", item.strip())
    parts = [part.strip().strip("'\"") for part in split_outside(inner, r",|(?<=\))\s+")]
    rules = list(filter(None, parts))
    return [*rules] if rules and all(map(_WRITTEN.fullmatch, rules)) else [item]


def _parse_rule(item: object) -> Rule:
    if isinstance(item, Rule):
        return item
    if isinstance(item, Mapping):
        return _from_table(item)
    if not isinstance(item, str) or not (written := _WRITTEN.fullmatch(item.strip())):
        raise ConfigError(
            f'{item!r} is not a rule. Write "bash", "bash(git status:*)" or "*(path:data/**)".'
        )
    tool, pattern = written[1] or written[3], written[2] or written[4]
    for kind in _KINDS:
        if pattern and pattern.startswith(f"{kind}:") and not _names_a_program(tool, pattern):
            return Rule(tool, pattern.removeprefix(f"{kind}:").strip(), kind)
    return Rule(tool, pattern)


def _names_a_program(tool: str, pattern: str) -> bool:
    """`bash(host:*)` is the prefix rule for the program `host`. `web_fetch(host:*)` is any host."""
    takes_commands = tool.lower() in _SHELLS or pattern == "command:*"
    return takes_commands and pattern.partition(":")[2] == "*"


def _from_table(table: Mapping[object, object]) -> Rule:
    for key, value in table.items():
        if key not in ("tool", *_KINDS):
            raise ConfigError(unknown_name("part of a rule", str(key), ("tool", *_KINDS)))
        if not isinstance(value, str) or not value:
            raise ConfigError(f"The {key} of a rule must be text.")
    kinds = [kind for kind in _KINDS if kind in table]
    if len(kinds) > 1 or not table:
        raise ConfigError("A rule has a tool, and at most one of path, host and command.")
    tool = str(table.get("tool", "*"))
    return Rule(tool, str(table[kinds[0]]), kinds[0]) if kinds else Rule(tool)
