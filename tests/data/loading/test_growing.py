"""Code that was written for a file stays right when the file grows."""

import csv
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

HEADER = ["city", "units", "price"]
NAMES = ["table.csv", "table.xlsx"]


def data(first, last):
    return [[f"Town {n}", n, n + 0.5] for n in range(first, last + 1)]


def total(last):
    return ["Total", *(sum(row[column] for row in data(1, last)) for column in (1, 2))]


def save(name, rows):
    if name.endswith(".csv"):
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    return Path(name)


def run_again(loaded, name, rows):
    save(name, rows)
    namespace = {"pd": pd}
    exec(loaded.code, namespace)
    return namespace["table"]


FOOTERS = {
    "total": lambda n: [total(n)],
    "total and notes": lambda n: [[], total(n), [], ["Source: the shop"], [f"* {n} are new"]],
    "count": lambda n: [[f"({n} rows affected)"]],
    "prose": lambda n: [[], [f"Figures for {'May' if n == 5 else 'June'}"]],
    "wide note": lambda n: [[f"Generated 2025-01-{n:02}", "", "", "", ""]],
}
GROWTH = {
    "above the footer": lambda footer: [*data(1, 10), *footer(10)],
    "below the footer": lambda footer: [*data(1, 5), *footer(5), *data(6, 10)],
    "footer gone": lambda footer: data(1, 10),
    "another note": lambda footer: [*data(1, 10), [], *footer(10), ["Checked by Ann"]],
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("growth", GROWTH)
@pytest.mark.parametrize("footer", FOOTERS)
def test_new_rows_are_read_and_the_footer_is_not(load, name, footer, growth):
    top = [["Sales"], [], HEADER]
    loaded = load(save(name, [*top, *data(1, 5), *FOOTERS[footer](5)]))
    pd.testing.assert_frame_equal(loaded.frame, pd.DataFrame(data(1, 5), columns=HEADER))
    grown = run_again(loaded, name, [*top, *GROWTH[growth](FOOTERS[footer])])
    pd.testing.assert_frame_equal(grown, pd.DataFrame(data(1, 10), columns=HEADER))


@pytest.mark.parametrize("name", NAMES)
def test_a_second_total_stops_the_code(load, name):
    loaded = load(save(name, [HEADER, *data(1, 5), total(5)]))
    with pytest.raises(ValueError, match="Several rows are labelled as the total"):
        run_again(loaded, name, [HEADER, *data(1, 5), ["Total", 2, 1.5], total(6)])


@pytest.mark.parametrize("name", NAMES)
def test_data_that_resembles_the_footer_stays(load, name):
    rows = [["Figures for sale", 1, 1.5], ["Figures for hire", "", ""], *data(2, 5)]
    loaded = load(save(name, [HEADER, *rows, [], ["Figures for May"]]))
    assert loaded.values["city"] == [row[0] for row in rows]


@pytest.mark.parametrize("size", [3, 20_000])
def test_a_label_that_is_also_data_in_a_late_column_is_kept(load, size):
    rows = [[1, 1, 1, "Total"], *[[1, 1, 1, "Shell"]] * size, [size + 1, 1, 1, "Total"]]
    assert len(load(save("table.csv", [list("abcd"), *rows])).frame) == len(rows)


def test_a_footer_does_not_change_how_values_are_read(load):
    text = (
        "who;day;paid;sum;code;ok\nAnn;31.01.2025;1.200,50;1.000;007;true\n"
        "Bo;01.02.2025;3,25;2.000;010;false\nCy;02.02.2025;-;3;011;true\n"
    )
    with_footer = load(text + "Summe;;1.203,75;3.003;;\nQuelle: Amt\n").frame
    pd.testing.assert_frame_equal(with_footer, load(text).frame)
