"""What a live value's own structure says about its labels."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from typing import Any

from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.static import instance_attributes, is_a, stored_items
from seshat_jupyter.data.tables import BULKY, Table, table_of
from seshat_jupyter.system.attempts import attempt

MAX_LABELS = 5_000
_MAX_HELD = 200
_ROWS_READ = 50
_COLUMNS_READ = 30
_NUMBER = r"[-+]?\d[\d.,]*([eE][-+]?\d+)?"
_NUMERIC = ("int", "float", "decimal")


def text_of(label: Any) -> str | None:
    """Return a label or cell as text, or None if writing it could run the person's code."""
    if is_a(label, str):
        return str.__str__(label)
    return attempt(lambda: str(label), None) if kind_of(label) == "scalar" else None


def parts_of(label: Any) -> list[Any]:
    return stored_items(label, 20) if is_a(label, tuple) else [label]


def texts_of(labels: Any) -> set[str]:
    if is_a(labels, list) and all(type(label) is str for label in labels):
        return set(labels)
    texts = (text_of(part) for label in labels for part in parts_of(label))
    return {text for text in texts if text is not None}


def held_data(value: object) -> list[Any]:
    """Return the frames, series and indexes that a value is or holds, nearest first."""
    found, pending = [], [(value, 0)]
    for item, depth in pending:
        kind = kind_of(item)
        if kind in ("frame", "series", "index"):
            found.append(item)
        elif depth < 3 and (room := _MAX_HELD - len(pending)) > 0:
            inside: list[Any] = []
            if kind == "mapping":
                inside = [held for _, held in stored_items(item, room)]
            elif kind == "collection":
                inside = stored_items(item, room)
            elif kind == "other":
                inside = list(instance_attributes(item).values())[:room]
            pending += [(held, depth + 1) for held in inside]
    return found


class Labelled:
    """A frame, series or index, read no further than the questions asked of it need."""

    def __init__(self, value: Any, written: Container[str]) -> None:
        self.value = value
        self.is_frame = kind_of(value) == "frame"
        self.is_pandas = library_of(value) == "pandas"
        self._written = written

    @cached_property
    def table(self) -> Table:
        return table_of(self.value)

    @cached_property
    def labels(self) -> set[str]:
        """The column labels, or the name of a series."""
        if not self.is_frame:
            return texts_of([getattr(self.value, "name", None)])
        is_arrow = library_of(self.value) == "pyarrow"
        labels = (self.value.schema.names if is_arrow else self.value.columns)[:MAX_LABELS]
        return texts_of(labels.tolist() if self.is_pandas else labels)

    @cached_property
    def axis_names(self) -> set[str]:
        axes = getattr(self.value, "axes", [self.value]) if self.is_pandas else []
        return texts_of([name for axis in axes for name in axis.names if name is not None])

    @cached_property
    def has_named_columns(self) -> bool:
        """pandas names the column axis after the column or row that the labels came from."""
        names = self.value.columns.names if self.is_frame and self.is_pandas else []
        return any(name is not None for name in names)

    @cached_property
    def _start(self) -> Table:
        value = self.value
        return table_of(value.iloc[:_ROWS_READ, :200] if self.is_pandas else value[:_ROWS_READ])

    @cached_property
    def misread(self) -> set[str]:
        """The labels that look like a row of data which was taken for the header."""
        if not self.is_frame:
            return set()
        names = [text_of(label) or "" for label in self._start.labels[:_COLUMNS_READ]]
        if sum(bool(re.fullmatch(r"(19|20)\d\d|[01]", name)) for name in set(names)) > 1:
            names = ["" if name.isdigit() else name for name in names]  # Years, or positions.
        like_data, headings = set(), 0
        for position, name in enumerate(names):
            if name and name not in self._written and not name.startswith("Unnamed: "):
                verdict = self._is_like_its_cells(position, name)
                if verdict is False and name in self._start.cells(position):
                    return set()  # Files were joined, and their header is among the rows.
                headings += verdict is False
                like_data |= {name} if verdict else set()
        if like_data and len(like_data) >= headings:
            return {label for label in self.labels if label not in self._written}
        return like_data

    def _is_like_its_cells(self, position: int, name: str) -> bool | None:
        """Return False for a word above numbers, and None where nothing tells."""
        is_number, word = re.fullmatch(_NUMBER, name), self._start.word(position)
        if word in _NUMERIC:
            return bool(is_number) and (name != "0" or len(self.labels) > 2)
        cells = set() if word in BULKY else texts_of(self._start.cells(position)) - {"None"}
        others = cells - {name}
        if others and not is_number and all(re.fullmatch(_NUMBER, cell) for cell in others):
            return False
        is_coded = re.search(r"@|\d.*\d.*\d", name[:200])
        return name in cells or (is_coded and _pattern(name) in map(_pattern, cells)) or None

    @cached_property
    def dummies(self) -> set[str]:
        """The labels of flag columns that share a prefix and are never set together."""
        groups: dict[str, list[int]] = defaultdict(list)
        for position, label in enumerate(self._start.labels[:200] if self.is_frame else []):
            prefix, separator, _ = (text_of(label) or "").partition("_")
            if separator and prefix not in ("is", "has"):
                groups[prefix + separator].append(position)
        prefixes = tuple(prefix for prefix, group in groups.items() if self._is_one_hot(group))
        return {label for label in self.labels if label.startswith(prefixes)}

    def _is_one_hot(self, positions: list[int]) -> bool:
        flags = [p for p in positions if self._start.word(p) in ("bool", "int", "float")]
        columns = [cells for cells in map(self._start.cells, flags) if set(cells) <= {0, 1}]
        return len(columns) > 1 and all(sum(row) <= 1 for row in zip(*columns, strict=True))

    def index_levels(self, rows: int) -> Iterator[tuple[Any, list[Any]]]:
        """Yield the name and first values of each level of a pandas index that holds values."""
        index = getattr(self.value, "index", None) if self.is_pandas else None
        if index is not None and type(index).__name__ != "RangeIndex":
            for level in index.levels if index.nlevels > 1 else [index]:
                yield level.name, level[:rows].tolist()


def _pattern(text: str) -> str:
    if "@" in text:
        return "@"
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", text[:200]))
