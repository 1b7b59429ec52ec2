import random
import re
from itertools import zip_longest

import pytest
from support.documents import drawn, pdf, text_at

from seshat_jupyter.documents.markdown import document_tables, document_text

ROWS = [
    ["Region", "2023", "2024", "Change %"],
    ["North East", "1,200", "1,310", "9.2"],
    ["South", "", "2,345", "6.1"],
    ["West", "12,980", "", ""],
]
PROSE = "Sales rose in every region during the year, and most of all in the south."


def rules(across, upright):
    lines = [f"{upright[0]} {y} m {upright[-1]} {y} l S" for y in across]
    return lines + [f"{x} {across[0]} m {x} {across[-1]} l S" for x in upright]


def tables(*pages):
    return [table.texts() for table in document_tables(pdf(*pages), "pdf")]


@pytest.mark.parametrize(
    "table",
    [
        drawn(ROWS),
        drawn(ROWS) + rules(range(712, 647, -16), (68, 196, 276, 356, 436)),
        drawn(ROWS) + rules((712, 696, 648), (68, 196, 276, 356, 436)),
        drawn(ROWS) + rules(range(712, 647, -16), (196, 276, 356)),
        ["0.9 g 68 680 368 16 re f 68 648 368 16 re f 0 g", *drawn(ROWS)],
        [step for x in range(4) for step in drawn([[""] * x + [row[x]] for row in ROWS])],
    ],
    ids=["bare", "grid", "no rules between rows", "open sides", "striped", "column by column"],
)
def test_each_value_is_under_its_own_column(table):
    page = [text_at(72, 730, PROSE), *table, text_at(72, 630, PROSE)]
    assert tables(page) == [ROWS]
    text = document_text(pdf(page), "pdf")
    assert "| South |  | 2,345 | 6.1 |" in text and text.count("2,345") == 1
    assert text.count(PROSE) == 2


def test_a_long_name_for_a_group_of_rows_does_not_end_the_table():
    rows = [*ROWS[:2], ["Regions that joined in the year", "", "", ""], ROWS[2]]
    assert tables(drawn(rows)) == [rows]


def test_a_table_that_is_turned():
    assert tables(["0 1 -1 0 800 0 cm", *drawn(ROWS)]) == [ROWS]


@pytest.mark.parametrize("seed", range(25))
def test_numbers_set_to_the_right_with_any_cells_blank(seed):
    draw = random.Random(seed)
    width, step = draw.randint(2, 6), draw.choice([13, 16, 24])
    rows = [["Item", *(f"Q{x}" for x in range(width))]]
    for y in range(draw.randint(4, 20)):
        values = (str(draw.randrange(10 ** draw.randint(1, 7))) for _ in range(width))
        rows.append([f"Row {y}", *(v if y == 2 or draw.random() < 0.6 else "" for v in values)])
    page = drawn([row[:1] for row in rows], step=step)
    for y, row in enumerate(rows):
        for x, text in enumerate(row[1:]):
            left = 200 + 70 * x - 6.672 * len(text)  # Helvetica's digits are all this wide.
            page += [text_at(left, 700 - step * y, text)] * bool(text)
    assert tables(page) == [rows]


def test_a_grid_holds_cells_of_several_lines_and_columns():
    rows = [["", "Exports"], ["Land", "2023", "2024"], ["United", "3", "4"], ["Kingdom"]]
    grid = [*rules((712, 696, 680, 648), (68, 196, 356)), "276 696 m 276 648 l S"]
    [table] = document_tables(pdf(drawn(rows) + grid), "pdf")
    assert table.names() == ["Land", "Exports 2023", "Exports 2024"]
    assert table.texts()[2:] == [["United Kingdom", "3", "4"]]


def test_a_power_is_not_joined_to_its_base():
    page = ["BT /F 12 Tf 72 700 Td (About 10) Tj /F 8 Tf 5 Ts (6) Tj /F 12 Tf 0 Ts ( cells) Tj ET"]
    assert document_text(pdf(page), "pdf") == "[page 1]\nAbout 10^6 cells"


def test_prose_in_columns_and_lists_are_no_tables():
    left, right = "the left column runs on like this", "and the right one follows after it"
    page = drawn([[left]] * 9) + drawn([[right]] * 9, columns=(320,))
    page += drawn([[f"{n}.", "An item"] for n in (1, 2, 3)], top=400, columns=(72, 100))
    assert tables(page) == []
    assert f"{left}\n{right}" in document_text(pdf(page), "pdf")


def test_two_tables_on_a_page_and_a_running_head():
    other = [["Land", "Share"], ["UK", "0.4"], ["US", "0.6"]]
    page = [text_at(72, 740, "Annual report"), text_at(500, 740, "12"), *drawn(ROWS)]
    page += [text_at(72, 620, "Shares"), *drawn(other, top=600, columns=(72, 150))]
    assert tables(page) == [ROWS, other]


LEFT = [["Land", "Sales"], ["UK", "10"], ["US", "20"], ["Peru", "30"], ["Chad", "40"]]
RIGHT = [["Item", "Cost"], ["Tea", "1.5"], ["Jam", "2.5"], ["Oil", "3.5"], ["Rye", "4.5"]]


@pytest.mark.parametrize(
    ("right", "place", "more"),
    [
        (RIGHT, {"columns": (380, 450)}, []),
        (RIGHT, {"columns": (212, 282)}, []),
        ([[item, "dear"] for item, _ in RIGHT], {"columns": (212, 282)}, []),
        (RIGHT[:3], {"columns": (212, 282)}, []),
        (RIGHT, {"columns": (212, 282), "top": 692}, []),
        ([LEFT[0], *RIGHT[1:]], {"columns": (212, 282)}, []),
        (RIGHT, {"columns": (212, 282)}, [text_at(72, 716, "Sold"), text_at(212, 716, "Bought")]),
        (RIGHT, {"columns": (212, 282)},
         [line for x in (68, 208) for line in rules(range(712, 631, -16), (x, x + 70, x + 120))]),
    ],
    ids=["far apart", "close", "words", "shorter", "not level", "same names", "titled", "ruled"],
)  # fmt: skip
def test_tables_side_by_side_stay_apart(right, place, more):
    assert tables([*drawn(LEFT, columns=(72, 142)), *drawn(right, **place), *more]) == [LEFT, right]


@pytest.mark.parametrize(
    ("right", "columns"), [(RIGHT, (380, 450)), (RIGHT[:3], (212, 282)), (LEFT, (212, 282))]
)
def test_tables_that_are_written_across_are_told_apart_by_their_look(right, columns):
    rows = [[*left, *more] for left, more in zip_longest(LEFT, right, fillvalue=())]
    assert tables(drawn(rows, columns=(72, 142, *columns))) == [LEFT, right]


@pytest.mark.parametrize(
    ("right", "parts"),
    [(RIGHT, [[0], [1], [2], [3]]), ([row[1:] * 2 for row in RIGHT], [[0, 1], [2, 3]])],
)
def test_a_table_that_is_written_in_strips_stays_whole(right, parts):
    rows = [left + more for left, more in zip(LEFT, right, strict=True)]
    strips = (
        [[cell * (x in part) for x, cell in enumerate(row)] for row in rows] for part in parts
    )
    page = [step for strip in strips for step in drawn(strip, columns=(72, 142, 212, 282))]
    assert tables(page) == [rows]


def test_labels_after_figures_do_not_split_a_table():
    rows = [left + right for left, right in zip(LEFT, RIGHT, strict=True)]
    rows.append(["Total", "100", "", ""])
    assert tables(drawn(rows)) == [rows]


@pytest.mark.parametrize("repeats", [True, False])
def test_a_table_runs_on_over_pages_unless_a_heading_is_between(repeats):
    more = [["East", "5", "6", "7.5"], ["Isles", "8", "9", "1.5"]]
    first = [*drawn(ROWS, top=150), text_at(300, 30, "1")]
    second = drawn(ROWS[:repeats] + more)
    assert tables(first, second) == [ROWS + more]
    assert tables(first, [text_at(72, 730, "Costs"), *second]) == [ROWS, ROWS[:repeats] + more]


@pytest.mark.parametrize("seed", range(30))
def test_no_layout_loses_or_repeats_a_value(seed):
    draw = random.Random(seed)
    places = draw.sample([(x, y) for x in range(6) for y in range(14)], draw.randint(2, 60))
    places = sorted(places, key=lambda place: place[::-1]) if seed % 2 else places
    ends = ["", "", " kg", " and more"]
    values = [str(7000 + n) for n in range(len(places))]
    page = [
        text_at(72 + 80 * x + draw.choice([0, 0, 25]), 700 - 15 * y, value + draw.choice(ends))
        for (x, y), value in zip(places, values, strict=True)
    ]
    page += rules(range(712, 500, -15 * draw.randint(1, 3)), (68, 148, 308, 600)) * (seed % 3 == 0)
    assert sorted(re.findall(r"\d{4}", document_text(pdf(page), "pdf"))) == values
