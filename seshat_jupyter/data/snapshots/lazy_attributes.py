"""Telling an attribute that reading filled in from one that was changed.

This decides only what is reported. Undo puts both kinds back.
"""

import re
from functools import partial
from typing import Any

from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.snapshots.arrays import is_array, plain, same_arrays
from seshat_jupyter.data.snapshots.change import ABSENT
from seshat_jupyter.data.snapshots.identity import has_native_part, same
from seshat_jupyter.data.snapshots.instances import Attributes, is_computed
from seshat_jupyter.data.static import class_member, class_name, package_of
from seshat_jupyter.system.attempts import attempt

_CACHE = re.compile(r"cache|memoi[sz]|(^|_)memo$", re.IGNORECASE)
_DEEPEST = 4


def is_cache(cls: type, name: object, value: object) -> bool:
    """Tell whether a library's class says that an attribute is there to be filled in."""
    if type(name) is not str:
        return False
    if (name[:1] == "_" or name.endswith("cache")) and _CACHE.search(name):
        return True
    # The garbage collector empties weak containers whenever it likes.
    is_weak = package_of(type(value)) in ("weakref", "weakrefset")
    return is_weak or is_computed(class_member(cls, name))


def same_value(first: Any, second: Any, depth: int = _DEEPEST) -> bool:
    """Compare plain values, arrays, and containers of those."""
    cls = type(first)
    if same(first, second):
        return True
    if cls is not type(second) or not depth:
        return False
    if cls is dict:
        first, second = [*first, *first.values()], [*second, *second.values()]
    if cls is dict or cls is list or cls is tuple:
        pairs = zip(first, second, strict=True)
        return len(first) == len(second) and all(same_value(a, b, depth - 1) for a, b in pairs)
    if is_array(first):
        return same_arrays(plain(first), plain(second))
    is_number = package_of(cls) == "numpy" and kind_of(first) == "scalar"
    return is_number and first.tobytes() == second.tobytes()


def was_filled_in(before: Attributes, target: Any, name: str, old: Any, new: Any) -> bool:
    """Judge one attribute of a library's object, which was `old` in `before` and is now `new`."""
    cls = before.cls
    if is_cache(cls, name, new) or "Cached" in class_name(cls) or same_value(old, new):
        return True
    if old is not ABSENT and old is not None:
        return False
    was, now = before.by_name(), Attributes(target).by_name()
    private = (key for key in map(str, now) if key[:1] == "_" and was.get(key) is None)
    members = {key: class_member(cls, key.lstrip("_")) for key in private if now[key] is not None}
    getters = {key: member for key, member in members.items() if isinstance(member, property)}
    is_lazy = bool(getters) and attempt(lambda: _reading_gives(before, getters, name, new), False)
    if is_lazy:
        return True
    if name in getters or (name[:1] != "_" and class_member(cls, "fit") is not None):
        return False
    # An object that works its results out on demand may leave them in a new public attribute.
    is_lazy = any(key[:1] == "_" and _CACHE.search(key) for key in map(str, was))
    return name[:1] == "_" or (old is ABSENT and is_lazy)


def _reading_gives(before: Attributes, getters: dict[str, property], name: str, new: Any) -> bool:
    """Read the properties of a stand-in for the old object, and see what that leaves behind."""
    if has_native_part(before.cls) or class_member(before.cls, "__del__") is not None:
        return name in getters and getters[name].fset is None
    stand_in: Any = object.__new__(before.cls)
    before.write(stand_in)
    for getter in getters.values():
        attempt(partial(getter.__get__, stand_in), None)
    filled = Attributes(stand_in).by_name().get(name)
    is_comparable = is_array(new) or package_of(type(new)) in ("builtins", "numpy")
    return same_value(filled, new) if is_comparable else type(filled) is type(new)
