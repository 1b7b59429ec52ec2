"""Building values that look as they did before a step, for the data diff to read."""

from typing import Any

from seshat_jupyter.data.snapshots import catalog
from seshat_jupyter.data.snapshots.batches import Batch, with_old_items
from seshat_jupyter.data.snapshots.change import UNKNOWN
from seshat_jupyter.data.snapshots.differences import Differences
from seshat_jupyter.system.attempts import attempt

_DEEPEST = 30


class OldValues:
    def __init__(self, found: Differences) -> None:
        self._found = found
        self._built: dict[int, Any] = {}
        self._rows: dict[int, Any] = {}
        self._depth = 0
        for key in found.touched:
            if isinstance(batch := found.states[key], Batch):
                (self._rows if batch.children else self._built).update(batch.olds())

    def __call__(self, value: Any) -> Any:
        key, found = id(value), self._found
        if key in self._built:
            return self._built[key]
        if key not in found.touched and key not in self._rows:
            return value
        if self._depth >= _DEEPEST:
            return UNKNOWN
        self._built[key] = UNKNOWN  # What a cycle finds when it comes back here.
        self._depth += 1
        self._built[key] = attempt(lambda: self._build(value), UNKNOWN)
        self._depth -= 1
        return self._built[key]

    def _build(self, value: Any) -> Any:
        if id(value) in self._rows:
            return with_old_items(self._rows[id(value)], self._old_or_live)
        state = self._found.states[id(value)]
        if id(value) not in self._found.origins and catalog.cost(value):
            state = catalog.save(value) or state
        return state.old(self._old_or_live)

    def _old_or_live(self, value: Any) -> Any:
        old = self._built.get(id(value), UNKNOWN)
        if old is not UNKNOWN or (old := self(value)) is not UNKNOWN:
            return old
        state = self._found.states.get(id(value))
        if id(value) in self._found.altered and state is not None:
            raise LookupError("A part of the value has no old form.")
        return value
