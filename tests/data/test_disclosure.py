import collections
import enum
import pathlib
import types
from typing import Literal

import dask.dataframe
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import OneHotEncoder

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.lookup import resolve
from seshat_jupyter.data.namespace import summarize_namespace
from seshat_jupyter.data.profile import headline, profile

WORD, NUMBER = "zqmarker", 731_597
SCHEMA = Disclosure(values=False)
NO_LABELS = Disclosure(values=False, shows_label=lambda variable, label: label == "kept")
COLUMNS = {"a": [WORD, WORD.upper(), f" {WORD}"], "b": [NUMBER] * 3, "c": [str(NUMBER)] * 3}


def figure():
    result = Figure(figsize=(2, 2))
    result.suptitle(WORD)
    result.subplots().bar([WORD], [NUMBER], label=WORD)
    return result


def function(key: Literal["zqmarker"] = WORD):
    """zqmarker"""


class Loud:
    """zqmarker"""

    def __init__(self, key=WORD):
        self.key = key

    def __repr__(self):
        return WORD


# Each shows a marker when everything is disclosed.
VALUES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[WORD] * 3),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "range index": lambda: pd.DataFrame({"a": [1]}, index=range(NUMBER, NUMBER + 1)),
    "multiindex": lambda: pd.DataFrame(COLUMNS).set_index(["a", "b"]).index,
    "categories": lambda: pd.Series([WORD], dtype="category"),
    "intervals": lambda: pd.cut(pd.Series([1]), [0, NUMBER]),
    "fill value": lambda: pd.Series([NUMBER], dtype=pd.SparseDtype(int, NUMBER)),
    "enum dtype": lambda: pl.Series([WORD], dtype=pl.Enum([WORD])),
    "polars struct": lambda: pl.DataFrame({"a": [{WORD: 1}]}),
    "arrow struct": lambda: pa.array([{WORD: 1}]),
    "array": lambda: np.array([[NUMBER]]),
    "0-d": lambda: np.array(WORD),
    "masked": lambda: np.ma.array([NUMBER]),
    "structured": lambda: np.array([(NUMBER,)], dtype=[(WORD, "i8")]),
    "record": lambda: np.array([(NUMBER,)], dtype=[(WORD, "i8")])[0],
    "sparse": lambda: scipy.sparse.csr_array([[NUMBER]]),
    "figure": figure,
    "axes": lambda: figure().axes[0],
    "coefficient": lambda: LinearRegression().fit([[0], [1]], [0, NUMBER]),
    "classes": lambda: DummyClassifier(strategy="constant", constant=WORD).fit([[0]], [WORD]),
    "nested parameter": lambda: ColumnTransformer([("a", OneHotEncoder(drop=[WORD]), ["a"])]),
    "dict": lambda: {WORD: {WORD: NUMBER}},
    "list": lambda: [WORD, [NUMBER], {WORD}],
    "range": lambda: range(NUMBER, NUMBER + 2),
    "text": lambda: WORD,
    "bytes": WORD.encode,
    "number": lambda: np.float64(NUMBER),
    "path": lambda: pathlib.Path(WORD),
    "enum member": lambda: enum.Enum("Choice", [WORD])[WORD],
    "function": lambda: function,
    "class": lambda: Loud,
    "object": Loud,
    "exception": lambda: KeyError(WORD),
    "broken query": lambda: pl.LazyFrame({"a": [1]}).select(WORD),
}
LABELS = {
    "pivot": lambda: pd.get_dummies(pd.Series([WORD, "kept", None])),
    "repeated": lambda: pd.DataFrame([[None, 1]], columns=[f"{WORD} "] * 2),
    "polars": lambda: pl.DataFrame({WORD: [1]}),
    "arrow": lambda: pa.table({WORD: [1]}),
    "series": lambda: pd.Series([1], name=WORD),
    "nested series": lambda: [pl.Series(WORD, [1])],
    "index name": lambda: pd.DataFrame({"kept": [1]}).rename_axis(WORD),
    "features": lambda: LinearRegression().fit(pd.DataFrame({WORD: [0, 1]}), [0, 1]),
    "steps": lambda: ColumnTransformer([(WORD, OneHotEncoder(), [WORD])]),
    "row": lambda: collections.namedtuple("Row", [WORD])(1),
    "attributes": lambda: types.SimpleNamespace(**{WORD: 1}),
    "dask": lambda: dask.dataframe.from_pandas(pd.DataFrame({WORD: [1]})),
    "duckdb": lambda: duckdb.connect().execute(f"create table {WORD} ({WORD} int)"),
    "lazy polars": lambda: pl.LazyFrame({WORD: [1]}),
}


def all_that_is_said(value, disclosure):
    result = profile("v", value, disclosure=disclosure)
    said = [
        result.text,
        WORD * len(result.images),
        headline("v", value, disclosure),
        summarize_namespace({"v": value}, budget=500, disclosure=disclosure),
    ]
    for reference in ("v.zqmarke", "v['zqmarke']", "v[99]"):
        with pytest.raises(ToolError) as caught:
            resolve({"v": value}, f"{reference}.nothing", disclosure)
        said.append(str(caught.value))
    return "\n".join(said)


def has_marker(text):
    return WORD in text.lower() or str(NUMBER) in text.replace(",", "")


@pytest.mark.parametrize("name", VALUES)
def test_no_value_is_disclosed(name):
    value = VALUES[name]()
    assert has_marker(all_that_is_said(value, EVERYTHING))
    for holder in (value, [value], {"key": value}, types.SimpleNamespace(inner=value)):
        said = all_that_is_said(holder, SCHEMA)
        assert not has_marker(said), said
        assert "raised" not in said


@pytest.mark.parametrize("name", LABELS)
def test_no_withheld_label_is_disclosed(name):
    value = LABELS[name]()
    assert has_marker(all_that_is_said(value, SCHEMA))
    said = all_that_is_said(value, NO_LABELS)
    assert not has_marker(said), said
    assert "raised" not in said


def test_no_query_text_is_disclosed():
    with duckdb.connect() as connection:
        query = f"select '{WORD}'::enum('{WORD}') a, {{'{WORD}': {NUMBER}}} b"
        said = all_that_is_said(connection.sql(query), SCHEMA)
    assert "a (category), b (struct)" in said
    assert not has_marker(said)


def test_names_types_and_counts_remain():
    frame = pd.DataFrame({"kept": ["a", "b", None], "x": [1, 2, 3], "y": [1, None, 2]})
    assert profile("df", frame, disclosure=NO_LABELS).text.splitlines() == [
        "df: pandas DataFrame, 3 rows × 3 columns",
        "Findings:",
        "- missing values: kept (1), 1 column with a withheld name",
        "Columns (1 text, 1 int, 1 float):",
        "- 2 columns with withheld names",
        "- kept: text, 1 null, 2 distinct",
    ]
    summary = summarize_namespace({"df": frame}, budget=100, disclosure=NO_LABELS)
    assert summary.endswith("\n  kept (text), 2 columns with withheld names")


def test_labels_are_judged_by_the_variable_that_a_reference_starts_with():
    disclosure = Disclosure(False, lambda variable, label: variable == "df")
    assert headline("df['a']", pd.Series([1], name="a"), disclosure).endswith("named a")
