"""Choosing how each kind of object is saved."""

import array
import weakref
from collections import deque
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.snapshots import containers, instances, opaque
from seshat_jupyter.data.snapshots.arrays import ArrayState, is_mapped, plain
from seshat_jupyter.data.snapshots.identity import (
    ancestry,
    instance_dict,
    is_constant,
    is_own_class,
    is_written_in_python,
    per_class,
)
from seshat_jupyter.data.snapshots.instances import InstanceState, Reference
from seshat_jupyter.data.snapshots.pandas_states import ExtensionState, FrameState, IndexState
from seshat_jupyter.data.snapshots.randomness import GeneratorState, RandomState, is_shared
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Sealed, State
from seshat_jupyter.data.static import class_field, instance_attributes, package_of

Maker = Callable[[Any], State | None]


def _nothing(value: Any) -> None:
    return None


def _library_link(value: Any) -> State:
    """A group-by, an indexer or the like, which only leads back to its frame."""
    return Reference(
        value, [value.obj] if "pandas.NDFrameIndexerBase" in ancestry(type(value)) else []
    )


def _unless_marker(value: Any) -> State | None:
    """A library's marker, such as its "no default", has no state to lose."""
    return opaque.seal(value) if instance_attributes(value) else None


def _wrapper(value: Any) -> State:
    return Reference(value, list((instance_dict(value) or {}).values()))


_BUILT_IN: dict[type, Maker] = {
    dict: containers.DictState,
    list: containers.ListState,
    tuple: containers.TupleState,
    set: containers.SetState,
    frozenset: containers.FrozenSetState,
    deque: containers.DequeState,
    bytearray: containers.BytesState,
    array.array: containers.BytesState,
    type: instances.class_state,
    FunctionType: instances.function_state,
    CellType: instances.CellState,
    memoryview: lambda view: Reference(view, [view.obj]),
    weakref.ref: lambda reference: Reference(reference, [weakref.ref.__call__(reference)]),
}
_BY_NAME: dict[str, Maker] = {
    "numpy.ndarray": ArrayState,
    "numpy.void": lambda record: Reference(record, [record.base]),
    "numpy.Generator": GeneratorState,
    "numpy.RandomState numpy.BitGenerator random.Random": RandomState,
    "pandas.DataFrame pandas.Series": FrameState,
    "pandas.Index": IndexState,
    "pandas.ExtensionArray": ExtensionState,
    "pandas.BaseGroupBy pandas.BaseWindow pandas.NDFrameIndexerBase polars.GroupBy": _library_link,
    "scipy._spbase": instances.SparseState,
    "functools._lru_cache_wrapper functools.cached_property numpy.vectorize": _wrapper,
    "builtins.method builtins.builtin_function_or_method builtins.method-wrapper "
    "builtins.property builtins.classmethod builtins.staticmethod builtins.mappingproxy "
    "builtins.dict_keys builtins.dict_values builtins.dict_items functools.partial": Reference,
    "types.SimpleNamespace argparse.Namespace "
    "collections.UserDict collections.UserList collections.ChainMap": InstanceState,
}
# An instance of the person's class is wholly in its attributes if it builds only on these.
_PLAIN_BASES = (object, str, int, float, bytes, BaseException, Exception)


def _is_transparent(cls: type) -> bool:
    return all(
        is_written_in_python(base)
        or package_of(base) == "typing"
        or any(base is known for known in _PLAIN_BASES)
        or issubclass(base, BaseException)
        or is_own_class(base)
        for base in class_field(cls, "__mro__")
    )


@per_class
def _maker(cls: type) -> Maker:
    if is_constant(cls):
        return _nothing
    kind, package = classify(cls)
    if kind in ("lazy", "connection"):
        return opaque.seal
    if package == "polars" and kind in ("frame", "series"):
        from seshat_jupyter.data.snapshots.polars_states import PolarsState

        return PolarsState
    bases = ancestry(cls)
    named = (maker for names, maker in _BY_NAME.items() if not bases.isdisjoint(names.split()))
    built_in = (maker for base, maker in _BUILT_IN.items() if issubclass(cls, base))
    if maker := next(named, None) or next(built_in, None):
        return maker
    if _is_transparent(cls) and (is_own_class(cls) or kind == "estimator" or package == "sklearn"):
        return InstanceState
    # Fitting builds new trees and splines; it does not alter the old ones.
    is_fixed = package in ("sklearn", "scipy") or "cython_function_or_method" in str(bases)
    if is_fixed and kind != "iterator":
        return _nothing
    return _unless_marker if kind == "other" and _is_transparent(cls) else opaque.seal


def _take(value: Any, how: Callable[[type[State]], State]) -> State | None:
    maker = _maker(type(value))
    try:
        if maker is ArrayState and is_mapped(value):
            return Sealed(value, opaque.MAPPED) if plain(value).flags.writeable else None
        if maker is RandomState and is_shared(value):
            return None
        return how(maker) if isinstance(maker, type) else maker(value)
    except MemoryError:
        return Sealed(value, TOO_LARGE)
    except Exception:
        # A half-built or unusual object must not keep the step from running.
        return Sealed(value, opaque.describe(type(value)))


def cost(value: Any) -> int:
    """Return the bytes that saving one level of a value would copy."""
    maker: Any = _maker(type(value))
    return int(maker.cost(value)) if isinstance(maker, type) and issubclass(maker, State) else 0


def save(value: Any) -> State | None:
    """Save one level of a value, or return None if there is nothing to save or follow."""
    return _take(value, lambda cls: cls(value))


def has_identity(value: Any) -> bool:
    """Tell whether it matters that two names mean this one object."""
    return _maker(type(value)) is not _nothing


def glance(value: Any, deep: bool = True) -> State | None:
    """Find a value's children. Unless `deep`, the cells of an array are not read."""
    if not deep and _maker(type(value)) is ArrayState and cost(value):
        return None
    return _take(value, lambda cls: cls.glance(value))


def watch(value: Any, room: int) -> State | None:
    return _take(value, lambda cls: cls.watch(value, room))
