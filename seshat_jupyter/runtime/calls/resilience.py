"""The executor's memory: which tools keep breaking, and which results can be used again."""

import json
import os
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import Arguments, Tool

if TYPE_CHECKING:
    from seshat_jupyter.policy.intent import Intent

BREAKER_FAILURES = 5
BREAKER_SECONDS = 60

CACHE_ENTRIES = 100
CACHE_SECONDS = 300
CACHE_CHARACTERS = 100_000
CACHE_WATCHED_FILES = 5_000


class Breaker:
    """Rests a tool that has crashed or timed out several times in a row."""

    def __init__(self) -> None:
        self._failures: dict[Tool, tuple[int, float]] = {}

    def objection(self, tool: Tool) -> str | None:
        failures, last = self._failures.get(tool, (0, 0.0))
        wait = BREAKER_SECONDS - (time.monotonic() - last)
        if failures < BREAKER_FAILURES or wait <= 0:
            return None
        return (
            f"Not run: {tool.name} has failed {failures} times in a row, and rests for "
            f"{wait:.0f} more seconds. Use another way, or tell the user."
        )

    def note(self, tool: Tool, broke: bool) -> None:
        failures, _ = self._failures.pop(tool, (0, 0.0))
        if broke:
            self._failures[tool] = (failures + 1, time.monotonic())


class ResultCache:
    """A result's key holds all that it may depend on, so a change simply misses."""

    # Shared, because a write in one session outdates what another has read.
    _mutations: ClassVar[int] = 0

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[float, ToolResult]] = OrderedDict()

    @classmethod
    def invalidate_all(cls) -> None:
        cls._mutations += 1

    def key(self, intent: "Intent", arguments: Arguments, state: Hashable) -> Hashable | None:
        """Return None for a call whose inputs cannot be watched."""
        stamps = (stamp for place in intent.places for stamp in _stamps(place.real))
        watched = tuple(islice(stamps, CACHE_WATCHED_FILES + 1))
        try:
            given = json.dumps(arguments, sort_keys=True)
        except (TypeError, ValueError):
            return None
        if len(watched) > CACHE_WATCHED_FILES:
            return None
        return intent.tool, given, self._mutations, state, hash(watched)

    def get(self, key: Hashable) -> ToolResult | None:
        stored, result = self._entries.get(key, (0.0, None))
        if result is None or time.monotonic() - stored > CACHE_SECONDS:
            return None
        self._entries.move_to_end(key)
        return result

    def put(self, key: Hashable, result: ToolResult) -> None:
        size = len(result.text) + sum(len(image.data) for image in result.images)
        if not result.is_error and result.view is None and size <= CACHE_CHARACTERS:
            self._entries[key] = (time.monotonic(), result)
            while len(self._entries) > CACHE_ENTRIES:
                self._entries.popitem(last=False)


def _stamps(path: Path) -> Iterator[tuple[object, ...]]:
    yield _stamp(path)
    for folder, folders, files in os.walk(path):
        yield from (_stamp(Path(folder, name)) for name in (*folders, *files))


def _stamp(path: Path) -> tuple[object, ...]:
    try:
        status = path.stat()
    except OSError:
        return (str(path),)
    return str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
