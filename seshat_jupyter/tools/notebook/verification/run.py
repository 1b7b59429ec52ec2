"""Runs a plan in a fresh kernel, and gathers the report."""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.kernels import Execution, Kernel, start_kernel
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.notebook.verification import variables
from seshat_jupyter.tools.notebook.verification.job import Verification
from seshat_jupyter.tools.notebook.verification.plan import Cell, Plan, make_plan
from seshat_jupyter.tools.notebook.verification.report import Report

_LEAST_PROBE_SECONDS = 30.0
# It would hide the cell's error. One that binds a name has to stay.
_CAPTURE = re.compile(r"\A\s*%%capture( +--[\w-]+)* *\n")


@dataclass
class _Run:
    """`uncompared` says why there is no `outcome`."""

    plan: Plan
    ran: int = 0
    failed: tuple[Cell, Execution] | None = None
    outcome: variables.Outcome | None = None
    uncompared: str = ""
    tolerated: list[str] = field(default_factory=list)


async def verify(context: ToolContext, job: Verification, seconds: float) -> ToolResult:
    context.progress(f"Starting a fresh kernel for {job.path.name}\n")
    kernel = await start_kernel(job.kernel_name, job.path.parent, _environment(context))
    try:
        python = kernel.language.lower() == "python"
        run = _Run(job.plan if python else make_plan(job.cells, python=False))
        deadline = time.monotonic() + seconds
        await _run_cells(context, kernel, run, deadline)
        if not job.is_host:
            run.uncompared = "this is not the notebook of the live kernel"
        elif not python:
            run.uncompared = "the kernel is not Python"
        elif not kernel.is_local:
            run.uncompared = "the fresh kernel is remote"
        elif run.failed:
            run.uncompared = "the run did not finish. Repair it and verify again"
        else:
            await _compare(context, kernel, run, deadline)
    finally:
        await kernel.aclose()
    return await context.on_main_thread(lambda: _report(context, job, run, seconds))


def _environment(context: ToolContext) -> Mapping[str, str]:
    """What `%env` set since the start is hidden state too. Only the person's own run gets keys."""
    host = context.notebook
    environment = host.environment if host else os.environ
    return environment if context.direct else without_keys(environment)


async def _run_cells(context: ToolContext, kernel: Kernel, run: _Run, deadline: float) -> None:
    cells = [cell for cell in run.plan.cells if cell.runs]
    for number, cell in enumerate(cells, 1):
        context.progress(f"[{number}/{len(cells)}] cell {cell}\n")
        left = deadline - time.monotonic()
        execution = Execution(status="timeout")
        if left > 0:
            execution = await kernel.execute(_CAPTURE.sub("", cell.plain.source), timeout=left)
        if execution.note and execution.status in ("ok", "error"):
            execution.status = "died"  # It was replaced between two cells, as after exit().
        if execution.status == "error" and cell.may_fail:
            run.tolerated.append(str(cell))
        elif execution.status != "ok":
            run.failed = (cell, execution)
            return
        run.ran += 1


async def _compare(context: ToolContext, kernel: Kernel, run: _Run, deadline: float) -> None:
    context.progress("Comparing variables\n")
    ignored = run.plan.unchecked
    private = tempfile.TemporaryDirectory(prefix="seshat-verify-", ignore_cleanup_errors=True)
    folder = Path(private.name)
    try:
        code = await context.on_main_thread(
            lambda: variables.ask(context.variables(), ignored, folder)
        )
        seconds = max(deadline - time.monotonic(), _LEAST_PROBE_SECONDS)
        execution = await kernel.execute(code, timeout=seconds, silent=True)
        if execution.status != "ok" or execution.note:
            run.uncompared = f"reading them in the fresh kernel failed ({execution.status})"
            return
        await kernel.aclose()  # Its memory is free before its values are loaded here.
        run.outcome = await context.on_main_thread(
            lambda: variables.judge(context.variables(), ignored, folder, _disclosure(context))
        )
    finally:
        await asyncio.shield(asyncio.to_thread(private.cleanup))


def _disclosure(context: ToolContext) -> Disclosure:
    """Privacy knows only the live labels. Others may have been made from values, as by a pivot."""
    from seshat_jupyter.data.labels import shown_labels

    usual = context.privacy.disclosure()
    if usual.values:
        return usual
    known = shown_labels(context.variables(), usual)
    return Disclosure(False, lambda name, label: label in known and usual.shows_label(name, label))


def _report(context: ToolContext, job: Verification, run: _Run, seconds: float) -> ToolResult:
    runner = turn_of(context).session.host.runner
    report = Report(run.plan, context.privacy.code)
    if job.is_host:
        report.live, report.history = frozenset(runner.namespace), runner.sources
    if run.failed:
        report.failure(*run.failed, seconds)
    if run.outcome:
        report.variables(run.outcome)
    else:
        report.note(f"Variables were not compared: {run.uncompared}.")
    if run.failed and not context.direct and without_keys(os.environ) != dict(os.environ):
        report.note("Model providers' keys were withheld. If a cell needs one, use %agent_verify.")
    report.skips()
    if run.tolerated:
        report.note(f"Failed, as `raises-exception` allows: cell {', '.join(run.tolerated[:12])}.")
    if job.is_host and not job.from_editor:
        report.unsaved(_not_in_file(runner, run.plan))
    return report.result(shorten(job.path.name, 120), run.ran)


def _not_in_file(runner: CodeRunner, plan: Plan) -> list[str]:
    """Return the code that ran live and is in no cell. A kept block holds several steps."""

    def lines(code: str) -> list[str]:
        found = (line.strip() for line in code.split("\n"))
        return [line for line in found if line and line[0] != "#" and "_magic('agent" not in line]

    saved = {line for cell in plan.cells for line in lines(runner.as_python(cell.plain.source))}
    saved.add("get_ipython().run_line_magic('load_ext', 'seshat_jupyter')")
    latest_last = list(dict.fromkeys(reversed(runner.sources)))[::-1]
    return [source for source in latest_last if not saved.issuperset(lines(source))]
