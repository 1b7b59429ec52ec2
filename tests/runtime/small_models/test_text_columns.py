import math

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.policy.redaction.unasked import holds_secrets
from seshat_jupyter.runtime.small_models.cleaning import reading_of
from seshat_jupyter.runtime.small_models.text_columns import examples


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        (["1,200 ", "7", "-2,000,000.5"], [1200, 7, -2000000.5]),
        (["1.5e-3", "2", "none"], [0.0015, 2, math.nan]),
        (["$1,200.50", "$-3", "free"], [1200.5, -3, math.nan]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["12%", "0.5%"], [12, 0.5]),
        (["[98]", "4.5 (+2)"], [98, 4.5]),
        (["1h 30m", "45m", "2h"], [90, 45, 120]),
        (["a; b", "a", "b"], [*"abab"]),
        (["1, 13", "1", "13"], ["1", "13", "1", "13"]),
        ([' "York"', '  "Bath" '], ["York", "Bath"]),
    ],
)
def test_the_advised_code_gives_what_the_text_means(values, meant):
    code = reading_of("column", values).code
    got = eval(code, {"pd": pd, "column": pd.Series(values)}).reset_index(drop=True)
    pd.testing.assert_series_equal(got, pd.Series(meant), check_dtype=False, check_names=False)


@pytest.mark.parametrize(
    "values",
    [
        ["1,5", "1", "5"],
        ["1.234,50", "2.000,00"],
        ["0,125", "3,250"],
        ["(12)", "15"],
        ["-$12", "$15"],
        ["$12", "€15"],
        ["1.2k", "3M"],
        ["12 kg", "300 g"],
        ["00501", "10001"],
        ["2020-01-05", "2021-03-04"],
        ["1h30m", "2h", "about 3h"],
        ["Leeds, UK", "Lyon, FR"],
        ["York", "Bath"],
    ],
)
def test_no_code_is_advised_that_would_misread_a_value(values):
    assert reading_of("column", values) is None


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_rare_spelling_is_shown_and_pandas_code_only_for_pandas(library):
    table = library({"year": [*map(str, range(1900, 1999)), "Ancient"], "n": list(range(100))})
    [line] = examples({"t": table, "note": "private"}, "", EVERYTHING).splitlines()
    assert line.startswith("t['year']: '1900', 'Ancient'")
    assert ("pd.to_numeric" in line) is (library is pd.DataFrame)


def test_a_wide_table_gets_few_lines_and_the_prompts_column_first():
    table = pd.DataFrame({name: ["some text"] for name in [*map(str, range(50)), "Country"]})
    shown = examples({"t": table}, "How many countries?", EVERYTHING)
    assert shown.startswith("t['Country']") and len(shown) < 600


def test_secrets_long_values_and_private_tables_are_not_shown():
    table = pd.DataFrame({"password": ["hunter2!x"], "essay": ["word " * 9], "town": ["York"]})
    assert examples({"t": table}, "", Disclosure(is_secret=holds_secrets)) == "t['town']: 'York'"
    assert examples({"t": table}, "", Disclosure(values=False)) == ""


def test_values_that_the_prompt_names_come_first_and_gaps_are_shown():
    table = pd.DataFrame({"n": [*"abcde"], "kind": ["ash", "elm", "fir", "Red Oak", None]})
    shown = examples({"t": table}, "How tall are red oaks?", EVERYTHING)
    assert shown.startswith("t['kind']: 'Red Oak', 'ash', 'elm', NaN\n")


def test_for_a_question_code_is_only_given_for_lists():
    table = pd.DataFrame({"tags": ["a; b", "a", "b"], "pay": ["1,200", "3", "4"]})
    shown = examples({"t": table}, "Which is it?", EVERYTHING, advise=False)
    assert shown.count(" use ") == 1 and "For the items use t['tags'].str.split('; ')" in shown
