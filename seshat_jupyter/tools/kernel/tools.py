"""Tools that work on the live namespace."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from seshat_jupyter.analysis.table_paths import browser_page, is_url
from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.postponed import finished
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, code_preview, tool
from seshat_jupyter.data.connections import connections_in
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.runtime.internals import pause_of, turn_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.needs import url_targets


@tool(family="kernel", level="dangerous", timeout=None, preview=code_preview("code", "python"))
async def run_python(
    context: ToolContext, code: str, scratch: bool = False, replace: bool = False
) -> ToolResult:
    """Run Python in the user's live kernel, like a notebook cell. Variables persist.

    You and the user both see printed output, the last expression, figures and errors.

    Args:
        scratch: Only a look: it is rolled back, and stays out of the notebook.
        replace: First take back all your earlier steps of this turn.
    """
    from seshat_jupyter.runtime.execution.steps import run_step

    step = partial(run_step, turn_of(context), code, pause_of(context), scratch, replace)
    return await context.on_main_thread(step)


@tool(family="kernel", read_only=True, timeout=None)
async def list_variables(context: ToolContext) -> ToolResult:
    """List the variables in memory, such as DataFrames and arrays, with types and shapes."""
    from seshat_jupyter.data.namespace import summarize_namespace

    def listed(variables: dict[str, object], disclosure: Disclosure) -> ToolResult:
        return ToolResult(summarize_namespace(variables, budget=3_000, disclosure=disclosure))

    return await _describe(context, listed)


@tool(family="kernel", read_only=True, timeout=None)
async def inspect_variable(context: ToolContext, name: str) -> ToolResult:
    """Profile a variable, column or figure: types, nulls, ranges, sample rows, likely problems.

    Args:
        name: Such as df, df.amount or df["unit price"]. No expression is evaluated.
    """
    from seshat_jupyter.data.lookup import resolve
    from seshat_jupyter.data.profile import profile

    def inspected(variables: dict[str, object], disclosure: Disclosure) -> ToolResult:
        if name.strip().partition(".")[0] in connections_in(variables):
            from seshat_jupyter.data.sql import mentions, veil

            hiding = veil.NO_VEIL if disclosure.values else context.privacy.veil()
            return ToolResult(
                mentions.describe(variables, name, context.settings.tool_timeout, hiding)
            )
        try:
            found = profile(name, resolve(variables, name, disclosure), disclosure=disclosure)
        except ToolError as error:
            return ToolResult(str(error), is_error=True)
        return ToolResult(found.text, images=found.images)

    return await _describe(context, inspected)


async def _describe(
    context: ToolContext, describe: Callable[[dict[str, object], Disclosure], ToolResult]
) -> ToolResult:
    """Describe variables in full for the person, and under schema privacy again for the model."""
    privacy = context.privacy

    def both() -> ToolResult:
        variables = context.variables()
        result = describe(variables, privacy.all_but_secrets())
        if not privacy.schema_only:
            return result
        return replace(
            result, without_values=describe(privacy.variables(), privacy.disclosure()).text
        )

    return await context.on_main_thread(both)


async def _plan_load(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.kernel.table_plans import prepare

    return await prepare(context, arguments)


def _load_targets(arguments: Arguments) -> Targets:
    path, name = arguments["path"], arguments["name"]
    if is_url(path):
        return replace(url_targets({"url": path}), binds=name)
    return Targets(reads=(path,) if browser_page(path) is None else (), binds=name)


@tool(
    family="kernel",
    needs=package("pandas", "data"),
    targets=_load_targets,
    timeout=None,
    prepare=_plan_load,
)
async def load_table(
    context: ToolContext,
    path: str,
    name: str,
    sheet: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal[".", ","] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
) -> ToolResult:
    """Load a CSV, Excel, Parquet or JSON Lines file, however messy, into a pandas variable.

    The format is detected. Give an option only when an error asks for it and you know the answer.

    Args:
        path: A file or URL, also a web page, PDF or Word file. "browser:" is the browser's page.
        name: The variable to create.
        header_row: The line with the column names, from 1, or 0 for none.
    """
    from seshat_jupyter.runtime.execution.steps import run_step

    plan = await finished(context.prepared, context)
    result = await context.on_main_thread(lambda: run_step(turn_of(context), plan.code))
    warned = [f"Warning: {warning}" for warning in plan.warnings]
    return replace(
        result,
        text="\n".join([f"Ran:\n{plan.code}", *plan.notes, result.text, *warned]),
        without_values=result.without_values and "\n".join([result.without_values, *warned]),
        changes=(*result.changes, *plan.notes),
        warnings=(*result.warnings, *plan.warnings),
    )
