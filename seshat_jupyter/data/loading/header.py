"""Finds where the table starts, below comments, titles and prose."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from seshat_jupyter.data.loading import header_rows
from seshat_jupyter.data.loading.columns import kind_of
from seshat_jupyter.data.loading.layout import Row, is_blank, is_prose, row_step, typed_columns

COMMENT = re.compile(r"\s*(#+|//|%(?=\s|$))")
_SENTENCE = re.compile(r"(?<!\S)(the|of|from|and|by|for|is|are|with)(?!\S)|:(\s|$)|=")
_GOING_ON = re.compile(r"\s*(the|by|and|or|from|for|with|as) ")
_LONGEST_PREAMBLE = 60
_WIDER_THAN_PROSE = 12


def find_header(rows: Sequence[Row]) -> tuple[int, int]:
    """Return where the table starts among rows that are not blank, and its rows of names."""
    first = next((index for index, row in enumerate(rows) if len(row.filled) > 1), 0)
    if rows[first].is_heading:
        return first, header_rows.depth(rows[first:])
    lead = _leading_comments(rows)
    rows = rows[lead:]
    start = _first_full_row(rows)
    for top in range(max(start - header_rows.MOST_ROWS, 0), start + 1):
        depth = header_rows.depth(rows[top:], passed_over=top < start)
        if depth > 1 and top + depth >= start:
            return lead + top, depth
    if _is_header(rows[start], rows[start + 1 :]):
        return lead + start, 1
    # With no header, a sparse first row is data unless it is a title.
    while start and not _is_title(rows[start - 1], rows[start:]):
        start -= 1
    return lead + start, 0


def names_in_comment(comment: Row, data: Row) -> list[str] | None:
    """Return the names in a comment right above columns that spaces separate, as NumPy writes."""
    text = str(comment.filled[0])
    if not (marker := COMMENT.match(text)) or comment.record + 1 != data.record:
        return None
    names = text[marker.end() :].split()
    are_words = all(kind_of(name) == "text" for name in names) and not _SENTENCE.search(text)
    return names if are_words and len(names) == len(data.cells) else None


def is_lone_comment(row: Row) -> bool:
    return len(row.filled) == 1 and bool(re.match(r"(#+|//|%)(\s|$)", str(row.cells[0])))


def names_beside_row_names(rows: Sequence[Row]) -> tuple[int, Row] | None:
    """R gives no name to its column of row names. Return the header's place, and it with a gap."""
    start = next((at for at, row in enumerate(rows) if not COMMENT.match(row.cells[0])), 0)
    if len(rows) < start + 2:
        return None
    top, *body = rows[start:]
    if top.record + 1 != body[0].record or {len(row.cells) for row in body} != {len(top.cells) + 1}:
        return None
    are_keys = len({row.cells[0] for row in body}) == len(body)
    are_names = all(kind_of(cell) == "text" or header_rows.is_year(cell) for cell in top.cells)
    if not (are_keys and are_names) or re.search(r":(\s|$)|=", " ".join(top.cells)):
        return None
    # A title above a header may also have one word less.
    if typed_columns(body[1:]) and _is_header(body[0], body[1:]):
        return None
    return start, top._replace(cells=["", *top.cells])


def with_whole_sentences(rows: Sequence[Row]) -> list[Row]:
    """Where spaces separate the fields, put a comment's or a title's words together again."""
    widths = Counter(len(row.cells) for row in rows if not COMMENT.match(row.cells[0]))
    usual = max(widths, key=lambda width: (widths[width], width), default=0)

    def is_sentence(row: Row) -> bool:
        words = sum(kind_of(cell) == "text" for cell in row.cells)
        return bool(COMMENT.match(row.cells[0])) or usual != len(row.cells) < 2 * words

    return [row._replace(cells=[" ".join(row.cells)]) if is_sentence(row) else row for row in rows]


def _leading_comments(rows: Sequence[Row]) -> int:
    """Count them. A marked row that fits the table is not one: "#,Name" is a header."""
    unmarked = (index for index, row in enumerate(rows) if not COMMENT.match(str(row.cells[0])))
    if (lead := next(unmarked, 0)) == 0:
        return 0
    table = rows[lead : lead + 20]
    widths = {len(row.cells) for row in table if len(row.cells) > 1} or {1}

    def fits(row: Row) -> bool:
        if len(row.cells) not in widths or len(row.filled) == 1 < len(row.cells):
            return False
        if is_prose(row, table):
            return False
        words = " ".join(map(str, row.filled))
        return not re.match(r"\S+\s", row.cells[0]) or not _SENTENCE.search(words[4:])

    while lead and fits(rows[lead - 1]):
        lead -= 1
        if " " in rows[lead].cells[0]:  # Only the last of such comments can hold the names.
            break
    return lead


def _first_full_row(rows: Sequence[Row]) -> int:
    sizes = [len(row.filled) for row in rows]
    common = Counter(sizes)
    usual = max(common, key=lambda size: (size * common[size], size))
    table = [row for row, size in zip(rows, sizes, strict=True) if size == usual][-20:]

    def is_wide(row: Row) -> bool:
        if is_prose(row, table) and len(row.cells) != len(table[-1].cells):
            return not any(len(cell.split()) > 2 for cell in map(str, row.filled))
        # Above an index, a header has an empty first cell.
        return len(row.filled) + (is_blank(row.cells[0]) and usual == 2) > usual / 2

    start = next(index for index, row in enumerate(rows) if is_wide(row))
    for index in range(start + 1, min(len(rows) - 1, start + _LONGEST_PREAMBLE)):
        row, below = rows[index], rows[index + 1 : index + 21]
        if sum(size >= max(usual, _WIDER_THAN_PROSE) for size in sizes[start:index]) > 3:
            break
        if (
            is_wide(row)
            and _may_be_header(row, below)
            and _is_preamble(rows[start:index], row, below)
        ):
            return index
    return start


def _covers(row: Row, below: Sequence[Row]) -> bool:
    """Whether it fills each column that most rows fill, but for the corner."""
    filled = Counter(position for other in below for position in other.positions)
    full = sorted(position for position, times in filled.items() if times * 2 > len(below))
    return set(full[1:] or full) <= set(row.positions)


def _may_be_header(row: Row, below: Sequence[Row]) -> bool:
    if any(kind_of(cell) == "number" and not header_rows.is_year(cell) for cell in row.filled):
        return False
    if not _covers(row, below) or is_prose(row, below):
        return False
    kind, typed = header_rows.label_kind(row, below), typed_columns(below)
    return kind in ("words", "years") or (kind == "text" and not typed)


def _is_preamble(above: Sequence[Row], header: Row, below: Sequence[Row]) -> bool:
    typed = typed_columns(below)
    if typed and all(re.search(r"^#\s*\S|:\s*$", str(row.filled[0])) for row in above):
        return not is_blank(header.cells[0]) or all(len(row.filled) < 3 for row in above)
    after_gap = header.record - above[-1].record > row_step(below)
    # More than a few rows that are wider than the header are a table of their own.
    others = [row for row in above if _covers(row, below) and not is_prose(row, below)]
    if len(others) < 3 and all(_is_wider(row, header, below) for row in others):
        return bool(typed) or after_gap or _is_title(above[-1], below)
    if not typed or header.positions[0] > min(row.positions[0] for row in below):
        return False
    has_data = any(all(kind_of(r.cell(p)) == kind for p, kind in typed.items()) for r in above)
    # A line of prose may have just as many commas. Names do not go on with "by" or "and".
    has_stray = any(len(row.filled) == 1 and is_blank(row.cells[0]) for row in above)
    goes_on = all(any(_GOING_ON.match(str(cell)) for cell in row.filled[1:]) for row in others)
    if len(typed) > 1 and not has_data and (has_stray or goes_on):
        return True
    if after_gap:
        return len(above) == 1 or not has_data
    # An instrument lists its settings as keys and values, above two columns of readings.
    is_settings = len(above) > 1 or kind_of(above[0].cell(1)) != "text"
    return is_settings and len(typed) == len(header.filled) == 2 and not has_data


def _is_wider(row: Row, header: Row, below: Sequence[Row]) -> bool:
    """Whether a row reaches past the table, and not with the name of an empty column."""
    is_wider = row.positions[-1] > max(other.positions[-1] for other in [header, *below])
    has_sentence = any(len(str(cell).split()) > 3 for cell in row.filled)
    is_complete = header.positions[0] <= row.positions[0]
    return is_wider and is_complete and (has_sentence or len(row.cells) > len(header.cells))


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    is_lone = len(row.filled) == 1 and kind_of(row.filled[0]) == "text"
    return is_lone or is_prose(row, below[:20])


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    typed = typed_columns(below)
    kinds = {position: kind_of(row.cell(position)) for position in typed}
    if set(kinds.values()) == {"missing"} and not any(is_blank(row.cell(p)) for p in typed):
        return False
    if not any(kind == typed[position] for position, kind in kinds.items()):
        return bool(below) or any(kind_of(cell) == "text" for cell in row.filled)
    if any(kind not in (typed[position], "missing") for position, kind in kinds.items()):
        return True
    # Years or a count can name columns, unless the next rows look the same.
    alike = [_is_series(other, list(typed)) for other in below[:20]]
    return _is_series(row, list(typed)) and not (alike[0] and 2 * sum(alike) >= len(alike))


def _is_series(row: Row, positions: list[int]) -> bool:
    texts = [str(row.cell(position)).strip() for position in positions]
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 5]
    if not numbers or len(numbers) < len([text for text in texts if text]):
        return False
    if all(map(header_rows.is_year, numbers)):
        return len(set(numbers)) == len(numbers)
    is_count = all(b - a == 1 for a, b in pairwise(numbers))
    has_corner = kind_of(row.cell(0)) != "number"
    return is_count and len(numbers) > 2 and (numbers[0] == 0 or (numbers[0] == 1 and has_corner))
