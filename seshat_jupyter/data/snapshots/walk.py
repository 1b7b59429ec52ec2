"""Saving an object and all that it holds, one level at a time."""

from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from operator import is_
from typing import Any

from seshat_jupyter.data.snapshots import catalog
from seshat_jupyter.data.snapshots.batches import Batch
from seshat_jupyter.data.snapshots.identity import ids
from seshat_jupyter.data.snapshots.libraries import NativeState
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Sealed, State
from seshat_jupyter.system.attempts import attempt

MOST_OBJECTS = 300_000
CROWDED = "too many nested objects to copy"

_SMALLEST_BATCH = 100
_LONG_ROW = 32
_BYTES_PER_ROW = 100
_BYTES_PER_ITEM = 24


class Walk:
    """The states of some objects.

    Attributes:
        origins: For each state and batch, the variable through which it was first reached.
        exposed: The objects that the code may do more to than show.
        crowded: The objects whose children were too many to save.
    """

    def __init__(self, namespace: dict[str, Any], room: int) -> None:
        self.namespace = namespace
        self.states: dict[int, State] = {}
        self.batches: list[Batch] = []
        self.origins: dict[int, str] = {}
        self.exposed: set[int] = set()
        self.crowded: set[int] = set()
        self.room = room
        self._batched: set[int] = set()

    def save(self, value: Any) -> State | None:
        raise NotImplementedError

    def follow(self, origin: str, value: Any, state: State | None) -> Iterable[tuple[str, Any]]:
        """Give what else to explore because of a value, each with its variable."""
        return ()

    def explore(self, origin: str, root: Any, exposed: bool = False) -> None:
        self._run([(origin, root, exposed)])

    def explore_below(self, origin: str, key: int, children: Sequence[Any]) -> None:
        self._run([(origin, child, False) for child in self._unbatched(origin, key, children, 0)])

    def _run(self, pending: list[tuple[str, Any, bool]]) -> None:
        while pending:
            origin, value, exposed = pending.pop()
            if (key := id(value)) in self.states:
                continue
            state = None if value is self.namespace else self.charged(value)
            pending += [(*found, exposed) for found in self.follow(origin, value, state)]
            if state is None:
                continue
            self.states[key], self.origins[key] = state, origin
            if exposed:
                self.exposed.add(key)
            for child in self._unbatched(origin, key, state.children, len(pending)):
                pending.append((origin, child, exposed and id(child) not in state.caches))

    def charged(self, value: Any) -> State | None:
        state = self.save(value)
        if isinstance(state, NativeState):  # The size of a pickle is known only afterwards.
            size = len(state.recipe.rest.data)
            if size > self.room:
                state = Sealed(value, TOO_LARGE, state.children, NativeState.fingerprint)
            else:
                self.room -= size
        elif state is not None and not isinstance(state, Sealed):
            self.room -= min(self.room, catalog.cost(value))
        if isinstance(state, Sealed) and state.reading is None:
            state.take_reading()
        return state

    def _unbatched(self, origin: str, key: int, children: Sequence[Any], waiting: int) -> list[Any]:
        """Save in batches what can be, however deep, and return what is left."""
        left: list[Any] = []
        levels = [children]
        for level in levels:
            few = len(level) < _SMALLEST_BATCH
            classes = None if few else attempt(lambda: set(map(type, level)), None)  # noqa: B023
            if classes is None:
                left += level
                continue
            for cls in classes:
                if len(classes) > 1:
                    members = list(compress(level, map(is_, map(type, level), repeat(cls))))
                else:  # Each copy of a long list is more work for the collector.
                    members = level if type(level) is list else list(level)
                if len(members) < _SMALLEST_BATCH or not catalog.can_batch(cls):
                    left += members
                elif (batch := self._batch(origin, key, members)) is not None:
                    levels.append(batch.children)
                    left += batch.leads
        if len(self.states) + waiting + len(left) <= MOST_OBJECTS:
            return left
        self.crowded.add(key)
        return list(self.states[key].parts)

    def _batch(self, origin: str, key: int, members: list[Any]) -> Batch | None:
        sized = type(members[0]) in (dict, list, set, tuple)
        items = sum(map(len, members)) if sized else 0
        # Short rows of plain values are in no cycle, and saving one twice costs less than asking.
        if self._batched or items > _LONG_ROW * len(members):
            fresh = dict(zip(ids(members), members, strict=True))
            for known in self._batched & fresh.keys():
                del fresh[known]
            members = list(fresh.values())
            items = sum(map(len, members)) if sized else 0
        if not members:
            return None
        cost = items * _BYTES_PER_ITEM + len(members) * _BYTES_PER_ROW
        batch = attempt(lambda: Batch(members), None) if cost <= self.room else None
        if batch is None:
            self.crowded.add(key)
            return None
        self.room -= cost
        if batch.children:
            self._batched.update(ids(members))
        self.batches.append(batch)
        self.origins[id(batch)] = origin
        return batch
