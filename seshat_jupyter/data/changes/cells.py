"""Comparing cells with each library's own fast operations."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.data.kinds import classify, kind_of, library_of
from seshat_jupyter.data.tables import PandasTable, PolarsTable, Table, is_missing, spread
from seshat_jupyter.system.attempts import attempt

MAX_ITEMS = 100_000


@dataclass(frozen=True, slots=True)
class Edits:
    """Counts of cells in one column."""

    changed: int = 0
    emptied: int = 0
    filled: int = 0


def equal(old: Any, new: Any) -> bool:
    """Tell whether two values are known to be equal.

    An object of the person's own class equals only itself, so its `==` does not run, unless
    it is a key, a label or a set's member, or extends a plain value such as a number or text.
    """
    if old is new:
        return True
    kind = kind_of(old)
    if kind != kind_of(new):
        return False
    if kind in ("scalar", "text", "bytes"):
        both_missing = is_missing(old) and is_missing(new)
        return both_missing or attempt(lambda: bool(old == new), False)
    if kind == "array":
        if old.dtype == object:
            return old.shape == new.shape and equal(old.tolist(), new.tolist())
        return old.shape == new.shape and not unequal(old, new).any()
    if kind in ("frame", "series", "index"):
        if _holds_objects(old) or _holds_objects(new):
            return (
                library_of(old) == library_of(new)
                and (kind == "index" or all(map(equal, old.axes, new.axes)))
                and equal(old.to_numpy(), new.to_numpy())
            )
        return attempt(lambda: bool(old.equals(new)), False)
    if kind not in ("mapping", "collection") or not len(old) == len(new) <= MAX_ITEMS:
        return False
    if kind == "mapping":
        return old.keys() == new.keys() and all(equal(old[key], new[key]) for key in old)
    return old == new if isinstance(old, set | frozenset) else all(map(equal, old, new))


def _holds_objects(value: Any) -> bool:
    """Tell whether pandas would compare any cell that is not a plain value."""
    if library_of(value) != "pandas":
        return False
    if kind_of(value) == "frame":
        objects = (i for i, dtype in enumerate(value.dtypes) if dtype.kind == "O")
        return any(_holds_objects(value.iloc[:, i]) for i in objects)
    classes = set(map(type, value.to_numpy())) if value.dtype == object else ()
    return any(classify(cls)[0] not in ("scalar", "text", "bytes") for cls in classes)


def unequal(old: Any, new: Any) -> Any:
    """Mark where two numpy arrays differ. NaN equals NaN."""
    if old.dtype == object or new.dtype == object:
        return ~sys.modules["numpy"].frompyfunc(equal, 2, 1)(old, new).astype(bool)
    different = old != new
    return different & ((old == old) | (new == new)) if different.any() else different


def column(table: Table, position: int) -> Any:
    if isinstance(table, PandasTable):
        return table.native.iloc[:, position]
    if isinstance(table, PolarsTable):
        return table.native.to_series(position)
    return table.native.column(position)


def sample(table: Table, rows: int) -> Table:
    return table if table.rows <= rows else table.select(spread(table.rows, rows))


def edits(old: Table, i: int, new: Table, j: int) -> Edits:
    """Count the differences between two columns whose rows line up."""
    return attempt(lambda: _native_edits(column(old, i), column(new, j)), None) or _slow_edits(
        old.cells(i), new.cells(j)
    )


def _native_edits(old: Any, new: Any) -> Edits | None:
    library = library_of(old)
    if library != library_of(new):
        return None
    if library == "pyarrow":
        return _arrow_edits(old, new)
    if library == "polars":
        # A new NaN is a loss too, but turning NaN into null must still show.
        was = old.is_null()
        now = new.is_null()
        if new.dtype.is_float():
            now |= new.is_nan() & ~was & old.ne_missing(new.cast(old.dtype, strict=False))
        different = old.ne_missing(new) if old.dtype == new.dtype else _cast_changed(old, new)
    else:
        plain = all(c.dtype.kind in "biuf" and not hasattr(c.dtype, "na_value") for c in (old, new))
        if plain and not (old.to_numpy() != new.to_numpy()).any():
            return Edits()
        if _holds_objects(old) or _holds_objects(new):
            return None
        was, now = old.isna().to_numpy(), new.isna().to_numpy()
        different = old.array != new.array
        if hasattr(different, "fillna"):
            different = different.to_numpy(dtype=bool, na_value=False)
    masks = (different & ~was & ~now, now & ~was, was & ~now)
    total = sys.modules["numpy"].count_nonzero if library == "pandas" else lambda mask: mask.sum()
    return Edits(*(int(total(mask)) for mask in masks))


def _cast_changed(old: Any, new: Any) -> Any:
    if old.dtype.is_numeric() and new.dtype.is_numeric():
        return old.ne_missing(new)
    return old.cast(str).ne_missing(new.cast(str))


def _arrow_edits(old: Any, new: Any) -> Edits:
    import pyarrow.compute as pc

    was, now = old.is_null(nan_is_null=True), new.is_null(nan_is_null=True)
    # Cells of different types are not compared, but their nulls are.
    different = attempt(lambda: pc.not_equal(old, new), None)
    if different is None:
        if old.type == new.type:
            return Edits() if old.equals(new) else _slow_edits(old.to_pylist(), new.to_pylist())
        different = was
    masks = (pc.and_not(different, pc.or_(was, now)), pc.and_not(now, was), pc.and_not(was, now))
    return Edits(*(pc.sum(mask).as_py() or 0 for mask in masks))


def _slow_edits(old: Sequence[Any], new: Sequence[Any]) -> Edits:
    pairs = [(a, b) for a, b in zip(old, new, strict=True) if not equal(a, b)]
    emptied = sum(b is None for _, b in pairs)
    filled = sum(a is None for a, _ in pairs)
    return Edits(len(pairs) - emptied - filled, emptied, filled)


def held(table: Table, position: int, wanted: list[Any]) -> list[Any]:
    """Return those of the wanted values that occur anywhere in a column."""
    cells = column(table, position)
    if isinstance(table, PandasTable):
        return list(cells[cells.isin(wanted).to_numpy()].drop_duplicates().tolist())
    if isinstance(table, PolarsTable):
        return list(cells.filter(cells.is_in(wanted)).unique().to_list())
    import pyarrow.compute as pc

    found = pc.is_in(cells, sys.modules["pyarrow"].array(wanted))
    return list(cells.filter(found).unique().to_pylist())
