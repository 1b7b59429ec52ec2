"""Copies of large arrays that a step turned out not to need, kept for the next step to refill."""

import weakref
from typing import Any

LARGE = 16_000_000

# By the array's id, oldest first. An entry goes when its array does.
_spares: dict[int, tuple[Any, object]] = {}


def copy_of(target: Any, array: Any) -> Any:
    """Copy `array`, which is `target` as a plain array. The caller owns the copy."""
    spare, _ = _spares.pop(id(target), (None, None))
    layout = array.shape, array.dtype, array.strides
    if spare is None or (spare.shape, spare.dtype, spare.strides) != layout:
        del spare
        return array.copy(order="K")
    spare[...] = array
    return spare


def give_back(target: Any, copy: Any) -> None:
    if copy is not None and copy.nbytes >= LARGE and not copy.dtype.hasobject:
        key = id(target)
        _spares[key] = copy, weakref.ref(target, lambda _: _spares.pop(key, None))


def spare_bytes() -> int:
    return sum(copy.nbytes for copy, _ in list(_spares.values()))


def limit_spares(room: int, but: object = None) -> None:
    """Drop the oldest until the rest fit in `room` bytes, leaving that of the array `but`."""
    own = _spares[id(but)][0].nbytes if id(but) in _spares else 0
    for key in list(_spares):
        if key != id(but) and spare_bytes() - own > room:
            _spares.pop(key, None)
