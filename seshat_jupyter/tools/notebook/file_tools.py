"""Tools that create, read and change notebook files."""

from dataclasses import dataclass

from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.documents.ipynb.operations import CellType, Edit, EditMode, Position
from seshat_jupyter.runtime.tool_context import ToolContext


@dataclass
class NewCell:
    source: str
    cell_type: CellType = "code"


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
    from seshat_jupyter.tools.notebook.file_reads import read

    return await read(context, notebook_path, cells, include_outputs, offset)


async def _plan_create(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.notebook.file_edits import plan_create

    return await plan_create(context, arguments)


@tool(family="notebook", confined=True, undoable=True, prepare=_plan_create)
async def notebook_create(
    context: ToolContext,
    notebook_path: str,
    cells: list[NewCell] | None = None,
    kernel: str = "python3",
    language: str | None = None,
) -> ToolResult:
    """Create a new .ipynb notebook. Its cells are not run."""
    from seshat_jupyter.tools.notebook.file_edits import carry_out

    return await carry_out(context)


async def _plan_write(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.notebook.file_edits import plan_write

    return await plan_write(context, arguments)


@tool(family="notebook", confined=True, undoable=True, prepare=_plan_write)
async def notebook_write(
    context: ToolContext,
    notebook_path: str,
    cells: list[NewCell],
    kernel: str | None = None,
    language: str | None = None,
) -> ToolResult:
    """Replace all the cells of a notebook, or create it. To change a few, use notebook_edit."""
    from seshat_jupyter.tools.notebook.file_edits import carry_out

    return await carry_out(context)


async def _plan_edit(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.notebook.file_edits import plan_edit

    return await plan_edit(context, arguments)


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
    from seshat_jupyter.tools.notebook.file_edits import edit_or_propose

    return await edit_or_propose(context)
