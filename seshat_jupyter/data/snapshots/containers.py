"""Saving built-in containers. Subclasses are read and written through the built-in's methods."""

import array
import zlib
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, ClassVar

from seshat_jupyter.data.snapshots.identity import branches, instance_dict, same_items
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Past, Sealed, State
from seshat_jupyter.data.static import class_member, is_a

_RUN = 65_536


def extras(target: Any) -> list[Any]:
    """Return the attributes of a subclass's instance, as one more child."""
    stored = instance_dict(target)
    return [] if stored is None else [stored]


class _Items:
    """A container's stored items, readable many times without a copy."""

    def __init__(self, base: Any, target: Any) -> None:
        self.base, self.target = base, target

    def __len__(self) -> int:
        return int(self.base.__len__(self.target)) * (2 if self.base is dict else 1)

    def __iter__(self) -> Iterator[Any]:
        if self.base is dict:
            return chain(dict.keys(self.target), dict.values(self.target))
        return self.base.__iter__(self.target)  # type: ignore[no-any-return]

    def __contains__(self, item: object) -> bool:
        return any(item is stored for stored in self)


def _addresses(items: Iterable[Any]) -> list[int]:
    addresses = map(id, items)
    return list(map(hash, iter(lambda: tuple(islice(addresses, _RUN)), ())))


class _Container(State):
    base: ClassVar[Any]
    saved: Any

    @classmethod
    def cost(cls, target: Any) -> int:
        return int(cls.base.__sizeof__(target))

    @classmethod
    def glance(cls, target: Any) -> State:
        items = _Items(cls.base, target)
        children = branches(items)
        return Sealed(target, TOO_LARGE, children, lambda _: _addresses(items))

    def _find_children(self, items: Collection[Any]) -> None:
        self.children = branches(items)

    def _past_items(self, items: Iterable[Any], past: Past) -> Iterable[Any]:
        return map(past, items) if self.children else items

    def copies(self) -> list[Any]:
        return [self.saved]


class ListState(_Container):
    base: ClassVar[Any] = list

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = list.copy(target)
        self._find_children(self.saved)

    def unchanged(self) -> bool:
        live = self.target if type(self.target) is list else _Items(self.base, self.target)
        return same_items(self.saved, live)

    def restore(self) -> None:
        list.__setitem__(self.target, slice(None), self.saved)

    def old(self, past: Past) -> Any:
        return list(self._past_items(self.saved, past))


class DequeState(ListState):
    base = deque

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = list(deque.__iter__(target))
        self._find_children(self.saved)

    def restore(self) -> None:
        deque.clear(self.target)
        deque.extend(self.target, self.saved)

    def old(self, past: Past) -> Any:
        return deque(super().old(past))


class SetState(_Container):
    base = set

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = set(target)  # This reuses the stored hashes, also of a subclass.
        self._find_children(self.saved)

    def unchanged(self) -> bool:
        live = _Items(set, self.target)
        if len(live) != len(self.saved):
            return False
        return same_items(self.saved, live) or set(map(id, live)).issuperset(map(id, self.saved))

    def restore(self) -> None:
        set.clear(self.target)
        set.update(self.target, self.saved)

    def old(self, past: Past) -> Any:
        return set(self.saved)


def copy_dict(target: Any) -> dict[Any, Any]:
    if type(target) is dict or class_member(type(target), "__iter__") is dict.__iter__:
        return dict.copy(target)  # This reuses the stored hashes.
    return dict((OrderedDict if is_a(target, OrderedDict) else dict).items(target))


def same_dict(saved: dict[Any, Any], live: Any) -> bool:
    base: Any = OrderedDict if is_a(live, OrderedDict) else dict
    return same_items(saved, base.keys(live)) and same_items(saved.values(), base.values(live))


def restore_dict(target: Any, saved: dict[Any, Any]) -> None:
    if is_a(target, OrderedDict):
        OrderedDict.clear(target)
        for key, value in saved.items():
            OrderedDict.__setitem__(target, key, value)
    else:
        dict.clear(target)
        dict.update(target, saved)


class DictState(_Container):
    base = dict

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = copy_dict(target)
        self._find_children(self.saved.values())
        self.children = [*self.children, *branches(self.saved)]
        if is_a(target, defaultdict):
            self.leads = [*self.leads, vars(defaultdict)["default_factory"].__get__(target)]

    def unchanged(self) -> bool:
        return same_dict(self.saved, self.target)

    def restore(self) -> None:
        restore_dict(self.target, self.saved)

    def old(self, past: Past) -> Any:
        old = self.saved.copy()
        for key, value in self.saved.items() if self.children else ():
            if (earlier := past(value)) is not value:
                old[key] = earlier
        return old


class TupleState(_Container):
    """A tuple cannot change, but what it holds can."""

    base: ClassVar[Any] = tuple

    def __init__(self, target: Any) -> None:
        self.target = target
        self._find_children(target if type(target) is self.base else _Items(self.base, target))

    @classmethod
    def cost(cls, target: Any) -> int:
        return 0

    @classmethod
    def glance(cls, target: Any) -> State:
        return cls(target)

    def old(self, past: Past) -> Any:
        return tuple(map(past, self.base.__iter__(self.target)))

    def copies(self) -> list[Any]:
        return []


class FrozenSetState(TupleState):
    base = frozenset

    def old(self, past: Past) -> Any:
        return self.target


class BytesState(State):
    """A `bytearray` or an `array.array`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = memoryview(target).tobytes()

    @classmethod
    def cost(cls, target: Any) -> int:
        return memoryview(target).nbytes

    @classmethod
    def glance(cls, target: Any) -> State:
        return Sealed(target, TOO_LARGE, probe=lambda live: [zlib.crc32(live)])

    def unchanged(self) -> bool:
        return memoryview(self.target).tobytes() == self.saved

    def restore(self) -> None:
        if self.cost(self.target) == len(self.saved):
            memoryview(self.target).cast("B")[:] = self.saved
        else:
            base: Any = bytearray if is_a(self.target, bytearray) else array.array
            base.__setitem__(self.target, slice(None), self.old(lambda value: value))

    def old(self, past: Past) -> Any:
        if is_a(self.target, bytearray):
            return bytearray(self.saved)
        return array.array(self.target.typecode, self.saved)

    def copies(self) -> list[Any]:
        return [self.saved]
