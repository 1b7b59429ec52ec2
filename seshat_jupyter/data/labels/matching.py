"""Looking for labels among the cell values of live tables, with bounded work."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from seshat_jupyter.data.labels.signs import Labelled, text_of, texts_of
from seshat_jupyter.data.tables import BULKY, spread
from seshat_jupyter.system.attempts import attempt

_MAX_CELLS = 200_000
_MAX_COLUMNS = 1_000
_MAX_ROWS = 5_000
_MAX_TEXT = 200
_MAX_WORDS = 12
_LEAST_PART = 4
_WORD = re.compile(r"[^\W_]+")


def _words(text: str) -> list[str]:
    """Split text so that `New York` still matches after it was tidied to `new_york`."""
    return _WORD.findall(text[:_MAX_TEXT].lower())


class CellValues:
    """A sample of the values in some tables, and the names of the columns that they are in."""

    def __init__(self, tables: list[Labelled]) -> None:
        self._columns: dict[str, set[str]] = {}
        self._row_labels: list[tuple[Labelled, set[str]]] = []
        for table in tables:
            attempt(partial(self._read, table, len(tables)), None)

    def _read(self, source: Labelled, shares: int) -> None:
        table = source.table
        words = {p: table.word(p) for p in range(min(len(table.labels), _MAX_COLUMNS // shares))}
        # Labels are seldom made from measurements.
        positions = [p for p, word in words.items() if word not in (*BULKY, "float")]
        rows = min(_MAX_ROWS, _MAX_CELLS // shares // max(len(positions), 1))
        sample = table.select(spread(table.rows, rows))
        for position in positions:
            self._add(table.labels[position], attempt(partial(sample.cells, position), []))
        for name, values in source.index_levels(rows):
            if name is None:
                self._row_labels.append((source, texts_of(values)))
            else:
                self._add(name, values)

    def _add(self, column: object, cells: list[Any]) -> None:
        name = " ".join(_words(text_of(column) or ""))
        plain = {cell for cell in cells if type(cell) is str or type(cell) is int}
        others = [c for c in cells if type(c) is not str and type(c) is not int and c is not None]
        for text in {*map(str, plain), *texts_of(others[:200])}:
            if key := " ".join(_words(text.removesuffix(" 00:00:00"))):
                self._columns.setdefault(key, set()).add(name)

    def contain(self, label: str) -> bool:
        """Tell whether a label is a value, or has one in it as `city_Paris` does."""
        words = _words(label.removesuffix(" 00:00:00"))
        if " ".join(words) in self._columns:
            return True
        words = words[:_MAX_WORDS]
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                if columns := self._columns.get(part := " ".join(words[start:end])):
                    before = " ".join(words[:start])
                    is_telling = len(part) >= _LEAST_PART and not part.isdigit()
                    if is_telling or any(name and before.endswith(name) for name in columns):
                        return True
        return False

    def among(self, labels: Iterable[str], table: Labelled) -> set[str]:
        """Return those of a table's labels that are values, or another table's row labels."""
        found = {label for label in labels if self.contain(label)}
        for other, row_labels in self._row_labels:
            # A summary such as `df.isna().sum()` has a frame's headers as its row labels too.
            if other is not table and len(table.value) <= len(other.table.labels):
                found |= row_labels & table.labels
        return found

    def label_a_row(self, label: str) -> bool:
        return any(label in row_labels for _, row_labels in self._row_labels)
