"""The ways to give a native object its earlier value."""

import gc
from collections.abc import Callable, Iterable
from functools import partial
from types import CellType
from typing import Any

from seshat_jupyter.data.snapshots.identity import instance_dict
from seshat_jupyter.data.snapshots.instances import Attributes, read_slot, slots_of
from seshat_jupyter.data.snapshots.recipes import Recipe
from seshat_jupyter.data.static import is_a
from seshat_jupyter.system.attempts import attempt

Way = Callable[[Any, Recipe], None]


def _set_state(target: Any, recipe: Recipe) -> None:
    recipe.refill(target, initialise=False)


def _write_buffer(target: Any, recipe: Recipe) -> None:
    memoryview(target).cast("B")[:] = memoryview(recipe.build(target)).cast("B")


def _assign_items(target: Any, recipe: Recipe) -> None:
    if any(is_a(part, list, dict, set) for part in recipe.parts()):
        raise ValueError("A trial would write into storage that the real object shares.")
    target[:] = recipe.build(target)


def _initialise(target: Any, recipe: Recipe) -> None:
    recipe.refill(target, initialise=True)


def way(wanted: Recipe, present: Recipe) -> Way | None:
    """Find what turns a copy of the present object into the wanted one, in place."""

    def works(candidate: Way) -> bool:
        trial = present.build(None)
        candidate(trial, wanted)
        # A pickle may hold addresses. With both copies alive, those cannot agree by chance.
        copies = [Recipe(made).build(None) for made in (trial, wanted.build(None))]
        first, second = (Recipe(copy, copies_all=True).rest for copy in copies)
        return first.same(second)

    ways = (_set_state, _write_buffer, _assign_items, _initialise)
    return next((found for found in ways if attempt(partial(works, found), False)), None)


def trade_attributes(target: Any, made: Any) -> None:
    """Trade, and not copy, so that each handle still has one owner to free it."""
    old, new = Attributes(target), Attributes(made)
    new.write(target)
    old.write(made)


def replace_everywhere(pairs: list[tuple[Any, Any]], known: Iterable[Any]) -> None:
    """Put each new object wherever a dict, list, attribute or closure has the old one.

    That includes other checkpoints. The garbage collector does not see every dict, so the `known`
    holders are searched as well.
    """
    new = {id(old): item for old, item in pairs}
    for holder in (*known, *gc.get_referrers(*(old for old, _ in pairs))):
        if is_a(holder, list):
            for position, item in enumerate(list.copy(holder)):
                if id(item) in new:
                    list.__setitem__(holder, position, new[id(item)])
        elif type(holder) is CellType:
            holder.cell_contents = new.get(id(holder.cell_contents), holder.cell_contents)
        elif not is_a(holder, type):
            _replace_named(holder, new)


def _replace_named(holder: Any, new: dict[int, Any]) -> None:
    for stored in (holder if is_a(holder, dict) else {}, instance_dict(holder) or {}):
        for key, item in list(dict.items(stored)):
            if id(item) in new:
                dict.__setitem__(stored, key, new[id(item)])
    for slot in slots_of(type(holder)):
        if (key := id(read_slot(slot, holder))) in new:
            slot.__set__(holder, new[key])
