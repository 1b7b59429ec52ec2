"""The watch over one running step. It hears of each effect first, and may pause for the person."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from weakref import WeakKeyDictionary

from seshat_jupyter.effects import places
from seshat_jupyter.effects.effect import Denied, Effect
from seshat_jupyter.effects.file_watch import FileWatch

Ask = Callable[[Effect], str | None]
"""Decides on an effect, and returns why not. It may wait for the person."""

_MOST_RECORDED = 200

# Not a global: the host's other threads, and the person's own, are no part of the step.
_current: ContextVar["Watch | None"] = ContextVar("watch", default=None)
_adopted: "WeakKeyDictionary[threading.Thread, FileWatch]" = WeakKeyDictionary()
_active: dict[FileWatch, "Watch"] = {}


def current() -> "Watch | None":
    watch = _current.get()
    if watch is None or watch.over:
        # A thread that an earlier step started works for the step that runs now.
        files = _adopted.get(threading.current_thread()) if _active and _adopted else None
        watch = _active.get(files) if files else None
    return None if watch is None or watch.is_aside else watch


class Watch:
    """Without `ask`, it only records.

    Attributes:
        done: The effects that happened and last.
        denied: Those that were refused, each with why.
        programs: It has started one, so files may have changed by any route.
        temporary: What `tempfile` has made for it. `opened` are its databases in memory.
        names_of: The host that it last looked up for each port.
        places: The lasting and the denied effects, by what `where` gave as each came.
        reached_out: It has used a database, a host or a program, if only to read.
    """

    def __init__(
        self, files: FileWatch, workspace: Path, ask: Ask | None, where: Callable[[], int]
    ) -> None:
        self.places: dict[int, list[Effect]] = {}
        self.reached_out = False
        self.unseeded = False
        self._where = where
        self.done: list[Effect] = []
        self.denied: dict[Effect, str] = {}
        self.programs = False
        self.over = False
        self.temporary: list[str] = []
        self.opened: set[int] = set()
        self.names_of: dict[str, str] = {}
        self._files = files
        self._workspace = str(workspace)
        self._ask = ask
        self._process = os.getpid()
        self._announced: set[tuple[str, str]] = set()
        self._allowed: set[Hashable] = set()
        self._asking = threading.RLock()
        self._local = threading.local()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        marker, _active[self._files] = _current.set(self), self
        try:
            yield
            with self._asking:  # A thread of the step may still be paused.
                pass
        finally:
            self.over = True
            del _active[self._files]
            _current.reset(marker)

    def adopt(self, thread: threading.Thread) -> None:
        _adopted[thread] = self._files

    def carry(self, function: Callable[..., object]) -> Callable[..., object]:
        """Make a function part of the step, on whichever thread it runs."""

        def carried(*args: object, **kwargs: object) -> object:
            marker = _current.set(self)
            try:
                return function(*args, **kwargs)
            finally:
                _current.reset(marker)

        return carried

    @property
    def is_aside(self) -> bool:
        return getattr(self._local, "aside", False)

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Our own work on this thread is not the step's."""
        before, self._local.aside = self.is_aside, True
        try:
            yield
        finally:
            self._local.aside = before

    def unwatched(self, function: Callable[[], object]) -> object:
        """Run a function whose effects have been dealt with, on whichever thread they happen."""
        marker = _current.set(None)
        try:
            with self.aside():
                return function()
        finally:
            _current.reset(marker)

    def name(self, path: str) -> str:
        inside = places.is_within(path, self._workspace)
        return Path(os.path.relpath(path, self._workspace) if inside else path).as_posix()

    def is_scratch(self, path: str) -> bool:
        if self._files.ignores(path):
            return True
        temporary = any(places.is_within(path, made) for made in self.temporary[-50:])
        return temporary and not places.is_within(path, self._workspace)

    def changing(self, path: str, change: str = "write") -> None:
        """Have a file saved, or ask if it cannot be. `path` is a real one."""
        if (path, change) in self._announced or self.is_scratch(path):
            return
        if os.getpid() != self._process:  # A fork shares the pipe, and must not write to it.
            return
        with self.aside():
            why = self._files.announce(path, change)
        if why:
            # The comparison afterwards records it, if it does change.
            self.clear(Effect("file", self.name(path), path, why))
        self._announced.add((path, change))

    def moved(self) -> None:
        """After a rename, a path that was already dealt with may hold another file."""
        self._announced.clear()

    def clear(self, effect: Effect, same: Hashable = None) -> None:
        """Return if it may happen. One yes covers the effects of this step that are the `same`."""
        key = (effect.kind, effect.target, effect.text if same is None else same)
        if self._ask is None or key in self._allowed:
            return
        if os.getpid() != self._process:
            raise Denied(f"A worker process cannot ask to {effect.action}. Do it in the kernel.")
        with self._asking:
            if key not in self._allowed and effect not in self.denied:
                with self.aside():
                    why = self._ask(effect)
                if why is None:
                    self._allowed.add(key)
                else:
                    self.denied[effect] = why
            if key not in self._allowed:
                self._place(effect)
                raise Denied(f"Not allowed to {effect.action}. {self.denied[effect]}")

    def record(self, effect: Effect) -> None:
        self.reached_out = True
        if not effect.lasts:
            return
        self._place(effect)
        if len(self.done) >= _MOST_RECORDED:
            effect = Effect(effect.kind, effect.target, "and more", local=effect.local)
        if effect not in self.done:
            self.done.append(effect)

    def _place(self, effect: Effect) -> None:
        here = self.places.setdefault(self._where(), [])
        is_first = all((e.kind, e.local) != (effect.kind, effect.local) for e in here)
        if is_first or (effect in self.denied and effect not in here):
            here.append(effect)


def callers() -> Iterator[FrameType]:
    """Yield the frames that led here, innermost first, without our own."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not str(frame.f_globals.get("__name__")).startswith(__package__):
            yield frame
        frame = frame.f_back


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
