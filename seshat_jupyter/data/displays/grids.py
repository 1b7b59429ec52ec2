"""A table of text, cut to fit, with a line that says what was left out."""

import re
from collections.abc import Sequence

from seshat_jupyter.core.text import count, listed
from seshat_jupyter.data.displays import Redact

ROOM = 10_500

_CELL_WIDTHS = (2_000, 500, 200, 100)
_FEWEST_ROWS = 12
_MOST_ROWS = 1_000
_KEY = re.compile(r"[^\W\d][\w.-]{0,60}( \w{1,20})?:?")

Row = Sequence[str]


def under_name(redact: Redact, name: str, value: str) -> str:
    return str(*redact({name: value}).values())


def under_row_name(redact: Redact, row: Row) -> list[str]:
    """A secret's name may be on its left: in the index, or in a column of keys after that."""
    cells = list(row)
    for at, name in enumerate(row[:2]):
        for after in range(at + 1, len(row)) if _KEY.fullmatch(name) else ():
            cells[after] = cells[after] and under_name(redact, name, cells[after])
    return cells


def grid_text(head: Sequence[Row], body: Sequence[Row], redact: Redact) -> str:
    """Long cells give way first, then middle rows, and the last columns only after those."""
    width = max(map(len, (*head, *body)), default=0)
    head = [[*row, *[""] * (width - len(row))] for row in head]
    levels = [list(dict.fromkeys(filter(None, column))) for column in zip(*head, strict=True)]
    labels = [redact(" ".join(names)) for names in levels]

    def cleared(row: Row) -> list[str]:
        cells = [*under_row_name(redact, row), *[""] * (width - len(row))]
        for at, names in enumerate(levels or [[]] * width):
            for name in [name for name in names if "[REDACTED" not in name] or [""]:
                cells[at] = cells[at] and under_name(redact, name, cells[at])
        return cells

    # No more can fit, as each cell takes a character or more.
    most = max(_FEWEST_ROWS, min(_MOST_ROWS, ROOM // max(width, 1)))
    rows = [cleared(row) for row in _ends(body, most)]
    kept, columns = len(rows), width

    def lines(limit: int) -> list[str]:
        shown = [_line(row[:columns], limit) for row in _ends(rows, kept)]
        if kept < len(body):
            shown.insert((kept + 1) // 2, _line(["…"] * columns, limit))
        return [_line(labels[:columns], limit)] * bool(labels) + shown

    def excess(limit: int) -> float:
        return sum(len(line) + 1 for line in lines(limit)) / ROOM

    limit = next((each for each in _CELL_WIDTHS if excess(each) <= 1), _CELL_WIDTHS[-1])
    while (over := excess(limit)) > 1 and kept > _FEWEST_ROWS:
        kept = max(_FEWEST_ROWS, int(kept / over))
    while (over := excess(limit)) > 1 and columns > 1:
        columns = max(1, int(columns / over))
    gone = [f"{count(len(body) - kept, 'row')} in the middle"] * (kept < len(body))
    if any(len(cell) > limit for row in _ends(rows, kept) for cell in row[:columns]):
        gone.append(f"text past {limit:,} characters")
    if columns < width:
        names = listed([label[:40] for label in labels[columns:]], 60)
        gone.append(f"the last {count(width - columns, 'column')}: {names}".removesuffix(": "))
    return "\n".join([*lines(limit), *[f"[Left out: {'; '.join(gone)}]"] * bool(gone)])


def _ends(rows: Sequence[Row], kept: int) -> Sequence[Row]:
    return rows if len(rows) <= kept else [*rows[: (kept + 1) // 2], *rows[-(kept // 2) :]]


def _line(cells: Row, limit: int) -> str:
    cut = (cell if len(cell) <= limit else cell[:limit] + "…" for cell in cells)
    return "|".join('"' + c.replace('"', '""') + '"' if "|" in c else c for c in cut)
