"""Rows from a service: short lines for the model, and a DataFrame or a table for the person."""

import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from urllib.parse import quote

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.execution.assets import Displayed
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.pages import PAGE_CHARACTERS, page_of
from seshat_jupyter.tools.web.untrusted import untrusted

Cell = str | int | datetime | None
Row = Mapping[str, Cell]

# The same pandas types whatever the rows hold, so that pages can be joined.
TEXT, WHOLE, TIME = "string", "Int64", "datetime64[s, UTC]"

_SHOWN_CHARACTERS = 200


def listing(
    context: ToolContext, columns: Mapping[str, str], rows: Sequence[Row], notes: Sequence[str]
) -> ToolResult:
    """This blocks. What the services list is public, so it passes schema privacy."""
    redact = context.redact
    cells = [
        [redact(cell) if isinstance(cell := row[name], str) else cell for name in columns]
        for row in rows
    ]
    lines = _lines(list(columns), cells)
    text = "\n".join([untrusted(lines) if rows else "Nothing was found.", *notes])
    if pandas := sys.modules.get("pandas"):
        view = pandas.DataFrame(cells, columns=list(columns), dtype=object).astype(dict(columns))
    else:
        table = [_table(list(columns), cells) if rows else "Nothing was found.", *map(_text, notes)]
        view = Displayed({"text/markdown": "\n\n".join(table), "text/plain": text})
    return ToolResult(text, view=view, without_values=text)


def reading(context: ToolContext, text: str, offset: int) -> ToolResult:
    """This blocks. One page of an article or a discussion."""
    return plain(page_of(context, context.redact(text), offset))


def facts(row: Row) -> str:
    return "\n".join(
        f"{name}: {shown(cell, 500)}" for name, cell in row.items() if cell is not None
    )


def shown(cell: Cell, limit: int = _SHOWN_CHARACTERS) -> str:
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M}Z"
    return "" if cell is None else shorten(str(cell), limit)


def _lines(names: Sequence[str], cells: Sequence[Sequence[Cell]]) -> str:
    """Shorten the cells until every row fits in one result. Links go last: a cut one is no use."""
    for words, links in ((_SHOWN_CHARACTERS, 500), (100, 300), (60, 200), (40, 80), (30, 30)):
        limits = [links if name == "url" else words for name in names]
        rows = [names, *(list(map(shown, row, limits)) for row in cells)]
        text = "\n".join(" | ".join(cell.replace("|", "¦") for cell in row) for row in rows)
        if len(text) <= PAGE_CHARACTERS:
            break
    return text


def _table(names: Sequence[str], cells: Sequence[Sequence[Cell]]) -> str:
    def show(name: str, cell: Cell) -> str:
        if name == "url" and (host := re.match("https?://([^/?#]+)", str(cell))):
            address = quote(str(cell), safe="%/:?#=&+,;@~").replace("&", "&amp;")
            return f"[{_text(shown(host[1]))}]({address})"
        return _text(shown(cell))

    rows = [names, [":--"] * len(names), *(list(map(show, names, row)) for row in cells)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(text: str) -> str:
    """Entities cannot become markup or links. MathJax pairs delimiters only within one element."""
    escaped = re.sub(r"[!-+./:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", text)
    return re.sub("&#(36|92);", r"<span>\g<0></span>", escaped)
