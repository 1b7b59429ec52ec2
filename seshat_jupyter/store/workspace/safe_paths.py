"""One name in a folder, reached through no link: reading, locking and replacing it."""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.home import seshat_home

# Preconditions of a write, beside the SHA-256 of the whole file.
ANY, ABSENT = "any", "absent"

_LOCK_SECONDS = 30
_BY_DESCRIPTOR = os.open in os.supports_dir_fd
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
# Without O_NONBLOCK, opening a FIFO waits for a writer.
READ_FLAGS = os.O_RDONLY | _NO_FOLLOW | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_CAUSES = {
    errno.ENOENT: "it does not exist",
    errno.ELOOP: "it has become a link since the call was checked",
    errno.ENOTDIR: "a folder on its path is a file, or has become a link",
    errno.EDQUOT: "the disk quota is used up",
    errno.ENOSPC: "the disk is full",
}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def draft_name() -> str:
    return f".seshat-{os.urandom(6).hex()}.tmp"


@contextlib.contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0) or (error.strerror or str(error)).lower()
        outcome = " Nothing was changed." if verb not in ("read", "restore") else ""
        raise FileError(f"Cannot {verb} {path}: {cause}.{outcome}") from None


@contextlib.contextmanager
def located(path: Path, on_create: Callable[[Path], object] | None = None) -> Iterator["Entry"]:
    """With `on_create`, missing parents are made, and it is told of each."""
    if not _BY_DESCRIPTOR:
        if path.resolve() != path:
            raise OSError(errno.ELOOP, "")
        for parent in reversed(path.parents):
            if on_create and not parent.exists():
                parent.mkdir(exist_ok=True)
                on_create(parent)
        yield Entry(path, None, str(path))
        return
    # O_PATH passes through folders that may be entered but not listed, as on shared machines.
    flags = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0) | _NO_FOLLOW
    folder = os.open(path.anchor, flags)
    try:
        for end, part in enumerate(path.parts[1:-1], 2):
            try:
                inner = os.open(part, flags, dir_fd=folder)
            except FileNotFoundError:
                if not on_create:
                    raise
                with contextlib.suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
                    on_create(Path(*path.parts[:end]))
                inner = os.open(part, flags, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield Entry(path, folder, path.name)
    finally:
        os.close(folder)


class Entry(NamedTuple):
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
        with os.fdopen(os.open(self.name, READ_FLAGS, dir_fd=self.folder), "rb") as file:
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
        draft = str(Path(self.name).with_name(draft_name()))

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


def short_name(path: Path, workspace: Path) -> str:
    return (path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix()
