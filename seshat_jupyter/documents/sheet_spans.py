"""How far the sheets of an xlsx file reach, found without loading them.

calamine allocates every cell up to the last filled one, and ends the process if it cannot.
"""

import contextlib
import posixpath
import re
import zipfile
from xml.etree import ElementTree

_FILLED = re.compile(
    rb"""<(?:\w+:)?c(?=[\s>])(?=[^<>]*(?<!/)>)(?:[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10}))?"""
)
_BLOCK = 1 << 20
_LONGEST_TAG = 1_000
_LARGEST_INDEX = 50_000_000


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
                columns = max(columns, *map(column_number, set(letters)))
                filled += len(cells)
    return max(rows * columns, filled)


def column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("@")
    return number


def _plain(path: str) -> str:
    """Programs differ in the case and the slashes of the names."""
    return posixpath.normpath(path.replace("\\", "/")).lstrip("/").lower()


def _member(archive: zipfile.ZipFile, path: str) -> str | None:
    return next((name for name in archive.namelist() if _plain(name) == _plain(path)), None)


def parsed_part(archive: zipfile.ZipFile, name: str | None) -> ElementTree.Element:
    """Return a small part's XML, or an empty element if it is absent or broken."""
    if name and archive.getinfo(name).file_size <= _LARGEST_INDEX:
        with contextlib.suppress(ElementTree.ParseError):
            return ElementTree.fromstring(archive.read(name))
    return ElementTree.Element("absent")


def linked_parts(archive: zipfile.ZipFile, owner: str) -> list[tuple[str, str, str]]:
    """Return the id, the kind and the member of what a part links to. "" is the archive."""
    folder, name = posixpath.split(owner.replace("\\", "/"))
    links = parsed_part(archive, _member(archive, f"{folder}/_rels/{name}.rels"))
    members = {_plain(each): each for each in archive.namelist()}
    return [
        (link.get("Id", ""), link.get("Type", "").rpartition("/")[2], member)
        for link in links
        if (member := members.get(_plain(posixpath.join(folder, link.get("Target", "")))))
    ]


def workbook_part(archive: zipfile.ZipFile) -> str | None:
    """Return the member that lists the sheets. The format does not fix its name or folder."""
    for _, kind, member in linked_parts(archive, ""):
        if kind == "officeDocument" and (
            member.endswith(".bin")
            or any(k == "worksheet" for _, k, _ in linked_parts(archive, member))
        ):
            return member
    return _member(archive, "xl/workbook.xml") or _member(archive, "xl/workbook.bin")


def part_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """Return the member that holds a sheet, or None for another layout, such as OpenDocument's."""
    if not (book := workbook_part(archive)):
        return None
    ids = {
        value
        for entry in parsed_part(archive, book).iterfind(".//{*}sheet")
        if entry.get("name") == sheet
        for attribute, value in entry.items()
        if attribute.endswith("}id")
    }
    return next((member for id_, _, member in linked_parts(archive, book) if id_ in ids), None)
