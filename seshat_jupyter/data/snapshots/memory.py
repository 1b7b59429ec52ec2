"""Estimating the memory that objects keep alive."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from types import CellType, FunctionType, ModuleType
from typing import Any

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.snapshots.arrays import is_mapped, object_fields, owner, plain
from seshat_jupyter.data.snapshots.identity import (
    ancestry,
    instance_dict,
    is_own_class,
    per_class,
)
from seshat_jupyter.data.snapshots.pandas_states import storage
from seshat_jupyter.data.static import builtin_base, instance_attributes, package_of
from seshat_jupyter.data.tables import spread
from seshat_jupyter.system.attempts import attempt

_SAMPLE = 400
_SMALL_SAMPLE = 20
_OBJECTS_BEFORE_HURRYING = 20_000
_MOST_LIVE_OBJECTS = 500_000
# A library's object can lead to the whole kernel, which no checkpoint is to blame for.
_DEEPEST_IN_LIBRARY = 5
_HOSTS = ("IPython", "ipykernel", "ipywidgets", "logging", "seshat_jupyter")

# An object's own allocations, each under a key that sharers agree on, and the objects inside it.
Contents = tuple[Iterable[tuple[object, int]], Sequence[Sequence[Any]]]


def _leaf(value: Any) -> Contents:
    cls: Any = type(value)
    base: Any = cls if cls is int or cls is float or cls is str else builtin_base(value) or object
    return [(id(value), base.__sizeof__(value))], []


def _container(value: Any) -> Contents:
    base = dict if type(value) is dict else builtin_base(value)
    if base is dict:
        inside: list[Sequence[Any]] = [list(dict.keys(value)), list(dict.values(value))]
    else:
        is_indexed = type(value) is list or type(value) is tuple
        inside = [value if is_indexed else list(base.__iter__(value))]
    if type(value) is not base:
        inside.append(list(instance_attributes(value).values()))
    return [(id(value), base.__sizeof__(value))], inside


def _array(value: Any) -> Contents:
    if is_mapped(value):
        return [], []
    whole = plain(owner(value))
    inside = [*object_fields(whole), list(instance_attributes(value).values())]
    return [(("data", whole.__array_interface__["data"][0]), whole.nbytes)], inside


def _arrow(value: Any) -> Contents:
    if hasattr(value, "columns") or hasattr(value, "chunks"):
        return [], [value.columns if hasattr(value, "columns") else value.chunks]
    buffers = [buffer for buffer in value.buffers() if buffer is not None]
    inside = [[value.dictionary]] if hasattr(value, "dictionary") else []
    return [(("data", buffer.address), buffer.size) for buffer in buffers], inside


def _polars(value: Any) -> Contents:
    from seshat_jupyter.data.snapshots.polars_states import allocations

    return list(allocations(value)), []


def _frame(value: Any) -> Contents:
    manager = instance_attributes(value)["_mgr"]
    return [], [manager.axes, [block.values for block in manager.blocks]]


def _index(value: Any) -> Contents:
    stored = instance_attributes(value)
    return [], [[stored.get(name) for name in ("_data", "_levels", "_codes")]]


def _extension(value: Any) -> Contents:
    return [], [[*storage(value).values(), getattr(value.dtype, "categories", None)]]


def _function(value: Any) -> Contents:
    return [], [[*(value.__closure__ or ()), value.__defaults__]]


def _instance(value: Any) -> Contents:
    inside = list(instance_attributes(value).values())
    size = object.__sizeof__(value) + dict.__sizeof__(instance_dict(value) or {})
    if "torch" in sys.modules and "torch.Tensor" in ancestry(type(value)):
        size += value.nbytes
    return [(id(value), size)], [inside]


@per_class
def _reader(cls: type) -> Callable[[Any], Contents]:
    kind, package = classify(cls)
    if issubclass(cls, ModuleType | type) or package_of(cls) in _HOSTS:
        return lambda _: ([], [])
    if kind in ("frame", "series"):
        return {"pandas": _frame, "polars": _polars, "pyarrow": _arrow}[package]
    if "pandas.ExtensionArray" in ancestry(cls):
        return _extension
    if issubclass(cls, FunctionType):
        return _function
    if issubclass(cls, CellType):
        return lambda cell: ([], [[cell.cell_contents]])
    if kind in ("scalar", "text", "bytes", "connection") or issubclass(cls, range):
        return _leaf
    by_kind = {"array": _array, "index": _index, "mapping": _container, "collection": _container}
    return by_kind.get(kind, _instance)


def _contents(value: Any, depth: int) -> tuple[Contents, int]:
    cls = type(value)
    reader = _reader(cls)
    if reader is _instance and not is_own_class(cls) and package_of(cls) != "sklearn":
        depth += 1
    if depth > _DEEPEST_IN_LIBRARY:
        return ([], []), depth
    return attempt(partial(reader, value), ([], [])), depth


def _sample(items: Sequence[Any], wanted: int) -> Iterator[tuple[Any, float]]:
    """Pick some items, each with the number of items that it stands for."""
    if len(items) <= wanted:
        return zip(items, repeat(1.0))
    picked = [items[i] for run in spread(len(items), wanted) for i in run]
    repeats = Counter(map(id, picked))
    # An object that turns up twice is shared, and stands only for itself.
    return ((item, len(items) / len(picked) if repeats[id(item)] == 1 else 1) for item in picked)


class Footprint:
    """The allocations that some objects keep alive. Large collections are sampled."""

    def __init__(self, roots: Iterable[Any], namespace: object) -> None:
        self._namespace = namespace
        self._sizes: dict[object, float] = {}
        self._seen: dict[int, Any] = {id(namespace): namespace}  # Kept, so that ids stay unique.
        pending = [(root, 1.0, 0) for root in roots]
        for value, weight, depth in pending:
            if id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            (allocations, inside), depth = _contents(value, depth)
            for key, size in allocations:
                self._sizes[key] = max(self._sizes.get(key, 0), size * weight)
            hurried = weight > 1 or len(pending) > _OBJECTS_BEFORE_HURRYING
            for items in inside:
                picked = _sample(items, _SMALL_SAMPLE if hurried else _SAMPLE)
                pending += [(item, weight * share, depth) for item, share in picked]

    @property
    def total(self) -> int:
        return round(sum(self._sizes.values()))

    def discount(self, roots: Iterable[Any]) -> None:
        """Leave out whatever these objects keep alive as well."""
        seen = {id(self._namespace): self._namespace}
        pending = [(root, 0) for root in roots]
        for value, depth in pending:
            if id(value) in seen:
                continue
            seen[id(value)] = value
            (allocations, inside), depth = _contents(value, depth)
            for key, _ in allocations:
                self._sizes.pop(key, None)
            for items in inside:
                if len(items) > _SAMPLE:
                    items = self._worth_visiting(items, _MOST_LIVE_OBJECTS - len(pending))
                pending += [(item, depth) for item in items]

    def _worth_visiting(self, items: Sequence[Any], room: int) -> list[Any]:
        shared = [self._seen[key] for key in self._seen.keys() & map(id, items)]
        classes = attempt(lambda: set(map(type, items)), None)
        if classes is not None and all(_reader(cls) is _leaf for cls in classes):
            return shared
        return [*shared, *items[: max(room, 0)]]
