"""What is sent of code, at every key that it takes to type it."""

import pytest

from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.runtime.suggestions.excerpt import MOST_CELL_CHARACTERS, excerpt_of
from seshat_jupyter.runtime.suggestions.scene import Scene

PASSWORD = "Qzx7Summer!9"
KEY = "Qzx7Lm0Pw7Kd3Vb9Nc2Rt6Hy5Fg1Js4Ue7Wa"
TYPED = [
    f'password = "{PASSWORD}"',
    f"con = connect(\n    user='svc',\n    pwd='{PASSWORD}',\n)",
    f'os.environ["WAREHOUSE_PASSWORD"] = "{PASSWORD}"',
    f'config = {{"db": {{"secret": """{PASSWORD}"""}}}}',
    f'url = "postgresql://svc:{PASSWORD}@db/sales"',
    f'odbc = "DRIVER=x;UID=svc;PWD={PASSWORD};Encrypt=yes"',
    f'get(url, headers={{"Authorization": "Bearer {KEY}"}})',
    f'get(url, auth=("svc", "{PASSWORD}"))',
    f'Client("sk-ant-{KEY}")',
    f"login('ghp_{KEY}')",
    f"%env API_TOKEN={KEY}",
    f"!mysql --password={PASSWORD} sales",
    f"%%writefile .env\nDB_PASSWORD={PASSWORD}",
    f"# password: {PASSWORD}",
]


def sent(before, after="", above=(), privacy="secrets", redactor=None, labels=()):
    scene = Scene(privacy, labels=set(labels))
    return excerpt_of(before, after, list(above), scene, redactor or Redactor())


@pytest.mark.parametrize("privacy", ["secrets", "schema"])
@pytest.mark.parametrize("code", TYPED)
def test_no_part_of_a_secret_is_sent_while_it_is_typed_or_edited(code, privacy):
    for cursor in range(len(code) + 1):
        for after in ("", code[cursor:]):
            excerpt = sent("x = 1\n" * (code[:2] != "%%") + code[:cursor], after, privacy=privacy)
            assert "Qz" not in repr(excerpt), (code[:cursor], after)
            assert "Summer" not in repr(excerpt)


@pytest.mark.parametrize("code", TYPED)
def test_the_line_after_a_secret_is_still_completed(code):
    for excerpt in (
        sent(f"{code}\nsales.gro"),
        sent("sales.gro", f"\n{code}"),
        sent("sales.gro", above=[code]),
    ):
        assert excerpt.before.endswith("sales.gro")
        assert "REDACTED" in repr(excerpt)
        assert "Qz" not in repr(excerpt)


@pytest.mark.parametrize("left", [f'password = "{PASSWORD}', f'x = "{KEY}"', f"# {KEY}"])
def test_a_secret_that_was_left_unclosed_or_unnamed_is_hidden(left):
    for excerpt in (sent(f"{left}\ny = "), sent("y = ", f"\n{left}"), sent("y = ", above=[left])):
        assert "REDACTED" in repr(excerpt)
        assert "Qz" not in repr(excerpt)


def test_a_known_secret_is_not_sent_in_part_where_nothing_names_it():
    redactor = Redactor()
    redactor.learn_variables({"password": PASSWORD})
    for length in range(4, len(PASSWORD) + 1):
        assert sent(f'log_in("svc", "{PASSWORD[:length]}', redactor=redactor) is None
    assert sent('log_in("svc", "other', redactor=redactor)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('sales["am', '"]'),
        ('sales["am', ""),
        ("sorted(rows, key=la", ")\nprint(rows)"),
        ('pd.read_sql("select name from ord', ""),
        ('pd.read_csv("https://example.com/data/', '")'),
        ("# the mean for each region\n", ""),
        ("%%sql\nselect * from ", ""),
        ("naïve = '😀' + ", ""),
    ],
)
def test_ordinary_code_is_sent_as_it_is(before, after):
    excerpt = sent(before, after)
    assert (excerpt.before, excerpt.after) == (before, after)


@pytest.mark.parametrize(
    "before",
    [
        "",
        " \n",
        "%%agent\nPlot the",
        "x = 1\n%agent Plot the",
        "%ti",
        "x" * (MOST_CELL_CHARACTERS + 1),
    ],
    ids=lambda text: text[:20],
)
def test_prompts_and_huge_cells_get_no_suggestion(before):
    assert sent(before) is None


def test_privacy_off_hides_nothing():
    assert sent(typed := f'password = "{PASSWORD}', privacy="off").before == typed


def test_under_schema_privacy_no_value_is_sent_at_any_key():
    code = (
        "# Zelda owes most\n"
        "owed = sales[(sales['name'] == 'Zelda') & (sales[\"amount\"] > 98_765.5)]\n"
        "%cd /data/Zelda\n"
        "print(f'Zelda: {owed}', '''\nZelda''', [98765,\n  {'Zelda': 9.87e6}])"
    )
    answered = 0
    for cursor in range(len(code) + 1):
        for after in ("", code[cursor:]):
            excerpt = sent(code[:cursor], after, [code], "schema", labels=["name", "amount"])
            answered += bool(excerpt)
            assert not [bit for bit in ("Z", "elda", "9", "8", "765") if bit in repr(excerpt)]
    assert answered > len(code) / 2


@pytest.mark.parametrize(
    ("before", "after", "masked"),
    [
        ("sales[sales.name == 'Zelda'].groupby(", "", ("sales[sales.name == ...].groupby(", "")),
        ('sales["am', '"] * 3', ('sales["am', '"] * ...')),
        ('f(sales["amount"], sales["', "", ('f(sales["amount"], sales["', "")),
    ],
)
def test_under_schema_privacy_unfinished_code_and_column_names_get_through(before, after, masked):
    excerpt = sent(before, after, privacy="schema", labels=["amount"])
    assert (excerpt.before, excerpt.after) == masked
