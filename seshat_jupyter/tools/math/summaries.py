"""Statistics of one sample, which holds only finite values."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import NormalDist

import numpy as np

from seshat_jupyter.core.text import listed
from seshat_jupyter.tools.math.columns import Floats
from seshat_jupyter.tools.math.libraries import stats
from seshat_jupyter.tools.math.report import Cell, number

USUAL_PERCENTILES = (25.0, 50.0, 75.0, 90.0, 95.0, 99.0)
_MAX_MODES = 10

Figures = dict[str, Cell]


class Sample:
    def __init__(self, name: str, values: Floats) -> None:
        self.name, self.values, self.n = name, values, len(values)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        return (float(self.values.min()), float(self.values.max())) if self.n else (math.nan,) * 2

    @cached_property
    def mean(self) -> float:
        low, high = self.extremes
        # Rounding must not give a constant column a spread.
        return float(self.values.mean()) if low < high else low

    @cached_property
    def variance(self) -> float:
        if self.n < 2:
            return math.nan
        return float(np.square(self.values - self.mean).sum()) / (self.n - 1)

    @cached_property
    def ones(self) -> int | None:
        """How many values are 1, if all the others are 0."""
        if not set(self.extremes) <= {0, 1}:
            return None
        zeros, ones = (int((self.values == value).sum()) for value in (0, 1))
        return ones if zeros + ones == self.n else None

    def percentiles(self, wanted: Sequence[float]) -> list[float]:
        if not self.n:
            return [math.nan] * len(wanted)
        return list(map(float, np.percentile(self.values, wanted)))


def describe(
    operation: str, sample: Sample, percentiles: Sequence[float], confidence: float
) -> Figures:
    figures: dict[str, Callable[[], Figures]] = {
        "mean": lambda: {"mean": sample.mean},
        "sum": lambda: {"sum": float(sample.values.sum())},
        "median": lambda: {"median": sample.percentiles([50])[0]},
        "variance": lambda: {"variance": sample.variance},
        "std_dev": lambda: {"std_dev": math.sqrt(sample.variance)},
        "range": lambda: _range(sample),
        "percentile": lambda: _percentiles(sample, percentiles or USUAL_PERCENTILES),
        "summary": lambda: _summary(sample, percentiles or USUAL_PERCENTILES[:3]),
        "confidence_interval": lambda: _interval(sample, confidence),
    }
    return {"n": sample.n} | figures[operation]()


def modes(sample: Sample, label: Callable[[int], str] | None) -> Figures:
    """With `label`, the sample holds codes."""
    if not sample.n:
        return {"n": 0, "mode": None, "times": 0}
    values, counts = np.unique(sample.values, return_counts=True)
    times = int(counts.max())
    values = values[counts == times]
    shown = [label(int(value)) if label else number(value) for value in values[:_MAX_MODES]]
    mode = listed(sorted(shown) if label else shown, _MAX_MODES)
    mode += f" and {len(values) - len(shown):,} more" if len(values) > len(shown) else ""
    none = times == 1 and sample.n > 1
    return {"n": sample.n, "mode": "none: no value repeats" if none else mode, "times": times}


def bounds(name: str, low: float, high: float, confidence: float) -> Figures:
    return {
        f"{name}{confidence * 100:g}% CI low": low,
        f"{name}{confidence * 100:g}% CI high": high,
    }


def t_critical(confidence: float, freedom: float) -> float:
    return float(stats().t.isf((1 - confidence) / 2, freedom))


def z_critical(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def wilson(ones: int, n: int, confidence: float) -> tuple[float, float]:
    z = z_critical(confidence)
    centre, half = ones + z * z / 2, z * math.sqrt(ones * (n - ones) / n + z * z / 4)
    low, high = ((centre + sign * half) / (n + z * z) for sign in (-1, 1))
    return low if ones else 0.0, high if ones < n else 1.0


def _range(sample: Sample) -> Figures:
    low, high = sample.extremes
    return {"min": low, "max": high, "range": high - low}


def _percentiles(sample: Sample, wanted: Sequence[float]) -> Figures:
    return {f"p{p:.10g}": v for p, v in zip(wanted, sample.percentiles(wanted), strict=True)}


def _summary(sample: Sample, wanted: Sequence[float]) -> Figures:
    low, high = sample.extremes
    spread: Figures = {"mean": sample.mean, "std_dev": math.sqrt(sample.variance), "min": low}
    return spread | _percentiles(sample, wanted) | {"max": high}


def _interval(sample: Sample, confidence: float) -> Figures:
    error = half = math.nan
    if sample.n > 1:
        error = math.sqrt(sample.variance / sample.n)
        half = t_critical(confidence, sample.n - 1) * error
    figures: Figures = {"mean": sample.mean, "standard error": error}
    figures |= bounds("", sample.mean - half, sample.mean + half, confidence)
    if sample.ones is not None:
        figures |= bounds("Wilson ", *wilson(sample.ones, sample.n, confidence), confidence)
    return figures
