"""The tool that checks whether a notebook reproduces."""

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.runtime.tool_context import ToolContext


def _targets(arguments: Arguments) -> Targets:
    path = arguments.get("notebook_path")
    return Targets(reads=() if path is None else (path,))


async def _prepare(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.notebook.verification.job import read_job

    if not 0 < arguments.get("timeout_sec", 1) < float("inf"):
        raise PlainError("timeout_sec must be a number of seconds above 0.")
    job = await read_job(context, arguments.get("notebook_path"), arguments.get("kernel_name"))
    return Prepared(job.preview(), job)


@tool(family="notebook", level="dangerous", timeout=None, targets=_targets, prepare=_prepare)
async def notebook_verify(
    context: ToolContext,
    notebook_path: str | None = None,
    timeout_sec: float = 600,
    kernel_name: str | None = None,
) -> ToolResult:
    """Check that a notebook reproduces its results from a clean start, in a fresh kernel.

    Reports the first failing cell, names used too early or left by a deleted cell, and variables
    that differ. Nothing is saved. Cells tagged expensive or skip-execution are not run.

    Args:
        notebook_path: By default, the open notebook.
        timeout_sec: For all cells together.
        kernel_name: A kernelspec to use in place of the notebook's.
    """
    from seshat_jupyter.tools.notebook.verification.run import verify

    return await verify(context, context.prepared, timeout_sec)
