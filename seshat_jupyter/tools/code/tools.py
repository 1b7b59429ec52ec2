"""The signatures of the code tools. Their machinery is imported at first use."""

import asyncio
from typing import Literal

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.runtime.tool_context import ToolContext

# A first analysis parses the libraries, and a server or model may have to load.
_SECONDS = 180


def _reads(arguments: Arguments) -> Targets:
    return Targets(reads=(arguments.get("file_path") or arguments.get("path") or ".",))


@tool(family="code", read_only=True, parallel=True, targets=_reads, timeout=_SECONDS)
async def lsp(
    context: ToolContext,
    operation: Literal[
        "definition",
        "references",
        "hover",
        "symbols",
        "implementations",
        "incoming_calls",
        "outgoing_calls",
        "workspace_symbol",
    ],
    file_path: str,
    line: int | None = None,
    column: int | None = None,
    cell: int | None = None,
    query: str = "",
    server: str | None = None,
) -> ToolResult:
    """Go to the definition of a function, class or other symbol, or find its references, type,
    signature or documentation, with a language server.

    Args:
        line: From 1, as is column. In a notebook, within `cell`, an index from 0.
        query: The symbol's name, in place of a position. For workspace_symbol, part of one.
        server: jedi, or a configured server.
    """
    from seshat_jupyter.tools.code import project, servers

    path = context.real_path(file_path or ".")
    if command := servers.command_for(context, path, server):
        return (
            await servers.ask(context, command, operation, path, (line, column), query)
        ).result()
    question = {
        "operation": operation,
        "line": line,
        "column": column,
        "cell": cell,
        "query": query,
    }
    report = await project.ask(context, file_path or ".", question, alone=operation == "symbols")
    return report.result()


def _refactor_targets(arguments: Arguments) -> Targets:
    given = arguments.get("file_path") or "."
    # The other files that it reaches get the gate's checks when the change is planned.
    return _reads(arguments) if _only_looks(arguments) else Targets(writes=(given,))


def _only_looks(arguments: Arguments) -> bool:
    return bool(arguments["operation"] == "find_refs")


async def _plan_refactoring(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.code import refactor_plans

    return await refactor_plans.prepare(context, arguments)


@tool(
    family="code",
    read_only_if=_only_looks,
    targets=_refactor_targets,
    confined=True,
    undoable=True,
    prepare=_plan_refactoring,
)
async def refactor(
    context: ToolContext,
    operation: Literal["rename", "extract", "inline", "find_refs"],
    file_path: str | None = None,
    old_name: str | None = None,
    new_name: str | None = None,
    extract_name: str | None = None,
    start_line: int | None = None,
    end_line: int | None = None,
    cell: int | None = None,
    target_name: str | None = None,
    pattern: str | None = None,
) -> ToolResult:
    """Rename a Python symbol everywhere, extract lines into a function, or inline a function or
    variable, across modules and notebooks.

    Args:
        file_path: The file or folder that has the symbol. Its uses elsewhere change too.
        old_name: Such as clean, or Model.fit.
        start_line: The first line to extract, or a line that the symbol is on.
        cell: The notebook cell of those lines, from 0.
        target_name: For inline and find_refs.
        pattern: Change only the files that match this glob.
    """
    from seshat_jupyter.tools.code import refactor_plans

    return await refactor_plans.carry_out(context, context.prepared)


@tool(family="code", read_only=True, parallel=True, targets=_reads, timeout=_SECONDS)
async def check_impact(context: ToolContext, symbol: str, file_path: str = ".") -> ToolResult:
    """Show what would be affected or break by changing a Python function, class or variable: its
    definitions, imports, usages and tests.

    Args:
        symbol: Such as clean, or Model.fit.
        file_path: The file or folder that has it, if several do.
    """
    from seshat_jupyter.tools.code import project

    question = {"operation": "impact", "name": symbol.strip().removesuffix("()")}
    return (await project.ask(context, file_path or ".", question)).result()


@tool(family="code", read_only=True, parallel=True, targets=_reads, timeout=_SECONDS)
async def code_graph(
    context: ToolContext,
    action: Literal["build", "deps", "dependents", "cycles", "callers", "callees", "cells"],
    file_path: str = ".",
    symbol: str = "",
    cell: int | None = None,
    limit: int = 50,
) -> ToolResult:
    """Map Python imports, circular import cycles, callers and callees, and the dependencies
    between notebook cells.

    Args:
        action: build is an overview. deps is what a file imports, and dependents what imports it.
        symbol: The function, for callers and callees.
        cell: For cells: only what this one needs and affects.
    """
    from seshat_jupyter.tools.code import project

    if action in ("callers", "callees") and not symbol:
        raise FileError(f"For {action}, give the name of a function as symbol.")
    if limit < 1:
        raise FileError("limit must be at least 1.")
    question = {"operation": action, "name": symbol, "cell": cell, "limit": limit}
    return (
        await project.ask(context, file_path or ".", question, alone=action == "cells")
    ).result()


async def _plan_tests(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.code.runners import tests

    return await asyncio.to_thread(tests.prepare, context, arguments)


@tool(family="code", level="dangerous", targets=_reads, timeout=None, prepare=_plan_tests)
async def run_tests(
    context: ToolContext,
    path: str = ".",
    filter: str = "",
    coverage: bool = False,
    language: Literal["python", "go", "node", "rust"] | None = None,
    timeout: float = 600,
) -> ToolResult:
    """Run the project's unit tests (pytest, Go, Node or Rust), and report failures and coverage.

    Args:
        filter: Only the tests whose names match.
        timeout: In seconds.
    """
    from seshat_jupyter.tools.code.runners import tests

    return await tests.run(context, timeout)


async def _plan_checks(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.code.runners import checks

    return await asyncio.to_thread(checks.prepare, context, arguments)


@tool(family="code", level="dangerous", targets=_reads, timeout=None, prepare=_plan_checks)
async def verify_code(context: ToolContext, path: str = ".", timeout: float = 600) -> ToolResult:
    """Check that the code compiles, and run the project's own build, lint and type checks.

    Args:
        timeout: In seconds, for each check.
    """
    from seshat_jupyter.tools.code.runners import checks

    return await checks.run(context, timeout)


def _needs_completion_model(settings: Settings) -> str | None:
    if settings.completion_model and settings.completion_base_url:
        return None
    return "It needs a completion model: set completion_model and completion_base_url."


@tool(family="code", read_only=True, timeout=_SECONDS, needs_setting=_needs_completion_model)
async def code_complete(
    context: ToolContext, prompt: str, suffix: str = "", max_tokens: int = 256
) -> ToolResult:
    """Autocomplete code at the cursor, with a fill-in-the-middle model.

    Args:
        prompt: The code before the cursor.
        suffix: The code after it.
    """
    from seshat_jupyter.tools.code import completion

    return await completion.complete(context, prompt, suffix, max_tokens)
