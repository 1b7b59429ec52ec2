"""Changes to the cells of the open notebook, in a form that can be taken back."""

from collections.abc import Iterable, Sequence
from typing import cast

from seshat_jupyter.core.editor import Bridge
from seshat_jupyter.documents.ipynb.cells import Json, handles_of, joined, with_texts
from seshat_jupyter.store.checkpoints import Checkpoint

Text = tuple[str, str]


def text_of(cell: Json | None) -> Text | None:
    """Outputs do not count: those of the running cell change all the time."""
    return (cell["cell_type"], joined(cell.get("source", ""))) if cell else None


class SeenCells:
    """The open notebook's cells as the model last knew them, in order. None is never."""

    def __init__(self) -> None:
        self.cells: dict[str, Text | None] | None = None

    def saw(self, cells: Sequence[Json]) -> None:
        self.cells = _texts_by_id(cells)

    def differ(self, cells: Sequence[Json], only: Iterable[str] | None) -> bool:
        """Tell whether `only` these cells have changed since, or with None whether any has."""
        if self.cells is None:
            return False
        now = _texts_by_id(cells)
        if only is None:
            return list(now.items()) != list(self.cells.items())
        return any(now.get(id) != self.cells.get(id, now.get(id)) for id in only)

    def edited(self, before: Sequence[Json], after: Sequence[Json]) -> None:
        """The model knows what it wrote, but still not what the person wrote elsewhere."""
        old, known = _texts_by_id(before), self.cells
        self.saw(after)
        assert self.cells is not None
        for id, text in self.cells.items() if known else ():
            if known and id in known and text == old.get(id):
                self.cells[id] = known[id]


class CellChanges:
    """A `Reversible` that leaves all other cells alone."""

    unrestorable = ()

    def __init__(self, bridge: Bridge, name: str) -> None:
        self._bridge = bridge
        self._name = name
        self._edits: list[tuple[list[Json], list[Json]]] = []

    @classmethod
    def of(cls, checkpoint: Checkpoint, bridge: Bridge, name: str) -> "CellChanges":
        return cast(CellChanges, checkpoint.parts.setdefault("cells", cls(bridge, name)))

    @property
    def names(self) -> Sequence[str]:
        return (f"cells of {self._name}",) if self._edits else ()

    def apply(self, live: Sequence[Json], cells: list[Json]) -> None:
        # First, because an interrupt may come between the editor's change and its reply.
        self.record(_normal(live), _normal(cells))
        try:
            self._bridge.replace_cells(list(live), cells)
        except Exception:
            self._edits.pop()
            raise

    def record(self, before: list[Json], after: list[Json]) -> None:
        # Only the cells that differ need their outputs kept alive.
        old, new = _by_id(before), _by_id(after)

        def slim(cells: dict[str, Json]) -> list[Json]:
            return [
                {key: cell[key] for key in ("id", "cell_type", "source") if key in cell}
                if old.get(id) == new.get(id)
                else cell
                for id, cell in cells.items()
            ]

        self._edits.append((slim(old), slim(new)))

    def conflicts(self) -> Sequence[str]:
        present = cells = self._read()[1] if self._edits else []
        clashes: set[str] = set()
        for before, after in reversed(self._edits):
            cells, found = _reverted(cells, before, after)
            clashes |= found
        # A cell that is already as it was before all the edits has nothing to lose.
        now, first = _by_id(present), _by_id(cells)
        lost = any(text_of(now.get(key)) != text_of(first.get(key)) for key in clashes)
        return self.names if lost else ()

    def swap(self) -> None:
        if not self._edits:
            return
        live, present = self._read()
        cells = present
        for before, after in reversed(self._edits):
            cells = _reverted(cells, before, after)[0]
        self._bridge.replace_cells(live, cells)
        self._edits = []
        self.record(present, cells)

    def _read(self) -> tuple[list[Json], list[Json]]:
        live = self._bridge.read()["cells"]
        return live, _normal(live)


def _normal(cells: Sequence[Json]) -> list[Json]:
    return [with_texts(cell, joined) for cell in cells]


def _by_id(cells: Sequence[Json]) -> dict[str, Json]:
    return dict(zip(handles_of(cells), cells, strict=True))


def _texts_by_id(cells: Sequence[Json]) -> dict[str, Text | None]:
    return {id: text_of(cell) for id, cell in _by_id(cells).items()}


def _reverted(
    cells: list[Json], before: list[Json], after: list[Json]
) -> tuple[list[Json], set[str]]:
    """Take the edit from `before` to `after` out of `cells`, and name those changed since."""
    from difflib import SequenceMatcher

    now, old, new = _by_id(cells), _by_id(before), _by_id(after)
    touched = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    # A cell that the person has already put back, as with Ctrl+Z, is no conflict.
    clashes = {
        key
        for key in touched
        if text_of(now.get(key)) not in (text_of(new.get(key)), text_of(old.get(key)))
    }
    blocks = SequenceMatcher(None, list(old), list(new), autojunk=False).get_matching_blocks()
    keys = list(old)
    stayed = {key for start, _, size in blocks for key in keys[start : start + size]}
    order = [key for key in now if key in stayed or not (key in old or key in new)]
    place = 0
    for key in old:
        if key not in order and (key in touched or key in now):
            order.insert(place, key)
        place = order.index(key) + 1 if key in order else place
    return [old[key] if key in touched else now[key] for key in order], clashes
