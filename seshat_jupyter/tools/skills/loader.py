"""Lists skills, loads one's instructions, and reads the files that it bundles."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import listed
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.skills.access import denying_rule
from seshat_jupyter.tools.skills.catalogue import Skill, discover, is_listed
from seshat_jupyter.tools.skills.definition import read_text
from seshat_jupyter.tools.skills.placeholders import filled

PAGE = 9_000
MAX_ARGUMENTS = 2_000
NO_EFFECT = ("allowed-tools", "hooks", "shell", "model", "context", "agent", "effort", "paths")
_MAX_FILES = 30


def list_skills(context: TurnContext, collection: str | None, offset: int) -> ToolResult:
    catalogue, lines = discover(context), []
    for skill in catalogue.skills.values():
        denied = denying_rule(context, skill.path, "seshat_list_skills")
        if collection in (None, skill.collection) and not denied:
            hint = skill.definition.text("argument-hint")
            line = f"{skill.name} ({skill.collection}): {skill.summary()}"
            line += f" Arguments: {hint[:200]}" if hint else ""
            lines.append(line if skill.for_model else f"{line} [Only the user can start it.]")
    lines = lines or [f"There are no {collection or 'usable'} skills."]
    return plain(_page(context, "\n".join([*lines, *catalogue.notices]), offset))


def use_skill(context: TurnContext, name: str, arguments: str, offset: int) -> ToolResult:
    if len(arguments) > MAX_ARGUMENTS:
        raise FileError(f"args takes at most {MAX_ARGUMENTS:,} characters.")
    skill = _find(context, name, "skill")
    if context.direct and not skill.definition.switch("user-invocable", True):
        raise FileError(f"Only the model can start {skill.name}: it sets user-invocable to false.")
    if not (context.direct or skill.for_model):
        raise FileError(f'Only the user can start it, with %agent_call skill("{skill.name}").')
    parts = [f"Follow the skill {skill.name}.", filled(skill, arguments, context)]
    if ignored := [field for field in NO_EFFECT if field in skill.definition.fields]:
        parts.append(f"These fields of the skill have no effect here: {', '.join(ignored)}.")
    text = "\n\n".join(filter(None, [*parts, _bundle_note(context, skill, "skill")]))
    text = _page(context, text, offset)
    if context.direct:
        context.tell_model(text, text)
        text += "\n\nThe model gets this with your next prompt."
    return plain(text)


def read_skill(context: TurnContext, name: str, file: str | None, offset: int) -> ToolResult:
    skill = _find(context, name, "seshat_read_skill")
    if not file or file.lower() == skill.path.name.lower():
        definition = skill.definition
        text = f"{skill.path}\n---\n{definition.frontmatter}---\n{definition.body}"
        note = _bundle_note(context, skill, "seshat_read_skill")
        return plain(_page(context, f"{text}\n\n{note}".rstrip(), offset))
    real = _bundled(context, skill, file, "seshat_read_skill")
    if not os.path.isfile(real):  # noqa: PTH113  Unlike Path's, it takes an overlong name.
        note = _bundle_note(context, skill, "seshat_read_skill") or "It bundles none."
        raise FileError(f"{skill.name} has no file {file[:200]!r}. {note}")
    text = _page(context, read_text(real), offset) or "The file is empty."
    # Markdown is more of the instructions. Anything else may be data.
    return plain(text) if real.suffix.lower() == ".md" else ToolResult(text)


def _find(context: TurnContext, name: str, tool: str) -> Skill:
    skill = discover(context).named(name)
    if rule := denying_rule(context, skill.path, tool):
        raise FileError(f"The rule {rule} forbids the skill {skill.name}.")
    return skill


def _bundled(context: TurnContext, skill: Skill, file: str, tool: str) -> Path:
    folder = skill.path.parent.resolve()
    place = Place.of(file.replace("\\", "/"), folder, False)
    if not place.real.is_relative_to(folder):
        raise FileError(f"{file[:200]} is outside the skill's folder.")
    # Judged as if it lay elsewhere: a user's skills are among the agent's own files.
    inside, stand_in = place.real.relative_to(folder), Path(folder.anchor, "skill")
    moved = Place(stand_in / place.named.name, stand_in / inside, False)
    if moved.sensitivity(stand_in) or not all(map(is_listed, inside.parts)):
        raise FileError(f"{file[:200]} is hidden or may hold secrets, so it is not read.")
    for path in (skill.path.parent / file, place.real):
        if rule := denying_rule(context, path, tool):
            raise FileError(f"The rule {rule} forbids reading {file[:200]}.")
    return place.real


def _bundle_note(context: TurnContext, skill: Skill, tool: str) -> str:
    def readable() -> Iterator[str]:
        for folder, folders, files in os.walk(skill.path.parent):
            folders[:] = sorted(filter(is_listed, folders))
            for path in (Path(folder, name) for name in sorted(files)):
                file = path.relative_to(skill.path.parent).as_posix()
                try:
                    _bundled(context, skill, file, tool)
                except FileError:
                    continue
                if path != skill.path:
                    yield file

    if not (files := list(islice(readable(), 10 * _MAX_FILES))):
        return ""
    return f"Files in {skill.path.parent}, for seshat_read_skill: {listed(files, _MAX_FILES)}"


def _page(context: TurnContext, text: str, offset: int) -> str:
    # Redacted before it is cut, as half a secret would not be recognised.
    text = context.redact(text)
    if offset and not 0 < offset < len(text):
        raise FileError(f"offset must be from 0 to {max(len(text) - 1, 0)}.")
    end = offset + PAGE
    more = f"\n[There is more: call again with offset={end}.]" if end < len(text) else ""
    return text[offset:end] + more
