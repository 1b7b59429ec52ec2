"""Reading the secret columns of pandas, polars and Arrow tables, and of lists of records."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from seshat_jupyter.policy.redaction.names import is_secret_column

TABLES = ("DataFrame", "Series", "Table", "RecordBatch")
LIBRARIES = ("pandas", "polars", "pyarrow")
_MAX_LABELS = 5_000
_MAX_SETTINGS = 100


class Column(NamedTuple):
    name: str
    rows: int
    read: Callable[[slice], list[Any]]


def secret_columns(table: Any, library: str, kind: str, name: str) -> Iterator[Column]:
    """`name` is that of the variable, which tells what a Series holds if its own does not."""
    if kind == "Series":
        for label in filter(_is_secret, (table.name, name)):
            yield Column(label, len(table), partial(_cells, table, library))
        return
    for place, label in enumerate(_labels(table, library)):
        if _is_secret(label):
            column = _column(table, library, place)
            yield Column(label, len(table), partial(_cells, column, library))
    if library == "pandas":
        for label in filter(_is_secret, table.index.names):
            column = table.index.get_level_values(label).to_series()
            yield Column(label, len(table), partial(_cells, column, library))


def settings_in(table: Any, library: str, kind: str) -> list[tuple[Any, Any]]:
    """Return the rows of a small table that may be one of names and values."""
    if len(table) > _MAX_SETTINGS:
        return []
    if kind == "Series":
        is_named = library == "pandas"
        return list(zip(table.index.tolist(), table.tolist(), strict=True)) if is_named else []
    if table.shape[1] != 2:
        return []
    names, values = (_cells(_column(table, library, n), library, slice(None)) for n in (0, 1))
    return list(zip(names, values, strict=True))


def record_columns(records: list[Any]) -> Iterator[Column]:
    def read(label: str, rows: slice) -> list[Any]:
        return [row.get(label) for row in records[rows] if type(row) is dict]

    for label in filter(_is_secret, list(records[0])[:_MAX_LABELS]):
        yield Column(label, len(records), partial(read, label))


def _is_secret(label: object) -> bool:
    return type(label) is str and is_secret_column(label)


def _labels(table: Any, library: str) -> list[Any]:
    if library == "pandas":
        labels = table.columns[:_MAX_LABELS].tolist()
        return [label[-1] if type(label) is tuple and label else label for label in labels]
    return list(table.columns if library == "polars" else table.column_names)[:_MAX_LABELS]


def _column(table: Any, library: str, place: int) -> Any:
    if library == "pandas":
        return table.iloc[:, place]
    return table.to_series(place) if library == "polars" else table.column(place)


def _cells(column: Any, library: str, rows: slice) -> list[Any]:
    part = (column.iloc if library == "pandas" else column)[rows]
    return list(part.to_pylist() if library == "pyarrow" else part.to_list())
