"""What is known of each connection's tables, for those who may not wait for a database.

A database in this process can be read here. A server never is: its tables are noted when
something else lists them.
"""

import contextlib
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seshat_jupyter.data.connections import dialect_of, driver_of
from seshat_jupyter.data.engines import duckdb_tables
from seshat_jupyter.data.sql.database import Column, Database, Table

_MOST_TABLES = 200


@dataclass
class Catalogue:
    """A table whose columns were never read has none here."""

    columns: dict[Table, list[Column]] = field(default_factory=dict)
    in_memory: bool = False

    def tables(self) -> list[Table]:
        return list(self.columns)

    def is_in_memory(self) -> bool:
        return self.in_memory


# By variable, with the id of its connection. Holding the connection would keep it open.
_noted: dict[str, tuple[int, Catalogue]] = {}


def follow(variable: str, connection: object) -> Catalogue:
    """Return the notes on a variable, which start afresh when it is rebound."""
    if _noted.get(variable, (None,))[0] != id(connection):
        _noted[variable] = (id(connection), Catalogue())
    return _noted[variable][1]


def note_tables(database: Database, tables: list[Table]) -> None:
    if database.variable in _noted:
        noted = _noted[database.variable][1]
        earlier = {str(table): columns for table, columns in noted.columns.items()}
        noted.columns = {table: earlier.get(str(table), []) for table in tables}
        noted.in_memory = database.is_in_memory()


def note_columns(database: Database, table: Table, columns: list[Column]) -> None:
    if database.variable in _noted:
        _noted[database.variable][1].columns[table] = columns


def catalogue_of(variable: str, connection: Any) -> Catalogue:
    """This takes no lock that it must wait for, and leaves results and transactions be."""
    noted = follow(variable, connection)
    with contextlib.suppress(Exception):  # It may be closed, or locked.
        if fresh := _read(connection):
            noted.columns, noted.in_memory = fresh.columns, fresh.in_memory
    return noted


def _read(connection: Any) -> Catalogue | None:
    match driver_of(connection), dialect_of(connection):
        case "duckdb", _:
            return _of_duckdb(connection)
        case "sqlite3", _:
            path = sqlite3.Cursor(connection).execute("pragma database_list").fetchall()[0][2]
            return _of_file(path) if path else _of_sqlite(connection, in_memory=True)
        case "sqlalchemy", "sqlite":
            return _of_file(connection.engine.url.database)
    return None


def _of_file(path: str) -> Catalogue:
    """On the person's connection, a read could begin a transaction and so lock others out."""
    address = f"{Path(path).absolute().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0)) as own:
        return _of_sqlite(own, in_memory=False)


def _of_sqlite(connection: sqlite3.Connection, in_memory: bool) -> Catalogue:
    found = Catalogue(in_memory=in_memory)
    with contextlib.closing(sqlite3.Cursor(connection)) as cursor:
        listed = cursor.execute(
            "select name, type from sqlite_master where type in ('table', 'view') "
            f"and substr(name, 1, 7) != 'sqlite_' order by name limit {_MOST_TABLES}"
        )
        for name, kind in listed.fetchall():
            with contextlib.suppress(sqlite3.OperationalError):  # A view of a table that is gone.
                columns = cursor.execute("select name, type from pragma_table_info(?)", [name])
                found.columns[Table("", name, kind)] = [Column(*row) for row in columns]
    return found


def _of_duckdb(connection: Any) -> Catalogue | None:
    with connection.cursor() as cursor:
        attached = cursor.execute(
            "select database_name, type, path, database_name = current_database() "
            "from duckdb_databases() where not internal"
        ).fetchall()
    # Listing columns visits every attached database, wherever it is.
    if any(kind != "duckdb" or "://" in (path or "") for _, kind, path, _ in attached):
        return None
    usual = [name for name, _, _, is_current in attached if is_current]
    found = Catalogue(in_memory=not any(path for _, _, path, _ in attached))
    for (database, schema, name), columns in duckdb_tables(connection).items():
        place = schema * (schema != "main") if database in usual else f"{database}.{schema}"
        found.columns[Table(place, name)] = [Column(str(label), kind) for label, kind in columns]
    return found
