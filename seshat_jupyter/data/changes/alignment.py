"""Deciding which old row each new row is: by place, by index label or by content."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from seshat_jupyter.data.changes.content import ContentMatch
from seshat_jupyter.data.changes.hashes import Array, repeated, some, unequal
from seshat_jupyter.data.changes.novelty import Novelty, novelty
from seshat_jupyter.data.changes.pairs import Edits, Pair

MAX_CELLS = 250_000_000


class TooLargeError(Exception):
    pass


@dataclass(frozen=True)
class Labels:
    """What two pandas indexes say about the rows.

    Attributes:
        levels: The levels of the indexes, or none if the new one only numbers its rows.
        meaningful: The labels are not bare numbers, which renumbering may have handed out anew.
        suspect: The code may have renumbered the rows.
    """

    levels: Sequence[Pair] = ()
    meaningful: bool = False
    suspect: bool = False


@dataclass
class Alignment:
    """One reading of what a step did to the rows.

    Attributes:
        source: The old place of each new row, or -1. None means that every row is in its place.
        match: What found the rows, if their content did.
    """

    pairs: Sequence[Pair]
    old_rows: int
    new_rows: int
    source: Array | None = None
    match: ContentMatch | None = field(default=None, repr=False)

    @cached_property
    def matched(self) -> Array | slice:
        """Selects the new rows that have an old self."""
        if self.source is None or (self.source >= 0).all():
            return slice(None)
        return np.flatnonzero(self.source >= 0)

    @cached_property
    def origins(self) -> Array:
        """The old places of those rows."""
        return np.arange(self.new_rows) if self.source is None else self.source[self.matched]

    def compare(self, pair: Pair) -> Edits:
        if self.source is None:
            return pair.in_place
        return pair.edits(self.origins, self.matched) if len(self.origins) else Edits()

    @cached_property
    def edits(self) -> list[Edits]:
        if self.source is None or not (self.pairs and len(self.origins)):
            return list(map(self.compare, self.pairs))
        # Fetching moved cells is slow, so one hash a row finds the rows worth reading.
        match = self.match or ContentMatch(self.pairs)
        differs = unequal(match.old_hashes, self.origins, match.new_hashes[self.matched])
        if 2 * np.count_nonzero(differs) > len(differs):
            return list(map(self.compare, self.pairs))
        ks = np.flatnonzero(differs)
        olds, news = self.origins[ks], ks if isinstance(self.matched, slice) else self.matched[ks]
        found = [pair.edits(olds, news) for pair in self.pairs]
        for c, edits in enumerate(found):
            if edits.total:
                where = np.zeros(len(differs), bool)
                where[ks] = edits.where
                found[c] = replace(edits, where=where)
        return found

    @cached_property
    def removed(self) -> Array:
        if self.source is None:
            return np.arange(0)
        free = np.ones(self.old_rows, bool)
        free[self.origins] = False
        return np.flatnonzero(free)

    @cached_property
    def added(self) -> Array:
        return np.arange(0) if self.source is None else np.flatnonzero(self.source < 0)

    @property
    def repeats(self) -> int:
        return self.new_rows - len(self.added) - (self.old_rows - len(self.removed))

    @cached_property
    def repeated(self) -> Array:
        """The new rows whose old self an earlier new row has too."""
        if self.source is None or not self.repeats:
            return np.arange(0)
        rows = np.arange(self.new_rows)[self.matched]
        first = np.full(self.old_rows, self.new_rows)
        np.minimum.at(first, self.origins, rows)
        return rows[first[self.origins] != rows]

    @property
    def in_doubt(self) -> bool:
        """Whether the rows that seem added may be edits of those that seem removed."""
        return bool(self.match and len(self.added) and len(self.removed))

    @cached_property
    def novelty(self) -> Novelty:
        if not (self.match and self.in_doubt):
            return Novelty()
        return novelty(self.match, len(self.match.pairs) - len(self.pairs))

    @cached_property
    def reordered(self) -> bool:
        if self.source is None:
            return False
        origins = np.delete(self.source, self.repeated) if self.repeats else self.source
        origins = origins[origins >= 0] if len(self.added) else origins
        if (origins[1:] > origins[:-1]).all():
            return False
        if not (self.match and len(self.removed)):
            return True
        # Equal rows were paired in order, but a filter may have kept the later ones.
        hashes = self.match.old_hashes
        remaining = iter(memoryview(hashes))
        return not all(row in remaining for row in memoryview(hashes[origins]))

    @property
    def cells(self) -> int:
        """How many cells this reading of the step leaves to explain."""
        strays = len(self.added) + self.repeats
        return sum(edits.total for edits in self.edits) + strays * len(self.pairs)

    @property
    def columns(self) -> int:
        """How many columns it takes to have changed."""
        if self.repeats:
            return len(self.pairs)
        edited = {c for c, edits in enumerate(self.edits) if edits.total}
        return len(edited | set(self.novelty.counts)) + len(self.novelty.suspects)


def align(pairs: Sequence[Pair], old_rows: int, new_rows: int, labels: Labels) -> Alignment:
    """Return the reading of a step that has the least to explain."""
    given = Alignment(pairs, old_rows, new_rows) if old_rows == new_rows else None
    if not (old_rows and new_rows):
        return given or Alignment(pairs, old_rows, new_rows, np.full(new_rows, -1))
    fits = max(old_rows, new_rows) * len(pairs) <= MAX_CELLS
    if given and labels.levels and not any(level.in_place.total for level in labels.levels):
        return given
    if labels.levels and fits and (labelled := _by_label(pairs, labels.levels)):
        if not given or labelled.cells <= given.cells:
            given = labelled
        if given is labelled and labels.meaningful and not len(labelled.added):
            return given
    if given and not _may_have_moved(given):
        return given
    if not fits:
        if given and _is_anchored(given):
            return given
        raise TooLargeError
    if not pairs:
        return Alignment(pairs, old_rows, new_rows, np.full(new_rows, -1))
    match = ContentMatch(pairs).run()
    found = Alignment(pairs, old_rows, new_rows, match.source, match)
    return found if not given or _is_better(found, match, given, labels) else given


def _by_label(pairs: Sequence[Pair], levels: Sequence[Pair]) -> Alignment | None:
    match = ContentMatch(levels)
    if not (len(repeated(match.old_hashes)) or len(repeated(match.new_hashes))):
        match.pair_equal_rows()
        found = Alignment(pairs, match.old_rows, match.new_rows, match.source)
    else:  # Content tells apart the rows that share a label.
        match = ContentMatch([*levels, *pairs]).run()
        found = Alignment(pairs, match.old_rows, match.new_rows, match.source, match)
    return found if 2 * len(found.origins) >= min(match.old_rows, match.new_rows) else None


def _may_have_moved(given: Alignment) -> bool:
    """Tell whether content could give a better reading. This only saves work."""
    edited = [(pair, e) for pair, e in zip(given.pairs, given.edits, strict=True) if e.total]
    if len(given.added) and len(given.removed):
        return True
    if not edited:
        return False
    if given.source is not None:
        return not _is_anchored(given)
    if any(_may_be_shuffled(pair) for pair, _ in edited):
        return True
    if _is_anchored(given):
        return False
    rows = np.count_nonzero(np.logical_or.reduce([edits.where for _, edits in edited]))
    return bool(2 * sum(edits.total for _, edits in edited) > rows * len(edited))


def _may_be_shuffled(pair: Pair) -> bool:
    """Cells that only moved have as many nulls as before, and the same sum of keys."""
    edits = pair.in_place
    if not edits.total or edits.emptied != edits.filled:
        return False
    if pair.old.lacks(pair.new, int(edits.where.argmax())):
        return False
    if 4 * edits.total < len(edits.where):
        rows = np.flatnonzero(edits.where)
        pair = Pair(pair.old.at(rows), pair.new.at(rows))
    return bool(pair.keys[0].sum() == pair.keys[1].sum())


def _is_anchored(given: Alignment) -> bool:
    """Tell whether a column that varies from row to row came through untouched."""
    rows = some(given.new_rows - 1, 200)
    for pair, edits in zip(given.pairs, given.edits, strict=True):
        if not edits.total and len(rows):
            ahead = Pair(pair.new.at(rows), pair.new.at(rows + 1))
            if 10 * ahead.in_place.total > len(rows):
                return True
    return False


def _is_better(found: Alignment, match: ContentMatch, given: Alignment, labels: Labels) -> bool:
    if given.source is not None and not (match.identifies or labels.suspect):
        return False  # After a filter, rows that look alike can explain away any edit.
    if not len(found.origins) and given.source is None:
        shuffled = sum(map(_may_be_shuffled, given.pairs))
        return bool(shuffled) and not _is_anchored(given) and found.columns < given.columns
    columns = len(given.pairs) if len(given.added) and len(given.removed) else given.columns
    if found.columns != columns:
        return found.columns < columns
    if 4 * found.cells >= 3 * given.cells or _is_anchored(given):
        return False
    if match.identifies and match.varied_columns > 1:
        return True
    # One column that is shifted or counted up also holds nearly all of its old values.
    only_nulls = not any(values for values, _ in found.novelty.counts.values())
    return found.reordered and only_nulls and not (found.repeats or found.novelty.suspects)
