"""Reads the rows of a text file or a sheet once, and finds the table in them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import layout
from seshat_jupyter.data.loading.column_names import first_rows, read_heading
from seshat_jupyter.data.loading.columns import Column, kind_of
from seshat_jupyter.data.loading.layout import Row, is_blank
from seshat_jupyter.data.loading.script import Script, listed_briefly, literal
from seshat_jupyter.data.loading.short_rows import ShortRows, ragged

_FOOTER_ROWS = 20
_BATCH_CELLS = 30_000
_RULE = re.compile(r"([-*_=])\1{4,}")


class Grid:
    """`place` is "line" for a text file, and "row" for a sheet. `spaced`: spaces separate."""

    def __init__(self, script: Script, place: str, *, spaced: bool = False) -> None:
        self.script = script
        self.place = place
        self.spaced = spaced
        self.columns: list[Column] = []
        self.rows = 0
        self.spacers = 0  # Empty rows that pandas reads as rows of missing values.
        self.overhang = 0  # Empty fields past the last column.
        self.footer: list[Row] = []
        self.first = 0  # The record at which the data starts.
        self.comments = 0  # Lines among the data that start with #.
        self.short = ShortRows()
        self._unnamed: set[str] = set()
        self._keys_are_typed = False
        self._needed = 0
        self._first_overhang = 0
        self._pending: list[Row] = []
        self._pending_spacers: list[tuple[int, int]] = []
        self._blank_spellings: set[str] = set()
        self._total_line: int | None = None
        self._labelled: set[int] = set()  # The columns in which a row of data says "Total".

    def read(self, rows: Iterator[Row]) -> None:
        """Take in the rows. The last few are held back until `finish`."""
        head = first_rows(rows, self.script.request.header_row)
        heading = read_heading(head, self.script, self.place, spaced=self.spaced)
        self.columns = [Column(name, position) for position, name in enumerate(heading.names)]
        self.first, self._unnamed = heading.first, heading.unnamed
        data = [row for row in heading.below if not row.starts_with_hash]
        self._keys_are_typed = 0 in layout.typed_columns(data)
        named = [column.position + 1 for column in self.columns if column.name not in self._unnamed]
        self._needed = max(named, default=len(self.columns))
        batch = max(_BATCH_CELLS // len(self.columns), 50) + _FOOTER_ROWS
        for row in chain((row for row in head if row.record >= self.first), rows):
            key = row.cells[0] if row.cells else ""
            if self.place == "line" and key[:1] == "#" and self._is_comment(row):
                self.comments += 1
                self.overhang = max(self.overhang, 2 * (len(row.cells) > len(self.columns)))
            elif not is_blank(key) or row.filled:
                self._pending.append(row)
                if len(self._pending) > batch:
                    self._take(self._pending[:-_FOOTER_ROWS])
                    del self._pending[:-_FOOTER_ROWS]
            elif len(row.cells) > 1 or self.place == "row" or list(row.cells) == [""]:
                self._add_spacer(row)

    def finish(self, *, complete: bool) -> None:
        if complete:
            self._cut_footer()
        self._take(self._pending)
        end = self.footer[0].record if self.footer else None
        self.spacers -= sum(n for after, n in self._pending_spacers if end and after >= end)
        if self.spacers:
            self.script.note(f"{count(self.spacers, 'empty row')} dropped")
            for column in self.columns:
                column.markers |= self._blank_spellings
        if self.comments:
            self.script.note(f"{count(self.comments, 'comment line')} among the rows left out")
        self.short.describe(self.script)
        if self._total_line:
            where = f"{self.place} {self._total_line:,}"
            self.script.note(f"{where} looks like a total and is kept: sums may count twice")
        if not self.rows:
            self.script.note("the table has column names but no rows")

    @property
    def has_extras(self) -> bool:
        """Whether pandas reads rows that are not data, so that no column has its type at once."""
        return bool(self.footer or self.comments)

    def _is_comment(self, row: Row) -> bool:
        """Among labels, only a lone remark is one: #1 and #ff0000 are values."""
        if kind_of(row.cells[0]) == "missing" and not row.cells[0].startswith("##"):
            return False
        is_lone = len(row.filled) == 1 < len(self.columns)
        return bool(re.match(self.comment_pattern, row.cells[0])) and (
            self.is_any_comment or is_lone
        )

    @property
    def is_any_comment(self) -> bool:
        return self._keys_are_typed or self.spaced

    @property
    def comment_pattern(self) -> str:
        return r"#(?!\d)" if self._keys_are_typed else r"#+(?:\s|$)"

    def _add_spacer(self, row: Row) -> None:
        self.spacers += 1
        self.overhang = max(self.overhang, len(row.cells) - len(self.columns))
        self._blank_spellings.update(row.cells)
        after = self._pending[-1].record if self._pending else -1
        run = self._pending_spacers
        if run and run[-1][0] == after:
            run[-1] = (after, run[-1][1] + 1)
        else:
            self._pending_spacers = [*run[-_FOOTER_ROWS:], (after, 1)]

    def _cut_footer(self) -> None:
        rows = self._pending
        while len(rows) > 1 and len(self.footer) < _FOOTER_ROWS and self._is_footer(rows):
            self.footer.insert(0, rows.pop())
        if self.footer:
            if any(len(row.cells) > len(self.columns) for row in self.footer):
                self.overhang = max(self.overhang, 2)  # pandas then has to be told the columns.
            what = "totals" if any(map(layout.is_total, self.footer)) else "remarks"
            lines = listed_briefly([f"{row.line}" for row in self.footer])
            size = count(len(self.footer), "footer row")
            self.script.note(f"{size} with {what} left out: {self.place} {lines}")

    def _is_footer(self, rows: list[Row]) -> bool:
        *data, last = rows
        if len(last.filled) == 1 < len(self.columns) and _RULE.fullmatch(str(last.cells[0])):
            return True
        if not any(kind_of(cell) == "text" for cell in last.cells[: len(self.columns)]):
            self._note_unlabelled_total(last, data)
            return False
        if layout.is_total(last):
            # Among other totals it is a category, and if it does not add up it may be a name.
            position = layout.label_position(last)
            repeated = (
                self._total_line
                or position in self._labelled
                or any(map(layout.is_total, self.footer))
                or any(layout.total_labels([*r.cells[:3], r.cell(position)]) for r in data)
            )
            return not repeated and (self.rows > 0 or layout.adds_up(last, data))
        return layout.is_remark(last, data, self._needed)

    def _note_unlabelled_total(self, last: Row, data: Sequence[Row]) -> None:
        unlabelled = is_blank(last.cells[0]) and all(kind_of(c) == "number" for c in last.filled)
        if unlabelled and not self.rows and len(data) > 2 and layout.adds_up(last, data):
            self._total_line = last.line

    def _take(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        width = len(self.columns)
        lines = [row.line for row in rows]
        cells = [row.cells if len(row.cells) == width else self._fit(row) for row in rows]
        if not self.rows:
            self._first_overhang = len(rows[0].cells) - width
        if self.overhang > max(self._first_overhang, 0):
            self.overhang = max(self.overhang, 2)  # pandas allows only what the first row has.
        if min(len(row.cells) for row in rows) < self._needed:
            self.short.add(rows, self._needed)
        for column, values in zip(self.columns, zip(*cells, strict=True), strict=True):
            column.add(values, lines)
            if not self._total_line and "text" in column.written:
                labels = layout.total_labels(set(values))
                self._labelled.update([column.position] if labels else [])
                if labels and column.position < 3:
                    self._total_line = min(lines[values.index(label)] for label in labels)
        self.rows += len(rows)

    def _fit(self, row: Row) -> list[str]:
        width, size = len(self.columns), len(row.cells)
        # Between spaces, an empty field leaves no trace of where it stood.
        if any(row.cells[width:]) or (self.spaced and size < self._needed):
            raise ragged(row, width)
        self.overhang = max(self.overhang, size - width)
        return [*row.cells, *[""] * width][:width]

    def tidy(self, *, complete: bool) -> None:
        """Add the steps that drop empty rows, and empty columns that have no name."""
        columns = self.columns if self.rows else []
        empty = [c for c in columns if not c.kinds and not "".join(c.markers).strip()]
        dropped = [c.name for c in empty if c.name in self._unnamed and complete]
        if dropped:
            self.script.chain(f"drop(columns={literal(dropped)})")
            self.script.note(f"{count(len(dropped), 'empty column')} with no name dropped")
        for column in empty:
            if column.name not in dropped:
                self.script.note("has no values", column.name)
        if self.spacers or self.has_extras:
            self.script.chain('dropna(how="all", ignore_index=True)')
