"""Signs, in the tables themselves, that a label is a value."""

import re
from collections.abc import Sequence
from typing import Any

from seshat_jupyter.data.kinds import library_of
from seshat_jupyter.data.tables import BULKY, spread, table_of

_MAX_COLUMNS = 200
_MAX_CELLS = 200_000
_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
_DATE_OR_ADDRESS = re.compile(r"\w@\w|^\d+[-/ ]\d+[-/ ]\d")


def tidied(text: str) -> str:
    """`New York` is still a value after it was tidied to `new_york`."""
    return " ".join(re.findall(r"[^\W_]+", text[:200].lower()))


def looks_like_data(label: str) -> bool:
    return bool(_NUMBER.fullmatch(label) or _DATE_OR_ADDRESS.search(label[:200]))


def misread(frame: Any) -> list[str]:
    """Return the labels that may be a first row of data, which was taken for the header."""
    table = table_of(frame).head(50)
    labels = [label if type(label) is str else "" for label in table.labels]
    has_years = len(set(filter(_YEAR.fullmatch, labels))) > 1
    headings, is_data = set(), False
    for position, label in enumerate(labels[:_MAX_COLUMNS]):
        cells = _texts(table.cells(position)) if table.word(position) not in BULKY else set()
        if has_years and _YEAR.fullmatch(label) and not all(map(_YEAR.fullmatch, cells)):
            continue
        is_code = len(re.findall(r"\d", label)) > 2 and _shape(label) in map(_shape, cells)
        others = cells - {label}
        if others and all(map(_NUMBER.fullmatch, others)) and not looks_like_data(label):
            if label in cells:
                return []  # Files were joined, and their header is among the rows.
            headings.add(label)  # A word above numbers.
        elif looks_like_data(label) or is_code or label in cells:
            is_data = True
    return [label for label in labels if is_data and label not in headings]


def dummies(frame: Any) -> set[str]:
    """Return the labels such as `city_Paris`, above nothing but flags."""
    table = table_of(frame).head(50)
    return {
        label
        for position, label in enumerate(table.labels)
        if type(label) is str and re.match(r"(?!is_|has_)\w+_", label)
        if table.word(position) in ("bool", "int", "float") and set(table.cells(position)) <= {0, 1}
    }


def sampled_values(frames: Sequence[Any]) -> set[str]:
    """Return some of the frames' cells and row labels, tidied."""
    found: set[str] = set()
    for frame in frames:
        table = table_of(frame)
        positions = range(min(len(table.labels), _MAX_COLUMNS))
        rows = min(5_000, _MAX_CELLS // len(frames) // max(len(positions), 1))
        sample = table.select(spread(table.rows, rows))
        for position in positions:
            if table.word(position) not in (*BULKY, "float"):
                found |= _texts(sample.cells(position))
        # An unnamed index often holds column names, as after `df.corr()`.
        if library_of(frame) == "pandas" and frame.index.name is not None:
            found |= _texts(sample.native.index.tolist())
    return set(map(tidied, found))


def transposed(frame: Any, frames: Sequence[Any]) -> set[str]:
    """Return the row labels of the other frames that this one could be the transpose of."""
    others = (other for other in frames if other is not frame and library_of(other) == "pandas")
    wide = (other for other in others if len(other.columns) >= len(frame))
    return {label for other in wide for label in _texts(other.index[:5_000].tolist())}


def holds_value(label: str, values: set[str]) -> bool:
    words = tidied(label).split()
    endings = (" ".join(words[start:]) for start in range(1, len(words)))
    return " ".join(words) in values or any(len(end) > 2 and end in values for end in endings)


def _texts(cells: list[Any]) -> set[str]:
    return {str(cell) for cell in cells if type(cell) in (str, int, float)}


def _shape(text: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", text[:200]))
