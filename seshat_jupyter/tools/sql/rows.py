"""A few rows, as text for the model and a table for the person."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.data.sql.database import Rows
from seshat_jupyter.runtime.tool_context import ToolContext

MOST_COLUMNS = 40
_CELL_CHARACTERS = 120


@dataclass(frozen=True)
class Shown:
    columns: Sequence[str]
    cells: Sequence[Sequence[str]]
    left_out: Sequence[str]

    @classmethod
    def of(cls, context: ToolContext, found: Rows) -> "Shown":
        def cell(column: str, value: object) -> str:
            if value is None:
                return "NULL"
            if isinstance(value, bytes | bytearray | memoryview):
                return f"<{len(value):,} bytes>"
            # Redacted whole and under its column's name, since half a secret is not recognised.
            [text] = context.privacy.redact_data({column: str(value)[:10_000]}).values()
            return shorten(text, _CELL_CHARACTERS)

        columns = list(found.columns[:MOST_COLUMNS])
        cells = [list(map(cell, columns, row)) for row in found.rows]
        return cls([shorten(name, 80) for name in columns], cells, found.columns[MOST_COLUMNS:])

    @property
    def text(self) -> str:
        rows = [self.columns, *self.cells]
        widths = [min(30, max(map(len, column))) for column in zip(*rows, strict=True)]
        lines = [" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        more = [f"Columns left out: {listed(self.left_out, 60)}."] * bool(self.left_out)
        return "\n".join([*lines, *more])

    @property
    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = "".join(row("td", cells) for cells in self.cells)
        head = f"<thead>{row('th', self.columns)}</thead>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{body}</tbody></table>'
