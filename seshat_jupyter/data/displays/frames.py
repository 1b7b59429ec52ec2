"""The columns and the text that pandas and polars leave out when they print a table."""

import sys
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.html_text import html_text
from seshat_jupyter.data.kinds import classify

_MOST_COLUMNS = 300
_LONGEST_CELL = 100_000


def unabridged(table: Any, printed: str, redact: Redact) -> str | None:
    """Return the rows that were `printed` in full, or None if they already are."""
    if "..." not in printed and "…" not in printed:
        return None
    kind, library = classify(type(table))
    frame = table.to_frame() if kind == "series" else table
    rows, columns = frame.shape
    is_wide = columns > _MOST_COLUMNS
    if library == "pandas":
        pandas = sys.modules["pandas"]
        with pandas.option_context("display.max_columns", None, "display.max_colwidth", None):
            if not is_wide and repr(table) == printed:
                return None
        most, few = map(pandas.get_option, ("display.max_rows", "display.min_rows"))
        shown = (few or most) if most and rows > most else None
        page = frame.iloc[:, :_MOST_COLUMNS].to_html(max_rows=shown)
        if kind == "series":  # Its last line has its name and type.
            return f"{html_text(page, redact)}\n{printed.rpartition(chr(10))[2]}"
    else:
        with sys.modules["polars"].Config(tbl_cols=-1, fmt_str_lengths=_LONGEST_CELL):
            if not is_wide and str(table) == printed:
                return None
            page = frame[:, :_MOST_COLUMNS]._repr_html_()
        page = page[page.index("<table") :]
    rest = f", of which the first {_MOST_COLUMNS} were read" * is_wide
    return f"{html_text(page, redact)}\n[{count(rows, 'row')} × {count(columns, 'column')}{rest}]"
