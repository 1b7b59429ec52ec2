"""Noticing later changes to what an undo would overwrite or take away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from operator import not_
from typing import Any

from seshat_jupyter.data.snapshots import catalog
from seshat_jupyter.data.snapshots.differences import Differences
from seshat_jupyter.data.snapshots.identity import ids
from seshat_jupyter.data.snapshots.state import Detached, State
from seshat_jupyter.data.snapshots.walk import Walk


class Watch(Walk):
    """The present state of some variables' values, and of the objects that have `saved` states.

    Args:
        known: States that are known to be up to date.
    """

    def __init__(
        self,
        namespace: dict[str, Any],
        room: int,
        values: Mapping[str, Any],
        saved: Mapping[int, State],
        owners: Mapping[int, set[str]],
        known: Mapping[int, State],
    ) -> None:
        super().__init__(namespace, room)
        self._known = known
        self._owners: dict[int, set[str]] = defaultdict(set)
        roots = []
        for key, earlier in saved.items():
            if isinstance(earlier, Detached):
                place, state = key, known.get(key) or earlier.again()
            elif (state := self.charged(earlier.target)) is not None:  # type: ignore[assignment]
                place = id(earlier.target)
            else:
                continue
            self.states[place], self.origins[place] = state, ""
            self._owners[place] |= owners.get(key, set())
            roots.append((place, state, earlier))
        for place, state, earlier in roots:
            # Children that both sides hold stay as they are, whatever a swap does.
            staying = set(ids(earlier.children))
            is_new = map(not_, map(staying.__contains__, ids(state.children)))
            self.explore_below("", place, list(compress(state.children, is_new)))
        for name, value in values.items():
            self._owners[id(value)].add(name)
            self.explore(name, value)
        self._known = {}

    def save(self, value: Any) -> State | None:
        return self._known.get(id(value)) or catalog.watch(value, self.room)

    def conflicts(self) -> set[str]:
        if not (found := Differences(self)):
            return set()
        found.trace(set(map(id, list(self.namespace.values()))))
        owners = (self._owners[key] for key in found.altered & self._owners.keys())
        return {name for names in owners for name in names or ["an object that no variable names"]}

    def objects(self) -> Iterator[Any]:
        for state in (*self.states.values(), *self.batches):
            yield state.target
            yield from state.copies()
