"""Reading what any object holds without running any of the person's code.

Even `isinstance` runs a proxy's `__class__`, so everything here starts from `type`.
"""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from types import (
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, NamedTuple

from seshat_jupyter.policy.redaction.columns import LIBRARIES, TABLES

MAX_ITEMS = 2_000
Fields = list[tuple[Any, Any]]

_SEQUENCES: tuple[Any, ...] = (list, tuple, set, frozenset, deque)
# Their objects lead to the whole process, and to nothing that the person put there.
_MACHINERY = ("IPython", "ipykernel", "seshat_jupyter", "matplotlib", "logging", "asyncio", "zmq")
_STANDARD_LIBRARY = os.__file__.removesuffix("os.py")


class Reader(NamedTuple):
    """How to read the instances of a class. An item of a sequence has the name None."""

    fields: Callable[[Any], Fields] | None = None
    size: Callable[[Any], int] = lambda _: 10
    table: tuple[str, str] | None = None


def reader_of(cls: type) -> Reader | None:
    if issubclass(cls, dict):
        return Reader(_entries, dict.__len__)
    if cls is MappingProxyType:
        return Reader(lambda proxy: [(None, held) for held in gc.get_referents(proxy)])
    if issubclass(cls, ModuleType):
        return Reader(_own_module)
    if issubclass(cls, type):
        return Reader(_own_class)
    for base in _of(cls, "__mro__"):
        if (package := _package(base)) in _MACHINERY:
            return None
        if package in LIBRARIES and _of(base, "__name__") in TABLES:
            return Reader(table=(package, _of(base, "__name__")))
    layout = {} if cls is FunctionType else _layout(cls)
    if "_fields" not in layout:
        for base in _SEQUENCES:
            if issubclass(cls, base):
                return Reader(partial(_items, base), base.__len__)
    return Reader(partial(_attributes, layout)) if layout else None


def _of(cls: type, field: str) -> Any:
    return type.__dict__[field].__get__(cls)


def _package(cls: type) -> str:
    with suppress(AttributeError):
        if type(module := _of(cls, "__module__")) is str:
            return module.partition(".")[0]
    return ""


def _entries(mapping: Any) -> Fields:
    return list(islice(dict.items(mapping), MAX_ITEMS))


def _items(base: Any, sequence: Any) -> Fields:
    return [(None, item) for item in list(islice(base.__iter__(sequence), MAX_ITEMS))]


def _public(members: Any) -> Fields:
    found = list(islice(members.items(), MAX_ITEMS))
    return [(name, item) for name, item in found if type(name) is str and name[:2] != "__"]


def _members(module: Any) -> Any:
    return _of(ModuleType, "__dict__")["__dict__"].__get__(module)


def _is_own(module: Any) -> bool:
    """Tell a module such as the person's `config.py` from a library."""
    members = _members(module) if issubclass(type(module), ModuleType) else {}
    if type(path := members.get("__file__")) is not str or members.get("__name__") in _MACHINERY:
        return False
    return "-packages" not in path and not path.startswith(_STANDARD_LIBRARY)


def _own_module(module: Any) -> Fields:
    return _public(_members(module)) if _is_own(module) else []


def _own_class(cls: type) -> Fields:
    package = _package(cls)
    is_own = package == "__main__" or (package in sys.modules and _is_own(sys.modules[package]))
    return _public(_of(cls, "__dict__")) if is_own else []


def _attributes(layout: dict[str, Any], value: Any) -> Fields:
    fields: Fields = []
    for name, member in layout.items():
        with suppress(AttributeError, TypeError):
            if name == "_fields":
                fields += zip(member, tuple.__iter__(value), strict=False)
            elif name == "__dict__":
                fields += islice(dict.items(member.__get__(value)), MAX_ITEMS)
            else:
                fields.append((name, member.__get__(value)))
    # A settings class may keep its values as class attributes.
    return [*fields, (None, type(value))] if _package(type(value)) == "__main__" else fields


def _layout(cls: type) -> dict[str, Any]:
    """Return the built-in descriptors through which a class's instances store their fields."""
    layout = {}
    for base in _of(cls, "__mro__")[-2::-1]:
        members = _of(base, "__dict__")
        if "__class__" in members:
            return {}  # A proxy written in C forwards even `__dict__`.
        storage = type(members.get("__dict__"))
        if storage is GetSetDescriptorType or storage is MemberDescriptorType:
            layout["__dict__"] = members["__dict__"]
        if type(members.get("_fields")) is tuple:
            layout["_fields"] = members["_fields"]
        if "__slots__" in members:
            layout |= {n: m for n, m in members.items() if type(m) is MemberDescriptorType}
    return layout
