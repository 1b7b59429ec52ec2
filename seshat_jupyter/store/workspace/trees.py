"""Copying, moving and discarding a file, link or whole folder. Links are never followed."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.store.workspace.safe_paths import draft_name, located

MAX_COPY_BYTES = 2 * 10**9
MAX_ENTRIES = 100_000


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def contents(path: Path, most: int | None = MAX_ENTRIES) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path itself and everything below it, or refuse if that is too much."""
    waiting, found = [str(path)], 1
    while waiting:
        status = os.lstat(name := waiting.pop())
        yield name, status
        if stat.S_ISDIR(status.st_mode):
            with os.scandir(name) as listing:
                for entry in listing:
                    if most and (found := found + 1) > most:
                        raise FileError(f"{path.name} holds over {most:,} files, the limit.")
                    waiting.append(entry.path)


def size_of(path: Path, most: int | None = MAX_ENTRIES) -> int:
    return sum(found.st_size for _, found in contents(path, most) if stat.S_ISREG(found.st_mode))


def require_copyable(path: Path) -> None:
    if (size := size_of(path)) > MAX_COPY_BYTES:
        raise FileError(
            f"This needs a copy of {path.name}, whose {size / 1e9:,.1f} GB are past the limit of "
            f"{MAX_COPY_BYTES / 1e9:g} GB. Nothing was changed. Use a shell command."
        )


def copy(
    source: Path,
    target: Path,
    leave_out: Callable[[Path], bool] = lambda _: False,
    limited: bool = True,
) -> None:
    """The copy appears whole or not at all."""
    if limited:
        require_copyable(source)
    draft = target.with_name(draft_name())
    try:
        _copy(source, draft, leave_out)
        _rename(draft, target)
    finally:
        with contextlib.suppress(OSError):
            discard(draft)


def _copy(source: Path, target: Path, leave_out: Callable[[Path], bool]) -> None:
    if source.is_symlink():
        target.symlink_to(source.readlink())
        return
    if source.is_dir():
        target.mkdir(0o700)
        for inner in source.iterdir():
            if not leave_out(inner):
                _copy(inner, target / inner.name, leave_out)
    else:
        with located(source) as old, old.open() as file, located(target) as new:

            def create(_: str, flags: int) -> int:
                return os.open(new.name, flags, 0o600, dir_fd=new.folder)

            with open(target, "xb", opener=create) as written:
                shutil.copyfileobj(file, written, 2**20)
    with contextlib.suppress(PermissionError):  # Some mounted disks keep no modes.
        shutil.copystat(source, target)


def move(source: Path, target: Path, limited: bool = True) -> None:
    """Rename, or between disks copy and then remove. Nothing at `target` is replaced."""
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, target, limited=limited)
        try:
            _rename(source, leftover := source.with_name(draft_name()))
        except OSError:
            discard(target)
            raise
        with contextlib.suppress(OSError):
            discard(leftover)


def _rename(source: Path, target: Path) -> None:
    with located(source) as old, located(target) as new, new.locked():
        if os.path.lexists(target) and not differ_in_case(source, target):
            raise FileError(f"{target.name} already exists, and was left as it is.")
        os.rename(old.name, new.name, src_dir_fd=old.folder, dst_dir_fd=new.folder)


def differ_in_case(source: Path, target: Path) -> bool:
    """Whether two spellings name one entry, as they do on the usual disks of macOS and Windows."""
    alike = source != target and str(source).casefold() == str(target).casefold()
    return alike and os.path.lexists(target) and os.path.samestat(source.lstat(), target.lstat())


def discard(path: Path) -> None:
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError):
        path.chmod(0o700)  # Nothing can be taken out of a read-only folder.
    for inner in path.iterdir():
        discard(inner)
    path.rmdir()
