"""Reads the rows of a text file or a sheet once, and finds the table in them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import header, header_rows, layout
from seshat_jupyter.data.loading.columns import Column, kind_of
from seshat_jupyter.data.loading.layout import Row, is_blank
from seshat_jupyter.data.loading.request import LoadError
from seshat_jupyter.data.loading.script import Script, listed_briefly, literal
from seshat_jupyter.data.loading.short_rows import ShortRows, ragged

_HEAD_ROWS = 200
_MOST_COMMENTS = 5_000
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
        self.unnamed: set[str] = set()
        self.rows = 0
        self.spacers = 0  # Empty rows that pandas reads as rows of missing values.
        self.overhang = 0  # Empty fields past the last column.
        self.footer: list[Row] = []
        self.first = 0  # The record at which the data starts.
        self.comments = 0  # Lines among the data that start with #.
        self.short = ShortRows()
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
        head = []
        for row in islice(rows, _MOST_COMMENTS):
            head.append(row)
            if row.cells and not header.COMMENT.match(str(row.cells[0])):
                break
        head += islice(rows, _HEAD_ROWS + (self.script.request.header_row or 0))
        self._read_header(head)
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

    def _locate(self, rows: list[Row]) -> tuple[int, list[Row]]:
        """Return where the table starts, and its rows of names."""
        asked = self.script.request.header_row
        if not rows:
            raise LoadError(f"The first {_HEAD_ROWS} {self.place}s are empty. Pass header_row.")
        if asked == 0:
            return next((i for i, row in enumerate(rows) if not header.is_lone_comment(row)), 0), []
        if asked is None:
            start, depth = header.find_header(rows)
            above = rows[start - 1] if self.spaced and start and not depth else None
            if above and (names := header.names_in_comment(above, rows[start])):
                return start - 1, [above._replace(cells=names)]
            return start, rows[start : start + depth]
        start = next((index for index, row in enumerate(rows) if row.line == asked), -1)
        if start < 0:
            raise LoadError(f"No column names start on {self.place} {asked:,}. Change header_row.")
        if self.spaced and len(cells := rows[start].cells) == 1:
            marker = header.COMMENT.match(cells[0])
            return start, [
                rows[start]._replace(cells=cells[0][marker.end() if marker else 0 :].split())
            ]
        return start, rows[start : start + header_rows.depth(rows[start:])]

    def _read_header(self, head: list[Row]) -> None:
        """Create the columns, and find the record at which the data starts."""
        script = self.script
        rows = [row for row in head if row.filled]
        asked = script.request.header_row
        short = header.names_beside_row_names(rows) if self.spaced else None
        if short and asked in (None, short[1].line):
            start, block = short[0], [short[1]]
        else:
            rows = header.with_whole_sentences(rows) if self.spaced else rows
            start, block = self._locate(rows)
        top, below = rows[start], rows[start + len(block) :]
        if start and not below and asked is None:
            raise LoadError(
                f"The only row that looks like column names is the last, {self.place} {top.line}, "
                "so the rows above it may be the data. Pass header_row."
            )
        if start:
            script.note(
                f"{count(start, 'title row')} skipped: the table starts on "
                f"{self.place} {top.line} (header_row changes that)"
            )
        self.first = block[-1].record + 1 if block else top.record
        # Units may have the columns' numbers below them.
        for legend in below[:2] if block else ():
            if not header_rows.is_legend(legend, below[1:21]):
                break
            script.note(f"{self.place} {legend.line} skipped: it holds units or a rule, not data")
            self.first, below = legend.record + 1, below[1:]
        if block == [top]:
            if legends := range(top.record + 1, self.first):
                script.arguments["skiprows"] = [*range(top.record), *legends]
            elif top.record:
                script.arguments["skiprows"] = top.record
            self._name_from_row(top, below)
        else:
            self._name_apart(block, below)
        data = [row for row in below if str(row.cells[0])[:1] != "#"]
        self._keys_are_typed = 0 in layout.typed_columns(data)
        named = [column.position + 1 for column in self.columns if column.name not in self.unnamed]
        self._needed = max(named, default=len(self.columns))

    def _name_from_row(self, top: Row, below: list[Row]) -> None:
        """Let pandas read the names."""
        script = self.script
        written = [f"Unnamed: {i}" if cell == "" else cell for i, cell in enumerate(top.cells)]
        if (names := self._create_columns(top.cells)) != written:
            script.arguments.update(header=0, names=names)
            script.note("column names tidied: they are stripped, unique and text")
        if below and script.request.header_row is None and not top.is_heading:
            typed = layout.typed_columns(below)
            if all(kind_of(top.cell(position)) == kind for position, kind in typed.items()):
                script.note(
                    f"{self.place} {top.line} is assumed to hold the column names, though it looks "
                    "like the rows below it: pass header_row=0 if it is data"
                )

    def _name_apart(self, block: list[Row], below: list[Row]) -> None:
        """Write the names into the code."""
        if self.first:
            self.script.arguments["skiprows"] = self.first
        if block:
            names = self._create_columns(header_rows.joined_names(block))
            where = listed_briefly([str(row.line) for row in block])
            self.script.note(
                f"column names taken from {self.place}{'s' * (len(block) > 1)} {where}"
            )
        else:
            # The first row may leave off its last fields. But one longer row alone is a fault,
            # and so is a sentence that fell apart at its commas.
            whole = (r for r in below if not layout.is_prose(r, ()) and str(r.cells[0])[:1] != "#")
            widths = sorted(len(row.cells) for row in whole)
            width = max([len(below[0].cells), *widths[-2:-1]])
            names = self._create_columns([f"column_{position + 1}" for position in range(width)])
            self.unnamed = set(names)
            line = below[0].line
            self.script.note(f"no header row; pass header_row={line} if that {self.place} is one")
        self.script.arguments.update(header=None, names=names)

    def _create_columns(self, cells: Sequence[object]) -> list[str]:
        names = unique([str(cell).strip() or f"Unnamed: {i}" for i, cell in enumerate(cells)])
        self.unnamed = {name for name, cell in zip(names, cells, strict=True) if is_blank(cell)}
        self.columns = [Column(name, position) for position, name in enumerate(names)]
        return names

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
                or any(layout.has_total_label([*r.cells[:3], r.cell(position)]) for r in data)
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
        empty = [c for c in self.columns if not c.kinds and not "".join(c.markers).strip()]
        if not self.rows:
            empty = []
        dropped = [c.name for c in empty if c.name in self.unnamed and complete]
        if dropped:
            self.script.chain(f"drop(columns={literal(dropped)})")
            self.script.note(f"{count(len(dropped), 'empty column')} with no name dropped")
        for column in empty:
            if column.name not in dropped:
                self.script.note("has no values", column.name)
        if self.spacers or self.has_extras:
            self.script.chain('dropna(how="all", ignore_index=True)')


def unique(names: list[str]) -> list[str]:
    taken, result = set(names), {}
    for name in names:
        candidate, copy = name, 0
        while candidate in result or (copy and candidate in taken):
            copy += 1
            candidate = f"{name}.{copy}"
        result[candidate] = name
    return list(result)
