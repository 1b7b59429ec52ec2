"""Names the columns, and tells pandas which rows to skip above the data."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import header, header_rows
from seshat_jupyter.data.loading.columns import kind_of
from seshat_jupyter.data.loading.layout import Row, is_blank, is_prose, typed_columns
from seshat_jupyter.data.loading.request import LoadError
from seshat_jupyter.data.loading.script import Script, listed_briefly

_HEAD_ROWS = 200
_MOST_COMMENTS = 5_000


class Heading(NamedTuple):
    names: list[str]
    unnamed: set[str]  # The names that the file does not give.
    first: int  # The record at which the data starts.
    below: list[Row]


def first_rows(rows: Iterator[Row], header_row: int | None) -> list[Row]:
    """Take enough to find the header in."""
    head = []
    for row in islice(rows, _MOST_COMMENTS):
        head.append(row)
        if row.cells and not header.COMMENT.match(str(row.cells[0])):
            break
    return [*head, *islice(rows, _HEAD_ROWS + (header_row or 0))]


def read_heading(head: list[Row], script: Script, place: str, *, spaced: bool) -> Heading:
    asked, rows = script.request.header_row, [row for row in head if row.filled]
    if not rows:
        raise LoadError(f"The first {_HEAD_ROWS} {place}s are empty. Pass header_row.")
    short = header.names_beside_row_names(rows) if spaced else None
    if short and asked in (None, short[1].line):
        start, block = short[0], [short[1]]
    else:
        rows = header.with_whole_sentences(rows) if spaced else rows
        start, block = _locate(rows, asked, place, spaced)
    top, below = rows[start], rows[start + len(block) :]
    if start and not below and asked is None:
        raise LoadError(
            f"The only row that looks like column names is the last, {place} {top.line}, "
            "so the rows above it may be the data. Pass header_row."
        )
    if start:
        script.note(
            f"{count(start, 'title row')} skipped: the table starts on "
            f"{place} {top.line} (header_row changes that)"
        )
    first = block[-1].record + 1 if block else top.record
    # Units may have the columns' numbers below them.
    for legend in below[:2] if block else ():
        if not header_rows.is_legend(legend, below[1:21]):
            break
        script.note(f"{place} {legend.line} skipped: it holds units or a rule, not data")
        first, below = legend.record + 1, below[1:]
    skipped: int | list[int] = first
    if block == [top]:
        legends = range(top.record + 1, first)
        skipped = [*range(top.record), *legends] if legends else top.record
    if skipped:
        script.arguments["skiprows"] = skipped

    if block == [top]:
        cells, names = top.cells, _read_by_pandas(top, below, script, place)
    else:
        if block:
            cells = header_rows.joined_names(block)
            names, where = _unique(cells), listed_briefly([str(row.line) for row in block])
            script.note(f"column names taken from {place}{'s' * (len(block) > 1)} {where}")
        else:
            cells = [""] * _width(below)
            names = [f"column_{position + 1}" for position in range(len(cells))]
            script.note(f"no header row; pass header_row={top.line} if that {place} is one")
        script.arguments.update(header=None, names=names)
    unnamed = {name for name, cell in zip(names, cells, strict=True) if is_blank(cell)}
    return Heading(names, unnamed, first, below)


def _locate(rows: list[Row], asked: int | None, place: str, spaced: bool) -> tuple[int, list[Row]]:
    """Return where the table starts, and its rows of names."""
    if asked == 0:
        return next((i for i, row in enumerate(rows) if not header.is_lone_comment(row)), 0), []
    if asked is None:
        start, depth = header.find_header(rows)
        above = rows[start - 1] if spaced and start and not depth else None
        if above and (names := header.names_in_comment(above, rows[start])):
            return start - 1, [above._replace(cells=names)]
        return start, rows[start : start + depth]
    start = next((index for index, row in enumerate(rows) if row.line == asked), -1)
    if start < 0:
        raise LoadError(f"No column names start on {place} {asked:,}. Change header_row.")
    if spaced and len(cells := rows[start].cells) == 1:
        marker = header.COMMENT.match(cells[0])
        words = cells[0][marker.end() if marker else 0 :].split()
        return start, [rows[start]._replace(cells=words)]
    return start, rows[start : start + header_rows.depth(rows[start:])]


def _read_by_pandas(top: Row, below: list[Row], script: Script, place: str) -> list[str]:
    written = [f"Unnamed: {i}" if cell == "" else cell for i, cell in enumerate(top.cells)]
    if (names := _unique(top.cells)) != written:
        script.arguments.update(header=0, names=names)
        script.note("column names tidied: they are stripped, unique and text")
    is_alike = all(kind_of(top.cell(at)) == kind for at, kind in typed_columns(below).items())
    if below and is_alike and script.request.header_row is None and not top.is_heading:
        script.note(
            f"{place} {top.line} is assumed to hold the column names, though it looks "
            "like the rows below it: pass header_row=0 if it is data"
        )
    return names


def _width(rows: list[Row]) -> int:
    """The first row may leave off its last fields. But one longer row alone is a fault."""
    whole = (row for row in rows if not is_prose(row, ()) and not row.starts_with_hash)
    widths = sorted(len(row.cells) for row in whole)
    return max([len(rows[0].cells), *widths[-2:-1]])


def _unique(cells: Sequence[object]) -> list[str]:
    names = [str(cell).strip() or f"Unnamed: {i}" for i, cell in enumerate(cells)]
    taken, result = set(names), {}
    for name in names:
        candidate, copy = name, 0
        while candidate in result or (copy and candidate in taken):
            copy += 1
            candidate = f"{name}.{copy}"
        result[candidate] = name
    return list(result)
