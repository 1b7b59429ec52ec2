"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.data.loading.decisions import Decision, Judge
from seshat_jupyter.data.loading.frames import write_types
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest, require
from seshat_jupyter.data.loading.script import BREAK, COLUMN, Script, listed_briefly, literal
from seshat_jupyter.data.loading.sheet_details import SheetDetails, sheet_details
from seshat_jupyter.data.loading.source import TableFile
from seshat_jupyter.documents.sheet_spans import part_of, spanned_cells

# A stray cell far from the table makes pandas build every empty cell up to it.
_MOST_CELLS = 50_000_000
_TOO_LARGE = "The sheet spans over 50 million cells. Clear stray ones, or save as CSV."
_EMPTY = "The sheet is empty, or holds only formulas that were saved with no value."
_TOP_ROWS = 250  # Where a header may be.


def pick(asked: str | None, names: list[str], problem: str) -> str:
    """Return the part that `asked` names or numbers, or else explain the choice."""
    if asked is not None:
        if asked in names:
            return asked
        if len(alike := [n for n in names if n.strip().lower() == asked.strip().lower()]) == 1:
            return alike[0]
        if asked.isdecimal() and 1 <= int(asked) <= len(names):
            return names[int(asked) - 1]
        problem = f"The file has no sheet {asked!r}"
    choices = listed_briefly([repr(name) for name in names], 30)
    raise LoadError(
        f"{problem}. Pass sheet, one of: {choices}.",
        f'{problem}. Pass sheet, as a name or as a position from "1" to "{len(names)}".',
    )


def plan_workbook(request: LoadRequest, file: TableFile) -> LoadPlan:
    require("python_calamine", "a workbook")
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    script = Script(request, "read_excel")
    try:
        # Given a stream, calamine goes by the content and not by the extension.
        with file.open() as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = _choose_sheet(book, file, script)
        details = sheet_details(file.path, sheet.name)
    except PasswordError:
        raise LoadError("The workbook has a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        if "Cell limit exceeded" in str(error):  # Its own limit is higher than ours.
            raise LoadError(_TOO_LARGE) from None
        raise LoadError(
            "The file is not a workbook, or is damaged or has a password. Save it again as xlsx."
        ) from None
    script.arguments["engine"] = "calamine"
    grid = Grid(script, "row")
    grid.read(_rows(sheet))
    grid.finish(complete=True)
    for column in grid.columns:
        for remark in details.remarks(column.position):
            script.note(remark, column.name)
    if any(end[0] >= grid.first for _, end in _merged(sheet)):
        script.note("merged cells give their value to their first row and column only")
    decisions = Judge(script, "row").decide(grid.columns)
    shown = {
        d.column.name: spelling
        for d in decisions
        if (spelling := _keep_shown_zeros(d, details, script))
    }
    for decision in decisions:
        if decision.kind == "number" and decision.column.written:
            script.note("had numbers stored as text", decision.column.name)
        if "stored long" in decision.column.examples:
            script.note("has over 15 digits, which a workbook rounds", decision.column.name)
    native = {d.column.name for d in decisions if _is_native(d) and not grid.footer}
    write_types(grid, decisions, native, complete=True)
    for name, spelling in shown.items():
        numbers = f'{request.pandas}.to_numeric({COLUMN}, errors="coerce")'
        padded = f'{BREAK}.map({literal(spelling)}.format, na_action="ignore")'
        script.convert(name, f"{numbers}{padded}{BREAK}.fillna({COLUMN})")
    return script.plan()


def _keep_shown_zeros(decision: Decision, details: SheetDetails, script: Script) -> str | None:
    """A postcode is often stored as 1234 and shown as 01234. Return the format that spells it."""
    column = decision.column
    formats = details.padded.get(column.position)
    if not formats or not column.stored["number"] or decision.kind not in ("number", "text"):
        return None
    spelling, cells = formats.most_common(1)[0]
    would_round = "float" in column.examples and spelling.endswith(".0f}")
    if cells < column.stored["number"] or would_round:
        script.note("shows leading zeros in some cells, which are not stored", column.name)
        return None
    decision.kind = "text"
    script.note("kept as text: the sheet shows leading zeros", column.name)
    return spelling


def _is_native(decision: Decision) -> bool:
    column = decision.column
    if decision.kind == "date":
        return not column.written and not column.markers
    return decision.kind != "text" and not column.written


def _merged(sheet: Any) -> list[Any]:
    from python_calamine import MergedCellsNotSupported

    try:
        return list(sheet.merged_cell_ranges)
    except MergedCellsNotSupported:  # OpenDocument.
        return []


def _rows(sheet: Any) -> Iterator[Row]:
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > _MOST_CELLS:
        raise LoadError(_TOO_LARGE)
    merged = [(start, end) for start, end in _merged(sheet) if start[0] < _TOP_ROWS]
    top: list[list[Any]] = []
    for record, cells in enumerate(sheet.to_python(skip_empty_area=False)):
        whole = [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells]
        spread = None
        if merged and record < _TOP_ROWS:
            top.append(whole)
            spread = list(whole)
            for (row, first), (last_row, last) in merged:
                if row <= record <= last_row and first < len(whole):
                    spread[first : last + 1] = [top[row][first]] * len(spread[first : last + 1])
        yield Row(record + 1, record, whole, spread)


def _is_table(sheet: Any) -> bool:
    """A cover or a page of notes has a single column, or a single row."""
    rows = (Row(0, 0, cells) for cells in sheet.to_python(nrows=200))
    return sum(len(row.filled) > 1 for row in rows) > 1


def _load_sheet(book: Any, file: TableFile, name: str) -> Any:
    has_merges = True
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            has_merges = "content.xml" not in archive.namelist()  # calamine reads none in ods.
            part = part_of(archive, name)
            if part and spanned_cells(archive, part, _MOST_CELLS) > _MOST_CELLS:
                raise LoadError(_TOO_LARGE)
    return book.get_sheet_by_name(name, load_merged_cells=has_merges)


def _choose_sheet(book: Any, file: TableFile, script: Script) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if script.request.sheet is not None or len(names) == 1:
        name = pick(script.request.sheet or "1", names, "")
        sheet = _load_sheet(book, file, name)
    else:
        best: list[str] = []
        top = (False, False)
        for entry in sheets:
            loaded = _load_sheet(book, file, entry.name)
            if not loaded.end:
                continue
            is_data = _is_table(loaded) or loaded.height > 20
            rank = (entry.visible == SheetVisibleEnum.Visible, is_data)
            if not best or rank > top:
                best, top, sheet = [entry.name], rank, loaded
            elif rank == top:
                best.append(entry.name)
        if not best:
            raise LoadError(_EMPTY.replace("sheet", "workbook"))
        name = best[0] if len(best) == 1 else pick(None, names, f"{len(best)} sheets hold data")
        script.note(f"sheet {name!r} read: the others are empty, hidden or hold only notes")
    if len(book.sheet_names) > 1:
        script.arguments["sheet_name"] = name
    if not sheet.end:
        raise LoadError(_EMPTY + (" Pass another sheet." if len(names) > 1 else ""))
    return sheet
