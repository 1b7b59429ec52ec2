"""Serves one kernel: a JSON line in, a JSON line out, and an empty line as a sign of life."""

import contextlib
import json
import os
import select
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seshat_jupyter.effects.helper.compare import Comparison
from seshat_jupyter.effects.helper.copies import Copies
from seshat_jupyter.effects.helper.tree import Tree
from seshat_jupyter.effects.helper.window import Change, Window
from seshat_jupyter.effects.places import is_within
from seshat_jupyter.effects.saved_versions import SavedVersions
from seshat_jupyter.effects.status import FileEffect, Status, status

if TYPE_CHECKING:
    from seshat_jupyter.effects.helper.linux import Events, Leases

IDLE_SECONDS = 600
# Up to this many leases are quick to take again, so they are not held between steps.
FEW_LEASES = 5_000


class Helper:
    def __init__(self, workspace: str, home: str, caches: list[str], leases: bool) -> None:
        self._kernel = os.getppid()
        self._leases: Leases | None = None
        events: Events | None = None
        if leases and sys.platform == "linux":
            from seshat_jupyter.effects.helper import linux

            with contextlib.suppress(OSError, ValueError):
                self._leases, events = linux.Leases(), linux.Events()
        self._tree = Tree(workspace, caches, events, self._tick)
        self._copies = Copies(SavedVersions(Path(home), Path(workspace)), self._tick)
        self._window: Window | None = None
        self._last_word = time.monotonic()
        self._unread = b""

    def serve(self) -> None:
        served = (self.begin, self.announce, self.pause, self.end)
        methods: dict[str, Callable[..., object]] = {each.__name__: each for each in served}
        try:
            while request := self._next_request():
                number, name, arguments = request
                self._last_word = time.monotonic()
                _say(json.dumps([number, methods[name](**arguments)]))
                if self._window is None and self._leases and len(self._leases) <= FEW_LEASES:
                    self._leases.rest()
        finally:
            if self._window:  # The kernel was killed. What its step deleted can still be saved.
                self.end(True, "")
            self._copies.tidy(lambda path: None)

    def begin(
        self, names: list[str], shell: bool, limit: int, since: int, missed: int | None
    ) -> dict[str, Any]:
        """`missed` is the time from which a helper that has died should have been watching."""
        if self._window:
            self.end(True, "")
        tree, leases = self._tree, self._leases
        if leases is not None:
            leases.wake()
            for path in leases.busy:
                tree.touch(path)
        first = not tree.known
        self._accept(changed := tree.differences())
        if leases is not None:
            self._lease_again(leases)
        self._copies.limit, self._copies.since = limit, since
        self._copies.tidy(status)
        self._window = Window(tree, leases, self._copies, self._kernel)
        known = tree.known.items()
        late = [] if missed is None else [p for p, s in known if _changed_since(s, missed)]
        return {
            "too_large": self._window.guard(names, shell),
            "missed": late,
            "left_out": tree.left_out[:100] if first else [],
            "unleased": first and leases is not None and leases.short,
            "links_out": [
                p for p, s in changed.items() if s and s.points_to and self._leads_out(p)
            ],
        }

    def announce(self, path: str, change: Change) -> str:
        return self._window.announce(path, change, self._is_called) if self._window else ""

    def pause(self, paused: bool) -> None:
        if self._window:
            (self._window.pause if paused else self._window.resume)()

    def end(self, programs: bool, notebook: str) -> list[FileEffect]:
        if (window := self._window) is None:
            return []
        self._let_writers_through()
        now = window.differences()
        effects = Comparison(window, now, programs, notebook).effects()
        self._window = None
        self._accept(window.inside, window.outside)
        self._copies.tidy(status)
        return effects

    def _accept(self, differences: dict[str, Status | None], also: Iterable[str] = ()) -> None:
        """Let go of what has changed. It is leased again when the next step begins."""
        self._tree.accept(differences)
        if self._leases is not None:
            for path in (*differences, *also):
                self._leases.drop(path)

    def _lease_again(self, leases: "Leases") -> None:
        due, leases.dropped = [*leases.busy, *leases.dropped], {}
        for number, path in enumerate(due):
            if number % 1_000 == 999:
                self._tick()
            if (found := self._tree.known.get(path)) and found.kind == "file":
                leases.take(path, found)

    def _let_writers_through(self) -> None:
        if (leases := self._leases) is None:
            return
        for path in leases.broken():
            if self._window and (descriptor := leases.descriptor(path)) is not None:
                self._window.let_through(path, descriptor)
            leases.drop(path)
            self._tree.touch(path)

    def _next_request(self) -> Any:
        while b"\n" not in self._unread:
            if not self._wait() or not (piece := os.read(0, 2**16)):
                return None
            self._unread += piece
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def _wait(self) -> bool:
        """Serve the leases until the kernel calls. False means that it is time to go."""
        leases = self._leases
        while sys.platform != "win32":
            ready = select.select([0, *([leases.signals] if leases is not None else [])], [], [], 2)
            self._let_writers_through()
            if 0 in ready[0]:
                break
            idle = not self._window and time.monotonic() - self._last_word > IDLE_SECONDS
            # A fork of the kernel may keep the pipe open after the kernel has gone.
            if idle or os.getppid() != self._kernel:
                return False
            touched = self._tree.listen()
            if leases and not self._window:  # A descriptor would keep a deleted file's space.
                for path in touched:
                    leases.drop(path)
        return True

    def _leads_out(self, link: str) -> bool:
        return os.path.exists(link) and not is_within(os.path.realpath(link), self._tree.root)

    def _is_called(self) -> bool:
        """The kernel calls in mid-copy only after an interrupt."""
        return sys.platform != "win32" and bool(select.select([0], [], [], 0)[0])

    def _tick(self) -> None:
        if (now := time.monotonic()) - self._last_word > 1:
            self._last_word = now
            _say("")


def _changed_since(found: Status, time_ns: int) -> bool:
    return found.kind == "file" and found.touched >= time_ns


def _say(line: str) -> None:
    with contextlib.suppress(OSError):  # Saving goes on without a listener.
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()


def main() -> None:
    Helper(*json.loads(sys.argv[1])).serve()
