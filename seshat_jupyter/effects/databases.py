"""The doors of database drivers: each statement is seen before it runs."""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from seshat_jupyter.analysis import sql
from seshat_jupyter.effects.doors import Call, Guard, Table
from seshat_jupyter.effects.effect import Effect
from seshat_jupyter.effects.watch import Watch, callers, current, package_of
from seshat_jupyter.effects.writers import writes_file, writing_to

WATCHED = frozenset(("sqlite3", "duckdb", "_duckdb", "psycopg", "psycopg2", "pymysql"))

_IN_MEMORY = "in memory"
_LIBRARIES = WATCHED | {"pandas", "polars", "sqlalchemy", "ibis", "pyspark", "contextlib"}

# A driver's methods call one another, and one statement must be asked about once.
_inside: ContextVar[bool] = ContextVar("inside_a_statement", default=False)


def _clear(watch: Watch, text: str, target: Callable[[], str | None]) -> Effect | None:
    """Ask about a statement, unless it only reads. `target` gives None for a scratch database."""
    watch.reached_out = True
    if _inside.get() or (use := sql.use_of(text)) == "reads":
        return None
    with watch.aside():
        name = target()
    if name is None:
        return None
    effect = Effect("database", name, text.strip(), local=use != "writes" or _IN_MEMORY in name)
    if use == "writes":
        place = next(frame for frame in callers() if package_of(frame) not in _LIBRARIES)
        watch.clear(effect, same=(sql.shape(text), place.f_code, place.f_lasti))
    return effect


def _statement(call: Call, text: str, target: Callable[[], str | None], run: Any = None) -> Any:
    effect = _clear(call.watch, text, target)
    marker = _inside.set(_inside.get() or effect is not None)
    try:
        return (run or call.run)()
    except Exception:
        # One statement that fails has done nothing. Of several, the first ones may have run.
        if "many" not in call.name and not sql.is_several(text):
            effect = None
        raise
    finally:
        _inside.reset(marker)
        if effect:
            call.watch.record(effect)


def _opening(call: Call) -> Any:
    """A database in memory that this step makes goes when undo takes its variable away."""
    made = call.run()
    if call.argument(0, "database") in (None, "", ":memory:"):
        call.watch.opened.add(id(made))
    return made


def _file_or_memory(watch: Watch, engine: str, connection: object, files: list[str]) -> str | None:
    if files:
        real = [os.path.realpath(file) for file in files]
        return " or ".join(watch.name(f) for f in real if not watch.is_scratch(f)) or None
    return None if id(connection) in watch.opened else f"{engine} {_IN_MEMORY}"


def _sqlite(call: Call) -> Any:
    if not isinstance(text := call.argument(1), str):
        return call.run()
    sqlite3, owner = sys.modules["sqlite3"], call.args[0]
    connection = owner.connection if isinstance(owner, sqlite3.Cursor) else owner

    def target() -> str | None:
        cursor = sqlite3.Cursor(connection)  # Not through the person's row factory.
        files = [os.fsdecode(row[2]) for row in cursor.execute("pragma database_list") if row[2]]
        return _file_or_memory(call.watch, "SQLite", connection, files)

    return _statement(call, text, target)


def _as_its_caller(call: Call) -> Any:
    """DuckDB finds a table such as `df` among the variables of the frame that calls it."""
    caller, run = call.caller, partial(call.function, *call.args, **call.kwargs)
    local = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)
    return eval("__run()", caller.f_globals, local | {"__run": run})


def _duckdb(position: int, words: str = "") -> Guard:
    """The text is argument `position`. `words` make a statement of it, where it names a table."""

    def guard(call: Call) -> Any:
        run = partial(_as_its_caller, call)
        if not call.watch:
            return run()
        given = call.argument(position, "query", "sql_query", "table_name", "view_name", "values")
        given = given or call.argument(position, "table", "dml")
        text = f"{words} {given}" if words else str(getattr(given, "query", given))
        if (file := sql.copied_to(text)) is not None:
            return writing_to(call.watch, file, run)
        return _statement(call, text, partial(_duckdb_target, call), run)

    guard.always = True  # type: ignore[attr-defined]
    return guard


def _duckdb_target(call: Call) -> str | None:
    duckdb = sys.modules["duckdb"]
    owner = call.kwargs.get("connection", call.argument(0))
    if isinstance(owner, duckdb.DuckDBPyRelation):
        # Only DuckDB 2 tells a relation's connection.
        owner = getattr(owner, "_con", None) if hasattr(duckdb, "Appender") else None
        if owner is None:
            return "DuckDB"
    connection = owner if isinstance(owner, duckdb.DuckDBPyConnection) else duckdb
    try:
        with connection.cursor() as cursor:
            asked = "select path from duckdb_databases() where path is not null and not readonly"
            files = [row[0] for row in cursor.execute(asked).fetchall()]
    except duckdb.Error:
        return "DuckDB"
    # An attached server's path is its address, which may hold a password.
    if not all(map(os.path.exists, files)):
        return "DuckDB, with what it has attached"
    return _file_or_memory(call.watch, "DuckDB", connection, files)


def _address(engine: str, name: object, host: object, port: object) -> str:
    return f"{name or engine} on {host or 'this computer'}{f':{port}' if port else ''}"


def _postgres(call: Call) -> Any:
    cursor, given = call.args[0], call.argument(1, "query", "statement", "sql", "procname")
    text = given.decode(errors="replace") if isinstance(given, bytes) else given
    if hasattr(given, "as_string"):
        text = given.as_string(cursor)
    if call.name == "copy_from":
        text = f"COPY {call.argument(2, 'table')} FROM STDIN"
    text = f"CALL {text}" if call.name == "callproc" else str(text)
    if sql.copied_to(text) == "":
        return call.run()
    info = cursor.connection.info
    return _statement(call, text, lambda: _address("PostgreSQL", info.dbname, info.host, info.port))


def _mysql(call: Call) -> Any:
    given, link = call.argument(1, "query", "procname"), call.args[0].connection
    text = given.decode(errors="replace") if isinstance(given, bytes | bytearray) else str(given)
    text = f"CALL {text}" if call.name == "callproc" else text
    return _statement(
        call, text, lambda: _address("MySQL", os.fsdecode(link.db or ""), link.host, link.port)
    )


def _sqlalchemy(call: Call) -> Any:
    """Its event gives the statements of any driver, also on an engine that was made earlier."""
    alchemy = sys.modules["sqlalchemy"]
    if not alchemy.event.contains(alchemy.Engine, "before_cursor_execute", _alchemy_statement):
        alchemy.event.listen(alchemy.Engine, "before_cursor_execute", _alchemy_statement)
    return call.run()


def _alchemy_statement(connection: Any, cursor: Any, text: str, *_: object) -> None:
    drivers = {kind.__module__.partition(".")[0] for kind in type(cursor).__mro__}
    if (watch := current()) and not drivers & {*WATCHED, "duckdb_engine"}:
        url = connection.engine.url
        address = _address(url.get_backend_name(), url.database, url.host, url.port)
        if effect := _clear(watch, text, lambda: address):
            watch.record(effect)


def _spark(call: Call) -> Any:
    return _statement(call, str(call.argument(1, "sqlQuery")), lambda: "Spark")


def _spark_writer(call: Call) -> Any:
    given = call.argument(2, "table") if call.name == "jdbc" else None
    where = given or call.argument(1, "path", "name", "tableName") or ""
    return _statement(call, f"write.{call.name}({str(where)!r})", lambda: "Spark")


def _unwatched(call: Call) -> Any:
    """A driver whose statements cannot be seen, unless SQLAlchemy sends them."""
    if all(package_of(frame) != "sqlalchemy" for frame in callers()):
        name = f"a new {getattr(call.function, '__module__', 'database')} connection"
        call.watch.clear(effect := Effect("connection", name, f"{call.name}(…)"))
        call.watch.record(effect)
    return call.run()


_SPARK_WRITERS = [
    ("DataFrameWriter.save saveAsTable insertInto jdbc parquet csv json orc text", _spark_writer),
    (
        "DataFrameWriterV2.create replace createOrReplace append overwrite overwritePartitions",
        _spark_writer,
    ),
]

DOORS: Table = {
    "sqlite3": [
        ("connect", _opening),
        ("Connection.execute executemany executescript", _sqlite),
        ("Cursor.execute executemany executescript", _sqlite),
    ],
    "duckdb": [
        ("connect", _opening),
        ("sql query from_query execute executemany query_appender", _duckdb(0)),
        ("append", _duckdb(0, "INSERT INTO")),
        ("appender", _duckdb(0, "APPEND TO")),
        ("query_df", _duckdb(2)),
        ("DuckDBPyConnection.sql query from_query execute executemany query_appender", _duckdb(1)),
        ("DuckDBPyConnection.appender", _duckdb(1, "APPEND TO")),
        ("DuckDBPyConnection.append", _duckdb(1, "INSERT INTO")),
        ("DuckDBPyRelation.query", _duckdb(2)),
        ("DuckDBPyRelation.create to_table", _duckdb(1, "CREATE TABLE")),
        ("DuckDBPyRelation.create_view to_view", _duckdb(1, "CREATE VIEW")),
        ("DuckDBPyRelation.insert_into", _duckdb(1, "INSERT INTO")),
        ("DuckDBPyRelation.insert", _duckdb(1, "INSERT VALUES")),
        ("DuckDBPyRelation.update", _duckdb(1, "UPDATE SET")),
        ("DuckDBPyRelation.write_csv to_csv write_parquet to_parquet", writes_file(1)),
    ],
    "psycopg": [
        (f"{kind}.execute executemany copy stream", _postgres)
        for kind in ("Cursor", "AsyncCursor", "ServerCursor", "AsyncServerCursor")
    ],
    "psycopg2.extensions": [
        ("cursor.execute executemany callproc copy_from copy_expert", _postgres)
    ],
    "pymysql.cursors": [("Cursor.execute executemany callproc", _mysql)],
    "sqlalchemy": [("Connection.execute exec_driver_sql scalar", _sqlalchemy)],
    "pyspark.sql.session": [("SparkSession.sql", _spark)],
    "pyspark.sql.connect.session": [("SparkSession.sql", _spark)],
    "pyspark.sql.readwriter": _SPARK_WRITERS,
    "pyspark.sql.connect.readwriter": _SPARK_WRITERS,
    **{
        driver: [("connect", _unwatched)]
        for driver in ("pyodbc", "MySQLdb", "pymssql", "cx_Oracle", "mariadb")
    },
    "adbc_driver_manager.dbapi": [("Connection.cursor", _unwatched)],
}
