"""One column of pandas, polars, Arrow or NumPy, read into NumPy arrays."""

import operator
import sys
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from seshat_jupyter.data.changes.hashes import Array
from seshat_jupyter.data.changes.tokens import is_null
from seshat_jupyter.data.kinds import dtype_word, library_of
from seshat_jupyter.data.tables import table_of

_NUMBERS = ("int", "float", "bool")
_TIMES = ("datetime", "date", "duration")
_NO_NULLS: WeakValueDictionary[int, Array] = WeakValueDictionary()


def _no_nulls(rows: int) -> Array:
    """One mask serves all columns without nulls, as theirs would add an eighth to the frame."""
    mask = _NO_NULLS.get(rows)
    if mask is None:
        mask = _NO_NULLS[rows] = np.zeros(rows, bool)
        mask.flags.writeable = False
    return mask


class Column:
    """A column of a NumPy array. The other libraries refine it."""

    def __init__(self, native: Any) -> None:
        self.native = native

    @property
    def dtype(self) -> Any:
        return self.native.dtype

    @cached_property
    def word(self) -> str:
        return dtype_word(self.dtype)

    @cached_property
    def nulls(self) -> Array:
        cells = self.native
        if cells.dtype == object:
            return np.fromiter(map(is_null, cells), bool, len(cells))
        return cells != cells

    def numbers(self) -> Array | None:
        """Return the cells as numbers or times, with anything in place of nulls, if they are."""
        return self.native if self.dtype.kind in "biufmM" else None

    def read_as_times(self) -> Array | None:
        """Return ISO text and dates as times in UTC, and other cells as NaT, if that is quick."""
        return None

    def at(self, rows: Array) -> "Column":
        return type(self)(self.native.take(rows))

    def cells(self) -> list[Any]:
        """Return the cells as Python objects."""
        return list(self.native if self.dtype.kind in "mM" else self.native.tolist())

    def coded(self) -> tuple[Array, list[Any]]:
        """Return values, as few as is cheap to find, and each cell's place among them."""
        return np.arange(len(self.native)), self.cells()

    def lacks(self, other: Any, row: int) -> bool:
        """Tell whether a cell of another column is nowhere in this one, if quicker than keys."""
        return False

    def keys_with(self, other: Any) -> tuple[Array, Array] | None:
        """Number the cells of two columns of one type, if the library is quick at that."""
        return None

    def unequal_to(self, other: Any) -> Array | None:
        """Compare with a column of this type and length, if quick. Nulls may go either way."""
        return self.native != other.native if self.dtype.kind in "biufmMUS" else None


class _Pandas(Column):
    @cached_property
    def word(self) -> str:
        if self.dtype != object:
            return dtype_word(self.dtype)
        # pandas 2 keeps text in object columns.
        held = sys.modules["pandas"].api.types.infer_dtype(self.native, skipna=True)
        return "text" if held == "string" else "object"

    @cached_property
    def nulls(self) -> Array:
        nulls = np.asarray(self.native.array.isna())
        return nulls if nulls.any() else _no_nulls(len(nulls))

    def numbers(self) -> Array | None:
        dtype, cells = self.dtype, self.native
        if isinstance(dtype, np.dtype):
            return cells.to_numpy() if dtype.kind in "biufmM" else None
        if self.word == "datetime" and hasattr(dtype, "tz"):
            return cells.dt.tz_convert(None).to_numpy()
        if self.word in _NUMBERS and hasattr(dtype, "numpy_dtype"):
            return cells.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return None

    def read_as_times(self) -> Array | None:
        pandas = sys.modules["pandas"]
        if pandas.api.types.infer_dtype(self.native) not in ("string", "date"):
            return None
        times = pandas.to_datetime(self.native, format="ISO8601", errors="coerce", utc=True)
        return times.dt.tz_convert(None).to_numpy()

    def at(self, rows: Array) -> Column:
        in_arrow = getattr(self.dtype, "storage", "") == "pyarrow"
        if not (in_arrow and 0 < len(rows) * 100_000 <= len(self.native)):
            return super().at(rows)
        # Arrow would join all of a column's chunks to take even one row.
        pieces = [self.native.iloc[row : row + 1] for row in rows % len(self.native)]
        return _Pandas(sys.modules["pandas"].concat(pieces))

    def cells(self) -> list[Any]:
        return list(self.native.tolist())

    def coded(self) -> tuple[Array, list[Any]]:
        if self.word in ("object", "list", "struct", "map", "geometry", "other"):
            return super().coded()
        codes, values = self.native.array.factorize()
        return codes, [*sys.modules["pandas"].Series(values).tolist(), None]

    def lacks(self, other: Any, row: int) -> bool:
        if type(other) is not _Pandas or not self.word == other.word == "text" or other.nulls[row]:
            return False
        return not (self.native == other.native.iloc[row]).any()

    def keys_with(self, other: Any) -> tuple[Array, Array] | None:
        if not self.word == other.word == "text":
            return None
        if self.dtype == object or getattr(self.dtype, "storage", "") == "python":
            old, new = (np.asarray(column.native.array) for column in (self, other))
            return np.fromiter(map(hash, old), np.int64), np.fromiter(map(hash, new), np.int64)
        both = sys.modules["pandas"].concat([self.native, other.native], ignore_index=True)
        if getattr(self.dtype, "storage", "") == "pyarrow":
            # pandas would copy these codes twice, into twice the width.
            chunks = sys.modules["pyarrow"].table({"": both})[0].dictionary_encode().chunks
            parts = [chunk.indices.fill_null(0).to_numpy() for chunk in chunks]
            codes = np.concatenate([np.empty(0, np.int32), *parts]).view(np.uint32)
        else:
            codes = both.array.factorize()[0]
        return codes[: len(self.native)], codes[len(self.native) :]

    def unequal_to(self, other: Any) -> Array | None:
        if self.dtype == object:
            # Only identity is safe to ask of any object, and it settles an untouched column.
            same = all(map(operator.is_, self.native.to_numpy(), other.native.to_numpy()))
            return np.zeros(len(self.native), bool) if same else None
        if isinstance(self.dtype, np.dtype):
            return self.native.to_numpy() != other.native.to_numpy()
        if self.word != "text":
            return None
        different = self.native.array != other.native.array
        return different.to_numpy(bool, na_value=True) if hasattr(different, "isna") else different


class _Polars(Column):
    @cached_property
    def nulls(self) -> Array:
        if not self.native.null_count():
            return _no_nulls(len(self.native))
        return self.native.is_null().to_numpy()

    def numbers(self) -> Array | None:
        if self.word in _NUMBERS and "128" not in str(self.dtype):
            return self.native.fill_null(strategy="zero").to_numpy()
        return self.native.to_numpy() if self.word in _TIMES else None

    def at(self, rows: Array) -> Column:
        return _Polars(self.native.gather(rows))

    def cells(self) -> list[Any]:
        return list(self.native.to_list())

    def coded(self) -> tuple[Array, list[Any]]:
        if self.word not in ("text", "category"):
            return super().coded()
        cells = self.native.cast(str)
        values = cells.drop_nulls().unique()
        codes = cells.cast(sys.modules["polars"].Enum(values)).to_physical().cast(int)
        return codes.fill_null(-1).to_numpy(), [*values.to_list(), None]

    def keys_with(self, other: Any) -> tuple[Array, Array] | None:
        if self.word not in ("text", "bytes", "time", "decimal"):
            return None
        return self.native.hash().to_numpy(), other.native.hash().to_numpy()

    def unequal_to(self, other: Any) -> Array | None:
        if self.word in ("object", "category"):
            return None
        return self.native.ne_missing(other.native).to_numpy()


class _Arrow(Column):
    @property
    def dtype(self) -> Any:
        return self.native.type

    @cached_property
    def nulls(self) -> Array:
        return np.asarray(self.native.is_null())

    def numbers(self) -> Array | None:
        if self.word in _NUMBERS:
            zero = sys.modules["pyarrow"].scalar(0).cast(self.dtype)
            return np.asarray(self.native.fill_null(zero))
        times = np.asarray(self.native) if self.word in _TIMES else None
        return times if times is not None and times.dtype.kind in "mM" else None

    def cells(self) -> list[Any]:
        return table_of(self.native).cells(0)

    def coded(self) -> tuple[Array, list[Any]]:
        if self.word != "text":
            return super().coded()
        import pyarrow.compute as pc

        values = self.native.unique()
        return np.asarray(pc.index_in(self.native, values)), values.to_pylist()

    def unequal_to(self, other: Any) -> Array | None:
        # Unlike the others, Arrow has no comparison for nested cells.
        return np.zeros(len(self.native), bool) if self.native.equals(other.native) else None


_CLASSES = {"pandas": _Pandas, "polars": _Polars, "pyarrow": _Arrow, "numpy": Column}


def column_of(native: Any) -> Column:
    return _CLASSES[library_of(native)](native)
