import collections

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.data.lookup import resolve

COLUMNS = {"amount": [5, 6], "unit price": [7, 8], "count": [9, 10]}


class Model:
    __slots__ = ("calls", "weights")

    def __init__(self):
        self.weights, self.calls = [1, 2], []

    @property
    def costly(self):
        self.calls.append("costly")

    def __getattr__(self, name):
        self.calls.append(name)

    def __getitem__(self, key):
        self.calls.append(key)


@pytest.fixture
def variables():
    return {
        "df": pd.DataFrame(COLUMNS, index=["a", "b"]),
        "pol": pl.DataFrame(COLUMNS),
        "arrow": pa.table(COLUMNS),
        "d": collections.defaultdict(list, key=[3, 4]),
        "grid": np.arange(6).reshape(2, 3),
        "model": Model(),
        "point": collections.namedtuple("Point", "x y")(1, 2),
    }


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("df.amount['b']", 6),
        (' df["unit price"][0] ', 7),
        ("df.count[-1]", 10),
        ("df.index[0]", "a"),
        ("pol.amount[1]", 6),
        ("arrow['unit price'][0]", 7),
        ("d['key'][-1]", 4),
        ("grid[1, 2]", 5),
        ("model.weights[0]", 1),
        ("point.y", 2),
    ],
)
def test_resolves(variables, reference, expected):
    assert resolve(variables, reference) == expected


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("dff", "Did you mean df"),
        ("df.amont", "Did you mean amount"),
        ("pol['unit_price']", "Did you mean 'unit price'"),
        ("df.T", "Properties and methods are not evaluated"),
        ("d['kye']", "Did you mean key"),
        ("d['key'][2]", "out of range for 2 items"),
        ("model.weight", "Did you mean weights"),
        ("model.costly", "not evaluated"),
        ("model[0]", "cannot be looked up"),
        ("model.__class__", "Unknown attribute"),
        *[
            (reference, "not a variable or a part of one")
            for reference in ("", "d.clear()", "d[d.clear()]", "df +", "1", "d[[1]]", "d\0")
        ],
        pytest.param("d" + "[0]" * 10_000, "not a variable", id="long"),
    ],
)
def test_refuses_without_side_effects(variables, reference, message):
    with pytest.raises(ToolError, match=message):
        resolve(variables, reference)
    assert variables["model"].calls == []
    assert variables["d"] == {"key": [3, 4]}
