import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter.runtime.numbers.arithmetic import term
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
        "See https://example.org/45 and [this](a/46), or sales_47.csv and geo.py:48.",
        "Columns x25, col_26 and SKU-27, in pandas 2.2 and xgboost 2.1.3.",
        "The 90th percentile, with a 95% confidence interval and p < 0.05.",
        "Significant at the 5% level but not at 1%, nor at the usual 0.001, as |z| > 1.96.",
        "A 95% BCa interval, so we can be 99% confident.",
        "Option 14 stops at epoch 40, in cluster 17 and FY 24, with a 404 error on port 8443.",
        "ResNet-50 and Qwen 2.5 7B on Ubuntu 22.04, by recall@20, into a VARCHAR(255).",
        "From 7 to 10 pm, or 24/7, for every extra 1,000 and by the 1.5×IQR rule.",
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
        ("Sekitar 1,28 juta.", "1284500", "1384500"),
        ("It took 12 min 34 s.", "754.2", "654.2"),
        ("Spending on rent is £14,400.", "-14400.0", "-15400.0"),
        ("So |z| = 2.78.", "-2.7829", "-2.9829"),
        ("Soit 390 kWh par mois.", "4679.2", "5679.2"),
        ("It is 0.23 °C per decade.", "0.02314", "0.03314"),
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


MATRIX = "[[852  48]\n [ 31 169]]"
GROUPS = "      n  spend\na  1840  212.4\nb   415 1893.0\nc  2745  608.7"
SITES = "\n".join(
    f"{name} {18420 + n * 1777} {921 + n * n * 37} {412880 - n * 9041}"
    for n, name in enumerate(["Austin", "Boston", "Denver", "Fresno", "Newark", "Tampa"] * 2)
)


def marked(answer, output=""):
    return [number.text for number in traced(answer, output) if not number.source]


@pytest.mark.parametrize(
    ("answer", "right", "wrong", "output"),
    [
        ("The odds ratio is {}.", "2.32", "2.71", "late 0.842"),
        ("The RMSE is {}.", "43.01", "38.25", "mse 1849.62"),
        ("It is 0.842 (SE 0.117), so the CI ends at {}.", "1.071", "1.171", "0.842 0.117"),
        ("The standard error is {}.", "1.425", "1.625", "sd 9.874 n 48"),
        ("It lies {} standard deviations out.", "9.66", "8.66", "32.204 49.693 512.329"),
        ("The upper fence is {}.", "65.63", "61.63", "7.9104 31.0"),
        ("F1 is {}.", "0.668", "0.768", "precision 0.637 recall 0.702"),
        ("The CAGR is {}%.", "18.7", "16.2", "2019 12.4\n2023 24.6"),
        ("That leaves {} degrees of freedom.", "525", "515", "nobs 526"),
        ("Accuracy is {}%.", "92.8", "90.3", MATRIX),
        ("The overall mean is {}.", "569.46", "596.46", GROUPS),
        ("The median is {}.", "1,525.5", "1,552.5", "[1204, 1318, 1561, 1490, 1733, 1901]"),
        ("The folds vary by ± {}.", "0.0189", "0.0289", "[0.8212 0.8436 0.8045 0.8371 0.8596]"),
        ("It covers {} days.", "1,730", "1,370", "2019-03-04 2023-11-28"),
        ("Profit is {}.", "1,094,795", "1,194,795", "sales 8421500 cogs 5137115 opex 2189590"),
        ("The total is ${}M.", "38.3", "41.9", "a 12.4\nb 10.8\nc 15.1"),
        ("A 4-year degree adds {}.", "0.365", "0.456", "educ 0.0913"),
        ("It costs ${}.", "144.63", "164.43", "48210000 tokens at 3 per million"),
        ("An order in Boston costs ${}.", "19.995", "21.995", SITES),
        ("It is {} km/h.", "13.9", "17.2", "742.0 s, 2864.0 m"),
    ],
)
def test_mental_arithmetic_is_marked_only_if_it_is_wrong(answer, right, wrong, output):
    assert marked(answer.format(right), output) == []
    [mark] = marked(answer.format(wrong), output)
    assert wrong in mark


def test_a_calculation_is_written_with_the_brackets_that_it_needs():
    a, b, c = term(7), term(-2), term(1_500_000)
    found = [(a + b) / c, a - (c - a), a / (a * c), b**2, (a / c) ** 0.5 - 1]
    assert [each.written for each in found] == [
        "(7 + (-2)) / 1,500,000",
        "7 − (1,500,000 − 7)",
        "7 / (7 × 1,500,000)",
        "(-2) ^ 2",
        "(7 / 1,500,000) ^ 0.5 − 1",
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "It beat the S&P 500 and the Russell 2500.",
        "The server said HTTP 429, in ISO 8601 and EPSG:4326.",
        "Try a 28-day window on a 64-bit machine.",
        "Here are 3 ideas:\n\n- plot it\n- fit it\n- test it",
    ],
)
def test_names_and_counts_of_listed_items_need_no_source(answer):
    assert list(figures_in(answer))
    assert marked(answer) == []


@pytest.mark.parametrize(
    ("answer", "mark"),
    [
        ("It is significant (p = 0.01).", "0.01"),
        ("Of the customers, 95% are happy.", "95%"),
        ("It has RMSE 412.", "412"),
        ("It costs USD 500.", "500"),
        ("There are 5 outliers:\n\n- Ann\n- Bob", "5"),
    ],
)
def test_a_result_that_looks_like_a_convention_or_a_name_is_marked(answer, mark):
    assert marked(answer) == [mark]


def test_a_mean_is_no_difference():
    assert marked("They are 157.4 apart.", "a 252.0 b 94.6") == []
    assert marked("The mean is 157.4.", "a 252.0 b 94.6") == ["157.4"]


def test_a_figure_that_looks_miscopied_needs_a_better_calculation():
    values = "41.2 68.7 83.1 72.4 50.3 29.9 36.6 18.8 57.5 64.9 22.1 46.4 {}"
    assert marked("It is 53.", values.format("11.7")) == []
    assert marked("It is 53.", values.format("35.2")) == ["53"]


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
    " odds ", " CAGR ", " median ± ", " CI ", " F1 ", "2023-02-30", "2021-01-05", " 7 ", " 0 ",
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
