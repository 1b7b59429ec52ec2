"""Profiles of data that lives in an engine: its schema, and where to do the work."""

from typing import Any

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.brief import Lens, listing, withheld
from seshat_jupyter.data.engines import Schema, advice, duckdb_tables, lazy_elements, lazy_schema
from seshat_jupyter.data.kinds import library_of
from seshat_jupyter.data.profile.page import Page


def write_lazy(page: Page, value: Any) -> None:
    page.add(f"Nothing was computed. {advice(value)}")
    try:
        schema = lazy_schema(value)
    except Exception as error:
        reason = f": {shorten(str(error), 200)}" if page.lens.values else "."
        page.add(f"Its schema could not be read ({type(error).__name__}){reason}")
        return
    if schema is None:
        page.add(lazy_elements(value))
        return
    title = f"{count(len(schema), 'column')}, rows not counted: "
    page.add(title + _columns(schema, page.lens, page.room - len(title)))


def write_connection(page: Page, connection: Any) -> None:
    page.add(advice(connection))
    if library_of(connection) != "duckdb":
        return
    tables = duckdb_tables(connection)
    page.add(f"Tables and views, temporary ones aside: {len(tables):,}")
    several = len({path[:2] for path in tables}) > 1
    room = max(page.room // max(len(tables), 1) - 40, 120)

    def line(path: tuple[str, str, str]) -> str:
        parts = [page.lens.label(part) for part in (path if several else path[2:])]
        name = ".".join(part or "(withheld)" for part in parts)
        return f"- {name}: {_columns(tables[path], page.lens, room)}"

    page.add_lines(map(line, tables), len(tables), "table")


def _columns(schema: Schema, lens: Lens, room: int) -> str:
    shown = [f"{text} ({word})" for label, word in schema if (text := lens.label(label))]
    tail = [withheld(len(schema) - len(shown))] if len(shown) < len(schema) else []
    room -= sum(len(part) + 2 for part in tail)
    return ", ".join(([listing(shown, len(shown), room)] if shown else []) + tail)
