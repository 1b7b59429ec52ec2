import io
import zipfile

import openpyxl
import pytest

from seshat_jupyter.data.loading import workbook


def xlsx(*rows, formats=(), other=()):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, spelling in dict(formats).items():
        book.active[place].number_format = spelling
    if other:
        book.create_sheet("Notes").append(other)
    book.save(buffer)
    return buffer.getvalue()


def edited(content, *changes):
    """Replace text in the parts and in their names."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            part = old.read(name).decode()
            for before, after in changes:
                name, part = name.replace(before, after), part.replace(before, after)
            new.writestr(name, part)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("cells", "spelling", "values"),
    [
        (["01.17", "1.17"], "@", ["01.17", "1.17"]),
        ([1.1, "1.10"], "General", ["1.1", "1.10"]),
        ([1234, 90210, None, "K1A"], "00000", ["01234", "90210", None, "K1A"]),
        ([1.1, 38.95], "00.00", ["01.10", "38.95"]),
        ([1.1, 38.95], "0.00", [1.1, 38.95]),
    ],
)
def test_a_code_keeps_the_spelling_that_the_sheet_shows(load, cells, spelling, values):
    formats = {f"A{row + 2}": spelling for row in range(len(cells))}
    content = xlsx(["class", "n"], *([cell, 1] for cell in cells), formats=formats)
    assert load(content).values["class"] == values


def test_zeros_in_some_cells_only_are_said(load):
    loaded = load(xlsx(["n", "m"], [1, 1], [2, 2], formats={"A2": "000"}))
    assert loaded.values["n"] == [1, 2]
    assert "n shows leading zeros in some cells" in loaded.notes


@pytest.mark.parametrize(
    ("saved", "note"),
    [
        ("<f>A2*2</f><v></v>", "twice has formulas that were saved with no value"),
        ("<f>A2*2</f><v/>", "twice has formulas that were saved with no value"),
        ('<f t="shared" si="0"/>', "twice has formulas that were saved with no value"),
        ("<f>A2*2</f><v>0</v>", "twice has formulas that are all saved as 0"),
        ("<f>A2*2</f><v>2</v>", None),
    ],
)
def test_formulas_with_no_value_are_said(load, saved, note):
    content = xlsx(["n", "twice"], [1, 777], [2, 4], other=["=1+1"])
    notes = load(edited(content, ("<v>777</v>", saved))).notes
    assert note in notes if note else "formula" not in notes


MOVES = [[("xl/", "book/")], [("xl/", "")], [("workbook.xml", "main.xml")]]


@pytest.mark.parametrize("moves", MOVES)
def test_the_parts_may_be_anywhere(load, refusal, monkeypatch, moves):
    content = edited(xlsx(["a", "b"], [1, 2], [3, "=A3"]), *moves)
    loaded = load(content, "t.xlsx")
    assert loaded.values == {"a": [1, 3], "b": [2, None]}
    assert "saved with no value" in loaded.notes
    monkeypatch.setattr(workbook, "_MOST_CELLS", 5)
    monkeypatch.delattr("python_calamine.CalamineWorkbook.get_sheet_by_name")
    assert "spans over" in str(refusal(content, "t.xlsx"))


def test_cells_that_span_nothing_count_towards_the_cap(refusal, monkeypatch):
    again = '<c r="A1"><v>1</v></c>' * 200 + "</row>"
    monkeypatch.setattr(workbook, "_MOST_CELLS", 100)
    assert "spans over" in str(refusal(edited(xlsx(["a", "b"], [1, 2]), ("</row>", again))))
