"""Chooses and plans a table of a page or a document, wherever that came from."""

import re
from collections.abc import Callable
from dataclasses import replace

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.loading.decisions import Convention, Judge
from seshat_jupyter.data.loading.delimited import finish_csv
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.request import LoadError, LoadPlan
from seshat_jupyter.data.loading.script import Script
from seshat_jupyter.documents.tables import Table

_LISTED = 40
_REASON = "as in the page's language"
_LANGUAGES = {
    # Templates say English whatever the page's language is.
    r"en(?!-za)": Convention(".", _REASON, only_thousands=True),
    r"ja|zh|ko|he|th": Convention(".", _REASON),
    r"(de|fr|it|nl|pt|pl|cs|sv|da|nb|fi|ru|tr)(?!-ch|-li)|es-es": Convention(",", _REASON),
}


def plan_rows(script: Script, table: Table) -> LoadPlan:
    """Finish a script whose source gives `table.delimited()`."""
    script.arguments["sep"] = "\t"
    if table.is_keyed and script.request.header_row is None:
        script.request = replace(script.request, header_row=0)
    grid = Grid(script, "row")
    rows = enumerate(table.records())
    grid.read(Row(at + 1, at, cells, is_heading=at < table.header) for at, cells in rows)
    grid.finish(complete=True)
    fitting = (c for tag, c in _LANGUAGES.items() if re.match(rf"(?i)({tag})\b", table.language))
    decisions = Judge(script, "row", next(fitting, None)).decide(grid.columns)
    finish_csv(grid, decisions, complete=True)
    plan = script.plan()
    if not table.absent:
        return plan
    warning = (
        f"The page holds only part of this table: {count(table.absent, 'more row')} would come by "
        "scrolling or paging. Look for an export, or for the request with its data."
    )
    return replace(plan, warnings=(warning,))


def choose(
    tables: list[Table], asked: str | None, *, by_words: bool, quoted: Callable[[str], str] = str
) -> int:
    """Return the position, from 1, of the table that `asked` numbers or names."""
    if not tables:
        raise LoadError(
            "No table was found. A scan needs OCR first, and values that are only placed side by "
            "side have to be read as text."
        )
    numbered = dict(enumerate(tables, 1))
    if asked is None:
        fitting = {n: table for n, table in numbered.items() if _has_data(table)} or numbered
    elif asked.isdecimal() and len(asked) < 7 and int(asked) in numbered:
        return int(asked)
    else:
        fitting = _named(numbered, " ".join(asked.casefold().split())) if by_words else {}
    if len(fitting) == 1:
        return next(iter(fitting))
    problem = "sheet does not name one table. " if asked is not None else ""
    said = (
        f'{problem}It has {count(len(tables), "table")}. Pass sheet, from "1" to "{len(tables)}".'
    )
    lines = [_described(*entry) for entry in list((fitting or numbered).items())[:_LISTED]]
    raise LoadError(f"{said}\n{quoted(chr(10).join(lines))}", said)


def _has_data(table: Table) -> bool:
    """As with a workbook's cover, a single row or a short column is not what is meant."""
    return len(table.rows) > (1 if len(table.rows[0]) > 1 else 20)


def _named(tables: dict[int, Table], asked: str) -> dict[int, Table]:
    if page := re.fullmatch(r"page (\d{1,6})", asked):
        spans = {n: list(map(int, re.findall(r"\d+", t.place))) for n, t in tables.items()}
        return {n: tables[n] for n, at in spans.items() if at and at[0] <= int(page[1]) <= at[-1]}
    exact = {n: table for n, table in tables.items() if table.title.casefold() == asked}
    words = re.compile(rf"(?<!\w){re.escape(asked)}(?!\w)")
    return exact or {n: t for n, t in tables.items() if words.search(t.title.casefold())}


def _described(number: int, table: Table) -> str:
    first = table.names() or replace(table, header=1).names()
    facts = [table.place, shorten(table.title, 60), f"{len(table.rows)} × {len(first)}"]
    return f"{number}: {', '.join(filter(None, facts))}: {shorten(' | '.join(first), 100)}"
