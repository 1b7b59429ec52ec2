"""A module, or a notebook's cells joined into one, with positions that lead back to the text."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from seshat_jupyter.analysis.syntax import parse_or_none
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import shorten

Point = tuple[int, int]  # A line from 1 and a character from 0, in `Source.code`.
Texts = Mapping[int | None, str]  # By the index of the cell. A module has only None.


class Refusal(ToolError):
    """Its message holds names and positions, and none of the person's values."""


@dataclass(frozen=True, order=True)
class Edit:
    start: Point
    end: Point
    text: str


def cell_label(index: int) -> str:
    """A person counts cells from 1, and the `cell` argument from 0."""
    return f"cell {index + 1} [index {index}]"


def split_lines(text: str) -> list[str]:
    """Split only where Python does, keeping the ends."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text) or [""]


@dataclass(frozen=True)
class Row:
    """Where a line of code came from. `margin` is the indentation of an indented cell."""

    cell: int | None
    number: int
    text: str
    code: str
    margin: int = 0

    @property
    def is_magic(self) -> bool:
        return self.code.strip() != self.text.strip()


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    name: str
    texts: Texts

    @property
    def is_notebook(self) -> bool:
        return None not in self.texts

    def mentions(self, word: str) -> bool:
        return any(word in text for text in self.texts.values())

    @cached_property
    def _python(self) -> dict[int | None, list[str] | None]:
        if not self.is_notebook:
            return {None: [line.rstrip("\r\n") for line in split_lines(self.texts[None])]}
        from seshat_jupyter.analysis.aligned import as_python

        return {cell: as_python(text) for cell, text in self.texts.items()}

    @cached_property
    def rows(self) -> list[Row]:
        rows = []
        for cell, text in self.texts.items():
            lines, python = split_lines(text), self._python[cell] or []
            indents = (len(line) - len(line.lstrip(" \t")) for line in lines if line.strip())
            margin = min(indents, default=0) if self.is_notebook else 0
            for index, line in enumerate(lines):
                code = python[index] if index < len(python) else ""
                rows.append(Row(cell, index + 1, line, code, margin if line.strip() else 0))
        return rows

    @cached_property
    def code(self) -> str:
        return "".join(f"{row.code}\n" for row in self.rows)

    @cached_property
    def tree(self) -> ast.Module | None:
        return parse_or_none(self.code)

    @property
    def unreadable(self) -> list[str]:
        """The parts that have a syntax error."""
        if self.tree is None:
            return [self.name]
        return [
            f"{self.name} {cell_label(cell or 0)}"
            for cell, code in self._python.items()
            if code is None
        ]

    def start(self, node: ast.AST) -> Point:
        return self._point(node.lineno, node.col_offset)  # type: ignore[attr-defined]

    def end(self, node: ast.AST) -> Point:
        return self._point(node.end_lineno, node.end_col_offset)  # type: ignore[attr-defined]

    def _point(self, line: int, byte: int) -> Point:
        code = self.rows[line - 1].code
        return line, byte if code.isascii() else len(code.encode()[:byte].decode(errors="ignore"))

    def between(self, start: Point, end: Point) -> str:
        lines = [row.code for row in self.rows[start[0] - 1 : end[0]]]
        lines[-1] = lines[-1][: end[1]]
        return "\n".join(lines)[start[1] :]

    def line_of(self, cell: int | None, number: int) -> int:
        """Turn a line of a file or cell into a line of `code`."""
        if self.is_notebook and cell not in self.texts:
            cells = shorten(", ".join(map(str, self.texts)), 200) or "none"
            raise Refusal(f"Give cell, the index of a code cell of {self.name}: {cells}.")
        cell = cell if self.is_notebook else None
        lines = [n for n, row in enumerate(self.rows, 1) if row.cell == cell]
        if not 1 <= number <= len(lines):
            part = self.name if cell is None else f"{self.name} {cell_label(cell)}"
            raise Refusal(f"{part} has no line {number}. Its lines are 1 to {len(lines)}.")
        return lines[number - 1]

    def place(self, point: Point) -> str:
        row = self.rows[point[0] - 1]
        cell = "" if row.cell is None else f" {cell_label(row.cell)}"
        return f"{self.name}{cell}:{row.number}:{point[1] + row.margin + 1}"

    def edited(self, edits: Iterable[Edit]) -> "Source":
        """Apply edits that do not overlap. New lines end as the line that they go into does."""
        lines = {cell: split_lines(text) for cell, text in self.texts.items()}
        for edit in sorted(set(edits), reverse=True):
            first, last = self.rows[edit.start[0] - 1], self.rows[edit.end[0] - 1]
            own = lines[first.cell]
            ending = re.search(r"\r\n|\r|\n", first.text + self.texts[first.cell][:10_000])
            text = edit.text.replace("\n", (ending[0] if ending else "\n") + " " * first.margin)
            head = own[first.number - 1][: edit.start[1] + first.margin]
            tail = own[last.number - 1][edit.end[1] + last.margin :]
            blanks = [""] * (last.number - first.number)
            own[first.number - 1 : last.number] = [head + text + tail, *blanks]
        return Source(self.path, self.name, {cell: "".join(own) for cell, own in lines.items()})
