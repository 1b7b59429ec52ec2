"""Which tools a rule is about."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import lru_cache

from seshat_jupyter.core.rules import Rule
from seshat_jupyter.core.tool import Tool

# These run commands too, so whatever restrains bash restrains them.
RESTRAINED_AS_BASH = ("monitor", "write_stdin", "ssh")
# Leave to run a command here is not leave to run it on a server, or to type it into a program.
ALLOWED_AS_BASH = ("monitor",)


def names_tool(rule: Rule, tool: Tool, as_bash: Collection[str] = RESTRAINED_AS_BASH) -> bool:
    borrowed = ("bash",) if tool.family == "shell" and tool.name in as_bash else ()
    return _fits_any((*tool.names, *borrowed), rule.tool)


@lru_cache(4_096)
def _fits_any(names: tuple[str, ...], pattern: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)


def restrains_every_tool(rule: Rule, writing: bool) -> bool:
    """A path that read_file may not read, or write_file write, is closed by any other route too."""
    names = ("write_file", "write") if writing else ("read_file", "read")
    is_path = bool(rule.pattern) and rule.kind in (None, "path")
    return is_path and any(fnmatchcase(name, rule.tool.lower()) for name in names)
