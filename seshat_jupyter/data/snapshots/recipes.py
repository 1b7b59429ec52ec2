"""Asking an object how it would be pickled, which is how a library says what its value is."""

import copyreg
import gc
import io
import pickle
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

from seshat_jupyter.data.snapshots.arrays import is_array, owner
from seshat_jupyter.data.snapshots.change import ABSENT
from seshat_jupyter.data.snapshots.identity import branches, is_own_class, same_items
from seshat_jupyter.data.snapshots.instances import Attributes
from seshat_jupyter.data.static import class_member, is_a

_PLAIN = frozenset(map(id, (str, int, float, bool, bytes, type(None))))
_ITSELF = -1


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, root: object, held: Container[int]) -> None:
        super().__init__(file, 4)
        self.root, self.held = root, held
        self.kept: list[Any] = []
        self.arrays: list[Any] = []

    def persistent_id(self, item: Any) -> int | None:
        cls = type(item)
        if id(cls) in _PLAIN:
            return None
        if item is self.root:
            return _ITSELF
        is_code = issubclass(cls, (type, FunctionType, ModuleType))
        if is_code or id(item) in self.held or is_own_class(cls):
            self.kept.append(item)
            return len(self.kept) - 1
        if is_array(item):
            self.arrays.append(weakref.ref(owner(item)))
        return None


class Pickled:
    """A value that belongs to `root`. Code, the person's objects and `held` are not copied."""

    def __init__(self, value: object, root: object, held: Iterable[Any] = ()) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file, root, set(map(id, held)))
        pickler.dump(value)
        self.data, self.kept = file.getvalue(), pickler.kept
        self.arrays = pickler.arrays

    def same(self, other: "Pickled") -> bool:
        return self.data == other.data and same_items(self.kept, other.kept)

    def load(self, root: object) -> Any:
        kept = [*self.kept, root]

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, position: int) -> Any:
                return kept[position]

        return Unpickler(io.BytesIO(self.data)).load()


class Recipe:
    """One level of an object's pickle. What the object holds by identity stays by identity.

    Attributes:
        shown: The attributes that go into the pickle as they are.
        rest: All else that does.
    """

    def __init__(self, target: Any, copies_all: bool = False) -> None:
        attributes = Attributes(target).by_name()  # First, as this can give it an empty dict.
        reducer: Callable[[Any], Any] | None = copyreg.dispatch_table.get(type(target))
        cls: Any = type(target)
        reduced = reducer(target) if reducer else cls.__reduce_ex__(target, 4)
        if isinstance(reduced, str):  # A library's one and only instance, found by this name.
            reduced = None, (reduced,)
        make, arguments, state, items, pairs, setter = (*reduced, None, None, None, None)[:6]
        self.shown: dict[str, Any] = {}
        if type(state) is dict:
            self.shown = {n: v for n, v in state.items() if attributes.get(n, ABSENT) is v}
            state = {name: item for name, item in state.items() if name not in self.shown}
        held = branches([*attributes.values(), *gc.get_referents(target)])
        if class_member(type(target), "__next__") is not None:
            # An iterator's place is in the iterators that it draws from.
            held = [item for item in held if not is_a(item, tuple, Iterator)]
        steps = make, arguments, state, list(items or ()), list(pairs or ()), setter
        self.rest = Pickled(steps, target, () if copies_all else held)

    def parts(self) -> list[Any]:
        kept = (item for item in self.rest.kept if not is_a(item, type, ModuleType))
        # An array that has outlived the pickling is in use, perhaps by a variable too.
        lasting = (reference() for reference in self.rest.arrays)
        return branches([*self.shown.values(), *kept, *lasting])

    def build(self, root: object) -> Any:
        """Make a new object. Where the old one referred to itself, this one refers to `root`."""
        make, arguments, *contents = self.rest.load(root)
        made = make(*arguments)
        self._fill(made, *contents)
        return made

    def refill(self, target: Any, initialise: bool) -> None:
        _, arguments, *contents = self.rest.load(target)
        if initialise:
            type(target).__init__(target, *arguments)
        self._fill(target, *contents)

    def _fill(self, made: Any, state: Any, items: list[Any], pairs: list[Any], setter: Any) -> None:
        state = self.shown | state if type(state) is dict else state
        setter = setter or class_member(type(made), "__setstate__") or _set_attributes
        if state is not None:
            setter(made, state)
        for item in items:
            made.append(item)
        for key, item in pairs:
            made[key] = item

    @cached_property
    def settled(self) -> Pickled:
        """The whole pickle of a copy. Loading may put things in another order, but only once."""
        return Recipe(self.build(None), copies_all=True).rest


def _set_attributes(made: Any, state: Any) -> None:
    stored, slots = state if type(state) is tuple else (state, None)
    if stored:
        vars(made).update(stored)
    for name, item in (slots or {}).items():
        setattr(made, name, item)
