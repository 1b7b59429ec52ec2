"""Connections and their tables where a prompt or a tool names one, as `con` or `con.orders`."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.data.connections import connections_in, dialect_of
from seshat_jupyter.data.sql import catalog, known
from seshat_jupyter.data.sql.opening import opened
from seshat_jupyter.data.sql.veil import Veil
from seshat_jupyter.data.sql.waiting import within

_FRESH_SECONDS = 30
_COMPLETION_SECONDS = 2
# Asking a warehouse may wake it, which costs money.
_FREE_TO_ASK = ("sqlite", "duckdb", "postgres")

_tables: dict[tuple[str, int], tuple[float, list[str]]] = {}


def describe(namespace: dict[str, Any], reference: str, seconds: float, veil: Veil) -> str:
    name, _, table = reference.strip().partition(".")
    try:
        with opened(name, namespace) as found:
            database = found.database
            return within(
                seconds, database, lambda: catalog.overview(database, table or None, veil)
            )
    except SeshatError as error:
        return str(error)
    except Exception as error:
        return f"{name} is a connection, whose tables could not be read ({type(error).__name__})."


def table_names(variables: Mapping[str, Any], start: str) -> list[str]:
    """Return those whose table, or whose whole mention, starts so."""
    found, start = [], start.lower()
    for name, connection in connections_in(variables).items():
        key = (name, id(connection))
        is_due = dialect_of(connection) in _FREE_TO_ASK or start.startswith(f"{name.lower()}.")
        if start and is_due and _tables.get(key, (0.0, []))[0] < time.monotonic():
            _tables[key] = (time.monotonic() + _FRESH_SECONDS, _listed(name, connection))
        for table in _tables.get(key, (0.0, []))[1] if start else ():
            if table.lower().startswith(start) or f"{name}.{table}".lower().startswith(start):
                found.append(f"{name}.{table}")
    return found


def _listed(name: str, connection: object) -> list[str]:
    with contextlib.suppress(Exception), opened(name, {name: connection}) as found:
        tables = within(_COMPLETION_SECONDS, found.database, found.database.tables)
        known.note_tables(found.database, tables)
        return list(map(str, tables))
    return []
