"""Exact counts, however the rows moved."""

import numpy as np
import pytest

from seshat_jupyter.core.changed_rows import ChangedRow
from seshat_jupyter.data.changes import alignment, columns, hashes
from seshat_jupyter.data.disclosure import Disclosure

FILTER = "df = df[df.id % 10 > 0].reset_index(drop=True)"
SORT = "df = df.sort_values('amt', ignore_index=True)"
POLARS, SERIES = "df = pl.from_pandas(df)", "df = df.amt.copy()"
FEWER = "rows 1,000 → 900"
ZEROED = f"{FEWER}; all 900 values changed in amt"


def facts(found):
    [line] = found.lines
    return line.partition(": ")[2].partition("; e.g. ")[0]


@pytest.mark.parametrize(
    ("setup", "code", "expected"),
    [
        ("", f"{FILTER}; df['amt'] = 0.0", ZEROED),
        (POLARS, "df = df.filter(pl.col('id') % 10 > 0).with_columns(amt=0.0)", ZEROED),
        ("df = pa.table(df)", "df = df[100:].set_column(3, 'amt', [[0.0] * 900])", ZEROED),
        ("df.index = df.region", "df = df[df.id % 10 > 0].assign(amt=0.0)", ZEROED),
        (
            "df = df.drop(columns=['id', 'units'])",
            "df = df[100:].reset_index(drop=True).assign(amt=0.0)",
            f"{FEWER}; 900 rows match no old row; 900 new values in amt",
        ),
        (
            "df = df.astype({'id': float, 'units': float})",
            f"{SORT}\ndf = df.mask(np.arange(1000)[:, None] % 100 == range(4))",
            "rows reordered; 40 new nulls (id 10, region 10, units 10, amt 10)",
        ),
        (
            "df = df[['region', 'units']]",
            "df = df.sort_values('units', ignore_index=True); df.loc[:49, 'region'] = None",
            "rows reordered; 50 new nulls in region",
        ),
        (
            SERIES,
            "df = df.sort_values(ignore_index=True); df[:50] = None",
            "rows reordered; 50 new nulls",
        ),
        (SERIES, "df = df.shift()", "999 values changed; 1 new null"),
        (SERIES, "df = df + 1", "all 1,000 values changed"),
        ("df = df.units", "df = df[100:].clip(upper=17)", "length 1,000 → 900; 48 values changed"),
        ("", "df['amt'] = df.amt.to_numpy()[::-1]", "all 1,000 values changed in amt"),
        ("", f"{FILTER}; df['id'] = range(900)", f"{FEWER}; all 900 values changed in id"),
        ("", f"{SORT}; df = df[100:]", f"{FEWER}; rows reordered"),
        ("", "df = pd.concat([df, df.assign(amt=-df.amt)])", "rows 1,000 → 2,000"),
        (
            "df = pd.concat([df, df])",
            "df = df.drop_duplicates(keep='last', ignore_index=True)",
            "rows 2,000 → 1,000",
        ),
        (
            "df.index = df.amt.astype(str)",
            "df = df.iloc[2:].copy(); df.loc['x'] = df.iloc[0]",
            "rows 1,000 → 999; 2 rows removed; 1 row added",
        ),
        (
            "df = df.set_index(['region', 'units'])",
            "df = df.sort_index(); df.iloc[3, 1] = -1",
            "rows reordered; 1 value changed in amt",
        ),
        (
            "df.index = pd.date_range('2025', periods=1000)",
            "df = df.shift(freq='D')",
            "index changed",
        ),
        (
            "df.columns = list('aabb')",
            "df = df.iloc[100:].copy(); df.iloc[0, 3] = 0",
            f"{FEWER}; 1 value changed in b",
        ),
        (
            "",
            f"{SORT}.rename(columns=str.upper)",
            "rows reordered; 4 columns renamed "
            "(id → ID, region → REGION, units → UNITS, amt → AMT)",
        ),
        (
            "df['tags'] = [[n] for n in range(1000)]; df['more'] = [{'a': np.ones(2)}] * 1000",
            f"{FILTER}; df.at[2, 'tags'] = [0, 0]",
            f"{FEWER}; 1 value changed in tags",
        ),
        (
            "df['x'] = pd.Series([None, np.nan, pd.NA, pd.NaT, 1] * 200, dtype=object)",
            "df['x'] = pd.Series([pd.NaT, None, np.nan, 2, pd.NA] * 200, dtype=object)",
            "200 new nulls in x; 200 nulls filled in x",
        ),
        (
            "df = df.convert_dtypes(dtype_backend='pyarrow')",
            f"{SORT}; df.loc[3, 'units'] = pd.NA; df.loc[4, 'region'] = 'Q'",
            "rows reordered; 1 value changed in region; 1 new null in units",
        ),
        (
            "df['c'] = pd.Categorical(['a', 'b'] * 500)",
            "df['c'] = df.c.cat.rename_categories({'a': 'z'})",
            "c: categories changed; 500 values changed in c",
        ),
        (
            "df['d'] = ['2025-01-02', '2025-01-03 04:05', 'no', None] * 250",
            "df['d'] = pd.to_datetime(df.d, format='ISO8601', errors='coerce').dt.floor('D')",
            "d: text → datetime; 250 values changed in d; 250 new nulls in d",
        ),
        (
            "df = pl.DataFrame({'d': ['2025-01-02', None]})",
            "df = df.select(pl.col('d').str.to_date())",
            "d: text → date",
        ),
        ("", "df['amt'] = df.amt.astype(str)", "amt: float → text"),
        ("", "df['amt'] = df.amt.astype(int)", "amt: float → int; all 1,000 values changed in amt"),
        (
            "df['id'] = df.id.astype(str)",
            "df['id'] = df.id.astype(int) * 2",
            "id: text → int; 999 values changed in id",
        ),
        (
            "df['id'] += 2**53",
            "df['id'] = df.id.astype(float)",
            "id: int → float; 500 values changed in id",
        ),
        ("df['x'] = 0.0", "df['x'] = -df.x; df['y'] = None", "1 column added (y), all null"),
        (POLARS, "df = df.with_columns(amt=float('nan'))", "all 1,000 values changed in amt"),
        (
            "df = df[['id', 'amt']].to_numpy()",
            "df = df[100:].copy(); df[:, 1] = 0",
            "shape (1000, 2) → (900, 2); all 900 values changed in column 1",
        ),
        ("df = np.ones((3, 4))", "df = df[:, :2]", "shape (3, 4) → (3, 2); values not compared"),
        ("df = np.arange(6.0).reshape(2, 3)", "df = df.T", "shape (2, 3) → (3, 2)"),
        (
            "df = np.ones(3_000_000)",
            "df[2_345_678] = np.nan",
            "1 of 3,000,000 values changed; 1 new null",
        ),
        ("df = [1, 2, 3]", "df = [1, 9]", "items 3 → 2; 1 new item"),
    ],
)
def test_facts(diff, setup, code, expected):
    assert facts(diff(code, setup)) == expected


def test_large_tables_are_not_sampled(diff):
    code = "df.loc[df.id % 1_500 == 7, 'amt'] = None"
    assert facts(diff(code, rows=300_000)) == "200 new nulls in amt"
    found = diff(f"{SORT}; df = df[df.id != 5].reset_index(drop=True); {code}", rows=300_000)
    assert facts(found) == "rows 300,000 → 299,999; rows reordered; 200 new nulls in amt"


def test_a_join_that_fans_out_blames_only_what_was_edited(diff):
    setup = "df['k'] = df.id % 4; rates = pd.DataFrame({'k': [0, 0, 1], 'rate': [1, 2, 3]})"
    found = diff("df = df.merge(rates); df['amt'] = df.amt * df.rate", setup)
    assert facts(found) == "rows 1,000 → 750; 500 values changed in amt; 1 column added (rate)"


@pytest.mark.parametrize("start", ["df[df.id > 99].copy()", "(lambda d: d[100:].copy())(df)"])
def test_a_new_name_is_compared_with_the_frame_it_came_from(diff, start):
    found = diff(f"clean = {start}; clean['amt'] = 0.0")
    assert facts(found) == f"created, pandas DataFrame, 900 rows × 4 columns; against df: {ZEROED}"
    assert "against" not in facts(diff("totals = df.groupby('region', as_index=False).sum()"))


def test_what_was_not_compared_is_said(diff, monkeypatch):
    monkeypatch.setattr(alignment, "MAX_CELLS", 3_999)
    assert facts(diff(f"{FILTER}; df.loc[0, 'amt'] = None")) == (
        f"{FEWER}; nulls 0 → 1; values not compared (rows are matched up to 3,999 cells)"
    )
    assert facts(diff("df.loc[0, 'amt'] = None")) == "1 new null in amt"
    monkeypatch.setattr(columns._Pandas, "coded", None)
    setup = "df['tags'] = [[1]] * 1000"
    assert facts(diff("df['tags'] = [[2]] * 1000", setup)) == "tags not compared"


def test_examples_and_rows(diff):
    setup = "df = pd.DataFrame({'k': list('abc'), 'v': [1.5, 2.5, 3.5]}, index=list('xyz'))"
    code = "df = df.drop('x'); df.loc['y', 'v'] = None; df.loc['w'] = ['d', 4.5]"
    found = diff(code, setup)
    assert found.lines[0].endswith("1 new null in v; e.g. v 2.5 → null")
    [table] = found.rows
    assert (table.subject, table.columns, table.note) == ("df", ("v", "k"), "")
    assert table.rows == (
        ChangedRow("changed", "'y'", ("null", "'b'"), ("2.5", None)),
        ChangedRow("removed", "'x'", ("1.5", "'a'"), (None, None)),
        ChangedRow("added", "'w'", ("4.5", "'d'"), (None, None)),
    )
    private = diff(code, setup, disclosure=Disclosure(values=False))
    assert (private.lines[0].endswith("1 new null in v"), private.rows) == (True, ())


def test_the_table_is_small_and_keeps_the_changed_column(diff):
    setup = "df = df.assign(**{f'c{n}': 1 for n in range(30)})"
    [table] = diff(f"{FILTER}; df['c29'] = 'x' * 500", setup).rows
    assert table.columns[:2] == ("c29", "id")
    assert table.note == "Showing 5 of 900 changed rows, 5 of 100 removed rows, 12 of 34 columns."
    assert max(len(cell) for row in table.rows for cell in row.cells) == 40


def test_hashes_that_differ_only_in_their_low_bits_are_told_apart():
    old = np.random.default_rng(0).integers(0, 5_000, 1_000).astype(np.uint64)
    values, places = hashes.ordered(old)
    assert places.tolist() == old.argsort(kind="stable").tolist()
    assert values.tolist() == sorted(old.tolist())
