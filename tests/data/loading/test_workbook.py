import io
import zipfile
from datetime import date
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pytest

from seshat_jupyter.data.labels import KnownLabels, shown_labels
from seshat_jupyter.data.loading import workbook

T = pd.Timestamp
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
TABLE = [["city", "units", "day"], ["Oslo", 3, date(2025, 1, 2)], ["Rome", 4, date(2025, 3, 4)]]
VALUES = {"city": ["Oslo", "Rome"], "units": [3, 4], "day": [T(2025, 1, 2), T(2025, 3, 4)]}


def cell_xml(place, cell):
    if cell is None:
        return ""
    if cell == "#DIV/0!":
        return f'<c r="{place}" t="e"><v>{cell}</v></c>'
    if isinstance(cell, str):
        return (
            f'<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{escape(cell)}</t></is></c>'
        )
    if isinstance(cell, bool):
        return f'<c r="{place}" t="b"><v>{int(cell)}</v></c>'
    if isinstance(cell, date):
        return f'<c r="{place}" s="1"><v>{(cell - date(1899, 12, 30)).days}</v></c>'
    return f'<c r="{place}"><v>{cell}</v></c>'


def xlsx(**sheets):
    """The least that makes a workbook: no library that writes one is a dependency."""
    buffer, entries, links = io.BytesIO(), "", ""
    with zipfile.ZipFile(buffer, "w") as book:
        for number, (name, rows) in enumerate(sheets.items(), 1):
            data = "".join(
                f'<row r="{r}">'
                + "".join(cell_xml(f"{chr(65 + c)}{r}", cell) for c, cell in enumerate(row))
                + "</row>"
                for r, row in enumerate(rows, 1)
            )
            part = f"worksheets/sheet{number}.xml"
            book.writestr(f"xl/{part}", f"<worksheet><sheetData>{data}</sheetData></worksheet>")
            entries += f'<sheet name="{name}" sheetId="{number}" r:id="s{number}"/>'
            links += f'<Relationship Id="s{number}" Type="{OFFICE}/worksheet" Target="{part}"/>'
        root = f'<Relationship Id="b" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>'
        names = f'xmlns:r="{OFFICE}"'
        for part, xml in {
            "_rels/.rels": f"<Relationships>{root}</Relationships>",
            "xl/workbook.xml": f"<workbook {names}><sheets>{entries}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/styles.xml": '<styleSheet><cellXfs><xf/><xf numFmtId="14"/></cellXfs></styleSheet>',
        }.items():
            book.writestr(part, xml)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Sales"], [], *TABLE],
        [[], *([None, *row] for row in TABLE)],
        [*TABLE[:2], [], TABLE[2], [], ["Total", 7], [], ["Source: the shop"]],
        [[" city", "units ", "day"], [None, "pieces"], *TABLE[1:]],
    ],
)
@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "a.xls"])
def test_the_table_is_found(load, rows, name):
    loaded = load(xlsx(Sales=rows), name)
    assert loaded.values == VALUES
    assert loaded.frame.units.dtype == "int64" and loaded.frame.day.dtype.kind == "M"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", 12, None], ["007", "12", None]),
        (["1.5", "2"], [1.5, 2]),
        ([1.234, "1.234,5", "-"], [1.234, 1234.5, None]),
        ([1.5, " 2 "], [1.5, 2]),
        (["NA", "DE"], ["NA", "DE"]),
        ([True, False, None], [True, False, None]),
        ([date(2025, 1, 2), "13/01/2025", None], [T(2025, 1, 2), T(2025, 1, 13), None]),
        ([date(2025, 1, 2), "-"], [T(2025, 1, 2), None]),
    ],
)
def test_cells(load, cells, values):
    rows = [["key", "value"], *(["k", cell] for cell in cells)]
    assert load(xlsx(Sales=rows)).values["value"] == values


def test_formula_errors_and_day_numbers_are_pointed_out(load):
    loaded = load(xlsx(Sales=[["date", "rate"], [45660, "#DIV/0!"], [45661, 2]]))
    assert loaded.values == {"date": [45660, 45661], "rate": [None, 2]}
    assert "formula errors" in loaded.notes and "date may hold spreadsheet day" in loaded.notes
    assert load(xlsx(Sales=TABLE)).notes == ""


def test_an_opendocument_sheet(load):
    def cell(value):
        if isinstance(value, str):
            opening = '<table:table-cell office:value-type="string">'
            return f"{opening}<text:p>{value}</text:p></table:table-cell>"
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = [["code", "n"], ["01.17", 4], ["1.17", 5]]
    xml = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<d><table:table table:name="S">{xml}</table:table></d>')
    assert load(Path("a.ods")).values == {"code": ["01.17", "1.17"], "n": [4, 5]}


def test_years_name_columns_as_text(load):
    rows = [["land", 2019, 2020], ["Peru", 5, 6]]
    assert load(xlsx(Sales=rows)).values == {"land": ["Peru"], "2019": [5], "2020": [6]}


def test_notes_and_empty_sheets_are_passed_over(load):
    loaded = load(xlsx(Notes=[["Read me"], ["Made in May"]], Sales=TABLE, Spare=[]))
    assert loaded.values == VALUES
    assert "sheet 'Sales' read" in loaded.notes


def test_several_sheets_need_a_choice(load, refusal):
    book = xlsx(Secret=[["a", "b"], [1, 2]], Sales=TABLE)
    for options in ({}, {"sheet": "absent"}):
        error = refusal(book, **options)
        assert "'Secret', 'Sales'" in str(error)
        assert "Pass sheet" in error.without_values and "Secret" not in error.without_values
    for sheet in ("Sales", "sales", "2"):
        assert load(book, sheet=sheet).values == VALUES


def test_empty_and_damaged_workbooks(refusal):
    assert "empty" in str(refusal(xlsx(Sales=[])))
    assert "damaged" in str(refusal(xlsx(Sales=TABLE)[:300]))
    assert "damaged" in str(refusal(b"\xd0\xcf\x11\xe0" + bytes(600)))


def test_each_sheet_is_loaded_once_to_plan(load, monkeypatch):
    loaded, load_sheet = [], workbook._load_sheet
    monkeypatch.setattr(workbook, "_load_sheet", lambda *a: loaded.append(a[2]) or load_sheet(*a))
    assert load(xlsx(Cover=[["Report"]], Sales=TABLE, Notes=[["x"]]), "t.xlsx").values == VALUES
    assert loaded == ["Cover", "Sales", "Notes"]


def test_a_far_stray_cell_is_not_taken_for_damage(load, refusal):
    buffer = io.BytesIO()
    near = zipfile.ZipFile(io.BytesIO(xlsx(Sales=TABLE, Stray=[*TABLE, ["x"]])))
    with near, zipfile.ZipFile(buffer, "w") as far:
        for name in near.namelist():
            far.writestr(name, near.read(name).replace(b'r="A4"', b'r="XFD1048576"'))
    content = buffer.getvalue()
    assert "spans over 50 million cells" in str(refusal(content, "t.xlsx", sheet="Stray"))
    assert "spans over 50 million cells" in str(refusal(content, "t.xlsx"))
    assert load(content, "t.xlsx", sheet="Sales").values == VALUES


@pytest.mark.parametrize("target", [b'"worksheets/', b'"/xl/worksheets/'])
def test_a_sheet_past_the_limit_is_refused_before_it_is_loaded(refusal, monkeypatch, target):
    """calamine would allocate 3 GB for this one, and end the kernel where it could not."""
    buffer = io.BytesIO()
    near = zipfile.ZipFile(io.BytesIO(xlsx(Sales=TABLE, Stray=[*TABLE, ["x"]])))
    with near, zipfile.ZipFile(buffer, "w") as far:
        for name in near.namelist():
            part = near.read(name).replace(b'r="A4"', b'r="CM1000000"')
            far.writestr(name, part.replace(b'"worksheets/', target))
    monkeypatch.delattr("python_calamine.CalamineWorkbook.get_sheet_by_name")
    assert "spans over 50 million cells" in str(refusal(buffer.getvalue(), "t.xlsx", sheet="Stray"))


def test_schema_privacy_shows_a_sheets_header():
    Path("a.xlsx").write_bytes(xlsx(Sales=TABLE))
    code = "import pandas as pd\ndf = pd.read_excel('a.xlsx', engine='calamine').dropna()"
    exec(code, variables := {})
    assert shown_labels(variables, KnownLabels().disclosure(variables, [code])) == set(VALUES)
