"""What a model may have worked out in its head from numbers that have a source.

A percentage is worked out as a fraction.
"""

import math
import operator
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import permutations, product

from seshat_jupyter.runtime.numbers.figures import Kind

_FEW = 5
_LONGEST_RUN = 12
_POWER, _PRODUCT, _SUM = 3, 2, 1


def _operation(
    sign: str, compute: Callable[[float, float], float], rank: int
) -> Callable[["Term", "Term | float"], "Term"]:
    def apply(a: "Term", other: "Term | float") -> "Term":
        b = other if isinstance(other, Term) else term(other)
        try:
            value = compute(a.value, b.value)
        except (ArithmeticError, ValueError):
            value = math.nan
        left = a.written if a.rank >= rank and (rank < _POWER or a.value > 0) else f"({a.written})"
        right = b.written if b.rank > rank and b.value >= 0 else f"({b.written})"
        return Term(value, f"{left} {sign} {right}", rank)

    return apply


@dataclass(slots=True)
class Term:
    """A number that writes down the arithmetic that is done with it."""

    value: float
    written: str
    rank: int = _POWER + 1

    __add__ = _operation("+", operator.add, _SUM)
    __sub__ = _operation("−", operator.sub, _SUM)
    __mul__ = _operation("×", operator.mul, _PRODUCT)
    __truediv__ = _operation("/", operator.truediv, _PRODUCT)
    __pow__ = _operation("^", math.pow, _POWER)


def term(value: float) -> Term:
    return Term(value, f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}")


_ONE, _E = term(1), Term(math.e, "e")
# Each is tried only for a sentence that has one of its words.
_FORMULAS: dict[str, Callable[..., Sequence[Term]]] = {
    r"odds|hazard|(?-i:\bOR\b)|\bexp\b|\blog|fold": lambda a: (_E**a, _E**a - 1, term(2) ** a),
    r"odds|(?-i:\bOR\b)": lambda a, b, c, d: (a * d / (b * c),),
    r"rmse|root|variance|\br\b": lambda a: (a**0.5,),
    r"standard e|\bSEM?\b|cram": lambda a, b: (a / b**0.5, (a / b) ** 0.5),
    r"\bCI\b|interval|margin of|±": lambda a, b: (
        b * 1.96,
        *(a + b * z for z in (1.96, -1.96, 2, -2)),
    ),
    r"deviations|\bSDs?\b|sigma|σ|\b[dtz]\b": lambda a, b, c: ((a - b) / c, a / b * c**0.5),
    r"IQR|fence|whisker": lambda a, b: (a + (a - b) * 1.5,),
    r"\\eta|\beta\b|η|share|proportion": lambda a, b: (a / (a + b),),
    r"freedom|\bdf\b": lambda a, b: (a - b - 1, a + b - 2),
    r"NPS|\bnet\b": lambda a, b, c: ((a - b) / (a + b + c) * 100, (a + b - c) * 100),
    r"hourly|daily|weekly|monthly": lambda a: (a / 24, a / 7, a / 12, a / 52, a / 365),
    r"\bF1|harmonic": lambda a, b: (a * b * 2 / (a + b),),
    r"CAGR|compound|annuali": lambda a, b, c: ((a / b) ** (_ONE / c) - 1, a * (b + 1) ** c),
    r"annual|yearly|\bARR\b": lambda a: (a * 12, a * 4, a * term(252) ** 0.5, (a + 1) ** 12 - 1),
    r"in all|total|both|twice|doubl|half|sided|tailed|each": lambda a: (a * 2, a / 2),
    r"varia|explain|R²|R\^?2|squar": lambda a: (a**2, _ONE - a**2),
    r"freedom|\bdf\b|\b[tF]\(|feature|label|\bage|\d[-–]\d": lambda a: (a - 1, a - 2, a + 1),
}


def by_formula(sentence: str, operands: Sequence[Term]) -> Iterator[Term]:
    for words, formula in _FORMULAS.items():
        if re.search(words, sentence, re.IGNORECASE):
            needed = formula.__code__.co_argcount
            for some in permutations(_distinct(operands)[: 24 // needed], needed):
                yield from formula(*some)


def _distinct(operands: Sequence[Term]) -> list[Term]:
    return list({each.value: each for each in operands if each.value}.values())


def in_one_step(operands: Sequence[Term], kind: Kind) -> Iterator[Term]:
    for a in (operands := _distinct(operands)):
        if 0 < a.value < 1 and kind in ("plain", "percent"):
            yield _ONE - a
        if 0 < a.value < 1 and kind in ("plain", "times"):
            yield _ONE + a
        if 1 < a.value < 100 and kind == "percent":
            yield from (_share(term(100) - a), a - 1)
    for a, b in permutations(operands, 2):
        yield from _of_two(a, b, kind)


def across(some: Iterable[Term], others: Sequence[Term], kind: Kind) -> Iterator[Term]:
    for a, b in product(some, others):
        yield from (*_of_two(a, b, kind), *_of_two(b, a, kind))
        if kind == "percent" and 0 < abs(a.value * b.value) < 1:
            yield a * b


def _of_two(a: Term, b: Term, kind: Kind) -> Iterator[Term]:
    are_counts = min(a.value, b.value) > 0 and a.value % 1 == b.value % 1 == 0
    if (1 in (a.value, b.value) and not are_counts) or (kind == "mean" and b.value % 1):
        return
    yield a / b
    if are_counts and kind in ("plain", "percent"):
        yield a / (a + b)
    if kind == "percent":
        yield a / b - 1
        if b.value < a.value <= 100:
            yield from map(_share, (a - b, a + b))
    elif kind == "times":
        if 0 < a.value < b.value:  # Such as seconds over milliseconds.
            yield a * 1000 / b
    elif kind == "plain":
        if a.value > b.value:
            yield from (a - b, a + b, a * b)
        if 0 < b.value < 1 < a.value:
            yield from (a * (_ONE - b), a * (_ONE + b))


def _share(found: Term) -> Term:
    """An output may have its percentages out of a hundred."""
    return found if abs(found.value) <= 1 else replace(found, value=found.value / 100)


def _as(kind: Kind, found: Term) -> Term:
    return _share(found) if kind == "percent" else found


def total(terms: Sequence[Term]) -> Term:
    if len(terms) <= _FEW:
        return sum(terms[1:], terms[0])
    written = f"(the sum of {len(terms)} values from {terms[0].written} on)"
    return Term(sum(each.value for each in terms), written)


def runs(operands: Sequence[Term], kind: Kind) -> Iterator[Term]:
    """Sums of several that stand next to each other."""
    for size in range(3, _FEW + 1) if kind != "mean" else ():
        for start in range(len(operands) - size + 1):
            yield _as(kind, total(operands[start : start + size]))


def summaries(column: Sequence[Term], kind: Kind) -> Iterator[Term]:
    """The total, the mean and the first few of a column, or their shares of it."""
    whole = total(column)
    yield _as(kind, whole / len(column))
    firsts = [total(column[:n]) for n in range(2, min(len(column), _LONGEST_RUN))]
    yield from (_as(kind, each) for each in (whole, *firsts) if kind != "mean")
    yield from (part / whole for part in (*column, *firsts) if kind == "percent")
    if len(column) == 4 and kind != "mean":  # Accuracy and prevalence, in a table of two by two.
        yield from ((column[n] + column[3]) / whole for n in range(3))


def spreads(column: Sequence[Term], kind: Kind, sentence: str) -> Iterator[Term]:
    """Those statistics of a column that the sentence speaks of."""
    for words, name, compute in (
        ("median", "median", statistics.median),
        (r"±|\bSD\b|std|deviation", "standard deviation", statistics.stdev),
        (r"±|\bSD\b|std|deviation", "standard deviation", statistics.pstdev),
    ):
        if re.search(words, sentence, re.IGNORECASE):
            written = f"the {name} of {len(column)} values from {column[0].written} on"
            yield _as(kind, Term(compute([each.value for each in column]), written))


def weighted(columns: Sequence[Sequence[Term]], kind: Kind) -> Iterator[Term]:
    """The mean of groups of unequal size, and the total of prices and quantities."""
    for values, sizes in permutations(columns, 2):
        if len(values) == len(sizes) and all(size.value % 1 == 0 for size in sizes):
            whole = total(list(map(operator.mul, values, sizes)))
            yield from (whole, _as(kind, whole / total(sizes)))


def periods(text: str) -> Iterator[Term]:
    """From the first year or date in a text to the last, with and without the last."""
    if len(years := sorted(set(re.findall(r"(?<![\d.])(?:19|20)\d\d\b(?!\.)", text)))) > 1:
        length = Term(int(years[-1]) - int(years[0]), f"{years[-1]} − {years[0]}", _SUM)
        yield from (length, length + 1)
    with suppress(ValueError):  # There is none, or one is no date.
        first, *_, last = sorted(map(date.fromisoformat, re.findall(r"\d{4}-\d\d-\d\d", text)))
        length = Term((last - first).days, f"the days from {first} to {last}")
        yield from (length, length + 1)
