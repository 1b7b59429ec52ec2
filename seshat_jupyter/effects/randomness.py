"""Notices a step that draws random numbers which no seed decides."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from seshat_jupyter.effects.audit import is_library
from seshat_jupyter.effects.doors import Call, Guard, Table
from seshat_jupyter.effects.watch import Watch


@contextlib.contextmanager
def shared_generators(watch: Watch, sources: Sequence[str]) -> Iterator[None]:
    """`sources` is all the code that has run, since `random` does not tell if it has a seed."""
    before, modules = (_state_of_random(), _state_of_numpy()), len(sys.modules)
    try:
        yield
    finally:
        # Importing some libraries draws from it too.
        users = sources if len(sys.modules) == modules else sources[-1:]
        if _state_of_random() != before[0] and before[0] and any(map(_MODULE.search, users)):
            seeding = re.compile(r"(?<!np\.random\.)(?<!numpy\.random\.)seed\w*\(\s*[^)\s]")
            watch.unseeded |= not any(map(seeding.search, sources))
        if (now := _state_of_numpy()) and now != before[1]:
            shared = sys.modules["numpy.random"].get_bit_generator()
            drew = before[1] is not None or now[1] != _UNUSED
            watch.unseeded |= drew and getattr(shared, "seed_seq", None) is not None


# Where a Mersenne Twister stands until its first draw.
_UNUSED = 623
_MODULE = re.compile(r"(?<![.\w])random\b")


def _state_of_random() -> object:
    return module.getstate() if (module := sys.modules.get("random")) else None


def _state_of_numpy() -> tuple[bytes, int] | None:
    if not hasattr(module := sys.modules.get("numpy.random"), "get_bit_generator"):
        return None
    state = module.get_state(legacy=False)["state"]  # type: ignore[union-attr]
    return (state["key"].tobytes(), state["pos"]) if "key" in state else None


def _takes_seed(position: int) -> Guard:
    def guard(call: Call) -> Any:
        if call.argument(position, "seed") is None and not is_library(
            call.caller.f_code.co_filename
        ):
            call.watch.unseeded = True
        return call.run()

    return guard


_BY_NAME_ONLY = 99

DOORS: Table = {
    "numpy.random": [("default_rng", _takes_seed(0))],
    "polars": [
        ("DataFrame.sample", _takes_seed(_BY_NAME_ONLY)),
        ("Series.sample shuffle", _takes_seed(_BY_NAME_ONLY)),
    ],
}
