"""The one route from a PDF, Word, Excel or HTML document to its text or its tables. This blocks."""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import IO, Literal

from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.documents import word, workbooks
from seshat_jupyter.documents.charsets import page_text
from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.tables import Table

Kind = Literal["pdf", "docx", "xlsx", "html"]

# It goes up when the same document gives other text, so that an index reads it again.
TEXT_VERSION = 2
MAX_BYTES = 100_000_000
MAX_HTML_BYTES = 20_000_000
MAX_CHARACTERS = 20_000_000

_LIBRARIES: dict[Kind, tuple[str, ...]] = {
    "pdf": ("pypdfium2", "pdfplumber"),
    "docx": ("mammoth",),
    "xlsx": ("python_calamine",),
    "html": (),
}


@dataclass(frozen=True, slots=True)
class Part:
    """`place` is "page 3", "sheet Sales", "section Results", or "start" before any heading."""

    place: str
    text: str


def kind_of(source: bytes | IO[bytes]) -> Kind | None:
    """Tell a PDF, Word or Excel document by its content: names and servers are often wrong."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    file.seek(0)
    head = file.read(1024)
    # Some servers put text before a PDF. One that only mentions a PDF has no binary marker.
    if re.search(rb"\A(\xef\xbb\xbf)?\s*%PDF-|%PDF-\d\.\d\s+%[\x80-\xff]", head):
        return "pdf"
    if head.startswith(b"PK"):
        with contextlib.suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
            folders = {name.partition("/")[0] for name in zipfile.ZipFile(file).namelist()}
            return "docx" if "word" in folders else "xlsx" if "xl" in folders else None
    return None


def document_parts(content: bytes, kind: Kind) -> list[Part]:
    """Return the parts that have text, in order. Raises `DocumentError`."""
    parts, characters = [], 0
    with _reading(content, kind):
        for part in _parts(content, kind):
            if text := replace_surrogates(part.text).strip():
                parts.append(Part(part.place, text))
            if (characters := characters + len(text)) > MAX_CHARACTERS:
                raise DocumentError(
                    f"The document has over {MAX_CHARACTERS:,} characters. Split it."
                )
    if kind == "pdf" and not parts:
        raise DocumentError("The PDF has no text. If it is a scan, run OCR on it first.")
    return parts


def document_text(content: bytes, kind: Kind) -> str:
    """Return all parts as one text. A section shows its own heading, and other parts are named."""
    named = kind in ("pdf", "xlsx")
    parts = document_parts(content, kind)
    return "\n\n".join(f"[{part.place}]\n{part.text}" if named else part.text for part in parts)


def document_tables(content: bytes, kind: Literal["pdf", "docx"]) -> list[Table]:
    with _reading(content, kind):
        if kind == "docx":
            return html_tables(word.as_html(content))
        from seshat_jupyter.documents import pdf

        return pdf.tables(content)


def html_as_markdown(html: str, url: str = "", *, titled: bool = False) -> str:
    from seshat_jupyter.documents import web_pages

    return web_pages.as_markdown(html, url, titled=titled)


def html_tables(html: str) -> list[Table]:
    from seshat_jupyter.documents import web_pages

    return web_pages.tables_in(html)


@contextlib.contextmanager
def _reading(content: bytes, kind: Kind) -> Iterator[None]:
    for module in _LIBRARIES[kind]:
        if not find_spec(module):
            raise DocumentError(
                f"Reading {kind.upper()} needs {module}: pip install 'seshat-jupyter[web]'"
            )
    if len(content) > (limit := MAX_HTML_BYTES if kind == "html" else MAX_BYTES):
        raise DocumentError(f"The document is past the limit of {limit // 10**6} MB.")
    try:
        yield
    except DocumentError:
        raise
    except Exception as error:  # Each library has many errors of its own for a broken file.
        if "password" in str(error).lower():
            raise DocumentError("The document has a password. Save a copy without one.") from None
        raise DocumentError(f"The file is damaged, or is not {kind.upper()}.") from error


def _parts(content: bytes, kind: Kind) -> Iterator[Part]:
    if kind == "pdf":
        from seshat_jupyter.documents import pdf

        return (Part(f"page {page.number}", page.text) for page in pdf.pages(content))
    if kind == "xlsx":
        return (Part(f"sheet {name}", text) for name, text in workbooks.sheets(content))
    if (html := word.as_html(content) if kind == "docx" else page_text(content)) is None:
        raise DocumentError("The file is binary, not HTML.")
    return _sections(html_as_markdown(html))


def _sections(markdown: str) -> Iterator[Part]:
    place, fenced = "start", False
    lines: list[str] = []
    for line in markdown.split("\n"):
        fenced ^= line.startswith("```")
        if not fenced and (heading := re.match(r"#{1,6} +(\S.*)", line)):
            yield Part(place, "\n".join(lines))
            place, lines = f"section {shorten(heading[1].strip('*_ '), 60)}", []
        lines.append(line)
    yield Part(place, "\n".join(lines))
