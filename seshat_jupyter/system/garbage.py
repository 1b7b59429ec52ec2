"""Holding off Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For making many objects: they would set off full collections, which can free none of them."""
    if not gc.isenabled():  # By the person, or by another thread, which will turn it on again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
