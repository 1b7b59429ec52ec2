"""PDF, Word, Excel and HTML documents as Markdown, in parts that can be cited. This blocks."""

import codecs
import contextlib
import io
import re
import threading
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.documents.sheet_spans import spanned_cells
from seshat_jupyter.system.decoding import encoding_of

Kind = Literal["pdf", "docx", "xlsx", "html"]

MAX_BYTES = 100_000_000
MAX_HTML_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 200_000_000
MAX_PAGES = 2_000
MAX_CELLS = 2_000_000
MAX_DEPTH = 1_000
MAX_CHARACTERS = 20_000_000

_LIBRARIES: dict[Kind, tuple[str, ...]] = {
    "pdf": ("pypdfium2",),
    "docx": ("mammoth", "html_to_markdown"),
    "xlsx": ("python_calamine",),
    "html": ("html_to_markdown",),
}
# PDFium may not be used by two threads at once, even for different documents.
_PDFIUM = threading.Lock()
_LABEL = re.compile(rb"""(?i)(?:charset|encoding)=["']?([\w-]+)""")
_OLE = b"\xd0\xcf\x11\xe0"


class DocumentError(PlainError):
    """Its message holds nothing from inside the document, so it passes schema privacy."""


@dataclass(frozen=True, slots=True)
class Part:
    """`place` is "page 3", "sheet Sales", "section Results", or "start" before any heading."""

    place: str
    text: str


def document_parts(content: bytes, kind: Kind) -> list[Part]:
    """Return the parts that have text, in order. Raises `DocumentError`."""
    _require(kind)
    if len(content) > (limit := MAX_HTML_BYTES if kind == "html" else MAX_BYTES):
        raise DocumentError(f"The document is past the limit of {limit // 10**6} MB.")
    read = {"pdf": _pages, "docx": _word, "xlsx": _sheets, "html": _web_page}[kind]
    parts, characters = [], 0
    try:
        with _PDFIUM if kind == "pdf" else contextlib.nullcontext():
            for part in read(content):
                if text := replace_surrogates(part.text).strip():
                    parts.append(Part(part.place, text))
                characters += len(text)
    except DocumentError:
        raise
    except Exception as error:  # Each library has many errors of its own for a broken file.
        if "password" in str(error).lower():
            raise DocumentError("The document has a password. Save a copy without one.") from None
        raise DocumentError(f"The file is damaged, or is not {kind.upper()}.") from error
    if characters > MAX_CHARACTERS:
        raise DocumentError(f"The document has over {MAX_CHARACTERS:,} characters. Split it.")
    if kind == "pdf" and not parts:
        raise DocumentError("The PDF has no text. If it is a scan, run OCR on it first.")
    return parts


def _require(kind: Kind) -> None:
    for module in _LIBRARIES[kind]:
        if not find_spec(module):
            raise DocumentError(
                f"Reading {kind.upper()} needs {module}: pip install 'seshat-jupyter[web]'"
            )


def _pages(content: bytes) -> list[Part]:
    import pypdfium2

    parts, characters = [], 0
    with contextlib.closing(pypdfium2.PdfDocument(content)) as document:
        if len(document) > MAX_PAGES:
            raise DocumentError(
                f"The PDF has {len(document):,} pages, past the limit of {MAX_PAGES:,}. Split it."
            )
        for number, page in enumerate(document, 1):
            with contextlib.closing(page), contextlib.closing(page.get_textpage()) as words:
                text = words.get_text_range()
            # PDFium marks the hyphen of a word that was broken over two lines.
            text = re.sub("[\x02\ufffe]", "", text).replace("\r\n", "\n")
            parts.append(Part(f"page {number}", text))
            if (characters := characters + len(text.strip())) > MAX_CHARACTERS:
                break
    return parts


def _archive(content: bytes) -> zipfile.ZipFile:
    if content.startswith(_OLE):
        raise DocumentError(
            "The document has a password, or is in the format of Office 97. Save it again."
        )
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DocumentError(f"The document unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB.")
    if archive.testzip():  # So that no library meets a member that is larger than it says.
        raise zipfile.BadZipFile
    return archive


def _word(content: bytes) -> Iterator[Part]:
    import mammoth

    _archive(content).close()
    converted = mammoth.convert_to_html(io.BytesIO(content), convert_image=lambda image: [])
    return _sections(html_as_markdown(converted.value))


def _web_page(content: bytes) -> Iterator[Part]:
    if (page := page_text(content)) is None:
        raise DocumentError("The file is binary, not HTML.")
    return _sections(html_as_markdown(page))


def page_text(content: bytes, content_type: str = "") -> str | None:
    """Decode a page or a response, or return None for binary data. Its label replaces a guess."""
    if (encoding := encoding_of(content)) is None:
        return None
    labels = _LABEL.findall(content_type.encode() + b" " + content[:4096])
    for label in labels if encoding.guessed else ():
        with contextlib.suppress(LookupError, UnicodeError):
            # Servers say Latin-1 by default, whatever they send.
            if (name := codecs.lookup(label.decode()).name) not in ("iso8859-1", "ascii"):
                return content.decode(name, "replace")
    return encoding.decode(content)


def html_as_markdown(html: str) -> str:
    """Raises `DocumentError`, also if any of the text would be left out."""
    _require("html")
    from html_to_markdown import ConversionOptions, convert

    options = ConversionOptions(
        extract_metadata=False, skip_images=True, compact_tables=True, max_depth=MAX_DEPTH
    )
    try:
        converted = convert(html, options)
    except Exception as error:  # It has many errors of its own.
        raise DocumentError("The HTML cannot be converted to Markdown.") from error
    if converted.warnings:
        raise DocumentError(f"The page nests its elements over {MAX_DEPTH:,} deep.")
    return converted.content or ""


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


def _sheets(content: bytes) -> Iterator[Part]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with _archive(content) as archive:
        sheets = (name for name in archive.namelist() if name.endswith(".xml"))
        if sum(spanned_cells(archive, name, MAX_CELLS) for name in sheets) > MAX_CELLS:
            raise DocumentError(
                f"The workbook spans over {MAX_CELLS:,} cells. Load it as a table instead."
            )
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()
                yield Part(f"sheet {sheet.name}", _table(rows))


def _table(rows: Iterable[Iterable[object]]) -> str:
    def shown(cell: object) -> str:
        whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16
        return " ".join((f"{cell:.0f}" if whole else str(cell)).split()).replace("|", "\\|")

    table = [cells for row in rows if any(cells := [shown(cell) for cell in row])]
    if table:
        table.insert(1, ["---"] * len(table[0]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)
