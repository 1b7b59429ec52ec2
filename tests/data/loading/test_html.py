from pathlib import Path

import pandas as pd
import pytest


def table(*rows, start="<table>"):
    def cell(text):
        return text if text.startswith(("<td", "<th")) else f"<td>{text}</td>"

    return start + "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows) + "</table>"


def heads(*names):
    return [f"<th>{name}</th>" for name in names]


SMALL = table(heads("a", "b"), "12", "34")


@pytest.mark.parametrize(
    "page",
    [
        f"<div>\n{SMALL}</div>",
        f"<!DOCTYPE html><html><body><h1>Sales, by year</h1>{SMALL}",
        f"<!-- export -->\n{SMALL.upper().replace('>A<', '>a<').replace('>B<', '>b<')}",
        f"Sales<br>{SMALL}",
        f'<?xml version="1.0" encoding="UTF-8"?><html>{SMALL}</html>',
        SMALL.encode("utf-16"),
        SMALL.encode("utf-8-sig"),
        SMALL.replace("th>", "td>"),
        SMALL.replace("td>", "th>"),
        SMALL.replace("</td>", "").replace("</tr>", ""),
        table(["Menu"], [SMALL]),
        table(["Home", "About"]) + SMALL,
        table(['<th colspan="100%">Sales</th>'], heads("a", "b"), "12", ["", ""], "34",
              ["<td colspan=2>Source: the shop</td>"]),
        "<table><thead><th>a<th>b</thead><tfoot><tr><td>3<td>4</tfoot><tr><td>1<td>2</table>",
        SMALL.replace("<tr><td>3", '<tr style="display: none"><td>3'),
    ],
)  # fmt: skip
def test_the_table_is_found(load, page):
    loaded = load(page, "export.xls")
    assert loaded.values == {"a": [1, 3], "b": [2, 4]}
    assert loaded.frame["a"].dtype == "int64"


def test_markup_in_a_delimited_file_is_text(load):
    assert load(f'id,body\n1,"{SMALL}"\n').values == {"id": [1], "body": [SMALL]}
    assert load("<title>,<year>\nUp,2009\n").values == {"<title>": ["Up"], "<year>": [2009]}


def test_values_are_read_as_in_any_table(load):
    loaded = load(
        table(
            heads("zip", "cost", "day", "land", "n"),
            ["007", "&pound;6,755", "31/01/2025", "NA", "1&nbsp;200"],
            ["120", "£320", "01/02/2025", "DE", "&ndash;"],
        )
    )
    assert loaded.values == {
        "zip": ["007", "120"],
        "cost": [6755, 320],
        "day": [pd.Timestamp(2025, 1, 31), pd.Timestamp(2025, 2, 1)],
        "land": ["NA", "DE"],
        "n": [1200, None],
    }


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("10<sup>6</sup>", "10^6"),
        ("12<br>345", "12; 345"),
        ("<span class=h>0007</span>5", "0007; 5"),
        ('<span style="display:none">0007</span>5', 5),
        ("5<sup><a href='#n'>[1]</a></sup>", 5),
        ("<b>12</b><i>.5</i>", 12.5),
        ("<p>Oslo</p>Rome<br>H<sub>2</sub>O<!-- x -->", "Oslo Rome H_2O"),
        ("<input value=4><input type=hidden value=9><input type=password value=x>", 4),
        ("<select><option>1<option selected>2</select>", 2),
        ("<img alt=Peru>", "Peru"),
        ("<img alt=up>5", 5),
        ('a "b", c', 'a "b", c'),
    ],
)
def test_parts_of_a_cell_make_no_false_number(load, cell, value):
    assert load(table(heads("k", "v"), ["x", cell])).values["v"] == [value]


@pytest.mark.parametrize("tag", ["th", "td"])
def test_spans_and_rows_of_names(load, tag):
    page = table(
        ["<th rowspan=2>Land", "<th rowspan=2>Town", "<th colspan=2>Sales", "<th rowspan=2>Staff"],
        heads("2023", "2024"),
        ["<td rowspan=2>Peru", "Lima", "1", "2", "<td rowspan=2>7"],
        ["Puno", "3", "4"],
        ["Chad", "Sarh", "<td colspan=2>n/a", "<td rowspan=9>8"],
        ["<td colspan=2>Total", "4", "6", "22"],
    )
    assert load(page.replace("<th", f"<{tag}").replace("</th", f"</{tag}")).values == {
        "Land": ["Peru", "Peru", "Chad"],
        "Town": ["Lima", "Puno", "Sarh"],
        "Sales 2023": [1, 3, None],
        "Sales 2024": [2, 4, None],
        "Staff": [7, 7, 8],
    }


def test_what_pandas_writes_comes_back(load):
    columns = pd.MultiIndex.from_product([["Sales", "Costs"], ["a", "b"]])
    frame = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], pd.Index(["N", "S"], name="Region"), columns)
    loaded = load(frame.to_html())
    assert list(loaded.values) == ["Region", "Sales a", "Sales b", "Costs a", "Costs b"]
    assert loaded.values["Costs b"] == [4, 8]


def test_rows_of_keys_and_values_have_no_header(load):
    loaded = load(table(["<th>Town", "Ulm"], ["<th>Born", "1901"]))
    assert loaded.values == {"column_1": ["Town", "Born"], "column_2": ["Ulm", "1901"]}


def test_a_bold_first_row_is_data(load):
    loaded = load(table(heads("land", "n"), heads("World", "30"), ["Peru", "10"], ["Chad", "20"]))
    assert loaded.values["n"] == [30, 10, 20]


def test_several_tables_need_a_choice(load, refusal):
    page = (
        table(heads("n", "m"), "56", start="<table><caption>Secret</caption>")
        + f"<h2>Sales</h2>{SMALL}"
        + table(heads("x", "y"), "78", start="<h2>Costs</h2><table>")
    )
    error = refusal(page)
    assert "3 tables" in str(error) and "2: Sales, 3 × 2: a | b" in str(error)
    assert "Secret" not in error.without_values
    for sheet, column in {"1": "n", "2": "a", "sales": "a", "3": "x"}.items():
        assert column in load(page, sheet=sheet).values


def test_the_language_settles_the_decimal_mark(load, refusal):
    page = table(heads("k", "n"), ["x", "5,000"])
    assert load(f'<html lang="en-GB">{page}').values["n"] == [5000]
    assert load(f'<html lang="de">{page}').values["n"] == [5]
    assert "Pass decimal" in str(refusal(page))
    assert "Pass decimal" in str(refusal(f'<html lang="en">{page.replace(",", ".")}'))


@pytest.mark.parametrize(
    ("label", "encoding", "word"), [("Shift_JIS", "cp932", "①髙"), ("iso-8859-2", "latin2", "Łódź")]
)
def test_a_declared_encoding_beats_a_guess(load, label, encoding, word):
    page = f'<meta charset="{label}">' + table(heads("k", "n"), [word, "1"])
    assert load(page.encode(encoding)).values["k"] == [word]


def test_spans_past_the_limit_are_refused(refusal):
    page = table(["a", "<td colspan=99999 rowspan=0>b"], *["1"] * 2000)
    assert "over 2,000,000 cells" in str(refusal(page))


def test_the_code_reads_a_refreshed_file_unless_its_tables_have_moved(load):
    code = load(SMALL, "export.xls").code
    Path("export.xls").write_text(table(heads("a", "b"), "12", "34", "56"))
    exec(code, fresh := {"pd": pd})
    assert fresh["table"]["b"].tolist() == [2, 4, 6]
    Path("export.xls").write_text(table(heads("a", "b"), "99") + SMALL)
    with pytest.raises(ValueError, match="now has 2 tables"):
        exec(code, fresh)
