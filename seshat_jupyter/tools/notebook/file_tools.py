"""Tools that create, read and change notebook files."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import cell_name, clip, count
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.documents.ipynb import Document, Json
from seshat_jupyter.documents.ipynb.edits import (
    CellEdit,
    CellType,
    Edit,
    EditMode,
    Position,
    apply_edits,
    changes,
    rewritten,
)
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import ABSENT
from seshat_jupyter.tools.notebook.access import (
    Opened,
    open_notebook,
    remember,
    require_unchanged,
    require_writable,
    save_rendered,
)
from seshat_jupyter.tools.notebook.reader import BUDGET, Reading, select

_LAST_SAVED = (
    "This is the notebook that you are running in, as it was last saved. "
    "The editor may hold newer changes.\n"
)
_MASKED = "\n\nValues in code are masked as `...`, and text and outputs are withheld."


@dataclass(frozen=True)
class NewCell:
    source: str
    cell_type: CellType = "code"


class _Plan(NamedTuple):
    opened: Opened
    changes: list[CellEdit]
    content: bytes


@tool(family="notebook", read_only=True, parallel=True)
async def notebook_read(
    context: ToolContext,
    notebook_path: str,
    cells: list[int | str] | None = None,
    include_outputs: bool = True,
    offset: int = 0,
) -> ToolResult:
    """Read a notebook's cells, outputs, errors and plots. A long one gives an outline first.

    Args:
        cells: Indices from 0, ids, or ranges such as "10-20".
        offset: Where to go on in a cell that was cut.
    """
    opened = await open_notebook(context, notebook_path)
    document, privacy = opened.document, context.privacy
    chosen = select(document, cells) if cells else None
    reading = Reading(
        document, lambda cell: cell["source"], privacy.redact, privacy.redact_data, include_outputs
    )
    text, images = await asyncio.to_thread(reading.text, chosen, offset)
    lead = _LAST_SAVED if opened.is_host and not opened.bridge else ""
    structure = None
    if privacy.schema_only:
        # Only Python's literals can be told from the rest of its code.
        is_python = (document.language or "python").lower() == "python"

        def masked(cell: Json) -> str:
            is_code = is_python and cell["cell_type"] == "code"
            return privacy.code(cell["source"]) if is_code else "[withheld]"

        private = replace(reading, source_of=masked, include_outputs=False)
        structure = lead + (await context.on_main_thread(lambda: private.text(chosen, offset)))[0]
        structure += _MASKED
    remember(context, opened)
    return ToolResult(lead + text, images=tuple(images), without_values=structure)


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


async def _carry_out(context: ToolContext) -> ToolResult:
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


def _name(change: CellEdit) -> str:
    return cell_name(change.index + 1, change.source)


def _number(change: CellEdit) -> str:
    return cell_name(change.index + 1, "")


async def _plan_cells(context: ToolContext, arguments: Arguments, opened: Opened) -> Prepared:
    require_writable(opened)
    wanted = [(cell.cell_type, cell.source) for cell in arguments.get("cells") or ()]
    kernel, language = arguments.get("kernel"), arguments.get("language")
    return await _plan(context, opened, lambda old: rewritten(old, wanted), kernel, language)


async def _plan_create(context: ToolContext, arguments: Arguments) -> Prepared:
    if context.real_path(name := arguments["notebook_path"]).exists():
        raise FileError(f"{name} already exists. Use notebook_edit, or choose another name.")
    opened = await open_notebook(context, name, missing_ok=True)
    return await _plan_cells(context, arguments, opened._replace(hash=ABSENT))


@tool(family="notebook", confined=True, undoable=True, prepare=_plan_create)
async def notebook_create(
    context: ToolContext,
    notebook_path: str,
    cells: list[NewCell] | None = None,
    kernel: str = "python3",
    language: str | None = None,
) -> ToolResult:
    """Create a new .ipynb notebook. Its cells are not run."""
    return await _carry_out(context)


async def _plan_write(context: ToolContext, arguments: Arguments) -> Prepared:
    if not arguments["cells"]:
        raise FileError("cells is empty. Give every cell that the notebook should have.")
    opened = await open_notebook(context, arguments["notebook_path"], missing_ok=True)
    return await _plan_cells(context, arguments, opened)


@tool(family="notebook", confined=True, undoable=True, prepare=_plan_write)
async def notebook_write(
    context: ToolContext,
    notebook_path: str,
    cells: list[NewCell],
    kernel: str | None = None,
    language: str | None = None,
) -> ToolResult:
    """Replace all the cells of a notebook, or create it. To change a few, use notebook_edit."""
    return await _carry_out(context)


async def _plan_edit(context: ToolContext, arguments: Arguments) -> Prepared:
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


@tool(family="notebook", confined=True, undoable=True, prepare=_plan_edit)
async def notebook_edit(
    context: ToolContext,
    notebook_path: str,
    edit_mode: EditMode = "replace",
    cell_id: str | int | None = None,
    new_source: str | None = None,
    cell_type: CellType | None = None,
    position: Position = "before",
    to: str | int | None = None,
    ops: list[Edit] | None = None,
) -> ToolResult:
    """Add, replace, delete or move code and Markdown cells of a notebook, or change their type.

    Args:
        cell_id: An id, or an index from 0: cell 3 has index 2. An insert goes next to it, or
            without it at the end.
        position: Which side of that cell, or of `to`.
        to: The cell to move next to. Without it, the end.
        ops: Several edits, all or nothing.
    """
    plan: _Plan = context.prepared
    if plan.opened.is_host and not plan.opened.bridge:
        return await _propose(context, plan)
    return await _carry_out(context)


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
