"""Chooses the engine for one of the person's connections."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.data.connections import dialect_of, driver_of
from seshat_jupyter.data.sql import known
from seshat_jupyter.data.sql.database import Database, literal
from seshat_jupyter.data.sql.statements import Statement


@dataclass(frozen=True)
class Opened:
    """`database` works on the driver's connection, while kept code uses the person's `source`."""

    database: Database
    source: Any = None

    def binding(self, query: Statement) -> tuple[str, str]:
        name, driver = self.database.variable, driver_of(self.source)
        if driver == "ibis":
            return "", f"{name}.sql({literal(query.text)})"
        if driver == "sqlalchemy" and "%" in query.text:  # A driver would take it for a parameter.
            return "pandas sqlalchemy", f"pd.read_sql({_as_text(query)}, {name})"
        if driver == "sqlalchemy":
            return Database.binding(self.database, query)
        return self.database.binding(query)

    def whole(self, query: Statement) -> object:
        if driver_of(self.source) != "ibis":
            return self.database.whole(query)
        if not query.is_subquery:
            raise PlainError(f"Ibis cannot bind {query.verb.upper()}. Leave the name out.")
        self.database.require_nothing_pending()  # To learn the columns, Ibis may commit.
        return self.source.sql(query.text)

    @property
    def is_lazy(self) -> bool:
        return self.database.is_lazy or driver_of(self.source) == "ibis"

    def changing_code(self, statement: Statement) -> str:
        name, driver = self.database.variable, driver_of(self.source)
        if driver == "ibis":
            commit = f"\n{name}.con.commit()" * (self.database.dialect == "sqlite")
            return f"{name}.raw_sql({literal(statement.text)}){commit}"
        if driver != "sqlalchemy":
            return self.database.changing_code(statement)
        lead = "import sqlalchemy\n"
        if hasattr(self.source, "raw_connection"):
            return f"{lead}with {name}.begin() as _link:\n    _link.execute({_as_text(statement)})"
        return f"{lead}{name}.execute({_as_text(statement)})\n{name}.commit()"


def _as_text(statement: Statement) -> str:
    escaped = re.sub(r"(?<![:\w]):(?=\w)", r"\\:", statement.text)
    return f"sqlalchemy.text({literal(escaped)})"


@contextlib.contextmanager
def opened(variable: str, namespace: dict[str, Any]) -> Iterator[Opened]:
    from seshat_jupyter.data.sql import mysql, others

    source = namespace[variable]
    known.follow(variable, source)
    if driver_of(source) == "sqlalchemy":
        with _drivers_connection(source) as connection:
            database = _direct(variable, connection, namespace)
            dialect = dialect_of(source)
            other = mysql.Mysql if dialect == "mysql" else others.Dbapi
            yield Opened(database or other(variable, source, connection, dialect), source)
        return
    is_ibis = driver_of(source) == "ibis"
    inner = getattr(source, "con", getattr(source, "_session", None)) if is_ibis else source
    database = _direct(variable, inner, {} if is_ibis else namespace)
    yield Opened(database or others.Ibis(variable, source, dialect_of(source)), source)


def _direct(variable: str, connection: Any, namespace: dict[str, Any]) -> Database | None:
    from seshat_jupyter.data.sql import duck, postgres, spark, sqlite

    match driver_of(connection):
        case "sqlite3":
            return sqlite.Sqlite(variable, connection)
        case "psycopg" | "psycopg2":
            return postgres.Postgres(variable, connection)
        case "duckdb":
            return duck.Duck(variable, connection, namespace)
        case "pyspark":
            return spark.Spark(variable, connection)
    return None


@contextlib.contextmanager
def _drivers_connection(source: Any) -> Iterator[Any]:
    if not hasattr(source, "raw_connection"):
        yield source.connection.dbapi_connection
        return
    borrowed = source.raw_connection()
    # A pool of one hands out the very connection on which the person's transaction is open.
    is_shared = getattr(borrowed.dbapi_connection, "in_transaction", False) is True
    try:
        yield borrowed.dbapi_connection
    finally:
        borrowed._close_special(transaction_reset=True) if is_shared else borrowed.close()
