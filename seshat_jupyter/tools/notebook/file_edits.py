"""Changes to a notebook file: planned before the approval, and carried out after it."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import cell_name, clip, count
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.documents.ipynb.cells import Json
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.documents.ipynb.edits import (
    CellEdit,
    apply_edits,
    changes,
    rewritten,
)
from seshat_jupyter.documents.ipynb.operations import Edit
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT
from seshat_jupyter.tools.notebook.access import (
    Opened,
    open_notebook,
    require_unchanged,
    require_writable,
    save_rendered,
)
from seshat_jupyter.tools.notebook.reader import BUDGET


class _Plan(NamedTuple):
    opened: Opened
    changes: list[CellEdit]
    content: bytes


async def plan_create(context: ToolContext, arguments: Arguments) -> Prepared:
    if context.real_path(name := arguments["notebook_path"]).exists():
        raise FileError(f"{name} already exists. Use notebook_edit, or choose another name.")
    opened = await open_notebook(context, name, missing_ok=True)
    return await _plan_cells(context, arguments, opened._replace(hash=ABSENT))


async def plan_write(context: ToolContext, arguments: Arguments) -> Prepared:
    if not arguments["cells"]:
        raise FileError("cells is empty. Give every cell that the notebook should have.")
    opened = await open_notebook(context, arguments["notebook_path"], missing_ok=True)
    return await _plan_cells(context, arguments, opened)


async def plan_edit(context: ToolContext, arguments: Arguments) -> Prepared:
    single = {key: value for key, value in arguments.items() if key not in ("notebook_path", "ops")}
    edits: list[Edit] = arguments.get("ops") or [Edit(**single)]
    if arguments.get("ops") and any(
        single.get(key) is not None for key in ("cell_id", "new_source")
    ):
        raise FileError("Give either ops or a single edit, not both.")
    only_inserts = all(edit.edit_mode == "insert" for edit in edits)
    opened = await open_notebook(context, arguments["notebook_path"], missing_ok=only_inserts)
    named = {
        str(name) for edit in edits for name in (edit.cell_id, edit.to) if name not in (None, "")
    }
    by_id = named if named.issubset(opened.document.handles) else None
    return await _plan(context, opened, lambda old: apply_edits(old, edits), by_id=by_id)


async def _plan_cells(context: ToolContext, arguments: Arguments, opened: Opened) -> Prepared:
    require_writable(opened)
    wanted = [(cell.cell_type, cell.source) for cell in arguments.get("cells") or ()]
    kernel, language = arguments.get("kernel"), arguments.get("language")
    return await _plan(context, opened, lambda old: rewritten(old, wanted), kernel, language)


async def _plan(
    context: ToolContext,
    opened: Opened,
    edit: Callable[[Document], list[Json]],
    kernel: str | None = None,
    language: str | None = None,
    by_id: Collection[str] | None = None,
) -> Prepared:
    document, is_new = opened.document, opened.hash == ABSENT
    document.require_editable()
    proposing = opened.is_host and not opened.bridge
    if not proposing:
        require_unchanged(context, opened, by_id)

    def plan() -> Prepared:
        cells = edit(document)
        metadata = _with_kernel(document, kernel or ("python3" if is_new else None), language)
        if metadata and opened.bridge:
            raise FileError("Only the user can change the kernel of the open notebook.")
        found = changes(document, cells)
        lines = [f"--- {'/dev/null' if is_new else document.name}", f"+++ {document.name}"]
        if proposing:
            lines.append("@@ this notebook is open: the change is proposed, not written @@")
        elif metadata:
            spec = metadata["kernelspec"]
            lines.append(f"@@ kernel {spec['name']}, language {spec.get('language', 'not set')} @@")
        lines += [line for change in found for line in change.diff()]
        content = document.render(cells, metadata)
        return Prepared(Preview("\n".join(lines), "diff"), _Plan(opened, found, content))

    return await asyncio.to_thread(plan)


def _with_kernel(document: Document, kernel: str | None, language: str | None) -> Json | None:
    """Return the notebook's metadata for this kernel, or None if it needs no change."""
    if kernel in (None, document.kernel_name) and language in (None, document.language):
        return None
    name = kernel or document.kernel_name or "python3"
    spec = {"name": name, "display_name": "Python 3", "language": "python"}
    if name != "python3":
        from jupyter_client.kernelspec import KernelSpecManager

        try:
            installed = KernelSpecManager().get_kernel_spec(name)
            spec |= {"display_name": installed.display_name, "language": installed.language}
        except (KeyError, ValueError, OSError):  # The notebook may be meant for another machine.
            spec = {"name": name, "display_name": name}
    spec |= {"language": language} if language else {}
    outdated = () if spec.get("language") == document.language else ("language_info",)
    kept = {key: value for key, value in document.metadata.items() if key not in outdated}
    return kept | {"kernelspec": spec}


async def carry_out(context: ToolContext) -> ToolResult:
    plan: _Plan = context.prepared
    saved = await save_rendered(context, plan.opened, plan.content)

    def text(name: Callable[[CellEdit], str]) -> str:
        lines = [
            f"{change.verb.capitalize()} {name(change)}"
            + (f", index={change.index}" if change.new else ", as it was numbered before")
            + (f" id={saved.handles[change.index]}." if change.old is None else ".")
            for change in plan.changes
        ]
        return clip("\n".join([head, *(lines or ["No cell changed."])]), BUDGET)

    size = count(len(saved.cells), "cell")
    head = f"Saved {saved.name}: {size}, {len(plan.opened.document.cells):,} before."
    if plan.opened.hash == ABSENT:
        head = f"Created {saved.name}: {size}."
    elif plan.opened.bridge:
        head = f"Changed {saved.name} in its editor: {size}."
    return ToolResult(text(_name), without_values=text(_number))


async def edit_or_propose(context: ToolContext) -> ToolResult:
    plan: _Plan = context.prepared
    if plan.opened.is_host and not plan.opened.bridge:
        return await _propose(context, plan)
    return await carry_out(context)


async def _propose(context: ToolContext, plan: _Plan) -> ToolResult:
    """With no way into the editor, offer new code as a cell and leave the rest to the person."""
    host, offered = context.notebook, False
    lines: list[tuple[str, CellEdit]] = []
    assert host
    for change in plan.changes:
        new, old = change.new, change.old
        is_new_code = (
            new and new["cell_type"] == "code" and (not old or old["source"] != new["source"])
        )
        if (
            new
            and is_new_code
            and await context.on_main_thread(partial(host.propose_cell, new["source"]))
        ):
            offered = True
            use = "put it in place of" if old else "keep it as"
            lines.append(
                (f"Proposed the code below the running cell. The user can {use} {{}}.", change)
            )
        else:
            lines.append(
                (f"Not done: {change.verb} {{}}. Tell the user how to do it by hand.", change)
            )
    head = f"You are running in {plan.opened.document.name}, so its file was not written."
    text, bare = (
        clip("\n".join([head, *(line.format(name(change)) for line, change in lines)]), BUDGET)
        for name in (_name, _number)
    )
    return ToolResult(text, is_error=bool(lines) and not offered, without_values=bare)


def _name(change: CellEdit) -> str:
    return cell_name(change.index + 1, change.source)


def _number(change: CellEdit) -> str:
    return cell_name(change.index + 1, "")
