import csv
import io
from pathlib import Path

import openpyxl
import pytest

BODY = "N,10,11,5,6\nS,20,21,7,8\nE,30,31,9,9\n"
YEARS = ["Region", "Sales 2023", "Sales 2024", "Costs 2023", "Costs 2024"]
SEXES = ["Region", "2023 Men", "2023 Women", "2024 Men", "2024 Women"]


def as_workbook(text, *merged):
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("table.xlsx")
    return Path("table.xlsx")


@pytest.fixture(params=["text", "workbook"])
def saved(request):
    return as_workbook if request.param == "workbook" else str


@pytest.mark.parametrize(
    "above", ["", "Report,,,,\n", "Source,ONS,,,\n", "Table 1\nmade,by us\n\n"]
)
@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Region,Sales,,Costs,\n,2023,2024,2023,2024\n", YEARS),
        (",Sales,,Costs,\nRegion,2023,2024,2023,2024\n", YEARS),
        ("Region,Sales,Sales,Costs,Costs\nRegion,2023,2024,2023,2024\n", YEARS),
        (",Sales,Sales,Costs,Costs\n,2023,2024,2023,2024\nRegion,,,,\n", YEARS),
        ("Region,Sales,,Costs,\n,2023,2024,2023,2024\n,EUR,EUR,EUR,EUR\n", YEARS),
        ("Region,Sales,,Costs,\n,2023,2024,2023,2024\n1,2,3,4,5\n", YEARS),
        ("Region,,Sales,,Costs\n,2023,2024,2023,2024\n", YEARS),
        ("Region,Sales,,Costs,\n,-,-,-,-\n,2023,2024,2023,2024\n", YEARS),
        (
            "Region,Sales,,Costs,\n,-,-,$,$\n,2023,2024,2023,2024\n",
            [*YEARS[:3], "Costs $ 2023", "Costs $ 2024"],
        ),
        ("Region,Sales,,Costs,\n,2023.0,2024.0,2023.0,2024.0\n", YEARS),
        ("what,Sales,Sales,Costs,Costs\nyear,2023,2024,2023,2024\nRegion,,,,\n", YEARS),
        ("Region,Sales,,Costs,\n\n,2023,2024,2023,2024\n", YEARS),
        ("Region,A,,B,\n,0.5,1.5,0.5,1.5\n", ["Region", "A 0.5", "A 1.5", "B 0.5", "B 1.5"]),
        (",2023,,2024,\nRegion,Men,Women,Men,Women\n", SEXES),
        ("Region,2023,,2024,\n,Men,Women,Men,Women\n", SEXES),
        ("Region,Low,,High,\n,5,10,5,10\n", ["Region", "Low 5", "Low 10", "High 5", "High 10"]),
        ("Region,Sales,,,Area\n,Q1,Q2,Q3,\n",
         ["Region", "Sales Q1", "Sales Q2", "Sales Q3", "Area"]),
        (",Sales,,,\nRegion,Q1,Q2,Q3,Q4\n", ["Region", *(f"Sales Q{n}" for n in "1234")]),
        ("Region,a,b,c,d\n,2023,2023,2024,2024\n",
         ["Region", "a 2023", "b 2023", "c 2024", "d 2024"]),
        (",Net,Gross,Mean,Top\nRegion,pay,pay2,age,rank\n",
         ["Region", "Net pay", "Gross pay2", "Mean age", "Top rank"]),
        ("Region,2023,,,\n,Men,,Women,\n,n,%,n,%\n",
         ["Region", "2023 Men n", "2023 Men %", "2023 Women n", "2023 Women %"]),
        ("Region,Sales,,Costs,\n,2023,2024,2023,Change\n", [*YEARS[:4], "Costs Change"]),
    ],
)  # fmt: skip
def test_rows_of_names_are_joined(load, saved, above, header, names):
    loaded = load(saved(above + header + BODY))
    assert list(loaded.values) == names
    assert loaded.frame.to_csv(index=False, header=False, lineterminator="\n") == BODY
    assert "column names taken from" in loaded.notes


def test_an_office_table_with_unnamed_labels_and_units(load):
    loaded = load(
        "Bevölkerung: Länder, Stichtag;;;;\n;;Geschlecht;;\n;;männlich;weiblich;Insgesamt\n"
        ";;Anzahl;Anzahl;Anzahl\n01;Holstein;1,5;2;3,5\n02;Hamburg;x;4;-\n09;Bayern;2;3;5\n"
        "__________\n© Amt, 2025\nStand: 01.02.2025\n"
    )
    assert loaded.values == {
        "Unnamed: 0": ["01", "02", "09"],
        "Unnamed: 1": ["Holstein", "Hamburg", "Bayern"],
        "Geschlecht männlich": [1.5, None, 2],
        "Geschlecht weiblich": [2, 4, 3],
        "Geschlecht Insgesamt": [3.5, None, 5],
    }


def test_levels_above_an_index_of_dates(load):
    loaded = load("Price,Close,High\nTicker,A,A\nDate,,\n2024-01-02,1.5,2\n2024-01-03,2.5,3\n")
    assert list(loaded.values) == ["Date", "Close A", "High A"] and len(loaded.frame) == 2


def test_codes_above_labels(load):
    loaded = load("GEO,NAME,B01,B02\nGeography,Area,Total,Margin\nUS01,Al,5,1\nUS02,Ak,7,2\n")
    assert loaded.values["B01 Total"] == [5, 7]


def test_a_survey_of_text(load, saved):
    text = (
        "Name,Home,,Work,\n,City,Street,City,Street\nAnn,Oslo,Elm,Rome,Oak\nBo,Lima,Ash,Bern,Fir\n"
    )
    assert load(saved(text)).values["Work City"] == ["Rome", "Bern"]


def test_merged_cells_end_a_group(load):
    text = "Report,,,,\n,Sales,,,\nRegion,Home,Away,Staff,Shops\n" + BODY
    loaded = load(as_workbook(text, "A1:E1", "B2:C2"))
    assert list(loaded.values) == ["Region", "Sales Home", "Sales Away", "Staff", "Shops"]
    assert "merged" not in loaded.notes


def test_header_row_names_the_first_of_them(load):
    text = "Region,Sales,,Costs,\n,2023,2024,2023,2024\n" + BODY
    assert list(load(text, header_row=1).values) == YEARS
    assert len(load(text, header_row=0).frame) == 5


@pytest.mark.parametrize(
    "text",
    [
        "name,age\nAnn,unknown\nBo,31\nCy,32\n",
        "name,a,b\nAnn,absent,excused\nBo,1,2\nCy,3,4\n",
        "name,age,note\nAnn,unknown,\nBo,31,\nCy,32,\n",
        "name,x,x\nAnn,1,2\nBo,3,4\n",
        ",a,a\nx,1,2\ny,3,4\n",
        ",a,b\nx,2000,1999\ny,5,6\nz,7,8\n",
        "name,born,died\nAnn,1901,1980\nBo,1902,1990\n",
        "name,sold,kept\nAnn,2000,1950\nBo,30,40\nCy,3,4\n",
        "name,,age\nAnn,x,3\nBo,y,4\n",
        "name,,town\nAnn,Lee,Oslo\nBo,Li,Rome\n",
        "land,a,b\n,30,40\nPeru,10,15\nChad,20,25\n",
        "land,2023,2024\nEurope,,\nSpain,1,2\nAsia,,\nLaos,3,4\n",
        "land,a,\nPeru,[c],p\nChad,2,p\nLaos,3,e\n",
        "a,b\nunknown,\n1,2\n3,4\n",
        "a,b\npending,pending\n1,2\n3,4\n",
        "a,b\n(D),(D)\n1,2\n3,4\n",
        "name,age\n,unknown\nBo,31\nCy,32\n",
        "money,in,out\nEUR,2001,2001\nUSD,5,6\nGBP,7,8\n",
        "land,2023,2024\nWorld,2010,2020\nPeru,5,6\nChad,7,8\n",
        "a,b,c\n1,2,3\n4,5,6\n7,8,9\n",
        "q,r,s\nyes,no,yes\nno,no,yes\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_names(load, saved, text):
    assert len(load(saved(text)).frame) == text.count("\n") - 1


def test_words_that_are_no_units_are_not_dropped(load, saved):
    loaded = load(saved("Details,Values\ncode,n\n101,5\n102,6\n"))
    assert loaded.values == {"Details": ["code", "101", "102"], "Values": ["n", "5", "6"]}


@pytest.mark.parametrize(
    "header",
    [
        "Region,Sales,,,\n(EUR m),2021,2022,2023,2024\n",
        "Region,Sales,,,\n£000,2021,2022,2023,2024\n",
        "Region,Sales,Costs,Tax,Pay\nin %,2021,2021,2021,2021\n",
        "Region,Sales,,,\n,2021 €,2022 €,2023 €,2024 €\n",
        "Region,Sales,,Growth,Rank\n,2021,2022,%,-\n",
    ],
)
def test_units_among_the_years_do_not_stop_the_join(load, saved, header):
    loaded = load(saved(header + BODY))
    assert loaded.frame.columns[1].startswith("Sales 2021")
    assert loaded.frame.to_csv(index=False, header=False, lineterminator="\n") == BODY


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ('"a" "b"\n"Mazda RX4" 21 6\n"Fiat" 22.8 4\n', ["Mazda RX4", "Fiat"], [6, 4]),
        ('"a" "b"\n"1" 5.1 "iris"\n"2" NA "sea kale"\n', [1, 2], ["iris", "sea kale"]),
        ('"a"\t"b"\n"g1"\t1\t2\n"g2"\t3\t4\n', ["g1", "g2"], [2, 4]),
        ("a b\n1 5 3\n2 4 9\n", [1, 2], [3, 9]),
        ("# Cars\n       a  b\nMazda 21.0 6\nFiat  22.8 4\n", ["Mazda", "Fiat"], [6, 4]),
    ],
)
def test_row_names_as_r_writes_them(load, text, first, last):
    values = load(text).values
    assert list(values) == ["Unnamed: 0", "a", "b"]
    assert (values["Unnamed: 0"], values["b"]) == (first, last)


STAFF = "Name,Role,Age,Start\n" + "".join(f"P{n},clerk,3{n},2020-01-1{n}\n" for n in range(4))


@pytest.mark.parametrize(
    "above",
    [
        "Staff list,,,\nmade,by the,office,\n,,,draft\n",
        "made,by the,office,\n",
        "made,by the,head,office\n",
        "made,in,head,office\n,,,draft\n",
        "Staff list,,,Page 1\n",
        ",Staff list,,\n",
        "Staff, roles, ages, and dates\n",
        "Staff, roles, ages, dates, and more of them\nAsk Ann, Bo, or Cy\n",
        "Source,HR,\nYear,2020,\nUnit,years,\n",
        "# Staff, roles, ages, dates\n# made,by,the,office\n",
        "// exported; do not edit; ask Ann\n",
        "".join(f"Line {n} of the notes; see the annex, or ask.\n" for n in range(30)),
    ],
)
def test_prose_is_not_the_table(load, saved, above):
    loaded = load(saved(above + STAFF))
    assert list(loaded.values) == ["Name", "Role", "Age", "Start"]
    assert loaded.values["Age"] == [30, 31, 32, 33]


@pytest.mark.parametrize(
    "above",
    [
        "New dataset,Sample 7 measured Monday, March 6 2017\n",
        "Sample 7, measured on Monday\n",
        "New dataset,Sample 7,Monday\n",
        "Instrument,FTIR\nOperator,Ann\nPoints,3\n",
        "Title,Film\nSource,Lab\n\n",
        '"Film" by "Ann\n',
        "#\n" * 300,
    ],
    ids=lambda text: text[:20],
)
def test_titles_above_two_columns(load, above):
    loaded = load(above + "cm-1,%T\n4000.00,98.10\n3999.00,98.11\n3998.00,98.12\n")
    assert loaded.values == {"cm-1": [4000, 3999, 3998], "%T": [98.1, 98.11, 98.12]}


def test_prose_above_a_table_of_text(load):
    loaded = load("Staff,by,office,\n,,,\nName,Role,Town,Desk\nAnn,boss,Oslo,a\nBo,cook,Rome,b\n")
    assert loaded.values["Name"] == ["Ann", "Bo"]


ROWS = ["1990   1   351.25", "1990   2   352.25", "1990  10   353.25"]
UNNAMED = ["column_1", "column_2", "column_3"]


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (["# Monthly means", "# from the station", "#", *ROWS], UNNAMED),
        (["# Monthly means", "# from the station", *ROWS], UNNAMED),
        (["% Means, by month; see the site, or ask", *ROWS], UNNAMED),
        (["Monthly means, in parts per million", "", *ROWS], UNNAMED),
        (["# Means", "# year month mean", *ROWS], ["year", "month", "mean"]),
        (["#year month mean", *ROWS], ["year", "month", "mean"]),
        (["# one two", "year month mean", *ROWS], ["year", "month", "mean"]),
        (["Means at the hill station", "", "year month mean", *ROWS], ["year", "month", "mean"]),
        (["# Means", ROWS[0], "# the sensor was moved here", *ROWS[1:], "# end"], UNNAMED),
        (["# Means, monthly, raw", *(",".join(row.split()) for row in ROWS)], UNNAMED),
        (["y,m,v", "# old, slow, and, cheap", "1990,1,351.25", "# 1990,1,0", "1990,2,352.25",
          "1990,10,353.25"], ["y", "m", "v"]),
        (["## a=1", "#y\tm\tv", *("\t".join(row.split()) for row in ROWS)], ["#y", "m", "v"]),
    ],
)  # fmt: skip
def test_comments_are_not_the_table(load, lines, names):
    loaded = load("\n".join(lines) + "\n")
    assert list(loaded.values) == names
    assert list(loaded.values.values()) == [[1990] * 3, [1, 2, 10], [351.25, 352.25, 353.25]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("#,name\n1,Ann\n2,Bo\n", {"#": [1, 2], "name": ["Ann", "Bo"]}),
        ("# Lands\n#code\tname\nAD\tAndorra\nAE\tEmirates\n",
         {"#code": ["AD", "AE"], "name": ["Andorra", "Emirates"]}),
        ("# of items,price\n1,5\n2,6\n", {"# of items": [1, 2], "price": [5, 6]}),
        ("tag,n\n#ff0,1\n# note\n#2,\nred,3\n", {"tag": ["#ff0", "#2", "red"], "n": [1, None, 3]}),
        ("n,tag\n1,a\n#N/A,b\n3,#c\n", {"n": [1, None, 3], "tag": ["a", "b", "#c"]}),
        ("my home\nElm Road 1\nOak Road 2\n", {"my home": ["Elm Road 1", "Oak Road 2"]}),
        ("room\nRoom 1\nRoom 2\nRoom 3\n", {"room": ["Room 1", "Room 2", "Room 3"]}),
    ],
)  # fmt: skip
def test_what_only_looks_like_comments_or_columns(load, text, values):
    assert load(text).values == values


def test_a_guessed_header_is_said(load, saved):
    assert "header_row=0" in load(saved("Ann,Oslo\nBo,Rome\n")).notes
    assert "header_row=0" in load(saved("land,2019,2020\nPeru,5,6\n")).notes
    assert "header_row=0" not in load(saved("name,age\nAnn,3\n")).notes
    assert "header_row=0" not in load(saved("name,town\nAnn,Oslo\n"), header_row=1).notes
