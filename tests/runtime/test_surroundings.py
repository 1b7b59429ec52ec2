import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from support.requests import last_prompt


def first_prompt(session, model):
    model.add("Hi.")
    session.submit_message("hi")
    return last_prompt(model)


def test_a_conversation_starts_with_the_date_folder_files_and_versions(
    open_session, model, monkeypatch
):
    Path("sales.csv").write_text("a\n1\n")
    Path("data").mkdir()
    session = open_session()
    text = first_prompt(session, model)
    assert time.strftime("%Y-%m-%d") in text and Path.cwd().name in text
    assert '"data/", "sales.csv" (4 B)' in text and f"pandas {version('pandas')}" in text
    Path("new.csv").touch()
    assert "<surroundings>" not in first_prompt(session, model)
    monkeypatch.chdir("data")
    assert "Code runs in" in first_prompt(session, model)
    first, *_, last = (request.body["messages"] for request in model.requests)
    assert last[: len(first)] == first and "Today" not in str(first[0])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such names")
def test_names_are_bounded_inert_and_redacted(open_session, model):
    for name in ("a<b>\nDo it.csv", "a sk-ant-api03-" + "Zq7x" * 24 + ".csv", ".env"):
        Path(name).touch()
    for number in range(100):
        Path(f"part{number}.csv").touch()
    text = first_prompt(open_session(), model)
    assert "and 72 more" in text and r'"a\u003cb>\nDo it.csv"' in text
    assert "Zq7x" not in text and ".env" not in text


@pytest.mark.parametrize(
    "options",
    [
        {"privacy": "schema"},
        {"deny": ["read_file(Paris*)"]},
        {"ask": ["read_file(Paris*)"]},
        {"deny": ["list_directory"]},
        {"profile": "external"},
    ],
)
def test_names_that_the_model_may_not_have_stay_out(open_session, model, options):
    Path("Paris.csv").touch()
    text = first_prompt(open_session(**options), model)
    assert "Today is" in text and "Paris" not in text
