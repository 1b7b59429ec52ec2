"""Deny rules for files that a call names only indirectly, such as by a skill's name."""

from fnmatch import fnmatchcase
from pathlib import Path

from seshat_jupyter.core.rules import Rule
from seshat_jupyter.policy.places import Place
from seshat_jupyter.policy.tool_rules import restrains_every_tool
from seshat_jupyter.runtime.tool_context import TurnContext


def denying_rule(context: TurnContext, path: Path, tool: str = "read_file") -> Rule | None:
    """What `read_file` may not read is not read by another route either."""
    workspace = context.workspace
    for rule in context.settings.deny:
        binds = fnmatchcase(tool, rule.tool.lower()) or restrains_every_tool(rule, writing=False)
        if not (binds and rule.pattern and rule.kind in (None, "path")):
            continue
        if Place.of(str(path), workspace, False).may_match(rule.pattern, workspace):
            return rule
    return None
