import sys

import pytest

from seshat_jupyter.data.masking import WITHHELD, mask_literals


def mask(code):
    return mask_literals(code, {"city", "größe"}.__contains__)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('df[df["city"] == "Paris"]', 'df[df["city"] == ...]'),
        ("é = df['größe'] * 1_000 - 2.5e3 + 0xFF + 3j", "é = df['größe'] * ... - ... + ... + ..."),
        ("f(b'city', f'city', f'{x:>3} Paris', r'\\d', r'city')", "f(..., ..., ..., ..., r'city')"),
        ("x2 = None  # Paris\n# Rome\ny = True\n", "x2 = None\n\ny = True\n"),
        ('a = "# Paris"; b = 1', "a = ...; b = ..."),
        ('q = """\n%Paris\n!Rome\n""" + "x"\nz', "q = ... + ...\n\n\n\nz"),
        ("a = (b\n  % c\n  != 2)", "a = (b\n  % c\n  != ...)"),
        ("a = b \\\n  % c", "a = b \\\n  % c"),
        ("a = 1\r\nb = 2", "a = ...\nb = ..."),
        ("%env CITY=Paris\n%pwd\nx = 1", "%env ...\n%pwd\nx = ..."),
        ("if a:\n    !grep it's Paris\n    b = 1", "if a:\n    !grep ...\n    b = ..."),
        ("!echo a \\\n  Paris\nb", "!echo ...\n\nb"),
        ("!./Paris.sh", "! ..."),
        ("rows = %sql SELECT Paris\na, b = !ls Paris", "rows = %sql ...\na, b = !ls ..."),
        ("cd Paris\ncat = 1", "cd ...\ncat = ..."),
        ("df.head?", "df.head?"),
        ("\n%%writefile Paris.csv\nAlice,Paris", "%%writefile ...\n..."),
        ("%%time\nx = 'Paris'", "%%time\nx = ..."),
        ("if x = 'Paris'", "if x = ..."),
        ("", ""),
    ],
)
def test_masking(code, expected):
    assert mask(code) == expected


@pytest.mark.parametrize(
    "code", ["x = 'Paris", 'x = """Paris', "f(Paris", "if a:\n    b\n  Paris", "x = $Paris", "\0"]
)
def test_code_that_cannot_be_tokenised_is_withheld(code):
    assert mask(code) == WITHHELD


@pytest.mark.skipif(sys.version_info < (3, 12), reason="nested quotes need Python 3.12")
def test_nested_f_strings():
    assert mask('x = f"{d["Paris"]} {f"{1}"}" + "city"') == 'x = ... + "city"'
