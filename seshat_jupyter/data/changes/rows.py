"""Comparing the rows of two tables, and saying what became of them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import listing
from seshat_jupyter.data.changes.alignment import Alignment, Labels, align
from seshat_jupyter.data.changes.cells import column
from seshat_jupyter.data.changes.columns import column_of
from seshat_jupyter.data.changes.pairs import Edits, Pair
from seshat_jupyter.data.changes.renames import possible_renames
from seshat_jupyter.data.tables import PandasTable, Table
from seshat_jupyter.system.attempts import attempt

Places = list[tuple[int, int]]

_NAMES_ROOM = 400


class Rows:
    """Lines up two tables, given the columns that kept their labels and those that did not.

    Attributes:
        places: The old and new position of each column that was compared, renamed ones last.
        failed: Those of the columns that could not be.
        edits: One for each of `places`.
    """

    def __init__(
        self,
        old: Table,
        new: Table,
        kept: Places,
        removed: Sequence[int] = (),
        added: Sequence[int] = (),
        renumbers: bool = False,
    ) -> None:
        self.old, self.new = old, new
        self.old_column = cache(lambda i: column_of(column(old, i)))
        self.new_column = cache(lambda j: column_of(column(new, j)))
        self._pair = cache(lambda i, j: Pair(self.old_column(i), self.new_column(j)))
        self.failed = [place for place in kept if not attempt(lambda: self._reads(place), False)]  # noqa: B023
        kept = [place for place in kept if place not in self.failed]
        self._levels = self._index_levels()
        labels = self._labels(renumbers)
        self.renamed = possible_renames(removed, added, self._pair)
        while True:
            self.places = kept + self.renamed
            pairs = [self._pair(*place) for place in self.places]
            self.alignment: Alignment = align(pairs, old.rows, new.rows, labels)
            edits, novelty = self.alignment.edits, self.alignment.novelty.counts
            verdicts = enumerate(self.renamed, len(kept))
            renamed = [place for c, place in verdicts if not (edits[c].total or c in novelty)]
            if renamed == self.renamed:
                break
            self.renamed = renamed
        self.edits, self._novelty = list(edits), dict(novelty)
        self._settle_doubt()

    def _reads(self, place: tuple[int, int]) -> bool:
        pair = self._pair(*place)
        # Keys take memory, so they wait until the rows are known to need them.
        if self.old.rows == self.new.rows:
            return pair.in_place is not None
        head = Pair(*(c.at(np.arange(min(len(c.native), 20))) for c in (pair.old, pair.new)))
        return head.keys is not None

    def _index_levels(self) -> list[Pair] | None:
        """None means that the indexes cannot be held against each other."""
        if not (isinstance(self.old, PandasTable) and isinstance(self.new, PandasTable)):
            return []
        was, now = self.old.native.index, self.new.native.index
        if was.nlevels != now.nlevels:
            return None
        if _numbers_rows(was) and _numbers_rows(now):
            return []
        return [
            Pair(*(column_of(index.get_level_values(level).to_series()) for index in (was, now)))
            for level in range(was.nlevels)
        ]

    def _labels(self, renumbers: bool) -> Labels:
        if not self._levels or _numbers_rows(index := self.new.native.index):
            return Labels()
        is_bare = _is_bare(index)
        return Labels(self._levels, not is_bare, is_bare and renumbers)

    def _settle_doubt(self) -> None:
        """Count unmatched rows as edits, where they differ in one column that shows such edits."""
        self.unmatched = len(self.alignment.added) if self.alignment.in_doubt else 0
        self._suspects = self.alignment.novelty.suspects
        if len(self._novelty) != 1 or self._suspects or self.new.rows > self.old.rows:
            return
        [(c, (values, nulls))] = self._novelty.items()
        known, pair = self.edits[c], self.alignment.pairs[c]
        may_be_filled = pair.old.nulls[self.alignment.removed].any()
        if values + nulls == self.unmatched and not (values and (may_be_filled or not known.total)):
            changed, emptied = known.changed + values, known.emptied + nulls
            self.edits[c] = Edits(changed, emptied, known.filled, known.where)
            self._novelty, self.unmatched = {}, 0

    def emptied(self, c: int) -> int:
        return self.edits[c].emptied + self._novelty.get(c, (0, 0))[1]

    def movement(self) -> list[str]:
        """Say which rows came, went or moved, beyond what their number shows."""
        found, facts = self.alignment, []
        moves = {
            "removed": len(found.removed),
            "added": len(found.added),
            "repeated": found.repeats,
        }
        if found.in_doubt:
            moves = {"repeated": found.repeats}
        if found.repeats or (moves.get("removed") and moves.get("added")):
            facts += [f"{count(rows, 'row')} {verb}" for verb, rows in moves.items() if rows]
        if found.reordered:
            facts.append("rows reordered")
        elif found.match and self.old.rows == self.new.rows:
            stayed = found.origins == np.arange(self.new.rows)[found.matched]
            facts += ["rows shifted"] * (not stayed.all())
        return facts + ["index changed"] * self._index_changed()

    def _index_changed(self) -> bool:
        if self._levels is None:
            return True
        if not (isinstance(self.old, PandasTable) and isinstance(self.new, PandasTable)):
            return False
        was, now = self.old.native.index, self.new.native.index
        if was.names != now.names:
            return True
        if self.alignment.source is not None and _is_bare(was) and _is_bare(now):
            # Bare numbers that go along with moving rows say nothing more.
            moved = self.alignment.reordered or self.old.rows != self.new.rows
            if moved or _numbers_rows(now):
                return False
        return any(self.alignment.compare(level).total for level in self._levels)

    def values(self, names: Sequence[str] | None) -> list[str]:
        """Say what became of the cells, given the name of each new column, or "" if withheld."""

        def tally(noun: str, verb: str, counts: dict[int, int]) -> list[str]:
            counts = {self.places[c][1]: cells for c, cells in counts.items() if cells}
            total = sum(counts.values())
            is_all = verb == " changed" and 1 < self.new.rows * len(counts) == total
            fact = f"{'all ' * is_all}{count(total, noun)}{verb}{_where(counts, names)}"
            return [fact] if total else []

        every = range(len(self.places))
        emptied = {c: self.emptied(c) for c in every}
        filled = {c: self.edits[c].filled for c in every}
        facts = [
            *tally("value", " changed", {c: self.edits[c].changed for c in every}),
            *tally("new null", "", emptied),
            *tally("null", " filled", filled),
        ]
        if self.unmatched:
            verb = "matches" if self.unmatched == 1 else "match"
            novel = tally("new value", "", {c: cells for c, (cells, _) in self._novelty.items()})
            facts += [f"{count(self.unmatched, 'row')} {verb} no old row", *novel]
        if self._suspects:
            facts.append(
                f"new combinations of {_named([self.places[c] for c in self._suspects], names)}"
            )
        if self.alignment.source is not None:
            pairs = self.alignment.pairs
            was = sum(int(np.count_nonzero(pair.old.nulls)) for pair in pairs)
            now = sum(int(np.count_nonzero(pair.new.nulls)) for pair in pairs)
            if now - was != sum(emptied.values()) - sum(filled.values()):
                facts.append(f"nulls {was:,} → {now:,}")
        if self.failed:
            facts.append(f"{_named(self.failed, names) if names else 'values'} not compared")
        return facts


def _named(places: Places, names: Sequence[str] | None) -> str:
    columns = [names[j] if names else "" for _, j in places]
    return (
        listing(columns, len(columns), _NAMES_ROOM)
        if all(columns)
        else count(len(columns), "column")
    )


def beside_number(name: str) -> str:
    """Keep a column named 7 from running into the figure after it."""
    return f"[{name}]" if name[:1].isdigit() else name


def _where(counts: dict[int, int], names: Sequence[str] | None) -> str:
    if names is None:
        return ""
    shown = [j for j in counts if names[j]]
    if len(counts) == len(shown) == 1:
        return f" in {names[shown[0]]}"
    if not shown:
        return f" in {count(len(counts), 'column')}"
    parts = (f"{beside_number(names[j])} {counts[j]:,}" for j in shown)
    return f" ({listing(parts, len(counts), _NAMES_ROOM)})"


def _is_bare(index: Any) -> bool:
    return bool(index.nlevels == 1 and index.dtype.kind in "iu" and index.name is None)


def _numbers_rows(index: Any) -> bool:
    """Tell whether an index is 0, 1, 2 and so on, as after `reset_index`."""
    from pandas import RangeIndex

    return _is_bare(index) and bool(RangeIndex(len(index)).equals(index))
