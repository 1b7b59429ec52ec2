"""A conversation as the items that the sidebar shows. Changes go out in batches, on a timer."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from seshat_jupyter.system.event_loop import private_loop

Json = dict[str, Any]

PAGE = 40
MAX_OUTPUT_CHARACTERS = 30_000_000

_BATCH_SECONDS = 0.05


class Transcript:
    """Any thread may use it. Each batch has the next `revision`, so a tab can tell a gap."""

    def __init__(self, send: Callable[[int, list[Json]], None]) -> None:
        self._send = send
        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._items: dict[int, Json] = {}
        self._revision = 0
        self._changed: dict[int, Callable[[], Json] | None] = {}
        self._appended: dict[int, list[str]] = {}
        self._sizes: dict[int, int] = {}
        self._size = 0
        self._scheduled = False

    def add(self, kind: str, **fields: object) -> int:
        with self._lock:
            id = next(self._ids)
            self._items[id] = {"id": id, "kind": kind}
            self.change(id, **fields)
            return id

    def change(self, id: int, **fields: object) -> None:
        with self._lock:
            if id in self._items:
                if "text" in fields:
                    self._appended.pop(id, None)
                self._items[id] |= fields
                self._changed.setdefault(id, None)
                self._schedule()

    def change_later(self, id: int, fields: Callable[[], Json]) -> None:
        """For what changes far more often than it is sent."""
        with self._lock:
            self._changed[id] = fields
            self._schedule()

    def append(self, id: int, text: str) -> None:
        with self._lock:
            self._appended.setdefault(id, []).append(text)
            self._schedule()

    def drop(self, id: int) -> None:
        with self._lock:
            self._items.pop(id, None)
            self._changed[id] = None
            self._schedule()

    def replace(self, items: list[Json]) -> None:
        """Start over. The gap in revisions makes every tab ask for the new items."""
        with self._lock:
            numbered = ((next(self._ids), item) for item in items)
            self._items = {id: item | {"id": id} for id, item in numbered}
            self._changed, self._appended, self._sizes, self._size = {}, {}, {}, 0
            self._revision += 2
            self._send(self._revision, [])

    def page(self, before: int | None = None) -> Json:
        """Return the latest items, or those that come before an id."""
        with self._lock:
            self.flush()
            older = (i for id, i in reversed(self._items.items()) if not before or id < before)
            items = [dict(item) for item in itertools.islice(older, PAGE + 1)]
            return {
                "revision": self._revision,
                "items": items[:PAGE][::-1],
                "more": len(items) > PAGE,
            }

    def flush(self) -> None:
        with self._lock:
            self._scheduled = False
            changed, appended = self._changed, self._appended
            self._changed, self._appended = {}, {}
            batch: list[Json] = []
            for id, chunks in appended.items():
                if item := self._items.get(id):
                    item["text"] += (text := "".join(chunks))
                    batch += [] if id in changed else [{"append": id, "text": text}]
            for id in sorted(changed):
                if (item := self._items.get(id)) and (fields := changed[id]):
                    item |= fields()
                batch.append({"put": dict(item)} if item else {"drop": id})
                self._account_for(id)
            if batch:
                self._revision += 1
                self._send(self._revision, batch)

    def _account_for(self, id: int) -> None:
        """Let go of the oldest plots and tables, which the notebook has anyway."""
        data = self._items.get(id, {}).get("output", {}).get("data", {})
        if size := sum(len(v if isinstance(v, str | bytes) else str(v)) for v in data.values()):
            self._size += size - self._sizes.get(id, 0)
            self._sizes[id] = size
        while self._size > MAX_OUTPUT_CHARACTERS:
            self._size -= self._sizes.pop(oldest := next(iter(self._sizes)))
            if oldest in self._items:
                text = "An old output is left out here."
                self._items[oldest] = {"id": oldest, "kind": "notice", "text": text}

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled, loop = True, private_loop()
            loop.call_soon_threadsafe(loop.call_later, _BATCH_SECONDS, self.flush)
