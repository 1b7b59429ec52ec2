"""The statistics of one column, from its cells as Python objects."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from seshat_jupyter.data.brief import literal, number
from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.static import class_name
from seshat_jupyter.system.attempts import attempt

NUMERIC = ("int", "float", "decimal")
ORDERED = (*NUMERIC, "datetime", "date", "time", "duration", "period")


@dataclass
class Column:
    """What is known of a column.

    Attributes:
        counts: How often each value occurs, or None where cells are no plain values.
        types: How many cells there are of each Python type.
        nans: NaN cells in a library that does not count them as missing.
    """

    word: str
    nulls: int
    counts: Counter[Any] | None = None
    types: Counter[str] = field(default_factory=Counter)
    nans: int = 0
    extremes: tuple[Any, Any] | None = None

    @property
    def present(self) -> int:
        return self.types.total()


def measure(word: str, cells: list[Any]) -> Column:
    classes = Counter(map(type, cells))
    column = Column(word, nulls=classes.pop(type(None), 0))
    for cls, cells_of_class in classes.items():
        column.types[class_name(cls)] += cells_of_class
    if word == "text" and set(column.types) - {"str", "str_"}:
        column.word = "object"
    elif word == "object" and set(column.types) == {"str"}:
        column.word = "text"
    # Hashing or comparing anything else could run the person's code, or a query.
    if all(classify(cls)[0] in ("scalar", "text", "bytes") for cls in classes):
        column.counts = attempt(lambda: Counter(cells), None)
    if (counts := column.counts) is None:
        return column
    del counts[None]
    if word == "float":
        column.nans = sum(counts.pop(value) for value in [v for v in counts if v != v])
    if word in ORDERED and counts:
        column.extremes = attempt(lambda: (min(counts), max(counts)), None)
    return column


def quantiles(counts: Counter[Any], *shares: float) -> list[float]:
    """Return quantiles of the finite values by linear interpolation, or none if there are none."""
    values = sorted(filter(math.isfinite, map(float, counts.elements())))
    results = []
    for share in shares if values else ():
        below, between = divmod(share * (len(values) - 1), 1)
        low = values[int(below)]
        results.append(low + (values[int(below) + 1] - low) * between if between else low)
    return results


def describe(column: Column, values: bool, top: int = 3) -> str:
    """Write a column's type and counts and, with `values`, its range or commonest values."""
    parts = [column.word]
    if column.word == "object" and column.types:
        parts[0] += f" ({', '.join(name for name, _ in column.types.most_common(4))})"
    parts.append(f"{column.nulls:,} null")
    if column.counts:
        parts.append(f"{len(column.counts):,} distinct")
    if values and column.counts:
        parts.append(_content(column, column.counts, top))
    return ", ".join(parts)


def _content(column: Column, counts: Counter[Any], top: int) -> str:
    if column.extremes:
        text = f"{number(column.extremes[0])} to {number(column.extremes[1])}"
        if column.word in NUMERIC and len(counts) > 1 and (median := quantiles(counts, 0.5)):
            total = sum(float(value) * times for value, times in counts.items())
            mean = total / counts.total()
            text += f", mean {number(mean)}, median {number(median[0])}"
        return text
    commonest = counts.most_common(max(top, 6) if len(counts) <= 6 else top)
    if commonest[0][1] == 1:
        return "e.g. " + ", ".join(literal(value, 30) for value, _ in commonest[:top])
    return "top " + ", ".join(f"{literal(value, 30)} ×{times:,}" for value, times in commonest)
