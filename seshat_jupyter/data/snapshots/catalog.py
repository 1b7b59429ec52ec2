"""Choosing how each kind of object is saved."""

import weakref
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.snapshots import instances, libraries, opaque
from seshat_jupyter.data.snapshots.arrays import ArrayState, digest, is_mapped, plain
from seshat_jupyter.data.snapshots.batches import CONTAINERS
from seshat_jupyter.data.snapshots.figures import DrawnState, FigureState
from seshat_jupyter.data.snapshots.identity import (
    ancestry,
    dict_descriptor,
    has_native_part,
    instance_dict,
    is_constant,
    is_own_class,
    per_class,
)
from seshat_jupyter.data.snapshots.instances import InstanceState, Reference
from seshat_jupyter.data.snapshots.libraries import LibraryState, NativeState, library_state
from seshat_jupyter.data.snapshots.pandas_states import ExtensionState, FrameState, IndexState
from seshat_jupyter.data.snapshots.randomness import GeneratorState, RandomState, is_shared
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Sealed, State
from seshat_jupyter.data.snapshots.tensors import TensorState
from seshat_jupyter.data.static import class_field, class_members, package_of
from seshat_jupyter.system.attempts import attempt

Maker = Callable[[Any], State | None]

# Reading more of a mapped file than this, twice for each step, would defeat its purpose.
_LARGEST_MAP_READ = 64_000_000
# Python's own bases for the person's classes and records. They keep no caches.
_PLAIN_PACKAGES = ("builtins", "abc", "typing", "collections", "types", "argparse", "array")


def _nothing(value: Any) -> None:
    return None


def _library_link(value: Any) -> State:
    """A group-by, an indexer or the like, which only leads back to its frame."""
    return Reference(
        value, [value.obj] if "pandas.NDFrameIndexerBase" in ancestry(type(value)) else []
    )


def _wrapper(value: Any) -> State:
    return Reference(value, list((instance_dict(value) or {}).values()))


_BUILT_IN: dict[type, Maker] = {
    type: instances.class_state,
    FunctionType: instances.function_state,
    CellType: instances.CellState,
    ModuleType: State,
    memoryview: lambda view: Reference(view, [view.obj]),
    weakref.ref: lambda reference: Reference(reference, [weakref.ref.__call__(reference)]),
}
_BY_NAME: dict[str, Maker] = {
    "numpy.ndarray": ArrayState,
    "numpy.void": lambda record: Reference(record, [record.base]),
    "numpy.Generator": GeneratorState,
    "numpy.RandomState numpy.BitGenerator random.Random torch.Generator": RandomState,
    "pandas.DataFrame pandas.Series": FrameState,
    "pandas.Index": IndexState,
    "pandas.ExtensionArray": ExtensionState,
    "pandas.BaseGroupBy pandas.BaseWindow pandas.NDFrameIndexerBase polars.GroupBy": _library_link,
    "scipy._spbase": libraries.StorageState,
    "torch.Tensor": TensorState,
    "matplotlib.Figure": FigureState,
    "functools._lru_cache_wrapper functools.cached_property numpy.vectorize": _wrapper,
    "builtins.method builtins.builtin_function_or_method builtins.method-wrapper "
    "builtins.property builtins.classmethod builtins.staticmethod builtins.mappingproxy "
    "builtins.dict_keys builtins.dict_values builtins.dict_items functools.partial "
    "weakref.ProxyType weakref.CallableProxyType": Reference,
}


def _is_plain(cls: type) -> bool:
    bases = class_field(cls, "__mro__")
    is_ours = all(is_own_class(base) or package_of(base) in _PLAIN_PACKAGES for base in bases)
    return is_ours and (not has_native_part(cls) or instances.container_state(cls) is not None)


def _special(cls: type) -> Maker | None:
    kind, package = classify(cls)
    if package == "polars" and kind in ("frame", "series"):
        from seshat_jupyter.data.snapshots.polars_states import PolarsState

        return PolarsState
    bases = ancestry(cls)
    named = (maker for names, maker in _BY_NAME.items() if not bases.isdisjoint(names.split()))
    built_in = (maker for base, maker in _BUILT_IN.items() if issubclass(cls, base))
    return next(named, None) or next(built_in, None)


@per_class
def _maker(cls: type) -> Maker:
    if is_constant(cls):
        return _nothing
    if special := _special(cls):
        return special
    if _is_plain(cls):
        has_attributes = dict_descriptor(cls) is not None or is_own_class(cls)
        return (not has_attributes and instances.container_state(cls)) or InstanceState
    if opaque.describe(cls) in (*opaque.LIVE, opaque.QUEUE, opaque.WIDGET):
        return opaque.seal
    if classify(cls)[0] == "lazy":
        return libraries.PlanState
    if "cython_function_or_method" in str(ancestry(cls)):
        return _nothing
    if any(
        package_of(base) in ("matplotlib", "mpl_toolkits") for base in class_field(cls, "__mro__")
    ):
        # Its native objects are fonts and meshes, which the figure's look covers.
        return _nothing if has_native_part(cls) else DrawnState
    return library_state


@per_class
def can_batch(cls: type) -> bool:
    if any(cls is container for container in CONTAINERS):
        return True
    if _maker(cls) is not InstanceState or instances.container_state(cls):
        return False
    members = (member for members in class_members(cls) for member in members.values())
    has_one_store = (dict_descriptor(cls) is None) == bool(instances.slots_of(cls))
    return has_one_store and not any(map(instances.is_computed, members))


def _mapped(value: Any) -> State | None:
    array = plain(value)
    if not array.flags.writeable:
        return None
    return Sealed(value, opaque.MAPPED, probe=digest if array.nbytes <= _LARGEST_MAP_READ else None)


def _take(value: Any, how: Callable[[type[State]], State]) -> State | None:
    maker = _maker(type(value))
    try:
        if maker is ArrayState and is_mapped(value):
            return _mapped(value)
        if maker is RandomState and is_shared(value):
            return None
        return how(maker) if isinstance(maker, type) else maker(value)
    except MemoryError:
        return Sealed(value, TOO_LARGE)
    except Exception:
        # A half-built or unusual object must not keep the step from running.
        return Sealed(value, opaque.describe(type(value)))


def cost(value: Any) -> int:
    """Return the bytes that saving one level of a value would copy, where that is known."""
    maker: Any = _maker(type(value))
    maker = LibraryState if maker is library_state else maker
    return attempt(lambda: int(maker.cost(value)), 0) if hasattr(maker, "cost") else 0


def save(value: Any) -> State | None:
    """Save one level of a value, or return None if there is nothing to save or follow."""
    return _take(value, lambda cls: cls(value))


def has_identity(value: Any) -> bool:
    """Tell whether it matters that two names mean this one object."""
    return _maker(type(value)) not in (_nothing, State)


def glance(value: Any, deep: bool = True) -> State | None:
    """Find a value's children. Unless `deep`, the cells of an array are not read."""
    maker = _maker(type(value))
    if not deep and maker is ArrayState and cost(value):
        return None
    if maker is library_state:
        return attempt(lambda: LibraryState.glance(value), None)
    return _take(value, lambda cls: cls.glance(value))


def watch(value: Any, room: int) -> State | None:
    state = _take(value, lambda cls: cls.watch(value, room))
    if isinstance(state, NativeState):
        state.watching = True
    return state
