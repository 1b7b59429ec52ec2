"""Tools that run code in other kernels than the host's."""

from typing import Literal

from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, code_preview, tool
from seshat_jupyter.runtime.tool_context import ToolContext


@tool(family="notebook", level="dangerous", timeout=None, preview=code_preview("code", "python"))
async def notebook_run(
    context: ToolContext,
    code: str,
    kernel_id: str | None = None,
    kernel_name: str | None = None,
    timeout_sec: float = 30,
) -> ToolResult:
    """Run code in a separate kernel, of any language. Its variables persist between calls.

    It cannot see the user's variables: use run_python for those.

    Args:
        kernel_id: From notebook_kernel. By default, this session's own kernel.
        kernel_name: A kernelspec, such as python3, ir or bash.
        timeout_sec: The code is interrupted after this long.
    """
    from seshat_jupyter.tools.notebook.kernel_runs import run_code

    return await run_code(context, code, kernel_id, kernel_name, timeout_sec)


async def _plan(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.notebook.kernel_runs import plan_cells

    return await plan_cells(context, arguments)


# Not `undoable`: undo restores the file, but not what its code did.
@tool(family="notebook", level="dangerous", timeout=None, confined=True, prepare=_plan)
async def notebook_execute(
    context: ToolContext,
    notebook_path: str,
    cells: list[int] | None = None,
    kernel_id: str | None = None,
    kernel_name: str | None = None,
    timeout_sec: float = 60,
) -> ToolResult:
    """Run a notebook's code cells in order, in its own kernel, and save their outputs.

    It goes on after an error, and stops at a timeout. Variables persist between calls.

    Args:
        cells: Indices, from 0. By default, all.
        kernel_id: From notebook_kernel. By default, this notebook's own kernel.
        kernel_name: A kernelspec to use in place of the notebook's.
        timeout_sec: For each cell.
    """
    from seshat_jupyter.tools.notebook.kernel_runs import run_cells

    return await run_cells(context, kernel_id, kernel_name, timeout_sec)


def _acts_on_another(arguments: Arguments) -> bool:
    from seshat_jupyter.runtime.kernels.kernel import OUR_PREFIX

    acts = arguments["action"] not in ("list", "start")
    return acts and not (arguments["kernel_id"] or OUR_PREFIX).startswith(OUR_PREFIX)


@tool(
    family="notebook",
    read_only_if=lambda arguments: arguments["action"] == "list",
    dangerous_if=_acts_on_another,
    timeout=None,
)
async def notebook_kernel(
    context: ToolContext,
    action: Literal["list", "start", "restart", "interrupt", "stop"],
    kernel_id: str | None = None,
    kernel_name: str | None = None,
) -> ToolResult:
    """List, start, restart, interrupt or stop the kernels of notebook_run and notebook_execute.

    Args:
        kernel_id: Needed to restart, interrupt or stop.
        kernel_name: The kernelspec to start.
    """
    from seshat_jupyter.tools.notebook.kernel_runs import control

    return await control(context, action, kernel_id, kernel_name)
