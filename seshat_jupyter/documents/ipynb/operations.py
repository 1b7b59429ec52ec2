"""An edit to a notebook's cells, as it is asked for."""

from dataclasses import dataclass
from typing import Literal

CellType = Literal["code", "markdown", "raw"]
EditMode = Literal["replace", "insert", "delete", "move"]
Position = Literal["before", "after"]


@dataclass
class Edit:
    """Cells are named as they were before any edit of the same call."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    edit_mode: EditMode = "replace"
    cell_id: str | int | None = None
    new_source: str | None = None
    cell_type: CellType | None = None
    position: Position = "before"
    to: str | int | None = None
