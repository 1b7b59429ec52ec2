"""The SQL tools through Ibis. Its polars backend stands for those that we reach only through it."""

from pathlib import Path

import pandas as pd
import pytest
from support.isolation import missing
from support.lazy_data import look_in_every_way
from support.quick import not_quick
from support.sql import WRITES, Agent

ORDERS = pd.DataFrame({"id": [1, 2, 3], "region": ["N", "S", "N"], "amount": [10, 20, 30]})
MANY = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"

with_transactions = pytest.mark.parametrize("agent", ["duckdb", "sqlite"], indirect=True)


@pytest.fixture
def ibis():
    not_quick("Ibis")
    try:
        import ibis
    except ImportError:
        missing("Ibis")
    return ibis


@pytest.fixture(params=["duckdb", "sqlite", "polars"])
def agent(request, ibis, open_session, model):
    con = getattr(ibis, request.param).connect()
    if request.param == "duckdb" and not hasattr(con.con, "fetch_arrow_table"):
        pytest.skip("Ibis 12 needs DuckDB 1, so make test runs this in the oldest environment")
    create(con, "orders", ORDERS)
    yield Agent(con, open_session, model)
    con.disconnect()


def create(con, name, frame):
    """With a recent sqlglot, Ibis 12 writes broken SQL for its own create_table."""
    if con.name == "duckdb":
        con.con.from_df(frame).create(f'"{name}"')
    elif con.name == "sqlite":
        frame.to_sql(name, con.con, index=False)
    else:
        con.create_table(name, frame)


def amounts(agent):
    return sorted(agent.con.table("orders").to_pyarrow()["amount"].to_pylist())


def test_no_disguised_write_gets_through(agent):
    con, called = agent.con, []
    if con.name == "sqlite":
        con.con.create_function("wipe", 0, lambda: called.append(1))
    elif con.name == "duckdb":
        con.raw_sql("create sequence counter; create macro wipe() as nextval('counter')")
    writes = [*WRITES, "copy orders to 'made.csv'", "attach 'made.db' as made", "truncate orders"]
    if con.name == "sqlite":  # There a carriage return ends no comment.
        writes = [write for write in writes if "\r" not in write]
    assert agent.not_refused(writes) == []
    assert amounts(agent) == [10, 20, 30] and not called and not list(Path().glob("made*"))
    assert con.list_tables() == ["orders"]
    assert con.name != "duckdb" or con.raw_sql("select wipe()").fetchall() == [(1,)]


def test_a_result_is_bound_lazily_and_replays(agent, ibis):
    query = 'select region, sum(amount) as "in all" from orders group by 1 -- it\'s 100%'
    result = agent.query(query, name="totals")
    assert "2 rows." in result.text and "| 40" in result.text, result.text
    for totals in (agent.space["totals"], agent.replay()["totals"]):
        assert isinstance(totals, ibis.Table)
        assert sorted(totals.to_pyarrow()["in all"].to_pylist()) == [20, 40]
    agent.session.undo()
    assert "totals" not in agent.space


@with_transactions
def test_an_endless_result_is_bound(agent):
    source = "select range i from range(1000000000000000)"
    result = agent.query(source if agent.con.name == "duckdb" else MANY.format("i"), name="endless")
    assert "There are more" in result.text and agent.space["endless"].columns == ("i",)


@with_transactions
@pytest.mark.parametrize("how", ["limit", "interrupt"])
def test_a_long_query_is_stopped(agent, how):
    agent.stop(MANY.format("count(*)"), how, once=lambda: True)
    assert amounts(agent) == [10, 20, 30]


@with_transactions
def test_the_persons_transaction_is_not_committed(agent):
    agent.con.raw_sql("begin")
    agent.con.raw_sql("update orders set amount = 0")
    assert not agent.query("select * from orders").is_error
    assert not agent.use("sql_schema", table="orders").is_error
    assert "transaction of the user's" in agent.query("select * from orders", name="found").text
    agent.con.raw_sql("rollback")
    assert amounts(agent) == [10, 20, 30]


def test_errors_teach_and_odd_names_stay_names(agent):
    assert "Nearest to ordres: orders" in agent.query("select * from ordres").text
    assert "Nearest to amont: amount" in agent.query("select amont from orders").text
    create(agent.con, "Odd; name", pd.DataFrame({'unit "price"': [7]}))
    assert '"Odd; name"' in agent.use("sql_schema").text
    assert '"unit ""price"""' in agent.use("sql_schema", table="Odd; name").text
    assert "\n7\n" in agent.query('select * from "Odd; name"', name="odd").text


@with_transactions
def test_a_change_shows_its_effect_and_its_code_does_the_same(agent):
    agent.answer = lambda request: not request.target
    assert "Rolled back" in agent.execute("delete from orders").text
    assert "before it is committed" in agent.cards[0].reason
    assert "EVERY ROW" in agent.cards[1].preview.text
    agent.answer = lambda request: True
    assert (
        "1 row affected" in agent.execute("update orders set amount = amount + 1 where id = 1").text
    )
    agent.replay()
    assert not getattr(agent.con.con, "in_transaction", False) and amounts(agent) == [12, 20, 30]


@pytest.mark.parametrize("agent", ["polars"], indirect=True)
def test_a_backend_without_transactions_or_rules_for_paths(agent):
    assert "takes no SQL that changes it" in agent.execute("delete from orders").text
    assert "cannot be rolled back" in agent.cards[0].reason
    Path(".env").write_text("k\nhidden\n")
    assert "leave the connection out" in agent.query("select * from read_csv('.env')").text


@pytest.mark.parametrize("agent", ["duckdb"], indirect=True)
def test_nothing_collects_an_ibis_table(agent, ibis, model, tmp_path, monkeypatch):
    monkeypatch.setattr(ibis.options, "interactive", True)  # With this, even a repr runs a query.
    agent.con.raw_sql("create sequence reads")
    agent.con.raw_sql("create view sales as select nextval('reads') amount, 'x' region")
    agent.space["big"] = big = agent.con.table("sales")
    look_in_every_way(agent.session, agent.space, model, tmp_path, "big.filter(big.amount > 10)")
    assert big.to_pyarrow()["amount"].to_pylist() == [1]
