"""A text that figures may come from, with its numbers ready to be looked up."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from seshat_jupyter.runtime.numbers.notation import (
    NUMERAL,
    PERCENT,
    is_negative,
    parts_of,
    readings,
    scale_at,
)

# An output was computed, a prompt or the context was given, and code is the model's own. The
# listing of the workspace's files is a source only for their sizes.
Role = Literal["output", "given", "code", "listing"]

_NO_NUMBERS = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*)?|\b(?:u?int|float|datetime|timedelta|complex)\d+"
    r"|\b0x[0-9a-f]+|\bIn \[\d+\]|\b(?:line|agent step) \d+|\b(?=[a-f]*\d+[a-f]+\d)[0-9a-f]{10,}\b"
    r"|\bindex=\d+ id=\S+|(?<![\w-])[\w-]{1,200}\.ipynb\b"
)
_DURATION = re.compile(r"\b(\d{1,6}) days?,? (\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
_CHANGE = re.compile(r"\brows [\d,]{1,20} → [\d,]{1,20}")
_AROUND = 45
_MOST_ROWS = 200  # Nobody adds up more in their head.


class Value(NamedTuple):
    value: float
    start: int
    end: int


class Passage:
    """Its text is read only once a figure is looked for. Numbers in `without` are left out."""

    def __init__(self, text: str, role: Role, without: Collection[float] = ()) -> None:
        self.role = role
        self._text = text
        self._without = without

    @cached_property
    def text(self) -> str:
        text = self._text
        for value, start, end in values_in(text, self.role) if self._without else ():
            if abs(value) in self._without:
                text = text[:start] + "?" * (end - start) + text[end:]
        return text

    def __len__(self) -> int:
        return len(self._sorted[0])

    def values(self) -> Iterator[Value]:
        return map(Value, *self._sorted)

    def between(self, low: float, high: float, most: int = 20) -> list[Value]:
        values, starts, ends = self._sorted
        places = range(bisect_left(values, low), bisect_right(values, high))
        return [Value(values[n], starts[n], ends[n]) for n in places[:most]]

    def count_near(self, size: float) -> int:
        values = self._sorted[0]
        return bisect_right(values, size * 2) - bisect_left(values, size / 2)

    def around(self, value: Value) -> str:
        """The part of its line that a value stands in."""
        before = self.text[max(0, value.start - _AROUND - 1) : value.start].rpartition("\n")[2]
        after = self.text[value.end : value.end + _AROUND + 1].partition("\n")[0]
        before = "…" + before.partition(" ")[2] if len(before) > _AROUND else before
        after = after.rpartition(" ")[0] + "…" if len(after) > _AROUND else after
        return " ".join(f"{before}{self.text[value.start : value.end]}{after}".split())

    def columns(self) -> Iterator[list[float]]:
        """Each change, the columns of each table, and each line that is a list or has counts."""
        yield from filter(None, map(row_of, _CHANGE.findall(self.text)))
        lines, rows = self.text.splitlines()[:_MOST_ROWS], []
        for _, some in groupby(lines, lambda line: not NUMERAL.fullmatch(line.strip(" -"))):
            rows += [*map(row_of, some), []]
        # A row's label may have numbers too, so columns are counted from the right.
        blocks = (list(block) for key in (len, bool) for _, block in groupby(rows, key))
        columns = (c for block in blocks for c in zip(*map(reversed, block), strict=False))
        for column in map(list, dict.fromkeys(columns)):
            if len(column) > 1 and column != list(range(len(column))):
                yield column
        if len(cells := [row for row in rows if len(row) == 2]) == 2:
            yield cells[0] + cells[1]
        for line in lines:
            if len(row := row_of(line)) > 2 and (
                "[" in line or all(value % 1 == 0 for value in row)
            ):
                yield row

    @cached_property
    def _sorted(self) -> tuple["array[float]", "array[int]", "array[int]"]:
        found = sorted(values_in(self.text, self.role))
        values, starts, ends = zip(*found, strict=True) if found else ((), (), ())
        return array("d", values), array("L", starts), array("L", ends)


def row_of(line: str) -> list[float]:
    """The first reading of each number that is no part of a name."""
    row: dict[int, float] = {}
    for found in values_in(line, "output"):
        if stands_alone(line, found):
            row.setdefault(found.start, found.value)
    return list(row.values())


def sizes_in(text: str) -> set[float]:
    return {abs(found.value) for found in values_in(text)}


def stands_alone(text: str, value: Value) -> bool:
    """It is no part of a name, as in `q3`, nor of a longer reading, as 35 is of `35%`."""
    in_a_name = re.match(r"[A-Za-z_]", text[value.start - 1 : value.start])
    return not (in_a_name or PERCENT.match(text, value.end) or scale_at(text, value.end)[0] > 1)


def values_in(text: str, role: Role = "given") -> Iterator[Value]:
    for span in _DURATION.finditer(text):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
        minutes += (days * 24 + hours) * 60 + seconds / 60
        yield from (Value(minutes / size, *span.span()) for size in (1, 60, 1440))
    for numeral in NUMERAL.finditer(_NO_NUMBERS.sub(lambda found: "\0" * len(found[0]), text)):
        yield from _values(numeral, role)


def _values(numeral: re.Match[str], role: Role) -> Iterator[Value]:
    text, (start, end), digits = numeral.string, numeral.span(), numeral["digits"]
    negative = is_negative(text, start)
    sign, first = -1 if negative else 1, start - negative
    # Commas group thousands, except in a line of comma-separated values.
    in_a_row = text[start - 1 : start] == "," or re.match(r",\S", text[end : end + 2])
    is_one = not in_a_row and re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", digits)
    parts = () if is_one else (found for part in parts_of(numeral) for found in _values(part, role))
    if " " in digits:  # In an output, that is likelier to be two columns than one number.
        yield from parts
    if version := re.match(r"\d+\.\d+(?=\.\d)", digits):
        yield Value(float(version[0]), start, end)
    # Python writes 4.201 for four and a bit, but a person may mean four thousand.
    found = [(float(digits), 1.0)] if numeral[0].isdecimal() else readings(numeral)
    for value, _ in found if role == "given" else found[:1]:
        yield Value(sign * value, first, end)
        if text[end : end + 2].strip(" \n,0123456789"):
            if percent := PERCENT.match(text, end):
                yield Value(sign * value / 100, first, percent.end())
            elif (scale := scale_at(text, end))[0] > 1:
                yield Value(sign * value * scale[0], first, scale[1])
            elif text.startswith(" per ", end) and (scale := scale_at(text, end + 4))[0] > 1:
                yield Value(sign * value / scale[0], first, scale[1])
    yield from parts
