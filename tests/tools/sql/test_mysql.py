"""The SQL tools on MariaDB through SQLAlchemy, and the path that any other dialect takes."""

import contextlib
import getpass
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy
from support.isolation import isolated_environment, missing
from support.ports import reserved_port
from support.quick import not_quick
from support.sql import WRITES, Agent
from support.waiting import until

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.sql import database, mysql, others
from seshat_jupyter.data.sql.statements import Statement

FILL = [
    "drop database if exists shop",
    "create database shop",
    "use shop",
    "create table orders (id int primary key, region text, amount int comment 'EUR')",
    "insert into orders values (1, 'North', 10), (2, 'South', 20), (3, 'North', 30)",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    not_quick("database server")
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or missing("MariaDB")
    folder, port = tmp_path_factory.mktemp("mariadb"), reserved_port()
    options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
    base, environment = Path(program).parents[1], isolated_environment(folder)
    install = [
        base / "bin/mariadb-install-db",
        *options,
        f"--basedir={base}",
        "--skip-name-resolve",
    ]
    subprocess.run(install, check=True, capture_output=True, env=environment)
    options += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/s"]
    options += [f"--user={getpass.getuser()}", "--skip-grant-tables"]
    address = f"mysql+pymysql://tester@127.0.0.1:{port}"
    admin = sqlalchemy.create_engine(address, isolation_level="AUTOCOMMIT")

    def is_up():
        with contextlib.suppress(sqlalchemy.exc.OperationalError), admin.connect():
            return True

    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL, env=environment) as child:
        try:
            until(is_up)
            yield address, admin
        finally:
            admin.dispose()
            child.kill()


@pytest.fixture
def own(server):
    """Runs statements on another connection, and returns the first column of the last."""

    def run(*statements):
        with server[1].connect() as link:
            results = list(map(link.exec_driver_sql, statements))
            return results[-1].scalars().all() if results[-1].returns_rows else None

    run(*FILL)
    return run


@pytest.fixture(params=["mysql", "generic"])
def agent(request, server, own, open_session, model, monkeypatch):
    if request.param == "generic":
        monkeypatch.setattr(mysql, "Mysql", others.Dbapi)
    engine = sqlalchemy.create_engine(f"{server[0]}/shop")
    yield Agent(engine, open_session, model)
    engine.dispose()


only_mysql = pytest.mark.parametrize("agent", ["mysql"], indirect=True)
AMOUNTS = "select amount from orders order by id"


def test_no_disguised_write_gets_through(agent, own):
    made = Path("made").absolute()
    for name in ("wipe", "initcap"):
        own(f"create function {name}() returns int begin delete from orders; return 1; end")
    own("create sequence counter", "create view hidden as select wipe()")
    writes = [
        *WRITES,
        f"select 1 into outfile '{made}'",
        f"select 1 /*! into dumpfile '{made}' */",
        f"select 1 /*M! into dumpfile '{made}' */",
        "select 1 --1, wipe()",
        "select 1 # '\n, wipe() -- '",
        "select shop.wipe()",
        "select `wipe`()",
        "select @made := 1",
        "select get_lock('made', 0)",
        "select load_file('made')",
        "select next value for counter",
        "select setval(counter, 5)",
        "select * from orders lock in share mode",
        "show tables where wipe()",
        "do wipe()",
    ]
    if mysql.Mysql is not others.Dbapi:
        writes += ["select * from hidden", "select initcap()"]
    assert agent.not_refused(writes) == []
    assert own(AMOUNTS) == [10, 20, 30] and not made.exists()
    assert own("select nextval(counter)") == [1]


def test_a_preview_is_bounded_and_a_bound_result_replays(agent, monkeypatch):
    for end in ("", "-- all", "limit 999999999999", "limit 5, 99999999999", "limit 9999 offset 5"):
        assert "There are more" in agent.query(f"select * from seq_1_to_999999999999 {end}").text
    query = "select seq, seq / 2 half, '5% :a' note, null none from seq_1_to_50"
    assert "50 rows" in agent.query(query, name="found").text
    pd.testing.assert_frame_equal(agent.replay()["found"], agent.space["found"])
    for module in (database, others):
        monkeypatch.setattr(module, "MOST_CELLS", 199)
    assert "Filter or aggregate" in agent.query(query, name="big").text


@only_mysql
def test_built_in_functions_that_sqlglot_lacks_run(agent):
    result = agent.query("select now(), find_in_set('b', 'a,b') * 111, field(1, 1)")
    assert "222" in result.text, result.text


@only_mysql
@pytest.mark.parametrize("how", ["limit", "interrupt"])
def test_a_long_query_is_stopped_on_the_server(agent, own, how):
    running = "select id from information_schema.processlist where info like 'select max(%%'"
    agent.stop("select max(md5(seq)) from seq_1_to_999999999999", how, once=lambda: own(running))
    assert own(running) == []
    assert not agent.session.call_tool(
        "sql_query", {"query": "select 1", "connection": "con"}
    ).is_error


def test_the_persons_connection_is_left_as_it_was(agent, own):
    with agent.con.connect() as link:
        agent.space["con"] = link
        assert "Nearest to amont: amount" in agent.query("select amont from orders").text
        assert "30" in agent.query("select max(amount) from orders").text
        own("update orders set amount = 77 where id = 3")
        with link.begin():
            assert link.exec_driver_sql("select max(amount) from orders").scalar() == 77
            link.exec_driver_sql("update orders set amount = 55")
            assert "55" in agent.query("select max(amount) from orders").text
            assert "Nearest to ordres: orders" in agent.query("select * from ordres").text
            assert "transaction of the user's" in agent.execute("delete from orders").text
            assert own(AMOUNTS) == [10, 20, 77]
    assert own(AMOUNTS) == [55, 55, 55]


def test_the_schema_has_keys_and_odd_names_stay_names(agent, own):
    own(
        "create table `Odd ``a``; b` (`unit price` int, "
        "foreign key (`unit price`) references orders (id))"
    )
    assert "`Odd ``a``; b`" in agent.use("sql_schema").text
    odd = agent.use("sql_schema", table="Odd `a`; b").text
    assert "`unit price` INTEGER" in odd and "REFERENCES orders(id)" in odd
    orders = agent.use("sql_schema", table="orders").text
    assert "PRIMARY KEY (id)" in orders and "-- EUR" in orders


def test_a_change_shows_its_effect_unless_it_cannot_be_rolled_back(agent, own):
    agent.answer = lambda request: not request.target
    assert "Rolled back" in agent.execute("delete from orders").text
    assert "3 rows affected: EVERY ROW" in agent.cards[1].preview.text
    agent.answer = lambda request: True
    assert "1 row affected" in agent.execute("update orders set amount = 0 where id = 1").text
    assert own(AMOUNTS) == [0, 20, 30]
    assert "The statement ran" in agent.execute("drop table orders").text
    assert "cannot be rolled back" in agent.cards[-1].reason and own("show tables") == []


@only_mysql
def test_no_rollback_is_promised_in_vain(agent, own):
    agent.answer = lambda request: not request.target
    agent.space["con"] = agent.con.execution_options(isolation_level="AUTOCOMMIT")
    assert "Rolled back" in agent.execute("delete from orders").text
    own("alter table orders engine = MyISAM")
    assert "MyISAM, which cannot roll back" in agent.execute("delete from orders").text
    assert own(AMOUNTS) == [10, 20, 30]


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("tsql", "select 1 shutdown"),
        ("tsql", "select * from t with (updlock)"),
        ("tsql", "select dbo.upper(1)"),
        ("oracle", 'select s."NEXTVAL" from dual'),
        ("snowflake", "show tables ->> undrop table t"),
        ("snowflake", "select system$abort_session(1)"),
    ],
)
def test_the_parser_refuses_what_acts_in_other_dialects(dialect, query):
    Statement.of("select upper(a) from t", dialect).require_to_be_understood()
    with pytest.raises(PlainError):
        Statement.of(query, dialect).require_to_be_understood()
