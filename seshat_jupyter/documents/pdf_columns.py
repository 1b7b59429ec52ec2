"""Finds the tables of a PDF that have no grid, by the strips of white between their columns."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from seshat_jupyter.documents.pdf_lines import Line, Phrase, lines_of
from seshat_jupyter.documents.tables import Cell, is_figure, joined

Span = tuple[float, float]
Row = list[list[Phrase]]

_LIST_MARK = re.compile(r"\W|o|\(?(\d+(\.\d+)*|[a-zA-Z]|[ivx]+)[.)]|\[\d+\]")


@dataclass
class Found:
    """A table on one page, with the phrases that it is made of and where its columns are."""

    rows: list[list[Cell]]
    phrases: list[Phrase]
    columns: list[Span]


def aligned_tables(lines: list[Line]) -> Iterator[Found]:
    for run in _runs(lines):
        for block in _blocks(run):
            if found := _table(block):
                yield from _side_by_side(found, block) or [found]


def _side_by_side(found: Found, block: list[Line]) -> list[Found]:
    """Return the tables that it is made of, if there are several."""
    for at in range(2, len(found.columns) - 1):
        edge = (found.columns[at - 1][1] + found.columns[at][0]) / 2
        if _starts_a_table(found, at) or _is_written_apart(found, at, edge):
            sides = _sides([phrase for line in block for phrase in line], edge)
            tables = [list(aligned_tables(lines_of(side))) for side in sides]
            if all(tables):
                return tables[0] + tables[1]
    return []


def _sides(phrases: list[Phrase], edge: float) -> list[list[Phrase]]:
    return [[p for p in phrases if (p.left < edge) == left] for left in (True, False)]


def _is_written_apart(found: Found, at: int, edge: float) -> bool:
    """One table is written by rows or by columns. Two are each written by rows, in turn."""
    if any(is_figure(row[at].text) for row in found.rows):  # They would lose their labels.
        return False
    orders = []
    for side in _sides(found.phrases, edge):
        lines = [[phrase.words[0].start for phrase in line] for line in lines_of(side)]
        if len(lines) < 2 or any(max(above) > min(lines[-1]) for above in lines[:-1][:2]):
            return False
        orders.append([start for line in lines for start in line])
    return max(orders[0]) < min(orders[1]) or max(orders[1]) < min(orders[0])


def _starts_a_table(found: Found, at: int) -> bool:
    """Labels after figures may be a column like any other, so something more must show it."""
    rows = [[cell.text for cell in row] for row in found.rows]
    start = next((y for y, row in enumerate(rows) if any(map(is_figure, row))), 1)
    head, body = found.rows[:start], rows[start:]
    if any(row[0].text == row[at].text != "" and row[0] is not row[at] for row in head):
        return True
    has_figures = [any(map(is_figure, column)) for column in zip(*body, strict=True)]
    if not body or has_figures[at] or not (has_figures[at - 1] and any(has_figures[at:])):
        return False
    gaps = [after[0] - before[1] for before, after in pairwise(found.columns)]
    gutter, other = gaps.pop(at - 1), max(gaps)
    in_both = [any(row[:at]) and any(row[at:]) for row in rows]
    # One is longer, or their lines are not level, or each has a title.
    longer_by = in_both[::-1].index(True) if any(in_both) else len(rows)
    is_uneven = longer_by > (gutter <= other) or 2 * sum(in_both) < len(rows)
    has_titles = any(
        len({c for c in row if c.text}) == 2 and row[0].text and row[at].text for row in head[:-1]
    )
    return is_uneven or has_titles or gutter > 1.8 * other


def _overlaps(phrase: Phrase, span: Span) -> bool:
    return phrase.left < span[1] and span[0] < phrase.right


def _distance(above: Line, below: Line) -> float:
    return below[0].y - above[0].y


def _has_figure(line: Line) -> bool:
    return any(is_figure(phrase.text) for phrase in line)


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Split at wide gaps, and at lines of prose: those that run from the first column into more."""
    run: list[Line] = []
    recent: list[Line] = []
    for line, below in pairwise([*lines, []]):
        spans = ([(cell.left, cell.right) for cell in cells] for cells in recent)
        is_prose = len(line) == 1 and any(
            _overlaps(line[0], first) and _overlaps(line[0], second) for first, second, *_ in spans
        )
        # With figures right below and no new header, it names a group of rows.
        is_prose &= not (run and len(run[-1]) > 1 and len(below) > 1 and _has_figure(below))
        if run and (is_prose or _distance(run[-1], line) > 5 * line[0].size):
            yield run
            run, recent = [], []
        run.append(line)
        recent = [*recent[-3:], line] if len(line) > 1 else recent
    yield run


def _blocks(run: list[Line]) -> Iterator[list[Line]]:
    """Split where a new header stands apart from the figures above it."""
    wide = [at for at, line in enumerate(run) if len(line) > 1]
    if len(wide) < 2:
        return
    pitch = statistics.median_low(_distance(run[a], run[b]) for a, b in pairwise(wide))
    start = 0
    for above, below in pairwise(wide):
        gaps = {at: _distance(run[at - 1], run[at]) for at in range(above + 1, below + 1)}
        is_apart = max(gaps.values()) > 1.25 * pitch
        if is_apart and _has_figure(run[above]) and not _has_figure(run[below]):
            yield run[start : (start := max(gaps, key=gaps.__getitem__))]
    yield run[start:]


def _without_margins(block: list[Line]) -> list[int]:
    """Return where the lines with several cells are. A running head or foot has gaps too."""
    wide = [at for at, line in enumerate(block) if len(line) > 1]
    for end, inward in ((0, 1), (-1, -1)):
        if len(wide) > 2:
            inner = block[wide[1] : wide[-1] + 1] if inward > 0 else block[wide[0] : wide[-2] + 1]
            pitch = max(_distance(*pair) for pair in pairwise(inner))
            line, next_line = block[wide[end]], block[wide[end] + inward]
            is_apart = abs(_distance(line, next_line)) > 1.4 * pitch
            if is_apart and len(line) < max(map(len, inner)):
                del wide[end]
    return wide


def _table(block: list[Line]) -> Found | None:
    if len(wide := _without_margins(block)) < 2:
        return None
    first, last = wide[0], wide[-1]
    columns = _columns(block[first : last + 1])
    if len(columns) < 2:
        return None
    pitch = max(_distance(*pair) for pair in list(pairwise(block[first : last + 1]))[-3:])

    def covered(at: int) -> list[int]:
        return [x for x, column in enumerate(columns) if _overlaps(block[at][0], column)]

    # The name of a group of columns may be above, and a row with one cell below.
    while first and _distance(block[first - 1], block[first]) < 1.1 * pitch:
        if covered(first - 1)[:1] in ([], [0]):
            break
        first -= 1
    while last + 1 < len(block) and _distance(block[last], block[last + 1]) < 1.1 * pitch:
        if len(covered(last + 1)) != 1 or block[last + 1][0].is_long:
            break
        last += 1
    lines = block[first : last + 1]
    rows = [_cells(row) for row in _unwrapped(lines, columns)]
    return Found(rows, [p for line in lines for p in line], columns) if _is_table(rows) else None


def _columns(lines: list[Line]) -> list[Span]:
    """A gap divides two columns unless more lines run across it than leave it open."""
    covered: Counter[int] = Counter()
    left_open: Counter[int] = Counter()
    gaps = []
    for line in lines:
        for phrase in line:
            covered.update(range(math.ceil(phrase.left), math.ceil(phrase.right)))
        for before, after in pairwise(line):
            gaps.append(gap := range(math.ceil(before.right), math.ceil(after.left)))
            left_open.update(gap)
    clearest = {min(gap, key=lambda x: (covered[x], -left_open[x])) for gap in set(gaps) if gap}
    cuts = [x for x in clearest if covered[x] < left_open[x]]
    columns: list[Span] = []
    for phrase in sorted((p for line in lines for p in line), key=lambda phrase: phrase.left):
        if any(phrase.left <= x < phrase.right for x in cuts):
            continue
        if columns and phrase.left < columns[-1][1]:
            columns[-1] = (columns[-1][0], max(columns[-1][1], phrase.right))
        else:
            columns.append((phrase.left, phrase.right))
    return _with_their_names(columns, lines)


def _with_their_names(columns: list[Span], lines: list[Line]) -> list[Span]:
    """A name set to the left of numbers set to the right may miss them altogether."""
    start = next((at for at, line in enumerate(lines) if _has_figure(line)), 1)

    def used(column: Span, among: list[Line]) -> bool:
        return any(_overlaps(phrase, column) for line in among for phrase in line)

    named = [used(column, lines[:start]) for column in columns]
    filled = [used(column, lines[start:]) for column in columns]
    merged, at = [], 0
    while at < len(columns):
        pair = set(zip(named[at : at + 2], filled[at : at + 2], strict=True))
        # Row labels often have no name, and a name beside them is not theirs.
        is_one = pair == {(True, False), (False, True)} and (at > 0 or named[0])
        merged.append((columns[at][0], columns[at + is_one][1]))
        at += 1 + is_one
    return merged


def _row(line: Line, columns: list[Span]) -> Row:
    """A phrase is in the column that it overlaps most. Words are in every one that they overlap."""
    row: Row = [[] for _ in columns]
    for phrase in line:
        shares = [min(right, phrase.right) - max(left, phrase.left) for left, right in columns]
        row[shares.index(max(shares))].append(phrase)
    for phrase in (phrase for phrase in line if not is_figure(phrase.text)):
        for column, held in zip(columns, row, strict=True):
            held += [phrase] if not held and _overlaps(phrase, column) else []
    return row


def _unwrapped(lines: list[Line], columns: list[Span]) -> list[Row]:
    """Join lines that are closer than any two that must be different rows."""
    rows = [_row(line, columns) for line in lines]
    distances = [_distance(*pair) for pair in pairwise(lines)]
    sure = [d for d, pair in zip(distances, pairwise(rows), strict=True) if _differ(*pair)]
    closest = 0.87 * min(sure, default=max(distances))
    merged = rows[:1]
    for line, row, distance in zip(lines[1:], rows[1:], distances, strict=True):
        if distance < min(closest, 1.6 * line[0].size) and not _differ(merged[-1], row):
            merged[-1] = [above + below for above, below in zip(merged[-1], row, strict=True)]
        else:
            merged.append(row)
    return merged


def _differ(above: Row, below: Row) -> bool:
    shared = [a + b for a, b in zip(above, below, strict=True) if a and b]
    figures = all(any(map(_has_figure, row)) for row in (above, below))
    return len(shared) == len(above) or figures or any(map(_has_figure, shared))


def _cells(row: Row) -> list[Cell]:
    cells: list[Cell] = []
    seen: set[Phrase] = set()
    for phrases in row:
        fresh = [phrase for phrase in phrases if phrase not in seen]
        cells.append(cells[-1] if phrases and not fresh else Cell(joined(p.text for p in fresh)))
        seen.update(fresh)
    return cells


def _is_table(rows: list[list[Cell]]) -> bool:
    """Lists, and prose with wide spaces, have gaps too."""
    plain = [row for row in rows if len(set(row)) == len(row)]
    columns = [[cell.text for cell in column if cell.text] for column in zip(*plain, strict=True)]
    columns = [texts for texts in columns if texts]
    if sum(len(texts) > 1 for texts in columns) < 2 or 2 * len(plain) < len(rows):
        return False
    if len(columns) == 2 and all(map(_LIST_MARK.fullmatch, columns[0])):
        return False
    filled = sum(sum(bool(cell.text) for cell in row) > 1 for row in plain)
    figures = [any(is_figure(cell.text) for cell in row[1:]) for row in rows]
    if sum(figures) > 1 or figures == [False, True]:
        return True
    is_short = [statistics.median(text.count(" ") for text in texts) < 3 for texts in columns]
    return filled > 2 and filled >= 0.7 * len(rows) and any(is_short)
