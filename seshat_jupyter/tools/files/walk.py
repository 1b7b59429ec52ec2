"""Going through a folder as git would, without reaching what the call was not cleared for."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.rules import Rule
from seshat_jupyter.core.text import listed
from seshat_jupyter.policy.places import Protected, Restrained, may_hold_secrets
from seshat_jupyter.policy.tool_rules import names_tool, restrains_every_tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.trust import hook_scripts
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.tools.files.wildcards import Wildcard

IGNORED = "ignored (include_ignored shows them)"
LINKS = "links (give one as the path to follow it)"

_NEVER = {".git", ".ipynb_checkpoints"}
_GENERATED = {"__pycache__", "node_modules"}

# Each folder that has rules, as a prefix of the paths below it, outermost first.
_Ignores = tuple[tuple[str, GitIgnoreSpec], ...]


def walk(context: ToolContext, root: Path) -> Iterator[Path]:
    """Yield the regular files below a real path, in order of name, or that file itself. Blocks."""
    if root.is_file():
        yield root
    else:
        yield from (Path(entry.path) for entry in Walk(context, root).files())


def shown(path: Path | str, workspace: Path) -> str:
    """Name a path from the workspace, if it lies there."""
    name = os.fspath(path).removeprefix(f"{workspace}{os.sep}")
    return "." if name == str(workspace) else name.replace(os.sep, "/")


class Guard:
    """The gate's checks, for the paths that a call finds rather than names."""

    def __init__(self, context: ToolContext) -> None:
        settings, intent = context.settings, context.intent
        self._home = str(seshat_home().resolve())
        hooks = (*settings.pre_tool_hooks, *settings.post_tool_hooks)
        scripts = set(hook_scripts(context.project, hooks))
        self._protected = Protected(context.workspace, scripts)
        # An ask rule that matches the call itself has been answered.
        asking = [rule for rule in settings.ask if not intent.first_match([rule])]
        self._on_reads: dict[Rule, Restrained] = {}
        self._on_writes: dict[Rule, Restrained] = {}
        for rule in (*settings.deny, *asking):
            if rule.pattern and rule.kind in (None, "path"):
                restrained = Restrained(rule.pattern, context.workspace)
                if names_tool(rule, intent.tool) or restrains_every_tool(rule, writing=False):
                    self._on_reads[rule] = self._on_writes[rule] = restrained
                elif restrains_every_tool(rule, writing=True):
                    self._on_writes[rule] = restrained

    def secret(self, path: str) -> bool:
        return path == self._home or may_hold_secrets(path.rpartition(os.sep)[2])

    def rule(self, path: str | Path, writing: bool = False) -> str | None:
        for rule, restrained in (self._on_writes if writing else self._on_reads).items():
            if restrained.covers(path if isinstance(path, Path) else Path(path)):
                return f"the rule {rule} names it"
        return None

    def protection(self, path: Path) -> str | None:
        """Say why a write here needs a call that names it."""
        return self.rule(path, writing=True) or self._protected.why(path)


@dataclass(frozen=True)
class Found:
    entry: os.DirEntry[str]
    depth: int


class Walk:
    """Never follows a link. `skipped` holds what it left out, by reason."""

    def __init__(
        self,
        context: ToolContext,
        root: Path,
        include_ignored: bool = False,
        seconds: float = math.inf,
    ) -> None:
        self.root = root
        self.guard = Guard(context)
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self._workspace = context.workspace
        self._ignoring = not include_ignored
        self._seconds = seconds
        self._wanted: Callable[[str], bool] = lambda path: True

    def files(self, depth: int | None = None) -> Iterator[os.DirEntry[str]]:
        for entry in (found.entry for found in self.entries(depth)):
            if entry.is_symlink():
                self.skip(LINKS, entry.path)
            elif self.guard.secret(entry.path):
                self.skip("may hold secrets", entry.path)
            elif entry.is_file():
                yield entry

    def matching(self, wildcard: Wildcard) -> Iterator[os.DirEntry[str]]:
        """The files that match. Only a skipped file that would have matched is noted."""
        start = len(str(self.root).rstrip(os.sep)) + 1
        self._wanted = lambda path: wildcard.matches(path[start:].replace(os.sep, "/"))
        return (entry for entry in self.files(wildcard.depth) if self._wanted(entry.path))

    def entries(self, depth: int | None = None) -> Iterator[Found]:
        """Each folder comes before what it holds. Secret files are named, but not entered."""
        stack = [self._list(str(self.root), self._inherited())]
        deadline = time.monotonic() + self._seconds
        while stack:
            entries, ignores = stack[-1]
            if (entry := next(entries, None)) is None:
                stack.pop()
            elif time.monotonic() > deadline:
                why = f"after {self._seconds:g} s, everything from"
                self.skipped[why].append(shown(entry.path, self._workspace))
                return
            elif self._admits(entry, ignores):
                yield Found(entry, len(stack))
                deeper = entry.is_dir(follow_symlinks=False) and len(stack) != depth
                if deeper and not self.guard.secret(entry.path):
                    stack.append(self._list(entry.path, ignores))

    def skip(self, why: str, path: str) -> None:
        if self._wanted(path) or Path(path).is_dir():
            self.skipped[why].append(shown(path, self._workspace))

    def notes(self) -> list[str]:
        return [f"[Skipped, {why}: {listed(names, 5)}]" for why, names in self.skipped.items()]

    def _admits(self, entry: os.DirEntry[str], ignores: _Ignores) -> bool:
        if entry.name in _NEVER or entry.name.startswith(".seshat-"):
            return False
        if self.guard.rule(entry.path):
            return False
        folder = entry.is_dir(follow_symlinks=False)
        if self._ignoring and (_ignored(entry.path, folder, ignores) or _generated(entry, folder)):
            self.skip(IGNORED, entry.path)
            return False
        return True

    def _list(self, folder: str, ignores: _Ignores) -> tuple[Iterator[os.DirEntry[str]], _Ignores]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if folder == str(self.root):
                cause = (error.strerror or "").lower()
                raise FileError(f"Cannot list {shown(folder, self._workspace)}: {cause}.") from None
            self.skip("unreadable", folder)
            return iter(()), ignores
        if self._ignoring and any(entry.name in (".gitignore", ".git") for entry in entries):
            ignores += _rules_of(Path(folder))
        return iter(entries), ignores

    def _inherited(self) -> _Ignores:
        """The rules from above. None hold in an ignored folder that was asked for by name."""
        line = [self.root, *self.root.parents]
        top = next((folder for folder in line if os.path.lexists(folder / ".git")), self._workspace)
        ignores: _Ignores = ()
        for n in range(line.index(top) if top in line else 0, 0, -1):
            ignores += _rules_of(line[n])
            if _ignored(str(line[n - 1]), True, ignores):
                ignores = ()
        return ignores


def _rules_of(folder: Path) -> _Ignores:
    lines: list[str] = []
    for name in (".git/info/exclude", ".gitignore"):
        try:
            lines += read_file(folder / name, 10**6).decode("utf-8-sig", "replace").splitlines()
        except FileError:
            continue
    patterns: list[Any] = []
    for line in lines:
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:  # Git passes over such a line too.
            continue
    return ((f"{folder}".rstrip(os.sep) + os.sep, GitIgnoreSpec(patterns)),) if patterns else ()


def _ignored(path: str, is_folder: bool, ignores: _Ignores) -> bool:
    for prefix, spec in reversed(ignores):
        verdict = spec.check_file(path[len(prefix) :] + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _generated(entry: os.DirEntry[str], is_folder: bool) -> bool:
    return is_folder and (entry.name in _GENERATED or os.path.lexists(f"{entry.path}/pyvenv.cfg"))
