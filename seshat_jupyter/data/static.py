"""Reading the person's objects without running their code, and surviving it where we must.

Even `isinstance(value, ...)` runs a proxy's `__class__`, so everything here starts from `type`.
"""

from collections.abc import Mapping
from itertools import islice
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from seshat_jupyter.core.text import shorten
from seshat_jupyter.system.attempts import attempt

_MAX_ATTRIBUTES = 10_000


def is_a(value: object, *classes: type) -> bool:
    return issubclass(type(value), classes)


def class_field(cls: type, field: str) -> Any:
    """Read `__name__`, `__mro__` and the like, past any metaclass."""
    return type.__dict__[field].__get__(cls)


def class_name(cls: type) -> str:
    return shorten(class_field(cls, "__name__"), 60)


def package_of(cls: type) -> str:
    module = attempt(lambda: class_field(cls, "__module__"), "")
    return module.partition(".")[0].lstrip("_") if type(module) is str else ""


def class_members(cls: type) -> list[Mapping[str, Any]]:
    """Return what a class and each of its bases but `object` define, nearest first."""
    return [class_field(base, "__dict__") for base in class_field(cls, "__mro__")[:-1]]


def class_member(cls: type, name: str) -> Any:
    return next((members[name] for members in class_members(cls) if name in members), None)


def is_proxy(value: object) -> bool:
    """Tell whether a value may stand for another one, which any use would load."""
    cls = type(value)
    return (
        class_member(cls, "__getattr__") is not None
        or class_member(cls, "__class__") is not None
        or type(class_member(cls, "__getattribute__")) is FunctionType
    )


def instance_attributes(value: object) -> dict[str, Any]:
    """Return what an instance stores in its `__dict__` and slots. No property runs."""
    cls = type(value)
    found: dict[str, Any] = {}
    if class_member(cls, "__class__") is not None:
        return found  # Proxies written in C forward even `__dict__`.
    storage = class_member(cls, "__dict__")
    if is_a(storage, GetSetDescriptorType, MemberDescriptorType):
        stored = attempt(lambda: storage.__get__(value), None)
        if is_a(stored, dict):
            items = islice(dict.items(stored), _MAX_ATTRIBUTES)  # type: ignore[arg-type]
            found = {name: item for name, item in items if type(name) is str}
    for members in class_members(cls):
        for name, member in members.items() if "__slots__" in members else ():
            if type(member) is MemberDescriptorType:
                try:
                    found[name] = member.__get__(value)
                except (AttributeError, TypeError):
                    continue
    return found


def builtin_base(value: object) -> Any:
    """Return the built-in container or string class whose methods read `value` as stored."""
    from collections import deque

    bases = (dict, list, tuple, set, frozenset, deque, range, str, bytes, bytearray)
    return next((base for base in bases if is_a(value, base)), None)


def stored_length(value: object) -> int:
    return int(builtin_base(value).__len__(value))


def stored_items(value: Any, limit: int) -> list[Any]:
    """Return a container's first items, or a dict's first pairs."""
    from collections import OrderedDict

    base = builtin_base(value)
    if base is dict:
        ordered = is_a(value, OrderedDict)
        return list(islice(OrderedDict.items(value) if ordered else dict.items(value), limit))
    return list(islice(base.__iter__(value), limit))
