"""How far the sheets of an xlsx file reach, found without loading them.

calamine allocates every cell up to the last filled one, and ends the process if it cannot.
"""

import re
import zipfile
from xml.etree import ElementTree

_FILLED = re.compile(
    rb"""<(?:\w+:)?c(?=[\s>])(?=[^<>]*(?<!/)>)(?:[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10}))?"""
)
_BLOCK = 1 << 20
_LONGEST_TAG = 1_000


def spanned_cells(archive: zipfile.ZipFile, part: str, most: int) -> int:
    """Return a sheet's rows times its columns, or its count of cells if that is more.

    Cells may repeat an address, or have none. It stops at the first count past `most`.
    """
    rows = columns = filled = 0
    open_tag = b""
    with archive.open(part) as xml:
        while max(rows * columns, filled) <= most and (more := xml.read(_BLOCK)):
            block = open_tag + more
            open_tag = block[block.rfind(b">") + 1 :][-_LONGEST_TAG:]
            if cells := _FILLED.findall(block):
                letters, numbers = zip(*cells, strict=True)
                rows = max(rows, *(int(number or 0) for number in set(numbers)))
                columns = max(columns, *map(_column, set(letters)))
                filled += len(cells)
    return max(rows * columns, filled)


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("@")
    return number


def part_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """Return the member that holds a sheet, or None for another layout, such as OpenDocument's."""
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return None
    ids = {
        value
        for entry in book.iterfind(".//{*}sheet")
        if entry.get("name") == sheet
        for attribute, value in entry.items()
        if attribute.endswith("}id")
    }
    targets = (link.get("Target", "") for link in links if link.get("Id") in ids)
    paths = {(path[1:] if path.startswith("/") else f"xl/{path}").lower() for path in targets}
    return next((name for name in archive.namelist() if name.lower() in paths), None)
