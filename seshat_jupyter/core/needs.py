"""What a tool needs in order to work. A need returns None, or what is missing and the remedy."""

from collections.abc import Callable
from importlib.util import find_spec

Need = Callable[[], str | None]


def package(module: str, extra: str) -> Need:
    remedy = f"It needs {module}: pip install 'seshat-jupyter[{extra}]'"
    return lambda: None if find_spec(module) else remedy
