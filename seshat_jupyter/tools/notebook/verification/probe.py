"""Fingerprints and saves plain data.

This file's text also runs in the fresh kernel, which may have an older Python and none of our
package. So it uses only the standard library, and the libraries that the values come from.
"""

from __future__ import annotations

import hashlib
import json
import pickle
import sys
from pathlib import Path
from typing import Any

_CHUNK = 100_000
_LIBRARIES = ("numpy", "pandas", "polars", "pyarrow", "scipy")
_ATOMS = {
    "builtins": "NoneType bool int float complex str bytes bytearray range",
    "datetime": "date time datetime timedelta",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "uuid": "UUID",
    "pathlib": "PosixPath WindowsPath PurePosixPath PureWindowsPath",
    "pandas": "NAType NaTType Timestamp Timedelta Period Interval",
}
ATOMS = {f"{package}.{name}" for package, names in _ATOMS.items() for name in names.split()}
SEQUENCES = {"builtins.list", "builtins.tuple", "collections.deque"}
SETS = {"builtins.set", "builtins.frozenset"}
MAPPINGS = {
    "builtins.dict",
    *(f"collections.{n}" for n in ("OrderedDict", "defaultdict", "Counter")),
}


def type_name(cls: type) -> str:
    return f"{str(cls.__module__).partition('.')[0]}.{cls.__name__}"


def versions() -> dict[str, str]:
    found = {n: str(getattr(sys.modules.get(n), "__version__", "")) for n in _LIBRARIES}
    return {name: version for name, version in found.items() if version}


def fingerprint(value: object) -> str | None:
    """Hash every part of a value, or return None if any part is not plain data."""
    try:
        return _Hasher().of(value)
    except Exception:
        return None


class _Hasher:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def of(self, value: object) -> str:
        self._add(value)
        return self._hash.hexdigest()

    def _say(self, *parts: object) -> None:
        self._hash.update(repr(parts).encode("utf-8", "backslashreplace"))

    def _add(self, value: Any) -> None:
        name = type_name(type(value))
        package, _, short = name.partition(".")
        self._say(name)
        if name in ATOMS:
            self._say(value)
        elif name in SEQUENCES:
            items = list(value)
            self._chunks(len(items), lambda part: items[part])
        elif name in SETS:  # Their order differs between processes.
            self._say(sorted(_Hasher().of(item) for item in value))
        elif name in MAPPINGS:
            pairs = [_Hasher().of(pair) for pair in value.items()]
            self._say(pairs if short == "OrderedDict" else sorted(pairs))
        elif package in _LIBRARIES:
            getattr(self, f"_{package}")(value, short, sys.modules[package])
        else:
            raise TypeError(name)

    def _chunks(self, length: int, items_in: Any) -> None:
        self._say(length)
        for start in range(0, length, _CHUNK):
            items = items_in(slice(start, start + _CHUNK))
            if ATOMS.issuperset(map(type_name, set(map(type, items)))):
                self._say(items)
            else:
                for item in items:
                    self._add(item)

    def _numpy(self, value: Any, name: str, numpy: Any) -> None:
        if name == "MaskedArray":
            return self._add([numpy.ma.getmaskarray(value), value.compressed()])
        if name not in ("ndarray", "matrix", "recarray") and not isinstance(value, numpy.generic):
            raise TypeError(name)
        array = numpy.asarray(value)
        self._say(str(array.dtype), array.shape)
        if array.dtype.names:
            return self._add([array[field] for field in array.dtype.names])
        if array.dtype.kind in "OT":
            return self._chunks(array.size, lambda part: array.flat[part].tolist())
        if array.dtype.char in "gG":  # The bytes of a long double include padding.
            return self._chunks(array.size, lambda part: list(map(str, array.flat[part])))
        flat = array.reshape(-1) if array.ndim < 2 or array.flags.c_contiguous else array.flat
        for start in range(0, array.size, _CHUNK):
            part = flat[start : start + _CHUNK]
            if array.dtype.kind in "fc":  # NaN and zero each have several spellings.
                part = numpy.where(part != part, numpy.nan, numpy.where(part == 0, 0, part))
            self._hash.update(part.tobytes())
        return None

    def _pandas(self, value: Any, name: str, pandas: Any) -> None:
        if name == "DataFrame":
            self._add([value.columns, value.index])
            for position in range(value.shape[1]):
                self._column(value.iloc[:, position], pandas)
        elif name == "Series":
            self._add([value.name, value.index])
            self._column(value, pandas)
        elif isinstance(value, pandas.Index):
            self._add(list(value.names))
            for level in range(value.nlevels):
                self._column(value.get_level_values(level), pandas)
        elif isinstance(value, pandas.api.extensions.ExtensionArray):
            self._column(pandas.Series(value), pandas)
        else:
            raise TypeError(name)

    def _column(self, column: Any, pandas: Any) -> None:
        array = column.array
        # Text is text, whichever of its types this version of pandas picked.
        is_text = pandas.api.types.infer_dtype(column, skipna=True) == "string"
        self._say("text" if is_text else str(column.dtype))
        if is_text:
            self._chunks(len(array), lambda part: array[part].to_numpy(object, True, None).tolist())
        elif isinstance(array, pandas.Categorical):
            self._add([array.categories, array.ordered, array.codes])
        elif hasattr(array, "asi8"):
            self._add(array.asi8)
        elif isinstance(column.dtype, sys.modules["numpy"].dtype):
            self._add(column.to_numpy())
        else:
            self._chunks(len(array), lambda part: array[part].to_numpy(dtype=object).tolist())

    def _polars(self, value: Any, name: str, polars: Any) -> None:
        if name == "DataFrame":
            return self._add(value.get_columns())
        if name != "Series":
            raise TypeError(name)
        self._say(value.name, str(value.dtype))
        column = value.to_physical() if value.dtype.is_temporal() else value
        return self._chunks(len(column), lambda part: column[part].to_list())

    def _pyarrow(self, value: Any, name: str, pyarrow: Any) -> None:
        if name in ("Table", "RecordBatch"):
            return self._add([value.schema.names, value.columns])
        if not isinstance(value, (pyarrow.Array, pyarrow.ChunkedArray)):
            raise TypeError(name)
        self._say(str(value.type))
        return self._chunks(len(value), lambda part: value[part].to_pylist())

    def _scipy(self, value: Any, name: str, scipy: Any) -> None:
        if not sys.modules["scipy.sparse"].issparse(value):
            raise TypeError(name)
        rows = value.tocsr(copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        self._add([rows.shape, rows.indptr.astype("i8"), rows.indices.astype("i8"), rows.data])


class _CappedFile:
    def __init__(self, file: Any, room: int) -> None:
        self._file, self._room = file, room

    def write(self, data: Any) -> None:
        self._room -= memoryview(data).nbytes
        if self._room < 0:
            raise OverflowError
        self._file.write(data)


def answer(shell: Any, folder: str) -> None:
    """In the fresh kernel: describe each variable, and save those unlike their live fingerprint."""
    place = Path(folder)
    request = json.loads((place / "request.json").read_text(encoding="utf-8"))
    hidden, room, found = shell.user_ns_hidden, request["total"], {}
    for number, (name, value) in enumerate(list(shell.user_ns.items())):
        if not str(name).isidentifier() or name[0] == "_" or hidden.get(name, hidden) is value:
            continue
        live = request["live"].get(name)
        entry = {"type": type_name(type(value)), "print": live and fingerprint(value)}
        found[name] = entry
        if entry["print"] in (None, live):
            continue
        path = place / f"{number}.pickle"
        try:
            with path.open("wb") as file:
                pickle.dump(value, _CappedFile(file, min(room, request["each"])), protocol=5)
        except Exception:
            path.unlink()
        else:
            room -= path.stat().st_size
            entry["file"] = path.name
    reply = {"variables": found, "versions": versions()}
    (place / "reply.json").write_text(json.dumps(reply), encoding="utf-8")
