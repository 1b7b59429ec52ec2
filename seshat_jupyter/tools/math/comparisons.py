"""Correlation and two-sample tests. Every difference is the first sample minus the second."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.tools.math import rank_tests
from seshat_jupyter.tools.math.columns import Floats
from seshat_jupyter.tools.math.libraries import stats
from seshat_jupyter.tools.math.report import Refusal
from seshat_jupyter.tools.math.summaries import Figures, Sample, bounds, t_critical, wilson

_ROUNDING = 1e-14


@dataclass(frozen=True)
class Comparison:
    first: Sample
    second: Sample
    confidence: float
    alternative: str

    def welch(self) -> Figures:
        a, b = self.first, self.second
        if not (a.variance or b.variance):
            raise ToolError("Neither sample varies, so there is nothing to test.")
        spread = a.variance / a.n + b.variance / b.n
        freedom = 1 / sum((s.variance / s.n / spread) ** 2 / (s.n - 1) for s in (a, b))
        figures = self._t_figures(a.mean - b.mean, math.sqrt(spread), freedom)
        return figures | {"Cohen's d": (a.mean - b.mean) / math.sqrt(self._pooled())}

    def student(self) -> Figures:
        a, b = self.first, self.second
        if not (pooled := self._pooled()):
            raise ToolError("Neither sample varies, so there is nothing to test.")
        error = math.sqrt(pooled * (1 / a.n + 1 / b.n))
        figures = self._t_figures(a.mean - b.mean, error, a.n + b.n - 2)
        return figures | {"Cohen's d": (a.mean - b.mean) / math.sqrt(pooled)}

    def paired(self) -> Figures:
        gaps = Sample("", self.first.values - self.second.values)
        # Rounding alone makes 0.3 - 0.2 differ from 0.2 - 0.1.
        largest = max(map(abs, (*self.first.extremes, *self.second.extremes)))
        if math.sqrt(gaps.variance) <= 2 * math.ulp(largest):
            raise ToolError("Every pair differs by the same amount, so there is nothing to test.")
        figures = self._t_figures(gaps.mean, math.sqrt(gaps.variance / gaps.n), gaps.n - 1)
        return figures | {"Cohen's dz": gaps.mean / math.sqrt(gaps.variance)}

    def pearson(self) -> Figures:
        self._require_spread()
        a, b = self.first.values, self.second.values
        with warnings.catch_warnings(action="ignore"):  # Such as for nearly constant values.
            result = stats().pearsonr(a, b)
            low, high = result.confidence_interval(self.confidence)
        r = float(result.statistic)
        figures: Figures = {"r": r} | bounds("", float(low), float(high), self.confidence)
        if 1 - abs(r) > _ROUNDING:
            t = r * math.sqrt((len(a) - 2) / (1 - r * r))
            return figures | {"p-value": self._p(t, len(a) - 2)}
        # Points on a line make t infinite, however few they are. Shuffling them still tells.
        p = rank_tests.chance_of_pairing(a, b) * (2 if self.alternative == "two-sided" else 1)
        p = 1.0 if self.alternative == ("less" if r > 0 else "greater") else min(p, 1.0)
        return figures | {"p-value": p, "p-value method": "exact, over all pairings"}

    def spearman(self) -> Figures:
        self._require_spread()
        return self._ranked("rho", rank_tests.spearman)

    def kendall(self) -> Figures:
        self._require_spread()
        return self._ranked("tau-b", rank_tests.kendall)

    def mann_whitney(self) -> Figures:
        figures = self._ranked("U", rank_tests.mann_whitney)
        share = float(figures["U"] or 0) / self.first.n / self.second.n
        return self._medians() | {"chance that the first is higher (ties half)": share} | figures

    def wilcoxon(self) -> Figures:
        if not (rounded := self._rounded_gaps()).any():
            raise ToolError("No pair differs, so there is nothing to test.")
        median = float(np.median(self.first.values - self.second.values))
        figures: Figures = {"median difference": median}
        return figures | self._ranked("W", rank_tests.wilcoxon, rounded)

    def kolmogorov_smirnov(self) -> Figures:
        return self._medians() | self._ranked("D", rank_tests.kolmogorov_smirnov)

    def fisher(self) -> Figures:
        a, b = self.first, self.second
        if a.ones is None or b.ones is None:
            raise Refusal("fisher_exact compares shares: values must be 0 and 1, or booleans.")
        table = [[a.ones, a.n - a.ones], [b.ones, b.n - b.ones]]
        result = stats().fisher_exact(table, alternative=self.alternative)
        a_low, a_high = wilson(a.ones, a.n, self.confidence)
        b_low, b_high = wilson(b.ones, b.n, self.confidence)
        gap = a.mean - b.mean
        low = gap - math.hypot(a.mean - a_low, b_high - b.mean)
        high = gap + math.hypot(a_high - a.mean, b.mean - b_low)
        figures: Figures = {"share, first": a.mean, "share, second": b.mean, "difference": gap}
        figures |= bounds("", low, high, self.confidence)
        return figures | {"odds ratio": float(result.statistic), "p-value": float(result.pvalue)}

    def _rounded_gaps(self) -> Floats:
        """Keep 14 digits of each pair, or float noise would rank differences that are tied."""
        a, b = self.first.values, self.second.values
        size = np.maximum(abs(a), abs(b)).clip(1e-200, 1e14)
        scale = 10.0 ** (14 - np.ceil(np.log10(size)))
        return np.round((a - b) * scale) / scale

    def _pooled(self) -> float:
        a, b = self.first, self.second
        return ((a.n - 1) * a.variance + (b.n - 1) * b.variance) / (a.n + b.n - 2)

    def _t_figures(self, gap: float, error: float, freedom: float) -> Figures:
        half, t = t_critical(self.confidence, freedom) * error, gap / error
        figures: Figures = {"mean, first": self.first.mean, "mean, second": self.second.mean}
        figures |= {"difference": gap} | bounds("", gap - half, gap + half, self.confidence)
        return figures | {"t": t, "degrees of freedom": freedom, "p-value": self._p(t, freedom)}

    def _p(self, t: float, freedom: float) -> float:
        if self.alternative == "two-sided":
            return 2 * float(stats().t.sf(abs(t), freedom))
        return float(stats().t.sf(t if self.alternative == "greater" else -t, freedom))

    def _medians(self) -> Figures:
        first, second = (sample.percentiles([50])[0] for sample in (self.first, self.second))
        return {"median, first": first, "median, second": second}

    def _require_spread(self) -> None:
        for sample in (self.first, self.second):
            if not sample.variance:
                raise ToolError(f"{sample.name} does not vary, so it has no correlation.")

    def _ranked(
        self, statistic: str, test: Callable[..., rank_tests.Outcome], *samples: Floats
    ) -> Figures:
        with warnings.catch_warnings(action="ignore"):  # Such as a switch to an approximation.
            found = test(*(samples or (self.first.values, self.second.values)), self.alternative)
        method = "exact" if found.exact else "approximate"
        return {
            statistic: float(found.statistic),
            "p-value": float(found.p),
            "p-value method": method,
        }


@dataclass(frozen=True)
class Method:
    title: str
    run: Callable[[Comparison], Figures]
    paired: bool = False


METHODS = {
    "correlation": Method("Pearson correlation", Comparison.pearson, paired=True),
    "spearman": Method("Spearman correlation", Comparison.spearman, paired=True),
    "kendall": Method("Kendall correlation", Comparison.kendall, paired=True),
    "t_test": Method("Welch's t-test", Comparison.welch),
    "student_t_test": Method("Student's t-test (equal variances)", Comparison.student),
    "paired_t_test": Method("Paired t-test", Comparison.paired, paired=True),
    "mann_whitney": Method("Mann-Whitney U test", Comparison.mann_whitney),
    "wilcoxon": Method("Wilcoxon signed-rank test", Comparison.wilcoxon, paired=True),
    "ks_test": Method("Kolmogorov-Smirnov test", Comparison.kolmogorov_smirnov),
    "fisher_exact": Method("Fisher's exact test", Comparison.fisher),
}
