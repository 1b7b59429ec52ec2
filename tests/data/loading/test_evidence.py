"""What a column's name, its currency and its neighbours say about its values."""

import pytest


def table(name, cells, separator=",", first=False):
    rows = [["k", name], *(["k", f'"{cell}"'] for cell in cells)]
    return "".join(separator.join(row[::-1] if first else row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("v", ["01.17", "1.17", "038.9", "008.45"]),
        ("v", ["1.17", "00.5"]),
        ("v", ["01,5", "1,5"]),
        ("v", ["1.8", "1.9", "1.10", "2.1"]),
        ("v", ["12E3", "4410"]),
        ("Item no.", ["1.1", "2.4", "1.10"]),
        ("ICD-9", ["250.00", "401.9", "486"]),
        ("NaceCode", ["10.10", "47.11"]),
        ("version", ["3.10", "3.9"]),
        ("code", ["1.100", "2.200"]),
        ("CPA code", ["01.11.10", "01.11.20"]),
        ("phone", ["+4915112345", "4915112346"]),
    ],
)
def test_a_code_keeps_its_spelling(load, name, cells):
    loaded = load(table(name, cells))
    assert loaded.values[name] == cells
    assert "kept as text" in loaded.notes


def test_codes_in_the_first_column_stay_apart(load):
    assert load(table("v", ["2.1", "2.10"], first=True)).values["v"] == ["2.1", "2.10"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("price", ["1.5", "1.50", "2.25"]),
        ("price", ["0.5", "0.05", "10.10"]),
        ("temperature", ["05.3", "-02.1"]),
        ("code", ["1.0", "2.0"]),
        ("NO", ["1.25", "2.50"]),
        ("time to decode", ["1.25", "2.50"]),
    ],
)
def test_a_quantity_stays_a_number(load, name, cells):
    assert load(table(name, cells)).values[name] == list(map(float, cells))


@pytest.mark.parametrize(
    ("separator", "name", "cells", "values"),
    [
        (",", "v", ["£6,755", "£320", "£1,204"], [6755, 320, 1204]),
        (",", "v", ["6,755", "320"], [6755, 320]),
        (",", "v", ["€1,204"], [1204]),
        (",", "v", ["$3.459"], [3.459]),
        ("\t", "v", ["$6,755", "($1,204)"], [6755, -1204]),
        ("\t", "v", ["¥6,755"], [6755]),
        ("\t", "Cost (£)", ["6,755"], [6755]),
        ("\t", "v", ["6.755 €", "320 €"], [6755, 320]),
        (";", "v", ["6.755 €", "320 €"], [6755, 320]),
        (";", "v", ["R$ 6.755"], [6755]),
        (";", "v", ["1,659 €"], [1.659]),
        (";", "v", ["£6,755", "£320"], [6755, 320]),
    ],
)
def test_the_separator_and_the_currency_settle_a_mark(load, separator, name, cells, values):
    loaded = load(table(name, cells, separator))
    assert loaded.values[name] == values
    assert "as the decimal mark" in loaded.notes


@pytest.mark.parametrize(
    ("separator", "cell"), [(",", "1,659 €"), (";", "1,085 USD"), ("\t", "$1.234"), ("\t", "1,234")]
)
def test_evidence_that_is_weak_or_split_settles_nothing(refusal, separator, cell):
    assert "Pass decimal" in str(refusal(table("v", [cell], separator)))


@pytest.mark.parametrize("other", ["1,5 kg", "1.234,5 m2", "12,25"])
def test_a_decimal_comma_in_a_column_of_text_unsettles_thousands(load, refusal, other):
    text = f'v,w\n"6,755","{other}"\n320,low\n'
    assert "Pass decimal" in str(refusal(text))
    assert load(text, decimal=",").values["v"] == [6.755, 320]


def test_pounds_stay_thousands_beside_decimal_commas(load):
    assert load('v,w\n"£6,755","1,5"\n').values == {"v": [6755], "w": [1.5]}


@pytest.mark.parametrize(
    "marker",
    ["***", "*", "*****", "#####", "x", "X", "(D)", "(X)", "[c]", ": c", "..C", "F", "n.d.", "/"],
)
def test_markers_among_numbers_are_missing(load, marker):
    loaded = load(f"year,word,Dec\n2021,{marker},.86\n2022,b,.79\n2023,c,{marker}\n")
    assert loaded.values["Dec"] == [0.86, 0.79, None]
    assert loaded.values["word"] == [marker, "b", "c"]
    assert "Dec has markers" in loaded.notes


@pytest.mark.parametrize(
    "cells", [["1", "22", "X"], ["1", "2", "F"], ["*", "***"], ["1.5", "x", "low"], ["0.5", "T"]]
)
def test_letters_that_may_be_values_are_kept(load, cells):
    assert load(table("v", cells)).values["v"] == cells
