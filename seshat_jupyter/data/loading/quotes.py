"""Notices quotes that are part of the values. Two of them would make one value of many rows."""

import re
from collections.abc import Iterator

from seshat_jupyter.data.loading.columns import kind_of
from seshat_jupyter.data.loading.dialect import Dialect, QuoteError
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.script import Script

_BREAK = re.compile(r"\r\n?|\n")
_CHECKED = 1_000


class StrayQuoteError(QuoteError):
    pass


def _looks_quoted(row: Row) -> bool:
    return any(cell.lstrip()[:1] == '"' for cell in row.cells) and not row.starts_with_hash


class Quotes:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._like_rows: list[int] = []  # The lines of values that seem to hold rows.
        self._like_text = 0
        self._last_quoted = -1

    def watch(self, rows: Iterator[Row]) -> Iterator[Row]:
        before = last = Row(0, -1, [])
        for row in rows:
            if row.line > last.line + 1 and last.line:
                self._examine(last, before)
            if not self._dialect.quotes and _looks_quoted(row):
                self._last_quoted = row.record
            before, last = last, row
            yield row
        self._examine(last, before)

    def _examine(self, row: Row, before: Row) -> None:
        if self._like_text + len(self._like_rows) > _CHECKED:
            return
        separator = self._dialect.separator
        lines = [line for line in _BREAK.split(separator.join(row.cells)) if line]
        if len(lines) < 2:
            return
        table = [line.split(None if separator == " " else separator) for line in lines]
        width = max(len(row.cells), len(before.cells))
        full = [cells for cells in table if len(cells) in (len(row.cells), len(before.cells))]
        is_table = all(len(cells) <= width for cells in table) and width > 1
        if separator == "\t":
            has_tabs = any("\t" in cell and _BREAK.search(cell) for cell in row.cells)
            is_table &= has_tabs and (table[0] in full or len(full) * 2 > len(table))
        else:
            is_table &= len(full) * 2 > len(table) and self._has_columns(full)
        if is_table:
            self._like_rows.append(row.line)
        else:
            self._like_text += 1

    def _has_columns(self, table: list[list[str]]) -> bool:
        """Lines of an address may have as many commas as a row, by chance."""
        kinds = [set(map(kind_of, cells)) - {"missing"} for cells in zip(*table, strict=False)]
        agreeing = sum(len(each) == 1 and each != {"text"} for each in kinds)
        clashing = sum(len(each) > 1 for each in kinds)
        is_prose = any(cell.startswith(" ") for cells in table for cell in cells)
        is_spaced = self._dialect.separator == " "
        return agreeing >= clashing and (agreeing > 0 or not (is_prose or is_spaced))

    def check(self, script: Script) -> None:
        """A file with real values of several lines has its quotes on purpose."""
        if not self._like_rows:
            return
        problem = f"{self._like_rows[0]:,} opens a quote that encloses lines which look like rows"
        if len(self._like_rows) > self._like_text:
            raise (QuoteError if self._like_text else StrayQuoteError)(
                f"Line {problem}. If the quote belongs to the value, double it and put the value "
                "in quotes. If the value does have several lines, use pandas.read_csv."
            )
        script.note(f"line {problem}: they are read as one value, so check it")

    def check_as_text(self, grid: Grid, *, is_stray: bool) -> None:
        """Quotes that broke the rules may be text in a title, or between tabs.

        Even there, a value that did need them would fall apart into short rows.
        """
        is_tabbed = self._dialect.separator == "\t" and not grid.short.count
        are_names_quoted = all(column.name[0] == '"' == column.name[-1] for column in grid.columns)
        is_needed = self._last_quoted >= grid.first - 1 and not (is_tabbed or is_stray)
        if are_names_quoted or is_needed:
            raise QuoteError("The quotes are not part of the values.")
