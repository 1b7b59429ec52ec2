import contextlib
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.postgres import postgres_server
from support.requests import results

from seshat_jupyter import Decision
from seshat_jupyter.analysis import sql
from seshat_jupyter.testing import call, reply

FILL = "create table t (p int); insert into t values (1), (2)"


def deny(request):
    return Decision(False, reason="not that table")


def rows():
    with contextlib.closing(sqlite3.connect("shop.db")) as connection:
        return connection.execute("select count(*) from t").fetchone()[0]


@pytest.fixture
def shop(agent):
    agent.prepare(
        f"import sqlite3, threading\ncon = sqlite3.connect('shop.db', check_same_thread=False)\n"
        f"con.executescript({FILL!r}); cursor = con.cursor()\n"
        "def wipe(): con.execute('delete from t'); con.commit()"
    )
    yield
    agent.space["con"].close()


SQLITE_WRITES = [
    "with sqlite3.connect('shop.db') as c: c.execute('delete from t')",
    "con.execute('delete' + ' from t'); con.commit()",
    "cursor.executemany('delete from t where p = ?', [(1,), (2,)]); con.commit()",
    "con.executescript('select 1; delete from t')",
    "con.execute('/* select */ with x as (select 1) delete from t'); con.commit()",
    "wipe()",
    "t = threading.Thread(target=wipe); t.start(); t.join()",
    "from concurrent.futures import ThreadPoolExecutor as T\nT().submit(wipe).result()",
]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("code", SQLITE_WRITES)
def test_a_write_to_sqlite_waits_for_the_answer(agent, shop, model, code):
    agent.answer = deny
    agent.run(code)
    [pause] = agent.pauses
    assert "delete from t" in pause.preview.text and pause.target == "shop.db" and rows() == 2
    assert "not that table" in results(model)[-1]
    agent.answer = lambda request: rows() == 2
    result = agent.run(code)
    assert rows() == 0 and len(agent.approvals) == 1, result.text
    undone = agent.session.undo()
    assert "shop.db" not in undone.restored
    assert [line for line in undone.not_restored if "shop.db" in line or "delete" in line] == [
        line for line in undone.not_restored if "delete from t" in line
    ]
    assert sum("delete from t" in line for line in undone.not_restored) == 1


def test_reading_a_database_never_pauses(agent, shop):
    result = agent.run(
        "import duckdb, pandas as pd, sqlalchemy",
        "df = pd.read_sql('select * from t', con); con.execute('pragma table_info(t)').fetchall()",
        "pd.read_sql('t', sqlalchemy.create_engine('sqlite:///shop.db'))",
        "def f(local): return duckdb.sql('select sum(p) from local').fetchall()\nf(df)",
        "own = duckdb.connect(); own.execute('create table u as select * from df')",
        "con.execute(\"select 'delete from t; drop' from t\").fetchall()",
    )
    assert not agent.pauses and not result.is_error
    assert agent.session.undo().not_restored == ()


def test_what_stays_done_is_said_to_the_person_and_the_model_also_after_undo(agent, shop, model):
    agent.run("con.execute('update t set p = 0'); con.execute('drop table t'); con.commit()")
    for said in (results(model)[0], agent.notices, str(agent.session.undo())):
        assert "update t set p = 0" in said and "drop table t" in said
    agent.run("1")
    assert b"drop table t" in model.requests[-2].raw


def test_one_yes_covers_a_loop_but_not_another_statement(agent, shop):
    agent.run("for n in range(9): con.execute(f'insert into t values ({n})')\nwipe()")
    assert [p.preview.text for p in agent.pauses] == ["insert into t values (0)", "delete from t"]


def test_a_yes_for_the_target_covers_no_other_and_can_be_revoked(agent, shop):
    agent.answer = lambda request: Decision(True, "session")
    agent.run("wipe()")
    agent.run("wipe()", "sqlite3.connect('other.db').execute('create table u (a)')")
    assert [pause.target for pause in agent.pauses] == ["shop.db", "other.db"]
    agent.session.revoke_grant(next(g.id for g in agent.session.grants() if "shop.db" in str(g)))
    agent.run("wipe()")
    assert len(agent.pauses) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"on_approval": lambda r: not r.target},
        {"allow": ["run_python"]},
        {"permission_mode": "bypass"},
    ],
)
def test_allow_once_a_rule_and_bypass_cover_the_whole_step(
    open_session, agent, shop, model, options
):
    model.add(call("run_python", code="wipe()"), "Done.")
    [record] = open_session(namespace=agent.space, **options).submit_message("go").calls
    assert rows() == 0 and "Stays done" in record.result.text


def test_with_nobody_there_a_pause_is_a_no(agent, shop):
    agent.answer = lambda request: None
    assert "nobody is there" in agent.run("wipe()").text and rows() == 2


def test_the_persons_own_code_is_left_alone(agent, shop):
    execute = sqlite3.Connection.execute
    agent.run("1")
    agent.prepare("wipe()")
    assert not agent.pauses and rows() == 0 and sqlite3.Connection.execute is execute


@pytest.mark.parametrize(
    "code",
    [
        "duckdb.sql('delete from t')",
        "con.execute('delete from t')",
        "con.cursor().sql('drop table t')",
        "con.sql('select 3').insert_into('t')",
        "con.append('t', df)",
        "with con.appender('t') as rows: rows.append_row(3)",
        "from duckdb import sql; sql('delete from t')",
    ],
)
def test_a_write_to_duckdb_pauses(agent, code):
    agent.prepare("import duckdb, pandas as pd\ndf = pd.DataFrame({'p': [3]})")
    if "appender" in code and not hasattr(agent.space["duckdb"], "appender"):
        pytest.skip("new in DuckDB 2")
    agent.prepare(f"con = duckdb.connect('d.duckdb'); con.execute({FILL!r})")
    agent.prepare(f"duckdb.sql('drop table if exists t'); duckdb.sql({FILL!r})")
    agent.answer = deny
    assert agent.run(code).is_error and len(agent.pauses) == 1
    for name in ("con", "duckdb"):
        assert agent.space[name].sql("select count(*) from t").fetchall() == [(2,)]
    agent.answer = lambda request: True
    assert not agent.run(code).is_error
    assert any(line.startswith("`") for line in agent.session.undo().not_restored)


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as address:
        yield address


@pytest.mark.parametrize(
    "code",
    [
        "three.execute('delete from t')",
        "three.execute(psycopg.sql.SQL('truncate {}').format(psycopg.sql.Identifier('t')))",
        "three.execute('with gone as (delete from t returning p) select * from gone')",
        "with three.cursor().copy('copy t from stdin') as c: c.write_row([3])",
        "with psycopg.connect(address) as new: new.execute('drop table t')",
        "two.cursor().execute('delete from t')",
        "psycopg2.extras.execute_values(two.cursor(), 'insert into t values %s', [(3,)])",
        "with engine.begin() as c: c.execute(sqlalchemy.text('delete from t'))",
        "pd.DataFrame({'p': [3]}).to_sql('t', engine, if_exists='append', index=False)",
        "pd.DataFrame({'p': [3]}).to_sql('t', engine, if_exists='replace')",
    ],
)
def test_a_write_to_postgresql_pauses(agent, postgres, code):
    agent.prepare(f"""
import pandas as pd, psycopg, psycopg2.extras, sqlalchemy
address = {postgres!r}
three = psycopg.connect(address, autocommit=True)
two = psycopg2.connect(address); two.autocommit = True
engine = sqlalchemy.create_engine(address.replace(':', '+psycopg:', 1))
three.execute('drop table if exists t; {FILL}')""")

    def table():
        with contextlib.suppress(agent.space["psycopg"].errors.UndefinedTable):
            return agent.space["three"].execute("select * from t").fetchall()

    agent.answer = deny
    read = agent.run("pd.read_sql('t', engine); two.cursor().execute('select * from t')")
    assert not read.is_error and not agent.pauses
    assert agent.run(code).is_error and table() == [(1,), (2,)]
    assert agent.pauses[0].target.startswith("postgres on 127.0.0.1:")
    agent.answer = lambda request: True
    result = agent.run(code)
    assert not result.is_error and table() != [(1,), (2,)], result.text
    assert agent.session.undo().not_restored
    agent.prepare("three.close(); two.close(); engine.dispose()")


def test_a_connection_that_cannot_be_watched_asks_before_the_step(agent):
    agent.prepare("""
class Connection:
    def cursor(self): used.append(1)
    def commit(self): ...
used, links = [], {'warehouse': Connection()}
def load(): links['warehouse'].cursor()""")
    agent.answer = deny
    assert agent.run("x = 1; load()").is_error
    assert "cannot be seen" in agent.pauses[0].reason
    assert not agent.space["used"] and "x" not in agent.space


@pytest.fixture
def site():
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.command)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"a\n1\n")

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", heard
        server.shutdown()


@pytest.mark.parametrize(
    ("code", "lasts"),
    [
        ("import pandas; pandas.read_csv(url)", False),
        ("import httpx; httpx.get(url)", False),
        ("import httpx; httpx.post(url)", True),
        ("import requests; requests.post(url)", True),
        ("import socket; socket.create_connection(('127.0.0.1', port)).close()", True),
    ],
)
def test_a_new_host_pauses(agent, site, code, lasts):
    host, heard = site
    agent.space |= {"url": f"http://{host}/a.csv", "port": int(host.partition(":")[2])}
    agent.answer = deny
    assert agent.run(code).is_error and not heard
    agent.answer = lambda request: True
    assert not agent.run(code).is_error
    assert [pause.target for pause in agent.pauses] == [host, host]
    assert bool(agent.session.undo().not_restored) == lasts


@pytest.mark.parametrize(
    "code",
    [
        "import os; os.system('touch made')",
        "import subprocess; subprocess.run(['touch', 'made'])",
        "import os; os.popen('touch made').close()",
        "import asyncio; await (await asyncio.create_subprocess_shell('touch made')).wait()",
    ],
)
def test_a_program_pauses(agent, code):
    agent.answer = deny
    assert agent.run(code).is_error and not Path("made").exists()
    assert [(p.target, p.preview.text) for p in agent.pauses] == [("touch", "touch made")]


@pytest.mark.slow
def test_a_usual_analysis_costs_one_click(kernel, model):
    Path("d.csv").write_text("x,y\n" + "".join(f"{n},{n % 2}\n" for n in range(40)))
    steps = [
        "import matplotlib.pyplot as plt; d.plot(); plt.savefig('d.png'); d.to_parquet('d.pq')",
        "from sklearn.cluster import KMeans; KMeans(2).fit(d)",
        "from sklearn.model_selection import cross_val_score\n"
        "from sklearn.ensemble import RandomForestClassifier as Forest\n"
        "cross_val_score(Forest(3, n_jobs=2), d[['x']], d.y, n_jobs=2, cv=2)",
    ]
    calls = [call("run_python", code=code) for code in steps]
    model.add(reply(call("load_table", path="d.csv", name="d"), *calls), "Analysed.")
    cell = kernel.start("%agent go")
    kernel.show_widget(cell)
    kernel.click("Allow for this session")
    assert kernel.finish(cell).ok
    assert cell.text.count(": done") == 4 and "cannot" not in cell.text, cell.text


def test_loading_a_table_asks_only_before_it_replaces_a_variable(open_session, model):
    Path("d.csv").write_text("x\n1\n")
    asked, space = [], {"mine": 1}
    session = open_session(namespace=space, on_approval=lambda request: bool(asked.append(request)))
    model.add(reply(*(call("load_table", path="d.csv", name=n) for n in ("new", "mine"))), "Done.")
    session.submit_message("go")
    assert [request.arguments["name"] for request in asked] == ["mine"]
    assert len(space["new"]) == 1 and space["mine"] == 1


@pytest.mark.parametrize(
    ("statement", "use"),
    [
        ("SELECT replace(a, 'x', 'y') FROM t -- drop", "reads"),
        ('select "update" from t for update', "reads"),
        ("explain analyze delete from t", "writes"),
        ("select * into u from t", "writes"),
        ("select nextval('s')", "writes"),
        (r"select '\'; drop table t; --'", "writes"),
        ("call anything()", "writes"),
        ("vacuum", "writes"),
        ("pragma user_version = 3", "writes"),
        ("create temp table u as select 1", "temporary"),
    ],
)
def test_whatever_is_not_sure_to_read_counts_as_a_write(statement, use):
    assert sql.use_of(statement) == use
