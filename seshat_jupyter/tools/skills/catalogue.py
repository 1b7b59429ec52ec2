"""Finds skills: the project's once it is trusted, then the user's, then those that we ship."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seshat_jupyter.core.errors import ConfigError, FileError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.text import count, shorten, unknown_name
from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.store.config import is_trusted
from seshat_jupyter.store.trust import SKILL_FOLDERS
from seshat_jupyter.tools.skills.access import denying_rule
from seshat_jupyter.tools.skills.definition import FILE_NAME, Definition, parse, read_text

MAX_DEPTH = 4
MAX_FOLDERS = 2_000
MAX_DESCRIPTION = 1_024
SKIPPED_FOLDERS = ("__pycache__", "node_modules")


class Skill(NamedTuple):
    name: str
    collection: str
    path: Path
    definition: Definition

    @property
    def for_model(self) -> bool:
        return not self.definition.switch("disable-model-invocation", False)

    def summary(self, limit: int = MAX_DESCRIPTION) -> str:
        text = self.definition.text
        return shorten(f"{text('description')} {text('when_to_use')}", limit)


@dataclass
class Catalogue:
    """`notices` say why a skill is not among `skills`. They quote nothing from its file."""

    skills: dict[str, Skill] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def named(self, name: str) -> Skill:
        if found := self.skills.get(name.strip().strip("/").replace("/", ":").lower()):
            return found
        raise FileError(" ".join([unknown_name("skill", name, self.skills), *self.notices[:5]]))


def discover(context: TurnContext) -> Catalogue:
    """The first skill of a name wins."""
    project, catalogue = context.project, Catalogue()
    # Trust does not cover what lies behind a linked folder, so a project's are not followed.
    roots = [project / folder for folder in SKILL_FOLDERS]
    found = [("project", *entry) for root in roots for entry in _walk(root, follow=False)]
    if found and not _trusted(project):
        catalogue.notices.append(
            f"This project has {count(len(found), 'skill')} that the agent will not use until you "
            "trust the project as it is now: run %agent_config --trust, or seshat trust."
        )
        found = []
    found += [("user", *entry) for entry in _walk(seshat_home() / "skills", follow=True)]
    found += [("builtin", *e) for e in _walk(Path(__file__).with_name("builtin"), follow=False)]
    for collection, name, path in found:
        if name in catalogue.skills:
            continue
        try:
            skill = Skill(name, collection, path, _load(path, collection, context))
        except FileError as error:
            catalogue.notices.append(f"The skill in {path} is not used. {error}")
        else:
            catalogue.skills[name] = skill
    return catalogue


def _trusted(project: Path) -> bool:
    try:
        return is_trusted(project)
    except (OSError, ConfigError):
        return False


def _load(path: Path, collection: str, context: TurnContext) -> Definition:
    if rule := denying_rule(context, path):
        raise FileError(f"The rule {rule} forbids reading it.")
    real = Path(os.path.realpath(path))
    if collection == "project" and not real.is_relative_to(context.project):
        raise FileError("A link leads outside the project.")
    definition = parse(read_text(real))
    if not definition.text("description"):
        raise FileError("It has no description.")
    if not definition.body:
        raise FileError("It has no instructions below its frontmatter.")
    return definition


def _walk(root: Path, follow: bool) -> Iterator[tuple[str, Path]]:
    for seen, (folder, folders, files) in enumerate(os.walk(root, followlinks=follow)):
        if seen >= MAX_FOLDERS:
            return
        parts = Path(folder).relative_to(root).parts
        name = min((name for name in files if name.lower() == FILE_NAME), default=None)
        if name and parts:
            yield ":".join(parts).lower(), Path(folder, name)
        if (name and parts) or len(parts) >= MAX_DEPTH:
            folders.clear()
        folders[:] = sorted(filter(is_listed, folders))


def is_listed(name: str) -> bool:
    return not name.startswith(".") and name not in SKIPPED_FOLDERS
