"""Writes the code that drops a footer and comments. It goes by their words: a table may grow."""

import re
from collections import defaultdict

from seshat_jupyter.data.loading import layout
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.script import literal

_FIRST_WORDS = re.compile(r"\S{1,40}(\s\S{1,40})?")
_SEVERAL = "Several rows are labelled as the total. Use load_table on this file again."


def drop_comments(grid: Grid) -> None:
    """read_csv's own option would also cut a value short at a #."""
    table = grid.script.request.name
    keys = f"{table}[{literal(grid.columns[0].name)}]"
    found = f"{keys}.str.match({literal(grid.comment_pattern)}, na=False)"
    if not grid.is_any_comment:
        found = f"({found} & {table}.count(axis=1).eq(1))"
    grid.script.assign(f"{table}[~{found}]")


def drop_footer(grid: Grid) -> None:
    """Add the steps. They need the footer's columns as they were read, before any conversion."""
    table, steps = grid.script.request.name, grid.script.steps
    totals = [row for row in grid.footer if layout.is_total(row)]
    remarks = [row for row in grid.footer if row not in totals]

    def matching(position: int, pattern: str) -> str:
        column = f'{table}[{literal(grid.columns[position].name)}].astype("string")'
        return f"{column}.str.match(\n    {literal(pattern)}, case=False, na=False\n)"

    steps.append("# The footer is found by what it says, so the table may grow.")
    for row in totals:
        position = layout.label_position(row)
        label = _escaped(row.cells[position].strip().rstrip(":"))
        pattern = rf"\s*{label}:?\s*$"
        steps.append(f"_footer = {matching(position, pattern)}")
        steps.append(f"if _footer.sum() > 1:\n    raise ValueError({literal(_SEVERAL)})")
    starts: dict[int, dict[str, None]] = defaultdict(dict)
    for row in remarks:
        position = layout.label_position(row)
        starts[position][_start(row.cells[position], _may_be_alone(grid, position))] = None
    most = max(map(_size, remarks), default=1)
    for number, (position, patterns) in enumerate(starts.items()):
        found = matching(position, rf"\s*(?:{'|'.join(patterns)})")
        sparse = f" & {table}.count(axis=1).le({most})" * (most < len(grid.columns))
        steps.append(f"_footer {'|=' if totals or number else '='} {found}{sparse}")
    if not any(_may_be_alone(grid, layout.label_position(row)) for row in grid.footer):
        lone = f"{table}.count(axis=1).eq(1)"
        steps.append(f"_footer |= _footer.cummax() & {lone}  # further notes below it")
    steps += [f"{table} = {table}[~_footer]", "del _footer"]


def _size(row: Row) -> int:
    return sum(cell != "" for cell in row.cells)


def _may_be_alone(grid: Grid, position: int) -> bool:
    """Whether a row of data could fill only this column, as a note does."""
    return all(column.has_gaps for column in grid.columns if column.position != position)


def _start(text: str, exact: bool) -> str:
    """Return a pattern for the part of a remark that the next edition of the file will share."""
    marker = layout.remark_marker(text)
    if any(map(str.isalpha, marker)):
        start = marker.removesuffix("s")
    elif exact:
        return _escaped(text.strip()) + r"\s*$"
    else:
        words = _FIRST_WORDS.search(text)
        start = words[0] if words else text
    return re.sub(r"[0-9]+", r"\\d+", _escaped(start))


def _escaped(text: str) -> str:
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)
