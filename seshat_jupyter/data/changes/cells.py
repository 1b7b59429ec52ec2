"""Telling whether two values are equal, and reading the columns of a table."""

import sys
from typing import Any

from seshat_jupyter.data.kinds import classify, kind_of, library_of
from seshat_jupyter.data.tables import PandasTable, PolarsTable, Table, is_missing, spread
from seshat_jupyter.system.attempts import attempt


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
    if kind not in ("mapping", "collection") or len(old) != len(new):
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
    if kind_of(table.native) == "array":
        return table.native[:, position]
    if isinstance(table, PolarsTable):
        return table.native.to_series(position)
    return table.native.column(position)


def sample(table: Table, rows: int) -> Table:
    return table if table.rows <= rows else table.select(spread(table.rows, rows))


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
