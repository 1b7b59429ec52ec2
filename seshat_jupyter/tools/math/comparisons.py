"""Correlation and two-sample tests. Every difference is the first sample minus the second."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.tools.math.report import Refusal
from seshat_jupyter.tools.math.student import critical, upper_tail
from seshat_jupyter.tools.math.summaries import Figures, Sample, bounds, wilson, z_critical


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
        gaps = Sample("", self.first.vector.minus(self.second.vector))
        # Rounding alone makes 0.3 - 0.2 differ from 0.2 - 0.1.
        largest = max(map(abs, (*self.first.extremes, *self.second.extremes)))
        if math.sqrt(gaps.variance) <= 2 * math.ulp(largest):
            raise ToolError("Every pair differs by the same amount, so there is nothing to test.")
        figures = self._t_figures(gaps.mean, math.sqrt(gaps.variance / gaps.n), gaps.n - 1)
        return figures | {"Cohen's dz": gaps.mean / math.sqrt(gaps.variance)}

    def pearson(self) -> Figures:
        self._require_spread()
        a, b, n = self.first, self.second, self.first.n
        covariance = a.vector.minus(a.mean).dot(b.vector.minus(b.mean)) / (n - 1)
        r = max(-1.0, min(1.0, covariance / math.sqrt(a.variance) / math.sqrt(b.variance)))
        low, high = (r, r) if n > 3 else (-1.0, 1.0)
        t = math.copysign(math.inf, r)
        if abs(r) < 1:
            t = r * math.sqrt((n - 2) / (1 - r * r))
            half = z_critical(self.confidence) / math.sqrt(n - 3) if n > 3 else math.inf
            low, high = math.tanh(math.atanh(r) - half), math.tanh(math.atanh(r) + half)
        interval = bounds("", low, high, self.confidence)
        return {"r": r} | interval | {"p-value": self._p(t, n - 2) if n > 2 else 1.0}

    def spearman(self) -> Figures:
        self._require_spread()
        return self._by_scipy("spearmanr", "rho")

    def kendall(self) -> Figures:
        self._require_spread()
        return self._by_scipy("kendalltau", "tau-b")

    def mann_whitney(self) -> Figures:
        figures = self._by_scipy("mannwhitneyu", "U")
        share = float(figures["U"] or 0) / self.first.n / self.second.n
        return self._medians() | {"chance that the first is higher (ties half)": share} | figures

    def wilcoxon(self) -> Figures:
        gaps = Sample("", self.first.vector.minus(self.second.vector))
        if gaps.extremes == (0, 0):
            raise ToolError("No pair differs, so there is nothing to test.")
        test = _scipy().wilcoxon
        with warnings.catch_warnings(action="ignore"):
            result = test(self._rounded_gaps(), alternative=self.alternative)
        figures: Figures = {"median difference": gaps.percentiles([50])[0]}
        return figures | {"W": float(result.statistic), "p-value": float(result.pvalue)}

    def kolmogorov_smirnov(self) -> Figures:
        return self._medians() | self._by_scipy("ks_2samp", "D")

    def fisher(self) -> Figures:
        a, b = self.first, self.second
        if a.ones is None or b.ones is None:
            raise Refusal("fisher_exact compares shares: values must be 0 and 1, or booleans.")
        table = [[a.ones, a.n - a.ones], [b.ones, b.n - b.ones]]
        result = _scipy().fisher_exact(table, alternative=self.alternative)
        a_low, a_high = wilson(a.ones, a.n, self.confidence)
        b_low, b_high = wilson(b.ones, b.n, self.confidence)
        gap = a.mean - b.mean
        low = gap - math.hypot(a.mean - a_low, b_high - b.mean)
        high = gap + math.hypot(a_high - a.mean, b.mean - b_low)
        figures: Figures = {"share, first": a.mean, "share, second": b.mean, "difference": gap}
        figures |= bounds("", low, high, self.confidence)
        return figures | {"odds ratio": float(result.statistic), "p-value": float(result.pvalue)}

    def _rounded_gaps(self) -> Any:
        """Keep 14 digits of each pair, or float noise would rank differences that are tied."""
        import numpy

        a, b = (numpy.asarray(sample.vector.values) for sample in (self.first, self.second))
        size = numpy.maximum(abs(a), abs(b)).clip(1e-200, 1e14)
        scale = 10.0 ** (14 - numpy.ceil(numpy.log10(size)))
        return numpy.round((a - b) * scale) / scale

    def _pooled(self) -> float:
        a, b = self.first, self.second
        return ((a.n - 1) * a.variance + (b.n - 1) * b.variance) / (a.n + b.n - 2)

    def _t_figures(self, gap: float, error: float, freedom: float) -> Figures:
        half, t = critical(self.confidence, freedom) * error, gap / error
        figures: Figures = {"mean, first": self.first.mean, "mean, second": self.second.mean}
        figures |= {"difference": gap} | bounds("", gap - half, gap + half, self.confidence)
        return figures | {"t": t, "degrees of freedom": freedom, "p-value": self._p(t, freedom)}

    def _p(self, t: float, freedom: float) -> float:
        if self.alternative == "two-sided":
            return 2 * upper_tail(abs(t), freedom)
        return upper_tail(t if self.alternative == "greater" else -t, freedom)

    def _medians(self) -> Figures:
        first, second = (sample.percentiles([50])[0] for sample in (self.first, self.second))
        return {"median, first": first, "median, second": second}

    def _require_spread(self) -> None:
        for sample in (self.first, self.second):
            if not sample.variance:
                raise ToolError(f"{sample.name} does not vary, so it has no correlation.")

    def _by_scipy(self, function: str, statistic: str) -> Figures:
        test, alternative = getattr(_scipy(), function), self.alternative
        import numpy

        if function == "ks_2samp":  # SciPy speaks of the CDF, which is lower for higher values.
            alternative = {"less": "greater", "greater": "less"}.get(alternative, alternative)
        samples = (numpy.asarray(sample.vector.values) for sample in (self.first, self.second))
        with warnings.catch_warnings(action="ignore"):  # Such as a switch to an approximation.
            result = test(*samples, alternative=alternative)
        return {statistic: float(result.statistic), "p-value": float(result.pvalue)}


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


def _scipy() -> Any:
    from importlib import import_module

    try:
        return import_module("scipy.stats")
    except ImportError:
        raise Refusal(
            "This operation needs SciPy: pip install scipy. "
            "The t-tests and Pearson correlation work without it."
        ) from None
