"""The time during which one step runs: saving what is about to change."""

import contextlib
import glob
import os
import time
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Literal

from seshat_jupyter.effects.helper.copies import Copies, NotSaved, Version
from seshat_jupyter.effects.helper.tree import Tree
from seshat_jupyter.effects.helper.writers import Writers
from seshat_jupyter.effects.places import is_within
from seshat_jupyter.effects.status import IS_DATABASE, Status, status

if TYPE_CHECKING:
    from seshat_jupyter.effects.helper.linux import Leases

# `remove` and `move` take a folder with all in it. `name` destroys nothing, as with a new folder.
Change = Literal["write", "remove", "move", "name"]

# Bounds on what is copied only because the step might write it.
GUESSED_BYTES = 10**9
_GUESSED_ENTRIES = 1_000
_BUSY_BYTES = 16 * 10**6
_NON_BLOCKING_BYTES = 64 * 10**6
# Merely connecting opens a database for writing, and undo leaves it to its engine anyway.
_DATABASE_BYTES = 256 * 10**6
_OUTSIDE_ENTRIES = 20_000
_WRITERS_LOOKED_UP = 50


def is_database(source: str | int) -> bool:
    """Whether it is a file of SQLite or DuckDB."""
    with contextlib.suppress(OSError):
        if isinstance(source, int):
            start = os.pread(source, 16, 0)
        else:
            with open(source, "rb") as file:
                start = file.read(16)
        return start == b"SQLite format 3\0" or start[8:12] == b"DUCK"
    return False


class Window:
    """One step's watch.

    Attributes:
        outside: What was at the paths that the tree does not cover.
        inside: The tree's part of the latest `differences`.
        announced: Paths that the step said it would change. `named` are those that it mentions.
        foreign: Paths that another program changed.
        failures: Why a version was not saved.
    """

    def __init__(self, tree: Tree, leases: "Leases | None", copies: Copies, kernel: int) -> None:
        self.tree, self.leases, self.copies = tree, leases, copies
        self.started = time.time_ns()
        self.writers = Writers(kernel, self.started / 1e9)
        self.outside: dict[str, Status | None] = {}
        self.inside: dict[str, Status | None] = {}
        self.announced: set[str] = set()
        self.named: set[str] = set()
        self.foreign: set[str] = set()
        self.failures: dict[Version, str] = {}
        self.busy = set(leases.busy if leases is not None else ())
        self._listed: set[str] = set()  # Outside folders whose whole content is known.
        self._shell = False
        self._guessed = 0
        self._breaks = 0
        self._before_pause: set[str] = set()

    def before(self, path: str) -> Status | None:
        return self.outside[path] if path in self.outside else self.tree.known.get(path)

    def differences(self) -> dict[str, Status | None]:
        for path in self.busy:  # A write to mapped memory raises no event.
            self.tree.touch(path)
        now = {path: status(path) for path in self.outside}
        whole = [p for p, old in self.outside.items() if old is None or p in self._listed]
        tops = [p for p in whole if os.path.dirname(p) not in self._listed]
        now |= self.tree.walk(tops, 2 * _OUTSIDE_ENTRIES)
        changed = {p: found for p, found in now.items() if found != self.outside.get(p)}
        self.inside = self.tree.differences()
        return self.inside | changed

    def guard(self, names: list[str], shell: bool) -> list[tuple[str, str]]:
        """Get ready for the files that a step names. Return those that are too large to save."""
        self._shell, too_large = shell, []
        for path in dict.fromkeys(path for name in names for path in self._expand(name)):
            self.named.add(path)
            if (found := self._note(path)) is None or found.kind != "file":
                continue
            leased = self.leases is not None and self.leases.take(path, found, urgent=True)
            try:
                if found.size > _BUSY_BYTES or found.size > self.copies.limit:
                    self.copies.check(found)
            except NotSaved as why:
                too_large.append((path, str(why)))
            # A lease makes `truncate` and its like fail, where others wait.
            eager = shell and found.size <= _NON_BLOCKING_BYTES
            if (eager or not leased) and self._guess(path, found, shell) and self.leases:
                self.leases.drop(path)
        for path in self.busy:
            if (found := self.before(path)) and found.size <= _BUSY_BYTES:
                self._guess(path, found, False)
        return too_large

    def announce(self, path: str, change: Change, give_up: Callable[[], bool]) -> str:
        """Save what is at `path`. Return why that failed, if it did."""
        self.announced.add(path)
        found = self._note(path, whole=change in ("remove", "move"))
        if change in ("move", "name") or found is None:
            return ""
        doomed = {path: found}
        if found.is_folder and change == "remove":
            doomed = self.tree.walk([path], _OUTSIDE_ENTRIES)
        why = ""
        for inner, there in doomed.items():
            self.announced.add(inner)
            # What this very step wrote has no earlier version to save.
            earlier = there == self.before(inner) or there.modified < self.started
            if there.kind == "sealed" and self.before(inner):
                why = why or f"{os.path.basename(inner)} is not looked into"
            elif there.kind == "file" and earlier:
                why = self._save(inner, there, inner, give_up) or why
                if self.leases and there.version not in self.failures:
                    self.leases.drop(inner)
        return why

    def let_through(self, path: str, descriptor: int) -> None:
        """Save a leased file, whose writer waits."""
        from seshat_jupyter.effects.helper.linux import waiting_writers

        if (found := self.before(path)) is None or found.version in self.failures:
            return
        if found.size > _DATABASE_BYTES and not self._shell and is_database(descriptor):
            self.failures[found.version] = IS_DATABASE
        else:
            self._save(path, found, descriptor, bool)
        if self._breaks < _WRITERS_LOOKED_UP:
            self._breaks += 1
            if (pids := waiting_writers()) and all(map(self.writers.is_stranger, pids)):
                self.foreign.add(path)

    def pause(self) -> None:
        self._before_pause = set(self.differences())

    def resume(self) -> None:
        """What changed while the step stood still was someone else's doing."""
        self.foreign |= self.differences().keys() - self._before_pause

    def _save(
        self, path: str, found: Status, source: str | int, give_up: Callable[[], bool]
    ) -> str:
        try:
            self.copies.save(path, found, source, give_up)
        except NotSaved as why:
            self.failures[found.version] = str(why)
            return str(why)
        self.copies.spend(found)
        return ""

    def _guess(self, path: str, found: Status, shell: bool) -> bool:
        if self.copies.slot(found):
            return True
        if self._guessed + found.size > GUESSED_BYTES or (not shell and is_database(path)):
            return False
        self._guessed += found.size
        try:
            self.copies.save(path, found, path)
        except NotSaved as why:
            self.failures[found.version] = str(why)
        return found.version not in self.failures

    def _note(self, path: str, whole: bool = False) -> Status | None:
        """Make sure that what a path held at the start is known, and return what it holds now."""
        found, tree = status(path), self.tree
        if tree.covers(path) or path == tree.root:
            # On a network disk, another computer changes a file and no event comes.
            if found and found.kind == "file" and tree.hears and not tree.heard_of(path):
                tree.known[path] = found
            return found
        above = os.path.dirname(path)
        while above not in self.outside and above != os.path.dirname(above):
            above = os.path.dirname(above)
        new_here = above in self._listed or self.outside.get(above, True) is None
        self.outside.setdefault(path, None if new_here else found)
        if found and found.is_folder and whole and not new_here and path not in self._listed:
            self._list(path)
        return found

    def _list(self, folder: str) -> None:
        if not is_within(self.tree.root, folder):
            inside = self.tree.walk([folder], _OUTSIDE_ENTRIES)
            self.outside |= {
                p: s for p, s in inside.items() if p not in self.outside or p == folder
            }
            self._listed.update(path for path, found in inside.items() if found.kind == "folder")

    def _expand(self, name: str) -> list[str]:
        if glob.has_magic(name) and not os.path.lexists(name):
            paths = islice(glob.iglob(name), _GUESSED_ENTRIES)
            return [os.path.realpath(path) for path in paths]
        if not os.path.isdir(name):
            return [name]
        if is_within(self.tree.root, name) or not self.tree.covers(name):
            return []
        if self.leases is not None and not self.leases.short:
            return []
        return list(self.tree.walk([name], _GUESSED_ENTRIES))
