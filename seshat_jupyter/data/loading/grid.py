"""Reads the rows of a text file or a sheet once, and finds the table in them."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.loading import layout
from seshat_jupyter.data.loading.columns import Column, kind_of
from seshat_jupyter.data.loading.layout import Row, is_blank
from seshat_jupyter.data.loading.request import LoadError
from seshat_jupyter.data.loading.script import Script, listed_briefly, literal

_HEAD_ROWS = 200
_FOOTER_ROWS = 20
_BATCH_CELLS = 30_000


class Grid:
    """`place` is "line" for a text file, and "row" for a sheet."""

    def __init__(self, script: Script, place: str) -> None:
        self.script = script
        self.place = place
        self.columns: list[Column] = []
        self.unnamed: set[str] = set()
        self.rows = 0
        self.spacers = 0  # Empty rows that pandas reads as rows of missing values.
        self.overhang = 0  # Empty fields past the last column.
        self.footer: list[Row] = []
        self._needed = 0
        self._pending: list[Row] = []
        self._pending_spacers: list[tuple[int, int]] = []
        self._blank_spellings: set[str] = set()
        self._total_line: int | None = None
        self._labelled: set[int] = set()  # The columns in which a row of data says "Total".

    def read(self, rows: Iterator[Row]) -> None:
        """Take in the rows. The last few are held back until `finish`."""
        head = list(islice(rows, _HEAD_ROWS + (self.script.request.header_row or 0)))
        first = self._read_header(head)
        batch = max(_BATCH_CELLS // len(self.columns), 50) + _FOOTER_ROWS
        for row in chain((row for row in head if row.record >= first), rows):
            if (row.cells and not is_blank(row.cells[0])) or row.filled:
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
        if self._total_line:
            where = f"{self.place} {self._total_line:,}"
            self.script.note(f"{where} looks like a total and is kept: sums may count twice")
        if not self.rows:
            self.script.note("the table has column names but no rows")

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

    def _locate(self, rows: list[Row]) -> tuple[int, bool]:
        asked = self.script.request.header_row
        if not rows:
            raise LoadError(f"The first {_HEAD_ROWS} {self.place}s are empty. Pass header_row.")
        if asked is None:
            return layout.find_start(rows)
        if asked == 0:
            return 0, False
        for index, row in enumerate(rows):
            if row.line == asked:
                return index, True
        raise LoadError(f"No column names start on {self.place} {asked:,}. Change header_row.")

    def _read_header(self, head: list[Row]) -> int:
        """Create the columns, and return the record at which the data starts."""
        script = self.script
        rows = [row for row in head if row.filled]
        start, has_header = self._locate(rows)
        top = rows[start]
        first = top.record + has_header
        if start and has_header and start == len(rows) - 1 and script.request.header_row is None:
            raise LoadError(
                f"The only row that looks like column names is the last, {self.place} {top.line}, "
                "so the rows above it may be the data. Pass header_row."
            )
        if start:
            script.note(
                f"{count(start, 'title row')} skipped: the table starts on "
                f"{self.place} {top.line} (header_row changes that)"
            )
        if top.record:
            script.arguments["skiprows"] = top.record
        below = rows[start + 1 :]
        if has_header and below and layout.is_units_row(below):
            script.arguments["skiprows"] = [*range(top.record), *range(first, below[0].record + 1)]
            script.note(f"{self.place} {below[0].line} skipped: it holds units or a rule, not data")
            first = below[0].record + 1
        self._name_columns(top, has_header)
        return first

    def _name_columns(self, top: Row, has_header: bool) -> None:
        script = self.script
        if has_header:
            written = [f"Unnamed: {i}" if cell == "" else cell for i, cell in enumerate(top.cells)]
            names = _unique([str(c).strip() or f"Unnamed: {i}" for i, c in enumerate(written)])
            self.unnamed = {n for n, cell in zip(names, top.cells, strict=True) if is_blank(cell)}
            if names != written:
                script.arguments.update(header=0, names=names)
                script.note("column names tidied: they are stripped, unique and text")
        else:
            names = [f"column_{position + 1}" for position in range(len(top.cells))]
            self.unnamed = set(names)
            script.arguments.update(header=None, names=names)
            script.note(f"no header row; pass header_row={top.line} if that {self.place} is one")
        self.columns = [Column(name, position) for position, name in enumerate(names)]
        named = [column.position + 1 for column in self.columns if column.name not in self.unnamed]
        self._needed = max(named, default=len(names))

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
        if size < self._needed or any(row.cells[width:]):
            problem = f"Line {row.line:,} has {count(size, 'field')}, but the table has {width}"
            fix = (
                "Correct that line (a value that holds the separator needs quotes), or pass "
                "separator or header_row if the table was misjudged."
            )
            shown = shorten(repr(list(row.cells)), 160)
            raise LoadError(f"{problem}: {shown}. {fix}", f"{problem}. {fix}")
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
        if self.spacers or self.footer:
            self.script.chain('dropna(how="all", ignore_index=True)')


def _unique(names: list[str]) -> list[str]:
    taken, result = set(names), {}
    for name in names:
        candidate, copy = name, 0
        while candidate in result or (copy and candidate in taken):
            copy += 1
            candidate = f"{name}.{copy}"
        result[candidate] = name
    return list(result)
