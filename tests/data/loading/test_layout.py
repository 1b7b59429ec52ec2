import pytest

PLAIN = "city,units,price\nOslo,3,1.5\nRome,4,2.25\nLima,5,4.0\n"
VALUES = {"city": ["Oslo", "Rome", "Lima"], "units": [3, 4, 5], "price": [1.5, 2.25, 4.0]}
HEADER, BODY = PLAIN.split("\n", 1)


def test_a_plain_file_needs_no_arguments(load):
    loaded = load(PLAIN)
    assert (loaded.code, loaded.notes) == ('table = pd.read_csv("table.csv")', "")
    assert loaded.values == VALUES


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize(
    ("text", "note"),
    [
        (PLAIN.replace(",", ";"), "semicolons"),
        (PLAIN.replace(",", "\t"), "tabs"),
        (PLAIN.replace(",", "|"), "vertical bars"),
        (PLAIN.replace(",", "   "), "spaces"),
        (PLAIN.replace(",", ", "), ""),
        (PLAIN.replace(",", " , "), "tidied"),
        (PLAIN.replace("Oslo", '"Oslo" '), "stripped"),
        ("sep=;\n" + PLAIN.replace(",", ";"), "semicolons"),
        ("Sales\n\n" + PLAIN, "1 title row skipped"),
        ("Sales, by city\n\n" + PLAIN, "1 title row skipped"),
        ("Sales,,\nMarch,,\n,,\n" + PLAIN, "2 title rows skipped"),
        ('"Sales\nby city",,\n' + PLAIN, "starts on line 3"),
        ("Author:,Ann\nDate:,2025-01-31\n" + PLAIN, "2 title rows"),
        ("Where,Sales,\n" + PLAIN, "1 title row"),
        (f"{HEADER}\n,pieces,EUR\n{BODY}", "line 2 skipped"),
        (PLAIN.replace("Rome", ",,\n\n  \nRome") + ",,\n", "2 empty rows"),
        (PLAIN.replace("\n", ",\n"), "1 empty column"),
        (f"{HEADER}\n" + BODY.replace("\n", ",\n"), ""),
        (f"{HEADER}\n" + BODY.replace("\n", ",,,\n"), ""),
        ("".join(f",{line}\n" for line in PLAIN.splitlines()), "1 empty column"),
        (PLAIN + "Total,12,7.75\n", "totals left out: line 5"),
        (PLAIN + ",,\nTotal,12,7.75\n\nSource: the shop,,\n", "2 footer rows"),
        (PLAIN.replace("Rome", ",,\n\nRome") + "(3 rows affected)\n", "remarks left out"),
        ("```csv\n" + PLAIN + "```\n", "1 footer row"),
        ("|city|units|price|\n|---|--|--|\n|Oslo|3|1.5|\n|Rome|4|2.25|\n|Lima|5|4|\n", "rule"),
    ],
)
def test_the_table_is_found(load, text, note, ending):
    loaded = load(text.replace("\n", ending))
    assert loaded.values == VALUES
    assert loaded.frame["units"].dtype == "int64"
    assert note in loaded.notes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,Oslo\n2,Rome\n", {"column_1": [1, 2], "column_2": ["Oslo", "Rome"]}),
        ("7,,\n8,1,x\n9,2,y\n", {"column_1": [7, 8, 9], "column_2": [None, 1, 2],
                                 "column_3": [None, "x", "y"]}),
        ("land,2019,2020\nPeru,5,6\n", {"land": ["Peru"], "2019": [5], "2020": [6]}),
        ("a,a, b\n1,2,3\n", {"a": [1], "a.1": [2], "b": [3]}),
        (",a\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ("Oslo,NA\nRome,4\n", {"column_1": ["Oslo", "Rome"], "column_2": [None, 4]}),
        ("a,b\nabout 3,\n1,2\n3,4\n", {"a": ["about 3", "1", "3"], "b": [None, 2, 4]}),
        ("a,b\n1,2\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ("price\n1,5\n22,75\n", {"price": [1.5, 22.75]}),
        ("full name\nAnn Lee\nBo Li\n", {"full name": ["Ann Lee", "Bo Li"]}),
        ('a,b\n"x\n\ny, ""z""",1\n', {"a": ['x\n\ny, "z"'], "b": [1]}),
        ('a,b\n"say \\"hi\\" now",1\n', {"a": ['say "hi" now'], "b": [1]}),
        ('a\tb\n"Hi" she said\t1\n', {"a": ['"Hi" she said'], "b": [1]}),
        ('a, b\n1, "x, y"\n', {"a": [1], "b": ["x, y"]}),
        ("a,b\nAnn Lee,1\nBo Li,\n", {"a": ["Ann Lee", "Bo Li"], "b": [1, None]}),
    ],
)  # fmt: skip
def test_unusual_tables(load, text, values):
    assert load(text).values == values


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,380\nBP,240\nTotal,260\n",
        "F,1\nM,2\nTotal,3\nF,1\nM,1\nTotal,5\n",
        "a,1\nb,2\nc,4\n,7\n",
    ],
)
def test_a_doubtful_total_is_kept_and_named(load, rows):
    loaded = load("name,size\n" + rows)
    assert len(loaded.frame) == rows.count("\n")
    assert "looks like a total and is kept" in loaded.notes


def test_options_override_what_is_detected(load):
    assert load("a,b\nc,d\n", header_row=0).values["column_1"] == ["a", "c"]
    assert load("a,b\nc,d\ne,f\n", header_row=2).values == {"c": ["e"], "d": ["f"]}
    assert load("1,2\n3,4\n", header_row=1).values == {"1": [3], "2": [4]}
    assert load("a^b\n1^2\n", separator="^").values == {"a": [1], "b": [2]}


@pytest.mark.parametrize("row", ["Secret,1,2,3", "Secret,1.5"])
def test_a_ragged_row_is_named(refusal, row):
    error = refusal(f'{HEADER}\n"a\nb",1,2\n{row}\n{BODY}')
    assert "Line 4" in str(error) and "Secret" in str(error)
    assert "Line 4" in error.without_values and "Secret" not in error.without_values


def test_an_open_quote_is_named(refusal):
    assert "Line 3 has a quote" in str(refusal(PLAIN.replace("Rome", '"Rome')))


def test_a_very_long_cell(load):
    assert load(f"a,b\n{'x' * 300_000},1\n").values == {"a": ["x" * 300_000], "b": [1]}
