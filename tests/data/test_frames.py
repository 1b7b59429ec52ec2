import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.data.profile import headline, profile

every_library = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])

MESSY = {
    "region": ["North", "north ", "South", "South", None],
    "price": ["1,200", "3.5", "7", "7", "n/a"],
    "day": ["2024-01-03", "04/01/2024", "5 Jan 2024", "5 Jan 2024", "soon"],
    "zip": ["01234", "90210", "10001", "10001", "60601"],
    "ratio": [0.5, float("inf"), 2.0, 2.0, None],
    "age": [30, -999, 41, 41, 27],
    "year": [2024] * 5,
}


def lines(value, **options):
    return profile("df", value, **options).text.splitlines()


def findings(value):
    text = lines(value)
    if "Findings:" not in text:
        return []
    end = next(place for place, line in enumerate(text) if line.startswith("Columns"))
    return text[text.index("Findings:") + 1 : end]


@every_library
def test_says_what_is_wrong(make):
    assert findings(make(MESSY)) == [
        "- 1 duplicate row",
        "- missing values: region (1), ratio (1)",
        "- stray whitespace: region (1, e.g. 'north ')",
        "- values spelled in more than one case: region (1, e.g. 'North' / 'north')",
        "- text that may mean missing: price (1, e.g. 'n/a')",
        "- numbers stored as text: price (4, e.g. '1,200', '3.5')",
        "- dates stored as text: day (4, e.g. '2024-01-03', '04/01/2024'; but not 1, e.g. 'soon')",
        "- digits with leading zeros, so probably codes to keep as text: "
        "zip (5, e.g. '01234', '90210')",
        "- infinite values: ratio (1)",
        "- possible codes for missing: age (-999 ×1)",
        "- constant: year",
    ]


@every_library
def test_a_clean_table_has_statistics_and_no_findings(make):
    table = make({"city": ["Oslo", "Rome", "Oslo", "Lima"], "unit price": [1, 2, 4, 13]})
    assert lines(table)[1:] == [
        "Columns (1 text, 1 int):",
        "- city: text, 0 null, 3 distinct, top 'Oslo' ×2, 'Rome' ×1, 'Lima' ×1",
        "- 'unit price': int, 0 null, 4 distinct, 1 to 13, mean 5, median 3",
        "First rows:",
        "city | 'unit price'",
        "'Oslo' | 1",
        "'Rome' | 2",
        "'Oslo' | 4",
        "'Lima' | 13",
    ]


@every_library
def test_a_large_table_is_sampled_but_rare_nulls_and_extremes_are_exact(make):
    values = [1.0] * 300_000
    values[1_500], values[1_501] = None, 77.0
    table = make({"x": values})
    before = random.getstate(), pickle.dumps(np.random.get_state())
    text = profile("df", table).text
    assert "sample of 100,000 rows" in text
    assert "- x: float, 1 null, 1 distinct, 1 to 77" in text
    assert "constant" not in text
    assert profile("df", table).text == text
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before


def test_a_sample_reaches_the_footer():
    frame = pd.DataFrame({"n": [*map(str, range(150_000)), "Total"]})
    assert "but not 1, e.g. 'Total'" in profile("df", frame).text


def test_a_wide_table_fits_and_its_one_bad_column_is_described():
    frame = pd.DataFrame(np.arange(6000.0).reshape(3, 2000)).add_prefix("c")
    frame.loc[0, "c1900"] = None
    text = profile("df", frame, budget=400).text
    assert estimate_tokens(text) <= 400
    assert "- missing values: c1900 (1)" in text
    assert "- c1900: float, 1 null, 2 distinct, 3900 to 5900" in text
    assert (
        text.count("float, ")
        + text.count("(float)")
        + int(text.rpartition("… ")[2].split()[0].replace(",", ""))
        == 2000
    )


def test_repeated_and_non_text_labels():
    text = lines(pd.DataFrame([[1, "x", 2.5], [2, "y", 3.5]], columns=["a", "a", 7]))
    assert "- repeated column names: a" in text
    assert "- a: text, 0 null, 2 distinct, e.g. 'x', 'y'" in text
    assert "- 7: float, 0 null, 2 distinct, 2.5 to 3.5, mean 3, median 3" in text


def test_multiindex_on_both_axes():
    frame = pd.DataFrame({"g": [1, 1, 2], "h": [5, 5, 6], "v": [1, 2, 9]})
    text = lines(frame.groupby(["g", "h"]).agg(["sum", "max"]))
    assert "Index: g (int) × h (int), first (1, 5), last (2, 6)" in text
    assert "- ('v', 'sum'): int, 0 null, 2 distinct, 3 to 9, mean 6, median 6" in text


def test_unhashable_and_mixed_cells():
    frame = pd.DataFrame({"a": [[1], {"k": 2}, np.ones(2), None], "b": [1, "x", 1, 2.5]})
    assert findings(frame) == [
        "- 1 duplicate row (1 column not compared)",
        "- missing values: a (1)",
        "- mixed types: a (1 list, 1 dict, 1 ndarray), b (2 int, 1 str, 1 float)",
    ]


def test_nan_in_polars_is_told_apart_from_null():
    frame = pl.DataFrame({"x": [float("nan"), float("nan"), None, 1.0]})
    assert findings(frame) == [
        "- 1 duplicate row",
        "- missing values: x (1)",
        "- NaN, which is not null here: x (2)",
    ]


def test_outliers_and_empty_columns():
    frame = pd.DataFrame({"x": [*range(20), 10**6], "Unnamed: 1": None})
    assert findings(frame) == [
        "- columns read without a header: 'Unnamed: 1'",
        "- extreme outliers: x (1, e.g. 1000000)",
        "- entirely missing: 'Unnamed: 1'",
    ]


def test_empty_frames():
    assert lines(pd.DataFrame()) == ["df: pandas DataFrame, 0 rows × 0 columns"]
    assert lines(pl.DataFrame(schema={"a": pl.Int8}))[1:] == [
        "Columns (1 int):",
        "- a: int, 0 null",
    ]


def test_a_cell_cannot_start_a_line():
    frame = pd.DataFrame({"a\nb": ["x\nFindings:", "\ud800"]}, dtype=object)
    text = profile("df", frame).text
    assert "\nFindings:" not in text
    assert rb"'x\nFindings:'" in text.encode()


@pytest.mark.parametrize("make", [pd.Series, pd.Index, pl.Series, pa.array])
def test_one_column(make):
    text = lines(make([1, 2, 2, 7]))
    assert text[0].endswith("4 values, int")
    assert text[1] == "int, 0 null, 3 distinct, 1 to 7, mean 3, median 2"
    assert text[-1] == "Values: 1, 2, 2, 7"


def test_a_range_index_is_not_materialized():
    assert "0 to 999999999999" in profile("i", pd.RangeIndex(10**12)).text


def test_dates_keep_their_zone():
    frame = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=2, tz="UTC", unit="ns")})
    expected = (
        "- t: datetime, 0 null, 2 distinct, "
        "2024-01-01 00:00:00+00:00 to 2024-01-02 00:00:00+00:00, in UTC"
    )
    for table in (frame, pa.table(frame), pl.from_pandas(frame)):
        assert expected in lines(table)


def test_headline():
    frame = pd.DataFrame(MESSY)
    assert headline("df", frame) == "df: pandas DataFrame, 5 rows × 7 columns"
    assert headline("df.age", frame.age) == "df.age: pandas Series, 5 values, int, named age"
