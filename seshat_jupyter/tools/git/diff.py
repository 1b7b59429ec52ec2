"""Changes between two states, a file at a time, so that each can be withheld or cut by itself.

Only plumbing is used: `git diff` would rewrite the index, and obeys more configuration.
"""

import asyncio
import contextlib
import re
from dataclasses import dataclass
from typing import NamedTuple

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, count
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.tools.files.private_keys import PrivateKeys, may_hold_key
from seshat_jupyter.tools.git.notebooks import is_notebook, notebook_diff
from seshat_jupyter.tools.git.repository import GitError, Repository, excluded, literal, unquoted
from seshat_jupyter.tools.git.scope import Scope, left_out, section
from seshat_jupyter.tools.git.status import VERBS, filter_note

BUDGET = 10_000
CARD_BUDGET = 40_000
MAX_PATCHES = 30
MAX_WHOLE_BYTES = 100_000_000

_OPTIONS = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--find-renames")
_EVERYTHING = literal("")
_SUBMODULE, _LINK = "160000", "120000"


class DiffEntry(NamedTuple):
    """`source` is the path before. A blob of zeros is absent, or is the file on disk."""

    letter: str
    source: str
    path: str
    modes: tuple[str, str]
    blobs: tuple[str, str]
    size: str


@dataclass(frozen=True)
class Comparison:
    """From the commit `old` to another, or to "index", or to the files on "disk"."""

    repository: Repository
    old: str
    new: str

    def command(self, *options: str) -> tuple[str, ...]:
        if self.new in ("index", "disk"):
            cached = ("--cached", "--ita-invisible-in-index") if self.new == "index" else ()
            return ("diff-index", *cached, *_OPTIONS, *options, self.old, "--")
        return ("diff-tree", "-r", *_OPTIONS, *options, self.old, self.new, "--")

    async def changes(self, pathspec: str = _EVERYTHING) -> list[DiffEntry]:
        lines = await self.repository.lines(*self.command("--raw", "--numstat"), pathspec)
        sizes = {}
        for added, removed, name in (line.split("\t") for line in lines if line[0] != ":"):
            sizes[unquoted(name) if " => " not in name else name] = (
                "binary or over 20 MB" if added == "-" else f"+{added} −{removed}"
            )
        found = []
        for facts, *names in (line[1:].split("\t") for line in lines if line[0] == ":"):
            old_mode, new_mode, old, new, letter = facts.split()
            source, path = unquoted(names[0]), unquoted(names[-1])
            size = "" if is_notebook(path) else sizes.get(path, "")
            found.append(DiffEntry(letter[0], source, path, (old_mode, new_mode), (old, new), size))
        return await self._without_touched(found, pathspec) if self.new == "disk" else found

    async def _without_touched(self, found: list[DiffEntry], pathspec: str) -> list[DiffEntry]:
        """Plumbing also lists a file that was merely saved again."""
        staged = Comparison(self.repository, self.old, "index").command("--name-only")
        names = await self.repository.lines("ls-files", "--modified", "--", pathspec)
        real = set(map(unquoted, names + await self.repository.lines(*staged, pathspec)))
        return [change for change in found if change.letter != "M" or change.path in real]


def summary(scope: Scope, change: DiffEntry) -> str:
    source = f"{scope.shown(change.source)} → " if change.source != change.path else ""
    size = f" ({change.size})" if change.size else ""
    return f"{VERBS[change.letter]}: {source}{scope.shown(change.path)}{size}"


async def patches(
    scope: Scope, comparison: Comparison, changes: list[DiffEntry], room: int = CARD_BUDGET
) -> list[str]:
    """Show the first files, with the room that the short ones leave shared among the long."""
    texts = [await _patch(scope, comparison, change) for change in changes[:MAX_PATCHES]]
    # Half a secret is not recognised, so redact before cutting.
    texts = await asyncio.to_thread(list, map(scope.context.redact, texts))
    for done, index in enumerate(sorted(range(len(texts)), key=lambda n: len(texts[n]))):
        texts[index] = clip(texts[index], max(room // (len(texts) - done), 200))
        room -= len(texts[index])
    if rest := len(changes) - len(texts):
        texts.append(f"[Not shown: {count(rest, 'more file')}. git_diff takes a narrower path.]")
    return texts


async def _patch(scope: Scope, comparison: Comparison, change: DiffEntry) -> str:
    before = "/dev/null" if change.letter == "A" else scope.shown(change.source)
    after = "/dev/null" if change.letter == "D" else scope.shown(change.path)
    if why := scope.closed(change.path) or scope.closed(change.source):
        body = f"[Content withheld: {why}.]"
    elif change.letter == "U":
        body = "[In conflict, so nothing is staged. git_diff without staged shows both sides.]"
    elif _SUBMODULE in change.modes:
        body = f"[A submodule, which was at {change.blobs[0][:8]}.]"
    elif is_notebook(change.path) and _LINK not in change.modes:
        body = await _notebook(comparison, change)
    else:
        body = await _text(comparison, change)
    if not why and may_hold_key(body):
        keys = PrivateKeys(scope.context.redact)
        for side in (0, 1):
            with contextlib.suppress(FileError):
                await asyncio.to_thread(keys.learn, await _content(comparison, change, side))
        body = keys.hide(body)
    return f"--- {before}\n+++ {after}\n{body}"


async def _text(comparison: Comparison, change: DiffEntry) -> str:
    paths = dict.fromkeys((change.source, change.path))
    # Where a folder has taken a file's name, the files in it have not been checked.
    pathspecs = [spec for p in paths for spec in (literal(p), excluded(f"{p}/"))]
    done = await comparison.repository.attempt(
        *comparison.command("--patch"), *pathspecs, limit=CARD_BUDGET * 5
    )
    if done.code:
        raise GitError("git could not compare a file.", done.stderr[-3_000:])
    if hunks := re.search(r"^@@ ", done.stdout, re.MULTILINE):
        cut = "\n[This diff was too long to read whole.]" if done.truncated else ""
        return done.stdout[hunks.start() :].rstrip("\n") + cut
    if re.search(r"^Binary files ", done.stdout, re.MULTILINE):
        return "[Binary, or over 20 MB.]"
    if change.letter == "M" and change.modes[0] != change.modes[1]:
        return f"[Its mode went from {change.modes[0][-3:]} to {change.modes[1][-3:]}.]"
    return "[No line differs.]"


async def _content(comparison: Comparison, change: DiffEntry, side: int) -> bytes:
    """The whole file before (0) or after (1)."""
    repository = comparison.repository
    if not change.modes[side].strip("0"):
        return b""
    if not (blob := change.blobs[side]).strip("0"):
        return await asyncio.to_thread(read_file, repository.top / change.path, MAX_WHOLE_BYTES)
    if int(await repository.read("cat-file", "-s", blob)) > MAX_WHOLE_BYTES:
        raise FileError(f"It is past the limit of {MAX_WHOLE_BYTES / 1e6:g} MB.")
    done = await repository.attempt("cat-file", "blob", blob, limit=MAX_WHOLE_BYTES)
    return done.stdout.encode(errors="replace")


async def _notebook(comparison: Comparison, change: DiffEntry) -> str:
    try:
        old, new = [await _content(comparison, change, side) for side in (0, 1)]
        return await asyncio.to_thread(notebook_diff, old, new, "It")
    except FileError as error:
        text = re.sub(r"[A-Za-z0-9+/=]{200,}", "[left out]", await _text(comparison, change))
        return f"[Shown as text. {error}]\n{text}"


async def _chosen(repository: Repository, staged: bool, revision: str | None) -> Comparison:
    span = re.fullmatch(r"(.*?)(\.\.\.?)(.*)", revision or "")
    if staged and (span or (revision or "").endswith("^!")):
        raise GitError("staged compares the index with one revision, not with a range.")
    if span:
        old, new = [await repository.commit(name or "HEAD") for name in (span[1], span[3])]
        if span[2] == "..." and not (old := await repository.value("merge-base", old, new)):
            raise GitError("These revisions have no commit in common. Compare them with A..B.")
        return Comparison(repository, old, new)
    if revision and revision.endswith("^!"):
        new = await repository.commit(revision[:-2])
        return Comparison(repository, await repository.tree_or_empty(f"{new}^"), new)
    old = await (repository.commit(revision) if revision else repository.tree_or_empty("HEAD"))
    return Comparison(repository, old, "index" if staged else "disk")


async def describe_diff(scope: Scope, staged: bool, revision: str | None) -> ToolResult:
    comparison = await _chosen(scope.repository, staged, revision)
    everything = await comparison.changes(scope.pathspec)
    changes = [c for c in everything if not (scope.denied(c.path) or scope.denied(c.source))]
    lines = section("Changed files", [summary(scope, change) for change in changes])
    lines = [*lines, *left_out(len(everything) - len(changes))] or ["No differences."]
    if comparison.new == "disk":
        others = ("ls-files", "--others", "--exclude-standard", "--", scope.pathspec)
        untracked = map(unquoted, await scope.repository.lines(*others))
        names = [scope.shown(path) for path in untracked if not scope.denied(path)]
        lines += section("Untracked, so not compared", names, 20)
        lines += await filter_note(scope, [change.path for change in changes])
    if lines == ["No differences."]:
        await scope.require_known(comparison.old)
    overview = "\n".join(lines)
    text = "\n\n".join([overview, *await patches(scope, comparison, changes, BUDGET)])
    withheld = "\nThe changed lines are withheld." if changes else ""
    return ToolResult(text, without_values=overview + withheld)
