"""Saving many objects of one class at once, such as the rows of a list of dicts.

It does what a state for each would do, but no loop over them runs in Python.
"""

import gc
from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import compress, count, repeat
from operator import itemgetter, ne, not_
from typing import Any

from seshat_jupyter.data.snapshots.containers import same_dict
from seshat_jupyter.data.snapshots.identity import (
    addresses,
    branches,
    dict_descriptor,
    ids,
    is_plain,
    same_items,
)
from seshat_jupyter.data.snapshots.instances import (
    InstanceState,
    container_state,
    read_slot,
    slots_of,
    write_slot,
)
from seshat_jupyter.data.snapshots.state import Detached, Past, State
from seshat_jupyter.system.attempts import attempt
from seshat_jupyter.system.garbage import uncollected

CONTAINERS = (dict, list, set, tuple)
# Few enough for the processor's cache, in which each pass over them is several times faster.
_RUN = 1_024


def _each(calls: Iterable[Any]) -> None:
    deque(calls, maxlen=0)


def _identical(saved: list[Any], live: list[Any]) -> bool:
    # With the items identical, `==` is left to compare only keys and lengths.
    first, second = (addresses(gc.get_referents(*side)) for side in (saved, live))
    return first == second and attempt(lambda: saved == live, False)


def _same(saved: Any, live: Any) -> bool:
    if type(saved) is set:
        return set(map(id, saved)) == set(map(id, live))
    return same_dict(saved, live) if type(saved) is dict else same_items(saved, live)


def _pick(items: list[Any], positions: Sequence[int]) -> list[Any]:
    return items if len(positions) == len(items) else list(map(items.__getitem__, positions))


class Batch(Detached):
    """Built-in containers, or instances that have only a `__dict__` or only slots."""

    def __init__(self, members: list[Any]) -> None:
        self.members, self.cls = members, type(members[0])
        self.is_container = any(self.cls is cls for cls in CONTAINERS)
        self.slots = [] if self.is_container else slots_of(self.cls)
        self.saved: list[Any] = []
        self.children = []
        self.leads = [self.cls]
        with uncollected():
            for start in range(0, len(members), _RUN):
                run = self._contents(members[start : start + _RUN])
                run = run if self.cls is tuple else list(map(type(run[0]).copy, run))
                self.saved += run
                self.children += branches(gc.get_referents(*run))

    def _contents(self, members: list[Any]) -> list[Any]:
        if self.is_container:
            return members
        if not self.slots:
            return list(map(dict_descriptor(self.cls).__get__, members))
        try:
            columns = [list(map(slot.__get__, members)) for slot in self.slots]
        except AttributeError:
            columns = [list(map(read_slot, repeat(slot), members)) for slot in self.slots]
        return list(map(list, zip(*columns, strict=True)))

    def edited(self) -> Sequence[int]:
        """Return the positions of the members that have changed."""
        found = array("q")
        for start in range(0, 0 if self.cls is tuple else len(self.members), _RUN):
            saved = self.saved[start : start + _RUN]
            live = self._contents(self.members[start : start + _RUN])
            # Right after an edited row, more are likely, and the quick test would be wasted.
            if (found and found[-1] == start - 1) or not _identical(saved, live):
                found.extend(compress(count(start), self._differing(saved, live)))
        return found

    def _differing(self, saved: list[Any], live: list[Any]) -> list[bool]:
        if not self.children and is_plain(gc.get_referents(*live)):
            unequal = attempt(lambda: list(map(ne, saved, live)), [False] * len(saved))
        else:
            unequal = list(map(ne, map(len, saved), map(len, live)))
        if all(unequal):
            return unequal
        # What is equal may still be another value, as 1.0 is for 1.
        rest = [list(compress(side, map(not_, unequal))) for side in (saved, live)]
        if _identical(*rest):
            return unequal
        return [
            known or not _same(*pair) for known, *pair in zip(unequal, saved, live, strict=True)
        ]

    def holding(self, keys: set[int]) -> list[int]:
        """Return the positions of the members that held one of these objects."""
        if keys.isdisjoint(ids(self.children)):
            return []
        held = map(map, repeat(id), map(gc.get_referents, self.saved))
        return list(compress(count(), map(not_, map(keys.isdisjoint, held))))

    def only(self, positions: Sequence[int]) -> "Batch":
        part = copy(self)
        part.members, part.saved = _pick(self.members, positions), _pick(self.saved, positions)
        if self.children and part.saved is not self.saved:
            part.children = branches(gc.get_referents(*part.saved))
        return part

    def ids_at(self, positions: Sequence[int]) -> set[int]:
        return set(ids(_pick(self.members, positions)))

    def single(self, position: int) -> State:
        """Return the state that one member would have had by itself."""
        member, saved = self.members[position], self.saved[position]
        if self.is_container and (make := container_state(self.cls)):
            state = make(saved)
            state.target = member
            return state
        instance = InstanceState(member)
        if self.slots:
            instance.attributes.values = saved
        else:
            instance.attributes.stored = saved
        instance.children = branches(gc.get_referents(saved))
        return instance

    def again(self) -> "Batch":
        return Batch(self.members)

    def unchanged(self) -> bool:
        return not self.edited()

    def restore(self) -> None:
        if self.slots:
            for position, slot in enumerate(self.slots):
                values = map(itemgetter(position), self.saved)
                _each(map(write_slot, repeat(slot), self.members, values))
        for start in range(0, 0 if self.slots or self.cls is tuple else len(self.members), _RUN):
            live = self._contents(self.members[start : start + _RUN])
            base = type(self.saved[0])
            _each(map(base.clear, live))
            fill = list.extend if base is list else base.update
            _each(map(fill, live, self.saved[start : start + _RUN]))

    def copies(self) -> list[Any]:
        return [self.saved]


def with_old_items(saved: Any, past: Past) -> Any:
    if type(saved) is dict:
        return dict(zip(saved, map(past, saved.values()), strict=True))
    return type(saved)(map(past, saved)) if type(saved) in (list, tuple) else saved
