"""A suggestion from the scene to the bill, with a real HTTP server and no kernel."""

import json
import queue
import sqlite3
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import sqlalchemy
from support.models import MODELS_DIR, model_path

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import Layer, resolve
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.suggestions.choice import choose_suggester
from seshat_jupyter.runtime.suggestions.excerpt import Excerpt
from seshat_jupyter.runtime.suggestions.scene import Scene, look
from seshat_jupyter.runtime.suggestions.suggester import Suggester
from seshat_jupyter.store.config import ProjectReview, load_settings, save_user_settings
from seshat_jupyter.testing import error, raw_response, reply
from seshat_jupyter.views.reports import usage_report

PRICE = {"compat:scripted": {"input": 1, "output": 10}}


@pytest.fixture
def typist(open_session):
    """Makes a session, and a function that returns the last news of one suggestion."""
    made = []

    def make(**settings):
        session = open_session(**settings)
        made.append(suggester := Suggester(state_of(session), lambda: None))

        def suggest(before, after="", kernel=""):
            news = queue.Queue()
            suggester.start(Excerpt(kernel, "", before, after), lambda *told: news.put(told))
            while not (told := news.get(timeout=60))[1]:
                pass
            return told[0], told[2]

        return session, suggest

    yield make
    for suggester in made:
        suggester.release()


def chosen(**values):
    return choose_suggester(resolve([Layer("the test", values)]))


def test_the_default_is_a_small_model_of_the_same_provider_and_address():
    choice = chosen(model="anthropic:claude-opus-5-6", base_url="https://gate.test", api_key="k")
    assert (choice.label, choice.base_url, choice.api_key) == (
        "anthropic:claude-haiku-5-5", "https://gate.test", "k",
    )  # fmt: skip
    assert chosen(model="ollama:qwen3:8b").label == "ollama:qwen3:8b"


@pytest.mark.parametrize(
    "other", [{"completion_model": "gemini"}, {"completion_model": "a", "completion_base_url": "x"}]
)
def test_another_provider_gets_neither_the_key_nor_the_address(other):
    choice = chosen(model="openai", base_url="b", api_key="k", headers={"x-a": "b"}, **other)
    assert (choice.api_key, choice.headers) == (None, ())
    assert choice.base_url != "b"


@pytest.mark.parametrize("settings", [{}, {"model": "local"}])
def test_the_embedded_model_suggests_only_if_it_is_named(settings):
    with pytest.raises(ConfigError, match="completion_model to local"):
        chosen(**settings)
    assert chosen(completion_model="local", **settings).provider == "local"


def test_a_project_can_turn_it_off_but_needs_trust_to_turn_it_on(home):
    (project := Path(".seshat/config.toml")).parent.mkdir()
    project.write_text("inline_completion = true\ncompletion_model = 'gemini'")
    assert (load_settings().inline_completion, load_settings().completion_model) == (False, None)
    ProjectReview(Path.cwd().resolve()).trust()
    assert load_settings().inline_completion
    save_user_settings({"inline_completion": True})
    project.write_text("inline_completion = false")
    assert not load_settings().inline_completion


@pytest.mark.parametrize(
    ("provider", "at_once"),
    [
        ("anthropic", lambda body: "thinking" not in body and "cache_control" not in body),
        ("openai", lambda body: body["reasoning"] == {"effort": "none"}),
        ("ollama", lambda body: body["think"] is False),
        ("deepseek", lambda body: body["thinking"] == {"type": "disabled"}),
    ],
)
def test_each_format_asks_for_an_answer_without_thinking(typist, model, provider, at_once):
    model.add("```python\nx = 1\n```")
    name = f"{provider}:scripted"
    _, suggest = typist(model=name, completion_model=name, base_url=model.base_url, api_key="k")
    assert suggest("x =") == (" 1", "")
    assert at_once(model.requests[0].body)


def test_a_model_that_must_think_is_asked_again_and_named_if_it_never_answers(typist, model):
    refusal = error(400, "Unsupported value: 'none' is not supported with this model.")
    model.add(refusal, reply(reasoning="Hm.", finish="max_tokens"))
    name = "openai:scripted"
    _, suggest = typist(model=name, completion_model=name, base_url=model.base_url, api_key="k")
    assert "was still thinking" in suggest("x =")[1]
    assert "reasoning" not in model.requests[1].body


def test_a_fill_in_the_middle_server_streams(typist, model):
    events = [{"choices": [{"text": text}]} for text in ("a.sum", "())")]
    model.metadata["/v1/completions"] = raw_response(
        *(f"data: {json.dumps(e)}\n\n" for e in events)
    )
    _, suggest = typist(completion_model="coder", completion_base_url=model.base_url)
    assert suggest("print(", ")") == ("a.sum()", "")


def test_its_cost_shows_in_usage_and_counts_towards_the_caps_of_turns(typist, model):
    model.add(reply("x = 1", usage=(900, 10)))
    session, suggest = typist(prices=PRICE, max_session_tokens=1_000)
    assert suggest("x =") == (" 1", "")
    assert "max_session_tokens" in suggest("y =")[1]
    assert session.submit_message("Hello").stop_reason == "max_budget"
    assert len(model.requests) == 1
    assert (session.usage.total_tokens, session.usage.cost) == (910, pytest.approx(0.001))
    assert "Inline completion" in usage_report(session)["text/plain"]


def test_a_cap_in_dollars_sends_nothing_to_a_model_with_no_price(typist, model):
    _, suggest = typist(max_turn_cost=1)
    assert "price of compat:scripted is unknown" in suggest("x =")[1]
    assert not model.requests


def test_after_a_rate_limit_it_neither_retries_nor_asks_at_the_next_key(typist, model):
    model.add(error(429, "Slow down"), "x = 1")
    _, suggest = typist()
    assert "Slow down" in suggest("x =")[1]
    assert suggest("x = ") == ("", "")
    assert len(model.requests) == 1


@pytest.mark.model
def test_the_embedded_model_goes_on_from_the_cursor(typist, monkeypatch):
    model_path("smollm2-360m")
    monkeypatch.setenv("SESHAT_MODELS_DIR", str(MODELS_DIR))
    _, suggest = typist(completion_model="local:smollm2-360m")
    assert suggest("import numpy as ") == ("np", "")


def seen(session, privacy="secrets"):
    for _ in look(state_of(session), scene := Scene(privacy)):
        pass
    return scene.text((), 10_000)


def test_the_scene_has_columns_and_the_tables_of_databases_in_this_process(open_session):
    memory, file, duck = sqlite3.connect(":memory:"), sqlite3.connect("a.db"), duckdb.connect()
    for con, name in ((memory, "orders"), (file, "people"), (duck, "parts")):
        con.execute(f"create table {name} (id_of_{name} integer)")
    memory.execute("create view broken as select * from gone")
    memory.execute("insert into orders values (1)")
    file.execute("begin")
    duck.execute("select 42")
    variables = {"memory": memory, "file": file, "duck": duck}
    variables |= {name: sqlalchemy.create_engine(f"sqlite:///{name}.db") for name in "ab"}
    text = seen(open_session(namespace=variables | {"df": pd.DataFrame({"city": ["Oslo"]})}))
    for told in ("city", "id_of_orders", "id_of_parts", "file has", "a has the SQL table people"):
        assert told in text
    assert "Oslo" not in text
    assert duck.fetchall() == [(42,)]
    assert memory.in_transaction
    assert not Path("b.db").exists()
    other = sqlite3.connect("a.db", timeout=0)
    other.execute("begin exclusive")  # The open transaction has gained no lock.
    assert "file has the SQL table people" in seen(open_session(namespace=variables))
    for con in (memory, file, duck, other):
        con.close()


def test_under_schema_privacy_the_scene_has_no_label_made_from_values(open_session):
    session = open_session(namespace={"pd": pd, "sqlite3": sqlite3}, privacy="schema")
    code = (
        "long = pd.DataFrame({'city': ['Oslo', 'Rome'], 'sold': [1, 2]})\nlimit = 98765\n"
        "wide = long.pivot(columns='city', values='sold')\ncon = sqlite3.connect(':memory:')\n"
    )
    for step in (code, "for c in long.city: wide.to_sql(c, con)\nwide.to_sql('totals', con)"):
        assert not session.call_tool("run_python", {"code": step}).is_error
    assert "Oslo" in seen(session)
    text = seen(session, "schema")
    assert "sold" in text
    assert "SQL table totals" in text
    assert not [value for value in ("Oslo", "Rome", "98765") if value in text]
