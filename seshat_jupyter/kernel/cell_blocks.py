"""The block of kept code in a `%%agent` cell's text, and the run that put it there."""

import re
from dataclasses import dataclass, field

from seshat_jupyter.analysis.magic_text import agent_cell
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.kernel.open_notebook import HostNotebook
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.kept import Block, split_cell


@dataclass
class CellRun:
    """Marks a checkpoint as made by a `%%agent` cell.

    Attributes:
        block: The block that the cell held or gained.
        finished: Whether `block` is the code of this very run.
        to_write: The block of an unfinished turn that the person chose to keep.
        earlier: The block that this run replaced, or `block` itself if it wrote none.
        removed: The block, with any edits, that undo took out of the cell.
        successors: The keys of the blocks that replaced it. Undo may leave one in the cell.
    """

    id: str | None
    prompt: str
    block: Block | None
    finished: bool = False
    to_write: Block | None = None
    earlier: Block | None = None
    removed: Block | None = None
    successors: set[str] = field(default_factory=set)


def block_cell(checkpoint: Checkpoint) -> CellRun | None:
    run = checkpoint.cell
    return run if isinstance(run, CellRun) and run.block and run.finished else None


def reverse_block(editor: HostNotebook, run: CellRun, direction: Direction) -> None:
    """Take the block that a turn wrote out of its cell, or put it back."""
    if run.block is run.earlier or (direction == "redo" and run.removed is None):
        return
    held, wanted = (run.block, run.earlier) if direction == "undo" else (run.earlier, run.removed)

    def edit(source: str) -> str | None:
        same = getattr(_block_in(source), "key", None) == getattr(held, "key", None)
        return with_block(source, wanted) if same else None

    old = editor.edit_cell(run.id, edit)
    run.removed = _block_in(old) if old and direction == "undo" else None


def _block_in(source: str) -> Block | None:
    try:
        return split_cell(parts[1])[1] if (parts := agent_cell(source)) else None
    except ConfigError:
        return None


def with_block(source: str, block: Block | None) -> str | None:
    """Return a `%%agent` cell's text with this block. For any other text, return None."""
    try:
        if not (parts := agent_cell(source)):
            return None
        prompt = split_cell(parts[1])[0]
    except ConfigError:
        return None
    line = re.sub(r"(?<!\S)--fresh(\s+|$)", "", parts[0], count=1).strip()
    head = "\n".join(filter(None, [f"%%agent {line}".strip(), prompt]))
    return f"{head}\n\n{block}" if block else head
