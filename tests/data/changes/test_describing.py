import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from seshat_jupyter.data.changes import compare, describe_changes
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.snapshots.change import UNKNOWN, VariableChange


def sales(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "region": rng.choice(["North", "South", "East"], rows),
            "units": rng.integers(1, 20, rows),
            "amount": rng.uniform(1, 900, rows).round(2),
        }
    )


def step(code, disclosure=EVERYTHING, **before):
    after = {"pd": pd, "pl": pl, "np": np, **copy.deepcopy(before)}
    exec(code, after)
    changes = [
        VariableChange(
            name, "replaced" if name in before else "created", before.get(name, UNKNOWN), value
        )
        for name, value in after.items()
        if name[0] != "_" and not (name in before and compare(name, before[name], value).same)
    ]
    return describe_changes(changes, code=code, variables=after, disclosure=disclosure)


@pytest.fixture(params=["pandas", "polars", "arrow"])
def convert(request):
    make = {"polars": pl.from_pandas, "arrow": pa.table}.get(request.param, lambda frame: frame)
    return lambda frame: make(frame.reset_index(drop=True))


@pytest.mark.parametrize(
    ("edit", "facts"),
    [
        (lambda d: d.copy(), []),
        (lambda d: d.head(10), ["rows 300 → 10"]),
        (lambda d: d.tail(1), ["rows 300 → 1"]),
        (lambda d: d.assign(net=1, tax=2), ["2 columns added (net, tax)"]),
        (lambda d: d.drop(columns="units"), ["1 column removed (units)"]),
        (lambda d: d.rename(columns={"units": "n"}), ["1 column renamed (units → n)"]),
        (lambda d: d.sort_values("amount"), ["rows reordered"]),
        (lambda d: d.astype({"units": float}), ["units: int → float"]),
        (lambda d: d.assign(amount=d.amount * 2), ["all 300 values changed in amount"]),
        (lambda d: d.assign(amount=d.amount.mask(d.id < 7)), ["7 new nulls in amount"]),
    ],
)
def test_frame_facts(convert, edit, facts):
    found = compare("df", convert(sales()), convert(edit(sales())))
    assert (found.facts, found.warnings, found.same) == (facts, [], not facts)


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize(
    "edit",
    [
        lambda d: d[d.amount > 800],
        lambda d: d.sample(5, random_state=1),
        lambda d: d.sample(frac=2, replace=True, random_state=1),
        lambda d: d.sort_values("units").assign(amount=lambda d: d.amount / 7),
        lambda d: d.assign(region=d.region.str.upper(), amount=np.log(d.amount), id=d.id + 10**6),
        lambda d: d[d.units > 9].assign(region=lambda d: d.region.str[0]),
        lambda d: d.astype(str),
        lambda d: pd.concat([d, sales(2 * len(d), seed=5)]),
    ],
)
def test_ordinary_work_is_not_called_unrelated(convert, edit, rows):
    found = compare("df", convert(sales(rows)), convert(edit(sales(rows))))
    assert found.warnings == []
    assert found.facts not in ([], ["not compared"])


@pytest.mark.parametrize(("rows", "invented"), [(300, 5), (300, 300), (300, 900), (20_000, 50)])
def test_invented_rows_warn(convert, rows, invented):
    found = compare("df", convert(sales(rows)), convert(sales(invented, seed=9)))
    assert ["unrelated" in warning for warning in found.warnings] == [True]


def test_code_tells_a_summary_from_an_invention():
    diff = step("df = df.groupby('region', as_index=False).mean()", df=sales())
    assert ["unrelated" in warning for warning in diff.warnings] == [False]
    code = "df = pd.DataFrame([[1, 'North', 3, 100.0], [2, 'East', 4, 250.0]], columns=df.columns)"
    assert "unrelated" in step(code, df=sales()).warnings[0]
    assert "unrelated" in step("df = pd.DataFrame({'q': ['u', 'v']})", df=sales()).warnings[0]


@pytest.mark.parametrize(
    ("code", "warns"),
    [
        ("a = a.merge(twice, on='k')", True),
        ("j = a.merge(twice)", True),
        ("j = pd.merge(a, twice, how='left', on='k').reset_index()", True),
        ("j = pa.join(ptwice, on='k')", True),
        ("j = a.merge(once, on='k')", False),
        ("j = once.merge(a, on='k')", False),
        ("j = a.merge(once, on='k', how='outer')", False),
        ("j = a.merge(twice, how='cross')", False),
        ("j = pa.join(ptwice, how='cross')", False),
        ("a = pd.concat([a, a.merge(once)])", False),
        ("a = a.assign(x=[[1, 2]] * 4).explode('x')", False),
    ],
)
def test_joins(code, warns):
    a, twice = {"k": [1, 1, 2, 3], "v": [5, 6, 7, 8]}, {"k": [1, 1, 2, 3], "w": [1, 2, 3, 4]}
    tables = {"a": a, "twice": twice, "once": {"k": [1, 2, 3, 9], "w": [4, 5, 6, 7]}}
    frames = {name: pd.DataFrame(table) for name, table in tables.items()}
    diff = step(code, pa=pl.DataFrame(a), ptwice=pl.DataFrame(twice), **frames)
    assert ["multiplied" in warning for warning in diff.warnings] == [True] * warns


@pytest.mark.parametrize(
    ("code", "warns"),
    [
        ("df['s'] = pd.to_numeric(df.s, errors='coerce')", True),
        ("df['new'] = pd.to_numeric(df['s'], errors='coerce')", True),
        ("out = pd.to_numeric(df.s, errors='coerce')", True),
        ("out = df.assign(s=pd.to_numeric(df.s, errors='coerce'))", True),
        ("df['d'] = pd.to_datetime(df.d, errors='coerce')", True),
        ("p = p.with_columns(pl.col('s').cast(pl.Int64, strict=False))", True),
        ("p = p.with_columns(pl.col('n').cast(pl.Int8, strict=False))", True),
        ("df['n'] = df.n.where(df.n < 9)", False),
        ("df['s'] = pd.to_numeric(df.s.replace('x', '2'), errors='coerce')", False),
        ("df['s'] = df.s.astype('category')", False),
    ],
)
def test_casts(code, warns):
    data = {"s": ["1", "x", None], "d": ["2025-01-02", "no", None], "n": [1, 2, 999]}
    diff = step(code, df=pd.DataFrame(data), p=pl.DataFrame(data))
    assert ["turned 1 value into" in warning for warning in diff.warnings] == [True] * warns


def test_awkward_frames():
    old = pd.DataFrame([[1.0, [1], np.ones(2), np.nan]] * 2, columns=["a", "a", 7, np.nan])
    assert compare("df", old, copy.deepcopy(old)).same
    new = old.copy()
    new.iat[0, 1] = [2]
    assert compare("df", old, new).facts == ["1 value changed in a"]
    assert compare("df", pd.DataFrame(), pd.DataFrame()).same
    assert compare("df", old, old.head(0)).facts[0] == "rows 2 → 0"


@pytest.mark.parametrize(
    ("old", "new", "facts"),
    [
        (3, 4, ["3 → 4"]),
        (float("nan"), float("nan"), []),
        ([1], [1, 2], ["items 1 → 2"]),
        ({"a": 1}, {"a": 2, "b": 1}, ["1 key added ('b')", "1 value changed ('a')"]),
        (np.array([1, np.nan]), np.array([2, np.nan]), ["1 of 2 values changed"]),
        (pd.Series([1, None]), pd.Series([1.0, 0]), ["1 null filled"]),
        (pl.Series([1, 2]), pl.Series([1, 3]), ["1 value changed"]),
        (pa.array([1, 2]), pa.array([1, None]), ["1 new null"]),
    ],
)
def test_other_values(old, new, facts):
    assert compare("x", old, new).facts == facts


def test_estimator_is_now_fitted():
    model = pytest.importorskip("sklearn.linear_model").LinearRegression
    assert compare("m", model(), model().fit([[1], [2]], [1, 2])).facts == ["now fitted"]


def test_lazy_and_broken_values():
    class Broken(dict):
        def __len__(self):
            raise SystemExit

    calls = []
    lazy = pl.LazyFrame({"a": [1]}).map_batches(calls.append)
    assert compare("x", lazy, lazy.head(1)).facts == ["changed, polars LazyFrame, lazy"]
    assert calls == []
    assert compare("x", Broken(), Broken()).facts == ["not compared"]


def test_lines():
    diff = step("from math import pi\nn = 4\ntotals = same = pd.Series([1.5, 2])", n=3)
    assert diff.lines == ("totals (also same): created, pandas Series, 2 values, float", "n: 3 → 4")
    gone = [VariableChange(f"v{i}", "deleted", UNKNOWN, UNKNOWN) for i in range(15)]
    assert describe_changes(gone).lines[11:] == ("v11: deleted", "… and 3 more")


def test_no_value_leaks_when_values_are_withheld():
    code = (
        "df['MARK'] = pd.to_numeric(df['MARK'], errors='coerce'); df['MARK2'] = 1\n"
        "df = df.rename(columns={'MARK3': 'MARK4'}); d['MARK'] = 1; n = 987654; t = new = 'MARK'"
    )
    before = {"df": pd.DataFrame({"MARK": ["MARK", "1"], "MARK3": 2}), "d": {}, "n": 1, "t": ""}
    assert "987654" in str(step(code, **before))
    diff = step(code, Disclosure(False, lambda variable, label: False), **before)
    assert (len(diff.lines), len(diff.warnings)) == (5, 1)
    assert "MARK" not in str(diff)
    assert "987654" not in str(diff)


@pytest.mark.parametrize(
    ("setup", "facts"),
    [
        ("", ["rows reordered", "1 new null in x"]),
        ("sys.modules['numpy'] = None", ["nulls 0 → 1", "values not compared (that needs NumPy)"]),
    ],
)
@pytest.mark.slow
def test_polars_needs_neither_pandas_nor_arrow(setup, facts):
    code = (
        f"import sys; {setup}\n"
        "import polars as pl; from seshat_jupyter.data.changes import compare\n"
        "a = pl.DataFrame({'x': [3.5, 1.5, 2.5], 'k': list('abc'), 'b': [True, True, False]})\n"
        "b = a.sort('x').with_columns(x=pl.Series([None, 2.5, 3.5])); loaded = set(sys.modules)\n"
        f"assert (found := compare('a', a, b).facts) == {facts!r}, found\n"
        "assert not {'pandas', 'pyarrow'} & (set(sys.modules) - loaded)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
