"""The probe and the comparison, with both sides in this process."""

import collections
import datetime
import decimal
import json
import pathlib
import pickle
import zoneinfo
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from seshat_jupyter.data.disclosure import EVERYTHING
from seshat_jupyter.tools.notebook.verification import probe, variables


def compared(folder, live, fresh, edit=lambda reply: None):
    variables.ask(live, (), folder)
    probe.answer(SimpleNamespace(user_ns=fresh, user_ns_hidden={}), str(folder))
    reply = json.loads((folder / "reply.json").read_text())
    edit(reply)
    (folder / "reply.json").write_text(json.dumps(reply))
    return variables.judge(live, (), folder, EVERYTHING)


MAKERS = {
    "number": lambda n: n,
    "text": lambda n: f"t{n}\ud800",
    "nested": lambda n: {"a": [1, (2, {n, "x"})], "b": float("nan")},
    "default": lambda n: collections.defaultdict(list, a=[n]),
    "decimal": lambda n: decimal.Decimal(n),
    "path": lambda n: pathlib.Path(f"f{n}"),
    "moment": lambda n: datetime.datetime(2020, 1, n, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
    "array": lambda n: np.array([[n, np.nan], [0, 1]]).T,
    "scalar": lambda n: np.float32(n),
    "masked": lambda n: np.ma.array([1, 2, 3], mask=[n == 1, n == 2, False]),
    "records": lambda n: np.array([(n, "a")], dtype=[("x", "i4"), ("y", "O")]),
    "sparse": lambda n: scipy.sparse.csc_matrix([[0, n]]),
    "objects": lambda n: pd.Series([1 if n == 1 else "1", [2], None]),
    "strings": lambda n: pd.DataFrame({"a": [f"s{n}", None]}),
    "nullable": lambda n: pd.Series([n, None], dtype="Int64"),
    "cut": lambda n: pd.cut(pd.Series([n, 3]), [0, 1, 5]),
    "dates": lambda n: pd.Series(1, pd.date_range(f"2020-01-0{n}", periods=2, tz="UTC")),
    "levels": lambda n: pd.DataFrame({"a": [n], "b": [2], "c": [3]}).set_index(["a", "b"]),
    "polars": lambda n: pl.DataFrame({"a": [[n], None], "d": [datetime.date(2020, 1, 1), None]}),
    "arrow": lambda n: pa.table({"a": [n, None]}),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_equal_values_match_and_unequal_ones_get_a_diff(tmp_path, make):
    outcome = compared(tmp_path, {"a": make(1), "b": make(1)}, {"a": make(1), "b": make(2)})
    assert outcome.same == ["a"]
    assert list(outcome.different) == ["b"]
    assert "no diff" not in outcome.different["b"][0]


def test_large_frames_are_compared_exactly(tmp_path):
    frame = pd.DataFrame({"a": pd.Series(range(200_000), dtype=object)})
    edited = frame.copy()
    edited.iloc[123_457, 0] = -1
    outcome = compared(tmp_path, {"a": frame, "b": frame}, {"a": frame.copy(), "b": edited})
    assert outcome.same == ["a"]
    assert outcome.different["b"][0] == "1 value changed in a"


def test_past_the_cap_only_fingerprints_are_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(variables, "MAX_VALUE_BYTES", 1_000)
    live, fresh = {"a": np.ones(999), "b": np.ones(999)}, {"a": np.ones(999), "b": np.zeros(999)}
    outcome = compared(tmp_path, live, fresh)
    assert outcome.same == ["a"]
    assert "fingerprint differs" in outcome.different["b"][0]
    assert not list(tmp_path.glob("*.pickle"))

    outcome = compared(tmp_path, live, fresh, lambda reply: reply["versions"].update(numpy="0.1"))
    assert not outcome.different
    assert "versions differ" in outcome.not_compared["b"]


class Touchy:
    def __reduce__(self):
        raise AssertionError("pickled")


def test_lazy_objects_and_own_classes_are_left_alone(tmp_path):
    computed = []
    lazy = pl.LazyFrame({"a": [1]}).map_batches(lambda frame: computed.append(1) or frame)
    values = {"lazy": lazy, "own": Touchy(), "inside": pd.Series([Touchy()]), "f": compared}
    outcome = compared(tmp_path, values, dict(values))
    assert list(outcome.not_compared) == ["lazy", "own", "inside"]
    assert not (computed or outcome.same or outcome.different)


def test_a_class_hidden_in_plain_data_is_not_loaded(tmp_path):
    (tmp_path / "value").write_bytes(pickle.dumps(collections.defaultdict(SimpleNamespace)))
    with pytest.raises(pickle.UnpicklingError, match="not plain data"):
        variables._load(tmp_path / "value")
