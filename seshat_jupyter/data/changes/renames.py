"""Recognising a column under another label."""

from collections.abc import Callable, Sequence
from itertools import product

from seshat_jupyter.data.changes.hashes import found_in, some
from seshat_jupyter.data.changes.pairs import Pair
from seshat_jupyter.system.attempts import attempt

_MAX_TRIALS = 200


def possible_renames(
    removed: Sequence[int], added: Sequence[int], pair_of: Callable[[int, int], Pair]
) -> list[tuple[int, int]]:
    """Pair new columns with old ones whose values they seem to hold. The rows then decide."""
    trials = [(i, i) for i in sorted(set(removed) & set(added))]
    trials += zip(removed, added, strict=False)
    trials += product(removed, added) if len(removed) * len(added) <= _MAX_TRIALS else ()
    found: dict[int, int] = {}
    taken = set()
    for test in (_is_untouched, _holds_old_values):
        for i, j in dict.fromkeys(trials):
            if i not in found and j not in taken and attempt(lambda: test(pair_of(i, j)), False):  # noqa: B023
                found[i] = j
                taken.add(j)
    return sorted(found.items())


def _is_untouched(pair: Pair) -> bool:
    is_level = len(pair.old.native) == len(pair.new.native) > 0
    return pair.alike and is_level and not pair.in_place.total


def _holds_old_values(pair: Pair) -> bool:
    if not (pair.alike and len(pair.new.native)):
        return False
    probe = Pair(pair.old, pair.new.at(some(len(pair.new.native), 200)))
    return bool(found_in(*probe.keys).all())
