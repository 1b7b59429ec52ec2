"""The kernel's side of the helper: one watch around each step, whatever becomes of the helper."""

import contextlib
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from seshat_jupyter.core.text import listed
from seshat_jupyter.effects import places
from seshat_jupyter.effects.status import FileEffect, status
from seshat_jupyter.system.launch import launch_options

LEASES = True
"""Where there are none, as on macOS and Windows, the rest of the watch does without."""

SILENCE_SECONDS = 15.0

WATCH_LOST = "the helper that saves files stopped"

START = (
    "import sys, json; sys.path[:] = json.loads(sys.argv[2]); "
    "from seshat_jupyter.effects.helper.server import main; main()"
)


class _Gone(Exception):
    """The helper has ended, or does not answer."""


class _Helper:
    def __init__(self, settings: list[object]) -> None:
        # Not the workspace, where a json.py of the person's would be imported.
        libraries = [p for p in sys.path if p.startswith((sys.prefix, sys.base_prefix))]
        libraries += [p for p in sys.path if p.endswith(("site-packages", "dist-packages"))]
        path = [*libraries, str(Path(__file__).parents[2])]
        try:
            # It has no guard: when the kernel dies, it finishes saving and then leaves by itself.
            self._process = process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", START, json.dumps(settings), json.dumps(path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=Path(sys.executable).anchor,
                bufsize=0,
                **launch_options(None),
            )
        except OSError:
            raise _Gone from None
        assert process.stdin
        self._input = process.stdin
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._numbers = itertools.count()
        self.close = weakref.finalize(self, process.stdin.close)
        reader = threading.Thread(
            target=_read, args=(process, self._lines), name="seshat-files", daemon=True
        )
        reader.start()

    def call(self, name: str, **arguments: object) -> Any:
        number = next(self._numbers)
        try:
            request = memoryview(json.dumps([number, name, arguments]).encode() + b"\n")
            while request:
                request = request[self._input.write(request) :]
            while line := self._lines.get(timeout=SILENCE_SECONDS):
                # An earlier answer is one that an interrupt did not wait for.
                if line.strip() and (answer := json.loads(line))[0] == number:
                    return answer[1]
        except (OSError, ValueError, queue.Empty):
            self._process.kill()
        self.close()
        raise _Gone


def _read(process: "subprocess.Popen[bytes]", lines: "queue.SimpleQueue[bytes]") -> None:
    output: IO[bytes] = process.stdout  # type: ignore[assignment]
    with output, open(output.fileno(), "rb", closefd=False) as buffered:
        for line in buffered:
            lines.put(line)
    lines.put(b"")
    process.wait()


@dataclass
class Seen:
    """What a watch found.

    Attributes:
        too_large: The named files that could not be saved, each with why.
        limits: What the watch does not cover in this workspace. Each is said once.
        gap: Why `effects` may not be all.
    """

    effects: list[FileEffect] = field(default_factory=list)
    too_large: list[tuple[str, str]] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    gap: str = ""


class FileWatch:
    """One for each session. Its methods block, and any thread may call them."""

    def __init__(self) -> None:
        self.seen: Seen | None = None
        self._helper: _Helper | None = None
        self._place: tuple[Path, Path] | None = None
        self._caches: list[str] = []
        self._lock = threading.RLock()
        self._step: dict[str, Any] = {}
        self._started = 0
        self._missed: list[str] = []

    def begin(
        self, workspace: Path, home: Path, names: Sequence[str], shell: bool, limit: int, since: int
    ) -> Seen:
        """Start to watch. At most `limit` bytes are saved from the time `since` on."""
        with self._lock:
            if self._place != (workspace, home):
                self.close()
                self._place, self._caches = (workspace, home), places.caches(home, workspace)
            real = [path for path in names if not self.ignores(path)]
            self._step = {"names": real, "shell": shell, "limit": limit, "since": since}
            self._started, self._missed, seen = time.time_ns(), [], Seen()
            # The helper leaves when it has been idle for long, so a first failure is no news.
            found = (self._helper and self._begin(None)) or self._begin(None)
            if found:
                seen.too_large = [(path, why) for path, why in found["too_large"]]
                seen.limits = _limits(found, workspace)
            seen.gap, self.seen = "" if found else WATCH_LOST, seen
            return seen

    def ignores(self, path: str) -> bool:
        return self._place is None or places.is_scratch(path, self._caches, str(self._place[0]))

    def announce(self, path: str, change: str) -> str:
        """Have what is at `path` saved. Return why it was not, if it was not."""
        with self._lock:
            why = self._call("announce", path=path, change=change)
            if why is None:
                return WATCH_LOST if change in ("write", "remove") and os.path.lexists(path) else ""
            return str(why)

    def pause(self, paused: bool) -> None:
        with self._lock:
            self._call("pause", paused=paused)

    def end(self, programs: bool, notebook: Path | None) -> Seen:
        with self._lock:
            seen = self.seen or Seen()
            try:
                host = os.path.realpath(notebook) if notebook else ""
                found = self._call("end", programs=programs, notebook=host)
            finally:
                self.seen = None
            effects = [FileEffect.from_json(fields) for fields in found or ()]
            late = set(self._missed).difference(effect.path for effect in effects)
            lost = [
                FileEffect(p, "changed", None, status(p), lost=WATCH_LOST) for p in sorted(late)
            ]
            told = {effect.path for effect in effects}
            own = (
                effect
                for effect in effects
                if effect.verb != "created" or not places.shelters(effect.path, self._caches, told)
            )
            seen.effects = [*own, *lost]
            return seen

    def close(self) -> None:
        if helper := self._helper:
            self._helper = None
            helper.close()

    async def aclose(self) -> None:
        self.close()

    def _begin(self, missed: int | None) -> dict[str, Any] | None:
        assert self._place
        with contextlib.suppress(_Gone):
            helper = self._helper or _Helper([*map(str, self._place), self._caches, LEASES])
            self._helper = helper
            return dict(helper.call("begin", missed=missed, **self._step))
        self._helper = None
        return None

    def _call(self, name: str, **arguments: Any) -> Any:
        """If the helper has gone, another takes over, and finds what has changed meanwhile."""
        for _ in range(2):
            if self.seen is None or self._helper is None:
                break
            try:
                return self._helper.call(name, **arguments)
            except _Gone:
                self._helper, self.seen.gap = None, WATCH_LOST
                self._missed += (self._begin(self._started) or {}).get("missed", ())
        return None


def _limits(found: dict[str, Any], workspace: Path) -> list[str]:
    def names(paths: list[str]) -> str:
        return listed([os.path.relpath(path, workspace) for path in paths], 4)

    only = "only the files that Python opens or a step names"
    said = []
    if str(workspace) in found["left_out"]:
        said.append(f"The workspace is too large to watch. Undo covers {only}.")
    elif found["left_out"]:
        where = names(found["left_out"])
        said.append(f"The workspace is too large to watch whole. In {where}, undo covers {only}.")
    if found["unleased"]:
        said.append(
            "The workspace has more files than can be held open (ulimit -Hn). Among the deepest, "
            f"every change is seen, but undo restores {only}."
        )
    if found["links_out"]:
        where = names(found["links_out"])
        said.append(f"Through {where}, which leads out of the workspace, undo covers {only}.")
    return said
