"""Comparing and sorting out the person's objects without running any of their code."""

import ctypes
import os
import struct
import sys
import sysconfig
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import chain, compress, count
from operator import is_, is_not
from pathlib import Path
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, TypeVar

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.static import class_field, class_member, class_members, is_a, package_of
from seshat_jupyter.system.attempts import attempt

T = TypeVar("T")

_HEAP_TYPE = 1 << 9
_FEW = 64
_PLAIN = frozenset(map(id, (str, int, float, bool, bytes, complex, type(None))))
_POINTER = struct.calcsize("P")
# The kernel's own machinery, which is no part of anyone's data.
_HOSTS = frozenset({"IPython", "ipykernel", "logging", "seshat_jupyter"})
# Classes with no way to change a value, and ones whose state is the program's and not data.
_CONSTANT_CLASSES = {
    "abc": "_abc_data",
    "builtins": "range slice ellipsis code NotImplementedType BaseException frame traceback "
    "getset_descriptor member_descriptor method_descriptor wrapper_descriptor",
    "collections": "_tuplegetter",
    "contextvars": "ContextVar",
    "datetime": "tzinfo",
    "matplotlib": "CallbackRegistry FigureCanvasBase FigureManagerBase RendererBase",
    "numpy": "dtype ufunc timedelta64 MaskedConstant _ArrayFunctionDispatcher",
    "os": "_Environ",
    "pandas": "ExtensionDtype BaseOffset",
    "polars": "Expr DataType",
    "pyarrow": "Table RecordBatch Array ChunkedArray Schema Field DataType Scalar Buffer",
    "random": "SystemRandom",
    "re": "Match",
    "struct": "Struct",
    "thread": "lock RLock _local",
    "threading": "Condition Semaphore",
    "types": "GenericAlias UnionType",
    "typing": "_Final",
    "weakref": "finalize",
}
_CONSTANTS = {f"{home}.{name}" for home, text in _CONSTANT_CLASSES.items() for name in text.split()}
# Python's own classes whose contents are either fixed or saved item by item.
_KNOWN_LAYOUTS = (object, str, int, float, bytes, dict, list, tuple, set, frozenset, deque)


def per_class(compute: Callable[[type], T]) -> Callable[[type], T]:
    """Cache by class without hashing it, which a metaclass can override, or keeping it alive."""
    known: dict[int, tuple[T, object]] = {}

    def lookup(cls: type) -> T:
        key = id(cls)
        entry = known.get(key)
        if entry is None:
            entry = known[key] = compute(cls), weakref.ref(cls, lambda _: known.pop(key, None))
        return entry[0]

    return lookup


def ancestry(cls: type) -> set[str]:
    """Return names such as "pandas.DataFrame" for a class and its bases."""
    bases = class_field(cls, "__mro__")
    return {f"{package_of(base)}.{class_field(base, '__name__')}" for base in bases}


@cache
def _library_folders() -> tuple[str, ...]:
    return tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib"))


@cache
def _has_installs(folder: str, package: str) -> bool:
    """`pip install --target` puts libraries in a folder of any name."""
    return attempt(lambda: any(Path(folder).glob(f"{package}-*.dist-info")), False)


def _is_own_file(path: str, package: str) -> bool:
    if path.startswith(_library_folders()) or "-packages" + os.sep in path:
        return False
    root, found, _ = path.rpartition(os.sep + package + os.sep)
    return not path.endswith((".so", ".pyd")) and not (found and _has_installs(root, package))


def is_own_module(name: object) -> bool:
    """Tell the notebook and the person's own files from installed libraries."""
    if type(name) is not str or name in ("__main__", "builtins"):
        return True
    package = name.partition(".")[0]
    if package == "seshat_jupyter":
        return False
    module = sys.modules.get(name) or sys.modules.get(package)
    file = (instance_dict(module) or {}).get("__file__")
    if type(file) is not str and name != package:
        return is_own_module(package)
    if type(file) is not str:  # A namespace package has only folders.
        folders = (instance_dict(module) or {}).get("__path__", ())
        file = attempt(lambda: next(iter(folders), None), None)
    return (
        package not in sys.stdlib_module_names
        if type(file) is not str
        else _is_own_file(file, package)
    )


def is_written_in_python(cls: type) -> bool:
    if not class_field(cls, "__flags__") & _HEAP_TYPE:
        return False
    return any("__weakref__" in members or "__slots__" in members for members in class_members(cls))


@per_class
def is_own_class(cls: type) -> bool:
    if not class_field(cls, "__flags__") & _HEAP_TYPE:
        return False
    module = attempt(lambda: class_field(cls, "__module__"), None)
    if module == "builtins":  # Rust classes say so, and so do classes made by a bare `exec`.
        members = class_field(cls, "__dict__")
        return is_written_in_python(cls) or not is_a(members.get("__new__"), type(len))
    # `make_dataclass` names the module that built the class.
    return (module == "types" and is_written_in_python(cls)) or is_own_module(module)


@per_class
def has_native_part(cls: type) -> bool:
    """Tell whether instances are larger than their attributes account for."""
    if any(cls is known for known in (*_KNOWN_LAYOUTS, OrderedDict, defaultdict)):
        return False
    if issubclass(cls, BaseException):
        return False
    base, members = class_field(cls, "__base__"), class_field(cls, "__dict__")
    slots = members.values() if "__slots__" in members else ()
    fields = sum(type(member) is MemberDescriptorType for member in slots)
    for offset in ("__dictoffset__", "__weakrefoffset__"):
        fields += class_field(cls, offset) != 0 and class_field(base, offset) == 0
    growth = class_field(cls, "__basicsize__") - class_field(base, "__basicsize__")
    # Python keeps the dict of its own classes outside the object.
    fields -= class_field(cls, "__dictoffset__") == -1 and class_field(base, "__dictoffset__") == 0
    return bool(growth > fields * _POINTER or has_native_part(base))


def _is_hashed_by_value(cls: type) -> bool:
    """Such a class promises Python that its value never changes."""
    if any(
        package_of(base) in ("builtins", "weakref") for base in class_field(cls, "__mro__")[:-1]
    ):
        return False
    hashed = class_member(cls, "__hash__") is not None and class_member(cls, "__eq__") is not None
    if any(class_member(cls, name) for name in ("__setitem__", "__iadd__", "__ior__")):
        return False  # Its `__hash__` is there to refuse.
    return hashed and has_native_part(cls) and dict_descriptor(cls) is None


@per_class
def is_constant(cls: type) -> bool:
    bases = ancestry(cls)
    if "enum.Enum" in bases:
        return True
    if is_own_class(cls) or issubclass(cls, bytearray | type) or "numpy.void" in bases:
        return False
    if cls is object or package_of(cls) in _HOSTS or not bases.isdisjoint(_CONSTANTS):
        return True
    return classify(cls)[0] in ("scalar", "text", "bytes") or _is_hashed_by_value(cls)


def branches(items: Collection[Any]) -> list[Any]:
    """Return the items that can change, or can lead to something that can.

    If a list has only such items, that very list may be returned.
    """
    if len(items) > _FEW:
        classes = attempt(lambda: set(map(type, items)), None)
        if classes is not None:
            others = [cls for cls in classes if not is_constant(cls)]
            if not others:
                return []
            if len(others) == 1 and others[0] is tuple:
                # Rows of plain values are common, and too many to visit one by one.
                cells = chain.from_iterable(item for item in items if type(item) is tuple)
                if all(map(is_constant, attempt(lambda: set(map(type, cells)), {list}))):
                    return []
            if len(others) == len(classes):
                return items if type(items) is list else list(items)
            return list(compress(items, map(set(others).__contains__, map(type, items))))
    return [item for item in items if id(type(item)) not in _PLAIN and not is_constant(type(item))]


def addresses(items: Iterable[Any]) -> bytes:
    """Read the ids of many objects in one go, out of a tuple of them.

    Each call of `id` is reported to audit hooks, which makes it many times slower than this.
    """
    held = tuple(items)
    return ctypes.string_at(id(held) + tuple.__basicsize__, len(held) * _POINTER)


def ids(items: Iterable[Any]) -> Sequence[int]:
    return memoryview(addresses(items)).cast("P")


def is_plain(items: Collection[Any]) -> bool:
    """Tell whether comparing these runs nothing but Python's own code."""
    return _PLAIN.issuperset(map(id, attempt(lambda: set(map(type, items)), {list})))


def same(first: Any, second: Any) -> bool:
    """Tell whether two values are one object, or plain values that nothing tells apart."""
    if first is second:
        return True
    cls = type(first)
    if cls is tuple and type(second) is tuple and is_plain(first) and is_plain(second):
        return same_items(first, second)
    if cls is not type(second) or id(cls) not in _PLAIN:
        return False
    return repr(first) == repr(second) if cls in (float, complex) else bool(first == second)


def same_items(first: Collection[Any], second: Collection[Any]) -> bool:
    if len(first) != len(second):
        return False
    if all(map(is_, first, second)):
        return True
    left, right = (items if type(items) is list else list(items) for items in (first, second))
    return all(same(left[i], right[i]) for i in compress(count(), map(is_not, left, right)))


@per_class
def dict_descriptor(cls: type) -> Any:
    found = (members.get("__dict__") for members in class_members(cls))
    return next((d for d in found if is_a(d, GetSetDescriptorType, MemberDescriptorType)), None)


def instance_dict(value: object) -> dict[str, Any] | None:
    """Return the very dict that holds an instance's attributes."""
    descriptor = dict_descriptor(type(value))
    stored = None if descriptor is None else descriptor.__get__(value)
    return stored if is_a(stored, dict) else None


def set_instance_dict(value: object, stored: dict[str, Any]) -> None:
    dict_descriptor(type(value)).__set__(value, stored)
