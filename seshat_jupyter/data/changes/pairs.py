"""A column before and after a step, reduced to keys that are equal where the cells are."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from seshat_jupyter.data.changes.columns import Column
from seshat_jupyter.data.changes.hashes import Array, blocks, unequal
from seshat_jupyter.data.changes.tokens import meaning, token
from seshat_jupyter.system.attempts import attempt

# As floats these are NaNs that no arithmetic makes.
_NULL, _INEXACT = np.uint64(0x7FF8_5E5A_A711_0001), np.uint64(0x7FF8_5E5A_A711_0002)
_NEGATIVE_ZERO = np.uint64(1 << 63)
_HOLD_TEXT = ("text", "category", "object")


@dataclass(frozen=True, slots=True)
class Edits:
    """Counts of cells in one column. `where` marks them among the rows that were compared."""

    changed: int = 0
    emptied: int = 0
    filled: int = 0
    where: Array = field(default=None, repr=False, compare=False)

    @property
    def total(self) -> int:
        return self.changed + self.emptied + self.filled


class Pair:
    """Across a cast, "7" equals 7 unless `strict`."""

    def __init__(self, old: Column, new: Column, *, strict: bool = False) -> None:
        self.old, self.new, self._strict = old, new, strict
        self.alike = type(old) is type(new) and attempt(lambda: bool(old.dtype == new.dtype), False)

    @cached_property
    def keys(self) -> tuple[Array, Array]:
        old, new = self.old, self.new
        was, now = (
            _number_keys(old, new, self._strict)
            or (old.keys_with(new) if self.alike else None)
            or _object_keys(old, new, self._strict)
        )
        return _with_nulls(was, old.nulls), _with_nulls(now, new.nulls)

    @cached_property
    def in_place(self) -> Edits:
        """The edits, if every row stayed where it was."""
        different = attempt(lambda: self.old.unequal_to(self.new), None) if self.alike else None
        if different is None:
            different = self.keys[0] != self.keys[1]
        elif not different.any():
            return Edits()
        return _edits(different, self.old.nulls, self.new.nulls)

    def edits(self, old_rows: Array, new_rows: Array | slice) -> Edits:
        different = unequal(self.keys[0], old_rows, self.keys[1][new_rows])
        was, now = self.old.nulls, self.new.nulls[new_rows]
        return _edits(different, was[old_rows] if was.any() else np.zeros_like(now), now)


def _edits(different: Array, was: Array, now: Array) -> Edits:
    emptied = filled = 0
    if was.any() or now.any():
        emptied, filled = int(np.count_nonzero(now > was)), int(np.count_nonzero(was > now))
        different = (different | was | now) > (was & now)
    total = int(np.count_nonzero(different))
    return Edits(total - emptied - filled, emptied, filled, different if total else None)


def _with_nulls(keys: Array, nulls: Array) -> Array:
    if keys.dtype != np.uint32 or nulls.any():
        keys = keys.view(np.uint64) if keys.itemsize == 8 else keys.astype(np.uint64)
    return np.where(nulls, _NULL, keys) if nulls.any() else keys


def _number_keys(old: Column, new: Column, strict: bool) -> tuple[Array, Array] | None:
    was, now = old.numbers(), new.numbers()
    if not strict and was is None and now is not None and now.dtype.kind == "M":
        was = old.read_as_times()
    if not strict and now is None and was is not None and was.dtype.kind == "M":
        now = new.read_as_times()
    if was is None or now is None:
        return None
    kinds = {was.dtype.kind, now.dtype.kind}
    if kinds & {"m", "M"}:
        if len(kinds) > 1:
            return None
        unit = np.promote_types(was.dtype, now.dtype)
        return was.astype(unit, copy=False), now.astype(unit, copy=False)
    if "f" in kinds:
        return _float_keys(was), _float_keys(now)
    if kinds == {"i", "u"} and min(was.min(initial=0), now.min(initial=0)) < 0:
        # A negative number and its wrapped cast have the same bits.
        wraps = max(int(was.max(initial=0)), int(now.max(initial=0))) >= 2**63
        if wraps:
            return None
    return was.astype(np.int64, copy=False), now.astype(np.int64, copy=False)


def _float_keys(numbers: Array) -> Array:
    floats = numbers.astype(np.float64, copy=False)
    keys = floats.view(np.uint64)
    if numbers.dtype.kind != "f":
        rounded = floats.astype(numbers.dtype) != numbers
        return np.where(rounded, _INEXACT, keys) if rounded.any() else keys
    # Equal values with unequal bits.
    if any(np.isnan(floats[b].min()) or _NEGATIVE_ZERO in keys[b] for b in blocks(len(keys))):
        floats = floats + 0.0
        floats[np.isnan(floats)] = np.nan
    return floats.view(np.uint64)


def _object_keys(old: Column, new: Column, strict: bool) -> tuple[Array, Array]:
    is_cast = old.word != new.word and not (old.word in _HOLD_TEXT and new.word in _HOLD_TEXT)
    stand_in = meaning if is_cast and not strict else token
    known: dict[Hashable, int] = {}

    def keys(column: Column) -> Array:
        codes, values = column.coded()
        numbered = (known.setdefault(key, len(known)) for key in map(stand_in, values))
        return np.fromiter(numbered, np.int64, len(values))[codes]

    return keys(old), keys(new)
