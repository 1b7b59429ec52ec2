"""Which kind of project a path is in, and running its programs."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import strip_ansi
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.system.decoding import decode
from seshat_jupyter.system.processes import Finished, run_process
from seshat_jupyter.tools.shell.sandbox import sandboxed

Language = Literal["python", "go", "node", "rust"]

LONGEST = 3_600
_MOST_SHOWN = 20_000
_MARKERS: dict[Language, tuple[str, ...]] = {
    "python": (
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "pytest.ini",
        "tox.ini",
        "requirements.txt",
    ),
    "go": ("go.mod",),
    "rust": ("Cargo.toml",),
    "node": ("package.json",),
}
_SUFFIXES: dict[str, Language] = {".py": "python", ".ipynb": "python", ".go": "go", ".rs": "rust"}
_SUFFIXES |= dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"), "node")


def _upwards(path: Path, workspace: Path) -> list[Path]:
    folders = [path, *path.parents] if path.is_dir() else list(path.parents)
    return folders[: folders.index(workspace) + 1] if workspace in folders else folders[:1]


def detect(
    path: Path, workspace: Path, language: Language | None = None
) -> tuple[Path, list[Language]]:
    """Return the nearest project's folder and its languages. Without a marker, it is Python."""
    if not path.exists():
        raise FileError(f"{path} does not exist.")
    language = language or (None if path.is_dir() else _SUFFIXES.get(path.suffix.lower()))
    folders = _upwards(path, workspace)
    for folder in folders:
        found = [
            kind
            for kind, markers in _MARKERS.items()
            if language in (None, kind) and any((folder / name).is_file() for name in markers)
        ]
        if found:
            return folder, found
    return folders[-1], [language or "python"]


def interpreter(root: Path, workspace: Path) -> str:
    inner = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    found = (folder / ".venv" / inner for folder in _upwards(root, workspace))
    return next((str(python) for python in found if python.exists()), sys.executable)


def program(name: str) -> str:
    if (found := shutil.which(name)) is None:
        raise FileError(f"This project needs {name}, which is not on the PATH. Install it first.")
    return name if sys.platform != "win32" else found


def text_of(path: Path) -> str:
    return (decode(read_file(path.resolve(), 50_000_000)) or "") if path.is_file() else ""


def npm_scripts(root: Path) -> dict[str, str]:
    try:
        scripts = json.loads(text_of(root / "package.json") or "{}").get("scripts", {})
        return {name: str(script) for name, script in scripts.items()}
    except (ValueError, AttributeError):
        raise FileError(f"{root / 'package.json'} is not a valid package.json.") from None


def argument(path: Path, root: Path) -> str:
    """The lead keeps a name from being read as an option."""
    return "." if path == root else f"./{path.relative_to(root).as_posix()}"


def script(root: Path, commands: Sequence[Sequence[str]]) -> str:
    return "\n".join([shlex.join(["cd", str(root)]), *map(shlex.join, commands)])


def require_timeout(seconds: float) -> None:
    if not 0 < seconds <= LONGEST:
        raise FileError(f"timeout is in seconds, above 0 and at most {LONGEST:,}.")


async def run(
    context: ToolContext,
    argv: Sequence[str],
    root: Path,
    timeout: float,
    stdin: bytes | None = None,
) -> Finished:
    """Show whole lines as they come, so that redaction sees each secret in one piece."""
    pending, room = "", 0 if "-json" in argv else _MOST_SHOWN

    def show(text: str) -> None:
        nonlocal pending, room
        if room > 0:
            lines, end, pending = (pending + text).rpartition("\n")
            room -= len(text)
            if end:
                context.progress(strip_ansi(lines) + end)

    quiet = {"CI": "1", "NO_COLOR": "1", "PYTHONUNBUFFERED": "1", "CARGO_TERM_COLOR": "never"}
    # A kernel's own backend draws into a notebook, and may not exist in another environment.
    env = {**os.environ, **quiet, "MPLBACKEND": "Agg", "FORCE_COLOR": "", "CLICOLOR_FORCE": ""}
    env = {name: value for name, value in env.items() if value or "COLOR" not in name}
    return await run_process(
        sandboxed(argv, context.settings, context.workspace),
        cwd=root,
        timeout=timeout,
        env=env,
        stdin=stdin,
        on_output=show,
        merge_stderr=True,
        limit=20_000_000,
    )
