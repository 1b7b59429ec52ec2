"""Rows with too few fields. Many programs leave off empty last ones; a gap elsewhere is a fault."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.loading.columns import is_flag, kind_of
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.request import LoadError
from seshat_jupyter.data.loading.script import Script

_CHECKED = 2_000
_MODELS = 100
_FIX = (
    "Correct that line (a value that holds the separator or a line break needs quotes), or pass "
    "separator or header_row if the table was misjudged."
)


class RaggedError(LoadError):
    pass


def ragged(row: Row, width: int, fix: str = _FIX) -> RaggedError:
    problem = f"Line {row.line:,} has {count(len(row.cells), 'field')}, but the table has {width}"
    shown = shorten(repr(list(row.cells)), 160)
    return RaggedError(f"{problem}: {shown}. {fix}", f"{problem}. {fix}")


def _shape(cell: str) -> str:
    kind = "missing" if is_flag(cell) else kind_of(cell)
    return "fraction" if kind == "number" and ("." in cell or "," in cell) else kind


class ShortRows:
    def __init__(self) -> None:
        self.count = 0
        self._first: Row | None = None
        self._width = 0
        self._checked = 0

    def add(self, rows: Sequence[Row], width: int) -> None:
        """Take in a batch, and refuse a row whose values stand in the wrong columns."""
        short = [row for row in rows if len(row.cells) < width]
        self.count += len(short)
        self._first, self._width = self._first or short[0], width
        sizes = Counter(min(len(row.cells), width) for row in rows)
        usual = max(sizes, key=lambda size: (sizes[size], size))
        # After an empty line, a narrower table may start.
        apart = {b.record for a, b in pairwise(rows) if b.record > a.record + 1}
        odd = [row for row in short if len(row.cells) < usual or row.record in apart]
        del odd[_CHECKED - self._checked :]
        if not odd:
            return
        self._checked += len(odd)
        models = [row for row in rows if len(row.cells) >= usual and row.record not in apart]
        shapes = [
            {_shape(row.cells[p]) for row in models[:_MODELS]} - {"missing"} for p in range(usual)
        ]
        for row in odd:
            lost = max(usual - len(row.cells), 0)
            for position, shape in enumerate(map(_shape, row.cells[:usual])):
                here, later = shapes[position], shapes[position + lost]
                fits = shape in (*here, "missing") or (shape == "number" and "fraction" in here)
                if here and not fits and (shape == "text" or shape in later):
                    raise ragged(row, width)

    def check_the_end(self, unended_line: int) -> None:
        if self.count == 1 and self._first and self._first.line == unended_line:
            fix = (
                "The file may be cut short there. If it is whole, end that line with a line break."
            )
            raise ragged(self._first, self._width, fix)

    def describe(self, script: Script) -> None:
        if self._first:
            script.note(
                f"{count(self.count, 'row')} with too few fields, from line {self._first.line:,} "
                "on: the last fields are read as missing"
            )
