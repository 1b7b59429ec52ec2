"""Copies of files as they were, made before or just after they change."""

import contextlib
import errno
import os
import sys
from collections.abc import Callable
from pathlib import Path

from seshat_jupyter.effects.saved_versions import SavedVersions
from seshat_jupyter.effects.status import Status

TOO_LARGE = "it does not fit in undo_disk"
TOO_LATE = "it changed before it could be saved"

_CHUNK = 32 * 2**20
_OPEN = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_FICLONE = 0x40049409

Version = tuple[int, int, int, int]


class NotSaved(Exception):
    """Its text says why."""


class Copies:
    """A copy that proved not to be needed is kept for later steps, while its file is unchanged.

    Attributes:
        limit: With `since`, the bytes that may be saved from that time on.
    """

    def __init__(self, store: SavedVersions, tick: Callable[[], object]) -> None:
        self.limit = 0
        self.since = 0
        self._store = store
        self._tick = tick
        self._made: dict[Version, tuple[str, Status, Path]] = {}
        self._room: int | None = None
        self._spent: set[Version] = set()

    def slot(self, found: Status) -> Path | None:
        made = self._made.get(found.version)
        return made[2] if made and os.path.lexists(made[2]) else None

    def check(self, found: Status) -> None:
        if self._room is None:
            spare = (made[2].parent.parent.name.split("-") for made in self._made.values())
            counted = sum(int(size) for time, _, size in spare if int(time) >= self.since)
            self._room = self.limit - self._store.used(self.since) + counted
        if found.size > self._room and found.version not in self._spent:
            raise NotSaved(TOO_LARGE)

    def save(
        self, path: str, found: Status, source: str | int, give_up: Callable[[], bool] = bool
    ) -> Path:
        """Copy `source`, a path or a descriptor, as the version `found` of `path`."""
        self.check(found)
        if slot := self.slot(found):
            return slot
        try:
            with contextlib.ExitStack() as stack:
                slot = self._store.slot(Path(path), found.size)
                stack.callback(self._store.release, slot)
                if not self._store.has_room(slot, found.size):
                    raise OSError(errno.ENOSPC, "")
                self._fill(slot, found, source, give_up)
                stack.pop_all()
        except OSError as error:
            raise NotSaved(_cause(error)) from None
        self._made[found.version] = (path, found, slot)
        return slot

    def hand_over(self, path: str, found: Status, slot: Path) -> Path:
        """Make a copy undo's. It gets its own name and today's date, whenever it was made."""
        self._made.pop(found.version, None)
        self.spend(found)
        made = int(slot.parent.parent.name.partition("-")[0])
        if made >= self.since and slot.name == os.path.basename(path):
            return slot
        with contextlib.suppress(OSError):
            slot.rename(newer := self._store.slot(Path(path), found.size))
            self._store.release(slot)
            return newer
        return slot

    def spend(self, found: Status) -> None:
        """Count a version that is sure to be needed."""
        if self._room is not None and found.version not in self._spent:
            self._spent.add(found.version)
            self._room -= found.size

    def link(self, path: str, found: Status) -> Path:
        try:
            (slot := self._store.slot(Path(path), 0)).symlink_to(found.points_to)
        except OSError as error:
            raise NotSaved(_cause(error)) from None
        return slot

    def tidy(self, current: Callable[[str], Status | None]) -> None:
        """Drop the copies of files that have changed since, and keep the store under its cap."""
        self._drop([v for v, (path, found, _) in self._made.items() if current(path) != found])
        if self._room is not None:
            self._room, self._spent = None, set()
            if self._store.used() > self.limit:
                self._drop(list(self._made))
            self._store.trim(self.limit, self.since)

    def _drop(self, versions: list[Version]) -> None:
        for version in versions:
            self._store.release(self._made.pop(version)[2])

    def _fill(
        self, slot: Path, found: Status, source: str | int, give_up: Callable[[], bool]
    ) -> None:
        with contextlib.ExitStack() as stack:
            if isinstance(source, str):
                source = os.open(source, _OPEN)
                stack.callback(os.close, source)
            # Only a whole copy gets the name under which it is listed.
            draft = slot.parent.with_name("draft")
            with open(draft, "xb", buffering=0) as file:
                done = found.size if _cloned(source, file.fileno()) else 0
                while (now := Status.of(os.fstat(source))) and now.version == found.version:
                    if done >= found.size:
                        break
                    if give_up() or not (sent := _send(source, file.fileno(), done)):
                        raise NotSaved("saving it was interrupted")
                    done += sent
                    self._tick()
                else:
                    raise NotSaved(TOO_LATE)
                _copy_ownership(source, file.fileno())
            os.chmod(draft, found.mode)
            os.utime(draft, ns=(found.modified, found.modified))
            draft.rename(slot)


def _cause(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is too full to save it"
    return f"saving it failed: {(error.strerror or str(error)).lower()}"


def _cloned(source: int, target: int) -> bool:
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            return not fcntl.ioctl(target, _FICLONE, source)
    return False


def _send(source: int, target: int, offset: int) -> int:
    if sys.platform == "linux":
        return os.sendfile(target, source, offset, _CHUNK)
    os.lseek(source, offset, os.SEEK_SET)
    return os.write(target, os.read(source, _CHUNK))


def _copy_ownership(source: int, target: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # Only root may give a file away.
            old = os.fstat(source)
            os.fchown(target, -1 if os.geteuid() else old.st_uid, old.st_gid)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # Access lists are among these.
            for name in os.listxattr(source):
                os.setxattr(target, name, os.getxattr(source, name))
