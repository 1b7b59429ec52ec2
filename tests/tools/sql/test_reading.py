import signal
import threading
from pathlib import Path

import pandas as pd
import pytest
from support.kernels import Kernel
from support.notebooks import Editor
from support.requests import everything_sent

from seshat_jupyter.data.sql import database, duck, postgres
from seshat_jupyter.runtime.internals import state_of

one_of_each = pytest.mark.parametrize("shop", ["sqlite", "duckdb", "psycopg2"], indirect=True)

MANY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < {}) select {} from n"
)
WRITES = [
    "delete from orders",
    "DeLeTe/**/FROM orders",
    "/* select */ delete from orders",
    "-- select\ndelete from orders",
    "\ufeffdelete from orders",
    "(delete from orders)",
    "update orders set amount = 0 returning *",
    "insert into orders select 9, 'x', 0",
    "replace into orders values (1, 'x', 0)",
    "merge into orders using (select 1 id) s on orders.id = s.id when matched then delete",
    "truncate orders",
    "drop table orders",
    "alter table orders add x int",
    "create table made as select 1",
    "create temp table made as select 1",
    "create view made as select 1",
    "create index made on orders (amount)",
    "select * into made from orders",
    "select 1; delete from orders",
    "select 1; commit; delete from orders; commit",
    "select ';'; delete from orders --'",
    "select '\\'; delete from orders; --'",
    "select 1 /* /* */ ; delete from orders; /* */ */",
    "select 1) as q; commit; delete from orders; commit; select * from (select 1",
    "select $a$ $a$; delete from orders",
    "select 1\0; delete from orders",
    "with gone as (delete from orders returning *) select * from gone",
    "with x as (select 1) delete from orders",
    "with x as (update orders set amount = 0 returning 1) select 1",
    "with x as (select 1) insert into orders select 9, 'x', 0",
    "explain analyze delete from orders",
    "explain (analyze) update orders set amount = 0",
    "explain analyze create table made as select 1",
    "copy orders to 'made.csv'",
    "copy (select 1) to program 'touch made'",
    "attach 'made.db' as made",
    "vacuum into 'made.db'",
    "export database 'made'",
    "pragma user_version = 7",
    "pragma query_only = 0",
    "set transaction read write",
    "begin",
    "commit",
    "call wipe()",
    "do $$ begin delete from orders; end $$",
    "prepare p as delete from orders",
    "install httpfs",
    "analyze",
    "select * from orders for update",
    "select wipe()",
    'select "wipe" ()',
    "select * from orders where amount = wipe()",
]
OWN_WRITES = {
    "sqlite": ["select load_extension('made')", "select * from pragma_optimize"],
    "duckdb": [
        "select nextval('counter')", "select * from checkpoint()", "from force_checkpoint()",
        "select * from query('select nextval(''counter'')')", "select * from enable_logging()",
        "select setseed(0.1)", "select * from hidden",
    ],
    "postgres": [
        "select nextval('counter')", "select pg_catalog.setval('counter', 5)",
        "select * from hidden",
        "select set_config('transaction_read_only', 'off', true)", "select pg_advisory_lock(1)",
        "select pg_terminate_backend(pg_backend_pid())",
        "select (pg_backend_pid()).pg_cancel_backend",
        "select 1 --\r; delete from orders",
        "select lo_create(0)", "select pg_reload_conf()", "select pg_stat_reset()",
        "select query_to_xml('select wipe()', true, true, '')", 'select U&"\\0077ipe"()',
    ],
}  # fmt: skip


@one_of_each
def test_no_disguised_write_gets_through(shop):
    called = []
    if shop.dialect == "sqlite":
        shop.space["con"].create_function("wipe", 0, lambda: called.append(1))
    elif shop.dialect == "duckdb":
        shop.own("create sequence counter", "create macro wipe() as nextval('counter')")
    else:
        body = "delete from orders; select 1"
        shop.own(
            "create sequence counter",
            f"create function wipe() returns int as '{body}' language sql",
        )
    if shop.dialect != "sqlite":
        shop.own("create view hidden as select wipe()")
    files = set(Path().iterdir())
    for write in WRITES + OWN_WRITES[shop.dialect]:
        for name in (None, "bound"):
            result = shop.session.call_tool(
                "sql_query", {"query": write, "connection": "con", "name": name}
            )
            assert result.is_error, write
    assert shop.amounts == [10, 20, 30] and not called and set(Path().iterdir()) == files
    assert "made" not in shop.use("sql_schema").text
    assert shop.dialect == "sqlite" or shop.own("select nextval('counter')") == [(1,)]


@one_of_each
def test_ordinary_queries_run(shop):
    for query in [
        "select replace(region, 'N', 'n'), round(avg(amount), 1) from orders group by 1;",
        "select 'delete; drop' as \"update\", '100%' from orders where id in (1, 2) -- the end",
        "with t as (select * from orders) select count(*), random() from t",
        "(select id from orders) union all (select 4)"
        if shop.dialect != "sqlite"
        else "values (1)",
        "select a.id, b.id, sum(a.id) over () from orders a, orders b",
        "explain select * from orders",
    ]:
        result = shop.query(query)
        assert not result.is_error, result.text


def test_it_asks_once_for_each_connection(shop):
    assert "North" in shop.query("select * from orders").text
    shop.query("select 1", name="one")
    shop.use("sql_schema")
    assert len(shop.cards) == 1
    shop.space["other"] = __import__("duckdb").connect()
    shop.query("select 1", connection="other")
    assert len(shop.cards) == 2


def test_the_tools_are_sent_at_once_and_no_address_is(shop, model):
    shop.space.pop("address", None)
    shop.query("select 1")
    sent = [tool["function"]["name"] for tool in model.requests[0].body["tools"]]
    assert {"sql_schema", "sql_query", "sql_execute"} <= set(sent)
    assert shop.dialect[:6] in str(model.requests[0].body["messages"][-1]).lower()
    assert "tester" not in everything_sent(model)


def test_a_preview_says_that_there_is_more_and_a_bound_result_replays(shop):
    query = MANY.format(50, "i, i * 0.5 as half, '5% \"a\" :b' as note, null as nothing_at_all")
    assert "The first 20 rows. There are more." in shop.query(query).text
    assert "50 rows." in shop.query(query, name="numbers").text
    [step] = state_of(shop.session).timeline.done[-1].steps
    exec(step.code, again := {n: v for n, v in shop.space.items() if n in ("con", "sqlalchemy")})
    pd.testing.assert_frame_equal(again["numbers"], shop.space["numbers"])
    assert len(again["numbers"]) == 50 and "seshat" not in step.code
    shop.session.undo()
    assert "numbers" not in shop.space


@one_of_each
def test_a_result_past_the_limit_is_not_bound_in_part(shop, monkeypatch):
    for module in (database, duck, postgres):
        monkeypatch.setattr(module, "MOST_CELLS", 100)
    assert not shop.query(MANY.format(50, "i, i as j"), name="fits").is_error
    assert "Filter or aggregate" in shop.query(MANY.format(51, "i, i as j"), name="big").text
    assert "big" not in shop.space


@pytest.mark.parametrize("shop", ["sqlite", "duckdb", "psycopg", "psycopg2"], indirect=True)
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_the_persons_transaction_is_left_open_and_sound(shop, ending):
    con = shop.space["con"]
    cursor = con if shop.engine == "duckdb" else con.cursor()
    if shop.engine == "duckdb":
        con.begin()
    cursor.execute("update orders set amount = 0")
    assert not shop.query("select * from orders").is_error
    assert shop.query("select cast(region as integer) / nothing_here from orders").is_error
    assert "transaction of the user's open" in shop.execute("delete from orders").text
    cursor.execute("update orders set amount = amount + 1")
    getattr(con, ending)()
    assert shop.amounts == ([1, 1, 1] if ending == "commit" else [10, 20, 30])


@pytest.mark.parametrize("shop", ["alchemy-sqlite", "alchemy-postgres"], indirect=True)
def test_a_transaction_under_sqlalchemy_is_left_open(shop):
    with shop.space["con"].connect() as shop.space["link"]:
        shop.space["link"].exec_driver_sql("update orders set amount = 0")
        assert not shop.query("select 1").is_error
        assert "0" in shop.query("select max(amount) from orders", connection="link").text
        shop.space["link"].commit()
    assert shop.amounts == [0, 0, 0]


@pytest.mark.parametrize("how", ["limit", "interrupt"])
@pytest.mark.slow
def test_a_long_query_is_stopped_on_the_engine(shop, how):
    endless = MANY.format(10**15, "count(*)").replace("select 1", "select cast(1 as bigint)")
    if how == "limit":
        shop.session.configure(tool_timeout=0.3)
        assert "stopped after 0.3 s" in shop.query(endless).text
    else:
        main = threading.main_thread().ident
        shop.answer = lambda _: not threading.Timer(0.5, signal.pthread_kill, (main, 2)).start()
        with pytest.raises(KeyboardInterrupt):
            shop.query(endless)
    if shop.dialect == "postgres":
        running = (
            "select 1 from pg_stat_activity where state = 'active' and pid != pg_backend_pid()"
        )
        assert shop.own(running) == []
    shop.own("update orders set amount = 1")
    assert shop.amounts == [1, 1, 1]


def test_an_error_gives_the_nearest_names_and_the_connection_works_on(shop):
    assert "Nearest to ordres: orders" in shop.query("select * from ordres").text
    assert "Nearest to amont: amount" in shop.query("select amont from orders").text
    assert "These are: con" in shop.query("select 1", connection="conn").text
    assert not shop.query("select amount from orders").is_error


def test_the_schema_has_keys_and_odd_names_stay_names(shop):
    odd = 'Odd "name"; drop table orders; --'
    written = '"' + odd.replace('"', '""') + '"'
    shop.own(
        f'create table {written} ("unit price" real not null, o integer references orders (id))'
    )
    if shop.dialect != "sqlite":
        shop.own(
            "comment on table orders is 'One row a sale'",
            "comment on column orders.amount is 'EUR'",
        )
    shop.own("analyze")
    listing, one = shop.use("sql_schema").text, shop.use("sql_schema", table="ORDERS").text
    assert written in listing and "orders: about 3 rows" in listing and "PRIMARY KEY" in one
    assert shop.dialect == "sqlite" or ("One row a sale" in listing and "-- EUR" in one)
    described = shop.use("sql_schema", table=odd).text
    assert (
        '"unit price"' in described and "NOT NULL" in described and "REFERENCES orders" in described
    )
    assert "1 table like 'ord*'" in shop.use("sql_schema", table="ord*").text
    assert "The nearest: orders" in shop.use("sql_schema", table="ordres").text
    assert shop.session.call_tool("inspect_variable", {"name": "con"}).text == listing


@one_of_each
def test_schema_privacy_holds_for_rows_names_and_errors(shop, model):
    shop.session.configure(privacy="schema")
    shop.query("select region, amount from orders", name="found")
    shop.query(
        "select json(region) from orders"
        if shop.dialect == "sqlite"
        else "select region::int from orders"
    )
    shop.query("pivot orders on region using sum(amount)", name="wide")
    shop.execute("update orders set amount = 1")
    if shop.dialect == "duckdb":
        shop.execute("create table wide as pivot orders on region using sum(amount)")
        assert "names withheld" in shop.use("sql_schema", table="wide").text
        shop.query("select * from wide")
        shop.query("select nort from wide")
    sent = everything_sent(model)
    assert "North" not in sent and "3 rows" in sent and "region, amount" in sent


@pytest.fixture
def frames(open_session):
    import polars as pl
    import pyarrow as pa

    space = {
        "df": pd.DataFrame({"k": [1, 2]}),
        "other": pl.DataFrame({"k": [2]}),
        "arrow": pa.table({"k": [2]}),
    }
    Path("data").mkdir()
    for name in ("a", "b"):
        Path(f"data/{name}.csv").write_text("k\n2\n")
    space["df"].to_parquet("it's.parquet")
    Path(".env").write_text("k\nhidden\n")
    return open_session(namespace=space, on_approval=lambda request: False), space


def ask(session, model, query, **arguments):
    from seshat_jupyter.testing import call

    model.add(call("sql_query", query=query, **arguments), "Done.")
    return session.submit_message("go").calls[0].result


def test_duckdb_queries_frames_and_files_unasked(frames, model):
    session, space = frames
    query = """select count(*) as n from df join other using (k) join arrow using (k)
    join 'data/*.csv' a using (k), read_parquet(['it''s.parquet']) p"""
    result = ask(session, model, query, name="counted")
    assert space["counted"].n.tolist() == [4], result.text
    exec(state_of(session).timeline.done[-1].steps[0].code, again := dict(space, counted=None))
    assert again["counted"].n.tolist() == [4]
    assert "df: frame, about 2 rows" in session.call_tool("sql_schema").text
    assert "k BIGINT" in session.call_tool("sql_schema", {"table": "df"}).text


def test_duckdb_reads_files_under_the_rules_for_paths(frames, model, home):
    session, _ = frames
    (home / "outside.csv").write_text("k\nhidden\n")
    Path("data/private.csv").write_text("k\nhidden\n")
    Path("linked").mkdir()
    Path("linked/a.csv").symlink_to(home / "outside.csv")
    session.configure(deny="read_file(private.csv)")
    for source in [
        "read_csv('.env')", "read_text('.e' || 'nv')", "read_csv('.e*')", f"'{home}/outside.csv'",
        "'data/private.csv'", '"data/private.csv"', "'data/*.csv'", "df, 'data/private.csv'",
        "read_csv(['data/a.csv', 'data/private.csv'])", "'linked/*.csv'", "glob('../*/*.csv')",
        "query_table('data/private.csv')", "read_csv(e'data/pr\\x69vate.csv')",
    ]:  # fmt: skip
        result = ask(session, model, f"select * from {source}")
        assert result.is_error and "hidden" not in result.text, source


def test_duckdb_starts_a_path_at_the_workspace(open_session, model, tmp_path):
    (tmp_path / "a.csv").write_text("k\n7\n")
    assert "7" in ask(open_session(workspace=tmp_path), model, "from 'a.csv'").text


def test_a_mention_completes_and_attaches_a_table(kernel, model):
    kernel.run(
        "import sqlite3; con = sqlite3.connect(''); con.execute('create table orders (amount)')"
    )
    assert kernel.complete("%agent Sum @ord") == ["%agent Sum @con.orders"]
    model.add("Done.")
    kernel.run("%agent Sum @con.orders")
    assert "amount" in everything_sent(model)


def test_a_query_of_the_persons_own_is_verified_and_exported(model, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("work.ipynb").absolute()))
    with Kernel() as kernel:
        editor = Editor(kernel)
        editor.add("import sqlite3; con = sqlite3.connect(':memory:')")
        editor.add('%agent_call sql_query("select 7 as n", "con", name="found")')
        editor.add("assert found.n[0] == 7")
        editor.save("work.ipynb")
        for magic in ("%agent_verify", "%agent_export", "%agent_verify work-plain.ipynb"):
            cell = kernel.run(magic)
            assert cell.ok, cell.text
    assert "agent_call" not in Path("work-plain.ipynb").read_text()
