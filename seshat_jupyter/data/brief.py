"""A value in a few words, at a cost that does not depend on its size."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.connections import dialect_of, driver_of, title_of
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.kinds import Kind, classify, dtype_word, kind_of, library_of
from seshat_jupyter.data.static import (
    builtin_base,
    class_name,
    instance_attributes,
    is_a,
    stored_items,
    stored_length,
)
from seshat_jupyter.system.attempts import attempt

_LIBRARY_NAMES = {
    "dask": "Dask",
    "dask_expr": "Dask",
    "duckdb": "DuckDB",
    "ibis": "Ibis",
    "pyspark": "Spark",
    "builtins": "",
    "main__": "",
}
_CLASS_NAMES = {"DuckDBPyRelation": "relation", "DuckDBPyConnection": "connection"}
_MAX_SHOWN_INT_BITS = 256
_TEXT_LIKE = ("pathlib", "uuid")


class Lens(NamedTuple):
    """A disclosure, applied to one variable."""

    variable: str
    disclosure: Disclosure

    @classmethod
    def on(cls, reference: str, disclosure: Disclosure) -> "Lens":
        return cls(re.split(r"[.\[]", reference, maxsplit=1)[0].strip(), disclosure)

    @property
    def values(self) -> bool:
        return self.disclosure.values

    def label(self, label: object) -> str | None:
        """Write a label so that it can be typed back, or return None if it is withheld."""
        if not attempt(lambda: self.disclosure.shows_label(self.variable, label), False):
            return None
        if is_a(label, str) and len(text := str.__str__(label)) <= 80 and text.isidentifier():
            return text
        return literal(label, 80)


def engine_name(value: object) -> str:
    library = library_of(value)
    return _LIBRARY_NAMES.get(library, library)


def type_name(value: object) -> str:
    if driver := driver_of(value):
        dialect = title_of(attempt(lambda: dialect_of(value), driver))
        through = {"sqlalchemy": "SQLAlchemy ", "ibis": "Ibis "}.get(driver, "")
        if driver != "pyspark":
            return f"{through}connection to {dialect}" if through else f"{dialect} connection"
    name = class_name(type(value))
    library = engine_name(value)
    name = _CLASS_NAMES.get(name, name)
    return name if library in ("", name) else f"{shorten(library, 30)} {name}"


def shape_of(value: Any, kind: Kind) -> str:
    """Return a value's size and element type, which every disclosure allows."""
    match kind:
        case "frame":
            rows, columns = value.shape
            return f"{count(rows, 'row')} × {count(columns, 'column')}"
        case "series" | "index":
            dtype = value.type if library_of(value) == "pyarrow" else value.dtype
            return f"{count(len(value), 'value')}, {dtype_word(dtype)}"
        case "array" | "sparse":
            dtype = value.dtype
            word = dtype.name if dtype.kind in "biufc" else dtype_word(dtype)
            return f"shape {value.shape}, {word}"
        case "mapping" | "collection":
            return count(stored_length(value), "item")
        case "text" | "bytes":
            return count(stored_length(value), "character" if kind == "text" else "byte")
        case "figure":
            return f"{len(value.axes):,} axes"
        case "estimator":
            return "fitted" if is_fitted(value) else "not fitted"
    return {"lazy": "lazy", "iterator": "an iterator (reading uses it up)"}.get(kind, "")


def learned_attributes(estimator: object) -> dict[str, Any]:
    stored = instance_attributes(estimator)
    return {name: item for name, item in stored.items() if name[-1:] == "_" and name[0] != "_"}


def is_fitted(estimator: Any) -> bool:
    if hasattr(type(estimator), "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    return bool(learned_attributes(estimator))


def outline(value: object) -> str:
    """Return a value's type and shape, and none of its content."""
    kind, _ = classify(type(value))
    if kind == "class":
        return "class"
    shape = attempt(lambda: shape_of(value, kind), "")
    return f"{type_name(value)}, {shorten(shape, 100)}" if shape else type_name(value)


def number(value: Any) -> str:
    """Write a statistic. Whole numbers stay exact, since they are often ids or years."""
    if is_a(value, float) and math.isfinite(value):
        return (
            f"{value:.2f}".rstrip("0").rstrip(".") if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
        )
    return literal(value)


def literal(value: Any, limit: int = 40, depth: int = 2) -> str:
    """Write a value on one line of about `limit` characters. Only scalars write themselves."""
    kind = kind_of(value)
    text = None
    if kind in ("text", "bytes"):
        start = builtin_base(value).__getitem__(value, slice(limit))
        text = repr(start) + ("…" if stored_length(value) > limit else "")
    elif kind == "scalar":
        text = attempt(lambda: shorten(_scalar(value), max(limit, 40)), None)
    elif kind in ("mapping", "collection") and depth:
        text = attempt(lambda: _container(value, limit, depth), None)
    return text or f"<{outline(value)}>"


def _scalar(value: Any) -> str:
    if is_a(value, int) and int.bit_length(value) > _MAX_SHOWN_INT_BITS:
        return f"<int of {int.bit_length(value):,} bits>"
    return str.__str__(str(value)).removesuffix(" 00:00:00")


def _container(value: Any, limit: int, depth: int) -> str:
    base = builtin_base(value)
    if base is range:
        return shorten(repr(value), 80)
    items = stored_items(value, limit // 3 + 1)
    if base is dict:
        parts = (f"{literal(k, limit, 1)}: {literal(v, limit, depth - 1)}" for k, v in items)
    else:
        parts = (literal(item, limit, depth - 1) for item in items)
    shown = take(parts, limit)
    if len(shown) < stored_length(value):
        shown.append("…")
    brackets = {dict: "{}", set: "{}", frozenset: "{}", tuple: "()"}.get(base, "[]")
    comma = "," if base is tuple and len(items) == 1 else ""
    return brackets[0] + ", ".join(shown) + comma + brackets[1]


def take(parts: Iterable[str], room: int, gap: int = 2) -> list[str]:
    """Return the first parts that fit in `room` characters, with `gap` characters after each."""
    taken = []
    for part in parts:
        room -= len(part) + gap
        if room < 0:
            break
        taken.append(part)
    return taken


def listing(parts: Iterable[str], total: int, room: int) -> str:
    """Join as many of `total` parts as fit, and count the rest."""
    shown = take(parts, room + 2)
    if len(shown) < total:
        shown = take(shown, room - len(f"… {total:,} more"))
        shown.append(f"… {total - len(shown):,} more")
    return ", ".join(shown)


def withheld(columns: int) -> str:
    names = "a withheld name" if columns == 1 else "withheld names"
    return f"{count(columns, 'column')} with {names}"


def brief(value: Any, lens: Lens) -> str:
    """Return a value's outline, or a number or date itself where that may be shown."""
    kind = kind_of(value)
    if kind == "series" and (name := attempt(lambda: _series_name(value, lens), None)):
        return f"{outline(value)}, named {name}"
    is_shown = kind == "scalar" and library_of(value) not in _TEXT_LIKE and lens.values
    if not is_shown or lens.disclosure.is_secret(lens.variable, [value]):
        return outline(value)
    return "None" if value is None else f"{type_name(value)} = {literal(value, 120)}"


def _series_name(series: Any, lens: Lens) -> str | None:
    name = getattr(series, "name", None)
    return None if name is None or (type(name) is str and not name) else lens.label(name)
