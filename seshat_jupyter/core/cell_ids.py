"""What a frontend calls a cell, and how far that name can be relied on.

Jupyter sends the id that is saved in the file. Other frontends' ids mean something only within a
scope, and are written as `SCOPE ID`.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

_COLAB = "colab"
_SAVED = re.compile(r"[\w-]+")


def cell_id_in(request: Mapping[str, Any]) -> str | None:
    """Return the id of the cell that sent an execute request."""
    metadata = request.get("metadata") or {}
    # A notebook made in Colab has other `colab` metadata, which every frontend sends along.
    if isinstance(colab := metadata.get("colab"), dict) and colab.get("cell_id"):
        return f"{_COLAB} {colab['cell_id']}"
    if not (id := str(metadata.get("cellId") or "")) or is_saved_id(id):
        return id or None
    # VS Code sends a URI with a number, and numbers the cells anew whenever it opens the file.
    return f"client:{request['header']['session']} {id}"


def is_saved_id(id: str) -> bool:
    return _SAVED.fullmatch(id) is not None


def is_from_colab(id: str | None) -> bool:
    return id is not None and _scope(id) == _COLAB


def name_one_cell(one: str | None, other: str | None, otherwise: Callable[[], bool]) -> bool:
    """Go by the ids where they decide."""
    return one == other if are_comparable(one, other) else otherwise()


def are_comparable(one: str | None, other: str | None) -> bool:
    """Tell whether these two ids decide if they name the same cell."""
    return bool(one and other and _scope(one) == _scope(other))


def _scope(id: str) -> str:
    return "" if is_saved_id(id) else id.partition(" ")[0]
