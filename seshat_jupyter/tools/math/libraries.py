"""NumPy and SciPy, which come with the `[data]` extra."""

from importlib import import_module
from typing import Any

from seshat_jupyter.tools.math.report import Refusal


def required(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        name = module.partition(".")[0]
        raise Refusal(f"This needs {name}: pip install 'seshat-jupyter[data]'") from None


def stats() -> Any:
    """Its import takes about a second, so a mean or a median does without."""
    return required("scipy.stats")
