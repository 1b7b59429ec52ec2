"""Edits to a notebook's cells, worked out in memory, and their diff."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import cell_name, count
from seshat_jupyter.documents.ipynb.cells import Json, new_cell
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.documents.ipynb.operations import Edit, Position


@dataclass(eq=False)
class _Slot:
    """A deleted cell keeps its slot, so that it can still mark a place."""

    cell: Json | None
    follows: "_Slot | None" = None


def apply_edits(document: Document, edits: Sequence[Edit]) -> list[Json]:
    """Return the cells after all the edits, or raise for the first that cannot be made."""
    original = [_Slot(cell) for cell in document.cells]
    slots = list(original)

    def find(reference: str | int | None) -> _Slot | None:
        return None if reference in (None, "") else original[document.index_of(reference or 0)]

    for number, edit in enumerate(edits, 1):
        try:
            _apply(edit, slots, find(edit.cell_id), find(edit.to))
        except FileError as error:
            which = f"Operation {number} of {len(edits)}: " if len(edits) > 1 else ""
            raise FileError(f"{which}{error} Nothing was changed.") from None
    return [slot.cell for slot in slots if slot.cell is not None]


def _apply(edit: Edit, slots: list[_Slot], target: _Slot | None, to: _Slot | None) -> None:
    mode = edit.edit_mode
    if mode in ("delete", "move") and edit.new_source:
        raise FileError(f"A {mode} takes no new_source. Add a replace operation.")
    if mode == "insert":
        slot = _Slot(new_cell(edit.cell_type or "code", _source(edit)))
        _place(slots, slot, target or to, edit.position)
    elif target is None:
        raise FileError(f"Give the cell_id to {mode}. To add a cell, use edit_mode insert.")
    elif target.cell is None:
        raise FileError("An earlier operation has deleted that cell.")
    elif mode == "replace":
        keeps_source = edit.new_source is None and edit.cell_type
        source = target.cell["source"] if keeps_source else _source(edit)
        target.cell = _replaced(target.cell, edit.cell_type or target.cell["cell_type"], source)
    elif mode == "delete":
        target.cell = None
    elif to is not target:
        slots.remove(target)
        _place(slots, target, to, edit.position)


def _source(edit: Edit) -> str:
    if not (edit.new_source and edit.new_source.strip()):
        raise FileError("new_source is empty. To remove a cell, use edit_mode delete.")
    return edit.new_source


def _place(slots: list[_Slot], slot: _Slot, anchor: _Slot | None, position: Position) -> None:
    index = slots.index(anchor) if anchor else len(slots)
    slot.follows = anchor if position == "after" else None
    if slot.follows:
        index += 1
        # Cells put after the same cell stay in the order in which they were given.
        while index < len(slots) and slots[index].follows is anchor:
            index += 1
    slots.insert(index, slot)


def _replaced(cell: Json, kind: str, source: str) -> Json:
    if (kind, source) == (cell["cell_type"], cell["source"]):
        return cell
    dropped = ("attachments",) if kind == "code" else ("outputs", "execution_count")
    kept = {key: value for key, value in cell.items() if key not in dropped}
    cleared: Json = {"outputs": [], "execution_count": None} if kind == "code" else {}
    return {"metadata": {}} | kept | cleared | {"cell_type": kind, "source": source}


def rewritten(document: Document, wanted: Sequence[tuple[str, str]]) -> list[Json]:
    """Cells of these types and sources. One that is there already keeps its id and outputs."""
    unused: dict[tuple[str, str], list[Json]] = {}
    for cell in reversed(document.cells):
        unused.setdefault((cell["cell_type"], cell["source"]), []).append(cell)
    return [unused[key].pop() if unused.get(key) else new_cell(*key) for key in wanted]


@dataclass(frozen=True)
class CellEdit:
    """What happened to one cell. `index` is its new one, or its old one if it was deleted."""

    verb: str
    index: int
    old: Json | None
    new: Json | None

    @property
    def source(self) -> str:
        """The text that the person knows it by."""
        return str((self.old or self.new or {})["source"])

    def diff(self) -> Iterator[str]:
        old, new = self.old or {}, self.new or {}
        kinds = " → ".join(dict.fromkeys(cell["cell_type"] for cell in (old, new) if cell))
        lost = [
            f", removing {count(len(old[key]), key[:-1])}"
            for key in ("outputs", "attachments")
            if isinstance(old.get(key), list | dict) and old[key] and not new.get(key)
        ]
        yield f"@@ {self.verb} {cell_name(self.index + 1, self.source)}, {kinds}{''.join(lost)} @@"
        before: list[str] = old["source"].split("\n") if old else []
        after: list[str] = new["source"].split("\n") if new else []
        if before == after:
            yield from (f" {line}" for line in before[:3])
        for line in list(difflib.unified_diff(before, after, lineterm=""))[3:]:
            yield "@@ … @@" if line.startswith("@@") else line


def changes(document: Document, cells: Sequence[Json]) -> list[CellEdit]:
    origins = document.origins(cells)
    kept = [origin for origin in origins if origin is not None]
    blocks = difflib.SequenceMatcher(None, sorted(kept), kept, False).get_matching_blocks()
    stayed = {origin for _, start, size in blocks for origin in kept[start : start + size]}
    gone = sorted(set(range(len(document.cells))) - set(kept))
    found = [CellEdit("deleted", index, document.cells[index], None) for index in gone]
    for index, (cell, origin) in enumerate(zip(cells, origins, strict=True)):
        if origin is None:
            found.append(CellEdit("inserted", index, None, cell))
            continue
        verbs = [] if cell is document.cells[origin] else ["replaced"]
        verbs += [] if origin in stayed else [f"moved old cell {origin + 1} to be"]
        if verbs:
            found.append(CellEdit(" and ".join(verbs), index, document.cells[origin], cell))
    return found
