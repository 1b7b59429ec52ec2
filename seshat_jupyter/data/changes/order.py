"""Recognising the same rows after they moved, by their index or by their values."""

import sys
from collections import Counter
from typing import Any

from seshat_jupyter.data.changes.cells import edits, sample
from seshat_jupyter.data.changes.kinship import Pairs
from seshat_jupyter.data.kinds import library_of
from seshat_jupyter.data.tables import BULKY, PandasTable, PolarsTable, Table
from seshat_jupyter.system.attempts import attempt

_MAX_CELLS = {"pandas": 3_000_000, "polars": 30_000_000, "pyarrow": 200_000}
_MAX_COLUMNS = 200


def by_index(old: Table, new: Table, rows: int) -> tuple[Table, Table] | None:
    """Pair up rows by their pandas labels, where filtering or sorting kept those."""
    if not (isinstance(old, PandasTable) and isinstance(new, PandasTable)):
        return None
    was, now = old.native.index, new.native.index
    renumbered = now.dtype.kind in "iu" and now.equals(sys.modules["pandas"].RangeIndex(len(now)))
    if renumbered or len(now) > len(was) or was.equals(now) or not was.is_unique:
        return None
    after = sample(new, rows)
    found = attempt(lambda: was.get_indexer(after.native.index), None)
    if found is None or (found < 0).any():
        return None
    return PandasTable(old.native.take(found)), after


def reordering(old: Table, new: Table, pairs: Pairs) -> str | None:
    """Return the fact to report if two tables of one length hold the same rows, moved."""
    if type(old) is not type(new):
        return None
    alike = [
        (i, j)
        for i, j in pairs[:_MAX_COLUMNS]
        if old.dtypes[i] == new.dtypes[j] and old.word(i) not in (*BULKY, "object")
    ]
    before, after = sample(old, 100), sample(new, 100)
    moved = [(i, j) for i, j in alike[:20] if edits(before, i, after, j).changed]
    if not moved:
        return None
    room = _MAX_CELLS[library_of(old.native)] // old.rows
    if room < len(alike):
        # Sorting moves nearly every column, and an edit moves few.
        if 2 * len(moved) <= len(alike[:20]):
            return None
        alike = moved[: max(room, 1)]
    if _digest(old, [i for i, _ in alike]) != _digest(new, [j for _, j in alike]):
        return None
    partly = f" (judged from {len(alike):,} of {len(pairs):,} columns)"
    return "rows reordered" + (partly if len(alike) < len(pairs) else "")


def _digest(table: Table, positions: list[int]) -> Any:
    """Sum up rows in a way that ignores their order."""
    if isinstance(table, PandasTable):
        hash_rows = sys.modules["pandas"].util.hash_pandas_object
        hashes = hash_rows(table.native.iloc[:, positions], index=False, categorize=False)
        return hashes.to_numpy().sum()
    if isinstance(table, PolarsTable):
        return (table.native[:, positions].hash_rows() // 2**32).sum()
    if table.rows > _MAX_CELLS["pyarrow"]:
        column = table.native.column(positions[0])
        return column.sort() if table.rows <= 10 * _MAX_CELLS["pyarrow"] else object()
    return Counter(map(repr, zip(*map(table.cells, positions), strict=True)))
