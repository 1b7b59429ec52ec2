"""Runs code and notebooks in other kernels than the host's."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import capitalised, cell_name, count, listed
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.documents.ipynb.cells import tags_of
from seshat_jupyter.runtime.kernels import Execution, Kernel
from seshat_jupyter.runtime.kernels.kernel import refusal
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.export import plain_cell
from seshat_jupyter.system.interrupts import Interrupted
from seshat_jupyter.tools.notebook.access import Opened, open_notebook, save
from seshat_jupyter.tools.notebook.calls import CellCalls
from seshat_jupyter.tools.notebook.kernel_pool import KernelPool
from seshat_jupyter.tools.notebook.kernel_reports import Audience, report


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


async def run_code(
    context: ToolContext,
    code: str,
    kernel_id: str | None,
    kernel_name: str | None,
    timeout_sec: float,
) -> ToolResult:
    _require_positive(timeout_sec)
    kernel = await _kernel(context, kernel_id, kernel_name or None)
    run = await _run(kernel, code, timeout_sec, Audience(context))
    result = report(context, kernel, [("The code", run)])
    if run.status == "interrupted":
        raise Interrupted(result)
    return result


class _Plan(NamedTuple):
    opened: Opened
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


async def plan_cells(context: ToolContext, arguments: Arguments) -> Prepared:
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


async def run_cells(
    context: ToolContext, kernel_id: str | None, kernel_name: str | None, timeout_sec: float
) -> ToolResult:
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


async def _save(context: ToolContext, opened: Opened, runs: dict[int, Execution]) -> None:
    cells = list(opened.document.cells)
    for index, run in runs.items():
        cells[index] = cells[index] | {"outputs": run.outputs, "execution_count": run.count}
    await save(context, opened, cells)


async def control(
    context: ToolContext, action: str, kernel_id: str | None, kernel_name: str | None
) -> ToolResult:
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
