"""The file changes of one turn, as a list of steps that can each be reversed."""

import contextlib
import os
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.text import size_text
from seshat_jupyter.effects.saved_versions import SavedVersions
from seshat_jupyter.effects.status import FileEffect, Status, status
from seshat_jupyter.store.workspace import trees
from seshat_jupyter.store.workspace.file_steps import (
    SMALL_BYTES,
    Content,
    FileStep,
    Folder,
    Moved,
    Permissions,
    Shelf,
    Shelved,
)
from seshat_jupyter.store.workspace.safe_paths import (
    ABSENT,
    Entry,
    explained,
    located,
    sha256,
    short_name,
)
from seshat_jupyter.system.interrupts import uninterrupted

_DROPPED = "its saved version was dropped to stay under undo_disk"


class Versions(dict[Path, str]):
    """The SHA-256 of each file as a session last saw it."""


class FileCheckpoint:
    """A `Reversible` for the files of one turn. Its methods block."""

    def __init__(
        self, workspace: Path, versions: Versions | None = None, limit: int | None = None
    ) -> None:
        self._workspace = workspace
        self._versions = Versions() if versions is None else versions
        self._limit = limit
        self._shelf = Shelf(SavedVersions(seshat_home(), workspace), workspace)
        self._lock = threading.RLock()
        self._steps: list[FileStep] = []
        self._named: dict[Path, None] = {}
        self._lost: dict[Path, str] = {}
        self._stamps: dict[Path, str] = {}  # What each path should hold now.
        self._copies: set[Path] = set()  # Folders that undo takes away with all they hold.
        self._interleaved: set[Path] = set()
        self._seen: dict[Path, str | None] = {}  # The versions that go with the other state.
        self._sealed: set[Path] = set()
        self._gaps: set[str] = set()
        self._made_by: dict[int, object] = {}

    @property
    def names(self) -> list[str]:
        lost = self._all_lost()
        return [self._name(path) for path in self._named if path not in lost]

    @property
    def unrestorable(self) -> list[str]:
        lost = (f"{self._name(path)} ({why})" for path, why in self._all_lost().items())
        return [*lost, *self._gaps]

    def conflicts(self) -> list[str]:
        stamped = self._stamps.keys() - self._all_lost().keys()
        found = {p for p in stamped if p in self._interleaved or self._changed(p)}
        names = [self._name(path) for path in found if found.isdisjoint(path.parents)]
        return sorted([*names, *(f"{self._name(p)} (it is open)" for p in self._in_use() - found)])

    def swap(self) -> None:
        with self._lock, uninterrupted(), contextlib.ExitStack() as rollback:
            self._lost = self._all_lost()
            self._steps = [step for step in self._steps if not _is_dropped(step)]
            for step in reversed(self._steps):
                step.swap()
                rollback.callback(step.swap)
            rollback.pop_all()
            self._steps.reverse()
            self._interleaved.clear()
            self._stamps = {p: self._stamp(p, "#" in old) for p, old in self._stamps.items()}
            for path, seen in self._seen.items():
                self._seen[path] = self._versions.pop(path, None)
                if seen:
                    self._versions[path] = seen

    def adopt(self, effects: Sequence[FileEffect], gap: str = "", by: object = None) -> None:
        """Record what running code did, `by` a step. `gap` says why that may not be all.

        No file is read for this, since one may be an open database.
        """
        with self._lock:
            if gap:
                self._gaps.add(f"perhaps other files ({gap})")
            # Subagents that work at the same time see each other's changes too.
            own = [e for e in effects if not e.foreign and not self._has(e)]
            for effect in own:
                path = Path(effect.path)
                if path in self._stamps and _differ(self._stamps[path], _outline(effect.before)):
                    self._interleaved.add(path)
                elif effect.lost and path not in self._stamps:
                    self._lost[path] = effect.lost
            for effect in sorted(own, key=_place_in_order):
                if made := self._step_for(effect):
                    self._steps.append(made)
                    self._made_by[id(made)] = by
            self._note_present(own)

    def _note_present(self, effects: Sequence[FileEffect]) -> None:
        """A folder that came or went with its files is not named beside them."""
        above = {Path(p).parent for effect in effects for p in (effect.path, effect.target)}
        for effect in effects:
            paths = {Path(p) for p in (effect.path, effect.target) if p}
            for path in paths - self._lost.keys():
                if effect.after and effect.after.kind == "sealed":
                    self._sealed.add(path)
                self._stamps[path] = self._stamp(path, False)
                if not (effect.is_folder and path in above):
                    self._named[path] = None

    def stands_on(self, makers: Sequence[object]) -> list[str]:
        """Name the files that those steps of code changed, and that others have changed since."""
        theirs: set[Path] = set()
        found: set[Path] = set()
        for step in self._steps:
            if self._is_by(step, makers):
                theirs |= _paths(step)
            else:
                found |= theirs & _paths(step)
        found |= {
            p for p in theirs & self._stamps.keys() if p in self._interleaved or self._changed(p)
        }
        return sorted(map(self._name, found))

    def take_back(self, makers: Sequence[object]) -> None:
        """Reverse, and forget, what those steps of code did."""
        with self._lock, uninterrupted():
            touched: set[Path] = set()
            for step in [step for step in reversed(self._steps) if self._is_by(step, makers)]:
                step.swap()
                touched |= _paths(step)
                self._steps = [other for other in self._steps if other is not step]
                del self._made_by[id(step)]
            remaining = {path for step in self._steps for path in _paths(step)}
            for path in touched:
                self._stamps[path] = self._stamp(path, False)
                if path not in remaining:
                    del self._stamps[path]
                    self._named.pop(path, None)

    def _is_by(self, step: FileStep, makers: Sequence[object]) -> bool:
        return any(self._made_by.get(id(step)) is maker for maker in makers)

    def restore(self, saved: Path, path: Path) -> None:
        """Put a copy of a saved version in place. What is there becomes a saved version."""
        if _open_to_change({path}):
            raise FileError(f"{self._name(path)} is open in this kernel. Close it, and try again.")
        with self.all_or_nothing(), explained("restore", path), self.changing(path):
            with located(path, self.made_folder):
                copy = self._shelf.store.slot(path, trees.size_of(saved, None))
            step = Shelved(self._shelf, path, copy)
            try:
                trees.copy(saved, copy, limited=False)
                step.swap()
            except BaseException:
                self._shelf.store.release(copy)
                raise
            self._steps.append(step)

    def _has(self, effect: FileEffect) -> bool:
        stamp = self._stamps.get(path := Path(effect.path))
        now = _outline(status(effect.path))
        before = _outline(effect.before)
        return bool(stamp and path in self._named and before != now and not _differ(stamp, now))

    def _step_for(self, effect: FileEffect) -> FileStep | None:
        path, saved = Path(effect.path), Path(effect.saved) if effect.saved else None
        if effect.lost:
            return None
        if effect.verb == "renamed":
            return Moved(self._shelf, Path(effect.target), path)
        if effect.verb == "permissions changed" and effect.before:
            return Permissions(path, effect.before.mode)
        if effect.is_folder:
            return Folder(path, effect.before is None, effect.before and effect.before.mode)
        if effect.shared:
            return Content(self._shelf, path, saved, in_place=True)
        return Shelved(self._shelf, path, saved)

    def _all_lost(self) -> dict[Path, str]:
        return self._lost | {step.path: _DROPPED for step in self._steps if _is_dropped(step)}

    def _in_use(self) -> set[Path]:
        return _open_to_change({s.path for s in self._steps if isinstance(s, Shelved) and s.other})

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
        self._steps.append(Folder(path))

    @contextlib.contextmanager
    def replacing(self, entry: Entry, found: str, written: str) -> Iterator[None]:
        step = Content(self._shelf, entry.path, self._shelf.copy(entry))
        try:
            yield
        except BaseException:
            if step.other:
                self._shelf.store.release(step.other)
            raise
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
            if (size := trees.size_of(path)) > (self._limit or size):
                raise FileError(
                    f"{path.name} has {size_text(size)}, which is more than undo_disk lets undo "
                    "keep. Nothing was changed. The user can raise that, or remove it themselves."
                )
            self._steps.append(Shelved(self._shelf, path, self._shelf.take(path)))
            self._versions.pop(path, None)

    def move(self, source: Path, target: Path) -> None:
        with self.all_or_nothing(), explained("move", source), self.changing(source, target):
            inside = self._below([source])
            with located(target, self.made_folder):
                trees.move(source, target)
            self._steps.append(Moved(self._shelf, target, source))
            self._versions.pop(target, None)
            for old in (source, *inside):
                new = target / old.relative_to(source)
                self._copies.update([new] if old in self._copies else [])
                self._stamps[new] = self._stamp(new)

    def copy(self, source: Path, target: Path, leave_out: Callable[[Path], bool]) -> None:
        with self.all_or_nothing(), explained("copy", source), self.changing(target):
            with located(target, self.made_folder):
                trees.copy(source, target, leave_out)
            self._steps.append(Shelved(self._shelf, target))
            self._versions.pop(target, None)
            for name, found in trees.contents(target):
                self._copies.update([Path(name)] if stat.S_ISDIR(found.st_mode) else [])
                self._stamps[Path(name)] = ""  # Stamped on the way out.

    def _below(self, paths: Sequence[Path]) -> list[Path]:
        starts = tuple(f"{path}{os.sep}" for path in paths if trees.is_folder(path))
        return [path for path in self._stamps if str(path).startswith(starts)] if starts else []

    def _changed(self, path: Path) -> bool:
        expected = self._stamps[path]
        return _differ(expected, self._stamp(path, "#" in expected))

    def _stamp(self, path: Path, read: bool = True) -> str:
        """An outline, and after `#` a hash of a small file that may be `read`."""
        found = status(str(path))
        try:
            if found and found.is_folder and path in self._copies:
                return f"folder #{sha256(ascii(sorted(os.listdir(path))).encode())}"  # noqa: PTH208
            if found and found.is_folder and path in self._sealed:
                return f"folder #{found.modified}"
            if found and found.kind == "file" and read and found.size <= SMALL_BYTES:
                with located(path) as entry:
                    return f"{_outline(found)} #{entry.hash()}"
        except (OSError, FileError):
            return "unreadable"
        return _outline(found)

    def _name(self, path: Path) -> str:
        return short_name(path, self._workspace)


def _open_to_change(paths: set[Path]) -> set[Path]:
    """A database's engine would go on writing to the file that had been put aside."""
    if not paths:
        return set()
    import psutil

    files = psutil.Process().open_files()
    return paths & {Path(file.path) for file in files if getattr(file, "mode", "") == "r+"}


def _outline(found: Status | None) -> str:
    if found is None:
        return ABSENT
    if found.kind == "file":
        return f"file {found.size} {found.modified}"
    return f"link {sha256(os.fsencode(found.points_to))}" if found.points_to else "folder"


def _differ(one: str, other: str) -> bool:
    """Where both have a hash, the same bytes saved again are no change."""
    part = 2 if "#" in one and "#" in other else 0
    return one.partition(" #")[part] != other.partition(" #")[part]


def _paths(step: FileStep) -> set[Path]:
    return {step.path, step.there} if isinstance(step, Moved) else {step.path}


def _is_dropped(step: FileStep) -> bool:
    return step.other is not None and not os.path.lexists(step.other)


def _place_in_order(effect: FileEffect) -> tuple[int, int]:
    """An order in which the changes could have been made, so that they can be reversed."""
    depth = effect.path.count(os.sep)
    if effect.verb == "permissions changed":
        return 5, -depth
    if effect.is_folder:
        return (3, -depth) if effect.before else (1, depth)
    return (2 if effect.verb == "renamed" else 0 if effect.before else 4), depth
