"""Gets the table that `load_table` is asked for from a URL, a browser's page or a document."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.documents.markdown import (
    MAX_BYTES,
    MAX_HTML_BYTES,
    document_tables,
    html_tables,
    kind_of,
)
from seshat_jupyter.documents.tables import Table
from seshat_jupyter.policy.addresses import WebError
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file, sha256

MAX_DOWNLOAD_BYTES = 200_000_000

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
            if len(content) > MAX_HTML_BYTES:
                raise WebError(f"The page is past the limit of {MAX_HTML_BYTES // 10**6} MB.")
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
    return Source(written_as, tables, digest=sha256(content))
