"""Paths and hosts: which are sensitive, and whether a pattern names them."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from seshat_jupyter.core.home import seshat_home

WORKTREES = ".worktrees"
# The first that exists is sent to the model.
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")

_PROTECTED_FOLDERS = {".git", ".seshat", ".claude", ".agents"}
_PROTECTED_FILES = {
    "skill.md": "a skill",
    "agents.md": "the project's instructions",
    "claude.md": "the project's instructions",
    ".mcp.json": "the project's MCP servers",
}
# These may be links, and then a write to where they lead changes them too.
_OFTEN_LINKED = (
    *INSTRUCTION_FILES,
    ".mcp.json",
    ".seshat/skills",
    ".agents/skills",
    ".claude/skills",
)
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube"}
_SECRET_FILE = re.compile(
    r"\.env(\.(?!example$|sample$|template$).+)?|.+\.env|\.envrc|\.netrc|\.pgpass|\.pypirc|\.npmrc"
    r"|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)|.+\.(pem|key|p12|pfx)|kaggle\.json"
    r"|(secrets?|credentials?|service.?account)(\.(json|toml|ya?ml|ini))?"
)


def may_hold_secrets(name: str) -> bool:
    """Tell from the name of a file or folder."""
    return name.lower() in _SECRET_FOLDERS or bool(_SECRET_FILE.fullmatch(name.lower()))


class Place(NamedTuple):
    """A path as it was `named`, made absolute, and the `real` one that its links lead to."""

    named: Path
    real: Path
    writing: bool

    @classmethod
    def of(cls, given: str, workspace: Path, writing: bool) -> "Place":
        path = workspace / os.path.expanduser(given.replace("\0", ""))  # noqa: PTH111
        return cls(Path(os.path.normpath(path)), Path(os.path.realpath(path)), writing)

    def protection(self, workspace: Path, hook_scripts: Collection[Path]) -> str | None:
        """Say why this write must always ask: it could change what runs without approval."""
        if not self.writing:
            return None
        protected = Protected(workspace, hook_scripts)
        return protected.by_name(self.named) or protected.why(self.real)

    def sensitivity(self, workspace: Path) -> str | None:
        """Say why touching this asks, even for a tool that is otherwise allowed."""
        verb = "writes" if self.writing else "reads"
        if not self.real.is_relative_to(workspace):
            return f"it {verb} {self.real}, outside the workspace"
        for path in (self.named, self.real):
            folders = {part.lower() for part in path.parts[len(workspace.parts) :]}
            if _SECRET_FILE.fullmatch(path.name.lower()) or folders & _SECRET_FOLDERS:
                return f"it {verb} {path.name}, which may hold secrets"
        in_home = self.real.is_relative_to(seshat_home().resolve())
        return f"it {verb} the agent's own files" if in_home else None

    def surely_matches(self, pattern: str, workspace: Path) -> bool:
        """For allowing: only the real path counts, and a bare name only inside the workspace."""
        if _is_bare(pattern):
            inside = self.real.is_relative_to(workspace)
            parts = self.real.relative_to(workspace).parts if inside else ()
            return any(fnmatchcase(part, pattern) for part in parts)
        return bool(_compiled(pattern, workspace, True, 0).fullmatch(self.real.as_posix()))

    def may_match(self, pattern: str, workspace: Path) -> bool:
        """For denying: either form counts, in any letter case, and so does a write to a parent."""
        restrained = Restrained(pattern, workspace)
        if self.writing and restrained.lies_below(self.real):
            return True
        return restrained.covers(self.named) or restrained.covers(self.real)

    def link(self) -> Path | None:
        """Return where the link itself lies, if a link was named."""
        link = self.named.parent.resolve() / self.named.name
        return link if link.is_symlink() else None


class Protected:
    """The places where a write always asks. Made once, it judges many paths quickly."""

    def __init__(self, workspace: Path, hook_scripts: Collection[Path]) -> None:
        self._workspace = workspace
        self._scripts = hook_scripts
        self._folders = [
            (Path(os.path.realpath(workspace / name)).parts, f"{name}, which is a link to it")
            for name in _OFTEN_LINKED
        ]
        self._folders.append((seshat_home().resolve().parts, "the agent's own settings"))

    def by_name(self, path: Path) -> str | None:
        parts = _parts_in(path, self._workspace)
        folders = _PROTECTED_FOLDERS.intersection(part.lower() for part in parts)
        what = min(folders, default=None) or _PROTECTED_FILES.get(path.name.lower())
        return what and f"it writes to {what}"

    def why(self, real: Path) -> str | None:
        if why := self.by_name(real):
            return why
        if real in self._scripts:
            return "it writes to a hook script"
        found = (what for parts, what in self._folders if real.parts[: len(parts)] == parts)
        return next((f"it writes to {what}" for what in found), None)


class Restrained:
    """What the pattern of a deny or ask rule names, in the main checkout and in every worktree.

    Made once, it judges many paths quickly.
    """

    def __init__(self, pattern: str, workspace: Path) -> None:
        self._pattern, self._workspace = pattern, workspace
        self._bare = _is_bare(pattern)
        self._anchors = _in_each_checkout(workspace)
        self._forms = {
            _compiled(pattern, anchor, follow_links, re.I)
            for anchor in self._anchors
            for follow_links in (() if self._bare else (False, True))
        }

    def covers(self, path: Path) -> bool:
        if self._bare:
            parts = _parts_in(path, self._workspace)
            pattern = self._pattern.lower()
            forms = {pattern, pattern.replace("[", "[[]")}  # Brackets can belong to a name.
            return any(fnmatchcase(part.lower(), form) for part in parts for form in forms)
        names = [each.as_posix() for each in _in_each_checkout(path)]
        return any(form.fullmatch(name) for form in self._forms for name in names)

    def lies_below(self, folder: Path) -> bool:
        for anchor in self._anchors:
            above = Place.of(self._pattern, anchor, True).real.parents
            if any(each in above for each in _in_each_checkout(folder)):
                return not self._bare or any(folder.glob(self._pattern))
        return False


def _parts_in(path: Path, workspace: Path) -> tuple[str, ...]:
    parts, start = path.parts, workspace.parts
    return parts[len(start) :] if parts[: len(start)] == start != parts else parts


def _in_each_checkout(path: Path) -> list[Path]:
    """Return a path, and if it lies in a worktree, the same place in the checkouts around that."""
    if WORKTREES not in (parts := path.parts)[:-1]:
        return [path]
    at = max(n for n, part in enumerate(parts[:-1]) if part == WORKTREES)
    origin = Path(*parts[:at])
    # A worktree holds the whole repository, of which the workspace may be a subfolder.
    top = next((up for up in (origin, *origin.parents) if os.path.lexists(up / ".git")), origin)
    return [path, *_in_each_checkout(top.joinpath(*parts[at + 2 :]))]


def _is_bare(pattern: str) -> bool:
    return "/" not in pattern and pattern not in (".", "..", "~") and not Path(pattern).anchor


def _compiled(pattern: str, workspace: Path, follow_links: bool, flags: int) -> re.Pattern[str]:
    """A pattern names what it matches and everything below that. `**` crosses folders."""
    parts = Path(os.path.expanduser(pattern)).parts  # noqa: PTH111
    fixed = next((n for n, part in enumerate(parts) if "*" in part or "?" in part), len(parts))
    start = (os.path.realpath if follow_links else os.path.normpath)(
        workspace.joinpath(*parts[:fixed])
    )
    return _glob(Path(start).as_posix().rstrip("/"), parts[fixed:], flags)


@lru_cache(maxsize=512)
def _glob(start: str, rest: tuple[str, ...], flags: int) -> re.Pattern[str]:
    def part(text: str) -> str:
        escaped = re.escape(text).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
        return "(?:/[^/]+)*" if text == "**" else f"/{escaped}"

    return re.compile(f"{re.escape(start)}{''.join(map(part, rest))}(?:/.*)?", flags | re.DOTALL)


def host_of(url: str) -> str:
    """Return a URL's host in one spelling, or "" if programs could disagree about it."""
    if re.search(r"[\\\s]", url.strip().partition("?")[0]):
        return ""
    try:
        host = urlsplit(url.strip() if "//" in url else f"//{url.strip()}").hostname or ""
        return "" if "%" in host else host.encode("idna").decode().lower().rstrip(".")
    except ValueError:
        return ""


def host_matches(host: str, pattern: str) -> bool:
    return bool(host) and fnmatchcase(host, host_of(pattern) or pattern.lower())
