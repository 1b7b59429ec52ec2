import functools
import types

import dask
import dask.array
import dask.dataframe
import duckdb
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from support.lazy_data import look_in_every_way

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.data.kinds import is_lazy
from seshat_jupyter.data.lookup import resolve
from seshat_jupyter.data.namespace import summarize_namespace
from seshat_jupyter.data.profile import profile


def look(value):
    """Describe a lazy value, also inside other things, and return its own profile."""
    assert is_lazy(value)
    cells = pd.Series([None, None], dtype=object)
    cells.array[0] = value
    holders = [
        [value],
        {"a": {"b": (value,)}},
        types.SimpleNamespace(inner=[value]),
        functools.partial(print, value),
        lambda table=value: table,
        ValueError(value),
        cells.to_frame(),
    ]
    for holder in (value, *holders):
        assert "raised" not in profile("v", holder).text
        summarize_namespace({"v": holder}, budget=300)
    with pytest.raises(ToolError, match="lives in"):
        resolve({"v": value}, "v.amount")
    return profile("v", value).text


def test_dask_runs_no_task():
    cluster = LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        # Even without a dashboard, the scheduler serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        source = pd.DataFrame({"amount": [3, 1, 2, 4], "city": list("abab")})
        frame = dask.dataframe.from_pandas(source, npartitions=2)
        assert "amount (int), city (text)" in look(frame)
        assert "Keep the work on Dask" in look(frame.set_index("amount"))
        assert "shape (4, 6), float" in look(dask.array.ones((4, 6)))
        for value in (frame.amount, frame.amount.sum(), frame.groupby("city"), dask.delayed(1)):
            assert "Nothing was computed" in look(value)
        assert cluster.scheduler.n_tasks == 0
        assert frame.amount.sum().compute() == 10
        assert cluster.scheduler.n_tasks > 0


def test_duckdb_runs_no_query():
    with duckdb.connect() as connection:
        connection.execute("create sequence reads")
        connection.execute("create view sales as select nextval('reads') amount, 'x' city")
        relation = connection.sql("from sales")
        assert "2 columns, rows not counted: amount (int), city (text)" in look(relation)
        assert "- sales: amount (int), city (text)" in look(connection)
        assert summarize_namespace({"r": relation}, budget=100) == (
            "r: DuckDB relation, lazy; keep the work on DuckDB\n  amount (int), city (text)"
        )
        assert relation.fetchall() == [(1, "x")]


def test_duckdb_keeps_the_result_being_fetched():
    with duckdb.connect() as connection:
        assert connection.execute("from range(3)").fetchone() == (0,)
        assert "Tables and views" in profile("con", connection).text
        assert connection.fetchone() == (1,)


def test_a_closed_connection():
    connection = duckdb.connect()
    connection.close()
    assert profile("con", connection).text.endswith("raised ConnectionException.")


def test_polars_collects_nothing():
    batches = []
    query = pl.LazyFrame({"amount": [1]}).map_batches(lambda batch: batches.append(1) or batch)
    assert "amount (int)" in look(query)
    assert batches == []
    query.collect()
    assert batches == [1]


def test_a_broken_query_says_why():
    assert "ColumnNotFoundError" in look(pl.LazyFrame({"a": [1]}).select("b"))


def test_ibis_runs_no_query_in_interactive_mode(monkeypatch):
    ibis = pytest.importorskip("ibis")
    monkeypatch.setattr(ibis.options, "interactive", True)
    backend = ibis.duckdb.connect()
    backend.raw_sql("create sequence reads")
    backend.raw_sql("create view sales as select nextval('reads') amount, 'x' city")
    table = backend.table("sales")
    assert "amount (int), city (text)" in look(table)
    assert look(table.amount.sum()).endswith("\nint")
    assert "Keep the work on Ibis" in look(backend)
    assert table.amount.execute().tolist() == [1]


def test_nothing_computes_a_dask_partition(open_session, model, tmp_path):
    def partition(number):
        (tmp_path / f"computed-{number}").touch()
        return pd.DataFrame({"amount": [number], "region": ["a"]})

    meta = pd.DataFrame({"amount": [0], "region": ["a"]}).head(0)
    # Sorted, it must compute even to say how many partitions it has.
    space = {"big": dask.dataframe.from_map(partition, range(3), meta=meta).sort_values("amount")}
    look_in_every_way(open_session(namespace=space), space, model, tmp_path, "big[big.amount > 1]")
    assert not list(tmp_path.glob("computed-*"))
    assert len(space["big"].compute()) == len(list(tmp_path.glob("computed-*"))) == 3


def test_nothing_reads_a_duckdb_relation(open_session, model, tmp_path):
    with duckdb.connect() as connection:
        connection.execute("create sequence reads")
        space = {"big": connection.sql("select nextval('reads') amount, 'x' region")}
        session = open_session(namespace=space)
        look_in_every_way(session, space, model, tmp_path, "big.filter('amount > 1')")
        assert space["big"].fetchall() == [(1, "x")]
