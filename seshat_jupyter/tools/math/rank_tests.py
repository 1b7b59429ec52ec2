"""Tests on ranks. A small sample gets its exact p-value, with ties or without.

A larger one gets SciPy's approximation, but never less than the chance of the sample itself, which
no p-value can be below. Two-sided means twice the smaller tail, as in SciPy.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from seshat_jupyter.tools.math.columns import Floats
from seshat_jupyter.tools.math.libraries import stats

# Every arrangement is tried up to these sizes, in well under a second.
_MOST_PAIRS = 8
_MOST_SIGNS = 15
_MOST_SPLITS, _MOST_SPLIT_VALUES = 50_000, 60


@dataclass(frozen=True)
class Outcome:
    statistic: float
    p: float
    exact: bool


def spearman(a: Floats, b: Floats, alternative: str) -> Outcome:
    rho, p = stats().spearmanr(a, b, alternative=alternative)
    if len(a) > _MOST_PAIRS:
        return Outcome(rho, _at_least(p, chance_of_pairing(a, b), alternative), False)
    first, second = stats().rankdata(a), stats().rankdata(b)
    return Outcome(rho, _enumerated([first], lambda x: x @ second, "pairings", alternative), True)


def kendall(a: Floats, b: Floats, alternative: str) -> Outcome:
    exact = len(a) <= 50 and not (_has_ties(a) or _has_ties(b))
    method = "exact" if exact else "asymptotic"
    tau, p = stats().kendalltau(a, b, alternative=alternative, method=method)
    if exact:
        return Outcome(tau, p, True)
    if len(a) > _MOST_PAIRS:
        return Outcome(tau, _at_least(p, chance_of_pairing(a, b), alternative), False)

    def agreement(x: Floats) -> Floats:
        return (np.sign(x[..., None] - x[..., None, :]) * np.sign(b[:, None] - b)).sum((-1, -2))

    return Outcome(tau, _enumerated([a], agreement, "pairings", alternative), True)


def mann_whitney(a: Floats, b: Floats, alternative: str) -> Outcome:
    pooled = np.concatenate([a, b])
    # SciPy's exact method takes time by the square of this product.
    most = 10_000 if min(len(a), len(b)) <= 8 else 1_000
    exact = len(a) * len(b) <= most and not _has_ties(pooled)
    method = "exact" if exact else "asymptotic"
    u, p = stats().mannwhitneyu(a, b, alternative=alternative, method=method)
    if exact:
        return Outcome(u, p, True)
    if not _has_few_splits(a, b):
        return Outcome(u, _at_least(p, _chance_of_split(a, b), alternative), False)
    ranks = np.split(stats().rankdata(pooled), [len(a)])
    return Outcome(u, _enumerated(ranks, lambda x, _: x.sum(-1), "independent", alternative), True)


def wilcoxon(gaps: Floats, alternative: str) -> Outcome:
    gaps = gaps[gaps != 0]
    w, p = stats().wilcoxon(gaps, alternative=alternative)
    if len(gaps) <= 50 and not _has_ties(abs(gaps)):
        return Outcome(w, p, True)
    if len(gaps) > _MOST_SIGNS:
        return Outcome(w, _at_least(p, 0.5 ** len(gaps), alternative), False)
    signed = np.sign(gaps) * stats().rankdata(abs(gaps))
    return Outcome(w, _enumerated([signed], lambda x: x.sum(-1), "samples", alternative), True)


def kolmogorov_smirnov(a: Floats, b: Floats, alternative: str) -> Outcome:
    # SciPy speaks of the CDF, which is lower for higher values.
    side = {"less": "greater", "greater": "less"}.get(alternative, alternative)
    d, p = stats().ks_2samp(a, b, alternative=side)
    steps = np.unique(np.concatenate([a, b]))
    tied = len(steps) < len(a) + len(b)
    if not tied and len(a) + len(b) <= 500:
        return Outcome(d, p, True)
    if not _has_few_splits(a, b):
        return Outcome(d, max(p, _chance_of_split(a, b)), False)

    def distance(x: Floats, y: Floats) -> Floats:
        gaps = (x[..., None] <= steps).sum(-2) * len(b) - (y[..., None] <= steps).sum(-2) * len(a)
        return {"greater": gaps, "less": -gaps}.get(side, abs(gaps)).max(-1)

    return Outcome(d, _enumerated([a, b], distance, "independent", "greater"), True)


def chance_of_pairing(a: Floats, b: Floats) -> float:
    """Return how likely a shuffle of one sample is to give the very same pairs."""
    orders = _log_orders(a) + _log_orders(b) - _log_orders(a + 1j * b)
    return math.exp(orders - math.lgamma(len(a) + 1))


def _chance_of_split(a: Floats, b: Floats) -> float:
    return chance_of_pairing(np.concatenate([a, b]), np.repeat([0, 1], [len(a), len(b)]))


def _log_orders(values: Floats) -> float:
    """Return the logarithm of how many shuffles leave these values as they are."""
    ties, times = np.unique(np.unique(values, return_counts=True)[1], return_counts=True)
    return float(sum(math.lgamma(tie + 1) * n for tie, n in zip(ties, times, strict=True)))


def _at_least(p: float, chance: float, alternative: str) -> float:
    return min(1.0, max(p, chance * (2 if alternative == "two-sided" else 1)))


def _has_ties(values: Floats) -> bool:
    return len(np.unique(values)) < len(values)


def _has_few_splits(a: Floats, b: Floats) -> bool:
    n = len(a) + len(b)
    return n <= _MOST_SPLIT_VALUES and math.comb(n, len(a)) <= _MOST_SPLITS


def _enumerated(samples: Any, statistic: Callable[..., Floats], kind: str, side: str) -> float:
    result = stats().permutation_test(
        samples,
        lambda *arranged, axis: statistic(*arranged),
        permutation_type=kind,
        alternative=side,
        n_resamples=math.inf,
        vectorized=True,
        batch=2_000,
    )
    return float(result.pvalue)
