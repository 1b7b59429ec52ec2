"""Recognises the person's database connections by their type. Nothing is imported or queried."""

from abc import ABCMeta
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from seshat_jupyter.data.static import class_field, package_of

Driver = Literal["sqlalchemy", "sqlite3", "duckdb", "psycopg", "psycopg2", "ibis", "pyspark"]

_DRIVERS: dict[tuple[str, str], Driver] = {
    ("sqlalchemy", "Engine"): "sqlalchemy",
    ("sqlalchemy", "Connection"): "sqlalchemy",
    ("sqlite3", "Connection"): "sqlite3",
    ("duckdb", "DuckDBPyConnection"): "duckdb",
    ("psycopg", "Connection"): "psycopg",
    ("psycopg2", "connection"): "psycopg2",
    ("ibis", "BaseBackend"): "ibis",
    ("pyspark", "SparkSession"): "pyspark",
}
_DIALECTS = {"sqlite3": "sqlite", "psycopg": "postgres", "psycopg2": "postgres", "pyspark": "spark"}
_DIALECTS |= {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql", "awsathena": "athena"}
_TITLES = {
    "sqlite": "SQLite", "postgres": "PostgreSQL", "duckdb": "DuckDB", "mysql": "MySQL",
    "tsql": "SQL Server", "bigquery": "BigQuery", "clickhouse": "ClickHouse",
}  # fmt: skip


@lru_cache(maxsize=256)
def _driver(cls: type) -> Driver | None:
    bases = ((package_of(b), class_field(b, "__name__")) for b in class_field(cls, "__mro__"))
    return next((_DRIVERS[base] for base in bases if base in _DRIVERS), None)


def driver_of(value: object) -> Driver | None:
    cls: Any = type(value)
    # A metaclass may have a hash of its own, which is the person's code.
    return _driver(cls) if type(cls) in (type, ABCMeta) else _driver.__wrapped__(cls)


def connections_in(variables: Mapping[str, object]) -> dict[str, Any]:
    named = ((name, value) for name, value in list(variables.items()) if name[:1] != "_")
    return {name: value for name, value in named if driver_of(value)}


def dialect_of(connection: Any) -> str:
    """Return the name that sqlglot has for it."""
    match driver_of(connection):
        case "sqlalchemy":
            name = str(connection.dialect.name)
        case "ibis":
            name = str(connection.name)
        case driver:
            name = str(driver)
    return _DIALECTS.get(name, name)


def title_of(dialect: str) -> str:
    return _TITLES.get(dialect, dialect.capitalize())
