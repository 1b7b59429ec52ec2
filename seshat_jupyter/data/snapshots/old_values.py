"""Building values that look as they did before a step, for the data diff to read."""

from operator import indexOf
from typing import Any

from seshat_jupyter.data.snapshots import catalog
from seshat_jupyter.data.snapshots.batches import Batch, with_old_items
from seshat_jupyter.data.snapshots.change import UNKNOWN
from seshat_jupyter.data.snapshots.containers import ListState
from seshat_jupyter.data.snapshots.differences import Differences
from seshat_jupyter.data.snapshots.identity import addresses, ids
from seshat_jupyter.system.attempts import attempt

_DEEPEST = 30


class OldValues:
    def __init__(self, found: Differences) -> None:
        self._found = found
        self._built: dict[int, Any] = {}
        self._depth = 0
        self._batches = {k: s for k in found.members if isinstance(s := found.states[k], Batch)}
        self._rows: dict[int, dict[int, Any]] = {}

    def __call__(self, value: Any) -> Any:
        key = id(value)
        if key not in self._found.touched and self._batch_of(key) is None:
            return value
        if key not in self._built and self._depth < _DEEPEST:
            self._built[key] = UNKNOWN  # What a cycle finds when it comes back here.
            self._depth += 1
            self._built[key] = attempt(lambda: self._build(key, value), UNKNOWN)
            self._depth -= 1
        return self._built.get(key, UNKNOWN)

    def _batch_of(self, key: int) -> Batch | None:
        for part, members in self._found.members.items():
            if key in members:
                return self._batches[part]
        return None

    def _rows_of(self, batch: Batch) -> dict[int, Any]:
        if id(batch) not in self._rows:
            self._rows[id(batch)] = dict(zip(ids(batch.members), batch.saved, strict=True))
        return self._rows[id(batch)]

    def _build(self, key: int, value: Any) -> Any:
        if (batch := self._batch_of(key)) is not None:
            if not batch.is_container:
                return UNKNOWN
            if self._depth == 1:  # One row is found faster than all are indexed.
                saved = batch.saved[indexOf(ids(batch.members), key)]
            else:
                saved = self._rows_of(batch)[key]
            return with_old_items(saved, self._old_or_live) if batch.children else saved
        state = self._found.states[key]
        if key not in self._found.origins and catalog.cost(value):
            state = catalog.save(value) or state
        if type(state) is ListState and self._batches:
            # A list of plain rows was saved as just that.
            for whole in self._found.batches:
                is_flat = whole.is_container and not whole.children
                if is_flat and addresses(whole.members) == addresses(state.saved):
                    return list(whole.saved)
        return state.old(self._old_or_live)

    def _old_or_live(self, value: Any) -> Any:
        if (old := self(value)) is not UNKNOWN:
            return old
        # With the live part in its place, the whole would seem not to have changed there.
        if id(value) in self._found.altered or self._batch_of(id(value)) is not None:
            raise LookupError("A part of the value has no old form.")
        return value
