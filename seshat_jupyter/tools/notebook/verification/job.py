"""Finds and reads the notebook before approval, so that what runs is what the card showed."""

import asyncio
import json
from dataclasses import dataclass, replace
from pathlib import Path

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.results import Preview
from seshat_jupyter.core.text import capitalised
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.runtime.kernels.kernel import refusal
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.notebook.access import open_notebook
from seshat_jupyter.tools.notebook.verification.plan import Plan, make_plan


@dataclass(frozen=True)
class Verification:
    path: Path
    kernel_name: str | None
    cells: list[Json]
    plan: Plan
    is_host: bool
    from_editor: bool

    def preview(self) -> Preview:
        where = json.dumps(str(self.path), ensure_ascii=False)
        parts = [f"# Runs {where} in a fresh kernel ({self.kernel_name or 'the default'})"]
        for cell in self.plan.cells:
            code = f"\n{cell.code}" if cell.runs else ": not run"
            parts.append(f"# {capitalised(str(cell))}{code}")
        return Preview("\n\n".join(parts), "python")


async def read_job(
    context: ToolContext, notebook_path: str | None, kernel_name: str | None
) -> Verification:
    if notebook_path is None:
        context, notebook_path = await _host_notebook(context)
    opened = await open_notebook(context, notebook_path)
    cells = opened.document.cells
    plan = await asyncio.to_thread(make_plan, cells, find_tool=context.find_tool)
    name = kernel_name or opened.document.kernel_name
    return Verification(opened.path, name, cells, plan, opened.is_host, opened.bridge is not None)


async def _host_notebook(context: ToolContext) -> tuple[ToolContext, str]:
    """Return the host's path, and the context that a call which named it would have had."""
    host = context.notebook
    if host is None or (path := await context.on_main_thread(lambda: host.path)) is None:
        raise refusal("It is not known which notebook is open here. Give the notebook's path.")
    if not path.exists() and not await context.on_main_thread(lambda: host.bridge):
        raise refusal(f"{path.name} was moved or never saved. Save it, and give its path.")
    tool = context.intent.tool
    intent = Intent.of(tool, tool.effects({"notebook_path": str(path)}), context.workspace)
    # The gate saw no path, so a rule about this file has not had its say.
    settings = context.settings
    if (rule := intent.first_match(settings.deny)) and not context.intent.first_match([rule]):
        raise refusal(f"Denied: the rule {rule} covers {path.name}.")
    return replace(context, intent=intent), str(path)
