"""Opening and saving a notebook for a tool: on disk, or through the editor if it is the host."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from seshat_jupyter.core.editor import Bridge
from seshat_jupyter.runtime.context import ToolContext
from seshat_jupyter.store.ipynb import MAX_BYTES, Document, Json, joined
from seshat_jupyter.store.ipynb.cells import handles_of
from seshat_jupyter.store.workspace import (
    ABSENT,
    FileCheckpoint,
    FileError,
    StaleFileError,
    Versions,
    read_file,
    sha256,
    write_file,
)


@dataclass(frozen=True)
class Opened:
    """A notebook as it was when it was opened.

    Attributes:
        is_host: It hosts the agent, so its file is never written.
        hash: Of the file, or ABSENT; with a bridge, of the editor's cells.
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
    path, host = context.real_path(notebook_path), context.session.host.notebook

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
        return Opened(shown, path, True, _fingerprint(shown.cells), bridge, live["cells"])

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
    _versions(context, opened)[opened.path] = opened.hash


def require_unchanged(context: ToolContext, opened: Opened) -> None:
    """Refuse a change that the model based on an earlier state of the notebook."""
    if opened.hash not in (ABSENT, _versions(context, opened).get(opened.path, opened.hash)):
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
    name, parts = opened.document.name, context.activity.checkpoint.parts
    require_writable(opened)
    saved = await asyncio.to_thread(Document.parse, content, name)
    versions = _versions(context, opened)
    if opened.bridge:
        edit = cast(_EditorCheckpoint, parts.get("cells") or _EditorCheckpoint(opened, versions))
        await context.on_main_thread(lambda: edit.apply(opened, saved.cells))
        parts["cells"] = edit
        return saved
    files = parts.setdefault("files", FileCheckpoint(context.workspace, versions))
    await asyncio.to_thread(
        write_file, opened.path, content, opened.hash, cast(FileCheckpoint, files)
    )
    return saved


class _EditorVersions(Versions):
    """Apart from those of files, because an editor can attach or leave at any time."""


def _versions(context: ToolContext, opened: Opened) -> Versions:
    return context.session.resources.get(_EditorVersions if opened.bridge else Versions)


def _fingerprint(cells: Sequence[Json]) -> str:
    """Outputs do not count: those of the running cell change all the time."""
    sources = [(cell["cell_type"], joined(cell.get("source", ""))) for cell in cells]
    return sha256(json.dumps(sources).encode())


class _EditorCheckpoint:
    """A `Reversible` for cells changed through the editor. It leaves all other cells alone."""

    unrestorable = ()

    def __init__(self, opened: Opened, versions: Versions) -> None:
        assert opened.bridge
        self.names = (f"cells of {opened.document.name}",)
        self._bridge, self._path, self._versions = opened.bridge, opened.path, versions
        self._edits: list[tuple[list[Json], list[Json]]] = []

    def apply(self, opened: Opened, cells: list[Json]) -> None:
        before = self._read()[1]
        self._bridge.replace_cells(list(opened.live_cells), cells)
        self._edits.append((before, self._read()[1]))
        if self._versions.get(self._path, opened.hash) == opened.hash:
            self._versions[self._path] = _fingerprint(cells)

    def conflicts(self) -> Sequence[str]:
        cells, clashed = self._read()[1], False
        for before, after in reversed(self._edits):
            cells, clash = _reverted(cells, before, after)
            clashed |= clash
        return self.names if clashed else ()

    def swap(self) -> None:
        live, present = self._read()
        cells = present
        for before, after in reversed(self._edits):
            cells = _reverted(cells, before, after)[0]
        self._bridge.replace_cells(live, cells)
        self._edits = [(present, self._read()[1])]
        self._versions.pop(self._path, None)

    def _read(self) -> tuple[list[Json], list[Json]]:
        live = self._bridge.read()
        return live["cells"], Document.parse(json.dumps(live).encode(), "The notebook").cells


def _reverted(cells: list[Json], before: list[Json], after: list[Json]) -> tuple[list[Json], bool]:
    """Take the edit from `before` to `after` out of `cells`. Say if that overwrites a later one."""
    from difflib import SequenceMatcher

    now, old, new = (dict(zip(handles_of(c), c, strict=True)) for c in (cells, before, after))

    def differ(one: Json | None, other: Json | None) -> bool:
        return _fingerprint([one] if one else []) != _fingerprint([other] if other else [])

    touched = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    clash = any(differ(now.get(key), new.get(key)) for key in touched)
    blocks = SequenceMatcher(None, list(old), list(new), autojunk=False).get_matching_blocks()
    keys = list(old)
    stayed = {key for start, _, size in blocks for key in keys[start : start + size]}
    order = [key for key in now if key in stayed or not (key in old or key in new)]
    place = 0
    for key in old:
        if key not in order and (key in touched or key in now):
            order.insert(place, key)
        place = order.index(key) + 1 if key in order else place
    return [old[key] if key in touched else now[key] for key in order], clash
