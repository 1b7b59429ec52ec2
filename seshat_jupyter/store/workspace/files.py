"""Reading and changing the person's files: no link followed, no mix of old and new, undoable.

Paths are real ones that the gate has cleared. Every function blocks.
"""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.store.workspace.safe_paths import ABSENT, ANY, Entry, explained, located, sha256

if TYPE_CHECKING:
    from seshat_jupyter.store.workspace.versions import FileCheckpoint

__all__ = [
    "ABSENT",
    "ANY",
    "StaleFileError",
    "check_write",
    "file_hash",
    "open_file",
    "read_file",
    "sha256",
    "write_file",
]


class StaleFileError(FileError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} has changed since it was read, so nothing was written. Read it again."
        )


@contextlib.contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    """Open a regular file for reading."""
    with explained("read", path), located(path) as entry, entry.open() as file:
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
    with explained("read", path), contextlib.suppress(FileNotFoundError), located(path) as entry:
        return entry.hash()
    return ABSENT


def check_write(path: Path, expected: str = ANY) -> None:
    """Raise what `write_file` would raise about the file as it is now."""
    with explained("write", path):
        with contextlib.suppress(FileNotFoundError), located(path) as entry:
            _checked(entry, expected)
            return
        if expected not in (ANY, ABSENT):
            raise StaleFileError(path.name)


def write_file(
    path: Path, content: bytes | None, expected: str = ANY, undo: "FileCheckpoint | None" = None
) -> str:
    """Replace or create the file, or delete it if `content` is None. Return its new hash."""
    written = ABSENT if content is None else sha256(content)
    on_create = undo.made_folder if undo else lambda _: None
    with explained("write", path), contextlib.ExitStack() as stack:
        if undo:
            stack.enter_context(undo.all_or_nothing())
            stack.enter_context(undo.changing(path))
        entry = stack.enter_context(located(path, None if content is None else on_create))
        stack.enter_context(entry.locked())
        found = _checked(entry, expected)
        if undo:
            stack.enter_context(undo.replacing(entry, found, written))
        entry.put(None if content is None else io.BytesIO(content), entry.mode())
    return written


def _checked(entry: Entry, expected: str) -> str:
    found, name = entry.hash(), entry.path.name
    if expected == ABSENT != found:
        raise FileError(f"{name} already exists, and was left as it is.")
    if expected not in (ANY, found):
        raise StaleFileError(name)
    if found != ABSENT and not entry.writable():
        raise FileError(f"{name} is read-only, so nothing was written.")
    return found
