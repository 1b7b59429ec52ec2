import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter.runtime.numbers.figures import figures_in
from seshat_jupyter.runtime.numbers.matching import Source, trace
from seshat_jupyter.runtime.numbers.passage import Passage


def traced(answer, output=""):
    source = Source(Passage(output, "output"), "Step", quotable=True)
    return trace(list(figures_in(answer)), [source])


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-15, 15 March 2024, March 15th, 03/15/2024 or 15.03.2024, at 14:30 or 3 pm.",
        "In 2023, and in Q3 of 2019-20.",
        "17. First\n18) Second\n\n## 19. Third",
        "Use `head(25)`.\n\n```python\nx = 37.5\n```\n\n    y = 41\n",
        "```\n37.5 and never closed",
        "See https://example.org/45 and [this](a/46), or sales_47.csv.",
        "Columns x25, col_26 and SKU-27, in pandas 2.2 and xgboost 2.1.3.",
        "The 90th percentile, with a 95% confidence interval and p < 0.05.",
        r"$R^2 = 1 - \frac{a_{15}}{b}$",
    ],
)
def test_what_is_no_figure(text):
    assert [figure.text for figure in figures_in(text)] == []


@pytest.mark.parametrize(
    ("answer", "output", "other"),
    [
        ("It is 0.13.", "0.133", "0.136"),
        ("It is 13.3%.", "0.133", "0.143"),
        ("It is 0.133.", "share 13.3%", "share 14.3%"),
        ("It is −0.13.", "-0.133", "0.133"),
        ("It is 0.74.", "0.74", "-0.74"),
        ("It fell by 8.2%.", "-0.082", "-0.092"),
        ("It is 1,234,568.", "1234567.8", "1234576.8"),
        ("Es sind 1.234.567,80 €.", "1234567.8", "1234.5678"),
        ("Soit 1 234,5 €.", "1234.5", "234.5"),
        ("CHF 28'935", "28935.0", "28.935"),
        ("₹18,47,32,500", "184732500", "18473250"),
        ("It is $1.2 million.", "1234567", "1234567890"),
        ("It is 1,200,000.", "1.2M", "1.2k"),
        ("约128万", "1284530", "12845300"),
        ("It is about 40%.", "0.43", "0.47"),
        ("It is 120.", "120", "124"),
        ("Over 300 of them.", "344", "290"),
        ("It takes 2.3 s.", "2310.8", "3310.8"),
        (r"$p = 3.2 \times 10^{-5}$", "3.1842e-05", "3.1842e-04"),
        (r"$n = 41{,}270$", "4.127e+04", "4.127e+03"),
        ("p = 6.7×10⁻¹⁰", "6.673e-10", "6.673e-09"),
        ("| a | Share (%) |\n|-|-|\n| x | 54 |", "0.541", "0.641"),
        ("It is 345.", "12,345,6.5", "12,345"),
        ("It is 15.", "15", "2023-01-15"),
        ("It is 64.", "64", "dtype: int64"),
    ],
)
def test_a_figure_is_matched_however_it_is_written(answer, output, other):
    [number] = traced(answer, output)
    assert number.source.startswith("Step\n")
    assert [number.source for number in traced(answer, other)] == [""]


def test_a_range_has_no_minus_and_shares_its_unit():
    numbers = traced("It is 12-15%, or 1.2 to 1.5 million.", "0.121\n0.149\n1210000\n1490000")
    sources = [number.source.removeprefix("Step\n") for number in numbers]
    assert sources == ["0.121", "0.149", "1210000", "1490000"]


def test_a_calculation_is_checked_and_said_to_be_one():
    output = "df: rows 15,230 → 14,988"
    [right], [wrong] = (traced(f"I removed {n} rows.", output) for n in (242, 252))
    assert right.source == "No code computed this. It agrees with\n15,230 − 14,988"
    assert wrong.source == ""


def test_no_calculation_excuses_a_wrong_sign():
    assert [n.source for n in traced("r is -0.13", "statistic=0.13312, pvalue=0.00271")] == [""]


def test_what_could_have_been_counted_is_left_alone():
    assert traced("There are 3 regions.", "north\nsouth\nwest") == ()
    assert [number.source for number in traced("There are 7.", "5")] == [""]


def test_the_source_is_the_line_that_the_sentence_is_about():
    [number] = traced("The median is 42.5.", "mean 42.5\nmedian 42.5\nmode 42.5")
    assert number.source == "Step\nmedian 42.5"


PIECES = [
    *"019.,-−%$`|\n \\{}^e٣²/", "```", "e999", "e-999", "e308", "e-320", "9" * 400, "000", "1 in ",
    " million", " to ", "about ", "over ", "°F", "×10^", "\udcc3", "😀", "\0", " days 03:00:00",
]  # fmt: skip
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(TEXTS, TEXTS)
def test_any_text_gives_numbers_that_are_in_it_and_in_order(answer, output):
    reached = 0
    for number in traced(answer, output):
        assert reached <= number.start < number.end
        assert answer[number.start : number.end] == number.text
        reached = number.end
