"""Saving pandas objects.

A frame is saved as its axes and a shallow copy of its blocks. Copy-on-write then protects the
data in pandas 3. In pandas 2 the blocks' arrays are saved like any other array.
"""

import sys
from typing import Any

from seshat_jupyter.data.snapshots.arrays import is_array, object_fields, plain, same_arrays
from seshat_jupyter.data.snapshots.containers import same_dict
from seshat_jupyter.data.snapshots.identity import branches, instance_dict, same, same_items
from seshat_jupyter.data.snapshots.libraries import StorageState
from seshat_jupyter.data.snapshots.state import Past, State
from seshat_jupyter.data.static import class_member, class_name, is_a
from seshat_jupyter.data.tables import spread
from seshat_jupyter.system.attempts import attempt

_MOST_CELLS_SCANNED = 200_000
_CELLS_SAMPLED = 2_000
# What pandas keeps beside the data, and may change on a mere read.
_BOOKKEEPING = ("_mgr", "_flags", "_item_cache", "_is_copy", "_cacher", "_cache")


def _pandas() -> Any:
    return sys.modules["pandas"]


def _copies_on_write() -> bool:
    return int(_pandas().__version__.partition(".")[0]) >= 3


def _stored(target: Any) -> dict[str, Any]:
    return instance_dict(target) or {}


def storage(values: Any) -> dict[str, Any]:
    """Return the arrays and settings that make up an extension array."""
    skipped = ("_cache", "_dtype", "_readonly", "_freq", "_sindex")
    found = {name: item for name, item in _stored(values).items() if name not in skipped}
    if class_member(type(values), "_ndarray") is not None:
        found["_ndarray"] = values._ndarray
    return found


def _same_dtype(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if is_a(first, _pandas().CategoricalDtype):  # Its own `==` ignores the order.
        return first.ordered == second.ordered and _same_index(first.categories, second.categories)
    return bool(first == second)


def _same_values(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if is_array(first):
        return same_arrays(plain(first), plain(second))
    if class_name(type(first)) == "ChunkedArray":
        return bool(first.equals(second))
    if not is_a(first, _pandas().api.extensions.ExtensionArray):
        return same(first, second)
    left, right = storage(first), storage(second)
    return (
        _same_dtype(first.dtype, second.dtype)
        and left.keys() == right.keys()
        and all(_same_values(left[name], right[name]) for name in left)
    )


def _frequency(index: Any) -> Any:
    return index.freq if is_a(index, _pandas().DatetimeIndex, _pandas().TimedeltaIndex) else None


def _same_index(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if not same_items(first.names, second.names) or _frequency(first) != _frequency(second):
        return False
    if is_a(first, _pandas().RangeIndex):
        return bool(first._range == second._range)
    if is_a(first, _pandas().MultiIndex):
        levels = map(_same_index, first.levels, second.levels)
        return all(levels) and all(map(same_arrays, first.codes, second.codes))
    return _same_values(first._data, second._data)


def _same_columns(saved: Any, live: Any) -> bool:
    if len(saved.blocks) == len(live.blocks):
        pairs = list(zip(saved.blocks, live.blocks, strict=True))
        if all(same_arrays(a.mgr_locs.as_array, b.mgr_locs.as_array) for a, b in pairs):
            return all(_same_values(a.values, b.values) for a, b in pairs)
    # pandas regroups columns into blocks by itself.
    columns = range(len(saved.axes[0]))
    return all(_same_values(saved.iget_values(i), live.iget_values(i)) for i in columns)


def _shallow(manager: Any, axes: list[Any]) -> Any:
    copy = manager.copy(deep=False)
    copy.axes = list(axes)
    return copy


def _mutable_cells(values: Any) -> list[Any]:
    if not is_array(values) or values.dtype.kind != "O":
        return []
    found = []
    for column in values if values.ndim == 2 else [values]:
        if len(column) > _MOST_CELLS_SCANNED:
            runs = spread(len(column), _CELLS_SAMPLED)
            if not branches([cell for run in runs for cell in column[run.start : run.stop]]):
                continue
        found += branches(object_fields(column)[0].tolist())
    return found


def _is_accessor(target: Any, name: str) -> bool:
    return class_name(type(class_member(type(target), name))).endswith("Accessor")


def _attributes(target: Any) -> dict[str, Any]:
    """Return `attrs`, a series' name, and whatever the person or a subclass has attached."""
    return {
        name: item
        for name, item in _stored(target).items()
        if name not in _BOOKKEEPING and not _is_accessor(target, name)
    }


class FrameState(State):
    """A DataFrame or a Series."""

    def __init__(self, target: Any) -> None:
        self.target = target
        stored = _stored(target)
        self.manager = _shallow(stored["_mgr"], stored["_mgr"].axes)
        self.attributes = _attributes(target)
        self.links = {name: stored[name] for name in ("_is_copy", "_cacher") if name in stored}
        self.allows_duplicates = stored["_flags"].allows_duplicate_labels
        self.sources = self.arrays()
        self.parts = [*self.manager.axes, *branches([stored.get("_attrs")])]
        cells = []
        if _copies_on_write():
            cells = [cell for values in self.arrays() for cell in _mutable_cells(values)]
        else:
            self.parts += self.arrays()
        self.children = [*self.parts, *cells, *branches(self.attributes.values())]
        # In pandas 2, a column writes through to the frame that it came from.
        parent = [self.links["_cacher"][1]()] if "_cacher" in self.links else []
        self.leads = [type(target), *parent]

    def arrays(self) -> list[Any]:
        return [block.values for block in self.manager.blocks]

    def save_arrays_too(self, extensions_only: bool) -> None:
        self.sources = [block.values for block in _stored(self.target)["_mgr"].blocks]
        live = [values for values in self.sources if not (extensions_only and is_array(values))]
        self.parts = [*self.parts, *live]
        self.children = [*self.children, *live]

    def unchanged(self) -> bool:
        stored = _stored(self.target)
        return (
            stored["_flags"].allows_duplicate_labels == self.allows_duplicates
            and same_dict(self.attributes, _attributes(self.target))
            and all(map(_same_index, self.manager.axes, stored["_mgr"].axes))
            and _same_columns(self.manager, stored["_mgr"])
        )

    def restore(self) -> None:
        stored = _stored(self.target)
        fresh = {"_mgr": _shallow(self.manager, self.manager.axes), "_flags": stored["_flags"]}
        if "_item_cache" in stored:
            fresh["_item_cache"] = {}
        stored.clear()
        stored.update(fresh | self.links | self.attributes)
        stored["_flags"]._allows_duplicate_labels = self.allows_duplicates

    def old(self, past: Past) -> Any:
        manager = _shallow(self.manager, [past(axis) for axis in self.manager.axes])
        for block, values in zip(manager.blocks, self.sources, strict=True):
            if (earlier := past(values)) is not values:
                block.values = earlier
        cls = _pandas().DataFrame if manager.ndim == 2 else _pandas().Series
        old = cls._from_mgr(manager, manager.axes)
        for name in self.attributes.keys() & {"_name", "_attrs"}:
            vars(old)[name] = past(self.attributes[name])
        return old

    def copies(self) -> list[Any]:
        return [*self.manager.axes, *self.arrays(), self.attributes]


class IndexState(State):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.names = list(target.names)
        self.frequency = _frequency(target)
        # `df.columns.values[0] = "a"` writes into an index, and people do write it.
        data = _stored(target).get("_data")
        if data is not None and not (_copies_on_write() and is_array(data)):
            is_costly = _copies_on_write() and "_pa_array" not in _stored(data)
            self.children = self.parts = [] if is_costly else [data]

    def unchanged(self) -> bool:
        same_frequency = _frequency(self.target) == self.frequency
        return same_frequency and same_items(self.names, self.target.names)

    def restore(self) -> None:
        self.target.names = self.names
        if _frequency(self.target) != self.frequency:
            attempt(lambda: setattr(self.target, "freq", self.frequency), None)
        if self.parts:
            _stored(self.target).get("_cache", {}).clear()

    def old(self, past: Past) -> Any:
        if self.parts and (data := past(self.parts[0])) is not self.parts[0]:
            return _pandas().Index(data, dtype=self.target.dtype, name=self.names[0])
        return self.target.set_names(self.names)


class ExtensionState(StorageState):
    """A Categorical, a nullable array and the like."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        arrays = (_pandas().api.extensions.ExtensionArray, sys.modules["numpy"].ndarray)
        self.children = self.parts = [v for v in storage(target).values() if is_a(v, *arrays)]

    def restore(self) -> None:
        super().restore()
        _stored(self.target).get("_cache", {}).clear()

    def old(self, past: Past) -> Any:
        if class_member(type(self.target), "_ndarray") is not None:
            return self.target._from_backing_data(past(self.target._ndarray))
        return super().old(past)
