"""The file changes of one turn, as a list of steps that can each be reversed."""

import contextlib
import os
import shutil
import stat
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.store.workspace import trees
from seshat_jupyter.store.workspace.safe_paths import ABSENT, Entry, explained, located, sha256

# Larger files are told apart by size and time, and are not copied if a rename can keep them.
_SMALL_BYTES = 32 * 10**6


class Versions(dict[Path, str]):
    """The SHA-256 of each file as a session last saw it."""


class _Shelf:
    """Private folders in which replaced things wait, for as long as the checkpoint lives."""

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._folders: dict[Path, Path] = {}

    def slot(self, path: Path, base: Path | None = None) -> Path:
        """It has the name of `path`, so that the person can find it after a crash."""
        base = base or Path(tempfile.gettempdir()).resolve()
        if base not in self._folders:
            self._folders[base] = Path(tempfile.mkdtemp(prefix=".seshat-undo-", dir=base))
            weakref.finalize(self, _discard, self._folders[base], os.getpid())
            (self._folders[base] / ".gitignore").write_text("*\n")
        return Path(tempfile.mkdtemp(dir=self._folders[base], prefix="")) / path.name

    def take(self, path: Path) -> Path | None:
        if not os.path.lexists(path):
            return None
        slot, disk = self.slot(path), path.parent.stat().st_dev
        if slot.parent.stat().st_dev != disk == self._workspace.stat().st_dev:
            slot = self.slot(path, self._workspace) if trees.size_of(path) > _SMALL_BYTES else slot
        trees.move(path, slot)
        return slot


def _discard(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # Not in a forked worker.
        with contextlib.suppress(OSError):
            trees.discard(folder)


class _Step(Protocol):
    def swap(self) -> None: ...


@dataclass
class _Content:
    """The other content of a file. It is copied, so that the file is never missing meanwhile."""

    shelf: _Shelf
    path: Path
    copy: Path | None
    mode: int | None

    @classmethod
    def of(cls, shelf: _Shelf, entry: Entry) -> "_Content":
        if (mode := entry.mode()) is None:
            return cls(shelf, entry.path, None, None)
        with entry.open() as source, (copy := shelf.slot(entry.path)).open("xb") as target:
            shutil.copyfileobj(source, target)
        return cls(shelf, entry.path, copy, mode)

    def swap(self) -> None:
        with (
            explained("restore", self.path),
            located(self.path, lambda _: None) as entry,
            entry.locked(),
        ):
            present = self.of(self.shelf, entry)
            with self.copy.open("rb") if self.copy else contextlib.nullcontext() as source:
                entry.put(source, self.mode)
        if self.copy:
            self.copy.unlink()
        self.copy, self.mode = present.copy, present.mode


@dataclass
class _Shelved:
    """Whatever is at `path` changes places with `other`. Either may be nothing."""

    shelf: _Shelf
    path: Path
    other: Path | None = None

    def swap(self) -> None:
        with explained("restore", self.path), contextlib.ExitStack() as rollback:
            if present := self.shelf.take(self.path):
                rollback.callback(trees.move, present, self.path)
            if self.other:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                trees.move(self.other, self.path)
            rollback.pop_all()
        self.other = present


@dataclass
class _Moved:
    here: Path
    there: Path
    displaced: Path | None
    shelf: _Shelf

    def swap(self) -> None:
        with explained("restore", self.there), contextlib.ExitStack() as rollback:
            same = os.path.lexists(self.here) and trees.differ_in_case(self.here, self.there)
            if displaced := None if same else self.shelf.take(self.there):
                rollback.callback(trees.move, displaced, self.there)
            if os.path.lexists(self.here):
                self.there.parent.mkdir(parents=True, exist_ok=True)
                trees.move(self.here, self.there)
                rollback.callback(trees.move, self.there, self.here)
            if self.displaced:
                trees.move(self.displaced, self.here)
            rollback.pop_all()
        self.here, self.there, self.displaced = self.there, self.here, displaced


@dataclass
class _Folder:
    """A folder that was made. It stays if something else has been put in it."""

    path: Path
    made: bool = True

    def swap(self) -> None:
        with contextlib.suppress(OSError):
            self.path.rmdir() if self.made else self.path.mkdir()
        self.made = not self.made


class FileCheckpoint:
    """A `Reversible` for the files of one turn. Its methods block."""

    unrestorable = ()

    def __init__(self, workspace: Path, versions: Versions | None = None) -> None:
        self._workspace = workspace
        self._versions = Versions() if versions is None else versions
        self._shelf = _Shelf(workspace)
        self._lock = threading.RLock()
        self._steps: list[_Step] = []
        self._named: dict[Path, None] = {}
        self._stamps: dict[Path, str] = {}  # What each path should hold now.
        self._copies: set[Path] = set()  # Folders that undo takes away with all they hold.
        self._interleaved: set[Path] = set()
        self._seen: dict[Path, str | None] = {}  # The versions that go with the other state.

    @property
    def names(self) -> list[str]:
        return [self._name(path) for path in self._named]

    def conflicts(self) -> list[str]:
        found = {p for p in self._stamps if p in self._interleaved or self._changed(p)}
        return sorted(self._name(path) for path in found if found.isdisjoint(path.parents))

    def swap(self) -> None:
        with self._lock, contextlib.ExitStack() as rollback:
            for step in reversed(self._steps):
                step.swap()
                rollback.callback(step.swap)
            rollback.pop_all()
            self._steps.reverse()
            self._interleaved.clear()
            self._stamps = {path: self._stamp(path) for path in self._stamps}
            for path, seen in self._seen.items():
                self._seen[path] = self._versions.pop(path, None)
                if seen:
                    self._versions[path] = seen

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the changes made inside, if one of them fails."""
        with self._lock:
            start, named, stamps = len(self._steps), dict(self._named), dict(self._stamps)
            versions = dict(self._versions)
            try:
                yield
            except BaseException:
                while len(self._steps) > start:
                    self._steps[-1].swap()
                    self._steps.pop()
                for path in self._seen:
                    self._versions.pop(path, None)
                self._versions.update(versions)
                self._named, self._stamps = named, stamps
                raise

    @contextlib.contextmanager
    def changing(self, *paths: Path) -> Iterator[None]:
        """Count what happens to these paths meanwhile as the turn's own doing."""
        with self._lock:
            above = [parent for path in paths for parent in path.parents if parent in self._stamps]
            watched = [*above, *paths, *self._below(paths)]
            # Undo would also take back what someone else did between two of our changes.
            self._interleaved.update(p for p in watched if p in self._stamps and self._changed(p))
            for path in watched:
                self._seen.setdefault(path, self._versions.get(path))
            yield
            self._stamps |= {path: self._stamp(path) for path in (*watched, *self._below(paths))}
            self._named |= dict.fromkeys(paths)

    def made_folder(self, path: Path) -> None:
        self._steps.append(_Folder(path))

    @contextlib.contextmanager
    def replacing(self, entry: Entry, found: str, written: str) -> Iterator[None]:
        step = _Content.of(self._shelf, entry)
        yield
        self._steps.append(step)
        if self._versions.get(entry.path, found) == found or found == ABSENT:
            self._versions[entry.path] = written

    def make_folder(self, path: Path) -> None:
        inside = located(path / "anything", self.made_folder)
        with self.all_or_nothing(), explained("create", path), self.changing(path), inside:
            pass

    def remove(self, path: Path) -> None:
        with explained("remove", path), self.changing(path), located(path) as entry:
            os.stat(entry.name, dir_fd=entry.folder, follow_symlinks=False)
            self._steps.append(_Shelved(self._shelf, path, self._shelf.take(path)))
            self._versions.pop(path, None)

    def move(self, source: Path, target: Path) -> None:
        with self.all_or_nothing(), explained("move", source), self.changing(source, target):
            inside = self._below([source])
            with located(target, self.made_folder):
                trees.move(source, target)
            self._steps.append(_Moved(target, source, None, self._shelf))
            self._versions.pop(target, None)
            for old in (source, *inside):
                new = target / old.relative_to(source)
                self._copies.update([new] if old in self._copies else [])
                self._stamps[new] = self._stamp(new)

    def copy(self, source: Path, target: Path, leave_out: Callable[[Path], bool]) -> None:
        with self.all_or_nothing(), explained("copy", source), self.changing(target):
            with located(target, self.made_folder):
                trees.copy(source, target, leave_out)
            self._steps.append(_Shelved(self._shelf, target))
            self._versions.pop(target, None)
            for name, status in trees.contents(target):
                self._copies.update([Path(name)] if stat.S_ISDIR(status.st_mode) else [])
                self._stamps[Path(name)] = ""  # Stamped on the way out.

    def _below(self, paths: Sequence[Path]) -> list[Path]:
        starts = tuple(f"{path}{os.sep}" for path in paths if trees.is_folder(path))
        return [path for path in self._stamps if str(path).startswith(starts)] if starts else []

    def _changed(self, path: Path) -> bool:
        return self._stamp(path) != self._stamps[path]

    def _stamp(self, path: Path) -> str:
        try:
            if not (path in self._copies and trees.is_folder(path)):
                return _stamp(path)
            return sha256(ascii(sorted(os.listdir(path))).encode())  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        except (OSError, FileError):
            return "unreadable"

    def _name(self, path: Path) -> str:
        inside = path.is_relative_to(self._workspace)
        return (path.relative_to(self._workspace) if inside else path).as_posix()


def _stamp(path: Path) -> str:
    status = path.lstat()
    if not stat.S_ISREG(status.st_mode):
        return f"{stat.S_IFMT(status.st_mode)} {path.readlink() if path.is_symlink() else ''}"
    if status.st_size > _SMALL_BYTES:
        return f"{status.st_size} {status.st_mtime_ns}"
    with located(path) as entry:
        return entry.hash()
