import collections
import datetime
import decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from seshat_jupyter.data.kinds import dtype_word, kind_of, library_of


class Orders(pd.DataFrame):
    pass


class DataFrame:
    pass


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (Orders(), "frame"),
        (DataFrame(), "other"),
        (pd.DataFrame, "class"),
        (pl.DataFrame(), "frame"),
        (pl.LazyFrame(), "lazy"),
        (pa.record_batch({"a": [1]}), "frame"),
        (pa.array([1]), "series"),
        (pd.RangeIndex(3), "index"),
        (pd.NaT, "scalar"),
        (np.ma.array([1]), "array"),
        (np.True_, "scalar"),
        (np.str_("a"), "text"),
        (scipy.sparse.dok_array((2, 2)), "sparse"),
        (collections.Counter(), "mapping"),
        (datetime.datetime(2024, 1, 1), "scalar"),
        (decimal.Decimal(1), "scalar"),
        (iter([]), "iterator"),
        (len, "function"),
        (np, "module"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_kind(value, kind):
    assert kind_of(value) == kind


def test_a_subclass_has_its_base_library():
    assert library_of(Orders()) == "pandas"


def duck(name):
    with duckdb.connect() as connection:
        return connection.sql(f"select null::{name}").types[0]


@pytest.mark.parametrize(
    ("word", "dtypes"),
    [
        ("int", [np.dtype("u1"), np.dtype(">i4"), pd.Int64Dtype(), pl.Int8, duck("ubigint")]),
        ("int", [pd.SparseDtype("int64"), pd.ArrowDtype(pa.int32()), "bigint", "!int64"]),
        ("float", [np.dtype("f4"), np.dtype(">f8"), pa.float64(), pl.Float32, duck("double")]),
        ("text", [np.dtype("U3"), pd.StringDtype(), pa.large_string(), pl.String, duck("text")]),
        ("bool", [np.dtype(bool), pd.BooleanDtype(), pl.Boolean, duck("bool")]),
        ("datetime", [np.dtype("M8[s]"), pd.DatetimeTZDtype(tz="UTC"), duck("timestamptz")]),
        ("date", [pa.date32(), pl.Date, duck("date")]),
        ("duration", [np.dtype("m8[s]"), pl.Duration("ms"), duck("interval")]),
        ("interval", [pd.IntervalDtype("int64")]),
        ("category", [pd.CategoricalDtype(["a"]), pl.Enum(["a"]), duck("enum('a')")]),
        ("list", [pa.list_(pa.int8()), pl.Array(pl.Int8, 2), duck("int[]"), duck("int[3]")]),
        ("struct", [np.dtype([("a", "i4")]), pl.Struct({"a": pl.Int8}), duck("struct(a int[])")]),
        ("bytes", [np.dtype("S2"), pa.binary(), pl.Binary, duck("blob")]),
        ("other", ["Secret(a)"]),
    ],
)
def test_dtype_word(word, dtypes):
    assert [dtype_word(dtype) for dtype in dtypes] == [word] * len(dtypes)
