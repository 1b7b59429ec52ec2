"""Tools for databases and warehouses."""

from functools import partial

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, SurfaceProfile, code_preview, tool
from seshat_jupyter.runtime.tool_context import ToolContext

_NEEDS = package("sqlglot", "sql")
# A connection cannot be copied to a subagent's kernel.
_MAIN_AGENT: tuple[SurfaceProfile] = ("mono_run",)


def _query_targets(arguments: Arguments) -> Targets:
    from seshat_jupyter.tools.sql.sources import targets_of

    return targets_of(arguments["query"], arguments["connection"], arguments["name"])


async def _plan_query(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.sql import queries

    return queries.plan(context, arguments)


async def _plan_change(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.sql import changes

    return changes.plan(context, arguments)


@tool(family="sql", read_only=True, needs=_NEEDS, timeout=None, surfaces=_MAIN_AGENT)
async def sql_schema(
    context: ToolContext, connection: str | None = None, table: str | None = None
) -> ToolResult:
    """List a database's tables, or give one table's columns, types and keys.

    Args:
        connection: The name of a connection variable.
        table: A table, or a part of a name to search for.
    """
    from seshat_jupyter.tools.sql import queries

    return await context.on_main_thread(partial(queries.schema, context, connection, table))


@tool(
    family="sql",
    level="caution",
    read_only=True,
    read_only_if=lambda arguments: not (arguments["connection"] or arguments["name"]),
    needs=_NEEDS,
    targets=_query_targets,
    timeout=None,
    surfaces=_MAIN_AGENT,
    preview=code_preview("query", "sql"),
    prepare=_plan_query,
)
async def sql_query(
    context: ToolContext, query: str, connection: str | None = None, name: str | None = None
) -> ToolResult:
    """Run one read-only SQL query on the database, and see its first rows.

    Args:
        connection: The name of a connection variable. Without it, DuckDB queries DataFrames by
            name, and CSV or Parquet files by quoted path.
        name: A variable for the whole result. Only then is the query kept in the notebook.
    """
    from seshat_jupyter.tools.sql import queries

    return await context.on_main_thread(partial(queries.run, context, connection, name))


@tool(
    family="sql",
    level="dangerous",
    needs=_NEEDS,
    targets=lambda arguments: Targets(),
    timeout=None,
    surfaces=_MAIN_AGENT,
    preview=code_preview("statement", "sql"),
    prepare=_plan_change,
)
async def sql_execute(context: ToolContext, statement: str, connection: str) -> ToolResult:
    """Change a database with one SQL statement. The user sees its effect, then commits or not.

    Args:
        connection: The name of a connection variable.
    """
    from seshat_jupyter.tools.sql import changes

    return await context.on_main_thread(partial(changes.run, context, connection))
