"""Reading and changing the person's files: no link followed, no mix of old and new, undoable.

Paths are real ones that the gate has cleared. Every function blocks.
"""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import stat
import sys
import tempfile
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.home import seshat_home

# Preconditions of a write, beside the SHA-256 of the whole file.
ANY, ABSENT = "any", "absent"

_LOCK_SECONDS = 30
_BY_DESCRIPTOR = os.open in os.supports_dir_fd
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
# Without O_NONBLOCK, opening a FIFO waits for a writer.
_READ = os.O_RDONLY | _NO_FOLLOW | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_CAUSES = {
    errno.ENOENT: "it does not exist",
    errno.ELOOP: "it has become a link since the call was checked",
    errno.ENOTDIR: "a folder on its path is a file, or has become a link",
    errno.ENOSPC: "the disk is full",
}


class FileError(ToolError):
    """Its message holds nothing from inside the file, so it passes schema privacy."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.without_values = message


class StaleFileError(FileError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} has changed since it was read, so nothing was written. Read it again."
        )


class Versions(dict[Path, str]):
    """The SHA-256 of each file as a session last saw it."""


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextlib.contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    """Open a regular file for reading."""
    with _explained("read", path), _located(path) as entry, entry.open() as file:
        yield file


def read_file(path: Path, limit: int) -> bytes:
    """Return the content, or refuse at once if it has more than `limit` bytes."""
    with open_file(path) as file:
        if (size := os.fstat(file.fileno()).st_size) <= limit:
            content = file.read(size + 1)
            content += file.read(limit + 1 - len(content)) if len(content) > size else b""
            if (size := len(content)) <= limit:
                return content
    raise FileError(f"{path.name} has {size / 1e6:,.1f} MB, past the limit of {limit / 1e6:g} MB.")


def file_hash(path: Path) -> str:
    """Return the SHA-256 of the whole file, or ABSENT."""
    with _explained("read", path), contextlib.suppress(FileNotFoundError), _located(path) as entry:
        return entry.hash()
    return ABSENT


def write_file(
    path: Path, content: bytes | None, expected: str = ANY, undo: "FileCheckpoint | None" = None
) -> str:
    """Replace or create the file, or delete it if `content` is None. Return its new hash."""
    with _explained("write", path), _located(path, content is not None) as entry, entry.locked():
        found = entry.hash()
        if expected == ABSENT != found:
            raise FileError(f"{path.name} already exists, and was left as it is.")
        if expected not in (ANY, found):
            raise StaleFileError(path.name)
        if found != ABSENT and not entry.writable():
            raise FileError(f"{path.name} is read-only, so nothing was written.")
        saved = undo.save(entry) if undo else None
        entry.put(None if content is None else io.BytesIO(content), entry.mode())
        written = ABSENT if content is None else sha256(content)
        if undo and saved:
            undo.record(path, saved, found, written)
        return written


@contextlib.contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0) or (error.strerror or str(error)).lower()
        outcome = " Nothing was changed." if verb == "write" else ""
        raise FileError(f"Cannot {verb} {path}: {cause}.{outcome}") from None


@contextlib.contextmanager
def _located(path: Path, create: bool = False) -> Iterator["_Entry"]:
    if not _BY_DESCRIPTOR:
        if path.resolve() != path:
            raise OSError(errno.ELOOP, "")
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield _Entry(path, None, str(path))
        return
    # O_PATH passes through folders that may be entered but not listed, as on shared machines.
    flags = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0) | _NO_FOLLOW
    folder = os.open(path.anchor, flags)
    try:
        for part in path.parts[1:-1]:
            try:
                inner = os.open(part, flags, dir_fd=folder)
            except FileNotFoundError:
                if not create:
                    raise
                with contextlib.suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
                inner = os.open(part, flags, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield _Entry(path, folder, path.name)
    finally:
        os.close(folder)


@dataclass(frozen=True)
class _Entry:
    """A name in an open folder. Where folders cannot be opened, the name is the whole path."""

    path: Path
    folder: int | None
    name: str

    def mode(self) -> int | None:
        """Return the file's permissions, or None if there is no file."""
        try:
            mode = os.stat(self.name, dir_fd=self.folder, follow_symlinks=False).st_mode
        except FileNotFoundError:
            return None
        return self._regular(mode)

    def _regular(self, mode: int) -> int:
        if stat.S_ISLNK(mode):
            raise OSError(errno.ELOOP, "")
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a pipe, socket or device"
            raise FileError(f"{self.path} is {kind}, not a regular file.")
        return stat.S_IMODE(mode)

    def writable(self) -> bool:
        # The mode counts too, because access() allows root everything.
        return bool((self.mode() or 0) & 0o222) and os.access(
            self.name, os.W_OK, dir_fd=self.folder
        )

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        self.mode()  # Even opening a device can have effects.
        with os.fdopen(os.open(self.name, _READ, dir_fd=self.folder), "rb") as file:
            self._regular(os.fstat(file.fileno()).st_mode)
            yield file

    def hash(self) -> str:
        with contextlib.suppress(FileNotFoundError), self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
        return ABSENT

    def put(self, source: BinaryIO | None, mode: int | None) -> None:
        if source is None:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self.name, dir_fd=self.folder)
            return
        draft = str(Path(self.name).with_name(f".seshat-{os.urandom(6).hex()}.tmp"))

        def create(name: str, flags: int) -> int:
            return os.open(name, flags, 0o666 if mode is None else 0o600, dir_fd=self.folder)

        try:
            with open(draft, "xb", opener=create) as file:
                shutil.copyfileobj(source, file)
                file.flush()
                if mode is not None and sys.platform != "win32":
                    with contextlib.suppress(OSError):  # Only root may give a file away.
                        old = os.stat(self.name, dir_fd=self.folder)
                        os.fchown(file.fileno(), -1 if os.geteuid() else old.st_uid, old.st_gid)
                    if stat.S_IMODE(os.fstat(file.fileno()).st_mode) != mode:
                        os.fchmod(file.fileno(), mode)
                os.fsync(file.fileno())
            os.replace(draft, self.name, src_dir_fd=self.folder, dst_dir_fd=self.folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=self.folder)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder itself, which outlives the replaced file and needs no lock file."""
        with contextlib.ExitStack() as stack:
            if not self._lock_folder(stack):
                from filelock import FileLock

                (locks := seshat_home() / "locks").mkdir(parents=True, exist_ok=True)
                name = sha256(os.fsencode(os.path.normcase(self.path.parent)))
                stack.enter_context(FileLock(locks / name, timeout=_LOCK_SECONDS))
            yield

    def _lock_folder(self, stack: contextlib.ExitStack) -> bool:
        if sys.platform == "win32" or self.folder is None:
            return False
        import fcntl

        deadline = time.monotonic() + _LOCK_SECONDS
        try:
            held = os.open(".", os.O_RDONLY, dir_fd=self.folder)
            stack.callback(os.close, held)
            while time.monotonic() < deadline:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # Closing is not enough if the kernel has forked meanwhile.
                    stack.callback(fcntl.flock, held, fcntl.LOCK_UN)
                    return True
                time.sleep(0.005)
        except OSError:  # Some network file systems cannot lock a folder.
            return False
        raise FileError(f"Another program has locked the folder of {self.path.name}. Try again.")


@dataclass
class _Saved:
    """The other state of a file. `present` is the hash that the file should have now."""

    copy: Path | None
    mode: int | None
    hash: str
    seen: str | None
    present: str = ""
    interleaved: bool = False


class FileCheckpoint:
    """A `Reversible` for the files of one turn. Old contents wait in a private temporary folder."""

    unrestorable = ()

    def __init__(self, workspace: Path, versions: Versions | None = None) -> None:
        self._workspace = workspace
        self._versions = Versions() if versions is None else versions
        self._saved: dict[Path, _Saved] = {}
        self._folder: Path | None = None

    @property
    def names(self) -> list[str]:
        return [self._name(path) for path in self._saved]

    def conflicts(self) -> list[str]:
        def changed(path: Path, saved: _Saved) -> bool:
            with contextlib.suppress(FileError):
                return saved.interleaved or file_hash(path) != saved.present
            return True

        return [self._name(path) for path, saved in self._saved.items() if changed(path, saved)]

    def swap(self) -> None:
        with contextlib.ExitStack() as rollback:
            for path in self._saved:
                self._exchange(path)
                rollback.callback(self._exchange, path)
            rollback.pop_all()

    def save(self, entry: _Entry) -> _Saved:
        return self._saved.get(entry.path) or self._copy(entry)

    def record(self, path: Path, saved: _Saved, found: str, written: str) -> None:
        # Undo would also take back what someone else did between two of our writes.
        saved.interleaved |= saved.present not in ("", found)
        saved.present = written
        self._saved[path] = saved
        if self._versions.get(path, found) == found or found == ABSENT:
            self._versions[path] = written

    def _exchange(self, path: Path) -> None:
        old = self._saved[path]
        with _explained("restore", path), _located(path, True) as entry, entry.locked():
            new = self._copy(entry)
            with old.copy.open("rb") if old.copy else contextlib.nullcontext() as source:
                entry.put(source, old.mode)
        new.present, self._saved[path] = old.hash, new
        self._versions.pop(path, None)
        if old.seen:
            self._versions[path] = old.seen
        if old.copy:
            old.copy.unlink()

    def _copy(self, entry: _Entry) -> _Saved:
        saved = _Saved(None, entry.mode(), entry.hash(), self._versions.get(entry.path))
        if saved.hash != ABSENT:
            if self._folder is None:
                self._folder = Path(tempfile.mkdtemp(prefix="seshat-undo-"))
                weakref.finalize(self, _discard, self._folder, os.getpid())
            saved.copy = self._folder / os.urandom(8).hex()
            with entry.open() as source, saved.copy.open("xb") as target:
                shutil.copyfileobj(source, target)
        return saved

    def _name(self, path: Path) -> str:
        inside = path.is_relative_to(self._workspace)
        return (path.relative_to(self._workspace) if inside else path).as_posix()


def _discard(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # Not in a forked worker.
        shutil.rmtree(folder, ignore_errors=True)
