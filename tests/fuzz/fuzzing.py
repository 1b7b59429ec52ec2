"""Seeded and quick. For a long run: FUZZ_TIMES=100 FUZZ_SEED=7 pytest tests/fuzz --timeout 0"""

import copy
import os

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

_TIMES = int(os.environ.get("FUZZ_TIMES", 1))
_SEED = int(os.environ.get("FUZZ_SEED", 1))
_REMOVED = object()
_ODD = [None, True, 0, -1, 2, 10**30, 1.5, float("inf"), float("nan"), "", "x", "\ud83d", "\0"]
_ODD += [[], [None], ["x"], [[]], [{}], {}, {"x": None}, {"type": "x"}]


def fuzz(examples=100, **strategies):
    chosen = settings(
        max_examples=examples * _TIMES,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(_SEED)(chosen(given(**strategies)(test)))


def made_of(*pieces, most=12):
    """Text from the pieces that mean something to a parser, and now and then any character."""
    return st.lists(st.sampled_from(pieces) | st.characters(codec="utf-8"), max_size=most).map(
        "".join
    )


def spoil(data, value):
    """Replace or remove one part of a JSON value, at any depth, in place."""
    if places := list(_places(value)):
        holder, key = places[data.draw(st.integers(0, len(places) - 1), label="place")]
        odd = data.draw(st.sampled_from([*_ODD, _REMOVED]), label=f"{key!r} becomes")
        if odd is _REMOVED:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(odd)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
