"""Which values a figure may have been rounded or miscopied from."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seshat_jupyter.runtime.numbers.arithmetic import Term
from seshat_jupyter.runtime.numbers.figures import Figure, Hedge
from seshat_jupyter.runtime.numbers.notation import Reading

_SLACK = 1e-9  # Floating point puts an exact half on either side.
_LOOSEST_ABOUT = 0.15


class Span(NamedTuple):
    low: float
    stated: float
    high: float

    def chance_among(self, rivals: int) -> float:
        """The odds that one fits by luck, of so many from half to twice what is stated."""
        return rivals * math.log(self.high / self.low, 4) if self.low > 0 else rivals


class Results:
    """Calculations that a figure may be the result of, by size."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._terms: dict[float, Term] = {}
        for each in terms:
            if each.value and math.isfinite(each.value):
                self._terms.setdefault(float(f"{abs(each.value):.10g}"), each)
        self._sizes = sorted(self._terms)

    def fit(self, figure: Figure) -> tuple[Term | None, float]:
        """One that fits, and how many would by luck alone."""
        sizes, found, chance = self._sizes, None, 0.0
        for span in spans(figure, [0.01] if figure.kind == "percent" else figure.factors):
            fitting = sizes[bisect_left(sizes, span.low) : bisect_right(sizes, span.high)]
            rivals = bisect_right(sizes, span.stated * 2) - bisect_left(sizes, span.stated / 2)
            chance += span.chance_among(max(0, rivals - bool(fitting)))
            if fitting and span.stated and not found:
                found = self._terms[fitting[len(fitting) // 2]]
        return found, chance


def spans(figure: Figure, factors: Iterable[float]) -> Iterator[Span]:
    """Yield the least, the stated and the greatest size, in each unit that an output may have."""
    for reading in figure.readings:
        low, high = _span(reading, figure.hedge)
        for factor in dict.fromkeys(factors):
            least, most = low * factor * (1 - _SLACK), high * factor * (1 + _SLACK)
            yield Span(least, reading.value * factor, most)


def _span(reading: Reading, hedge: Hedge) -> tuple[float, float]:
    value, step = reading
    if not value or not step:
        return 0, step / 2
    written = str(round(value / step))
    digits = written.rstrip("0")
    zeros = len(written) - len(digits) if step >= 1 else 0
    coarse = step * 10**zeros
    if not hedge:
        # 1,200 is taken for a rounded 1,234, but 120 is not for 124.
        half = (max(step, min(coarse, value / 10)) if zeros > 1 else step) / 2
        return value - half, value + half
    if len(digits) == 2 and digits.endswith("5"):
        coarse *= 5
    half = max(step / 2, min(coarse / 2, value * _LOOSEST_ABOUT))
    if hedge == "above":
        return value - step / 2, value + coarse
    if hedge == "below":
        return max(value - coarse, value / 2), value + step / 2
    return value - half, value + half


def is_exact(value: float, stated: float) -> bool:
    return math.isclose(abs(value), stated, rel_tol=_SLACK)


def is_a_slip(figure: Figure, value: float) -> bool:
    """The figure would be this value, but for one wrong digit or two that changed places."""
    stated, step = figure.readings[0]
    size = abs(value) * (100 if figure.kind == "percent" and abs(value) <= 1 else 1)
    ours, its = f"{stated / step:.0f}", f"{size / step:.0f}"
    one_is_wrong = len(ours) == len(its) > 2 and sum(map(str.__ne__, ours, its)) == 1
    return one_is_wrong or sorted(ours) == sorted(its)
