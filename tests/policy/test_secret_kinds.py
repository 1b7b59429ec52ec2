"""Each kind of place hides its secrets, and leaves ordinary data alone."""

import importlib
import itertools
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from support.canaries import IMPORTS, planted
from support.requests import results

from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.policy.redaction.unasked import without_likely_secrets
from seshat_jupyter.testing import call, reply

HEX = "9f86d081884c7d659a2feaa0c55ad015"
LOGINS = {"user": ["ann lee", "bob"], "password": ["sunshine", "a b"], "n": [10, 20]}
ORDINARY = {
    "passengers": ["Braund22", "Heikkinen3"],
    "token_count": [123456, 234567],
    "key": [HEX, HEX[::-1]],
    "store_key": [HEX.upper(), HEX[1:]],
    "author": ["Knuth1968", "O'Neil!2016"],
    "token": ["the", "cat"],
    "pass": ["Complete", "Incomplete"],
    "pw": [0.25, 1.75],
    "has_password": ["yes", "never"],
    "password_changed_at": ["2024-01-02T10:00:00Z", "last week"],
    "keyword": ["python3", "c++20"],
    "credit": ["AAA-1x", "Baa3+x"],
    "compass": ["North1", "South2"],
    "auth_method": ["saml2.0", "oauth2"],
}


def knowing(**variables):
    redactor = Redactor()
    redactor.learn_variables(variables)
    return redactor


@pytest.mark.parametrize(("cell", "reader", "mark"), [*planted()], ids=[r for _, r, _ in planted()])
def test_a_secret_is_hidden_in_its_cell_and_when_read_back(cell, reader, mark, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_PASS", "")
    space = {"__name__": "__main__"}
    exec(f"{IMPORTS}\n{cell}", space)
    redactor = knowing(**space)
    redactor.learn_environment(space["os"].environ)
    for text in (cell, f"It is {eval(reader, space)}."):
        assert mark in text and mark not in redactor.redact(text)


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ('pwd = "{}"', "sunshine"),
        ('requests.get(url, auth=("svc", "{}"))', "sunshine"),
        ('server.login(user, "{}")', "sunshine"),
        ('reader.option("password", "{}").load()', "Summer2024"),
        ('os.getenv("DB_PASSWORD", "{}")', "Summer2024"),
        ('{{"pass": "{}"}}', "Summer2024"),
        ('{{"fred_key": "{}"}}', HEX),
        ("https://api.example.org/x?key={}&n=1", HEX),
        ("https://{}@example.org/repo.git", HEX),
        ("postgresql://svc:{}@db/sales", "ab/cd"),
        ("postgresql://svc:{}@db/sales", "12/c@d"),
        ("https://svc:{}@example.org/@scope/x", "abc"),
        ("0  postgresql://svc:{}...", "sunsh"),
        ("DSN=x;PWD={{{}}};A=b", "a;b}}c"),
        ("PWD={{{}}};UID=svc", "Summer2024"),
        ("Server=db;Password={};Pooling=true", "two (odd) words"),
        ("<password>{}</password>", "sunshine"),
        ("CREATE USER a WITH PASSWORD '{}';", "Summer2024"),
        ("machine a login b password {}", "sunshine"),
        ("!curl -u svc:{} example.org", "sunshine"),
        ("!mysql -u svc -p{} sales", "Summer2024"),
    ],
)
def test_text_alone_gives_a_secret_away(frame, secret):
    shown = Redactor().redact(frame.format(secret))
    name = shown.partition("[REDACTED:")[2].partition("]")[0]
    assert shown == frame.format(f"[REDACTED:{name}]")


@pytest.mark.parametrize(
    "text",
    [
        'f"UID={user};PWD={pwd};"',
        'f"UID={user};PWD={{{password}}};"',
        "f\"UID=a;PWD={settings['x']};\"",
        '"UID=a;PWD=" + secret + ";"',
        'f"postgresql://{user}:{password}@{host}/{db}?owner=a@b"',
        "http://localhost:8888/@scope/package",
        "postgresql://db:5432/sales?user=me@example.org",
        "Connecting to http://localhost:8888...",
        'pwd = "/srv/project"',
        'df.drop(columns=("password", "email"))',
        'df.merge(other, on="key")',
        "user, password, host = line.split()\nfirst, second, third = row",
        "| Name | Is |\n|---|---|\n| password | A secret |\n| hostname | A machine |",
        "   SELECT password\n     FROM accounts",
        "password    object\nusername    object",
        f"[{{'key': '{HEX}'}}]",
        'report_key = "exports/2024/part-0001a.parquet"',
        "boarding_pass = 'AB1234'",
    ],
)
def test_ordinary_text_is_unharmed(text):
    assert Redactor().redact(text) == text


WRITERS = {
    "pandas": lambda data: pd.DataFrame(data).to_string(),
    "csv": lambda data: pd.DataFrame(data).to_csv(index=False),
    "excel csv": lambda data: "\ufeff" + pd.DataFrame(data).to_csv(sep=";", lineterminator="\r\n"),
    "tsv": lambda data: pd.DataFrame(data).to_csv(sep="\t"),
    "polars": lambda data: "\n".join(str(pl.DataFrame(data)[:, n : n + 3]) for n in range(12)),
    "series": lambda data: "\n".join(str(pd.Series(v, name=k)) for k, v in data.items()),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_printed_table_loses_only_its_secret_column(write):
    text = write(LOGINS)
    expected = text.replace("sunshine", "[REDACTED:password]").replace("a b", "[REDACTED:password]")
    assert Redactor().redact(text) == expected != text
    assert Redactor().redact(expected) == expected
    frame = pd.DataFrame(ORDINARY)
    redactor = knowing(frame=frame, other=pl.DataFrame(ORDINARY), rows=frame.to_dict("records"))
    assert redactor.redact(write(ORDINARY)) == write(ORDINARY)


@pytest.mark.parametrize("view", [lambda df: df.T, lambda df: df.iloc[0], lambda df: df.melt()])
def test_a_secret_is_hidden_in_a_row_that_names_it(view):
    frame = pd.DataFrame({"user": ["ann", "bob"], "password": ["sunshine", "moonlight"]})
    said = Redactor().redact(str(view(frame)))
    assert "ann" in said and "sunshine" not in said and "moonlight" not in said
    for summary in (frame.dtypes, frame.count() * 1000, frame.isna().any()):
        assert Redactor().redact(str(summary)) == str(summary)


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("view", [lambda df: df.T, lambda df: df.iloc[0], lambda df: df.melt()])
def test_a_secret_is_hidden_in_a_row_of_a_file_that_names_it(view, separator):
    frame = pd.DataFrame(LOGINS)
    text = view(frame).to_csv(sep=separator)
    expected = text.replace("sunshine", "[REDACTED:password]").replace("a b", "[REDACTED:password]")
    assert Redactor().redact(text) == expected != text
    for plain in (frame.dtypes, frame.count() * 1000, view(pd.DataFrame(ORDINARY))):
        text = plain.to_csv(sep=separator)
        assert Redactor().redact(text) == text


@pytest.mark.parametrize("rows", [2, 500])
@pytest.mark.parametrize("turn", [lambda df: df, lambda df: df.T, lambda df: df.melt("user")])
@pytest.mark.parametrize(
    "write",
    [
        lambda df: df.to_csv(),
        lambda df: df.to_csv(sep="|", quoting=1),
        lambda df: df.to_json(),
        lambda df: df.to_json(orient="split", indent=1),
        lambda df: df.to_html(),
        lambda df: df.to_string(),
        lambda df: str(df.to_dict()),
        lambda df: repr(df.to_records()),
    ],
)
def test_a_frames_plain_passwords_are_hidden_however_it_is_turned_and_written(write, turn, rows):
    others = ["".join(word) for word in itertools.product("abcdefgh", repeat=4)][: rows - 2]
    users = ["ann", *(f"user{n}" for n in range(1, rows))]
    frame = pd.DataFrame({"user": users, "password": ["sunshine", "moonlight", *others]})
    prose = "\nTen hours of sunshine, then moonlight."
    said = knowing(df=frame).redact(write(turn(frame.head(2))) + prose)
    assert said.endswith(prose) and "ann" in said
    assert said.count("sunshine") == said.count("moonlight") == 1


def test_a_column_keeps_its_name_although_that_is_also_a_password():
    frame = pd.DataFrame({"password": ["password", "sunshine"]})
    assert knowing(df=frame).redact(str(frame.columns)) == str(frame.columns)


def test_a_plain_password_is_hidden_when_printed_alone():
    redactor = knowing(conns=[{"user": "svc", "pass": "sunshine"}])
    assert redactor.redact("sunshine\nhours of sunshine") == "[REDACTED:pass]\nhours of sunshine"
    assert redactor.redact_data({"weather": "sunshine"}) == {"weather": "sunshine"}


def test_what_is_kept_beside_secrets_stays():
    redactor = knowing(creds={"host": "db-01.example", "user": "svc_01"}, auth=("svc_02", "x"))
    assert redactor.redact("db-01.example svc_01 svc_02") == "db-01.example svc_01 svc_02"


def test_the_persons_own_module_is_searched(monkeypatch):
    Path("own_settings.py").write_text("DB = {'password': 'Summer2024'}")
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module("own_settings")
    del sys.modules["own_settings"]
    assert knowing(config=module).redact("a Summer2024") == "a [REDACTED:password]"


def test_big_and_circular_data_does_not_crowd_out_a_deep_secret():
    deep = {"password": "Summer2024"}
    for _ in range(50):
        deep = [{"next": deep}]
    deep.append(deep)
    data = {f"d{n}": [[str(n)] * 500 for _ in range(100)] for n in range(20)}
    assert knowing(**data, deep=deep).redact("a Summer2024") == "a [REDACTED:password]"


@pytest.mark.parametrize(
    ("line", "hidden"),
    [
        ("x: created, 'Summer2024!x'", True),
        (f"x: 'a' → '{HEX}'", True),
        ("password: created, 482913", True),
        ("pwd: None → 'sunshine'", True),
        ("city: 'Paris' → 'New York'", False),
        ("path: created, 'sales_2024.csv'", False),
        ("quarter: created, '2024-Q1'", False),
        ("token_count: 123456 → 234567", False),
    ],
)
def test_a_changed_value_that_looks_like_a_secret(line, hidden):
    assert (without_likely_secrets(line) != line) == hidden


@pytest.mark.parametrize("privacy", ["secrets", "off"])
def test_profiles_withhold_secret_columns_and_numbers(open_session, model, privacy):
    frame = pd.DataFrame(LOGINS | {"passcode": [482913, 771204]})
    space = {"df": frame, "data": pd.DataFrame(ORDINARY), "db_password": 482913, "rows": 123456}
    session = open_session(privacy=privacy, namespace=space)
    names = ["df.password", "df['passcode']", "db_password", "data"]
    model.add(reply(*(call("inspect_variable", name=name) for name in names)), "Done.")
    session.submit_message("See @df")
    sent = model.requests[-1].raw
    assert (b"sunshine" in sent) == (b"482913" in sent) == (privacy == "off")
    assert b"ann lee" in sent and b"rows: int = 123456" in sent
    assert "REDACTED" not in (ordinary := results(model)[3]) and "withheld" not in ordinary
