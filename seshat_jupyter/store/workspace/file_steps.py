"""Single changes to files. Each holds the other state, and `swap` exchanges the two."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from seshat_jupyter.effects.saved_versions import SavedVersions
from seshat_jupyter.store.workspace import trees
from seshat_jupyter.store.workspace.safe_paths import Entry, explained, located

# Larger things are not copied to another disk if a rename can keep them.
SMALL_BYTES = 32 * 10**6


class Shelf:
    """Puts things among the saved versions, and fetches them back."""

    def __init__(self, store: SavedVersions, workspace: Path) -> None:
        self.store = store
        self._workspace = workspace

    def take(self, path: Path) -> Path | None:
        if not os.path.lexists(path):
            return None
        size, disk = trees.size_of(path, None), path.parent.stat().st_dev
        slot = self.store.slot(path, size)
        if size > SMALL_BYTES and slot.parent.stat().st_dev != disk == self._disk():
            self.store.release(slot)
            slot = self.store.slot(path, size, beside=True)
        with self._released_on_failure(slot):
            trees.move(path, slot, limited=False)
        return slot

    def give_back(self, slot: Path, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        trees.move(slot, path, limited=False)
        self.store.release(slot)

    def copy(self, entry: Entry) -> Path | None:
        if (mode := entry.mode()) is None:
            return None
        with entry.open() as source:
            found = os.fstat(source.fileno())
            slot = self.store.slot(entry.path, found.st_size)
            with self._released_on_failure(slot), slot.open("xb") as target:
                shutil.copyfileobj(source, target)
        slot.chmod(mode)
        os.utime(slot, ns=(found.st_atime_ns, found.st_mtime_ns))
        return slot

    def _disk(self) -> int:
        return self._workspace.stat().st_dev

    def _released_on_failure(self, slot: Path) -> contextlib.ExitStack:
        stack = contextlib.ExitStack()
        stack.push(lambda failed, *_: self.store.release(slot) if failed else None)
        return stack


class FileStep(Protocol):
    """`other` is the saved version that a swap would bring back to `path`."""

    path: Path
    other: Path | None

    def swap(self) -> None: ...


@dataclass
class Content:
    """It is copied, so that the file is never missing meanwhile.

    Attributes:
        in_place: The file stays the same one, for its other names and for whoever has it open.
    """

    shelf: Shelf
    path: Path
    other: Path | None
    in_place: bool = False

    def swap(self) -> None:
        with (
            explained("restore", self.path),
            located(self.path, lambda _: None) as entry,
            entry.locked(),
        ):
            present = self.shelf.copy(entry)
            try:
                self._put(entry, self.other, self.in_place and present is not None)
            except OSError:
                if self.in_place and present:
                    self._put(entry, present, True)
                raise
        if self.other:
            self.shelf.store.release(self.other)
        self.other = present

    def _put(self, entry: Entry, saved: Path | None, in_place: bool) -> None:
        if saved is None:
            entry.put(None, None)
            return
        found = saved.stat()
        with saved.open("rb") as source:
            if in_place:
                with self.path.open("r+b") as target:
                    shutil.copyfileobj(source, target)
                    target.truncate()
            else:
                entry.put(source, found.st_mode & 0o7777)
        with contextlib.suppress(PermissionError):  # Only its owner may set a file's date.
            os.utime(self.path, ns=(found.st_atime_ns, found.st_mtime_ns))


@dataclass
class Shelved:
    """Whatever is at `path` changes places with `other`. Either may be nothing."""

    shelf: Shelf
    path: Path
    other: Path | None = None

    def swap(self) -> None:
        with explained("restore", self.path), contextlib.ExitStack() as rollback:
            if present := self.shelf.take(self.path):
                rollback.callback(self.shelf.give_back, present, self.path)
            if self.other:
                self.shelf.give_back(self.other, self.path)
            rollback.pop_all()
        self.other = present


@dataclass
class Moved:
    """What is at `path` goes `there`. `other` is what it displaced when it came."""

    shelf: Shelf
    path: Path
    there: Path
    other: Path | None = None

    def swap(self) -> None:
        here, there, shelf = self.path, self.there, self.shelf
        with explained("restore", there), contextlib.ExitStack() as rollback:
            same = os.path.lexists(here) and trees.differ_in_case(here, there)
            if displaced := None if same else shelf.take(there):
                rollback.callback(shelf.give_back, displaced, there)
            if os.path.lexists(here):
                there.parent.mkdir(parents=True, exist_ok=True)
                trees.move(here, there)
                rollback.callback(trees.move, there, here)
            if self.other:
                shelf.give_back(self.other, here)
            rollback.pop_all()
        self.path, self.there, self.other = there, here, displaced


@dataclass
class Folder:
    """A folder that was made or removed. It stays if something else has been put in it."""

    path: Path
    exists: bool = True
    mode: int | None = None
    other: Path | None = None

    def swap(self) -> None:
        with contextlib.suppress(OSError):
            if self.exists:
                self.mode = self.path.stat().st_mode & 0o7777
                if [inner.name for inner in self.path.iterdir()] == ["__pycache__"]:
                    shutil.rmtree(self.path / "__pycache__")
                self.path.rmdir()
            else:
                self.path.mkdir()
                if self.mode is not None:
                    self.path.chmod(self.mode)
        self.exists = not self.exists


@dataclass
class Permissions:
    path: Path
    mode: int
    other: Path | None = None

    def swap(self) -> None:
        with explained("restore", self.path), contextlib.suppress(FileNotFoundError):
            present = self.path.stat().st_mode & 0o7777
            self.path.chmod(self.mode)
            self.mode = present
