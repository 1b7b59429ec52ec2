"""Finding each new row's old self by what it holds.

Equal rows pair first. The others pair on the columns that they kept, but only where those
columns leave no doubt about the old row. Samples choose the columns, and never decide a pair.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from seshat_jupyter.data.changes.hashes import (
    Array,
    among,
    combined,
    distinct,
    found_in,
    ordered,
    paired,
    repeated,
    some,
)
from seshat_jupyter.data.changes.pairs import Pair

_PROBE_ROWS = 300
_SAMPLE_ROWS = 2_000
_MOST_SEEN = 100_000
_SEEDS = 3
_ROUNDS = 24


def _within(rows: Array | None, chosen: Array) -> Array:
    return chosen if rows is None else rows[chosen]


class ContentMatch:
    """`source` has the old place of each new row, or -1."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs = pairs
        self.old, self.new = zip(*(pair.keys for pair in pairs), strict=True)
        self.old_rows, self.new_rows = len(self.old[0]), len(self.new[0])
        self.every = range(len(pairs))
        self.free = np.ones(self.old_rows, bool)

    def run(self) -> "ContentMatch":
        self.pair_equal_rows()
        waiting = np.flatnonzero(self.source < 0)
        for _ in range(_ROUNDS):
            if not (len(waiting) and self.free.any()):
                break
            probe = waiting[some(len(waiting), _PROBE_ROWS)]
            key = self._choose_key(probe)
            settled = self._pair_on(key, waiting) if key else None
            if settled is None or not settled.any():
                break
            waiting = waiting[~settled]
        return self

    @cached_property
    def source(self) -> Array:
        return np.full(self.new_rows, -1)

    @cached_property
    def old_hashes(self) -> Array:
        return combined(self.old)

    @cached_property
    def new_hashes(self) -> Array:
        return combined(self.new)

    @cached_property
    def _sample(self) -> list[Array]:
        rows = some(self.old_rows, _SAMPLE_ROWS)
        return [keys[rows] for keys in self.old]

    @cached_property
    def _variety(self) -> list[int]:
        return list(map(distinct, self._sample))

    @cached_property
    def identifies(self) -> bool:
        """Whether old rows mostly differ, so that an equal row is the same row."""
        rows = some(self.old_rows, 50 * _SAMPLE_ROWS)
        if 2 * distinct(self.old_hashes[rows]) <= len(rows):
            return False
        # Try it: does giving a row its neighbour's category often make it another old row?
        sample = [keys[:_PROBE_ROWS] for keys in self._sample]
        few = [c for c in self.every if 1 < self._variety[c] < len(self._sample[c]) / 2]
        edited = [
            combined([*sample[:c], other, *sample[c + 1 :]])[other != sample[c]]
            for c in few[:_SEEDS]
            for other in [np.roll(sample[c], 1)]
        ]
        return not edited or bool(found_in(self.old_hashes, np.concatenate(edited)).mean() < 0.05)

    def has_copies(self, rows: Array) -> bool:
        """Tell whether most of these new rows share a rare value with old rows that are taken."""
        probe = rows[some(len(rows), _PROBE_ROWS)]
        c = max(self.every, key=self._variety.__getitem__)
        if 2 * self._variety[c] <= len(self._sample[c]):
            return False
        taken = found_in(self.old[c][~self.free], self.new[c][probe])
        spare = found_in(self.old[c][self.free], self.new[c][probe])
        return bool((taken > (spare | self.pairs[c].new.nulls[probe])).mean() > 0.5)

    @property
    def varied_columns(self) -> int:
        return sum(variety > 1 for variety in self._variety)

    def pair_equal_rows(self) -> None:
        old, new = self.old_hashes, self.new_hashes
        rows = places = None
        # Sieving is cheaper than sorting, where it leaves few.
        if found_in(old, new[some(len(new), _PROBE_ROWS)]).mean() < 0.2:
            rows = among(new, old)
            new = new[rows]
        if 4 * len(new) < len(old):
            places = among(old, new)
            old = old[places]
        # Among rows that look alike, one more of a kind may as well be an edit of another kind.
        source = paired(old, new, reuse=self.new_rows > self.old_rows or self.identifies)
        self._take(rows, places, source)

    def _take(self, rows: Array | None, places: Array | None, source: Array) -> None:
        """Record how these new rows paired with the old ones at `places`. None stands for all."""
        hit = slice(None) if (source >= 0).all() else np.flatnonzero(source >= 0)
        taken = _within(places, source[hit])
        if len(taken) == self.new_rows:
            self.source = taken
        else:
            self.source[_within(rows, hit)] = taken
        self.free[taken] = False

    def _choose_key(self, probe: Array) -> list[int]:
        """Return the columns that most of these new rows seem to have kept, best first."""
        wanted = [keys[probe] for keys in self.new]

        @cache
        def candidates(c: int) -> Array:
            rows = among(self.old[c], wanted[c])
            return rows[self.free[rows]]

        # The rows that one column led to often hold every value that is wanted of the next.
        seen = some(self.old_rows, _SAMPLE_ROWS)
        seen, hits = seen[self.free[seen]], {}
        for c in self.every:
            hit = found_in(self.old[c][seen], wanted[c])
            if not hit.all():
                rows = candidates(c)
                hit = found_in(self.old[c][rows], wanted[c])
                seen = np.concatenate([seen, rows[:_MOST_SEEN]])
            hits[c] = int(hit.sum())
        # Whole numbers are found by accident more often than other values are.
        rank = {c: (-hits[c], -self._variety[c], self.pairs[c].old.word == "int") for c in hits}
        order = sorted((c for c in self.every if hits[c]), key=rank.__getitem__)
        choices: list[tuple[float, list[int]]] = []
        seeds = sorted(order, key=lambda c: -hits[c] * math.log(self._variety[c]))
        while seeds and len(choices) < _SEEDS:
            key, found = self._grow(seeds[0], order, candidates(seeds[0]), wanted)
            weight = sum(math.log(self._variety[c]) for c in key)
            # One value in common with a dropped row does not make a new row its edit.
            convincing = 2 * found > len(probe) or 2 * len(key) >= len(self.pairs)
            choices.append((found * weight * (convincing and self._tells_apart(key)), key))
            seeds = [c for c in seeds if c not in key]
        score, key = max(choices, key=lambda choice: choice[0], default=(0, []))
        return key if score else []

    def _grow(
        self, seed: int, order: list[int], rows: Array, wanted: list[Array]
    ) -> tuple[list[int], int]:
        """Add each column that loses none of the probe's rows, then others until rows differ."""
        key, old, new = [seed], combined([self.old[seed]], rows), combined([wanted[seed]])
        found = int(found_in(old, new).sum())
        for lenient in (False, True):
            for c in order:
                if lenient and self._tells_apart(key):
                    break
                if c in key:
                    continue
                was, now = combined([old, self.old[c][rows]]), combined([new, wanted[c]])
                left = int(found_in(was, now).sum())
                if left == found or (lenient and left):
                    kept = among(was, now)
                    key, found, rows, old, new = [*key, c], left, rows[kept], was[kept], now
        return key, found

    def _tells_apart(self, key: list[int]) -> bool:
        return 2 * distinct(combined([self._sample[c] for c in key])) > self._kinds

    @cached_property
    def _kinds(self) -> int:
        return distinct(combined(self._sample))

    def _pair_on(self, key: list[int], waiting: Array) -> Array:
        """Pair rows by these columns, and mark those of `waiting` that they settle or rule out."""
        is_all = len(waiting) == self.new_rows
        new = combined([self.new[c] for c in key], None if is_all else waiting)
        is_few = 4 * len(waiting) < self.old_rows
        places = among(self.old[key[0]], self.new[key[0]][waiting]) if is_few else None
        old = combined([self.old[c] for c in key], places)
        doubted = self._shared_by_unlike_rows(old, places)
        usable = self.free if places is None else self.free[places]
        if len(doubted):
            usable = usable & ~found_in(doubted, old)
        if not usable.all():
            old, places = old[usable], _within(places, np.flatnonzero(usable))
        source = paired(old, new, reuse=self.new_rows > self.old_rows)
        settled = source >= 0
        self._take(None if is_all else waiting, places, source)
        return settled | found_in(doubted, new) if len(doubted) and settled.any() else settled

    def _shared_by_unlike_rows(self, keys: Array, places: Array | None) -> Array:
        """Return those keys of the old rows at `places` that do not say which row is meant."""
        twins = among(keys, repeated(keys))
        values, order = ordered(keys[twins])
        rows = self.old_hashes[_within(places, twins[order])]
        return values[1:][(values[1:] == values[:-1]) & (rows[1:] != rows[:-1])]
