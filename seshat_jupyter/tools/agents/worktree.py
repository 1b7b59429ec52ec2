"""A git worktree as the place where a subagent works."""

import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.tools.git.worktrees import (
    Worktree,
    create_worktree,
    remove_worktree,
    unsaved_work,
)


class OwnWorktree:
    """An `Isolation`. One that holds work is kept, and used again if the agent is resumed."""

    def __init__(self) -> None:
        self._worktree: Worktree | None = None

    async def enter(self, workspace: Path) -> Path:
        self._worktree = self._worktree or await create_worktree(workspace)
        return self._worktree.workspace

    async def leave(self, before_removing: Callable[[], Awaitable[None]]) -> str:
        if (worktree := self._worktree) is None:
            return ""
        with contextlib.suppress(SeshatError, OSError):
            if not await unsaved_work(worktree):
                await before_removing()
                await remove_worktree(worktree)
                self._worktree = None
                return "It changed no file, so its worktree was removed."
        return f"Its work is in {worktree.path}, on the branch {worktree.branch}."
