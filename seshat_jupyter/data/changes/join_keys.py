"""How many keys of one table are in another, and how many would be if written alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seshat_jupyter.data.changes.cells import column
from seshat_jupyter.data.changes.columns import Column, column_of
from seshat_jupyter.data.changes.hashes import Array, combined, found_in
from seshat_jupyter.data.changes.pairs import Pair
from seshat_jupyter.data.changes.tokens import meaning, token
from seshat_jupyter.data.tables import table_of


@dataclass(frozen=True, slots=True)
class Overlap:
    """Counts of left rows. `near` ones missed by their form, which `form` names without values."""

    rows: int
    matched: int
    near: int = 0
    form: str = ""


def key_columns(frame: Any, labels: Sequence[Any]) -> list[Column]:
    """With no labels, the keys are the pandas index."""
    table = table_of(frame)
    names = list(table.labels)
    return [
        column_of(
            column(table, names.index(label))
            if labels and label in names
            else frame.index.get_level_values(label).to_series()
        )
        for label in labels or range(frame.index.nlevels)
    ]


def overlap(left: Sequence[Column], right: Sequence[Column]) -> Overlap:
    pairs = [Pair(*both, strict=True) for both in zip(left, right, strict=True)]
    ours, theirs = map(combined, zip(*(pair.keys for pair in pairs), strict=True))
    missed = np.flatnonzero(~found_in(theirs, ours))
    rows, matched = len(ours), len(ours) - len(missed)
    if not len(missed) or not any(_holds_text(c) for c in (*left, *right)):
        return Overlap(rows, matched)
    known: dict[Hashable, int] = {}
    ours = combined([_loose_keys(c.at(missed), known) for c in left])
    theirs = combined([_loose_keys(c, known) for c in right])
    near = np.flatnonzero(found_in(theirs, ours))
    if not len(near):
        return Overlap(rows, matched)
    # Each near miss is held against the first key that it resembles.
    forms = {
        _form(*(c.at(np.array([row])).cells()[0] for c, row in ((a, missed[k]), (b, other))))
        for k in near[:20]
        for other in [(theirs == ours[k]).argmax()]
        for a, b in zip(left, right, strict=True)
    }
    return Overlap(rows, matched, len(near), ", ".join(sorted(forms - {""})))


def _holds_text(keys: Column) -> bool:
    return keys.word in ("text", "object", "category")


def _loose_keys(keys: Column, known: dict[Hashable, int]) -> Array:
    codes, values = keys.coded()
    loose = (meaning(v.strip().casefold() if isinstance(v, str) else v) for v in values)
    numbered = (known.setdefault(key, len(known)) for key in loose)
    return np.fromiter(numbered, np.uint64, len(values))[codes]


def _form(one: Any, other: Any) -> str:
    if token(one) == token(other):
        return ""
    if not (isinstance(one, str) and isinstance(other, str)):
        return "their types"
    if one.strip() == other.strip():
        return "spaces around them"
    if one.strip().casefold() == other.strip().casefold():
        return "upper and lower case"
    if one.strip().lstrip("0") == other.strip().lstrip("0"):
        return "leading zeros"
    return "how numbers or dates are written"
