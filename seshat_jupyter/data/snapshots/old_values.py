"""Building values that look as they did before a step, for the data diff to read."""

from itertools import repeat
from typing import Any

from seshat_jupyter.data.snapshots import catalog
from seshat_jupyter.data.snapshots.batches import Batch, with_old_items
from seshat_jupyter.data.snapshots.change import UNKNOWN
from seshat_jupyter.data.snapshots.containers import ListState
from seshat_jupyter.data.snapshots.differences import Differences
from seshat_jupyter.data.snapshots.identity import ids
from seshat_jupyter.system.attempts import attempt

_DEEPEST = 30


class OldValues:
    def __init__(self, found: Differences) -> None:
        self._found = found
        self._built: dict[int, Any] = {}
        self._depth = 0
        self._flat: set[int] = set()
        self._rows: dict[int, Any] = {}  # The old values of members that hold only plain values.
        self._held: dict[int, Any] = {}  # What the other members held.
        for key in found.touched:
            if not isinstance(batch := found.states[key], Batch):
                continue
            if batch.is_container and not batch.children:
                self._flat.add(key)
            saved = batch.saved if batch.is_container else repeat(UNKNOWN)
            rows = self._rows if key in self._flat else self._held
            rows.update(zip(ids(batch.members), saved, strict=False))

    def __call__(self, value: Any) -> Any:
        key = id(value)
        if key in self._rows:
            return self._rows[key]
        if key not in self._found.touched and key not in self._held:
            return value
        if key not in self._built and self._depth < _DEEPEST:
            self._built[key] = UNKNOWN  # What a cycle finds when it comes back here.
            self._depth += 1
            self._built[key] = attempt(lambda: self._build(key, value), UNKNOWN)
            self._depth -= 1
        return self._built.get(key, UNKNOWN)

    def _build(self, key: int, value: Any) -> Any:
        if key in self._held:
            return with_old_items(self._held[key], self._old_or_live)
        state = self._found.states[key]
        if key not in self._found.origins and catalog.cost(value):
            state = catalog.save(value) or state
        if type(state) is ListState and self._found.links[key] <= self._flat:
            return list(map(self._rows.get, ids(state.saved), state.saved))
        return state.old(self._old_or_live)

    def _old_or_live(self, value: Any) -> Any:
        if (old := self(value)) is not UNKNOWN:
            return old
        # With the live part in its place, the whole would seem not to have changed there.
        if id(value) in self._found.altered or id(value) in self._held:
            raise LookupError("A part of the value has no old form.")
        return value
