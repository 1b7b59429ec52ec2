"""Listing, creating, switching, merging and deleting branches."""

import os
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import count, listed, unknown_name
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.git.diff import Comparison, summary
from seshat_jupyter.tools.git.log import commits
from seshat_jupyter.tools.git.repository import GitError, Repository
from seshat_jupyter.tools.git.scope import Scope, section
from seshat_jupyter.tools.git.status import read_status

_KEEP_IGNORED = "--no-overwrite-ignore"


@dataclass(frozen=True)
class Step:
    """A command, and what to say once it has run. It holds while `name` is still at `commit`."""

    scope: Scope
    command: tuple[str, ...]
    outcome: str
    name: str = ""
    commit: str = ""


async def describe_branches(context: ToolContext) -> ToolResult:
    repository = (await Scope.of(context)).repository
    fields = "%(refname:lstrip=2) %(objectname:short=8) %(committerdate:short) %(upstream:track)"
    listing = ("for-each-ref", "--sort=-committerdate", f"--format={fields}")
    branch = await repository.branch()
    lines = [f"On branch {branch}." if branch else "On no branch: HEAD is detached."]
    for title, prefix in (("Local", "refs/heads"), ("Remote, as last fetched", "refs/remotes")):
        found = [line.strip() for line in await repository.lines(*listing, prefix)]
        lines += section(title, [line for line in found if "/HEAD " not in line])
    return plain("\n".join(lines))


async def plan_step(
    context: ToolContext, action: str, name: str | None, start_point: str | None, force: bool
) -> Prepared:
    scope = await Scope.of(context)
    if start_point and action != "create":
        raise GitError("start_point is only for create.")
    if action == "abort_merge":
        return await _abort(scope)
    if not name:
        raise GitError(f"To {action} a branch, give its name.")
    await scope.repository.check_branch_name(name)
    if action == "create":
        return await _create(scope, name, start_point)
    if action == "delete":
        return await _delete(scope, name, force)
    return await (_switch if action == "switch" else _merge)(scope, name)


def _card(step: Step, *lines: str) -> Prepared:
    return Prepared(Preview("\n".join(lines), "text"), step)


async def _unknown(repository: Repository, name: str) -> GitError:
    names = await repository.lines("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    return GitError(unknown_name("branch", name, names))


async def _arriving(scope: Scope, old: str, new: str, hook: str) -> list[str]:
    """List the files that would change on disk, and refuse if one of them must not."""
    repository, scope = scope.repository, replace(scope, writing=True)
    changes = await Comparison(repository, old, new).changes()
    paths = sorted({path for change in changes for path in (change.source, change.path)})
    if denied := [scope.shown(path) for path in paths if scope.denied(path)]:
        raise GitError(f"That would change {listed(denied)}, which a deny rule names.")
    added = {change.path for change in changes if change.letter in "AR"}
    if lost := [scope.shown(path) for path in await _ignored_in_the_way(repository, added)]:
        raise GitError(
            f"That would overwrite {listed(lost)}, which git ignores. Move it away first."
        )
    lines = section("Files that change", [summary(scope, change) for change in changes])
    return lines + [f"Runs the repository's {name} hook." for name in await repository.hooks(hook)]


async def _ignored_in_the_way(repository: Repository, added: set[str]) -> list[str]:
    """A merge destroys these without a word, and data is often ignored, or is an ignored link."""
    top = repository.top
    taken = {path for path in added if os.path.lexists(top / path)}
    folders = {folder for path in added for folder in _folders_above(path)}
    taken |= {path for path in folders if (top / path).is_symlink() or (top / path).is_file()}
    if not taken:
        return []
    status = await read_status(repository, "--ignored=matching", "--untracked-files=all")
    ignored = {entry.path.rstrip("/") for entry in status.entries if entry.code == "!!"}
    lost = {path for path in taken if not ignored.isdisjoint((path, *_folders_above(path)))}
    return sorted(lost | {path for path in ignored if not taken.isdisjoint(_folders_above(path))})


def _folders_above(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


async def _create(scope: Scope, name: str, start_point: str | None) -> Prepared:
    repository = scope.repository
    if await repository.find(f"refs/heads/{name}"):
        raise GitError(f"The branch {name} already exists. Switch to it, or choose another name.")
    start = [await repository.commit(start_point)] if start_point else []
    head = await repository.tree_or_empty("HEAD")
    files = await _arriving(scope, head, start[0] if start else head, "post-checkout")
    command = ("switch", _KEEP_IGNORED, f"--create={name}", *start)
    step = Step(scope, command, f"Created the branch {name}, and switched to it.")
    return _card(step, f"Create {name} from {start_point or 'here'}, and switch to it.", *files)


async def _switch(scope: Scope, name: str) -> Prepared:
    repository, reference = scope.repository, f"refs/heads/{name}"
    command: tuple[str, ...] = ("switch", _KEEP_IGNORED, "--no-guess", name)
    if not await repository.find(reference):
        listing = ("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{name}")
        if len(remote := await repository.lines(*listing)) != 1:
            raise await _unknown(repository, name)
        reference = remote[0]
        command = ("switch", _KEEP_IGNORED, f"--create={name}", "--track", reference)
    commit, head = await repository.commit(reference), await repository.tree_or_empty("HEAD")
    if not await repository.branch() and (lost := await only_on(repository, head)):
        raise GitError(
            f"That would leave {count(len(lost), 'commit')} on no branch. Create one here first."
        )
    files = await _arriving(scope, head, commit, "post-checkout")
    step = Step(scope, command, "\n".join([f"Switched to {name}.", *files]), reference, commit)
    return _card(step, f"Switch to {name}.", *files)


async def _merge(scope: Scope, name: str) -> Prepared:
    repository = scope.repository
    if operation := repository.operation():
        raise GitError(f"A {operation} is in progress. Finish it first.")
    if not (commit := await repository.find(name)):
        raise await _unknown(repository, name)
    head, into = await repository.find("HEAD"), await repository.branch() or "the detached HEAD"
    base = await repository.value("merge-base", head, commit) if head else ""
    if head and not base:
        raise GitError(f"{name} and {into} have no commit in common.")
    files = await _arriving(scope, await repository.tree_or_empty(base), commit, "post-merge")
    arriving = await commits(repository, commit, *([f"^{head}"] if head else []), "--")
    outcome = f"Merged {name} into {into}." if arriving else f"{into} already has all of {name}."
    command = ("merge", "--no-edit", "--no-stat", _KEEP_IGNORED, name)
    step = Step(scope, command, "\n".join([outcome, *files]), name, commit)
    return _card(step, f"Merge {name} into {into}.", *section("Commits", arriving, 30), *files)


async def only_on(repository: Repository, commit: str, branch: str = "") -> list[str]:
    """The commits up to this one that no tag holds, and no branch other than `branch`."""
    excluded = [f"--exclude={branch}"] if branch else []
    return await commits(
        repository, commit, "--not", *excluded, "--branches", "--tags", "--remotes"
    )


async def _delete(scope: Scope, name: str, force: bool) -> Prepared:
    repository, reference = scope.repository, f"refs/heads/{name}"
    if not (commit := await repository.find(reference)):
        raise await _unknown(repository, name)
    if name == await repository.branch():
        raise GitError(f"{name} is the current branch. Switch to another first.")
    if (lost := await only_on(repository, commit, name)) and not force:
        raise GitError(
            f"{name} has {count(len(lost), 'commit')} that no other branch has. Merge it first, "
            "or pass force if the user wants that work gone."
        )
    outcome = f"Deleted {name}. To get it back, create it with start_point={commit[:12]}."
    step = Step(scope, ("branch", "-D", "--", name), outcome, reference, commit)
    return _card(step, f"Delete the branch {name}.", *section("Commits that are lost", lost, 30))


async def _abort(scope: Scope) -> Prepared:
    if scope.repository.operation() != "merge":
        raise GitError("No merge is in progress.")
    entries = (await read_status(scope.repository, "--untracked-files=no")).entries
    names = [scope.shown(entry.path) for entry in entries if entry.conflicted or entry.staged]
    step = Step(scope, ("merge", "--abort"), "Gave up the merge.")
    return _card(step, "Give up the merge.", *section("Edits to these files are lost", names))


async def take(step: Step) -> ToolResult:
    repository = step.scope.repository
    if step.name and await repository.find(step.name) != step.commit:
        raise GitError("The branch moved meanwhile, so nothing was done.")
    try:
        await repository.change(*step.command)
    except GitError as error:
        entries = (await read_status(repository, "--untracked-files=no")).entries
        conflicts = [step.scope.shown(entry.path) for entry in entries if entry.conflicted]
        if not conflicts or step.command[:2] != ("merge", "--no-edit"):
            raise
        raise GitError(
            f"The merge stopped at conflicts in {listed(conflicts, 30)}. Edit them, then git_add "
            "and git_commit; or give up with the action abort_merge."
        ) from error
    return plain(step.outcome)
