"""The sheets of an xlsx file as Markdown tables."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.office import open_archive
from seshat_jupyter.documents.sheet_spans import column_number, part_of, spanned_cells
from seshat_jupyter.documents.tables import MAX_CELLS, as_markdown, joined


def sheets(content: bytes) -> Iterator[tuple[str, str]]:
    """Yield each sheet's name and text."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with open_archive(content) as archive:
        parts = (name for name in archive.namelist() if name.endswith(".xml"))
        if sum(spanned_cells(archive, name, MAX_CELLS) for name in parts) > MAX_CELLS:
            raise DocumentError(
                f"The workbook spans over {MAX_CELLS:,} cells. Load it as a table instead."
            )
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            for sheet in book.sheets_metadata:
                if sheet.typ == SheetTypeEnum.WorkSheet:
                    loaded = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                    cells = {
                        (y, x): text
                        for y, row in enumerate(loaded.to_python(skip_empty_area=False))
                        for x, value in enumerate(row)
                        if (text := _shown(value))
                    }
                    yield sheet.name, _table(cells | dict(_valueless(archive, sheet.name)))


def _shown(cell: object) -> str:
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16
    lines = (f"{cell:.0f}" if whole else str(cell)).splitlines()
    return joined(" ".join(line.split()) for line in lines)


def _table(cells: dict[tuple[int, int], str]) -> str:
    rows, columns = sorted({y for y, _ in cells}), {x for _, x in cells} or {0}
    across = range(min(columns), max(columns) + 1)
    return as_markdown([cells.get((y, x), "") for x in across] for y in rows)


def _valueless(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Yield what calamine leaves blank: errors, and formulas that were never calculated."""
    xml = archive.read(part) if (part := part_of(archive, sheet)) else b""
    if not re.search(rb"""<(\w+:)?f[\s/>]|\bt=["']e["']""", xml):
        return
    for _, cell in ElementTree.iterparse(io.BytesIO(xml)):
        if cell.tag.endswith("}row"):
            cell.clear()
        elif cell.tag.endswith("}c") and (at := re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))):
            place, kind = (int(at[2]) - 1, column_number(at[1].encode()) - 1), cell.get("t")
            value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
            is_empty_text = kind == "inlineStr" or (kind == "str" and value is not None)
            if kind == "e" and value:
                yield place, value
            elif formula is not None and not value and not is_empty_text:
                written = f" ={' '.join(formula.split())}" if formula else ""
                yield place, f"[formula{written}, with no saved value]"
