"""The git tools as a model sees them. Their machinery is imported on first use."""

import shutil
from typing import TYPE_CHECKING, Literal

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.tool_context import ToolContext

if TYPE_CHECKING:
    from seshat_jupyter.tools.git.scope import Scope
    from seshat_jupyter.tools.git.worktrees import Worktree

# Every tool has timeout=None: each program that it starts has a limit of its own.


def _git() -> str | None:
    return None if shutil.which("git") else "It needs git: install it from https://git-scm.com"


def _gh() -> str | None:
    remedy = "It needs gh: install it from https://cli.github.com, then run gh auth login"
    return _git() if shutil.which("gh") else remedy


async def _scope(context: ToolContext, path: str) -> "Scope":
    from seshat_jupyter.tools.git.scope import Scope

    return await Scope.of(context, path)


@tool(family="git", read_only=True, parallel=True, needs=_git, timeout=None)
async def git_status(context: ToolContext, path: str = ".") -> ToolResult:
    """Show the current git branch and which files are staged, modified, untracked or in conflict.

    Args:
        path: Only this file or folder.
    """
    from seshat_jupyter.tools.git.status import describe_status

    return plain(await describe_status(await _scope(context, path)))


@tool(family="git", read_only=True, parallel=True, needs=_git, timeout=None)
async def git_diff(
    context: ToolContext, path: str = ".", staged: bool = False, revision: str | None = None
) -> ToolResult:
    """Show uncommitted changes, or what changed between git revisions. Notebooks show as cells.

    Args:
        path: Only this file or folder.
        staged: Only what is staged for the next commit.
        revision: "A" compares the files with A, "A..B" two revisions, "A...B" what B added since
            it left A, and "A^!" shows the one commit A.
    """
    from seshat_jupyter.tools.git.diff import describe_diff

    return await describe_diff(await _scope(context, path), staged, revision)


@tool(family="git", read_only=True, parallel=True, needs=_git, timeout=None)
async def git_log(
    context: ToolContext, path: str = ".", limit: int = 10, revision: str | None = None
) -> ToolResult:
    """Show the history of recent git commits, newest first.

    Args:
        path: Only commits that touch this file or folder.
        revision: A branch or commit to start from, or a range "A..B".
    """
    from seshat_jupyter.tools.git.log import describe_log

    return await describe_log(await _scope(context, path), limit, revision)


@tool(family="git", read_only=True, parallel=True, needs=_git, timeout=None)
async def git_blame(
    context: ToolContext, path: str, start_line: int = 1, end_line: int | None = None
) -> ToolResult:
    """Show who last changed each line of a file or notebook, when, and in which git commit."""
    from seshat_jupyter.tools.git.log import describe_blame

    return await describe_blame(await _scope(context, path), start_line, end_line)


async def _plan_add(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.git.commits import plan_staging

    return await plan_staging(context, arguments["paths"])


@tool(
    family="git",
    needs=_git,
    timeout=None,
    targets=lambda arguments: Targets(reads=arguments["paths"]),
    prepare=_plan_add,
)
async def git_add(context: ToolContext, paths: list[str]) -> ToolResult:
    """Stage files for the next git commit, or mark their conflicts as resolved.

    Args:
        paths: Files or folders, with no wildcards. "." is everything.
    """
    from seshat_jupyter.tools.git.commits import stage

    return await stage(context.prepared)


async def _plan_commit(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.git.commits import plan_commit

    return await plan_commit(context, arguments["message"])


@tool(family="git", level="dangerous", needs=_git, timeout=None, prepare=_plan_commit)
async def git_commit(context: ToolContext, message: str) -> ToolResult:
    """Commit the staged changes to git with a message. Stage them with git_add first."""
    from seshat_jupyter.tools.git.commits import commit

    scope, approved = context.prepared
    return await commit(scope, approved, message)


async def _plan_branch(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.git.branches import plan_step

    if (action := arguments["action"]) == "list":
        return Prepared(Preview("List the branches.", "text"), None)
    name, start_point = arguments.get("name"), arguments.get("start_point")
    return await plan_step(context, action, name, start_point, arguments.get("force", False))


@tool(
    family="git",
    needs=_git,
    timeout=None,
    read_only_if=lambda arguments: arguments["action"] == "list",
    dangerous_if=lambda arguments: arguments["action"] in ("delete", "abort_merge"),
    prepare=_plan_branch,
)
async def git_branch(
    context: ToolContext,
    action: Literal["list", "create", "switch", "merge", "abort_merge", "delete"],
    name: str | None = None,
    start_point: str | None = None,
    force: bool = False,
) -> ToolResult:
    """List, create, switch (check out), merge or delete git branches. create also switches.

    Args:
        start_point: Where a new branch starts. By default, the current commit.
        force: Delete it even with unmerged commits.
    """
    from seshat_jupyter.tools.git.branches import describe_branches, take

    return await (describe_branches(context) if action == "list" else take(context.prepared))


async def _plan_pr(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.git.pull_requests import plan_creation, plan_reading

    given = git_pr.signature.defaults | arguments
    if given["action"] != "create":
        return await plan_reading(context, given["action"], given["number"])
    return await plan_creation(context, *(given[key] for key in ("title", "body", "base", "draft")))


@tool(family="git", level="dangerous", needs=_gh, timeout=None, prepare=_plan_pr)
async def git_pr(
    context: ToolContext,
    action: Literal["create", "list", "view"],
    title: str = "",
    body: str = "",
    base: str | None = None,
    draft: bool = False,
    number: int | None = None,
) -> ToolResult:
    """Create (open), list or view pull requests on GitHub. create pushes the current branch.

    Args:
        base: The branch to merge into. By default, the main one.
        number: Which PR to view. By default, the current branch's.
    """
    from seshat_jupyter.tools.git.pull_requests import send

    return await send(context.prepared)


class _Entered:
    """The session's one worktree. If the session ends there, it is kept."""

    worktree: "Worktree | None" = None


def _enter_preview(arguments: Arguments) -> Preview:
    name = arguments.get("name") or "<a new name>"
    branch = arguments.get("branch") or f"worktree-{name}"
    return Preview(f"Check out {branch} in .worktrees/{name}, and work there.", "text")


@tool(
    family="git",
    needs=_git,
    timeout=None,
    surfaces=("mono_run",),
    targets=lambda arguments: Targets(writes=(f".worktrees/{arguments['name'] or ''}",)),
    preview=_enter_preview,
)
async def enter_worktree(
    context: ToolContext, name: str | None = None, branch: str | None = None
) -> ToolResult:
    """Create a git worktree and move into it, to work in isolation from the main checkout.

    Args:
        name: Its folder in .worktrees. The name of a kept one reopens it.
        branch: A new or existing branch. By default, worktree-<name>.
    """
    from seshat_jupyter.tools.git.repository import GitError
    from seshat_jupyter.tools.git.worktrees import create_worktree

    entered = context.resource(_Entered)
    if entered.worktree:
        raise GitError(f"You are in {entered.worktree.path} already. Use exit_worktree first.")
    made = entered.worktree = await create_worktree(context.workspace, name, branch)
    context.move_workspace(made.workspace)
    holds = "as it was kept" if made.reopened else "with committed files only"
    text = (
        f"The workspace is now {made.workspace}, on {made.branch or 'no branch'}, {holds}. "
        "Tools take paths from there. The kernel's working folder has not moved, so Python "
        "needs that full path."
    )
    return plain(text)


async def _plan_exit(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.git.repository import GitError
    from seshat_jupyter.tools.git.worktrees import unsaved_work

    if (worktree := context.resource(_Entered).worktree) is None:
        raise GitError("This session is not in a worktree.")
    if arguments.get("action", "keep") == "keep":
        return Prepared(Preview(f"Leave {worktree.path}, and keep it.", "text"), worktree)
    branch = f" and the branch {worktree.branch}" if worktree.new_branch else ""
    lost = await unsaved_work(worktree) if arguments.get("discard_changes") else []
    lines = [f"Remove {worktree.path}{branch}.", *(["This is lost:", *lost] if lost else [])]
    return Prepared(Preview("\n".join(lines), "text"), worktree)


@tool(
    family="git",
    needs=_git,
    timeout=None,
    surfaces=("mono_run",),
    dangerous_if=lambda arguments: arguments["action"] == "remove" and arguments["discard_changes"],
    prepare=_plan_exit,
)
async def exit_worktree(
    context: ToolContext, action: Literal["keep", "remove"] = "keep", discard_changes: bool = False
) -> ToolResult:
    """Leave the git worktree and return to the original checkout, keeping or removing it.

    Args:
        discard_changes: Remove it even with uncommitted files or unmerged commits.
    """
    from seshat_jupyter.tools.git.worktrees import remove_worktree

    worktree: Worktree = context.prepared
    outcome = f"Kept {worktree.path}, with the branch {worktree.branch}."
    if action == "remove":
        await remove_worktree(worktree, discard_changes=discard_changes)
        fate = "deleted" if worktree.new_branch else "kept"
        outcome = f"Removed {worktree.path}. The branch {worktree.branch} was {fate}."
    context.resource(_Entered).worktree = None
    context.move_workspace(worktree.origin)
    return plain(f"{outcome} The workspace is {worktree.origin} again.")
