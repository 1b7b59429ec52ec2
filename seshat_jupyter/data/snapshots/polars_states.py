"""Saving polars frames and series. A clone shares their buffers, which polars never overwrites."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from seshat_jupyter.data.snapshots.identity import branches, same_items
from seshat_jupyter.data.snapshots.state import Past, State
from seshat_jupyter.data.static import is_a
from seshat_jupyter.system.attempts import attempt


# The Arrow C data interface: the one stable way to ask polars where a column's data is.
class _Array(ctypes.Structure):
    pass


_Array._fields_ = [
    *((name, ctypes.c_int64) for name in ("length", "nulls", "offset", "n_buffers", "n_children")),
    ("buffers", ctypes.POINTER(ctypes.c_void_p)),
    ("children", ctypes.POINTER(ctypes.POINTER(_Array))),
    ("dictionary", ctypes.c_void_p),
    ("release", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    ("private_data", ctypes.c_void_p),
]


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", ctypes.c_void_p),
        ("get_next", ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _place(array: Any) -> tuple[Any, ...]:
    # Later buffers hold the text that the second one points into, and a list made per export.
    buffers = tuple(array.buffers[i] for i in range(min(array.n_buffers, 2)))
    children = (_place(array.children[i].contents) for i in range(array.n_children))
    return array.length, array.offset, buffers, *children


@contextmanager
def _chunks(column: Any) -> Iterator[list[tuple[Any, ...]]]:
    """Say where each chunk is. No address can be reused until the block ends."""
    capsule = column.__arrow_c_stream__()
    address = _open_capsule(capsule, b"arrow_array_stream")
    with ExitStack() as stack:
        places = []
        while True:
            array = _Array()
            if _Stream.from_address(address).get_next(address, ctypes.byref(array)):
                raise ValueError("polars could not export a column")
            if not array.release:
                break
            stack.callback(array.release, ctypes.byref(array))
            places.append(_place(array))
        yield places


def _holds_objects(column: Any) -> bool:
    return bool(column.dtype == sys.modules["polars"].Object)


def _share_memory(first: Any, second: Any) -> bool:
    with _chunks(first) as left, _chunks(second) as right:
        return left == right


def _same_column(first: Any, second: Any) -> bool:
    if (first.name, len(first), first.dtype) != (second.name, len(second), second.dtype):
        return False
    if _holds_objects(first):
        return same_items(first.to_list(), second.to_list())
    return attempt(lambda: _share_memory(first, second), False) or bool(first.equals(second))


def _handle(target: Any) -> str:
    return "_df" if is_a(target, sys.modules["polars"].DataFrame) else "_s"


def _clone(target: Any) -> Any:
    """Clone as the plain class, past any subclass."""
    polars, handle = sys.modules["polars"], _handle(target)
    clone = object.__new__(polars.DataFrame if handle == "_df" else polars.Series)
    setattr(clone, handle, object.__getattribute__(target, handle).clone())
    return clone


def _columns(target: Any) -> list[Any]:
    clone = _clone(target)
    return clone.get_columns() if _handle(target) == "_df" else [clone]


def allocations(target: Any) -> Iterator[tuple[object, int]]:
    """Give each chunk's size, under a key that every frame which shares it gives too."""
    for column in _columns(target):
        size = int(column.estimated_size())
        if _holds_objects(column):
            yield (id(target), column.name), size
            continue
        with _chunks(column) as places:
            found = [(place[2:], size * place[0] // max(len(column), 1)) for place in places]
        yield from found


class PolarsState(State):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = _clone(target)
        self.leads = [type(target)]
        objects = filter(_holds_objects, _columns(target))
        self.children = [cell for column in objects for cell in branches(column.to_list())]

    def unchanged(self) -> bool:
        saved, live = _columns(self.saved), _columns(self.target)
        return len(saved) == len(live) and all(map(_same_column, saved, live))

    def restore(self) -> None:
        handle = _handle(self.target)
        object.__setattr__(self.target, handle, getattr(self.saved, handle).clone())

    def old(self, past: Past) -> Any:
        return _clone(self.saved)

    def copies(self) -> list[Any]:
        return [self.saved]
