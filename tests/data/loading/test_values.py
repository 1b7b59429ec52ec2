import csv
import io
from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter.data.loading import source

T = pd.Timestamp


def column(*cells):
    return "key;value\n" + "".join(f"k;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234"], [1.5, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1\xa0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.50", "7"], [1234.5, 7]),
        (["12,34,567.5", "1,000"], [1234567.5, 1000]),
        (["$1,234.50", "-$3", "($2.25)", ""], [1234.5, -3, -2.25, None]),
        (["1.234,50 €", "3 €"], [1234.5, 3]),
        (["12,5%", "7 %"], [12.5, 7]),
        (["−1.5", "2.5-", "+3"], [-1.5, -2.5, 3]),
        (["1.5e3", "inf"], [1500, float("inf")]),
        (["0.00000000000000000000123", "1.5"], [1.23e-21, 1.5]),
        (["1", "-", "n/a", " NA ", "#DIV/0!", "?"], [1, None, None, None, None, None]),
        (["TRUE", "false", ""], [True, False, None]),
        ([" true", "False "], [True, False]),
        (["low", "N/A", "-"], ["low", None, "-"]),
        (["31.01.2025", "01.02.2025", "-"], [T(2025, 1, 31), T(2025, 2, 1), None]),
        (["1/2/2025", "1/31/2025"], [T(2025, 1, 2), T(2025, 1, 31)]),
        (["31/01/25", "01/02/25"], [T(2025, 1, 31), T(2025, 2, 1)]),
        (["2025/1/2"], [T(2025, 1, 2)]),
        (["3 May 2025", "4 June 2025"], [T(2025, 5, 3), T(2025, 6, 4)]),
        (["03-JAN-25", "04-MAY-25"], [T(2025, 1, 3), T(2025, 5, 4)]),
        (["Jan 3, 2025"], [T(2025, 1, 3)]),
        (["1/31/2025 1:05 PM"], [T(2025, 1, 31, 13, 5)]),
        (["2025-01-02", "2025-01-02 03:04:05"], [T(2025, 1, 2), T(2025, 1, 2, 3, 4, 5)]),
        (["2025-01-02T03:00+01:00", "2025-01-02T02:00Z"], [T("2025-01-02T02:00Z")] * 2),
        (["2025-01-02", "13/02/2025", "01/03/2025 10:00", ""],
         [T(2025, 1, 2), T(2025, 2, 13), T(2025, 3, 1, 10), None]),
    ],
)  # fmt: skip
def test_spellings(load, cells, values):
    assert load(column(*cells)).values["value"] == values


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["12", "007"], "leading zeros"),
        (["1234567890123456789012", "5"], "more than 15 digits"),
        (["+4915112345", "+3312345678"], "phone numbers"),
        (["192.168.100.200"], "codes"),
        (["12E3", "4E10"], "codes"),
        (["1.5", "2,5"], "line 2 has a decimal point and line 3 a decimal comma"),
        (["$5", "€5"], "different currencies"),
        (["1", "2", "about 3"], "line 4 is not a number"),
        (["5 kg", "7 kg"], "unit"),
        (["13/01/2025", "01/13/2025"], "cannot be"),
        (["2025-02-30", "2025-01-01"], "line 2 is not a date"),
        (["9999-12-31", "2025-01-01"], "line 2 is not a date"),
        (["2025-01-02T03:00Z", "2025-01-02T03:00"], "time zone"),
        (["DE", "NA"], "keeps a word"),
        (["Mild", "None"], "keeps a word"),
        (["Ko\u0308ln"], "separate characters"),
        (["1.2.10", "1.3.11"], ""),
    ],
)
def test_what_would_be_damaged_stays_text(load, cells, note):
    loaded = load(column(*cells))
    assert loaded.values["value"] == cells
    assert note in loaded.notes


def test_na_is_a_country_beside_a_missing_number(load):
    loaded = load("land,name,size\nNA,Ann,NA\nDE,NA,2\n,Bo,3\n")
    assert loaded.values == {
        "land": ["NA", "DE", None],
        "name": ["Ann", None, "Bo"],
        "size": [None, 2, 3],
    }


def test_a_thousands_point_does_not_touch_other_columns(load):
    loaded = load("a;b;c;d;e\n1.234,5;31.01.2025;1.2.3;0.5;2,5\n")
    assert loaded.frame.iloc[0].tolist() == [1234.5, T(2025, 1, 31), "1.2.3", 0.5, 2.5]


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("03/04/2025", "date_order", {"dmy": T(2025, 4, 3), "mdy": T(2025, 3, 4)}),
        ("25-03-14", "date_order", {"dmy": T(2014, 3, 25), "ymd": T(2025, 3, 14)}),
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
    ],
)
def test_ambiguity_is_refused_until_an_option_settles_it(load, refusal, cell, option, readings):
    error = refusal(column(cell))
    assert f"Column 'value', line 2: '{cell}'" in str(error)
    assert cell not in error.without_values and "'value'" not in error.without_values
    for choice, value in readings.items():
        assert f'{option}="{choice}"' in error.without_values
        assert load(column(cell), **{option: choice}).values["value"] == [value]


def test_other_columns_settle_ambiguity_aloud(load):
    loaded = load("a;b;c;d\n1.234;2,5;03/04/2025;13/04/2025\n")
    assert loaded.frame.iloc[0].tolist() == [1234, 2.5, T(2025, 4, 3), T(2025, 4, 13)]
    assert "as in the other columns" in loaded.notes and "like the other dates" in loaded.notes


def test_many_alike_columns_share_a_conversion(load):
    loaded = load("a,b,c,d,e\n$1,$2,$3,$4,$5.5\n")
    assert loaded.frame.iloc[0].tolist() == [1, 2, 3, 4, 5.5]
    assert loaded.code.count("to_numeric") == 1


@pytest.mark.slow
def test_the_last_of_many_rows_decides(load):
    rows = "".join(f"{n},03/04/2025,{n},\n" for n in range(140_000))
    loaded = load(f"id,day,size,remark\n{rows}007,13/04/2025,many,late\n")
    assert loaded.frame.iloc[-1].tolist() == ["007", T(2025, 4, 13), "many", "late"]
    assert loaded.frame.iloc[0].tolist()[:3] == ["0", T(2025, 4, 3), "0"]


class TestPastTheLimit:
    HEAD = "id,day,size,sum,land\n" + '1,13/04/2025,1.5,"1,000.5",DE\n' * 50

    @pytest.fixture(autouse=True)
    def low_limit(self, monkeypatch):
        monkeypatch.setattr(source, "EXAMINED_CHARACTERS", 500)

    def test_later_rows_that_fit_are_read(self, load):
        loaded = load(self.HEAD + '2,01/05/2025,,"2,000,000",NA\n')
        last = [values[-1] for values in loaded.values.values()]
        assert last == [2, T(2025, 5, 1), None, 2_000_000, "NA"]
        assert "only the first 16 rows were examined" in loaded.notes

    @pytest.mark.parametrize(
        ("row", "error"),
        [
            ("007,13/04/2025,1.5,1,DE", "Leading zeros"),
            ("12345678901234567,13/04/2025,1.5,1,DE", "15 digits"),
            ("1,04/13/2025,1.5,1,DE", "04/13/2025"),
            ("1,13/04/2025,many,1,DE", "many"),
            ('1,13/04/2025,1.5,"1,5",DE', "1,5"),
            ("1,13/04/2025,1.5,1,DE,extra", "Expected 5 fields"),
        ],
    )
    def test_a_later_misfit_is_an_error(self, load, row, error):
        with pytest.raises(ValueError, match=error):
            load(f"{self.HEAD}{row}\n")


WORDS = st.text("abé ,;|\t\"'\\\n{}", max_size=6).map(lambda text: f"x{text}y")
ROW = st.tuples(
    WORDS,
    st.none() | st.integers(-(10**9), 10**9),
    st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    st.integers(0, 99_999),
)


@pytest.mark.slow
def test_any_table_survives_any_way_of_saving_it(load):
    @settings(max_examples=120, deadline=None, derandomize=True, database=None)
    @given(
        rows=st.lists(ROW, max_size=6),
        name=WORDS,
        separator=st.sampled_from(",;\t|"),
        marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ",")]),
        dates=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]),
        ending=st.sampled_from(["\n", "\r\n"]),
        encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        title=st.booleans(),
    )
    def check(rows, name, separator, marks, dates, ending, encoding, title):
        rows = [*rows, ("word", 150, date(2025, 1, 31), 7)]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator=ending)
        writer.writerows([["Report", "", "", ""], []] if title else [])
        writer.writerow(["word", name, "day", "zip"])
        spelling = str.maketrans({",": marks[0], ".": marks[1]})
        for word, cents, day, code in rows:
            amount = "" if cents is None else f"{cents / 100:,.2f}".translate(spelling)
            writer.writerow([word, amount, day.strftime(dates), f"{code:05}"])
        assert load(text.getvalue().encode(encoding)).values == {
            "word": [row[0] for row in rows],
            name: [None if row[1] is None else pytest.approx(row[1] / 100, 1e-14) for row in rows],
            "day": [T(row[2]) for row in rows],
            "zip": [f"{row[3]:05}" for row in rows],
        }

    check()
