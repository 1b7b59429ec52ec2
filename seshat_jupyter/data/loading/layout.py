"""Rows, what their shapes say, and which of them are a footer."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from seshat_jupyter.data.loading.columns import is_flag, kind_of
from seshat_jupyter.data.loading.numbers import magnitude

_TOTAL = re.compile(
    r"(?i)((grand|sub) ?-?)?(totals?|totale|totaal|totalt|sum|summe|gesamt(summe)?|insgesamt"
    r"|total général|suma|итого|合计|合計):?"
)
_REMARK = re.compile(
    r"(?i)[*#©]|```|_{3,}|={3,}|\(?\d+ (rows?|records?)\b|(sources?|notes?|quelle|stand)\s?:"
    r"|(generated|exported|printed|end of) "
)


class Row(NamedTuple):
    line: int  # As a person counts, from 1.
    record: int  # As pandas counts, from 0: a quoted line break does not start a new one.
    cells: Sequence[Any]
    spread: Sequence[Any] | None = None  # With a merged cell's value in each of its places.
    is_heading: bool = False  # The file itself marks it as a row of names.

    @property
    def positions(self) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if not is_blank(cell)]

    @property
    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if not is_blank(cell)]

    @property
    def starts_with_hash(self) -> bool:
        return str(self.cells[0])[:1] == "#"

    def cell(self, position: int) -> Any:
        return self.cells[position] if position < len(self.cells) else ""


def is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def typed_columns(rows: Sequence[Row]) -> dict[int, str]:
    """Return the kind of each column that holds mostly numbers, dates or booleans."""
    typed = {}
    rows = rows[:20]
    for position in range(max((len(row.cells) for row in rows), default=0)):
        # In a tie the last row decides, since the first may belong to the header.
        cells = (row.cell(position) for row in reversed(rows))
        kinds = Counter(kind_of(cell) for cell in cells if not is_flag(cell))
        del kinds["missing"]
        if kinds and (kind := kinds.most_common(1)[0][0]) != "text":
            typed[position] = kind
    return typed


def row_step(rows: Sequence[Row]) -> int:
    """Return how far apart rows are: 2 where an empty line follows each."""
    return min((b.record - a.record for a, b in pairwise(rows)), default=1)


def is_prose(row: Row, table: Sequence[Row]) -> bool:
    """Whether it was split at the commas of a sentence: a space follows, unlike in the table."""

    def is_spaced(other: Row) -> bool:
        return any(str(cell).startswith(" ") for cell in other.filled[1:])

    return is_spaced(row) and not any(map(is_spaced, table))


def total_labels(cells: Iterable[Any]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())]


def is_total(row: Row) -> bool:
    words = {cell for cell in row.cells if kind_of(cell) == "text" and not is_flag(cell)}
    return len(words) == 1 and bool(total_labels(words))


def label_position(row: Row) -> int:
    """Return where the first words of a footer row stand."""
    words = (position for position, cell in enumerate(row.cells) if kind_of(cell) == "text")
    return next(words, row.positions[0])


def remark_marker(text: str) -> str:
    """Return the start of a text if it marks a remark, as "Source:" does."""
    found = _REMARK.match(text.strip())
    return found[0] if found else ""


def adds_up(total: Row, rows: Sequence[Row]) -> bool:
    for position, cell in enumerate(total.cells):
        for decimal in ".,":
            if value := magnitude(cell, decimal):
                parts = (magnitude(row.cell(position), decimal) or 0 for row in rows)
                if math.isclose(value, sum(parts), rel_tol=0.005):
                    return True
    return False


def is_remark(row: Row, data: Sequence[Row], width: int) -> bool:
    """Whether a row at the end is a line of prose, such as a source, given the rows above it."""
    filled = row.filled
    if not data or kind_of(filled[0]) != "text":
        return False
    marked = bool(remark_marker(filled[0]))
    if len(filled) > 1:
        is_sentence = is_prose(row, data[:-5] or data[:1]) and len(str(filled).split()) > 4
        return (marked or is_sentence) and len(row.cells) < width
    if width == 1:
        return bool(filled[0] == "```")
    position = list(row.cells).index(filled[0])
    if position > 0 and not is_blank(data[0].cell(0)):
        return False
    after_gap = any(b.record > a.record + 1 for a, b in pairwise([*data[-4:], row]))
    words = len(filled[0].split())
    # Where rows leave off their last fields, a short one may be a name with no figures.
    is_usual = words < 4 and any(1 < len(other.cells) < width for other in data)
    is_short = len(row.cells) < width and not is_usual
    is_phrase = words > 1 or filled[0].endswith(":")
    return marked or (is_phrase and (after_gap or is_short or position in typed_columns(data)))
