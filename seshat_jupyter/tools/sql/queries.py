"""`sql_schema` and `sql_query`."""

import importlib
import keyword
from typing import Any

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import count, listed, shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.data.connections import connections_in
from seshat_jupyter.data.sql import catalog
from seshat_jupyter.data.sql.database import Rows
from seshat_jupyter.data.sql.opening import Opened
from seshat_jupyter.data.sql.statements import Statement
from seshat_jupyter.data.sql.veil import NO_VEIL
from seshat_jupyter.data.sql.waiting import within
from seshat_jupyter.runtime.execution.steps import run_step
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.sql.failures import explained
from seshat_jupyter.tools.sql.rows import Shown
from seshat_jupyter.tools.sql.sources import connected, dialect_for, located

SHOWN_ROWS = 20

_ALIASES = {"pandas": "pd"}


def schema(context: ToolContext, connection: str | None, table: str | None) -> ToolResult:
    known = connections_in(context.variables())
    if connection is None and len(known) == 1 and table not in context.variables():
        [connection] = known
    with explained(context), connected(context, connection, None) as found:
        database = found.database
        seconds, veil = context.settings.tool_timeout, context.privacy.veil()
        veil = veil if context.hides_values else NO_VEIL
        text = within(seconds, database, lambda: catalog.overview(database, table, veil))
    if connection is None and known:
        text += (
            f"\nThose are the frames. For a database, name its connection: {listed(sorted(known))}."
        )
    # A frame's labels may have been made from its values.
    private = text if connection or table is None else "Use inspect_variable for a frame."
    return ToolResult(text, without_values=private)


def plan(context: ToolContext, arguments: Arguments) -> Prepared:
    connection, name = arguments.get("connection"), arguments.get("name")
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise PlainError(f"{shorten(name, 60)!r} cannot name a variable.")
    if name and name in connections_in(context.namespace):
        raise PlainError(f"{name} is a connection. Choose another name for the result.")
    query = Statement.of(arguments["query"], dialect_for(context, connection))
    query.require_a_query()
    note = f"a read-only query on {connection}" if connection else ""
    return Prepared(Preview(arguments["query"], "sql", "query"), located(context, query), note=note)


def run(context: ToolContext, connection: str | None, name: str | None) -> ToolResult:
    query: Statement = context.prepared
    with explained(context), connected(context, connection, query) as found:
        database = found.database

        def read() -> tuple[Any, Rows]:
            with database.reading(query):
                if name is None or found.is_lazy:
                    return None, database.first_rows(query, SHOWN_ROWS + 1)
                frame: Any = found.whole(query)
            head = frame.head(SHOWN_ROWS + 1).astype(object)
            return frame, Rows(
                list(map(str, head)), head.where(head.notna(), None).to_numpy().tolist()
            )

        with explained(context, database, query):
            value, first = within(context.settings.tool_timeout, database, read)
            total = len(first.rows) if len(first.rows) <= SHOWN_ROWS else None
            total = total if value is None else len(value)
            if name and found.is_lazy:  # Ibis may run the query to learn its types.
                value = within(context.settings.tool_timeout, database, lambda: found.whole(query))
        size = (
            f"The first {SHOWN_ROWS} rows. There are more."
            if total is None
            else f"{count(total, 'row')}."
        )
        size += f" The first {SHOWN_ROWS} are shown." * ((total or 0) > SHOWN_ROWS)
        summary = " ".join([size, *database.notes])
        private = _without_values(context, found, query, first, summary)
        bound = _bind(context, found, query, name, value) if name else ToolResult("")
    shown = Shown.of(context, Rows(first.columns, first.rows[:SHOWN_ROWS]))
    context.show({"text/html": shown.html, "text/plain": shown.text})
    return ToolResult(
        "\n".join(filter(None, [shown.text, summary, bound.text])),
        without_values="\n".join(filter(None, [private, bound.without_values])),
        remark=summary,
        changes=bound.changes,
        warnings=bound.warnings,
        rows=bound.rows,
    )


def _bind(
    context: ToolContext, found: Opened, query: Statement, name: str, value: object
) -> ToolResult:
    modules, expression = found.binding(query)
    lines, made = [], {name: value}
    for module in modules.split():
        alias, loaded = _ALIASES.get(module, module), importlib.import_module(module)
        if context.namespace.get(alias, loaded) is not loaded:
            expression, alias = module + expression.removeprefix(alias), module
        if alias not in context.namespace:
            lines.append(f"import {module}" + f" as {alias}" * (alias != module))
            made[alias] = loaded
    return run_step(turn_of(context), "\n".join([*lines, f"{name} = {expression}"]), made=made)


def _without_values(
    context: ToolContext, found: Opened, query: Statement, first: Rows, summary: str
) -> str:
    """A pivot names columns after values, so only those in the query or the catalogue are told."""
    if not context.hides_values:
        return ""
    database, names = found.database, {name.lower() for name in query.names}
    if database.has_a_catalogue:
        columns = within(
            context.settings.tool_timeout,
            database,
            lambda: catalog.columns_near(database, query, context.privacy.veil()),
        )
        names |= {column.lower() for column in columns}
    told = [column for column in first.columns if column.lower() in names]
    hidden = len(first.columns) - len(told)
    columns_told = listed([*told, *([f"{hidden} withheld"] * bool(hidden))], 60)
    return f"{summary} The user sees them, and you do not. Columns: {columns_told}."
