"""Staging files, and committing exactly what a card has shown."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import count, listed
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import open_file
from seshat_jupyter.tools.git.diff import Comparison, DiffEntry, patches, summary
from seshat_jupyter.tools.git.repository import GitError, Repository, excluded, literal, quoted
from seshat_jupyter.tools.git.scope import Scope, require_workspace, section
from seshat_jupyter.tools.git.status import VERBS, Entry, filters_of, read_status

MAX_STAGED = 10_000
LARGE_BYTES = 50_000_000

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


@dataclass(frozen=True)
class Staging:
    """`files` has a line for each path to stage, and `skipped` for each that is not."""

    repository: Repository
    files: dict[str, str]
    skipped: dict[str, str]

    def text(self, title: str) -> str:
        lines = section(title, list(self.files.values())) or ["There is nothing new to stage."]
        title = "Skipped (to stage one that no deny rule names, give its own path)"
        return "\n".join(lines + section(title, list(self.skipped.values())))


async def plan_staging(context: ToolContext, paths: list[str]) -> Prepared:
    if not 1 <= len(paths) <= 200:
        raise GitError('Give from 1 to 200 files or folders. "." is the whole workspace.')
    require_workspace(context)
    targets = [_target(context, given) for given in paths]
    # A submodule is staged in the repository that holds it.
    first = targets[0]
    is_inner = context.workspace in first.parents
    repository = await Repository.around(first.parent if is_inner else first)
    plan = Staging(repository, {}, {})
    for given, target in zip(paths, targets, strict=True):
        if not target.is_relative_to(repository.top):
            raise GitError(f"{given} is in another repository than {paths[0]}. Stage them apart.")
        await _gather(plan, Scope(context, repository, target), given)
    for path in plan.files:
        plan.skipped.pop(path, None)
    return Prepared(Preview(plan.text("Stage"), "text"), plan)


def _target(context: ToolContext, given: str) -> Path:
    """A link in the workspace is staged as a link."""
    link = Place.of(given, context.workspace, False).link()
    return link if link and link.is_relative_to(context.workspace) else context.real_path(given)


async def _gather(plan: Staging, scope: Scope, given: str) -> None:
    repository = scope.repository
    options = ("--untracked-files=all", "--no-renames", "--", scope.pathspec)
    entries = (await read_status(repository, *options)).entries
    if not entries and not await repository.read("ls-files", "--", scope.pathspec):
        if not scope.target.exists():
            raise GitError(f"There is no {given}. Paths are literal: * and ? match nothing.")
        if scope.target != repository.top:
            raise GitError(f"{given} is ignored by git, or is a folder with nothing to stage.")
    entries = [entry for entry in entries if entry.code[1] != "."]
    if len(entries) + len(plan.files) > MAX_STAGED:
        raise GitError(
            f"That is over {MAX_STAGED:,} files. Add data and environments to .gitignore first."
        )
    filters = await filters_of(repository, [entry.path for entry in entries])

    def sort() -> None:
        for entry in entries:
            name = scope.shown(entry.path)
            if why := _objection(scope, entry, filters.get(entry.path)):
                plan.skipped[entry.path] = f"{name}: {why}"
            else:
                verb = "resolved" if entry.conflicted else VERBS.get(entry.code[1], "added")
                plan.files[entry.path] = f"{verb}: {name}"

    await asyncio.to_thread(sort)


def _objection(scope: Scope, entry: Entry, its_filter: str | None) -> str | None:
    file = scope.repository.top / entry.path
    if (why := scope.closed(entry.path)) or file == scope.target:
        return why
    if entry.path.endswith("/"):
        return "it is a repository of its own"
    if entry.code == "??" and any(part.startswith(".seshat-") for part in entry.path.split("/")):
        return "it is left from a call that was cut short"
    if entry.code == "??" and ".ipynb_checkpoints" in entry.path.split("/"):
        return None if ".ipynb_checkpoints" in scope.target.parts else "it is Jupyter's backup"
    if file.is_symlink() or not file.is_file():
        return None
    if (size := file.stat().st_size) > LARGE_BYTES and its_filter != "lfs":
        return f"it has {size / 1e6:,.0f} MB"
    if entry.conflicted:
        with open_file(file) as opened:
            if re.search(rb"^<{7} ", opened.read(LARGE_BYTES), re.MULTILINE):
                return "it still has conflict markers"
    return None


async def stage(plan: Staging) -> ToolResult:
    if plan.files:
        # Where a folder has taken a deleted file's name, that name covers the folder too.
        inner = [
            p for p in plan.skipped if any(a.as_posix() in plan.files for a in Path(p).parents)
        ]
        pathspecs = [*map(literal, plan.files), *map(excluded, inner)]
        listing = "".join(f"{quoted(pathspec)}\n" for pathspec in pathspecs)
        await plan.repository.change("add", "--all", "--pathspec-from-file=-", stdin=listing)
    return plain(plan.text("Staged"))


@dataclass(frozen=True)
class Pending:
    """All that decides what a commit would hold, and where it would go."""

    branch: str
    parent: str
    merging: str
    changes: list[DiffEntry]


async def _pending(repository: Repository) -> Pending:
    parent = await repository.tree_or_empty("HEAD")
    changes = await Comparison(repository, parent, "index").changes()
    merging = await repository.find("MERGE_HEAD") if repository.operation() == "merge" else ""
    return Pending(await repository.branch(), parent, merging, changes)


def cautions(scope: Scope, paths: list[str]) -> list[str]:
    """Come first on a card, so that a long list of files cannot hide them."""
    found = [f"{scope.shown(path)}: {why}" for path in paths if (why := scope.closed(path))]
    return section("Look twice at", found)


async def plan_commit(context: ToolContext, message: str) -> Prepared:
    if not message.strip():
        raise GitError("The message is empty. Say what the commit changes, and why.")
    scope = await Scope.of(context)
    repository, pending = scope.repository, await _pending(scope.repository)
    if conflicts := [scope.shown(c.path) for c in pending.changes if c.letter == "U"]:
        raise GitError(f"Resolve the conflicts in {listed(conflicts)}, then stage with git_add.")
    if not pending.changes and not pending.merging:
        raise GitError("Nothing is staged. Stage files with git_add first.")
    lines = [f"Commit to {pending.branch or 'no branch (HEAD is detached)'}"]
    lines[0] += f", finishing the merge of {pending.merging[:8]}:" if pending.merging else ":"
    lines += ["", *(f"    {line}" for line in message.strip().split("\n")), ""]
    if hooks := await repository.hooks(*_HOOKS):
        lines.append(f"Runs the repository's hooks: {', '.join(hooks)}.")
    lines += await asyncio.to_thread(cautions, scope, [c.path for c in pending.changes])
    lines += section("Files", [summary(scope, change) for change in pending.changes])
    shown = await patches(scope, Comparison(repository, pending.parent, "index"), pending.changes)
    return Prepared(Preview("\n\n".join(["\n".join(lines), *shown]), "diff"), (scope, pending))


async def commit(scope: Scope, approved: Pending, message: str) -> ToolResult:
    repository = scope.repository
    if await _pending(repository) != approved:
        raise GitError("The branch or what is staged changed meanwhile, so nothing was committed.")
    output = await repository.change(
        "commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=message
    )
    made = await repository.commit("HEAD")
    changes = await Comparison(repository, approved.parent, made).changes()
    where = approved.branch or "no branch: create one with git_branch, or it may be lost"
    lines = [f"Committed {made[:8]} ({count(len(changes), 'file')}) on {where}."]
    if altered := [scope.shown(change.path) for change in set(changes) ^ set(approved.changes)]:
        lines.append(f"A hook changed what was committed: {listed(sorted(set(altered)))}.")
    text = "\n".join(lines)
    return ToolResult(f"{text}\n{output}".strip(), without_values=text)
