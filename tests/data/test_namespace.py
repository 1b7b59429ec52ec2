import json
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.data.namespace import summarize_namespace, user_variables


@pytest.fixture
def sales():
    return pd.DataFrame({"region": ["North", "South"], "unit price": [1.5, None]})


def test_user_variables():
    hidden = {"In": [], "exit": object()}
    namespace = hidden | {"exit": 3, "_x": 1, "_": 2, "pd": pd, "nothing": None, 4: 5, "@a": 1}
    assert user_variables(namespace, hidden) == {"exit": 3, "pd": pd, "nothing": None}


def test_summary(sales):
    variables = {"pd": pd, "json": json, "n": 3, "note": "x" * 500, "sales": sales, "k": [1, 2]}
    assert summarize_namespace(variables, budget=200, prefer=["k", "gone"]).splitlines() == [
        "k: list, 2 items",
        "sales: pandas DataFrame, 2 rows × 2 columns",
        "  region (text), 'unit price' (float)",
        "n: int = 3",
        "note: str, 500 characters",
        "imported: pandas as pd, json",
    ]


def test_no_variables():
    assert summarize_namespace({}, budget=50) == "No variables are defined."


@pytest.mark.parametrize(
    "value",
    [
        "abcd",
        b"abcd",
        ["abcd"],
        ("abcd", 1),
        {"abcd"},
        {"abcd": 1},
        Path("abcd"),
        uuid.UUID("abcd" * 8),
        np.str_("abcd"),
        np.array(["abcd"]),
        pd.DataFrame({"x": ["abcd"]}),
        pl.DataFrame({"x": ["abcd"]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_no_text_is_shown(value):
    summary = summarize_namespace({"v": value}, budget=200)
    assert type(value).__name__ in summary and "abcd" not in summary


@pytest.mark.parametrize("budget", [120, 300, 2000])
def test_a_crowded_namespace_fits_and_counts_what_it_leaves_out(sales, budget):
    wide = pd.DataFrame(np.zeros((2, 2000))).add_prefix("c")
    variables = {f"v{n}": n for n in range(1000)} | {"wide": wide, "sales": sales}
    text = summarize_namespace(variables, budget=budget, prefer=["sales"])
    lines = text.splitlines()
    assert estimate_tokens(text) <= budget
    assert lines[1] == "  region (text), 'unit price' (float)"
    shown = sum(not line.startswith((" ", "…")) for line in lines)
    assert lines[-1] == f"… {1002 - shown:,} more variables left out"
    if budget > 120:
        assert lines[3].endswith(f"… {2000 - lines[3].count('(float)'):,} more")


def test_every_budget_is_kept(sales):
    variables = {"a": sales, "b": sales, "n": 1, "pd": pd}
    for budget in range(80):
        assert estimate_tokens(summarize_namespace(variables, budget=budget)) <= budget


def test_large_data_is_not_read():
    column = np.arange(2_000_000)
    variables = {
        "a": pd.DataFrame({"x": column, "y": np.full(len(column), "t", dtype=object)}),
        "b": pl.DataFrame({"x": column}),
        "c": column,
        "d": [0] * len(column),
        "e": "x" * len(column),
    }
    tracemalloc.start()
    try:
        text = summarize_namespace(variables, budget=500)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text.count("2,000,000") == 4
    assert peak < len(column) / 2
