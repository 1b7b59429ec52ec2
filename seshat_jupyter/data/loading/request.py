"""What is asked of the reader, and what it answers."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from seshat_jupyter.core.errors import PlainError

INSTALL = "pip install 'seshat-jupyter[data]'"


@dataclass(frozen=True)
class LoadPlan:
    """Code that reads a table, and what was decided. Notes name columns and lines, not values."""

    code: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...] = ()  # Why it may not be the whole table.


class LoadError(PlainError):
    """A table cannot be read. `without_values` says why, and quotes nothing from the file."""


@dataclass(frozen=True)
class LoadRequest:
    """The options are those of `load_table`.

    Attributes:
        written_as: The path as the code should spell it.
        pandas: The name under which pandas is imported.
        by_words: Whether `sheet` may be words of an HTML table's title.
    """

    path: Path
    name: str
    written_as: str
    pandas: str = "pd"
    sheet: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    by_words: bool = True


def require(module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise LoadError(f"Reading {purpose} needs {module.replace('_', '-')}. Run: {INSTALL}")
