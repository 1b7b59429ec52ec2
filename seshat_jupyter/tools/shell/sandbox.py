"""The bubblewrap sandbox: writes only in the workspace, and no network."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.policy.places import WORKTREES
from seshat_jupyter.store.trust import MCP_FILES, hook_scripts

_WALLS = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# Sockets live here, such as Docker's, and a read-only mount does not stop a connection.
_EMPTIED = ("/tmp", "/var/tmp", "/run")


def sandboxed(argv: Sequence[str], settings: Settings, workspace: Path) -> list[str]:
    """Wrap a command if `shell_sandbox` is on. Raise `ToolError` if it cannot be confined."""
    if not settings.shell_sandbox:
        return list(argv)
    wrapper = [_working(shutil.which("bwrap")), *_WALLS]
    emptied = {Path(name).resolve() for name in _EMPTIED if Path(name).is_dir()}
    for folder in sorted(emptied):
        wrapper += ["--tmpfs", str(folder)]
    workspace = workspace.resolve()
    for prefix in {Path(sys.prefix), Path(sys.base_prefix)}:
        if emptied.intersection(prefix.parents):
            wrapper += ["--ro-bind", str(prefix), str(prefix)]
    wrapper += ["--bind", str(workspace), str(workspace)]
    try:
        guarded = [path.resolve() for path in _guarded(workspace, settings)]
    except OSError as error:
        raise _refusal(f"its read-only folders could not be made: {error.strerror}") from None
    guarded = [path for path in guarded if workspace in path.parents and path.exists()]
    # A mount point cannot be renamed, so no folder above a guarded path can be swapped.
    for folder in sorted(
        {up for path in guarded for up in path.parents if workspace in up.parents}
    ):
        wrapper += ["--bind", str(folder), str(folder)]
    for path in guarded:
        wrapper += ["--ro-bind", str(path), str(path)]
    return [*wrapper, "--setenv", "TMPDIR", "/tmp", "--", *argv]


def _guarded(workspace: Path, settings: Settings) -> Iterator[Path]:
    """What decides which programs run later, outside the sandbox."""
    if not (own := workspace / ".seshat").exists():
        own.mkdir(exist_ok=True)  # Only what exists can be made read-only.
    # All of .git, because a new file there, such as commondir, can replace git's configuration.
    yield from (workspace / name for name in (".git", ".seshat", ".claude", ".agents", *MCP_FILES))
    yield from workspace.glob(f"{WORKTREES}/*/.git")
    if (modules := workspace / ".gitmodules").is_file():
        names = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", modules.read_text(errors="replace"))
        yield from (modules, *(workspace / name / ".git" for name in names))
    yield seshat_home()
    yield from hook_scripts(workspace, (*settings.pre_tool_hooks, *settings.post_tool_hooks))


@cache
def _working(program: str | None) -> str:
    if program is None:
        raise _refusal("bubblewrap (bwrap), which runs only on Linux, is not installed")
    trial = subprocess.run(
        [program, *_WALLS, "--", program, "--version"], capture_output=True, text=True, timeout=10
    )
    if trial.returncode:
        raise _refusal(f"bubblewrap does not work here: {trial.stderr.strip()}")
    return program


def _refusal(cause: str) -> ToolError:
    return PlainError(
        f"Not run: shell_sandbox is on, but {cause}. The user can mend that, or turn it off."
    )
