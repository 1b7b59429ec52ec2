"""Saving numpy arrays. Data is saved once, with the array that owns it, so views stay views."""

import hashlib
import mmap
import sys
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.data.snapshots import spares
from seshat_jupyter.data.snapshots.change import UNKNOWN
from seshat_jupyter.data.snapshots.containers import extras
from seshat_jupyter.data.snapshots.identity import ancestry, branches, instance_dict, same_items
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Past, Sealed, State
from seshat_jupyter.data.static import class_name, is_a
from seshat_jupyter.system.attempts import attempt

_RUN = 32_768


def _numpy() -> Any:
    return sys.modules["numpy"]


def is_array(value: object) -> bool:
    return "numpy" in sys.modules and is_a(value, _numpy().ndarray)


def plain(array: Any) -> Any:
    """View an array past any subclass."""
    ndarray = _numpy().ndarray
    return array if type(array) is ndarray else ndarray.view(array, ndarray)


def _base(array: Any) -> Any:
    base = _numpy().ndarray.base.__get__(array)
    if type(base) is memoryview:
        return base.obj
    # `as_strided` and `sliding_window_view` put a stand-in between the two arrays.
    return vars(base).get("base") if class_name(type(base)) == "DummyArray" else base


def owner(array: Any) -> Any:
    while is_array(base := _base(array)):
        array = base
    return array


def is_mapped(array: Any) -> bool:
    return is_a(_base(owner(array)), mmap.mmap)


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _fields(array: Any) -> Iterator[Any]:
    """Split records into fields, which leaves out their padding."""
    if array.dtype.names is None:
        yield array
    for name in array.dtype.names or ():
        yield from _fields(array[name])


def _runs(array: Any) -> Iterator[Any]:
    flat = array.reshape(-1) if array.ndim == 1 or array.flags.c_contiguous else array.flat
    return (flat[start : start + _RUN] for start in range(0, array.size, _RUN))


def object_fields(array: Any) -> list[Any]:
    if not array.dtype.hasobject:
        return []
    return [field.ravel("K") for field in _fields(array) if field.dtype.kind == "O"]


def mutable_cells(array: Any) -> list[Any]:
    return [cell for field in object_fields(array) for cell in branches(field.tolist())]


def same_arrays(first: Any, second: Any) -> bool:
    """Compare bit by bit, and objects by identity. Shared memory is not read."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.strides == second.strides and _address(first) == _address(second):
        return True
    if first.flags.f_contiguous and second.flags.f_contiguous:
        first, second = first.T, second.T
    for fields in zip(_fields(first), _fields(second), strict=True):
        for left, right in zip(*map(_runs, fields), strict=True):
            # The bytes of variable-width text only say where the text is.
            if left.dtype.kind != "T" and left.tobytes() == right.tobytes():
                continue
            if not (left.dtype.hasobject and same_items(left.tolist(), right.tolist())):
                return False
    return True


def _layout(array: Any) -> tuple[Any, ...]:
    return array.shape, array.dtype, array.dtype.names, array.flags.writeable


def digest(target: Any) -> list[Any]:
    array = plain(target)
    total = hashlib.sha1(repr(_layout(array)).encode(), usedforsecurity=False)
    for field in _fields(array.T if array.flags.f_contiguous else array):
        for run in _runs(field):
            total.update(ascii(run.tolist()).encode() if run.dtype.kind == "T" else run.tobytes())
    return [total.digest()]


def _attributes(target: Any) -> list[Any]:
    if type(target) is _numpy().ndarray:
        return []
    if "numpy.MaskedArray" in ancestry(type(target)):
        # Printing fills this in, which must not pass for a change.
        attempt(lambda: sys.modules["numpy.ma"].MaskedArray.fill_value.fget(target), None)
    return extras(target)


class ArrayState(State):
    """The shape and type of an array, and its data if it is not a view of another."""

    def __init__(self, target: Any) -> None:
        self.target = target
        array = plain(target)
        self.layout = _layout(array)
        self.strides, self.address, self.nbytes = array.strides, _address(array), array.nbytes
        self.owner = owner(target)
        self.saved: Any = spares.copy_of(target, array) if self.cost(target) else None
        storage = [_base(target)] if self.owner is target else [self.owner]
        self.parts = [item for item in storage if is_array(item) or is_a(item, bytearray)]
        self.parts += _attributes(target)
        cells = mutable_cells(array) if self.owner is target else []
        self.children = [*self.parts, *cells]
        self.leads = [type(target)]

    @classmethod
    def cost(cls, target: Any) -> int:
        array = plain(target)
        is_foreign = _base(target) is not None and not array.flags.writeable
        return 0 if is_foreign or owner(target) is not target else int(array.nbytes)

    @classmethod
    def glance(cls, target: Any) -> State:
        return cls._digested(target) if cls.cost(target) else cls(target)

    @classmethod
    def _digested(cls, target: Any) -> Sealed:
        children = _attributes(target) + mutable_cells(plain(target))
        return Sealed(target, TOO_LARGE, children, digest)

    @classmethod
    def watch(cls, target: Any, room: int) -> State:
        array = plain(target)
        if array.nbytes > plain(owner(target)).nbytes:
            return cls(target)  # A broadcast can be of any size. Its owner is watched.
        if array.dtype.hasobject and array.nbytes <= room:
            return _Cells(target)
        state = cls._digested(target)
        state.take_reading()
        return state

    def unchanged(self) -> bool:
        array = plain(self.target)
        if _layout(array) != self.layout:
            return False
        return self.saved is None or same_arrays(self.saved, array)

    def restorable(self) -> bool:
        # Resizing again would free memory that views may point to.
        return bool(plain(self.target).nbytes == self.nbytes)

    def restore(self) -> None:
        ndarray, target = _numpy().ndarray, self.target
        shape, dtype, names, writeable = self.layout
        if dtype.names != names:
            dtype.names = names
        if plain(target).dtype != dtype:
            if plain(target).itemsize != dtype.itemsize and plain(target).flags.c_contiguous:
                ndarray.shape.__set__(target, (-1,))
            ndarray.dtype.__set__(target, dtype)
        if plain(target).shape != shape:
            ndarray.shape.__set__(target, shape)
        if self.saved is not None and not same_arrays(self.saved, plain(target)):
            if not plain(target).flags.writeable:
                ndarray.setflags(target, write=True)
            plain(target)[...] = self.saved
        if plain(target).flags.writeable != writeable:
            attempt(lambda: ndarray.setflags(target, write=writeable), None)

    def can_trade(self) -> bool:
        """Tell whether the array and its copy can change places, which needs no third copy."""
        array = plain(self.target)
        if self.saved is None or self.nbytes < spares.LARGE or array.dtype.hasobject:
            return False
        is_plain = array.flags.owndata and array.flags.writeable and array.flags.forc
        return bool(is_plain and _layout(array) == self.layout and array.strides == self.strides)

    def trade(self) -> None:
        live, saved = plain(self.target).ravel("K"), self.saved.ravel("K")
        for left, right in zip(_runs(live), _runs(saved), strict=True):
            held = left.copy()
            left[...], right[...] = right, held

    def within(self, data: Any) -> Any:
        """Return the region that this view covered, in a copy of its owner's data."""
        numpy, (shape, dtype, *_) = _numpy(), self.layout
        live = plain(self.owner)
        if not (live.flags.forc and data.flags.forc) or live.nbytes != data.nbytes:
            return UNKNOWN
        flat, offset = data.ravel("K"), self.address - _address(live)
        if not data.dtype.hasobject:
            return numpy.ndarray(shape, dtype, flat.view("u1"), offset, self.strides)
        if dtype != data.dtype or not 0 <= offset < data.nbytes:
            return UNKNOWN
        return numpy.lib.stride_tricks.as_strided(
            flat[offset // dtype.itemsize :], shape, self.strides
        )

    def old(self, past: Past) -> Any:
        if self.owner is self.target:
            old = (plain(self.target) if self.saved is None else self.saved).view()
        else:
            data = past(self.owner)
            if "numpy.MaskedArray" in ancestry(type(data)):
                data = data.data
            old = UNKNOWN if data is UNKNOWN else self.within(plain(data))
        if old is UNKNOWN:
            return old
        old.flags.writeable = False
        stored = instance_dict(self.target)
        if stored is not None and "_mask" in stored:
            return sys.modules["numpy.ma"].MaskedArray(old, mask=past(stored)["_mask"])
        return old

    def copies(self) -> list[Any]:
        return [self.saved]


class _Cells(State):
    """Watches an array of objects. They are kept, since a new object can reuse an address."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = plain(target).copy(order="K")
        self.children = _attributes(target) + mutable_cells(self.saved)

    def unchanged(self) -> bool:
        return same_arrays(self.saved, plain(self.target))

    def copies(self) -> list[Any]:
        return [self.saved]
