"""Saving instances, classes, functions and closures."""

import array
import gc
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from seshat_jupyter.data.snapshots import containers
from seshat_jupyter.data.snapshots.change import ABSENT
from seshat_jupyter.data.snapshots.containers import copy_dict, restore_dict, same_dict
from seshat_jupyter.data.snapshots.identity import (
    branches,
    instance_dict,
    is_own_class,
    is_own_module,
    per_class,
    same,
    same_items,
    set_instance_dict,
)
from seshat_jupyter.data.snapshots.state import Past, Sealed, State
from seshat_jupyter.data.static import class_field, class_member, class_members, is_a

_FUNCTION_FIELDS = ("__defaults__", "__kwdefaults__", "__code__")
_CONTAINERS: dict[type, type[State]] = {
    dict: containers.DictState,
    list: containers.ListState,
    tuple: containers.TupleState,
    set: containers.SetState,
    frozenset: containers.FrozenSetState,
    deque: containers.DequeState,
    bytearray: containers.BytesState,
    array.array: containers.BytesState,
}


@per_class
def container_state(cls: type) -> type[State] | None:
    return next((state for base, state in _CONTAINERS.items() if issubclass(cls, base)), None)


@per_class
def _has_slots(cls: type) -> bool:
    return any("__slots__" in members for members in class_members(cls))


def slots_of(cls: type) -> list[Any]:
    if not _has_slots(cls):
        return []
    declared = (members for members in class_members(cls) if "__slots__" in members)
    return [m for members in declared for m in members.values() if type(m) is MemberDescriptorType]


def read_slot(slot: Any, target: Any) -> Any:
    try:
        return slot.__get__(target)
    except AttributeError:
        return ABSENT


def write_slot(slot: Any, target: Any, value: Any) -> None:
    if value is not ABSENT:
        slot.__set__(target, value)
    elif read_slot(slot, target) is not ABSENT:
        slot.__delete__(target)


def is_computed(member: object) -> bool:
    """Tell whether a class's member is a `cached_property`, or a library's own version of it."""
    cls = type(member)
    if is_a(member, FunctionType, classmethod, staticmethod) or callable(member):
        return False
    return class_member(cls, "__get__") is not None and class_member(cls, "__set__") is None


class Attributes:
    """What an instance has in its `__dict__` and its slots, at one moment."""

    def __init__(self, target: Any) -> None:
        self.cls = type(target)
        self.home = instance_dict(target)
        self.stored = {} if self.home is None else copy_dict(self.home)
        self.slots = slots_of(self.cls)
        self.values = [read_slot(slot, target) for slot in self.slots]

    def by_name(self) -> dict[str, Any]:
        filled = zip(self.slots, self.values, strict=True)
        return self.stored | {slot.__name__: item for slot, item in filled if item is not ABSENT}

    def are_in(self, target: Any) -> bool:
        live = instance_dict(target)
        if type(target) is not self.cls or not (live is None or same_dict(self.stored, live)):
            return False
        return same_items(self.values, [read_slot(slot, target) for slot in self.slots])

    def write(self, target: Any) -> None:
        if type(target) is not self.cls:
            vars(object)["__class__"].__set__(target, self.cls)
        if (live := instance_dict(target)) is not None:
            restore_dict(live, self.stored)
        for slot, value in zip(self.slots, self.values, strict=True):
            write_slot(slot, target, value)


class InstanceState(State):
    """An object that is wholly in its attributes, and in its items if it is a container."""

    def __init__(self, target: Any, items: State | None = None) -> None:
        self.target = target
        self.attributes = saved = Attributes(target)
        container = container_state(type(target))
        self.items = items or (container(target) if container else State(target))
        self.children = [*branches([*saved.stored.values(), *saved.values]), *self.items.children]
        self.leads = [type(target), *self.items.leads]

    @classmethod
    def cost(cls, target: Any) -> int:
        container = container_state(type(target))
        return container.cost(target) if container else 0

    @classmethod
    def glance(cls, target: Any) -> State:
        container = container_state(type(target))
        if container is None or not isinstance(items := container.glance(target), Sealed):
            return InstanceState(target)
        items.children = InstanceState(target, items).children
        return items

    def unchanged(self) -> bool:
        return self.attributes.are_in(self.target) and self.items.unchanged()

    def edits(self) -> Iterator[tuple[str, Any, Any]]:
        """Give the name, old value and new value of each attribute that is another object."""
        before, now = self.attributes.by_name(), Attributes(self.target).by_name()
        for name in before | now:
            if not same(old := before.get(name, ABSENT), new := now.get(name, ABSENT)):
                yield str(name), old, new

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        if not changed:
            return False
        if type(self.target) is not self.attributes.cls or not self.items.unchanged():
            return True
        edits = self.edits()
        return any(name in assigned or not self.is_cached(name, *sides) for name, *sides in edits)

    def is_cached(self, name: str, old: Any, new: Any) -> bool:
        return old is ABSENT and is_computed(class_member(type(self.target), name))

    def restore(self) -> None:
        home = self.attributes.home
        if home is not None and instance_dict(self.target) is not home:
            set_instance_dict(self.target, home)
        self.attributes.write(self.target)
        self.items.restore()

    def old(self, past: Past) -> Any:
        return self.items.old(past)

    def copies(self) -> list[Any]:
        return [self.attributes.stored, self.attributes.values, *self.items.copies()]


def _class_attributes(cls: type) -> dict[str, Any]:
    # Python adds these by itself when an instance is copied or inspected.
    added = ("__slotnames__", "__annotations__", "__annotations_cache__", "__annotate_func__")
    return {name: item for name, item in class_field(cls, "__dict__").items() if name not in added}


class ClassState(State):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = _class_attributes(target)
        self.children = branches(
            [
                item
                for name, item in self.saved.items()
                if not name.startswith("__") or is_a(item, FunctionType, classmethod, staticmethod)
            ]
        )
        self.leads = [*class_field(target, "__bases__"), type(target)]

    def _differences(self) -> list[str]:
        live = _class_attributes(self.target)
        names = live.keys() | self.saved.keys()
        return [n for n in names if not same(live.get(n, ABSENT), self.saved.get(n, ABSENT))]

    def unchanged(self) -> bool:
        return not self._differences()

    def restore(self) -> None:
        for name in self._differences():
            if name in self.saved:
                type.__setattr__(self.target, name, self.saved[name])
            else:
                type.__delattr__(self.target, name)

    def copies(self) -> list[Any]:
        return [self.saved]


def class_state(cls: type) -> State | None:
    return ClassState(cls) if is_own_class(cls) else None


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


class CellState(State):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.saved = _contents(target)
        self.children = branches([self.saved])

    def unchanged(self) -> bool:
        return same(self.saved, _contents(self.target))

    def restore(self) -> None:
        if self.saved is not ABSENT:
            self.target.cell_contents = self.saved
        else:
            with suppress(ValueError):
                del self.target.cell_contents

    def copies(self) -> list[Any]:
        return [self.saved]


class FunctionState(InstanceState):
    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.fields = [getattr(target, name) for name in _FUNCTION_FIELDS]
        self.children = [*self.children, *branches([*self.fields, *(target.__closure__ or ())])]

    def _same_fields(self) -> bool:
        return same_items(self.fields, [getattr(self.target, name) for name in _FUNCTION_FIELDS])

    def unchanged(self) -> bool:
        return super().unchanged() and self._same_fields()

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        return changed

    def restore(self) -> None:
        super().restore()
        for name, value in zip(_FUNCTION_FIELDS, self.fields, strict=True):
            setattr(self.target, name, value)


def function_state(function: Any) -> State:
    if is_own_module(function.__globals__.get("__name__")):
        return FunctionState(function)
    # A library's decorator may wrap one of the person's functions.
    inside = [*map(_contents, function.__closure__ or ()), *vars(function).values()]
    return Reference(function, [item for item in inside if is_a(item, FunctionType, MethodType)])


class Reference(State):
    """A bound method, a view of a dict or the like: a way to get at other objects."""

    def __init__(self, target: Any, leads: list[Any] | None = None) -> None:
        self.target = target
        self.leads = branches(gc.get_referents(target) if leads is None else leads)
