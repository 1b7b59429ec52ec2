"""The text of an output's HTML."""

from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.grids import grid_text, under_row_name
from seshat_jupyter.documents.tables import Table


def html_text(html: str, redact: Redact) -> str:
    from seshat_jupyter.documents.web_pages import as_shown

    def drawn(table: Table) -> str:
        """A cell that spans is repeated, so that each row stands alone."""
        rows = [[cell.text for cell in row] for row in table.rows]
        head = table.header_rows()
        if not table.header:  # What looks like names may be a key and its value.
            rows[:head] = [under_row_name(redact, row) for row in rows[:head]]
        text = grid_text(rows[:head], rows[head:], redact)
        return text + f"\n[Left out: {table.absent:,} rows not in the output]" * bool(table.absent)

    return as_shown(html, drawn)
