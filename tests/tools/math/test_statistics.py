import math
import subprocess
import sys
from decimal import Decimal
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from markdown_it import MarkdownIt
from pytest import approx
from scipy import stats
from support.requests import results

from seshat_jupyter.testing import call, reply


def close(value):
    return approx(value, rel=1e-8, abs=0)


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scipy(figures, variables, seed):
    random = np.random.default_rng(seed)
    n, level = int(random.integers(5, 200)), round(random.uniform(0.8, 0.99), 2)
    a, c = random.lognormal(size=n), random.normal(2, 3, size=n + 7)
    b = 0.3 * a + random.normal(1, size=n)
    variables.update(a=a, b=b, c=c)
    side = ["two-sided", "less", "greater"][seed]

    def of(operation, **more):
        return figures("statistics", operation=operation, variable="a", confidence=level, **more)

    def interval(found):
        return [value for name, value in found.items() if "CI" in name]

    expected = [n, a.mean(), a.std(ddof=1), a.min(), *np.percentile(a, [25, 50, 75]), a.max()]
    assert list(of("summary").values()) == close(expected)
    wanted = [0, 2.5, 33.3, 100]
    assert list(of("percentile", percentiles=wanted).values())[1:] == close(
        np.percentile(a, wanted)
    )
    assert list(of("percentile")) == ["n", "p25", "p50", "p75", "p90", "p95", "p99"]
    singles = {"variance": a.var(ddof=1), "median": np.median(a), "range": np.ptp(a), "sum": sum(a)}
    assert {name: of(name)[name] for name in singles} == close(singles)
    expected = stats.t.interval(level, n - 1, a.mean(), stats.sem(a))
    assert interval(of("confidence_interval")) == close(expected)
    for operation, other, key, test in [
        ("t_test", "c", "t", lambda **k: stats.ttest_ind(a, c, equal_var=False, **k)),
        ("student_t_test", "c", "t", lambda **k: stats.ttest_ind(a, c, **k)),
        ("paired_t_test", "b", "t", lambda **k: stats.ttest_rel(a, b, **k)),
        ("correlation", "b", "r", lambda **k: stats.pearsonr(a, b, **k)),
        ("spearman", "b", "rho", lambda **k: stats.spearmanr(a, b, **k)),
        ("kendall", "b", "tau-b", lambda **k: stats.kendalltau(a, b, **k)),
        ("mann_whitney", "c", "U", lambda **k: stats.mannwhitneyu(a, c, **k)),
        ("wilcoxon", "b", "W", lambda **k: stats.wilcoxon(a, b, **k)),
    ]:
        found, theirs = of(operation, other=other, alternative=side), test(alternative=side)
        assert [found[key], found["p-value"]] == close([theirs.statistic, theirs.pvalue])
        if key in "tr":
            assert interval(found) == close(list(test().confidence_interval(level)))
    assert of("ks_test", other="c")["p-value"] == close(stats.ks_2samp(a, c).pvalue)


@pytest.mark.parametrize("test", ["t_test", "mann_whitney", "ks_test"])
def test_greater_always_means_that_the_first_is_higher(figures, test):
    samples = {"data": list(range(20, 30)), "other": list(range(10))}
    assert figures("statistics", operation=test, alternative="greater", **samples)["p-value"] < 0.01


SIDES = ["two-sided", "less", "greater"]


def p_of(figures, operation, a, b, side="two-sided"):
    asked = {"data": list(map(float, a)), "other": list(map(float, b)), "alternative": side}
    found = figures("statistics", operation=operation, **asked)
    return found["p-value"], found.get("p-value method")


def counted(observed, everything, side):
    """The p-value by its definition."""
    everything = np.array(everything)
    less, greater = np.mean(everything <= observed + 1e-9), np.mean(everything >= observed - 1e-9)
    return {"less": less, "greater": greater}.get(side, min(1, 2 * min(less, greater)))


@pytest.mark.parametrize("operation", ["spearman", "kendall", "correlation"])
@pytest.mark.parametrize("n", [2, 3, 4, 8, 9, 10, 20])
def test_ordered_pairs_are_as_likely_as_one_shuffle(figures, operation, n):
    a, b = np.arange(n) / 10, np.arange(n) * 0.7 + 3
    once = 1 / math.factorial(n)
    assert p_of(figures, operation, a, b)[0] == close(2 * once)
    assert p_of(figures, operation, a, -b, "less")[0] == close(once)
    assert p_of(figures, operation, a, b, "less")[0] == close(1)


@pytest.mark.parametrize("seed", range(9))
def test_small_samples_with_ties_get_exact_p_values(figures, seed):
    random, side = np.random.default_rng(seed), SIDES[seed % 3]
    a, b = (random.permutation([0, 3, *random.integers(0, 4, 3)]) for _ in "ab")
    for operation, test in [("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]:
        every = [test(order, b).statistic for order in permutations(a)]
        assert p_of(figures, operation, a, b, side) == (
            close(counted(every[0], every, side)),
            "exact",
        )
    pooled = np.array([*a, *b[:3]])
    splits = [(pooled[list(at)], np.delete(pooled, at)) for at in combinations(range(8), 5)]
    every = [stats.mannwhitneyu(*split).statistic for split in splits]
    assert p_of(figures, "mann_whitney", a, b[:3], side)[0] == close(counted(every[0], every, side))
    theirs = {"less": "greater", "greater": "less"}.get(side, side)
    every = [stats.ks_2samp(*split, alternative=theirs).statistic for split in splits]
    assert p_of(figures, "ks_test", a, b[:3], side)[0] == close(counted(every[0], every, "greater"))
    gaps = (a - b)[a != b]
    ranks = stats.rankdata(abs(gaps))
    every = [ranks @ signs for signs in product([-1, 1], repeat=len(gaps))]
    expected = counted(ranks @ np.sign(gaps), every, side)
    assert p_of(figures, "wilcoxon", a, b, side)[0] == close(expected)


@pytest.mark.parametrize("n", [9, 12, 100])
def test_an_approximation_is_never_below_the_chance_of_the_sample(figures, n):
    rare = [0] * (n - 1) + [1]
    for operation in ("spearman", "kendall"):
        assert p_of(figures, operation, rare, rare, "greater") == (close(1 / n), "approximate")
    assert p_of(figures, "correlation", rare, rare, "greater")[0] == close(1 / n)
    found = p_of(figures, "mann_whitney", [0, 1], [0] * (n + 60), "greater")
    assert found == (close(2 / (n + 62)), "approximate")


@pytest.mark.parametrize(("n", "method"), [(1_250, "exact"), (1_251, "approximate")])
def test_a_small_sample_against_a_large_one_is_not_counted_out(figures, n, method):
    assert p_of(figures, "mann_whitney", np.arange(8) + 0.5, range(n))[1] == method


def test_shares(figures):
    a, b = [1] * 56 + [0] * 14, [1] * 48 + [0] * 32
    found = figures("statistics", operation="fisher_exact", data=a, other=b)
    assert found["p-value"] == close(stats.fisher_exact([[56, 14], [48, 32]]).pvalue)
    assert [found["95% CI low"], found["95% CI high"]] == approx([0.0524, 0.3339], abs=1e-4)
    found = figures("statistics", operation="confidence_interval", data=a)
    expected = stats.binomtest(56, 70).proportion_ci(method="wilson")
    assert [found["Wilson 95% CI low"], found["Wilson 95% CI high"]] == close(list(expected))


def test_every_kind_of_column(run, variables):
    values = [1, None, 2, 6]
    decimals = [value and Decimal(value) for value in values]
    for column in [
        *(values, tuple(decimals), [1, pd.NA, np.int8(2), 6.0]),
        *(np.array(values), np.array(values, float), np.ma.array([1, 9, 2, 6], mask=[0, 1, 0, 0])),
        *(pd.Series(values, dtype=t) for t in (None, "Int64", object, "category", "int8[pyarrow]")),
        *(pd.Series(decimals), pd.Index(values), pd.Series(values, dtype="Sparse[float]")),
        *(pl.Series(values), pl.Series(decimals), pl.Series([1.0, np.nan, 2, 6])),
        *(pa.array([9.0, *values])[1:], pa.chunked_array([values[:2], values[2:]])),
        *(pa.array(decimals), pa.array(values).dictionary_encode()),
    ]:
        variables["x"] = column
        text = run("statistics", operation="mean", variable="x").text
        assert text.endswith("n | 3\nmean | 3\nLeft out 1 missing value of 4 in x."), column


ROWS = {
    "arm": ["b", "a", "b", "a", None, "a", "b", "b"],
    "flag": [True, False, True, False, None, False, True, True],
    "code": [2.0, 1.0, 2.0, 1.0, np.nan, 1.0, 2.0, 2.0],
    "unit price": [5.0, 1.0, 7.0, 2.0, 9.0, 4.0, None, 12.0],
}


def test_groups_in_every_kind_of_table(run, figures, variables):
    frame = pd.DataFrame(ROWS)
    expected = stats.ttest_ind([1, 2, 4], [5, 7, 12], equal_var=False).statistic
    for table in [
        *(ROWS, frame, frame.astype({"arm": "category"}), pa.table(ROWS), pl.DataFrame(ROWS)),
        pl.DataFrame(ROWS).cast({"arm": pl.Categorical}),
    ]:
        variables["df"] = table
        for by, groups in [("arm", ["b", "a"]), ("flag", ["true", 0]), ("code", [2, "1"])]:
            asked = {"operation": "t_test", "variable": "df", "column": "unit price", "by": by}
            assert figures("statistics", **asked)["t"] == close(expected)
            assert figures("statistics", **asked, groups=groups)["t"] == close(-expected)
        text = run("statistics", operation="median", variable="df['unit price']", by="arm").text
        assert "a | 3 | 2\nb | 3 | 7\nLeft out 1 row with no df" in text
        assert "Left out 1 missing or infinite value of 7" in text
        assert figures("statistics", operation="mode", variable="df", column="arm")["mode"] == "b"


def test_edge_values(run, figures):
    assert figures("statistics", operation="mode", data=[3, 1, 3, 1, 2])["mode"] == "1, 3"
    assert "no value repeats" in figures("statistics", operation="mode", data=[1, 2])["mode"]
    assert figures("statistics", operation="std_dev", data=[4])["std_dev"] == "undefined"
    assert figures("statistics", operation="std_dev", data=[0.1] * 3)["std_dev"] == 0
    assert figures("statistics", operation="variance", data=[1e12, 1e12 + 2])["variance"] == 2
    assert "1 infinite value" in run("statistics", operation="mean", data=[1, float("inf")]).text
    assert "too large" in run("statistics", operation="variance", data=[1e200, -1e200]).text


def test_pairs_are_matched_by_index_and_dropped_together(run, variables):
    a = pd.Series([1.0, 2, None, 5, 9])
    variables.update(a=a, b=(2 * a.fillna(3))[::-1])
    text = run("statistics", operation="correlation", variable="a", other="b").text
    assert "pairs | 4\nr | 1\n" in text and "by index" in text and "1 pair of 5" in text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "Give either data"),
        ({"data": []}, "no values"),
        ({"variable": "df"}, "Name one column"),
        ({"variable": "df.arm"}, "holds text"),
        ({"variable": "dates"}, "holds datetime"),
        ({"variable": "lazy"}, "is lazy"),
        ({"variable": "endless"}, "Put them in an array"),
        ({"variable": "roots"}, "not numbers"),
        ({"variable": "grid"}, "2 dimensions"),
        ({"variable": "df", "column": "cod"}, "Did you mean code"),
        ({"variable": "df.code", "by": "amr"}, "Did you mean arm"),
        ({"variable": "df.code.sum()"}, "not a variable"),
        ({"variable": "df.code", "by": "dates"}, "row by row"),
        ({"variable": "df.code", "by": "arm", "groups": ["z"]}, "It has: a, b."),
        ({"variable": "many", "by": "many"}, "too many"),
        ({"operation": "t_test", "variable": "df.code", "by": "unit price"}, "takes two"),
        ({"operation": "t_test", "data": [1, 1], "other": [2, 2]}, "Neither sample varies"),
        ({"operation": "t_test", "data": [1], "other": [2, 3]}, "at least 2"),
        ({"operation": "correlation", "data": [1, 2], "other": [2, 2]}, "does not vary"),
        ({"operation": "percentile", "data": [1], "percentiles": [101]}, "0 to 100"),
        ({"data": [1], "confidence": 95}, "such as 0.95"),
    ],
)
def test_bad_input_names_its_cause(run, variables, arguments, said):
    variables.update(df=pd.DataFrame(ROWS), dates=pd.Series(pd.date_range("2020", periods=2)))
    variables.update(lazy=pl.LazyFrame(ROWS), grid=np.eye(2), many=range(99))
    variables.update(endless=range(10**30), roots=[np.complex128(1j)])
    result = run("statistics", **{"operation": "mean"} | arguments)
    assert result.is_error and said in result.text


def test_labels_stay_text_in_the_table(run, variables):
    labels = ["<b>x</b>", "a|b", "![i](u)", "$1 to $2", "`*x*`", "a\\|b", "_x_", "two\nlines"]
    variables.update(x=range(8), labels=labels)
    view = run("statistics", operation="mean", variable="x", by="labels").view
    html = MarkdownIt().enable("table").render(view._repr_mimebundle_()["text/markdown"])
    assert html.count("<tr>") == 9 and html.count("<code>") == 7
    assert not any(tag in html for tag in ("<b>", "<img", "<em>")) and "<code>a|b</code>" in html


def test_schema_privacy_withholds_what_comes_from_live_values(open_session, model):
    frame = pd.DataFrame({"who": ["ZQXa", "ZQXb", "ZQXc"], "pay": [7391046.0] * 3})
    variables = {"df": frame, "top": 7391046, "by_name": {"ZQXa": [1]}}
    calls = [
        call("statistics", operation="mean", variable="df.pay", by="who"),
        call("statistics", operation="mode", variable="df.who"),
        call("statistics", operation="t_test", variable="df.pay", by="who"),
        call("statistics", operation="t_test", data=[1, 2], other="df.pay"),
        call("statistics", operation="mean", variable="by_name['x']"),
        call("calculator", expression="x", variables={"x": "top"}),
        call("calculator", operation="multiply", operands="df.pay"),
        call("financial_calc", operation="npv", rate=1e30, cash_flows="df.pay"),
        call("unit_convert", values="df.pay", from_unit="m", to_unit="m"),
    ]
    model.add(reply(*calls, call("statistics", operation="mean", data=[1, 2])), "Shown.")
    response = open_session(namespace=variables, privacy="schema").submit_message("go")
    assert "ZQXa | 1 | 7391046" in response.calls[0].result.text
    assert b"ZQX" not in model.requests[-1].raw and b"7391046" not in model.requests[-1].raw
    assert [n for n, text in enumerate(results(model)) if "withheld" not in text] == [2, 4, 9]
    assert "mean | 1.5" in results(model)[-1]


def test_only_what_is_needed_is_imported_and_what_is_missing_names_the_extra():
    code = """
import sys
from seshat_jupyter import Client
rows, variables = {"x": [1.0, 2, None, 4, 9], "g": list("aabbb")}, {}
session = Client(namespace=variables).create_session()
def check(table, *absent):
    variables["t"] = table
    asked = {"operation": "mean", "variable": "t", "column": "x", "by": "g"}
    assert "b | 2 | 6.5" in session.call_tool("statistics", asked).text
    assert not set(absent) & set(sys.modules), absent
variables["n"], sys.modules["numpy"] = [4], None
asked = {"operation": "add", "operands": "n"}
assert "seshat-jupyter[data]" in session.call_tool("calculator", asked).text
asked = {"expression": "x * 2", "variables": {"x": "n[0]"}}
assert not session.call_tool("calculator", asked).is_error
del sys.modules["numpy"]
check(rows, "pandas", "polars", "scipy")
import polars
check(polars.DataFrame(rows), "pandas", "pyarrow")
import pyarrow.csv
polars.DataFrame(rows).write_csv("t.csv")
check(pyarrow.csv.read_csv("t.csv"), "pandas", "scipy")
sys.modules["scipy.stats"] = None
asked = {"operation": "mann_whitney", "data": [1, 2], "other": [3, 4]}
assert "seshat-jupyter[data]" in session.call_tool("statistics", asked).text
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_float_noise_is_neither_a_spread_nor_a_rank(run, figures):
    shifted = {"data": [0.1, 0.2, 0.3, 0.7], "other": [0.2, 0.3, 0.4, 0.8]}
    assert "same amount" in run("statistics", operation="paired_t_test", **shifted).text
    a, b = np.array([1, 2, 3, 7, 11, 23, 5]), np.array([2, 1, 4, 8, 10, 24, 9])
    found = figures("statistics", operation="wilcoxon", data=list(a / 10), other=list(b / 10))
    assert (found["W"], found["p-value"]) == close(tuple(stats.wilcoxon(a, b)))


def test_the_mode_tells_long_ids_apart(run, variables):
    variables["ids"] = pd.Series([2**60 + 1, 2**60 + 1, 2**60 + 2, 5])
    assert f"{2**60 + 1}\ntimes | 2" in run("statistics", operation="mode", variable="ids").text


def test_series_that_overlap_are_paired_as_pandas_pairs_them(figures, variables):
    values = pd.Series([1.0, 4, 2, 8, 5, 7], pd.date_range("2024-01-01", periods=6))
    for other in (values.iloc[1:] ** 2, values.iloc[2:] ** 2):
        variables.update(a=values.iloc[:5], b=other)
        found = figures("statistics", operation="correlation", variable="a", other="b")
        assert found["r"] == close(values.iloc[:5].corr(other))


def test_percentiles_given_as_shares_are_pointed_out(run):
    text = run("statistics", operation="percentile", data=[1, 2], percentiles=[0.5, 0.95]).text
    assert "the median is 50" in text
