"""What the SQL tools add to a bare driver, and what they cost on large databases. Wall time."""

import sqlite3
import warnings
from statistics import median

import duckdb
import pandas as pd
import psutil
import psycopg
from harness import isolated, judge, show, timed
from support.postgres import postgres_server

from seshat_jupyter import Client

MILLION = """create table t as
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
select i as id, i * 0.5 as price, 'item ' || (i % 1000) as item from n"""
QUERY = "select id, cast(price as double precision) as price, item from t"


def use(session, tool, **arguments):
    result = session.call_tool(tool, {"connection": "con"} | arguments)
    assert not result.is_error, result.text


def bind(name, con, bare):
    con.execute(MILLION)
    con.commit()
    space, ours, theirs = {"con": con}, [], []
    with Client(namespace=space) as client:
        session = client.create_session()
        for _ in range(12):
            theirs.append(timed(bare))
            ours.append(timed(lambda: use(session, "sql_query", query=QUERY, name="df")))
            session.undo()
    ours, theirs = median(ours[1:]), median(theirs[1:])
    show(f"A million rows from {name}", "ms", {"bare": theirs * 1e3, "sql_query": ours * 1e3})
    judge(f"{ours / theirs:.2f} times", "at most 1.2", ours / theirs <= 1.2)


def preview():
    con, process = duckdb.connect("large.duckdb"), psutil.Process()
    con.execute("create table t as select range as id, range % 7 as k from range(100000000)")
    con.close()
    with Client(namespace={"con": duckdb.connect("large.duckdb")}) as client:
        session, before = client.create_session(), process.memory_info().rss
        seconds = timed(lambda: use(session, "sql_query", query="select * from t"))
        added = (process.memory_info().rss - before) / 1e6
    print("\nA preview of 100 million rows in DuckDB")
    judge(f"{seconds:.2f} s, {added:.0f} MB", "under 1 s and 50 MB", seconds < 1 and added < 50)


def many_tables(name, con):
    for start in range(0, 10_000, 500):
        con.execute("begin") if name != "PostgreSQL" else None
        for number in range(start, start + 500):
            con.execute(f"create table table_{number} (a int, b int)")
        con.commit()
    with Client(namespace={"con": con}) as client:
        session = client.create_session()
        asked = (None, "table_77*", "table_777")
        seconds = max(timed(lambda t=t: use(session, "sql_schema", table=t)) for t in asked)
    print(f"\nThe slowest of a list, a search and a description, among 10,000 tables in {name}")
    judge(f"{seconds:.2f} s", "under 2 s", seconds < 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with isolated(), postgres_server() as address, psycopg.connect(address) as postgres:
        lite, duck = sqlite3.connect("a.db"), duckdb.connect("a.duckdb")
        bind("SQLite", lite, lambda: pd.read_sql(QUERY, lite))
        bind("PostgreSQL", postgres, lambda: pd.read_sql(QUERY, postgres))
        bind("DuckDB", duck, lambda: duck.sql(QUERY).df())
        preview()
        for name, con in (("SQLite", lite), ("PostgreSQL", postgres), ("DuckDB", duck)):
            many_tables(name, con)
