"""Saving any library's object: by its attributes, or by its pickle where those are not all."""

import gc
import hashlib
from collections.abc import Collection, Iterator, MappingView
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from seshat_jupyter.data.snapshots import opaque, rewriting
from seshat_jupyter.data.snapshots.arrays import is_array
from seshat_jupyter.data.snapshots.identity import (
    ancestry,
    branches,
    has_native_part,
    instance_dict,
    is_own_class,
    per_class,
)
from seshat_jupyter.data.snapshots.instances import Attributes, InstanceState, container_state
from seshat_jupyter.data.snapshots.lazy_attributes import is_cache, same_value, was_filled_in
from seshat_jupyter.data.snapshots.recipes import Recipe
from seshat_jupyter.data.snapshots.state import Past, Sealed, State
from seshat_jupyter.data.static import class_field, class_member, is_a, package_of
from seshat_jupyter.system.attempts import attempt

_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")
_MOST_SEARCHED = 50
_TRANSPARENT = (ModuleType, MappingProxyType, memoryview, MappingView, Iterator)
# These count the queries that they answer, and pickle the counts.
_COUNTING = {"sklearn.BinaryTree", "sklearn.BinaryTree32", "sklearn.BinaryTree64"}


class LibraryState(InstanceState):
    """A library's object, which may fill in caches when it is read."""

    whole = True

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.caches = _cache_ids(self.attributes)

    @classmethod
    def glance(cls, target: Any) -> State:
        state = InstanceState.glance(target)
        state.caches = _cache_ids(Attributes(target))
        return state

    def is_cached(self, name: str, old: Any, new: Any) -> bool:
        return was_filled_in(self.attributes, self.target, name, old, new)


def _cache_ids(attributes: Attributes) -> set[int]:
    named = attributes.by_name()
    inner = set(map(id, branches(named.values())))
    found = [(id(v), is_cache(attributes.cls, n, v)) for n, v in named.items() if id(v) in inner]
    return {key for key, cached in found if cached} - {key for key, cached in found if not cached}


class PlanState(LibraryState):
    """A lazy table. An edit gives it a new plan, and the plan leads to an engine, not to data."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.children = ()

    @classmethod
    def glance(cls, target: Any) -> State:
        return cls(target)


class StorageState(LibraryState):
    """An object whose attributes are arrays, and which the data diff compares with its old self."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.parts = [*self.children, *self.attributes.stored.get("coords", ())]

    def old(self, past: Past) -> Any:
        cls: Any = type(self.target)
        old = cls.__new__(cls)
        stored = self.attributes.stored.items()
        vars(old).update({n: past(item) for n, item in stored if id(item) not in self.caches})
        if is_a(old, dict):
            dict.update(old, self.items.old(past))
        return old


class DescribedState(LibraryState):
    """An object that says how to pickle it. What it leaves out is no part of its value."""

    def __init__(self, target: Any, recipe: Recipe | None = None) -> None:
        self.recipe = recipe or Recipe(target)
        super().__init__(target)
        self.caches = {*self.caches, *map(id, _left_out(self.children, self.recipe))}

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        self._now = now = Recipe(self.target)
        return not self.recipe.rest.same(now.rest) or super().differs(changed, assigned)

    def is_cached(self, name: str, old: Any, new: Any) -> bool:
        is_shown = name in self.recipe.shown or name in self._now.shown
        # Whether a public attribute is pickled or not, the person can see it.
        return (not is_shown and name[:1] == "_") or super().is_cached(name, old, new)

    def copies(self) -> list[Any]:
        return [*super().copies(), self.recipe.rest.data]


def _left_out(children: Collection[Any], recipe: Recipe) -> list[Any]:
    pickled = set(map(id, recipe.parts()))
    return [child for child in children if id(child) not in pickled]


class NativeState(DescribedState):
    """An object with state outside Python, which only its pickle shows."""

    def __init__(self, target: Any, recipe: Recipe | None = None) -> None:
        super().__init__(target, recipe)
        self.children = self.recipe.parts()
        self.caches = _cache_ids(self.attributes)
        if class_member(type(target), "__next__") is not None:
            self.children, self.leads = (), [*self.leads, *self.children]
        else:  # It may pickle a copy of an array that it shares with a variable.
            self.leads = [*self.leads, *filter(is_array, gc.get_referents(target))]
        self.watching = False
        self.holders: list[Any] = []
        self._is_stuck = False
        # Should a copy take its place, no other object may get the id that this state goes by.
        self._originals: tuple[Any, ...] = (target,)

    def again(self) -> State:
        state = NativeState(self.target)
        state.holders, state._originals = self.holders, (self._originals[0], self.target)
        return state

    @staticmethod
    def fingerprint(target: Any) -> list[Any]:
        return [hashlib.sha1(Recipe(target).rest.data, usedforsecurity=False).digest()]

    def _same_inside(self, now: Recipe) -> bool:
        if self.recipe.rest.same(now.rest):
            return True
        # Undoing a later turn may have loaded this very value from its pickle.
        return self.watching and attempt(lambda: self.recipe.settled.same(now.settled), False)

    def unchanged(self) -> bool:
        now = Recipe(self.target)
        return self._same_inside(now) and not any(
            name in now.shown or name in self.recipe.shown for name, *_ in self.edits()
        )

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        if not changed:
            return False
        self._now = Recipe(self.target)
        if self._same_inside(self._now):
            return InstanceState.differs(self, changed, assigned)
        if ancestry(type(self.target)).isdisjoint(_COUNTING):
            return True
        sides = (recipe.rest.load(None)[2] for recipe in (self.recipe, self._now))
        return any(
            not same_value(old, new)
            for old, new in zip(*sides, strict=True)
            if package_of(type(old)) == "numpy"
        )

    def restorable(self) -> bool:
        return attempt(lambda: self.recipe.settled, None) is not None

    def _way(self, now: Recipe) -> rewriting.Way | None:
        """A "no" stands. Stray bytes in a pickle could turn it, and nothing would be restored."""
        way = None if self._is_stuck else rewriting.way(self.recipe, now)
        self._is_stuck = way is None
        return way

    def needs_replacing(self) -> bool:
        """Tell whether no way is left but to put a copy wherever the object is held."""
        if not has_native_part(type(self.target)):
            return False
        now = Recipe(self.target)
        return not self.recipe.rest.same(now.rest) and not self._way(now)

    def restore(self) -> None:
        target, now = self.target, Recipe(self.target)
        if not self.recipe.rest.same(now.rest):
            if not has_native_part(type(target)):
                rewriting.trade_attributes(target, self.recipe.build(target))
            elif way := self._way(now):
                way(target, self.recipe)
        if (stored := instance_dict(target)) is not None:
            for name in now.shown.keys() - self.recipe.shown.keys():
                stored.pop(name, None)
            stored.update(
                {n: v for n, v in self.recipe.shown.items() if n in self.attributes.stored}
            )


@per_class
def _describes_itself(cls: type) -> bool:
    """The person's own hooks are never run, and a container's items are saved as they are."""
    homes = [
        base
        for base in class_field(cls, "__mro__")[:-1]
        if any(name in class_field(base, "__dict__") for name in _PICKLING)
    ]
    is_plain = container_state(cls) or issubclass(cls, BaseException)
    return bool(homes) and not is_plain and not any(map(is_own_class, homes))


def _is_handle(value: Any) -> bool:
    cls = type(value)
    if not has_native_part(cls) or container_state(cls) or callable(value):
        return False
    is_seen = package_of(cls) in ("weakref", "numpy", "pandas") or is_a(value, *_TRANSPARENT)
    return not is_seen and not opaque.is_live(value)


def _hides_state(target: Any, recipe: Recipe) -> bool:
    """Look for native memory among the attributes that the pickle stands in for."""
    if class_member(type(target), "__del__") is not None:
        return True
    attributes = Attributes(target)
    cached = _cache_ids(attributes)
    found = _left_out(branches(attributes.by_name().values()), recipe)
    found = [item for item in found if id(item) not in cached]
    for item in found:
        if _is_handle(item):
            return True
        is_wrapper = not has_native_part(type(item)) and not _describes_itself(type(item))
        if is_wrapper and len(found) < _MOST_SEARCHED and not is_a(item, type, FunctionType):
            found += branches(Attributes(item).by_name().values())
    return False


def library_state(target: Any) -> State:
    cls = type(target)
    is_native = has_native_part(cls) and not container_state(cls)
    recipe = None
    if is_native or _describes_itself(cls):
        recipe = attempt(lambda: Recipe(target), None)
    if recipe is not None:
        is_hidden = is_native or _hides_state(target, recipe)
        return (NativeState if is_hidden else DescribedState)(target, recipe)
    if opaque.holds_live(target):
        return opaque.live_holder(target)
    if is_native:
        return opaque.seal(target)
    state = LibraryState(target)
    if class_member(cls, "__del__") is not None and any(map(_is_handle, state.children)):
        # An earlier attribute may point to memory that has been freed since.
        return Sealed(target, opaque.describe(cls))
    return state
