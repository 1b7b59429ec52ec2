"""Comparing NumPy arrays."""

from typing import Any

import numpy as np

from seshat_jupyter.core.changed_rows import ChangedRow, ChangedRows
from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, type_name
from seshat_jupyter.data.changes.columns import Column
from seshat_jupyter.data.changes.excerpts import EXAMPLES, ROWS, Excerpts, cells, first
from seshat_jupyter.data.changes.pairs import Pair
from seshat_jupyter.data.changes.results import Comparison, Redact
from seshat_jupyter.data.changes.rows import Rows
from seshat_jupyter.system.attempts import attempt

# Compared a block at a time, an array of any size needs little memory.
_BLOCK = 1 << 20
_MAX_WIDTH = 5_000


class _Grid:
    """The little of a table that matching rows reads."""

    def __init__(self, array: Any) -> None:
        self.native, self.rows = (
            array.reshape(len(array), np.prod(array.shape[1:], dtype=int)),
            len(array),
        )


def compare_arrays(old: Any, new: Any, lens: Lens, redact: Redact) -> Comparison:
    found = Comparison()
    if type(old) is not type(new):
        found.facts.append(f"{type_name(old)} → {type_name(new)}")
    if old.shape != new.shape:
        found.facts.append(f"shape {old.shape} → {new.shape}")
    if old.dtype != new.dtype:
        found.facts.append(f"{old.dtype.name} → {new.dtype.name}")
    was, now = np.asarray(old), np.asarray(new)
    is_masked = hasattr(old, "mask") or hasattr(new, "mask")
    if old.shape == new.shape:
        if is_masked and (np.ma.getmaskarray(old) != np.ma.getmaskarray(new)).any():
            found.facts.append("mask changed")
        _by_place(found, was, now, lens, redact)
    elif is_masked or not attempt(lambda: _reshaped(found, was, now, lens, redact), False):
        found.facts.append("values not compared")
    return found


def _by_place(found: Comparison, old: Any, new: Any, lens: Lens, redact: Redact) -> None:
    changed = emptied = filled = 0
    places: list[int] = []
    flat = [array.reshape(-1) if array.flags.c_contiguous else array.flat for array in (old, new)]
    for start in range(0, old.size, _BLOCK):
        edits = Pair(*(Column(values[start : start + _BLOCK]) for values in flat)).in_place
        changed, emptied, filled = (
            changed + edits.total,
            emptied + edits.emptied,
            filled + edits.filled,
        )
        if edits.total and len(places) < ROWS:
            places += [start + place for place in first(edits.where, ROWS - len(places))]
    if not changed:
        return
    found.facts.append(f"{changed:,} of {count(old.size, 'value')} changed")
    found.facts += [count(emptied, "new null")] * bool(emptied)
    found.facts += [f"{count(filled, 'null')} filled"] * bool(filled)
    if lens.values:
        name, shown = lens.variable, range(len(places))
        was, now = (cells(Column(values[places]), shown, name, redact) for values in flat)
        labels = [str([int(n) for n in np.unravel_index(place, new.shape)]) for place in places]
        seen = list(zip(labels, was, now, strict=True))
        found.examples = [f"{label} {a} → {b}" for label, a, b in seen if a != b][:EXAMPLES]
        rows = tuple(ChangedRow("changed", label, (b,), (a,)) for label, a, b in seen)
        note = f"Showing {len(rows)} of {changed:,} changed values." * (changed > len(rows))
        found.rows = ChangedRows(name, ("value",), rows, note)


def _reshaped(found: Comparison, old: Any, new: Any, lens: Lens, redact: Redact) -> bool:
    """Compare arrays of two shapes: rows of one width, or the same values laid out anew."""
    if old.size == new.size:
        for layout in (old.reshape(new.shape), *([old.T] if old.T.shape == new.shape else [])):
            turned = Comparison()
            _by_place(turned, layout, new, lens, redact)
            if turned.same:
                return True
        return False
    if not (old.ndim and new.ndim) or old.shape[1:] != new.shape[1:]:
        return False
    grids: list[Any] = [_Grid(old), _Grid(new)]
    if (width := grids[0].native.shape[1]) > _MAX_WIDTH:
        return False
    rows = Rows(grids[0], grids[1], [(c, c) for c in range(width)])
    names = [f"column {c}" for c in range(width)] if old.ndim > 1 else None
    found.facts += [*rows.movement(), *rows.values(names)]
    if lens.values:
        excerpts = Excerpts(rows, names or [lens.variable], redact)
        found.examples, found.rows = excerpts.examples(bool(names)), excerpts.table(lens.variable)
    return True
