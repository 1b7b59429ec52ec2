"""The SQL tools on a real local Spark, and the proof that nothing else collects its data."""

from pathlib import Path

import pytest
from support.lazy_data import look_in_every_way
from support.requests import everything_sent
from support.spark import jobs_started, spark_session
from support.sql import WRITES, Agent
from support.waiting import until

from seshat_jupyter import Decision

ENDLESS = "select max(hash(id)) from range(0, 1000000000000000, 1, 2)"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        session.sql(
            "create table orders (id int, region string, amount int comment 'EUR') using parquet"
        )
        session.sql(
            "insert into orders values (1, 'North', 10), (2, 'South', 20), (3, 'North', 30)"
        )
        yield session


@pytest.fixture
def agent(spark, open_session, model):
    return Agent(spark, open_session, model)


def amounts(spark):
    return sorted(row.amount for row in spark.table("orders").collect())


def test_no_disguised_write_gets_through(agent, spark):
    made = Path("made").absolute()
    # Spark or sqlglot has the last two names too.
    for name in ("wipe", "soundex", "to_hex"):
        spark.udf.register(name, lambda *_: made.touch())
    spark.conf.set("hidden", "wipe()")
    java = f"'java.nio.file.Files', 'createTempFile', '{made}'"
    writes = [
        *WRITES,
        "insert overwrite orders select 9, 'x', 0",
        f"insert overwrite directory '{made}' using csv select 1",
        f"from orders insert overwrite local directory '{made}' using csv select *",
        "from orders insert into orders select *",
        f"load data inpath '{made}' into table orders",
        "cache table made as select 1",
        "analyze table orders compute statistics",
        "msck repair table orders",
        "set made = 1",
        "use global_temp",
        "declare variable made int",
        f"add file '{made}'",
        f"select transform(id) using 'touch {made}' from orders",
        f'select transform(id) using "touch {made}" from orders',
        f"from orders map id using 'touch {made}' as a",
        f"from orders reduce id using 'touch {made}' as a",
        f"select reflect({java})",
        "select java_method('java.lang.System', 'setProperty', 'made', '1')",
        "select `try_reflect`('java.lang.System', 'setProperty', 'made', '1')",
        "select identifier('wi' || 'pe')()",
        "select `wipe`()",
        "select soundex('a')",
        "select to_hex('a')",
        "select ${hidden}",
        "select 1 a -- \\\n '\n, wipe() --'",
        "select r'\\', wipe() --'",
        "select 1 a /* /* */ ' */, wipe() --'",
        "from orders |> select wipe()",
    ]
    before = jobs_started(spark)
    assert agent.not_refused(writes) == []
    assert jobs_started(spark) == before and not made.exists()
    assert amounts(spark) == [10, 20, 30] and "made" not in agent.use("sql_schema").text


def test_a_local_file_is_not_read_past_the_rules_for_paths(agent):
    (secret := Path(".env").absolute()).write_text("hidden")
    for source in (
        f"text.`{secret}`",
        f"`CSV`.`file://{secret}`",
        f"identifier('text.`{secret}`')",
    ):
        result = agent.query(f"select * from {source}")
        assert result.is_error and "hidden" not in result.text


def test_ordinary_queries_run(agent):
    for query, part in [
        ("select region, round(avg(amount), 1) from orders group by 1;", "South  | 20.0"),
        ("select 'delete; drop' as `update`, '{x}' -- the end", "delete; drop | {x}"),
        ("select transform(array(id), x -> x + 6) from orders join orders b using (id)", "[7]"),
        ("select struct(1 as a), named_struct('b', 2), xxhash64(1), bround(2.5)", "a=1"),
        ("select x from orders lateral view explode(array(id * 11)) t as x", "33"),
        ("select * from orders pivot (sum(amount * 7) for region in ('North'))", "210"),
        ("select 1 a,\r\n-- a note\r\n2 b", "1 | 2"),
        ("explain formatted select * from orders", "Physical Plan"),
        ("describe orders", "EUR"),
        ("show tables", "orders"),
    ]:  # fmt: skip
        result = agent.query(query)
        assert not result.is_error and part in result.text, result.text
    assert len(agent.cards) == 1


def test_a_result_is_bound_lazily_and_replays(agent, spark):
    result = agent.query("select id, '\\\\ \"a\"' note from range(1000000000000000)", name="big")
    assert "The first 20 rows. There are more." in result.text
    before = jobs_started(spark)
    again = agent.replay()["big"]
    assert jobs_started(spark) == before
    assert again.take(30) == agent.space["big"].take(30) and again.first().note == '\\ "a"'
    agent.session.undo()
    assert "big" not in agent.space


@pytest.mark.parametrize("how", ["limit", "interrupt"])
def test_a_long_query_is_stopped_on_spark(agent, spark, how):
    tracker, before = spark.sparkContext.statusTracker(), jobs_started(spark)
    agent.stop(ENDLESS, how, once=tracker.getActiveJobsIds)
    assert jobs_started(spark) > before
    until(lambda: not tracker.getActiveJobsIds())
    # The endless tasks held both cores.
    assert amounts(spark) == [10, 20, 30]
    assert spark.sparkContext.getLocalProperty("spark.jobGroup.id") is None


def test_an_error_gives_the_nearest_names_and_no_stack(agent, caplog, capsys):
    assert "Nearest to ordres: orders" in agent.query("select * from ordres").text
    assert "Nearest to amont: amount" in agent.query("select amont from orders").text
    failed = agent.query("select cast(region as int) from orders").text
    assert "CAST_INVALID_INPUT" in failed and "org.apache" not in failed
    assert "stacktrace" not in capsys.readouterr().err and not caplog.records
    assert not agent.query("select amount from orders").is_error


def test_the_schema_starts_no_job_and_odd_names_stay_names(agent, spark):
    odd, written = 'odd `name`; drop "orders"', '`odd ``name``; drop "orders"`'
    spark.sql(f"create temporary view {written} as select 7 as `unit price`")
    spark.range(1).createGlobalTempView("everyones")
    spark.sql("create database lake")
    spark.sql("create table lake.days (n int, day int) using parquet partitioned by (day)")
    spark.sql("analyze table orders compute statistics")
    before = jobs_started(spark)
    listing = agent.use("sql_schema").text.splitlines()
    assert {f"{written}: view", "orders", "lake.days", "global_temp.everyones: view"} <= {*listing}
    assert "`unit price` int NOT NULL" in agent.use("sql_schema", table=odd).text
    assert "PARTITIONED BY (day)" in agent.use("sql_schema", table="lake.days").text
    orders = agent.use("sql_schema", table="orders").text
    assert "about 3 rows" in orders and "amount int  -- EUR" in orders
    assert jobs_started(spark) == before
    assert "\n7\n" in agent.query(f"select `unit price` from {written}").text


def test_schema_privacy_holds(agent, model):
    agent.session.configure(privacy="schema")
    code = "con.table('orders').groupBy().pivot('region').count().createTempView('wide')"
    assert not agent.session.call_tool("run_python", {"code": code}).is_error
    agent.use("sql_schema", table="wide")
    agent.query("select * from wide", name="found")
    agent.query("select nort from wide")
    agent.query("select cast(region as int) from orders")
    agent.query("select region, amount from orders")
    sent = everything_sent(model)
    assert "North" not in sent and "South" not in sent and "region, amount" in sent


def test_a_change_says_first_that_it_cannot_be_rolled_back(agent, spark):
    agent.answer = lambda request: False
    assert agent.execute("drop table orders").is_error and spark.catalog.tableExists("orders")
    agent.answer = lambda request: Decision(True, "session")
    for statement in ("create table log (n int) using parquet", "insert into log values (1)"):
        assert not agent.execute(statement).is_error
    assert ["cannot be rolled back" in card.reason for card in agent.cards] == [True] * 3
    assert spark.table("log").count() == 1
    assert "insert into log" in agent.session.undo().not_restored[0]


def test_ibis_on_spark(spark, open_session, model):
    ibis = pytest.importorskip("ibis")
    agent = Agent(ibis.pyspark.connect(spark), open_session, model)
    assert "3 rows" in agent.query("select * from orders", name="found").text
    assert agent.replay()["found"].equals(agent.space["found"])
    assert agent.query("select reflect('java.lang.System', 'gc')").is_error


def test_nothing_collects_a_spark_frame(agent, spark, model, tmp_path):
    # With this, even a repr runs a job.
    spark.conf.set("spark.sql.repl.eagerEval.enabled", "true")
    try:
        agent.space["big"] = big = spark.table("orders")
        before = jobs_started(spark)
        look_in_every_way(agent.session, agent.space, model, tmp_path, "big[big.amount > 10]")
        assert jobs_started(spark) == before
        assert "North" in repr(big) and jobs_started(spark) > before
    finally:
        spark.conf.unset("spark.sql.repl.eagerEval.enabled")
