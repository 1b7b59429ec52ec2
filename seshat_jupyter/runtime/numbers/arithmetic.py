"""Figures that a model worked out in its head, in one step, from numbers that have a source.

With enough operands, some sum fits any figure. So each fit comes with the odds of a coincidence.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, permutations
from typing import NamedTuple

from seshat_jupyter.runtime.numbers.figures import Figure, Kind
from seshat_jupyter.runtime.numbers.notation import NUMERAL
from seshat_jupyter.runtime.numbers.passage import stands_alone, values_in
from seshat_jupyter.runtime.numbers.rounding import spans

_LONGEST_RUN = 5
_CHANGE = re.compile(r"\brows [\d,]{1,20} → [\d,]{1,20}")


class Term(NamedTuple):
    value: float
    written: str


class Fit(NamedTuple):
    """`written` is "" if nothing fits."""

    chance: float
    written: str


def term(value: float) -> Term:
    return Term(value, f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}")


class Results:
    """Candidates for a figure, by size."""

    def __init__(self, terms: Iterable[Term], least_chance: float = 0.0) -> None:
        self.least_chance = least_chance
        distinct: dict[float, str] = {}
        for value, written in terms:
            if value and math.isfinite(value):
                distinct.setdefault(float(f"{abs(value):.10g}"), written)
        self._sizes, self._written = sorted(distinct), distinct

    def fit(self, figure: Figure) -> Fit:
        sizes, written, chance = self._sizes, "", 0.0
        for span in spans(figure, [1] if figure.kind == "percent" else figure.factors):
            fitting = sizes[bisect_left(sizes, span.low) : bisect_right(sizes, span.high)]
            rivals = bisect_right(sizes, span.stated * 2) - bisect_left(sizes, span.stated / 2)
            chance += span.chance_among(max(0, rivals - bool(fitting)))
            if fitting and span.stated and not written:
                written = self._written[fitting[len(fitting) // 2]]
        return Fit(chance, written)


def combined(operands: Sequence[Term], kind: Kind) -> Iterator[Term]:
    """Percentages come out of a hundred."""
    operands = [each for each in {o.value: o for o in operands}.values() if each.value]
    for a in operands:
        yield from _alone(a, kind)
    for a, b in permutations(operands, 2):
        quotient = Term(a.value / b.value, f"{a.written} / {b.written}")
        if kind == "percent":
            yield from _percentages(a, b, quotient)
            continue
        if kind == "plain":
            yield from _amounts(a, b)
        elif 0 < quotient.value < 1:  # Such as seconds over milliseconds.
            yield Term(quotient.value * 1e3, f"1,000 × {quotient.written}")
        if kind == "times" or 1 not in (a.value, b.value):
            yield quotient


def _alone(a: Term, kind: Kind) -> Iterator[Term]:
    scale = 100 if kind == "percent" else 1
    if kind != "times" and 0 < a.value < 1:
        yield Term((1 - a.value) * scale, f"1 − {a.written}")
    if kind == "plain":
        yield Term(2 * a.value, f"2 × {a.written}")
    if kind != "times" and abs(a.value) < 1:
        yield Term(a.value**2 * scale, f"({a.written})²")
    if kind != "percent" and 0 < a.value < 1:
        yield Term(1 + a.value, f"1 + {a.written}")
    if kind == "percent" and 1 < a.value < 100:
        yield Term(100 - a.value, f"100 − {a.written}")
        yield Term((a.value - 1) * 100, f"{a.written} − 1")


def _sum_and_difference(a: Term, b: Term) -> Iterator[Term]:
    if a.value > b.value:
        second = f"({b.written})" if b.value < 0 else b.written
        yield Term(a.value - b.value, f"{a.written} − {second}")
        yield Term(a.value + b.value, f"{a.written} + {second}")


def _amounts(a: Term, b: Term) -> Iterator[Term]:
    yield from _sum_and_difference(a, b)
    if a.value > 0 and b.value > 0 and 1 not in (a.value, b.value):
        yield Term(a.value * b.value, f"{a.written} × {b.written}")
        yield Term(a.value / (a.value + b.value), f"{a.written} / ({a.written} + {b.written})")
    if 0 < b.value < 1 < a.value:
        yield Term(a.value * (1 - b.value), f"{a.written} × (1 − {b.written})")
        yield Term(a.value * (1 + b.value), f"{a.written} × (1 + {b.written})")


def _percentages(a: Term, b: Term, quotient: Term) -> Iterator[Term]:
    larger = max(abs(a.value), abs(b.value))
    for value, written in _sum_and_difference(a, b) if larger <= 100 else ():
        yield Term(value * 100 if larger <= 1 else value, written)
    yield Term(quotient.value * 100, quotient.written)
    yield Term((quotient.value - 1) * 100, f"{quotient.written} − 1")
    if a.value > 0 and b.value > 0:
        share = a.value / (a.value + b.value)
        yield Term(share * 100, f"{a.written} / ({a.written} + {b.written})")


def runs(operands: Sequence[Term], kind: Kind) -> Iterator[Term]:
    """Sums of several that stand next to each other."""
    for start in range(len(operands)):
        for end in range(start + 3, min(start + _LONGEST_RUN, len(operands)) + 1):
            values, written = zip(*operands[start:end], strict=True)
            yield _as(kind, Term(sum(values), " + ".join(written)))


def _as(kind: Kind, summed: Term) -> Term:
    """Fractions add up to a fraction."""
    is_fraction = kind == "percent" and abs(summed.value) <= 1
    return Term(summed.value * 100, summed.written) if is_fraction else summed


def columns_in(text: str) -> Iterator[list[float]]:
    """The columns of each table in an output, each line that is a list, and each change."""
    yield from filter(None, map(_row, _CHANGE.findall(text)))
    rows = []
    for _, lines in groupby(text.splitlines(), _is_a_lone_number):
        rows += [*map(_row, lines), []]
    yield from (row for row in rows if len(row) > 2)
    # A row's label may have numbers too, so columns are counted from the right.
    blocks = (list(block) for key in (len, bool) for _, block in groupby(rows, key))
    columns = (c for block in blocks for c in zip(*map(reversed, block), strict=False))
    for column in map(list, dict.fromkeys(columns)):
        if len(column) > 1 and column != list(range(len(column))):
            yield column


def _is_a_lone_number(line: str) -> bool:
    return bool(NUMERAL.fullmatch(line.strip(" -")))


def _row(line: str) -> list[float]:
    """The first reading of each number that is no part of a name."""
    row: dict[int, float] = {}
    for found in values_in(line, "output"):
        if stands_alone(line, found):
            row.setdefault(found.start, found.value)
    return list(row.values())


def total(column: Sequence[float]) -> Term:
    if len(column) <= _LONGEST_RUN:
        return Term(sum(column), f"({' + '.join(term(value).written for value in column)})")
    return Term(sum(column), f"(the sum of {len(column)} values from {term(column[0]).written} on)")


def summaries(column: Sequence[float], kind: Kind) -> Iterator[Term]:
    """The total, the mean and the first few of a column, or their shares of it."""
    whole = total(column)
    firsts = [total(column[:n]) for n in range(2, min(len(column), _LONGEST_RUN + 1))]
    mean = Term(whole.value / len(column), f"{whole.written} / {len(column)}")
    yield from (_as(kind, each) for each in (whole, *firsts, mean))
    if kind == "percent" and whole.value:
        for part in (*map(term, column), *firsts):
            yield Term(100 * part.value / whole.value, f"{part.written} / {whole.written}")
