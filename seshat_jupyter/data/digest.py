"""A digest of plain data that is the same in every kernel."""

import hashlib
import math
import time
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.system.attempts import quietly

MOST_CELLS = 100_000_000
MOST_ITEMS = 300_000

_DAY = 86_400
_BLOCK = 1 << 18


class _NotData(Exception):
    """It has no digest, or that would take too long."""


def digest(value: object) -> str | None:
    """Cover tables, arrays, scalars, text, and containers of those. Anything else gives None."""
    total = hashlib.sha256()
    try:
        with quietly():
            for number, piece in enumerate(_pieces(value)):
                if number > MOST_ITEMS:
                    return None
                for part in piece if isinstance(piece, Iterator) else [piece]:
                    total.update(part.encode(errors="replace") if isinstance(part, str) else part)
                total.update(b"\0")
    except Exception:
        return None
    return total.hexdigest()


def _pieces(value: Any) -> Iterator[Any]:
    kind, library = classify(type(value))
    if kind == "scalar":
        yield _scalar(value)
    elif kind in ("text", "bytes"):
        yield value
    elif kind == "mapping":
        yield f"{len(value)} pairs"
        for pair in value.items():
            for part in pair:
                yield from _pieces(part)
    elif isinstance(value, set | frozenset):
        yield from sorted(digest(item) or _refuse() for item in value)
    elif kind == "collection":
        yield f"{len(value)} items"
        for item in value:
            yield from _pieces(item)
    elif kind in ("frame", "series", "index", "array"):
        yield from _table(value, library)
    else:
        _refuse()


def _scalar(value: Any) -> str:
    """A reading of the clock is no result, and a parallel sum varies in its last digits."""
    moment = value.timestamp() if hasattr(value, "timestamp") and value == value else value
    if isinstance(moment, float):
        return "now" if abs(moment - time.time()) < _DAY / 24 else f"{moment:.12g}"
    return str(value)


def _table(value: Any, library: str) -> Iterator[Any]:
    if math.prod(shape := getattr(value, "shape", None) or (len(value),)) > MOST_CELLS:
        _refuse()
    yield str(shape)
    if library == "pandas":
        from pandas.util import hash_pandas_object

        yield str(list(getattr(value, "columns", ())))
        try:
            yield hash_pandas_object(value).to_numpy().tobytes()
        except TypeError:  # A cell holds a list.
            yield hash_pandas_object(value.astype(str)).to_numpy().tobytes()
    elif library == "polars":
        # Its joins and groups come in any order.
        frame = value.to_frame() if hasattr(value, "to_frame") else value
        yield f"{frame.columns} {frame.hash_rows().sum() if frame.width else 0}"
    elif library == "pyarrow":
        yield from _table(value.to_pandas(), "pandas")
    elif value.dtype.hasobject:
        yield from _pieces(value.tolist())
    else:
        yield _blocks(value)


def _blocks(array: Any) -> Iterator[bytes]:
    """The bytes of `tobytes`, without a copy of the whole array."""
    import numpy as np

    array = np.asarray(np.ma.filled(array))
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _BLOCK):
        yield flat[start : start + _BLOCK].tobytes()


def _refuse() -> str:
    raise _NotData
