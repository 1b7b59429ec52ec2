"""Comparing saved objects with the live ones, and telling changes from caches being filled."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from seshat_jupyter.data.snapshots.arrays import ArrayState, plain, same_arrays
from seshat_jupyter.data.snapshots.batches import Batch
from seshat_jupyter.data.snapshots.figures import DrawnState, FigureState
from seshat_jupyter.data.snapshots.identity import ids
from seshat_jupyter.data.snapshots.state import State
from seshat_jupyter.data.snapshots.walk import Walk
from seshat_jupyter.system.attempts import attempt

_MANY = 1_000


def has_changed(state: State) -> bool:
    try:
        return not state.unchanged()
    except Exception:
        return True


def reach(start: Iterable[int], links: Callable[[int], Iterable[int]]) -> set[int]:
    found = set(start)
    pending = list(found)
    for key in pending:
        for other in links(key):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


class Differences:
    """How the objects of a walk differ from their states. All but `changed` waits for `trace`.

    Attributes:
        changed: The objects that differ at their own level.
        touched: Those, and all that hold one.
        altered: The touched objects whose value is another one now.
        heard: The touched objects that are part of some value, and not only in a cache.
        links: For each touched object, its touched children.
        members: For each state that stands for many touched objects, their ids.
    """

    def __init__(self, walk: Walk) -> None:
        self.states, self.origins = dict(walk.states), dict(walk.origins)
        self.changed = {key for key, state in self.states.items() if has_changed(state)}
        self.batches = walk.batches
        self._edited = [(batch, _edited(batch)) for batch in walk.batches]
        self.members: dict[int, set[int]] = {}
        self.touched: set[int] = set()
        self.altered: set[int] = set()
        self.heard: set[int] = set()
        self.links: dict[int, set[int]] = {}
        self.holders: dict[int, list[int]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self.changed) or any(edited for _, edited in self._edited)

    def trace(self, tops: Collection[int], assigned: Collection[str] = ()) -> None:
        """Follow the changes up to the objects that hold them. Variables name the `tops`."""
        self._find_touched()
        for key in self.touched:
            inner = ids(self.states[key].children)
            self.links[key] = self.touched.intersection(inner)
            for part, members in self.members.items():
                if key in members or not members.isdisjoint(inner):
                    self.links[key].add(part)
            for child in self.links[key]:
                self.holders[child].append(key)
        self._judge(tops, assigned)

    def _find_touched(self) -> None:
        index: dict[int, list[int]] = defaultdict(list)
        wide = {key for key, state in self.states.items() if len(state.children) > _MANY}
        for key in self.states.keys() - wide:
            for child in ids(self.states[key].children):
                index[child].append(key)

        def holders(key: int) -> list[int]:
            return [holder for holder in index.get(key, ()) if not self._is_spared(holder, key)]

        edited = [batch.ids_at(positions) for batch, positions in self._edited]
        holding: list[set[int]] = [set() for _ in self._edited]
        found: set[int] = set()
        fresh = set(self.changed)
        fresh.update(*edited)
        while fresh:
            fresh |= reach(filter(fresh.__contains__, index), holders)
            found = found | fresh if found else fresh
            above = {k for k in wide - found if not fresh.isdisjoint(ids(self.states[k].children))}
            for (batch, _), held in zip(self._edited, holding, strict=True):
                held.update(more := batch.holding(fresh))
                above |= batch.ids_at(more)
            fresh = above - found
        self.touched = found.intersection(self.states)
        for (batch, positions), members, held in zip(self._edited, edited, holding, strict=True):
            self._take_out(batch, positions, members, changed=True)
            rest = sorted(held.difference(positions)) if held else []
            self._take_out(batch, rest, batch.ids_at(rest), changed=False)

    def _take_out(
        self, batch: Batch, positions: Sequence[int], keys: set[int], changed: bool
    ) -> None:
        """Give touched members of a batch their own states, or one for all if they are many."""
        if len(positions) > _MANY:
            part = batch.only(positions)
            self.members[id(part)] = keys
            states: dict[int, State] = {id(part): part}
        else:
            states = {id(batch.members[i]): batch.single(i) for i in positions}
        for key, state in states.items():
            self.states[key] = state
            self.origins.setdefault(key, self.origins[id(batch)])
        self.touched.update(states)
        self.changed.update(states if changed else ())

    def _is_spared(self, holder: int, key: int) -> bool:
        """Tell whether `holder` is a view of a part of an array that did not change."""
        view, whole = self.states[holder], self.states.get(key)
        if not (isinstance(view, ArrayState) and isinstance(whole, ArrayState)):
            return False
        if view.owner is not whole.target or whole.saved is None or key not in self.changed:
            return False
        if view.nbytes > whole.nbytes or not whole.restorable():
            return False
        return attempt(lambda: same_arrays(view.within(whole.saved), plain(view.target)), False)

    def within(self, keys: Iterable[int]) -> set[int]:
        return reach(keys, self.links.__getitem__)

    def _only_redrawn(self) -> set[int]:
        figures = {k: s for k in self.touched if isinstance(s := self.states[k], FigureState)}
        same = {key for key, figure in figures.items() if figure.looks_the_same()}

        def parts(start: set[int]) -> set[int]:
            return reach(start, lambda key: self.links[key] - figures.keys())

        inside = parts(same) - parts(figures.keys() - same)
        return {key for key in inside if isinstance(self.states[key], DrawnState)}

    def _judge(self, tops: Collection[int], assigned: Collection[str]) -> None:
        redrawn = self._only_redrawn()
        valued = {
            key: set() if key in redrawn else links.difference(self.states[key].caches)
            for key, links in self.links.items()
        }
        cached = self.within(c for key, links in self.links.items() for c in links - valued[key])
        outside = (self.touched - cached) | self.touched.intersection(tops)
        self.heard = reach(outside, valued.__getitem__) - redrawn
        differing = [
            key
            for key in self.heard
            if attempt(partial(self.states[key].differs, key in self.changed, assigned), True)
        ]
        self.altered = reach(
            differing, lambda key: [holder for holder in self.holders[key] if key in valued[holder]]
        )


def _edited(batch: Batch) -> Sequence[int]:
    try:
        return batch.edited()
    except Exception:
        return range(len(batch.members))
