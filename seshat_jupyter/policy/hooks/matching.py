"""Which hooks hear of a call, under what name, and in whose terms."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.core.rules import Rule
from seshat_jupyter.policy.hooks.equivalents import CHANGE, MAX_FILES, Equivalent
from seshat_jupyter.policy.hooks.protocol import HookCall
from seshat_jupyter.policy.hooks.telling import Telling
from seshat_jupyter.policy.places import Place, host_matches, host_of
from seshat_jupyter.policy.shell import parse_command
from seshat_jupyter.policy.tool_rules import ALLOWED_AS_BASH, RESTRAINED_AS_BASH


def own_names(tool: str, aliases: Sequence[str], as_bash: Sequence[str]) -> tuple[str, ...]:
    return (tool, *aliases, *(["bash"] if tool in as_bash else []))


def rule_names(rule: Rule | None, names: Iterable[str]) -> bool:
    """As in Claude Code's rules, `Edit` is any change to a file, and `mcp__x` all of a server."""
    if rule is None:
        return True
    wanted = CHANGE if rule.tool == "Edit" else (rule.tool, f"{rule.tool}__*")
    return any(fnmatchcase(name.lower(), want.lower()) for name in names for want in wanted)


def tellings(
    hook: Hook, call: HookCall, equivalents: Sequence[Equivalent], after: bool
) -> list[Telling]:
    """Return one for each time that the hook is to run."""
    rule, ours = hook.condition, own_names(call.tool, call.aliases, RESTRAINED_AS_BASH)
    fitting = [
        each
        for each in equivalents
        if rule_names(rule, (*ours, *each.names)) and _fits(rule, each, call)
    ]
    theirs = [
        Telling(call, each, name, each.same and _may_allow(rule, each))
        for each in fitting
        if (name := next((name for name in each.names if hook.matches([name])), None))
    ]
    if not hook.matches(ours) or (theirs and rule and rule.tool[0].isupper()):
        return theirs
    alone = Equivalent((), {})
    # Where no command or path stands for the whole call, a pattern is tried on its arguments.
    by_arguments = not any(each.same or each.path for each in equivalents)
    if rule and not (
        fitting or (by_arguments and rule_names(rule, ours) and _fits(rule, alone, call))
    ):
        return []
    # A script for every tool may be a guard that reads `file_path`, so it hears of each file.
    every_file = theirs and hook.command and not after and len(fitting) <= MAX_FILES
    allows = hook.matches(own_names(call.tool, call.aliases, ALLOWED_AS_BASH))
    if rule and rule.pattern:
        allows &= len(fitting) == len(equivalents) and all(_may_allow(rule, e) for e in fitting)
    own = [
        Telling(call, each, None, allows)
        for each in (fitting if every_file else fitting[:1]) or [alone]
    ]
    # Nothing says which names a script in Claude Code's form looks for, so it gets both.
    return own + theirs if hook.nested and hook.command else own


def _may_allow(rule: Rule | None, equivalent: Equivalent) -> bool:
    """A hook for `git *` runs for `git status && rm x`, but its allow does not cover the rest."""
    command = equivalent.fields.get("command")
    if not (rule and rule.pattern and command):
        return True
    return parse_command(command).allowed_by([rule.pattern])


def _fits(rule: Rule | None, equivalent: Equivalent, call: HookCall) -> bool:
    """When unsure, the hook runs."""
    if rule is None or (pattern := rule.pattern) is None:
        return True
    fields = equivalent.fields
    if "command" in fields:
        is_for_commands = rule.kind in (None, "command")
        return not is_for_commands or parse_command(fields["command"]).denied_by(pattern)
    if "url" in fields:
        host = host_of(fields["url"])
        return not host or host_matches(host, pattern.removeprefix("domain:"))
    if equivalent.path:
        place = Place.of(equivalent.path, call.workspace, equivalent.writes)
        return any(place.may_match(form, call.workspace) for form in _path_forms(pattern))
    stem = re.sub(r"[: ]\*$", "", pattern).lower()
    texts = (
        value.lower() for value in (call.arguments | fields).values() if isinstance(value, str)
    )
    return any(fnmatchcase(text, stem) or fnmatchcase(text, pattern.lower()) for text in texts)


def _path_forms(pattern: str) -> list[str]:
    """In Claude Code, `//x` is an absolute path and `/x` starts at the project."""
    if pattern.startswith("//"):
        return [pattern[1:]]
    return [pattern, f".{pattern}"] if pattern.startswith("/") else [pattern]
