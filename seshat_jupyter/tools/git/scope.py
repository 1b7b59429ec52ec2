"""The part of a repository that a call was cleared for, and which files in it stay closed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from seshat_jupyter.core.rules import Rule
from seshat_jupyter.core.text import count
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.git.repository import GitError, Repository, literal

MAX_LISTED = 100


@dataclass(frozen=True)
class Scope:
    """`target` is the file or folder that the gate has seen.

    Attributes:
        writing: The files would change, so it is the rules on writing that bind.
    """

    context: ToolContext
    repository: Repository
    target: Path
    writing: bool = False

    @classmethod
    async def of(cls, context: ToolContext, given: str | None = None) -> Self:
        require_workspace(context)
        target = context.workspace if given is None else context.real_path(given)
        return cls(context, await Repository.around(target), target)

    @property
    def pathspec(self) -> str:
        return literal(self.repository.relative(self.target))

    async def require_known(self, commit: str) -> None:
        """A mistyped path must not pass for a file without changes."""
        name = self.repository.relative(self.target)
        if self.target.exists() or await self.repository.value(
            "ls-tree", commit, "--", self.pathspec
        ):
            return
        raise GitError(f"There is no {self.shown(name)}. Paths are literal: * and ? match nothing.")

    def shown(self, path: str) -> str:
        """Name a file as the other tools take it: from the workspace, and on one line."""
        full, workspace = self.repository.top / path, self.context.workspace
        same_drive = full.anchor == workspace.anchor
        name = Path(os.path.relpath(full, workspace) if same_drive else full).as_posix()
        return name if name.isprintable() else repr(name)

    def denied(self, path: str) -> bool:
        return self._matches(path, self.context.settings.deny)

    def closed(self, path: str) -> str | None:
        """Say why a file that the call did not name may not be shown or staged."""
        if self.denied(path):
            return "a deny rule names it"
        context, place = self.context, self._place(path)
        if place.real == self.target:
            return None
        unasked = [r for r in context.settings.ask if not context.intent.first_match([r])]
        if unasked and self._matches(path, unasked):
            return "a rule asks before it is read"
        intent = replace(context.intent, places=(place,))
        if not intent.unopened(context.settings.allow, ()):
            return None
        if place.real.is_relative_to(context.workspace):
            return "it may hold secrets"
        if not place.real.is_relative_to(self.target):
            return "it is outside the workspace"
        return "it may hold secrets" if place.sensitivity(self.target) else None

    def _place(self, path: str) -> Place:
        # git stores a link as its text, and never follows it.
        return Place(full := self.repository.top / path, full, self.writing)

    def _matches(self, path: str, rules: Iterable[Rule]) -> bool:
        if not (rules := [rule for rule in rules if rule.pattern]):
            return False
        intent = replace(self.context.intent, places=(self._place(path),))
        return intent.first_match(rules) is not None


def require_workspace(context: ToolContext) -> None:
    """Above a worktree that was deleted, git would find the person's own checkout."""
    if not context.workspace.is_dir():
        raise GitError(f"{context.workspace} no longer exists. From a worktree, use exit_worktree.")


def section(title: str, lines: list[str], most: int = MAX_LISTED) -> list[str]:
    """A titled list, or nothing if it is empty."""
    if not lines:
        return []
    rest = [f"… and {len(lines) - most:,} more"] if len(lines) > most else []
    return [f"{title} ({len(lines):,}):", *(f"  {line}" for line in [*lines[:most], *rest])]


def left_out(number: int) -> list[str]:
    return [f"Left out, by a deny rule: {count(number, 'file')}."] if number else []
