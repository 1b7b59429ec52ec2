"""Finds the tables of a page, also those that only ARIA roles make, and places their cells."""

from dataclasses import dataclass

from turbohtml import Document, Element

from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.html_styles import flatten
from seshat_jupyter.documents.tables import MAX_CELLS, Cell, Table

_GRIDS = "[role=table], [role=grid], [role=treegrid]"
_TABLES = f"table, {_GRIDS}"
_ROWS = "tr, [role=row]"
_CELLS = "td, th, [role=cell], [role=gridcell], [role=columnheader], [role=rowheader]"
_NAMING = "th, [role=columnheader], thead *"
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_LONGEST_SPAN = 1_000


@dataclass
class PageTable:
    """A table whose cells are still elements. A merged cell is in every place that it covers."""

    element: Element
    rows: list[list[Element | None]]
    title: str
    absent: int

    def read(self) -> Table:
        cells = {cell: Cell(_text(cell)) for row in self.rows for cell in row if cell}
        rows = [[cells[cell] if cell else Cell() for cell in row] for row in self.rows]
        named = [
            all(cell.matches(_NAMING) or not cells[cell].text for cell in row if cell)
            or len(set(row)) == 1 < len(row)  # A title may be above the names.
            for row in self.rows
        ]
        header = named.index(False) if False in named else 1
        # A last row across the table heads the first group of rows, not the columns.
        while header > 1 and len(set(rows[header - 1])) == 1:
            header -= 1
        if not any(cell.matches(_NAMING) for row in self.rows[:header] for cell in row if cell):
            header = 0
        spoken = self.element.closest("[lang]")
        language = (spoken.attr("lang") or "") if spoken else ""
        pairs = [[cell and cell.tag for cell in row] for row in self.rows if len(set(row)) > 1]
        is_keyed = not header and bool(pairs) and all(pair == ["th", "td"] for pair in pairs)
        return Table(rows, header, self.title, "", self.absent, language, is_keyed)


def page_tables(page: Document) -> list[PageTable]:
    """Return the tables of data. Their cells become single lines, and other tables plain blocks."""
    found, heading, room = [], "", MAX_CELLS
    taken: set[object] = set()
    for element in page.select(f"{_TABLES}, {_HEADINGS}"):
        if not element.matches(_TABLES):
            heading = _text(element)
        elif taken.isdisjoint(element.ancestors) and (rows := _rows(element)):
            if _is_layout(element, rows):
                _dissolve(element)
                continue
            placed = _place(rows, room)
            room -= len(placed) * len(placed[0])
            caption = element.select_one(":scope > caption")
            title = (caption and _text(caption)) or element.attr("aria-label") or heading
            title = title or element.attr("id") or ""
            absent = max(0, _number(element, "aria-rowcount", 0) - len(rows))
            for cell in (cell for row in rows for cell in row):
                flatten(cell)
            taken.add(element)
            found.append(PageTable(element, placed, title, absent))
    return found


def _text(element: Element) -> str:
    return " ".join(element.text.replace("\u200b", "").replace("\xad", "").split())


def _number(element: Element, name: str, default: int) -> int:
    value = (element.attr(name) or "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _own(owner: Element, parts: str, within: str) -> list[Element]:
    return [p for p in owner.select(parts) if p.parent and p.parent.closest(within) == owner]


def _rows(table: Element) -> list[list[Element]]:
    """A grid may draw its rows in any order, and a row in pieces, and numbers them instead."""
    # A grid may also be drawn with one table for its header, and another for its body.
    found = _own(table, _ROWS, "table" if table.tag == "table" else _GRIDS)
    found = [row for row in found if not _is_in_a_cell(row, table)]
    if all(_number(row, "aria-rowindex", 0) for row in found):
        pieces: dict[int, list[Element]] = {}
        for row in found:
            pieces.setdefault(_number(row, "aria-rowindex", 0), []).extend(_own(row, _CELLS, _ROWS))
        rows = [pieces[number] for number in sorted(pieces)]
    else:
        groups = {"thead": 0, "tfoot": 2}
        found.sort(key=lambda row: groups.get(getattr(row.parent, "tag", ""), 1))
        rows = [_own(row, _CELLS, _ROWS) for row in found]
    return rows if any(rows) else []


def _is_in_a_cell(row: Element, table: Element) -> bool:
    return row.closest(_CELLS) != table.closest(_CELLS)


def _is_layout(table: Element, rows: list[list[Element]]) -> bool:
    if table.attr("role") in ("presentation", "none"):
        return True
    cells = [cell for row in rows for cell in row]
    if any(cell.matches(_NAMING) for cell in cells):
        return False
    return len(cells) == 1 or any(cell.select_one(f"{_TABLES}, h1, h2, pre") for cell in cells)


def _dissolve(table: Element) -> None:
    for part in [*_own(table, "caption, thead, tbody, tfoot, tr, td, th", "table"), table]:
        part.tag = "div"


def _place(rows: list[list[Element]], room: int) -> list[list[Element | None]]:
    places: list[dict[int, Element]] = [{} for _ in rows]
    groups = [row[0].closest("thead, tbody, tfoot") if row else None for row in rows]
    width = 0
    for top, row in enumerate(rows):
        left = 0
        numbered = all(_number(cell, "aria-colindex", 0) for cell in row)
        for cell in row:
            left = _number(cell, "aria-colindex", 1) - 1 if numbered else left
            while left in places[top]:
                left += 1
            across = _number(cell, "colspan", _number(cell, "aria-colspan", 1)) or 1
            down = _number(cell, "rowspan", _number(cell, "aria-rowspan", 1)) or len(rows)
            columns = range(left, left := left + min(across, _LONGEST_SPAN))
            if (width := max(width, left)) * len(rows) > room:
                raise DocumentError(f"The tables span over {MAX_CELLS:,} cells.")
            for at in range(top, min(top + down, len(rows))):
                if rows[at] and groups[at] != groups[top]:
                    break
                places[at].update(dict.fromkeys(columns, cell))
    # A column in which no cell starts is only the overhang of a wide cell.
    starts = sorted({x for row in places for x, cell in row.items() if row.get(x - 1) != cell})
    return [[row.get(x) for x in starts] for row, cells in zip(places, rows, strict=True) if cells]
