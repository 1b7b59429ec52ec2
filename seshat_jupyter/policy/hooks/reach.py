"""Finds the hooks that would never run, so that nobody relies on one."""

import re
from collections.abc import Iterable, Sequence

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.hooks.equivalents import BASH, COUNTERPARTS, FETCH, NOTEBOOK, READ
from seshat_jupyter.policy.hooks.matching import own_names, rule_names
from seshat_jupyter.policy.tool_rules import RESTRAINED_AS_BASH

_ANY_TOOL_MAY_BE = (*BASH, *READ, *NOTEBOOK, *FETCH)
_THEIR_TOOLS = {names for names, _ in COUNTERPARTS.values()}
# Often listed beside Bash. Nothing here is like it.
_NO_COUNTERPART = ("PowerShell",)
_SERVED_TOOL = re.compile(r"mcp__.+__.+")


def check_reach(hooks: Iterable[Hook], tools: Sequence[Tool]) -> list[str]:
    """Raise for a hook that can match no tool. Return cautions for those that miss only some."""
    ours = [own_names(tool.name, tool.aliases, RESTRAINED_AS_BASH) for tool in tools]
    known = sorted({name for names in (*ours, *_THEIR_TOOLS) for name in names})
    cautions = []
    for hook in hooks:
        unknown = [n for n in hook.listed_names if n not in (*known, *_NO_COUNTERPART)]
        hint = f" {unknown_name('tool', unknown[0], known)}" if unknown else ""
        said = f"The hook `{hook.name}` has the matcher {hook.matcher!r}"
        said += f" and the if {hook.condition}" if hook.condition else ""
        if _matches_some(hook, ours):
            cautions += [f"{said}, of which a part matches nothing.{hint}"] if unknown else []
        elif _awaits_server(hook):
            cautions.append(f"{said}, which matches no tool of a connected MCP server.")
        else:
            if unknown and unknown[0].startswith("mcp__"):
                hint = f" For all of a server's tools, write {unknown[0].rstrip('_')}__.*"
            raise ConfigError(
                f"{said}, so it can match no tool and would never run.{hint} "
                "Correct or remove the hook, or add its tool first."
            )
    return cautions


def _matches_some(hook: Hook, ours: Sequence[tuple[str, ...]]) -> bool:
    rule = hook.condition
    for names in ours:
        theirs = COUNTERPARTS[names[0]][0] if names[0] in COUNTERPARTS else _ANY_TOOL_MAY_BE
        if hook.matches(names) and rule_names(rule, (*names, *theirs)):
            return True
        if hook.matches(theirs) and rule_names(rule, names):
            return True
    return any(hook.matches(names) and rule_names(rule, names) for names in _THEIR_TOOLS)


def _awaits_server(hook: Hook) -> bool:
    """A server that is down or not yet added has no tools to check against."""
    if hook.condition:
        return hook.condition.tool.startswith("mcp__")
    if hook.listed_names:
        return any(map(_SERVED_TOOL.fullmatch, hook.listed_names))
    return "__" in hook.matcher or "mcp" in hook.matcher
