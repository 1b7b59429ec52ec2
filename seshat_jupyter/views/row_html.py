"""Draws the rows behind a line of a diff. Words and strike-through carry what colour does."""

from seshat_jupyter.core.changed_rows import ChangedRow, ChangedRows
from seshat_jupyter.views.html import AMBER, GREEN, GREY, RED, coloured, escape

_COLOURS = {"removed": RED, "old": RED, "added": GREEN, "new": GREEN, "repeated": GREEN}
_CELL = "text-align:left;white-space:pre;max-width:none;padding:2px 8px"
_MARKED = "background-color:rgba(230,160,0,0.22)"


def draw_rows(table: ChangedRows) -> str:
    names = ("", "row", *table.columns)
    header = "".join(f'<th style="{_CELL}">{escape(name)}</th>' for name in names)
    note = f"<div>{coloured(table.note, GREY)}</div>" if table.note else ""
    return (
        '<div style="overflow-x:auto"><table class="seshat-rows" style="margin:4px 0;'
        f'table-layout:auto"><thead><tr>{header}</tr></thead>'
        f"<tbody>{''.join(map(_row, table.rows))}</tbody></table></div>{note}"
    )


def _row(row: ChangedRow) -> str:
    def cell(text: str, was: str | None) -> str:
        now = escape(text)
        if was is None:
            return f'<td style="{_CELL}">{now}</td>'
        before = f"<del>{escape(was)}</del> → " if was else ""
        return f'<td style="{_CELL};{_MARKED}">{before}<b>{now}</b></td>'

    mark = f'<td style="{_CELL}">{coloured(row.mark, _COLOURS.get(row.mark, AMBER))}</td>'
    return f"<tr>{mark}{cell(row.label, None)}{''.join(map(cell, row.cells, row.was))}</tr>"
