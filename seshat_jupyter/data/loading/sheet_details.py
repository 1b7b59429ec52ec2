"""What calamine does not tell about an xlsx sheet: its formulas, and formats that add zeros."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from seshat_jupyter.documents import sheet_spans

_CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*)(?<!/)>(.{0,20000}?)</(?:\w+:)?c>", re.DOTALL)
_TELLING = re.compile(rb"""[<:]f[\s>/]|t=["']e["']""")
_ATTRIBUTE = re.compile(rb"""(\w+)=["']([^"']*)""")
_VALUE = re.compile(rb"[<:](?:v|is)>\s*(<|[^<]*)")
_PADDED = re.compile(r"(00+)(?:\.(0+))?(?:;.*)?")
_BLOCK = 1 << 20


class SheetDetails:
    """All by the position of the column."""

    def __init__(self) -> None:
        self.padded: dict[int, Counter[str]] = defaultdict(Counter)  # Formats, as Python's.
        self._errors: set[int] = set()
        self._unsaved: set[int] = set()
        self._zeros: set[int] = set()
        self._calculated = False

    def remarks(self, position: int) -> Iterator[str]:
        advice = "open and save the workbook in a spreadsheet program to calculate them"
        if position in self._errors:
            yield "has formula errors, read as missing"
        if position in self._unsaved:
            yield f"has formulas that were saved with no value, read as missing: {advice}"
        # XlsxWriter stores 0 for each formula.
        if position in self._zeros and not self._calculated:
            yield f"has formulas that are all saved as 0, perhaps with no value: {advice}"

    def add(
        self, attributes: dict[bytes, bytes], content: bytes, formats: dict[bytes, str]
    ) -> None:
        letters = attributes.get(b"r", b"").rstrip(b"0123456789")
        position, kind = sheet_spans.column_number(letters) - 1, attributes.get(b"t", b"n")
        found = _VALUE.search(content)
        value = found[1].strip() if found and not content[found.end() :].startswith(b"/") else b""
        if kind == b"e":
            self._errors.add(position)
        elif _TELLING.search(content):
            if value == b"0":
                self._zeros.add(position)
            elif value or (kind == b"str" and re.search(rb"[<:]v[\s/>]", content)):
                self._calculated = True
            else:
                self._unsaved.add(position)
        if kind == b"n" and value and (spelling := formats.get(attributes.get(b"s", b""))):
            self.padded[position][spelling] += 1


def sheet_details(path: Path, sheet: str) -> SheetDetails:
    details = SheetDetails()
    if not zipfile.is_zipfile(path):
        return details
    with zipfile.ZipFile(path) as archive:
        if not (part := sheet_spans.part_of(archive, sheet)):
            return details
        formats, rest = _padding_formats(archive), b""
        with archive.open(part) as xml:
            while more := xml.read(_BLOCK):
                block = rest + more
                end = block.rfind(b"row>") + 1
                block, rest = block[:end], block[end:][-_BLOCK:]
                if formats or _TELLING.search(block):
                    for attributes, content in _CELL.findall(block):
                        if formats or _TELLING.search(attributes + content):
                            details.add(dict(_ATTRIBUTE.findall(attributes)), content, formats)
    return details


def _padding_formats(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """Return formats such as 00000 and 00.00, by the number of the style."""
    links = sheet_spans.linked_parts(archive, sheet_spans.workbook_part(archive) or "")
    styles = sheet_spans.parsed_part(archive, next((m for _, k, m in links if k == "styles"), None))
    spellings = {}
    for entry in styles.iterfind("{*}numFmts/{*}numFmt"):
        if found := _PADDED.fullmatch(entry.get("formatCode", "")):
            width = max(found.end(1), found.end(2))
            spellings[entry.get("numFmtId")] = f"{{:0{width}.{len(found[2] or '')}f}}"
    return {
        str(number).encode(): spellings[style.get("numFmtId")]
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in spellings
    }
