"""Copies a column of pandas, polars, Arrow, numpy or Python into floats, or into codes."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from seshat_jupyter.core.text import count
from seshat_jupyter.data.kinds import classify, dtype_word
from seshat_jupyter.tools.math.report import Refusal

Floats: TypeAlias = np.ndarray

MAX_PYTHON_ITEMS = 20_000_000

_NUMERIC = ("int", "float", "decimal", "bool", "null")
_INFERRED_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")


class NotNumbers(Refusal):
    def __init__(self, name: str, holds: str) -> None:
        super().__init__(f"{name} holds {holds}, not numbers. Convert it with code first.")


@dataclass(frozen=True)
class Coded:
    """Each row as the number of its label, of which there are `size`."""

    codes: Floats
    size: int
    label: Callable[[int], object]


def floats(value: Any, name: str) -> Floats:
    """True and False count as 1 and 0. Every library's missing value becomes NaN."""
    library = _library(value, name)
    if library == "pandas":
        return _array(_pandas_floats(value, name))
    if library == "builtins" or (library == "numpy" and value.dtype.kind == "O"):
        return _array([_float(item, name) for item in _items(value)])
    if library == "pyarrow":
        value = _decoded(value)
    if (word := dtype_word(value.type if library == "pyarrow" else value.dtype)) not in _NUMERIC:
        raise NotNumbers(name, f"{word} values")
    if library == "numpy":
        copy = value.astype("float64")
        return _array(copy.filled(math.nan) if hasattr(copy, "filled") else copy)
    if library == "pyarrow":
        return _from_arrow(value)
    series = value.cast(sys.modules["polars"].Float64).fill_null(math.nan)
    return _array(series.to_numpy())


def coded(value: Any, name: str) -> Coded:
    library = _library(value, name)
    try:
        if library == "pandas":
            codes, labels = value.factorize()
            codes = np.where(codes < 0, math.nan, codes)
            return Coded(_array(codes), len(labels), labels.__getitem__)
        if library == "polars":
            return _polars_coded(value, name)
        if library == "pyarrow":
            return _arrow_coded(_decoded(value))
        if library == "numpy" and value.dtype.kind in "biuSU" and not hasattr(value, "mask"):
            labels, codes = np.unique(value, return_inverse=True)
            return Coded(_array(codes), len(labels), labels.__getitem__)
        seen: dict[object, int] = {}
        found = [math.nan if _is_null(x) else seen.setdefault(x, len(seen)) for x in _items(value)]
    except (TypeError, NotImplementedError):
        raise Refusal(f"{name} holds values, such as lists, that cannot be labels.") from None
    return Coded(_array(found), len(seen), list(seen).__getitem__)


def _array(values: Any) -> Floats:
    return np.asarray(values, dtype="float64")


def _library(value: Any, name: str) -> str:
    kind, library = classify(type(value))
    if kind == "frame":
        raise Refusal(f"{name} is a table. Name one column of it.")
    if kind == "array" and value.ndim != 1:
        raise Refusal(f"{name} has {count(value.ndim, 'dimension')}, and a column has one.")
    if kind not in ("series", "index", "array", "collection"):
        raise Refusal(f"{name} is not a column, an array or a list.")
    # A range can be too long for len.
    counted = value[: MAX_PYTHON_ITEMS + 1] if isinstance(value, range) else value
    if kind == "collection" and len(counted) > MAX_PYTHON_ITEMS:
        raise Refusal(f"{name} has over {MAX_PYTHON_ITEMS:,} items. Put them in an array.")
    return "builtins" if kind == "collection" else library


def _items(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _is_null(item: Any) -> bool:
    if item is None or type(item).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(item, float) and math.isnan(item)


def _float(item: Any, name: str) -> float:
    if type(item) is float:
        return item
    if _is_null(item):
        return math.nan
    if type(item) is int or (classify(type(item))[0] == "scalar" and not isinstance(item, complex)):
        try:
            return float(item)
        except OverflowError:
            raise Refusal(f"{name} holds a number that is too large for a float.") from None
        except (TypeError, ValueError):
            pass
    raise NotNumbers(name, "text" if isinstance(item, str) else "other values")


def _pandas_floats(series: Any, name: str) -> Any:
    word, described = dtype_word(series.dtype), series
    if word == "category" and hasattr(series.dtype, "categories"):
        word = dtype_word((described := series.dtype.categories).dtype)
    if word == "object":
        if sys.modules["pandas"].api.types.infer_dtype(described) not in _INFERRED_NUMERIC:
            return [_float(item, name) for item in series.tolist()]
    elif word not in _NUMERIC:
        raise NotNumbers(name, f"{word} values")
    if described is not series:
        numbers = [*described.astype("float64"), math.nan]  # A missing value's code is -1.
        return np.array(numbers)[series.array.codes]
    return series.to_numpy(dtype="float64", na_value=math.nan, copy=True)


def _polars_coded(series: Any, name: str) -> Coded:
    if dtype_word(series.dtype) in ("list", "struct", "object"):
        raise TypeError
    series = series.fill_nan(None) if series.dtype.is_float() else series
    labels = series.drop_nulls().unique().sort()
    polars = sys.modules["polars"]
    numbers = polars.int_range(len(labels), eager=True)
    codes = series.replace_strict(labels, numbers, default=None, return_dtype=polars.Float64)
    return Coded(floats(codes, name), len(labels), labels.__getitem__)


def _decoded(array: Any) -> Any:
    return array.cast(array.type.value_type) if dtype_word(array.type) == "category" else array


def _arrow_coded(array: Any) -> Coded:
    if dtype_word(array.type) == "float":  # Arrow would take NaN for a label.
        return coded(_from_arrow(array).tolist(), "")
    encoded = array.dictionary_encode()
    if hasattr(encoded, "combine_chunks"):
        encoded = encoded.combine_chunks()
    labels = encoded.dictionary
    return Coded(_from_arrow(encoded.indices), len(labels), lambda n: labels[n].as_py())


def _from_arrow(array: Any) -> Floats:
    """Arrow's own to_numpy imports pandas."""
    if not len(array := array.cast("float64", safe=False)):
        return np.empty(0)
    array = array.combine_chunks() if hasattr(array, "combine_chunks") else array
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, "float64", rows.stop)[rows]
    if not array.null_count:
        return values.copy()
    present = np.unpackbits(np.frombuffer(validity, "uint8"), bitorder="little")[rows]
    return np.where(present, values, math.nan)
