"""Saving instances, classes, functions and closures."""

import gc
from contextlib import suppress
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any, ClassVar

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
from seshat_jupyter.data.snapshots.state import Past, State
from seshat_jupyter.data.static import class_field, class_members, is_a


@per_class
def _has_slots(cls: type) -> bool:
    return any("__slots__" in members for members in class_members(cls))


def _slots(cls: type) -> list[Any]:
    if not _has_slots(cls):
        return []
    declared = (members for members in class_members(cls) if "__slots__" in members)
    return [m for members in declared for m in members.values() if type(m) is MemberDescriptorType]


def _read_slot(slot: Any, target: Any) -> Any:
    try:
        return slot.__get__(target)
    except AttributeError:
        return ABSENT


class InstanceState(State):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.home = instance_dict(target)
        self.saved = {} if self.home is None else copy_dict(self.home)
        self.slots = _slots(type(target))
        self.values = [_read_slot(slot, target) for slot in self.slots]
        self.children = branches([*self.saved.values(), *self.values])
        self.leads = [type(target)]

    def unchanged(self) -> bool:
        live = instance_dict(self.target)
        if live is not None and not same_dict(self.saved, live):
            return False
        return same_items(self.values, [_read_slot(slot, self.target) for slot in self.slots])

    def restore(self) -> None:
        if self.home is not None:
            if instance_dict(self.target) is not self.home:
                set_instance_dict(self.target, self.home)
            restore_dict(self.home, self.saved)
        for slot, value in zip(self.slots, self.values, strict=True):
            if value is not ABSENT:
                slot.__set__(self.target, value)
            elif _read_slot(slot, self.target) is not ABSENT:
                slot.__delete__(self.target)

    def copies(self) -> list[Any]:
        return [self.saved, self.values]


class StorageState(InstanceState):
    """A library's object whose attributes are arrays, and caches that reading fills in."""

    caches: ClassVar[tuple[str, ...]] = ()

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.children = self.parts = branches(self._lasting(self.saved).values())

    def _lasting(self, stored: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in stored.items() if name not in self.caches}

    def unchanged(self) -> bool:
        return same_dict(self._lasting(self.saved), self._lasting(instance_dict(self.target) or {}))

    def old(self, past: Past) -> Any:
        cls: Any = type(self.target)
        old = cls.__new__(cls)
        vars(old).update({name: past(value) for name, value in self._lasting(self.saved).items()})
        return old


class SparseState(StorageState):
    caches = ("_has_sorted_indices", "_has_canonical_format")

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.parts = [*self.parts, *self.saved.get("coords", ())]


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
        inside = [target.__defaults__, target.__kwdefaults__, *(target.__closure__ or ())]
        self.children = [*self.children, *branches(inside)]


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
