"""Fills a skill's placeholders, ours and Claude Code's."""

import re

from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.skills.catalogue import Skill

_WORD = re.compile(r""""([^"]*)"|'([^']*)'(?!\S)|(\S+)""")


def filled(skill: Skill, arguments: str, context: TurnContext) -> str:
    """Substitute in one pass, so that an argument which looks like a placeholder stays text."""
    given = _argument_values(skill.definition.argument_names(), arguments)
    places = {
        "SKILL_DIR": str(skill.path.parent),
        "PROJECT_DIR": str(context.project),
        "SESSION_ID": context.session.id,
    }
    fixed = {f"{who}_{n}": value for who in ("SESHAT", "CLAUDE") for n, value in places.items()}
    used = False

    def value(found: re.Match[str]) -> str:
        nonlocal used
        slashes, name = found["slashes"], found["braced"] or found["bare"]
        if found["braced"] in fixed:
            return slashes + fixed[name]
        if len(slashes) == 1 and found["bare"]:
            return found[0][1:]
        # In a shell snippet, ${1} is the script's own.
        if name not in given or (found["braced"] and name.isdigit()):
            return found[0]
        used = True
        return slashes + given[name]

    body = _placeholder(skill.definition.argument_names()).sub(value, skill.definition.body)
    return body if used or not arguments else f"Arguments: {arguments}\n\n{body}"


def _argument_values(names: list[str], arguments: str) -> dict[str, str]:
    words = ["".join(forms) for forms in _WORD.findall(arguments)]
    values = dict.fromkeys(names, "") | dict(zip(names, words, strict=False))
    if names and len(words) > len(names):
        values[names[-1]] = " ".join(words[len(names) - 1 :])
    for index, word in enumerate(words):
        values[str(index)] = values[f"ARGUMENTS[{index}]"] = word
    return values | {"ARGUMENTS": arguments}


def _placeholder(names: list[str]) -> re.Pattern[str]:
    longest_first = sorted(filter(None, [*names, "ARGUMENTS"]), key=len, reverse=True)
    words = "|".join(map(re.escape, longest_first))
    # $1.50 and $1,000 are amounts. Only an escape takes them, to drop its backslash.
    index = r"(?<=\\\$)\d+|\d+(?!\w|[.,]\d)"
    bare = rf"ARGUMENTS\[\d+\]|(?:{words})(?!\w)|{index}"
    return re.compile(rf"(?P<slashes>\\{{0,2}})\$(?:\{{(?P<braced>[\w-]+)\}}|(?P<bare>{bare}))")
