"""What the workspace held when it was last looked at, and what differs from that now."""

import os
import time
from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import PurePath
from typing import TYPE_CHECKING

from seshat_jupyter.effects.places import is_scratch_name, is_sealed, is_within
from seshat_jupyter.effects.status import Status, status

if TYPE_CHECKING:
    from seshat_jupyter.effects.helper.linux import Events

MOST_ENTRIES = 150_000
SCAN_SECONDS = 5.0


class Tree:
    """A folder is known whole or is sealed. Known in part, an old file in it would seem new.

    Attributes:
        left_out: Folders that are sealed only because the workspace is too large.
    """

    def __init__(
        self, root: str, caches: list[str], events: "Events | None", tick: Callable[[], object]
    ) -> None:
        self.root = root
        self.known: dict[str, Status] = {}
        self.left_out: list[str] = []
        self._caches = set(caches)
        self._events = events
        self._tick = tick
        self._dirty: dict[str, bool] = {root: True}
        self._home = os.path.realpath(os.path.expanduser("~"))

    @property
    def hears(self) -> bool:
        return self._events is not None and not self._events.failed

    def covers(self, path: str) -> bool:
        while is_within(path, self.root) and path != self.root:
            path = os.path.dirname(path)
            if (above := self.known.get(path)) is not None:
                return above.kind != "sealed"
        return False

    def listen(self) -> dict[str, bool]:
        """Return the paths that are known to have been touched since the last `accept`."""
        for path, deep in self._events.read(self.root) if self._events else ():
            self.touch(path, deep)
        return self._dirty

    def heard_of(self, path: str) -> bool:
        """What is in a folder that was made or moved raises no event of its own."""
        dirty = self.listen()
        return path in dirty or any(dirty.get(str(above)) for above in PurePath(path).parents)

    def touch(self, path: str, deep: bool = False) -> None:
        if not is_scratch_name(os.path.basename(path)) and path not in self._caches:
            self._dirty[path] = deep or self._dirty.get(path, False)

    def differences(self) -> dict[str, Status | None]:
        """Return what is now at each path that differs from `known`."""
        dirty = self.listen() if self.hears else {self.root: True}
        now: dict[str, Status | None] = {}
        tops: list[str] = []
        for path in sorted(dirty, key=lambda path: path.split(os.sep)):
            above = self.known.get(os.path.dirname(path))
            if tops and is_within(path, tops[-1]):
                continue
            if path != self.root and not (above and above.kind == "folder"):
                continue
            found, old = status(path), self.known.get(path)
            if found and old and found.is_folder and old.is_folder and not dirty[path]:
                now[path] = found._replace(kind=old.kind)
            elif (found and found.is_folder) or (old and old.is_folder):
                tops.append(path)
            else:
                now[path] = found
        if tops:
            starts = tuple(top.rstrip(os.sep) + os.sep for top in tops)
            now |= dict.fromkeys([*tops, *(p for p in self.known if p.startswith(starts))])
            now |= self.walk(tops, MOST_ENTRIES, follow=True)
        known = self.known
        return {path: found for path, found in now.items() if found != known.get(path)}

    def accept(self, differences: dict[str, Status | None]) -> None:
        self._dirty = {}
        for path, found in differences.items():
            if found:
                self.known[path] = found
            else:
                self.known.pop(path, None)

    def walk(self, tops: list[str], room: int, follow: bool = False) -> dict[str, Status]:
        """List the nearest folders first, until time or `room` for new entries runs out."""
        found = {top: there for top in tops if (there := status(top))}
        waiting = deque(top for top, there in found.items() if there.is_folder)
        deadline = time.monotonic() + SCAN_SECONDS
        while waiting:
            self._tick()
            folder = waiting.popleft()
            old = self.known.get(folder)
            was = old.kind if old and old.inode == found[folder].inode else None
            most = None if was == "folder" else room * (time.monotonic() < deadline)
            entries = None if was == "sealed" else self._list(folder, most, follow)
            if entries is None:
                found[folder] = found[folder]._replace(kind="sealed")
                continue
            room -= len(entries) * (most is not None)
            for number, entry in enumerate(entries):
                if number % 1_000 == 999:
                    self._tick()
                if is_scratch_name(entry.name) or entry.path in self._caches:
                    continue
                if there := status(entry.path):
                    found[entry.path] = there
                    if there.kind == "folder":
                        waiting.append(entry.path)
        return found

    def _list(self, folder: str, most: int | None, follow: bool) -> list[os.DirEntry[str]] | None:
        above, name = os.path.split(folder)
        new = most is not None and folder != self.root
        # Programs write to their own folders in a home at any time.
        if new and (is_sealed(name, set()) or (above == self._home and name.startswith("."))):
            return None
        if follow and self._events and most != 0:
            self._events.follow(folder)  # First, so that nothing falls between the two.
        try:
            with os.scandir(folder) as listing:
                entries = list(islice(listing, None if most is None else most + 1))
        except OSError:
            return None
        if new and is_sealed(name, {entry.name for entry in entries}):
            return None
        if most is not None and len(entries) > most:
            self.left_out += [folder] * follow
            return None
        return entries
