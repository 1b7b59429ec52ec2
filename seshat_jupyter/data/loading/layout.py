"""Finds the header among title rows, and the footer below the data."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from seshat_jupyter.data.loading.columns import kind_of
from seshat_jupyter.data.loading.numbers import magnitude

_TOTAL = re.compile(
    r"(?i)((grand|sub) ?-?)?(totals?|totale|totaal|totalt|sum|summe|gesamt(summe)?|insgesamt"
    r"|total général|suma|итого|合计|合計):?"
)
_REMARK = re.compile(
    r"(?i)[*#©]|```|\(?\d+ (rows?|records?)\b|(sources?|notes?|quelle|stand)\s?:"
    r"|(generated|exported|printed|end of) "
)
_UNIT = re.compile(r"[(\[].*[)\]]|:?-{2,}:?")


class Row(NamedTuple):
    line: int  # As a person counts, from 1.
    record: int  # As pandas counts, from 0: a quoted line break does not start a new one.
    cells: Sequence[Any]

    @property
    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if not is_blank(cell)]

    def cell(self, position: int) -> Any:
        return self.cells[position] if position < len(self.cells) else ""


def is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _typed_columns(rows: Sequence[Row]) -> dict[int, str]:
    """Return the kind of each column that holds mostly numbers, dates or booleans."""
    typed = {}
    for position in range(max((len(row.cells) for row in rows), default=0)):
        kinds = Counter(kind_of(row.cell(position)) for row in rows[:20])
        del kinds["missing"]
        if kinds and (kind := kinds.most_common(1)[0][0]) != "text":
            typed[position] = kind
    return typed


def _labels_typed_columns(rows: Sequence[Row]) -> bool:
    """Whether the first row has words above all of the numbers and dates below it."""
    typed = _typed_columns(rows[1:])
    return bool(typed) and all(kind_of(rows[0].cell(position)) == "text" for position in typed)


def find_start(rows: Sequence[Row]) -> tuple[int, bool]:
    """Return where the table starts among rows that are not blank, and whether with a header."""
    sizes = [len(row.filled) for row in rows]
    common = Counter(sizes)
    usual = max(common, key=lambda size: (size * common[size], size))
    # Above an index, a header has an empty first cell.
    wide = (
        size + (is_blank(row.cells[0]) and usual == 2) > usual / 2
        for size, row in zip(sizes, rows, strict=True)
    )
    start = list(wide).index(True)
    for index in range(start + 1, min(len(rows), start + 30)):
        above, row = rows[start:index], rows[index]
        if sizes[index] >= usual and _is_preamble(above, row):
            is_words = all(kind_of(cell) == "text" for cell in row.filled)
            if is_words and _labels_typed_columns(rows[index:]):
                start = index
                break
    if _is_header(rows[start], rows[start + 1 :]):
        return start, True
    # With no header, a sparse first row is data unless it is a lone title.
    while start and (sizes[start - 1] > 1 or kind_of(rows[start - 1].filled[0]) != "text"):
        start -= 1
    return start, False


def _is_preamble(above: Sequence[Row], header: Row) -> bool:
    size = len(header.filled)
    if all(re.search(r"^#|:\s*$", str(row.filled[0])) for row in above):
        return True
    after_gap = header.record > above[-1].record + 1
    if len(above) == 1:
        # Group names span columns, so they leave gaps or repeat.
        is_groups = len(set(above[0].filled)) < size and len(set(header.filled)) == size
        return after_gap or (is_groups and not any(map(_UNIT.fullmatch, map(str, header.filled))))
    return after_gap and all(len(row.filled) < size for row in above)


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    typed = _typed_columns(below)
    kinds = {position: kind_of(row.cell(position)) for position in typed}
    if set(kinds.values()) == {"missing"} and not any(is_blank(row.cell(p)) for p in typed):
        return False
    if not any(kind == typed[position] for position, kind in kinds.items()):
        return bool(below) or any(kind_of(cell) == "text" for cell in row.filled)
    if any(kind not in (typed[position], "missing") for position, kind in kinds.items()):
        return True
    # Years or a count can name columns, unless the next row looks the same.
    return _is_series(row, list(typed)) and not _is_series(below[0], list(typed))


def _is_series(row: Row, positions: list[int]) -> bool:
    texts = [str(row.cell(position)).strip() for position in positions]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 5]
    if not numbers or len(numbers) < len([text for text in texts if text]):
        return False
    if all(1800 <= number <= 2100 for number in numbers):
        return len(set(numbers)) == len(numbers)
    is_count = all(b - a == 1 for a, b in pairwise(numbers))
    has_corner = kind_of(row.cell(0)) != "number"
    return is_count and len(numbers) > 2 and (numbers[0] == 0 or (numbers[0] == 1 and has_corner))


def is_units_row(rows: Sequence[Row]) -> bool:
    """Whether the first row below a header holds units, or a rule of dashes, and no data."""
    row = rows[0]
    if any(kind_of(cell) not in ("text", "missing") for cell in row.cells):
        return False
    typed = _typed_columns(rows[1:])
    marked = [bool(_UNIT.fullmatch(cell.strip())) for cell in row.filled]
    if all(marked) and (typed or "--" in row.filled[0]):
        return True
    words = {position for position, cell in enumerate(row.cells) if kind_of(cell) == "text"}
    has_figures = any(re.search(r"\b\d", cell) for cell in row.cells)
    is_table = len(rows) > 2 and len(row.cells) > 1
    return bool(words) and words <= typed.keys() and is_table and not has_figures


def total_labels(cells: Iterable[Any]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())]


def has_total_label(cells: Sequence[Any]) -> bool:
    return bool(total_labels(cells))


def is_total(row: Row) -> bool:
    words = [cell for cell in row.cells if kind_of(cell) == "text"]
    return len(words) == 1 and has_total_label(words)


def label_position(row: Row) -> int:
    """Return where the first words of a footer row stand."""
    return next(position for position, cell in enumerate(row.cells) if kind_of(cell) == "text")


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
        return marked and len(row.cells) < width
    if width == 1:
        return bool(filled[0] == "```")
    position = list(row.cells).index(filled[0])
    if position > 0 and not is_blank(data[0].cell(0)):
        return False
    after_gap = any(b.record > a.record + 1 for a, b in pairwise([*data[-4:], row]))
    stands_out = after_gap or len(row.cells) < width or position in _typed_columns(data)
    return marked or (stands_out and " " in filled[0].strip())
