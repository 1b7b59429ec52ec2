"""Checks a skill against the format, more strictly than loading does."""

import os
import re
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count, listed
from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.skills.access import denying_rule
from seshat_jupyter.tools.skills.catalogue import MAX_DESCRIPTION
from seshat_jupyter.tools.skills.definition import FILE_NAME, Definition, parse, read_text
from seshat_jupyter.tools.skills.loader import NO_EFFECT

MIN_DESCRIPTION = 30
MAX_LINES = 800

_NAME = re.compile(r"(?!-)(?!.*--)[a-z0-9_-]{1,64}(?<!-)")
_KNOWN = {
    *("name", "description", "when_to_use", "argument-hint", "arguments", "user-invocable"),
    *("disable-model-invocation", "version", "license", "compatibility", "metadata", *NO_EFFECT),
}


def validate(context: TurnContext, real: Path) -> ToolResult:
    path = _skill_file(context, real)
    folder, errors, warnings, unknown = path.parent.name, [], [], []
    if not _NAME.fullmatch(folder):
        errors.append(
            "The folder's name must be 1 to 64 of a-z, 0-9, _ and -, "
            "with no hyphen at an end or beside another."
        )
    try:
        definition = parse(read_text(path.resolve()))
    except FileError as error:
        errors.append(str(error))
    else:
        errors += _errors(definition)
        warnings = _warnings(definition, folder)
        unknown = [name[:64] for name in definition.fields if name not in _KNOWN]
    lines = [f"{path} is {'not ' if errors else ''}a valid skill."]
    lines += [f"Error: {error}" for error in errors] + [f"Warning: {w}" for w in warnings]
    text = private = "\n".join(lines)
    if unknown:
        private += f"\nWarning: {count(len(unknown), 'unknown field')}"
        text = f"{private}: {listed(unknown)}."
    return ToolResult(text, without_values=private)


def _skill_file(context: TurnContext, real: Path) -> Path:
    if real.name.lower() == FILE_NAME and real.is_file():
        return real
    try:
        path = min(entry for entry in real.iterdir() if entry.name.lower() == FILE_NAME)
    except (OSError, ValueError):
        raise FileError(f"{real} is neither a SKILL.md nor a folder that holds one.") from None
    # The gate has seen only the folder.
    if rule := denying_rule(context, path, "seshat_validate_skill"):
        raise FileError(f"The rule {rule} forbids reading {path}.")
    if Path(os.path.realpath(path)) != path:
        raise FileError(f"{path} is a link. Give the path of the file that it leads to.")
    return path


def _errors(definition: Definition) -> list[str]:
    description = definition.text("description")
    checks = (
        (not definition.text("name"), "The frontmatter has no name."),
        (not description, "The frontmatter has no description."),
        (
            len(description) > MAX_DESCRIPTION,
            f"The description is over {MAX_DESCRIPTION:,} characters.",
        ),
        ("<" in description or ">" in description, "The description has angle brackets."),
        (not definition.body, "There are no instructions below the frontmatter."),
    )
    return [message for failed, message in checks if failed]


def _warnings(definition: Definition, folder: str) -> list[str]:
    ignored = ", ".join(field for field in NO_EFFECT if field in definition.fields)
    checks = (
        (
            definition.text("name") not in ("", folder),
            "The name differs from the folder's, which is the one that counts.",
        ),
        (
            0 < len(definition.text("description")) < MIN_DESCRIPTION,
            f"The description is under {MIN_DESCRIPTION} characters. Say when to use the skill.",
        ),
        (
            definition.body.count("\n") >= MAX_LINES,
            f"The instructions are over {MAX_LINES} lines. Move detail into files beside them.",
        ),
        (
            not _is_yaml(definition.frontmatter),
            "The frontmatter works here, but is not strict YAML. For other agents, quote values "
            "that hold a colon or start with a bracket.",
        ),
        (bool(ignored), f"These fields have no effect here: {ignored}."),
    )
    return [message for applies, message in checks if applies]


def _is_yaml(text: str) -> bool:
    import yaml

    try:
        return isinstance(yaml.load(text, yaml.BaseLoader), dict | None)
    except (yaml.YAMLError, RecursionError):
        return False
