"""Secret columns in tables that are already text: delimited files, and printed frames."""

import re
from collections.abc import Iterator
from itertools import accumulate

from seshat_jupyter.policy.redaction.names import (
    compiled,
    has_hint,
    is_secret_cell,
    is_secret_column,
)
from seshat_jupyter.policy.redaction.shapes import Span

_IN_FILES = (",", "\t", ";")
_DELIMITERS = (*_IN_FILES, "|", "│┆")
_LONGEST_HEADER = 4_000
# What `df.dtypes`, `df.count()` and the like print beside a column's name.
_SUMMARY = r"[\d.]+|True|False|NaN|None|<NA>|\\|object|str(ing)?|category|bool|u?int\d+|float\d+"
_COUNTS = ("count ", "unique ", "freq ")


def find_table_cells(text: str) -> Iterator[Span]:
    if "\n" not in text or not has_hint(text):
        return
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    done = 0
    for at, line in enumerate(lines):
        if at < done or len(line) > _LONGEST_HEADER or not has_hint(line):
            continue
        for row, (start, end, name) in (
            *_delimited(lines, at),
            *_aligned(lines, at),
            *_series(lines, at),
            *_named_row(lines, at),
        ):
            done = max(done, row + 1)
            if is_secret_cell(name, lines[row][start:end]):
                yield Span(starts[row] + start, starts[row] + end, name)


def _cells(line: str, signs: str) -> list[tuple[int, int]]:
    """Return where each cell's content is, without padding and quotes."""
    cell = rf"""(?:^|[{signs}]) *+(?:"((?:[^"]|"")*+)"|'([^']*+)'(?= *+(?:[{signs}]|$))|"""
    found = []
    for match in compiled(rf"{cell}([^{signs}\r]*+))").finditer(line.replace("\ufeff", " ")):
        group = match.lastindex or 0
        found.append((match.start(group), match.start(group) + len(match[group].rstrip())))
    return found


def _is_rule(line: str) -> bool:
    return bool(compiled(r"(?=.*[-=─═]{3})\W+").fullmatch(line))


def _delimited(lines: list[str], at: int) -> Iterator[tuple[int, Span]]:
    header = lines[at]
    signs = max(_DELIMITERS, key=lambda signs: sum(map(header.count, signs)))
    names = [header[start:end] for start, end in _cells(header, signs)]
    secret = [place for place, name in enumerate(names) if is_secret_column(name)]
    if len(names) < 2 or not secret or compiled(r"[=:{\[]|\w\(|,\s*$|, ").search(header):
        return  # Code and prose have commas too.
    above = lines[at - 1] if at else ""
    if at > 1 and _is_rule(above):
        above = lines[at - 2]
    if len(_cells(above, signs)) == len(names) and ", " not in above and not _is_rule(above):
        # It is a row, not a header. A transposed or melted frame has the name at its start.
        if signs in _IN_FILES and secret[0] == (1 if names[0].isdigit() else 0):
            yield from _after_name(header, _cells(header, signs)[secret[0] :], at)
        return
    for row in range(at + 1, len(lines)):
        if len(cells := _cells(lines[row], signs)) == len(names):
            yield from ((row, Span(*cells[place], names[place])) for place in secret)
        elif not _is_rule(lines[row]):
            return


def _after_name(line: str, cells: list[tuple[int, int]], at: int) -> Iterator[tuple[int, Span]]:
    name = line[slice(*cells[0])]
    for start, end in cells[1:]:
        if start < end and not compiled(_SUMMARY).fullmatch(line[start:end]):
            yield at, Span(start, end, name)


def _aligned(lines: list[str], at: int) -> Iterator[tuple[int, Span]]:
    """pandas writes the index at the left edge, and ends each cell where its label ends."""
    header = lines[at].rstrip(" \\\r")
    if not header.startswith(" ") or compiled(r"[=,:\"']").search(header):
        return
    labels = list(compiled(r"\S+").finditer(header))
    secret = [place for place, label in enumerate(labels) if is_secret_column(label[0])]
    for row in range(at + 1, len(lines)) if secret else ():
        line = lines[row].rstrip()
        if row == at + 1 and line.startswith(" "):
            return
        if len(line) != len(header):
            if line and (row == at + 1 or "[REDACTED:" in line):  # Or it names the index.
                continue
            return
        for place in () if line.startswith(_COUNTS) else secret:
            if span := _cell_under(line, labels, place):
                yield row, span


def _cell_under(line: str, labels: list[re.Match[str]], place: int) -> Span | None:
    end = labels[place].end()
    if line[end - 1] == " " or line[end : end + 1].strip():
        return None
    # A label may have several words, so the one before need not end a column.
    edges = (label.end() for label in labels[:place] if line[label.end()] == " ")
    start = max(line.rfind("  ", 0, end) + 2, max(edges, default=0) + 1)
    return Span(start, end, labels[place][0]) if start > 1 else None


def _series(lines: list[str], at: int) -> Iterator[tuple[int, Span]]:
    """A Series has its name at the bottom."""
    footer = compiled(r"Name: ([^,]+), (?:Length: \d+, )?dtype: (?:object|str)").match(lines[at])
    for row in range(at - 1, -1, -1) if footer and is_secret_column(footer[1]) else ():
        if not footer or not (cell := compiled(r"   (\S+(?: \S+)*+) *$").search(lines[row])):
            return
        if not lines[row].startswith(_COUNTS):
            yield row, Span(*cell.span(1), footer[1])


def _named_row(lines: list[str], at: int) -> Iterator[tuple[int, Span]]:
    """In one printed record, or a transposed or melted frame, the name starts the row."""
    line = lines[at]
    label = compiled(r"(?:\d+ +)?(\w+)(?=  +\S)").match(line)
    is_aligned = any(
        len(other) == len(line) for other in lines[at - 1 : at] + lines[at + 1 : at + 2]
    )
    if label and is_aligned and is_secret_column(label[1]):
        for cell in compiled(r"\S+(?: \S+)*+").finditer(line, label.end()):
            if not compiled(_SUMMARY).fullmatch(cell[0]):
                yield at, Span(*cell.span(), label[1])
