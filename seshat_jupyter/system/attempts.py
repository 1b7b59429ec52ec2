"""Calling code that may raise or warn, where neither should reach the person."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def attempt(action: Callable[[], T], fallback: U) -> T | U:
    """Return `action()`, or `fallback` if it raises anything but an interrupt."""
    try:
        return action()
    except KeyboardInterrupt:
        raise
    except BaseException:
        return fallback


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the warnings that looking causes out of the person's cell."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
