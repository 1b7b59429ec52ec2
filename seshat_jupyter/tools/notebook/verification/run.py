"""Runs a plan in a fresh kernel, and gathers the report."""

import asyncio
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.kernels import Execution, Kernel, start_kernel
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.notebook.verification import variables
from seshat_jupyter.tools.notebook.verification.job import Verification
from seshat_jupyter.tools.notebook.verification.live_code import LiveCode
from seshat_jupyter.tools.notebook.verification.news import News, ask_for_news, start_watching
from seshat_jupyter.tools.notebook.verification.plan import Cell, Plan, make_plan
from seshat_jupyter.tools.notebook.verification.report import Report

_LEAST_PROBE_SECONDS = 30.0


@dataclass
class _Run:
    """`uncompared` says why there is no `outcome`."""

    plan: Plan
    ran: int = 0
    failed: tuple[Cell, Execution, News] | None = None
    outcome: variables.Outcome | None = None
    uncompared: str = ""
    watched: bool | None = None  # None: the kernel is not Python.
    tolerated: list[Cell] = field(default_factory=list)
    commands: list[tuple[Cell, str, int]] = field(default_factory=list)


async def verify(context: ToolContext, job: Verification, seconds: float) -> ToolResult:
    context.progress(f"Starting a fresh kernel for {job.path.name}\n")
    kernel = await start_kernel(job.kernel_name, job.path.parent, _environment(context))
    try:
        python = kernel.language.lower() == "python"
        run = _Run(job.plan if python else make_plan(job.cells, python=False))
        run.watched = await start_watching(kernel) if python else None
        deadline = time.monotonic() + seconds
        await _run_cells(context, kernel, run, deadline)
        if not job.is_host:
            run.uncompared = "this is not the notebook of the live kernel"
        elif not python:
            run.uncompared = "the kernel is not Python"
        elif not kernel.is_local:
            run.uncompared = "the fresh kernel is remote"
        elif run.failed:
            run.uncompared = "the run did not finish"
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
        context.progress(f"[{number}/{len(cells)}] {cell}\n")
        left = deadline - time.monotonic()
        execution = Execution(status="timeout")
        if left > 0:
            execution = await kernel.execute(cell.plain.source, timeout=left)
        ended = execution.status in ("ok", "error")
        news = await ask_for_news(kernel) if ended and run.watched else News()
        if news is None or (ended and execution.note):
            execution.status, news = "died", News()  # It was replaced since, as after exit().
        if not cell.may_fail:
            run.commands += [(cell, *command) for command in news.commands]
        if cell.may_fail and execution.status in ("ok", "error"):
            run.tolerated += [cell] * bool(execution.status == "error" or news.commands)
        elif execution.status != "ok":
            run.failed = (cell, execution, news)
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
    live = LiveCode(turn_of(context).session)
    report = Report(run.plan, context.privacy.code, context.redact)
    if job.is_host:
        report.live, report.history = frozenset(context.namespace), list(live.standing().values())
        report.not_rebuilt = live.not_rebuilt()
    for command in run.commands:
        report.command(*command)
    if run.failed:
        report.failure(*run.failed, seconds)
    if run.outcome:
        report.variables(run.outcome)
    else:
        report.note(f"Variables were not compared: {run.uncompared}.")
    if run.failed and not context.direct and without_keys(os.environ) != dict(os.environ):
        report.note("Model providers' keys were withheld. If a cell needs one, use %agent_verify.")
    report.skips()
    report.cells("Failed, as `raises-exception` allows", {c.index: "" for c in run.tolerated})
    if run.watched is False:
        report.note("This kernel does not show failed `!` commands, or errors inside %%capture.")
    if job.is_host and not job.from_editor:
        report.unsaved(live.not_in([cell.source for cell in run.plan.cells]))
    if not context.direct:
        report.addresses()
    return report.result(shorten(job.path.name, 120), run.ran)
