"""Gets the table that `load_table` is asked for from a URL, a browser's page or a document."""

import asyncio
import hashlib
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.documents.markdown import MAX_BYTES, document_tables, html_tables, kind_of
from seshat_jupyter.documents.tables import Table
from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.tools.web.untrusted import untrusted

MAX_DOWNLOAD_BYTES = 200_000_000
MAX_PAGE_BYTES = 20_000_000

_LISTED = 40
_DATA_SUFFIX = re.compile(
    r"(?i)(\.(csv|tsv|txt|jsonl?|ndjson|xls[xmb]?|ods|parquet|feather))?(\.(gz|bz2|xz|zip))?$"
)


@dataclass(frozen=True)
class DataFile:
    content: bytes
    suffix: str


@dataclass(frozen=True)
class Source:
    """`origin` is where it is from, for a comment. `digest` is that of a local document."""

    origin: str
    holds: DataFile | list[Table]
    warning: str = ""
    digest: str = ""


async def from_url(context: ToolContext, given: str) -> Source:
    from seshat_jupyter.tools.web.fetch import fetch
    from seshat_jupyter.tools.web.outbound import cleared_redirect, outgoing_url
    from seshat_jupyter.tools.web.responses import is_html, text_of

    url = outgoing_url(context, given)
    fetched = await fetch(
        context,
        url,
        max_bytes=MAX_DOWNLOAD_BYTES,
        seconds=120,
        on_redirect=partial(cleared_redirect, context, argument="path"),
    )
    if fetched.status >= 300:
        raise WebError(f"{fetched.url.host} answered with HTTP {fetched.status}.")

    def read() -> DataFile | list[Table]:
        content = fetched.content
        if (kind := kind_of(content)) == "pdf" or kind == "docx":
            return document_tables(content, kind)
        text = None if kind else text_of(fetched)
        if text and is_html(fetched, text):
            if len(content) > MAX_PAGE_BYTES:
                raise WebError(f"The page is past the limit of {MAX_PAGE_BYTES // 10**6} MB.")
            if not (tables := html_tables(text)):
                raise WebError(
                    "The URL gave a web page with no table, perhaps a login. If it needs "
                    'JavaScript, call browser_open, and then pass path="browser:".'
                )
            return tables
        # The saved file will have no label to go by.
        if text and "charset" in fetched.headers.get("content-type", "").lower():
            content = content if "\ufffd" in text else text.encode()
        name = PurePosixPath(fetched.url.target.partition("?")[0]).name
        suffix = found[0].lower() if (found := _DATA_SUFFIX.search(name)) else ""
        return DataFile(content, suffix or (f".{kind}" if kind else ".txt" if text else ".data"))

    return Source(str(url), await asyncio.to_thread(read))


async def from_browser(context: ToolContext, page_id: str | None) -> Source:
    if not context.can_use("browser_extract"):
        raise PlainError("A browser's page is read with browser_extract, which is not available.")
    from seshat_jupyter.tools.browser.readers import rendered_page

    url, html, pending = await rendered_page(context, page_id)
    # The rest of the address is the page's to choose, and may hold a session's key.
    origin = f"{re.split('[?#;]', url)[0]}, as the browser showed it"
    return Source(origin, await asyncio.to_thread(html_tables, html), pending)


def from_document(path: Path, written_as: str) -> Source:
    content = read_file(path, MAX_BYTES)
    tables = document_tables(content, "pdf" if kind_of(content) == "pdf" else "docx")
    return Source(written_as, tables, digest=hashlib.sha256(content).hexdigest())


def choose(tables: list[Table], asked: str | None, *, by_words: bool) -> tuple[Table, str]:
    """Return the table that `asked` numbers or names, and which one that is."""
    if not tables:
        raise PlainError(
            "No table was found. A scan needs OCR first, and values that are only placed side by "
            "side have to be read as text."
        )
    numbered = dict(enumerate(tables, 1))
    if asked is None:
        # As with a workbook's cover, a single row or column is not what is meant.
        wide = {n: t for n, t in numbered.items() if len(t.rows) > 1 and len(t.rows[0]) > 1}
        fitting = wide or numbered
    elif asked.isdecimal() and len(asked) < 7 and int(asked) in numbered:
        fitting = {int(asked): numbered[int(asked)]}
    else:
        fitting = _named(numbered, " ".join(asked.casefold().split())) if by_words else {}
    if len(fitting) == 1:
        [(number, table)] = fitting.items()
        place = f" ({table.place})" if table.place else ""
        return table, f"table {number} of {len(tables)}{place}"
    problem = "sheet does not name one table. " if asked is not None else ""
    said = (
        f'{problem}It has {count(len(tables), "table")}. Pass sheet, from "1" to "{len(tables)}".'
    )
    lines = [_described(*entry) for entry in list((fitting or numbered).items())[:_LISTED]]
    raise PlainError(f"{said}\n{untrusted(chr(10).join(lines))}", said)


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
