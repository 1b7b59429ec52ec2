"""One way to read the columns of pandas, polars and Arrow tables.

Columns go by position, because labels can repeat and need not be text.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from seshat_jupyter.data.kinds import classify, dtype_word, kind_of
from seshat_jupyter.data.static import class_name
from seshat_jupyter.system.attempts import attempt

# Cells of these types can be of any size, so statistics do not read them.
BULKY = ("list", "struct", "map", "bytes")
_SAMPLE_RUNS = 100


def spread(total: int, wanted: int) -> list[range]:
    """Choose about `wanted` of `total` positions, in even runs that include the first and last.

    Runs, unlike a stride, do not fall in step with periodic data and read few pages of a file.
    """
    if total <= wanted:
        return [range(total)]
    runs = max(2, min(_SAMPLE_RUNS, wanted // 10))
    length = max(1, wanted // runs)
    starts = (run * (total - length) // (runs - 1) for run in range(runs))
    return [range(start, start + length) for start in starts]


class Table(ABC):
    """A read-only view of an in-memory table."""

    def __init__(self, native: Any, labels: Sequence[Any], dtypes: Sequence[Any]) -> None:
        self.native = native
        self.rows = len(native)
        self.labels = labels
        self.dtypes = dtypes

    def word(self, position: int) -> str:
        return dtype_word(self.dtypes[position])

    @abstractmethod
    def select(self, runs: Sequence[range]) -> "Table":
        """Return a table of only these rows."""

    @abstractmethod
    def cells(self, position: int) -> list[Any]:
        """Return a column as Python objects, with None for what the library calls missing."""

    @abstractmethod
    def nulls(self, position: int) -> int: ...

    @abstractmethod
    def extremes(self, position: int) -> tuple[Any, Any]: ...

    @abstractmethod
    def size(self) -> int:
        """Return the bytes in the table's own buffers."""

    def head(self, rows: int) -> "Table":
        return self.select([range(min(rows, self.rows))])


class PandasTable(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, frame.columns, frame.dtypes.tolist())

    def word(self, position: int) -> str:
        word = super().word(position)
        if word == "object":
            # pandas 2 keeps text in object columns.
            start = [cell for cell in self._start.cells(position) if cell is not None]
            if start and all(type(cell) is str for cell in start):
                return "text"
        return word

    @cached_property
    def _start(self) -> Table:
        return self.head(20)

    def select(self, runs: Sequence[range]) -> Table:
        if len(runs) == 1:
            return PandasTable(self.native.iloc[runs[0].start : runs[0].stop])
        return PandasTable(self.native.take([row for run in runs for row in run]))

    def cells(self, position: int) -> list[Any]:
        column = self.native.iloc[:, position]
        cells = column.tolist()
        if column.dtype == object:
            return [None if is_missing(cell) else cell for cell in cells]
        for row in column.isna().to_numpy().nonzero()[0].tolist():
            cells[row] = None
        return list(cells)

    def nulls(self, position: int) -> int:
        return int(self.native.iloc[:, position].isna().to_numpy().sum())

    def extremes(self, position: int) -> tuple[Any, Any]:
        column = self.native.iloc[:, position]
        return column.min(), column.max()

    def size(self) -> int:
        arrow = (i for i, dtype in enumerate(self.dtypes) if hasattr(dtype, "storage"))
        return 8 * self.rows * len(self.dtypes) + sum(self.native.iloc[:, i].nbytes for i in arrow)


class PolarsTable(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, frame.columns, frame.dtypes)

    def select(self, runs: Sequence[range]) -> Table:
        if len(runs) == 1:
            return PolarsTable(self.native.slice(runs[0].start, len(runs[0])))
        return PolarsTable(self.native[[row for run in runs for row in run]])

    def cells(self, position: int) -> list[Any]:
        return list(self.native.to_series(position).to_list())

    def nulls(self, position: int) -> int:
        return int(self.native.to_series(position).null_count())

    def extremes(self, position: int) -> tuple[Any, Any]:
        column = self.native.to_series(position)
        return column.min(), column.max()

    def size(self) -> int:
        return int(self.native.estimated_size())


class ArrowTable(Table):
    def __init__(self, table: Any) -> None:
        super().__init__(table, table.schema.names, table.schema.types)

    def select(self, runs: Sequence[range]) -> Table:
        parts = [self.native.slice(run.start, len(run)) for run in runs]
        return ArrowTable(sys.modules["pyarrow"].concat_tables(parts))

    def _column(self, position: int) -> Any:
        column, dtype = self.native.column(position), self.dtypes[position]
        if getattr(dtype, "unit", None) != "ns":
            return column
        # Arrow imports pandas to represent nanoseconds.
        arrow = sys.modules["pyarrow"]
        if arrow.types.is_timestamp(dtype):
            return column.cast(arrow.timestamp("us", dtype.tz), safe=False)
        coarser = arrow.duration if arrow.types.is_duration(dtype) else arrow.time64
        return column.cast(coarser("us"), safe=False)

    def cells(self, position: int) -> list[Any]:
        return list(self._column(position).to_pylist())

    def nulls(self, position: int) -> int:
        return int(self.native.column(position).null_count)

    def extremes(self, position: int) -> tuple[Any, Any]:
        import pyarrow.compute

        both = pyarrow.compute.min_max(self._column(position)).as_py()
        return both["min"], both["max"]

    def size(self) -> int:
        return int(self.native.nbytes)


def is_missing(cell: object) -> bool:
    """Tell whether a cell of an object column is one that pandas counts as missing."""
    if type(cell) is str:
        return False
    if cell is None or class_name(type(cell)) in ("NAType", "NaTType"):
        return True
    return kind_of(cell) == "scalar" and attempt(lambda: bool(cell != cell), False)


def table_of(value: Any) -> Table:
    """View a frame, or a series or an index as a table of one column."""
    kind, library = classify(type(value))
    if library == "pyarrow":
        arrow = sys.modules["pyarrow"]
        if kind == "series":
            return ArrowTable(arrow.Table.from_arrays([value], names=[""]))
        is_batch = isinstance(value, arrow.RecordBatch)
        return ArrowTable(arrow.Table.from_batches([value]) if is_batch else value)
    frame = value
    if kind == "series":
        frame = value.to_frame()
    elif kind == "index":
        frame = value.to_series().to_frame()
    return PandasTable(frame) if library == "pandas" else PolarsTable(frame)
