"""What is at a path, and how that changed. The kernel and its helper both speak of these."""

import os
import stat
from typing import Literal, NamedTuple, Self

Kind = Literal["file", "link", "folder", "sealed"]
Verb = Literal[
    "created", "overwritten", "appended to", "renamed", "deleted", "permissions changed", "changed"
]

IS_DATABASE = "it is a database that was in use"


class Status(NamedTuple):
    """A `sealed` folder is one that is not looked into, such as `.git`."""

    kind: Kind
    device: int
    inode: int
    size: int
    modified: int
    touched: int
    mode: int
    links: int
    points_to: str = ""

    @classmethod
    def of(cls, found: os.stat_result) -> Self | None:
        """Pipes, sockets and devices hold nothing to restore, and count as nothing."""
        mode = found.st_mode
        if (kind := _KINDS.get(mode & 0o170000)) is None:
            return None
        return cls(
            kind,
            found.st_dev,
            found.st_ino,
            found.st_size,
            found.st_mtime_ns,
            found.st_ctime_ns,
            mode & 0o7777,
            found.st_nlink,
        )

    @property
    def version(self) -> tuple[int, int, int, int]:
        """Tells one content of one file from all others, wherever that file is moved."""
        return self[1:5]

    @property
    def is_folder(self) -> bool:
        return self.kind in ("folder", "sealed")


_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def status(path: str) -> Status | None:
    try:
        found = Status.of(os.lstat(path))
        if found and found.kind == "link":
            return found._replace(points_to=os.readlink(path))
        return found
    except (OSError, ValueError):
        return None


class FileEffect(NamedTuple):
    """One change to one path.

    Attributes:
        target: Where a renamed file is now.
        saved: Where its earlier content waits.
        lost: Why undo cannot take it back.
        shared: Other names or open handles lead to the same file, so it is restored in place.
        foreign: Another program did it meanwhile.
    """

    path: str
    verb: Verb
    before: Status | None
    after: Status | None
    target: str = ""
    saved: str = ""
    lost: str = ""
    shared: bool = False
    foreign: bool = False

    @classmethod
    def from_json(cls, fields: list[object]) -> Self:
        path, verb, *sides = fields[:4]
        statuses = [Status(*side) if isinstance(side, list) else None for side in sides]
        return cls(path, verb, *statuses, *fields[4:])  # type: ignore[arg-type]

    @property
    def is_folder(self) -> bool:
        return (side := self.before or self.after) is not None and side.kind == "folder"
