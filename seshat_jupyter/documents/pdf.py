"""The pages of a PDF as text, with each value of a table under its own column."""

import contextlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pypdfium2

from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.pdf_columns import Found, Span, aligned_tables
from seshat_jupyter.documents.pdf_grids import Grids
from seshat_jupyter.documents.pdf_lines import Phrase, flows_of, lines_of, phrases_of
from seshat_jupyter.documents.pdf_words import PageText
from seshat_jupyter.documents.tables import Table, as_markdown

MAX_PAGES = 2_000

# PDFium may not be used by two threads at once, even for different documents.
_PDFIUM = threading.Lock()
# Running heads and feet take no more lines than this.
_MARGIN_LINES = 3


@dataclass
class _Piece:
    """A table's part on one page, with the lines that are above and below it there."""

    table: Table
    columns: list[Span]
    above: list[str]
    below: list[str]
    is_low: bool


@dataclass
class Page:
    number: int
    text: str
    pieces: list[_Piece]


def pages(content: bytes) -> Iterator[Page]:
    with _PDFIUM:
        document = pypdfium2.PdfDocument(content)
        size = len(document)
    try:
        if size > MAX_PAGES:
            raise DocumentError(
                f"The PDF has {size:,} pages, past the limit of {MAX_PAGES:,}. Split it."
            )
        grids = Grids(content)
        for index in range(size):
            with _PDFIUM, contextlib.closing(document[index]) as page:
                read = _read(index, page, grids)
            yield read
    finally:
        with _PDFIUM:
            document.close()


def _read(index: int, page: Any, grids: Grids) -> Page:
    with contextlib.closing(page.get_textpage()) as text_page:
        text = PageText(text_page)
    phrases = phrases_of(text.words, text)
    found: list[Found] = []
    for flow in flows_of(phrases):
        lines = lines_of(flow)
        if sum(len(line) > 1 for line in lines) > 1:
            ruled = list(grids.tables(index, page, text, flow))
            taken = {phrase for table in ruled for phrase in table.phrases}
            rest = lines_of([phrase for phrase in flow if phrase not in taken]) if ruled else lines
            found += sorted([*ruled, *aligned_tables(rest)], key=lambda table: table.phrases[0].y)
    left, bottom, right, top = page.get_bbox()
    edges = ((-top, -bottom), (left, right), (bottom, top), (-right, -left))
    extent = edges[text.words[0].turns if text.words else 0]
    pieces = [_piece(table, phrases, extent, f"page {index + 1}") for table in found]
    for table, piece in zip(found, pieces, strict=True):
        _write_in(text, table, piece.table)
    return Page(index + 1, _tidied(text.text()) if found else text.text(), pieces)


def _piece(found: Found, phrases: list[Phrase], extent: Span, place: str) -> _Piece:
    top, bottom = min(p.y for p in found.phrases), max(p.y for p in found.phrases)
    above, below = (
        [" ".join(phrase.text for phrase in line) for line in lines_of(part)]
        for part in ([p for p in phrases if p.y < top], [p for p in phrases if p.y > bottom])
    )
    # The line above may also hold the title of a table beside this one.
    line = lines_of([p for p in phrases if p.y < top])[-1] if above else []
    own = [p for p in line if p.left < found.columns[-1][1] and found.columns[0][0] < p.right]
    table = Table(found.rows, title=" ".join(p.text for p in own or line), place=place)
    is_low = extent[1] - bottom < (extent[1] - extent[0]) / 4
    return _Piece(table, found.columns, above, below, is_low)


def _write_in(text: PageText, found: Found, table: Table) -> None:
    words = [word for phrase in found.phrases for word in phrase.words]
    for word in words:
        text.characters[word.start : word.end] = [""] * (word.end - word.start)
    # Its first word may have been drawn long before the rest.
    text.characters[sorted(word.start for word in words)[len(words) // 2]] = (
        f"\n\n{as_markdown(table.texts())}\n\n"
    )


def _tidied(text: str) -> str:
    """Drop the spaces and leading dots that were between the cells."""
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^[ \t.·…_]+$", "", text))


def tables(content: bytes) -> list[Table]:
    """A table that runs over several pages is one."""
    found: list[Table] = []
    before, first = Page(0, "", []), 0
    for page in pages(content):
        for piece in page.pieces:
            if piece is page.pieces[0] and _continues(found, before, piece):
                whole, more = found[-1], piece.table
                rows = whole.rows + more.rows[more.header_rows() * _same_names(whole, more) :]
                found[-1] = replace(whole, rows=rows, place=f"pages {first}–{page.number}")
            else:
                found.append(piece.table)
                first = page.number
        before = page
    # A page does not mark how far a group's name reaches, so only a single row counts as marked.
    return [replace(table, header=int(table.header_rows() == 1)) for table in found]


def _same_names(one: Table, other: Table) -> bool:
    return bool(one.names()) and one.names() == other.names()


def _continues(found: list[Table], before: Page, piece: _Piece) -> bool:
    """It does if only running heads and feet are between, and it has the same columns."""
    if not before.pieces or not (last := before.pieces[-1]).is_low:
        return False
    if max(len(last.below), len(piece.above)) > _MARGIN_LINES:
        return False

    def unnumbered(line: str) -> str:
        return re.sub(r"\b\d{1,3}\b", "", line).strip()

    repeated = {"", *map(unnumbered, last.above)}
    if not all(
        unnumbered(line) in repeated or re.search(r"(?i)\bcont", line) for line in piece.above
    ):
        return False
    if len(piece.columns) != len(last.columns):
        return False
    if _same_names(found[-1], piece.table):
        return True
    pairs = zip(last.columns, piece.columns, strict=True)
    return not piece.table.names() and all(a[0] < b[1] and b[0] < a[1] for a, b in pairs)
