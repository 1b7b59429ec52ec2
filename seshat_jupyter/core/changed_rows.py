"""The rows behind a line of a diff, as the person sees them."""

from dataclasses import dataclass
from typing import Any, Literal, Self

# "old" and "new" rows could not be matched, so they may be each other's edits.
RowMark = Literal["changed", "removed", "added", "repeated", "old", "new"]


@dataclass(frozen=True, slots=True)
class ChangedRow:
    """`was` is None for a cell that did not change, and "" where its old value is not known."""

    mark: RowMark
    label: str
    cells: tuple[str, ...]
    was: tuple[str | None, ...]


@dataclass(frozen=True, slots=True)
class ChangedRows:
    """A few of the rows behind the line of a diff that starts with `subject`."""

    subject: str
    columns: tuple[str, ...]
    rows: tuple[ChangedRow, ...]
    note: str = ""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        rows = (
            ChangedRow(row["mark"], row["label"], tuple(row["cells"]), tuple(row["was"]))
            for row in data["rows"]
        )
        return cls(data["subject"], tuple(data["columns"]), tuple(rows), data["note"])
