"""Opening and saving a notebook for a tool: on disk, or through the editor if it is the host."""

import asyncio
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from seshat_jupyter.core.editor import Bridge
from seshat_jupyter.core.errors import FileError
from seshat_jupyter.documents.ipynb import MAX_BYTES
from seshat_jupyter.documents.ipynb.cells import Json
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.cell_changes import CellChanges, SeenCells
from seshat_jupyter.store.workspace.files import (
    ABSENT,
    StaleFileError,
    read_file,
    sha256,
    write_file,
)
from seshat_jupyter.store.workspace.versions import Versions


class Opened(NamedTuple):
    """A notebook as it was when it was opened.

    Attributes:
        is_host: It hosts the agent, so its file is never written.
        hash: Of the file, or ABSENT; with a bridge, empty.
        bridge: The editor that it was read from, if it was not read from disk.
        live_cells: The cells exactly as that editor gave them.
    """

    document: Document
    path: Path
    is_host: bool
    hash: str
    bridge: Bridge | None = None
    live_cells: Sequence[Json] = ()


async def open_notebook(
    context: ToolContext, notebook_path: str, *, missing_ok: bool = False
) -> Opened:
    """With `missing_ok`, a file that does not exist opens as a notebook without cells."""
    if not notebook_path.lower().endswith(".ipynb"):
        raise FileError(f"{notebook_path!r} is not a notebook: its name must end in .ipynb.")
    path, host = context.real_path(notebook_path), context.notebook

    def from_disk() -> tuple[Document, str]:
        if missing_ok and not path.exists():
            return Document.parse(b"", notebook_path), ABSENT
        content = read_file(path, MAX_BYTES)
        return Document.parse(content, notebook_path), sha256(content)

    def hosts(cell_ids: Sequence[str]) -> bool:
        if host is None:
            return False
        return host.is_at(path, cell_ids) or bool(host.path and host.path.resolve() == path)

    async def from_editor() -> Opened | None:
        if host is None or (bridge := await context.on_main_thread(lambda: host.bridge)) is None:
            return None
        live = await context.on_main_thread(bridge.read)
        shown = await asyncio.to_thread(
            lambda: Document.parse(json.dumps(live).encode(), notebook_path)
        )
        return Opened(shown, path, True, "", bridge, live["cells"])

    is_host = host is not None and await context.on_main_thread(lambda: hosts(()))
    if is_host and (opened := await from_editor()):
        return opened
    document, digest = await asyncio.to_thread(from_disk)
    if host and not is_host:
        is_host = await context.on_main_thread(lambda: hosts(document.handles))
        if is_host and (opened := await from_editor()):
            return opened
    return Opened(document, path, is_host, digest)


def remember(context: ToolContext, opened: Opened) -> None:
    """Note that the model has now seen this state of the notebook."""
    if opened.bridge:
        context.resource(SeenCells).saw(opened.document.cells)
    else:
        context.resource(Versions)[opened.path] = opened.hash


def require_unchanged(
    context: ToolContext, opened: Opened, only: Collection[str] | None = None
) -> None:
    """Refuse a change that the model based on an earlier state of the notebook.

    In an editor, a change that names its cells by id depends on `only` those.
    """
    if opened.bridge:
        stale = context.resource(SeenCells).differ(opened.document.cells, only)
    else:
        stale = opened.hash not in (
            ABSENT,
            context.resource(Versions).get(opened.path, opened.hash),
        )
    if stale:
        raise StaleFileError(opened.document.name)


def require_writable(opened: Opened) -> None:
    if opened.is_host and opened.bridge is None:
        raise FileError(
            f"You are running in {opened.document.name}. Its editor would overwrite a change "
            "on disk, so nothing was written. Tell the user what to change, or work on a copy."
        )


async def save(
    context: ToolContext, opened: Opened, cells: Sequence[Json], metadata: Json | None = None
) -> Document:
    """Save undoably, unless the notebook has changed since it was opened. Return its new state.

    An editor takes only cells, and keeps its own metadata.
    """
    content = await asyncio.to_thread(opened.document.render, cells, metadata)
    return await save_rendered(context, opened, content)


async def save_rendered(context: ToolContext, opened: Opened, content: bytes) -> Document:
    """Like `save`, for what `opened.document.render` returned."""
    name = opened.document.name
    require_writable(opened)
    saved = await asyncio.to_thread(Document.parse, content, name)
    if opened.bridge:
        edits = CellChanges.of(turn_of(context).checkpoint, opened.bridge, name)
        await context.on_main_thread(lambda: edits.apply(opened.live_cells, saved.cells))
        context.resource(SeenCells).edited(opened.document.cells, saved.cells)
        return saved
    await asyncio.to_thread(write_file, opened.path, content, opened.hash, context.files)
    return saved
