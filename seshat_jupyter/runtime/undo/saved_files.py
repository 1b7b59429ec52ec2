"""The saved versions of files, as the person browses them. They need no turn of this kernel."""

import os
from pathlib import Path

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.effects.saved_versions import Saved, SavedVersions
from seshat_jupyter.effects.status import status
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.workspace.safe_paths import short_name
from seshat_jupyter.store.workspace.versions import FileCheckpoint, Versions


def saved_versions(workspace: Path, path: Path | None) -> list[Saved]:
    """Return those at or below `path`, or else those of the workspace, newest first."""
    wanted = {Path(os.path.abspath(path)), path.resolve()} if path else {workspace}  # noqa: PTH100
    return [
        saved
        for saved in SavedVersions(seshat_home(), workspace).listing()
        if any(map(saved.path.is_relative_to, wanted))
        or (not path and saved.workspace == workspace)
        if not _is_current(saved)
    ]


def _is_current(saved: Saved) -> bool:
    """A file is also saved when a step only might change it."""
    old, now = status(str(saved.content)), status(str(saved.path))
    if not (old and now and old.kind == now.kind == "file"):
        return False
    return (old.size, old.modified) == (now.size, now.modified)


def restore_version(session: SessionState, saved: Saved) -> None:
    """Put a version back, as one step of undo."""
    workspace = session.host.workspace
    checkpoint = Checkpoint(f"restore {short_name(saved.path, workspace)}")
    with session.alone():
        files = checkpoint.parts["files"] = FileCheckpoint(
            workspace, session.resources.get(Versions)
        )
        files.restore(saved.content, saved.path)
        session.timeline.push(checkpoint)
        session.trim_saved_files(checkpoint.began)
