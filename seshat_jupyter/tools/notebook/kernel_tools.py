"""Tools that run code in other kernels than the host's."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import capitalised, cell_name, count, listed
from seshat_jupyter.core.tool import Arguments, code_preview, tool
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.documents.ipynb.cells import tags_of
from seshat_jupyter.runtime.kernels import Execution, Kernel
from seshat_jupyter.runtime.kernels.kernel import OUR_PREFIX, refusal
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.interrupts import Interrupted
from seshat_jupyter.tools.notebook.kernel_pool import KernelPool
from seshat_jupyter.tools.notebook.kernel_reports import Audience, report

if TYPE_CHECKING:
    from seshat_jupyter.tools.notebook.access import Opened


async def _host_id(context: ToolContext) -> str | None:
    host = context.notebook
    return await context.on_main_thread(lambda: host.kernel_id) if host else None


async def _kernel(
    context: ToolContext, kernel_id: str | None, name: str | None, notebook: Path | None = None
) -> Kernel:
    pool = context.resource(KernelPool)
    if kernel_id:
        return await pool.find(kernel_id, await _host_id(context))
    return await pool.reuse(name, notebook.parent if notebook else context.workspace, notebook)


def _require_positive(seconds: float) -> None:
    if not seconds > 0:
        raise refusal("timeout_sec must be more than 0.")


async def _run(kernel: Kernel, code: str, seconds: float, audience: Audience) -> Execution:
    """A cancellation comes back as the status "interrupted", with the output so far."""
    before = kernel.last
    try:
        return await kernel.execute(code, timeout=seconds, on_output=audience)
    except asyncio.CancelledError:
        return replace(Execution() if kernel.last is before else kernel.last, status="interrupted")
    finally:
        audience.settle()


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
    _require_positive(timeout_sec)
    kernel = await _kernel(context, kernel_id, kernel_name or None)
    run = await _run(kernel, code, timeout_sec, Audience(context))
    result = report(context, kernel, [("The code", run)])
    if run.status == "interrupted":
        raise Interrupted(result)
    return result


class _Plan(NamedTuple):
    opened: "Opened"
    code: dict[int, str]
    skipped: dict[int, str]

    def name(self, index: int, values: bool = True) -> str:
        return cell_name(index + 1, self.opened.document.cells[index]["source"] * values)

    def unrun(self, left: Iterable[int], values: bool) -> list[str]:
        groups = {
            "Skipped": [f"{self.name(n, values)}: {why}" for n, why in self.skipped.items()],
            "Not run": [self.name(index, values) for index in left],
        }
        return [f"{lead}: {listed(names)}." for lead, names in groups.items() if names]


async def _plan(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.store.export import plain_cell
    from seshat_jupyter.tools.notebook.access import open_notebook
    from seshat_jupyter.tools.notebook.calls import CellCalls

    opened = await open_notebook(context, arguments["notebook_path"])
    if opened.is_host:
        raise refusal(
            "That is the notebook you are running in, so nothing was run. Use run_python for its "
            "live kernel, notebook_verify to try it in a fresh one, or ask the user to run it."
        )
    cells, chosen = opened.document.cells, arguments.get("cells")
    if wrong := [str(index) for index in chosen or () if not 0 <= index < len(cells)]:
        size = count(len(cells), "cell")
        raise refusal(f"No cell has index {listed(wrong)}. The notebook has {size}, from index 0.")
    plan = _Plan(opened, {}, {})
    calls = CellCalls(context.find_tool)
    for index in range(len(cells)) if chosen is None else sorted(set(chosen)):
        cell = cells[index]
        if cell["cell_type"] != "code" or not (source := "".join(cell.get("source", ""))).strip():
            continue
        runnable = plain_cell(source, cell.get("id"), calls.to_run)
        if "skip-execution" in tags_of(cell):
            plan.skipped[index] = "skip-execution"
        elif runnable.unanswered:
            plan.skipped[index] = "a prompt with no kept code"
        else:
            plan.code[index] = runnable.source
    where = arguments.get("kernel_id") or arguments.get("kernel_name")
    where = where or opened.document.kernel_name or "default"
    shown = [f"# Run {arguments['notebook_path']!r} in kernel {where!r}, and save its outputs"]
    shown += [f"# Cell {index + 1}\n{calls.as_written(code)}" for index, code in plan.code.items()]
    return Prepared(Preview("\n\n".join(shown), "python"), plan)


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
    _require_positive(timeout_sec)
    plan: _Plan = context.prepared
    notes: list[str] = []
    if not plan.code:
        text, bare = (
            " ".join(["There is no code to run.", *plan.unrun((), v)]) for v in (True, False)
        )
        return ToolResult(text, without_values=bare)
    name = kernel_name or plan.opened.document.kernel_name or None
    kernel = await _kernel(context, kernel_id, name, plan.opened.path)
    runs: dict[int, Execution] = {}
    audience, failed = Audience(context), False
    for index, code in plan.code.items():
        try:
            runs[index] = await _run(kernel, code, timeout_sec, audience)
        except SeshatError as error:
            if not runs:
                raise
            notes, failed = [*notes, _cause(error)], True
            break
        if runs[index].status not in ("ok", "error"):
            break
    left = [index for index in plan.code if index not in runs]
    try:
        await _save(context, plan.opened, runs)
        notes.append(f"Saved the outputs of {count(len(runs), 'cell')}.")
    except SeshatError as error:
        notes, failed = [*notes, f"The outputs were not saved. {_cause(error)}"], True

    def described(values: bool) -> ToolResult:
        labelled = [
            (f"{capitalised(plan.name(n, values))}, index={n},", run) for n, run in runs.items()
        ]
        return report(
            context, kernel, labelled, "\n".join([*plan.unrun(left, values), *notes]), failed
        )

    result = await asyncio.to_thread(
        lambda: replace(described(True), without_values=described(False).without_values)
    )
    if any(run.status == "interrupted" for run in runs.values()):
        raise Interrupted(result)
    return result


def _cause(error: SeshatError) -> str:
    return getattr(error, "without_values", None) or str(error)


async def _save(context: ToolContext, opened: "Opened", runs: dict[int, Execution]) -> None:
    from seshat_jupyter.tools.notebook.access import save

    cells = list(opened.document.cells)
    for index, run in runs.items():
        cells[index] = cells[index] | {"outputs": run.outputs, "execution_count": run.count}
    await save(context, opened, cells)


def _acts_on_another(arguments: Arguments) -> bool:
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
    pool = context.resource(KernelPool)
    if action == "list":
        said = await pool.describe(await _host_id(context))
    elif action == "start":
        kernel = await pool.start(kernel_name or None, context.workspace)
        said = f"Started kernel {kernel.id} ({kernel.name}). Pass it as kernel_id."
    elif not kernel_id:
        raise refusal(f"To {action} a kernel, give its kernel_id. The action list shows them.")
    else:
        await pool.control(action, kernel_id, await _host_id(context))
        done = {"restart": "Restarted", "interrupt": "Interrupted", "stop": "Stopped"}[action]
        said = f"{done} kernel {kernel_id}." + " Its variables are gone." * (action != "interrupt")
    return plain(said)
