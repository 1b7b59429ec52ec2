"""Earlier versions of files, kept on disk for undo and for `%agent_files`.

Each is a private folder, `TIME-ID-SIZE`, with `about.json` and, in `content/`, the file or folder
under its own name. Kernels share the store without a lock, so any entry may vanish at any time.
"""

import contextlib
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

VERSION = 1

# Holds what is too large to copy from the workspace's disk to the store's.
BESIDE = ".seshat-undo"

_ABOUT = "about.json"
_MOST_VERSIONS = 50_000
_SPARE_BYTES = 100 * 10**6


class Saved(NamedTuple):
    id: str
    time: float
    size: int
    path: Path
    workspace: Path
    content: Path


class _Entry(NamedTuple):
    time: int
    id: str
    size: int
    folder: Path


class SavedVersions:
    """`home` is the preferred place. If it cannot be written, a temporary folder stands in."""

    def __init__(self, home: Path, workspace: Path) -> None:
        self._home = home
        self._workspace = workspace

    def slot(self, path: Path, size: int, beside: bool = False) -> Path:
        """Return where to put a version of `path`. It counts once it is there."""
        name = f"{time.time_ns()}-{os.urandom(4).hex()}-{size}"
        folder = self._new_folder(name)
        about = {"version": VERSION, "path": str(path), "workspace": str(self._workspace)}
        holder = self._workspace / BESIDE / name if beside else folder
        try:
            with open(folder / _ABOUT, "x", opener=_private) as file:
                json.dump(about | {"beside": beside}, file)
            if beside:
                holder.parent.mkdir(0o700, exist_ok=True)
                (holder.parent / ".gitignore").write_text("*\n")
                holder.mkdir(0o700)
            (holder / "content").mkdir(0o700)
        except OSError:
            _remove(folder)
            raise
        return holder / "content" / path.name

    def release(self, slot: Path) -> None:
        """Forget a slot, with whatever it still holds."""
        holder = slot.parent.parent
        for folder in {holder, *(root / holder.name for root in self._roots())}:
            _remove(folder)

    def has_room(self, slot: Path, size: int) -> bool:
        """A copy must not take the space that the write itself will need."""
        disk = shutil.disk_usage(slot.parent)
        return disk.free - size >= min(_SPARE_BYTES, disk.total // 20)

    def listing(self) -> list[Saved]:
        """Return the versions, newest first."""
        found = (self._read(entry) for entry in sorted(self._entries(), reverse=True))
        return [saved for saved in found if saved and os.path.lexists(saved.content)]

    def used(self, since: int = 0) -> int:
        return sum(entry.size for entry in self._entries() if entry.time >= since)

    def trim(self, limit: int, keep_since: int | None = None) -> None:
        """Drop the oldest until the rest fit in `limit` bytes."""
        entries = sorted(self._entries())
        # One that could never fit must not push out all the others.
        total = sum(entry.size for entry in entries if entry.size <= limit)
        for number, entry in enumerate(entries):
            if keep_since is not None and entry.time >= keep_since:
                return
            if total > limit or entry.size > limit or len(entries) - number > _MOST_VERSIONS:
                if saved := self._read(entry):
                    _remove(saved.content.parent.parent)
                _remove(entry.folder)
                total -= entry.size if entry.size <= limit else 0

    def _new_folder(self, name: str) -> Path:
        try:
            return _made(self._home / "versions", name)
        except OSError:
            return _made(_stand_in(), name)

    def _roots(self) -> list[Path]:
        return [root for root in (self._home / "versions", _stand_in()) if _is_ours(root)]

    def _entries(self) -> Iterator[_Entry]:
        for root in self._roots():
            for folder in root.iterdir():
                with contextlib.suppress(ValueError):
                    made, id, size = folder.name.split("-")
                    yield _Entry(int(made), id, int(size), folder)

    def _read(self, entry: _Entry) -> Saved | None:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            about = json.loads((entry.folder / _ABOUT).read_bytes())
            if about["version"] == VERSION:
                path, workspace = Path(about["path"]), Path(about["workspace"])
                holder = workspace / BESIDE / entry.folder.name if about["beside"] else entry.folder
                content = holder / "content" / path.name
                return Saved(entry.id, entry.time / 1e9, entry.size, path, workspace, content)
        return None


def _stand_in() -> Path:
    import tempfile

    user = os.getuid() if hasattr(os, "getuid") else ""
    return Path(tempfile.gettempdir(), f"seshat-versions-{user}")


def _made(root: Path, name: str) -> Path:
    root.mkdir(0o700, parents=True, exist_ok=True)
    if not _is_ours(root):
        raise PermissionError(13, f"{root} is not yours")
    (root / name).mkdir(0o700)
    return root.resolve() / name


def _is_ours(root: Path) -> bool:
    """Anyone may make a folder of that name among the temporary files."""
    try:
        status = root.stat() if root.name == "versions" else root.lstat()
    except OSError:
        return False
    owned = root.name == "versions" or not hasattr(os, "getuid") or status.st_uid == os.getuid()
    return stat.S_ISDIR(status.st_mode) and owned and os.access(root, os.R_OK)


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


def _remove(folder: Path) -> None:
    for inner, _, _ in os.walk(folder):
        with contextlib.suppress(OSError):
            Path(inner).chmod(0o700)  # Nothing can be taken out of a read-only folder.
    shutil.rmtree(folder, ignore_errors=True)
