"""Secrets by the thousand, as in a column. Text is looked up in them, not searched for each."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from seshat_jupyter.policy.redaction.columns import Column
from seshat_jupyter.policy.redaction.names import compiled, is_secret_cell

MAX_ROWS = 200_000
_MAX_VALUES = 2 * MAX_ROWS
_FEW = 100
_ENDS = 30
_SAMPLE = 500
_ALWAYS_READ = 10_000
_PIECES = (
    r"\S+",
    r"\S*[^\s.,:;)]",
    r"[^\s'\",;|<>()\[\]{}]+",
    r"[^\s'\",:=]+",
    r"[\w-]+",
    r"(?<=')[^'\n]+(?=')",
    r'(?<=")[^"\n]+(?=")',
    r"(?<=>)[^<>\n]+(?=<)",
    r"\S+(?: \S+)*",
)


class ManySecrets:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._cells: dict[str, str] = {}
        self._read: set[int] = set()

    def add(self, secrets: Iterable[tuple[str, str]]) -> None:
        self._names.update((value, name) for name, value in secrets)

    def add_column(self, column: Column) -> list[tuple[str, str]]:
        """Learn a column, and return the secrets at its ends, which displays show and may cut."""
        name, rows, read = column
        with suppress(Exception):  # Another thread may be changing it.
            ends = _texts(read(slice(_ENDS)) + read(slice(max(rows - _ENDS, _ENDS), None)))
            # A long column is read once, and known again by its length and a sample.
            sample = _texts(read(slice(None, None, 1 if rows <= _ALWAYS_READ else rows // _SAMPLE)))
            if (mark := hash((name, rows, *ends, *sample))) not in self._read:
                self._read.add(mark)
                room = min(MAX_ROWS, _MAX_VALUES - len(self._cells))
                cells = _texts(read(slice(max(room, _ALWAYS_READ))))
                self._cells.update(dict.fromkeys(cells + ends, name))
            return [(name, cell) for cell in ends if is_secret_cell(name, cell)]
        return []

    def within(self, text: str) -> dict[str, str]:
        """Return the secrets that stand in text as words, fields or quotations, with names."""
        if len(self._names) + len(self._cells) <= _FEW:
            pieces = {value for value in (*self._names, *self._cells) if value in text}
        else:
            pieces = {piece for pattern in _PIECES for piece in compiled(pattern).findall(text)}
        # Judged only now, since few of a long column's cells are ever shown.
        cells = ((cell, self._cells[cell]) for cell in filter(self._cells.__contains__, pieces))
        found = {cell: name for cell, name in cells if is_secret_cell(name, cell)}
        return found | {v: self._names[v] for v in filter(self._names.__contains__, pieces)}

    def of_columns(self, found: Mapping[str, str]) -> dict[str, str]:
        """Return those of the `found` secrets that are cells, with their columns' names."""
        return {value: self._cells[value] for value in found if value in self._cells}


def _texts(cells: list[object]) -> list[str]:
    return [cell for cell in cells if type(cell) is str]
