"""What a model is told without asking: the list of skills, and the project's instructions."""

import os
import re

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.policy.places import INSTRUCTION_FILES, Place
from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.skills.access import denying_rule
from seshat_jupyter.tools.skills.catalogue import discover
from seshat_jupyter.tools.skills.definition import read_text

MAX_LIST_CHARACTERS = 4_000
MAX_INSTRUCTIONS = 16_000
SMALL_MODEL_INSTRUCTIONS = 1_000
_MAX_NOTICES = 5

_LEAD = (
    "When a task matches a skill, first call `skill` with its name. "
    "If you lack that tool, load it with tool_search select:skill."
)


def lasting_texts(context: TurnContext) -> dict[str, str]:
    texts = {"skills": _skill_list(context), "project_instructions": _instructions(context)}
    # A file must not be able to end its block and go on as the person.
    return {tag: re.sub(rf"(?i)<(?=\s*/\s*{tag})", "&lt;", text) for tag, text in texts.items()}


def _skill_list(context: TurnContext) -> str:
    model = context.model
    if not model or model.small or not model.calls_tools or not context.can_use("skill"):
        return ""
    catalogue = discover(context)
    for notice in catalogue.notices[:_MAX_NOTICES]:
        _tell_once(context, notice)
    skills = [
        skill
        for skill in catalogue.skills.values()
        if skill.for_model and not denying_rule(context, skill.path, "skill")
    ]
    if not skills:
        return ""
    # Descriptions get shorter before any skill is left out.
    each = max(MAX_LIST_CHARACTERS // len(skills) - max(len(s.name) for s in skills) - 5, 80)
    lines, room = [_LEAD], MAX_LIST_CHARACTERS
    for listed, skill in enumerate(skills):
        line = f"- {skill.name}: {skill.summary(min(each, 600))}"
        if (room := room - len(line) - 1) < 0:
            lines.append(f"seshat_list_skills has {len(skills) - listed:,} more.")
            break
        lines.append(line)
    return "\n".join(lines)


def _instructions(context: TurnContext) -> str:
    workspace = context.workspace
    name = next((name for name in INSTRUCTION_FILES if os.path.lexists(workspace / name)), None)
    if name is None:
        return ""
    place = Place.of(name, workspace, False)
    if denying_rule(context, place.named):
        return ""
    try:
        if place.named.is_symlink() and (why := place.sensitivity(workspace)):
            raise FileError(f"It is a link, and {why}.")
        text = read_text(place.real).strip()
    except FileError as error:
        _tell_once(context, f"{name} is not used. {error}")
        return ""
    small = context.model and context.model.small
    limit = SMALL_MODEL_INSTRUCTIONS if small else MAX_INSTRUCTIONS
    if len(text) > limit:
        _tell_once(context, f"This model gets only the first {limit:,} characters of {name}.")
        # Redacted before it is cut, as half a secret would not be recognised.
        text = context.redact(text[: 2 * limit])[:limit] + "\n[The rest is cut.]"
    return text and f"From this project's {name}. The user's own requests come first.\n\n{text}"


def _tell_once(context: TurnContext, text: str) -> None:
    if not context.in_subagent:
        context.warn_once(text)
