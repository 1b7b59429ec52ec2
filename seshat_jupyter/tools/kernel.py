"""Tools that work on the live namespace."""

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import code_preview, tool
from seshat_jupyter.runtime.caller import Interrupted
from seshat_jupyter.runtime.context import ToolContext


@tool(family="kernel", level="dangerous", preview=code_preview("code", "python"))
async def run_python(context: ToolContext, code: str) -> ToolResult:
    """Run Python in the user's live kernel, like a notebook cell. Variables persist.

    You and the user both see printed output, the last expression, figures and errors.
    """
    runner = context.session.host.runner
    execution = await context.on_main_thread(lambda: runner.run(code))
    images = tuple(execution.images)
    if execution.interrupted:
        raise Interrupted(ToolResult(execution.output, images=images))
    if execution.failure:
        text = f"{execution.output}\n{execution.failure}".lstrip()
        return ToolResult(text, is_error=True, images=images, remark=str(execution.failure))
    return ToolResult(execution.output or "It ran, with no output.", images=images, remark="")


@tool(family="kernel", read_only=True)
async def list_variables(context: ToolContext) -> str:
    """List the variables in the kernel, with their types and shapes."""
    from seshat_jupyter.data.namespace import summarize_namespace

    def listed() -> str:
        variables = context.session.host.runner.variables()
        return summarize_namespace(variables, budget=3_000) if variables else "There are none."

    return await context.on_main_thread(listed)


@tool(family="kernel", read_only=True)
async def inspect_variable(context: ToolContext, name: str) -> ToolResult:
    """Profile a variable, column or figure: types, nulls, ranges, sample rows, likely problems.

    Args:
        name: Such as df, df.amount or df["unit price"]. No expression is evaluated.
    """
    from seshat_jupyter.data.lookup import resolve
    from seshat_jupyter.data.profile import profile

    def inspected() -> ToolResult:
        found = profile(name, resolve(context.session.host.runner.variables(), name))
        return ToolResult(found.text, images=found.images)

    return await context.on_main_thread(inspected)
