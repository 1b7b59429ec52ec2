"""Whole steps, as the real checkpoint reports them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from seshat_jupyter.data.changes import compare, describe_changes
from seshat_jupyter.data.snapshots import VariableCheckpoint


def run(code, **more):
    data = {
        "id": list(range(12)),
        "k": list("NNSSSSEEEEEE"),
        "good": [str(n) for n in range(12)],
        "raw": ["1", "oops", None, "4", "5", "oops", "7", "8", "9", "10", "11", "12"],
        "day": [f"2025-01-{n:02}" for n in range(1, 13)],
    }
    part = {"k": ["N", "N"], "m": [1, 2]}
    variables = {"pd": pd, "pl": pl, "np": np, **more}
    variables |= {"df": pd.DataFrame(data), "src": pd.DataFrame(data), "p": pl.DataFrame(data)}
    variables |= {"part": pd.DataFrame(part), "ppart": pl.DataFrame(part)}
    variables["dup"] = pd.DataFrame({"k": list("NNSE"), "m": [1, 2, 3, 4]})
    variables["one"] = pd.DataFrame({"k": list("NS"), "m": [1, 2]})
    with VariableCheckpoint(variables, dict, 2**30).step(code) as step:
        exec(code, variables)
    return describe_changes(step.changes, code=code, variables=variables)


COERCE = "pd.to_numeric(df.raw, errors='coerce')"
LENIENT = "pl.col('raw').cast(pl.Float64, strict=False)"
UNCOUNTED = (
    "The step coerces {} from text to float and also drops rows, so any values that became "
    "nulls could not be counted."
).format
COUNTED = "Converting {} from text to float turned {} into nulls.".format
HIDDEN = (
    "A join multiplied some rows, and others were dropped: {} has 4 rows, from 12 in {}. "
    "Check {} for repeated keys."
).format
COPIED = (
    "A join multiplied rows: {} has 14 rows, from 12 in src. Check dup for repeated keys.".format
)
OVERWRITTEN = (
    "{} was overwritten by {} of itself: the name no longer holds the original table of 12 rows."
).format


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        (f"df['raw'] = {COERCE}\ndf = df.dropna(subset='raw')", UNCOUNTED("raw in df")),
        (f"df['raw'] = {COERCE}\ndf = df[df.raw.notna()]", UNCOUNTED("raw in df")),
        (f"df['raw'] = {COERCE}\ndf = df[df.raw > 0]", UNCOUNTED("raw in df")),
        (f"out = {COERCE}.dropna()", UNCOUNTED("out")),
        (f"p = p.with_columns({LENIENT}).drop_nulls()", UNCOUNTED("raw in p")),
        (f"p = p.tail(9).with_columns({LENIENT}.alias('n'))", COUNTED("n in p", "1 value")),
        (
            f"df = df.dropna().reset_index(drop=True)\ndf['n'] = {COERCE}",
            COUNTED("n in df", "2 values"),
        ),
        (f"df = df[df.id > 1].copy()\ndf['n'] = {COERCE}", COUNTED("n in df", "1 value")),
        (f"df['raw'] = {COERCE}\ndf = df[df.id > 1]", COUNTED("raw in df", "1 value")),
        (f"df['n'] = {COERCE}.shift()", COUNTED("n in df", "2 values")),
        (f"df['raw'] = {COERCE}.shift()", COUNTED("raw in df", "2 values")),
        ("df = df.merge(part, on='k')", HIDDEN("df", "df", "part")),
        ("j = df.merge(part)", HIDDEN("j", "df", "part")),
        ("p = p.join(ppart, on='k')", HIDDEN("p", "p", "ppart")),
        ("x = src.copy()\nx = x.merge(dup, on='k')", COPIED("x")),
        ("x = src.copy(); x['a'] = 1; x = x.merge(dup, on='k')", COPIED("x")),
        ("df = df.groupby('k', as_index=False).id.sum()", OVERWRITTEN("df", "a summary")),
        ("df = df.groupby('k').size()", OVERWRITTEN("df", "a summary")),
        ("df = df.describe()", OVERWRITTEN("df", "a summary")),
        ("p = p.group_by('k').agg(pl.col('id').sum())", OVERWRITTEN("p", "a summary")),
        ("df = df.melt(id_vars='id')", OVERWRITTEN("df", "a reshaped form")),
    ],
)
def test_warns(code, warning):
    assert run(code).warnings == (warning,)


@pytest.mark.parametrize(
    "code",
    [
        "df['good'] = pd.to_numeric(df.good, errors='coerce')\ndf = df.dropna()",
        "df['day'] = pd.to_datetime(df.day, errors='coerce')\ndf = df.dropna()",
        "p = p.with_columns(pl.col('good').cast(pl.Int64, strict=False)).drop_nulls()",
        "p = p.with_columns(pl.col('day').str.to_date('%Y-%m-%d', strict=False)).drop_nulls()",
        "df['raw'] = pd.to_numeric(df.raw.replace('oops', '0'), errors='coerce')\ndf = df.dropna()",
        f"df = df[df.raw != 'oops'].copy()\ndf['raw'] = {COERCE}",
        "df['n'] = pd.to_numeric(df.good).shift()",
        "df['n'] = pd.to_numeric(df.good)\ndf['n'] = df.n.shift()",
        "df['n'] = pd.to_numeric(df.good) * df.id.map({1: 2.5})",
        "df['good'] = pd.to_numeric(df.good, errors='coerce').diff()",
        "df['n'] = pd.to_numeric(df.raw.replace('oops', '1'), errors='coerce').shift(3)",
        "df = df.merge(one, on='k')",
        "df = df.merge(part.drop_duplicates('k'), on='k')",
        "j = one.merge(df, on='k')",
        "p = p.join(ppart, on='k', how='semi')",
        "x = one.copy()\nx = x.merge(df, on='k')",
        "x = src.groupby('k', as_index=False).id.sum()\nx = x.merge(dup, on='k')",
        "totals = df.groupby('k').id.sum()",
        "df = df.groupby('k').head(1)",
        "df = df[df.id > df.groupby('k').id.transform('mean')]",
        "df = df[df.id > df.id.mean()]",
    ],
)
def test_innocent_steps(code):
    diff = run(code)
    assert (len(diff.lines), diff.warnings) == (1, ())


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("df = pd.concat([df, df])", "df: rows 12 → 24; 12 rows repeated; nulls 1 → 2"),
        (
            "df = df[df.id != 7].rename(columns={'k': 'K', 'raw': 'r'}).reset_index(drop=True)",
            "df: rows 12 → 11; 2 columns renamed (k → K, raw → r)",
        ),
        ("p = p.rename({'id': 'n'}).head(5)", "p: rows 12 → 5; 1 column renamed (id → n)"),
        (
            "p = p.rename({'id': 'n'}).head(5).with_columns(pl.col('n') + 99)",
            "p: rows 12 → 5; 1 column added (n); 1 column removed (id)",
        ),
    ],
)
def test_lines(code, line):
    assert run(code).lines == (line,)


@pytest.mark.parametrize(
    "edit",
    [
        lambda s: s.cat.add_categories("c"),
        lambda s: s.cat.reorder_categories(["b", "a"]),
        lambda s: s.cat.as_ordered(),
    ],
)
def test_categories(edit):
    old = pd.Series(["a", "b"], dtype="category", name="c")
    assert compare("s", old, old.copy()).same
    assert compare("s", old, edit(old)).facts == ["categories changed"]
    assert compare("df", old.to_frame(), edit(old).to_frame()).facts == ["c: categories changed"]


def test_the_equality_of_object_cells_does_not_run():
    calls = []

    class Cell:
        __hash__ = object.__hash__

        def __eq__(self, other):
            calls.append(other)
            return True

    old, new = (pd.DataFrame({"a": ["text"] * 30 + [Cell()]}) for _ in range(2))
    assert compare("df", old, new).facts == ["1 value changed in a"]
    assert compare("frames", [old], [new]).facts == ["1 of 1 item changed"]
    assert compare("frames", [old], [old.copy()]).same
    assert run("cells['b'] = 1", cells=old).lines == ("cells: 1 column added (b)",)
    assert calls == []
