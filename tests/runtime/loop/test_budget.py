import asyncio
import threading
from pathlib import Path

import pytest

from seshat_jupyter import Client, ConfigError, ModelError
from seshat_jupyter.core.events import TextChunk
from seshat_jupyter.providers import faults, prices
from seshat_jupyter.testing import call, error, reply


def costly(number):
    return reply(call("run_python", code=str(number)), usage=(3_000, 100))


def test_a_token_cap_stops_before_the_request_that_could_pass_it(open_session, model):
    session = open_session(
        permission_mode="bypass", max_turn_tokens=8_000, max_session_tokens=11_000
    )
    model.add(*map(costly, range(9)))
    first = session.submit_message("go")
    assert (first.stop_reason, first.usage.total_tokens) == ("max_budget", 6_200)
    assert "max_turn_tokens" in first.detail
    assert model.requests[-1].body["max_tokens"] < 8_000 - 6_100

    session.undo()  # What was spent stays spent.
    second = session.submit_message("go on")
    assert "max_session_tokens" in second.detail
    assert session.usage.total_tokens == 9_300


def test_a_money_cap_uses_the_models_price(open_session, model):
    priced = {"model": "anthropic:claude-haiku-4-5", "base_url": model.base_url, "api_key": "k"}
    session = open_session(permission_mode="bypass", max_turn_cost=0.01, **priced)
    model.add(*map(costly, range(9)))
    response = session.submit_message("go")
    assert response.stop_reason == "max_budget"
    assert response.usage.cost == pytest.approx(2 * (3_000 * 1 + 100 * 5) / 1e6)


@pytest.fixture
def slow_lookup(monkeypatch):
    """The real look-up of a price, which starts only once this event is set."""
    released, ask = threading.Event(), prices._ask_library

    async def held(*arguments):
        assert await asyncio.to_thread(released.wait, 20)
        return await ask(*arguments)

    monkeypatch.setattr(prices, "_ask_library", held)
    yield released
    released.set()


def open_priced(open_session, model, name="anthropic:claude-haiku-4-5", **settings):
    place = {"model": name, "base_url": model.base_url, "api_key": "k"}
    return open_session(permission_mode="bypass", **place, **settings)


def test_a_first_answer_streams_before_its_price_is_known(open_session, model, slow_lookup):
    def on_event(event):
        if isinstance(event, TextChunk):
            slow_lookup.set()

    model.add(reply("Looking.", call("run_python", code="1"), usage=(3_000, 100)))
    model.add(reply("Done.", usage=(1_000, 10)))
    response = open_priced(open_session, model).submit_message("go", on_event=on_event)
    assert response.usage.cost == pytest.approx((4_000 * 1 + 110 * 5) / 1e6)


def test_a_first_answer_that_is_interrupted_is_priced_and_runs_nothing(
    open_session, model, slow_lookup
):
    def on_event(event):
        if isinstance(event, TextChunk):
            threading.Timer(0.2, slow_lookup.set).start()
            raise KeyboardInterrupt

    session = open_priced(open_session, model)
    model.add(reply("Looking.", call("write_file", path="a", content="a"), usage=(3_000, 100)))
    with pytest.raises(KeyboardInterrupt):
        session.submit_message("go", on_event=on_event)
    assert session.usage.cost >= 3_000 / 1e6
    assert not Path("a").exists()


def test_a_long_first_prompt_is_judged_by_the_real_window(open_session, model, slow_lookup):
    model.add("First.")
    session, sent = open_priced(open_session, model, "openai:gpt-4.1"), []
    threading.Timer(2, lambda: (sent.extend(model.requests), slow_lookup.set())).start()
    assert session.submit_message("word " * 120_000).text == "First."
    assert sent == []


def test_a_money_cap_refuses_an_unknown_price(open_session, model):
    with pytest.raises(ConfigError, match=r"price of compat:\w+ is unknown"):
        open_session(max_session_cost=5).submit_message("go")
    assert model.requests == []


def test_your_own_price_makes_a_money_cap_usable(open_session, model):
    prices = {"compat:scripted": {"input": 1, "output": 5}}
    session = open_session(permission_mode="bypass", max_turn_cost=0.01, prices=prices)
    model.add(*map(costly, range(9)))
    response = session.submit_message("go")
    assert (response.stop_reason, response.usage.cost) == ("max_budget", pytest.approx(0.007))
    with pytest.raises(ConfigError, match="must look like"):
        session.configure(prices={"compat:scripted": {"input": 1}})


WIRES = ["compat:scripted", "anthropic:scripted", "openai:scripted"]
LONG = "word " * 400


def served(model):
    return sum(len(request.raw) // 4 for request in model.requests)


def covers(counted, used):
    """The server takes four characters for a token, and an estimate errs high, with three."""
    return used <= counted <= 1.4 * used


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(faults, "FIRST_DELAY", 0.001)


@pytest.mark.parametrize("name", WIRES)
@pytest.mark.parametrize("part", [LONG, call("run_python", code=LONG)], ids=["text", "call"])
def test_cut_streams_are_counted(open_session, model, no_waiting, name, part):
    prices = {name: {"input": 1, "output": 1}}
    session = open_session(model=name, base_url=model.base_url, api_key="k", prices=prices)
    model.add(reply(part, cut=True), reply(part, cut=True), LONG)
    usage = session.submit_message("go").usage
    assert covers(usage.input_tokens, served(model))
    assert covers(usage.output_tokens, 3 * 500)
    assert usage.cost == pytest.approx(usage.total_tokens / 1e6)
    assert session.usage == usage


def test_a_cap_stops_the_retries_and_outlasts_a_restart(open_session, model, no_waiting):
    model.add("Hi.")
    one = open_session().submit_message("go").usage.total_tokens
    model.requests.clear()
    session = open_session(max_session_tokens=(cap := int(3.3 * one)))
    model.add(reply("Hi.", cut=True), reply("Hi.", cut=True), "Hi.")
    response = session.submit_message("go")
    assert (response.stop_reason, len(model.requests)) == ("max_budget", 2)
    assert served(model) <= response.usage.total_tokens <= cap
    assert model.requests[1].body["max_tokens"] < model.requests[0].body["max_tokens"] - one
    session.close()
    with Client() as client:
        assert client.create_session(resume=session.id).usage == response.usage


def test_only_failures_that_may_be_billed_are_counted(open_session, model):
    model.add(error(429, "Slow down."), error(500, "Oops."), reply("Hi.", usage=(10, 1)))
    assert open_session().submit_message("go").usage.total_tokens == 11
    model.add(error(504, "Timed out."), reply("Hi.", usage=(10, 1)))
    usage = open_session().submit_message("go").usage
    assert covers(usage.total_tokens - 11, len(model.requests[-2].raw) // 4)


def test_a_turn_that_fails_or_is_interrupted_is_counted(open_session, model, no_waiting):
    session = open_session()
    model.add(*[reply("Hi.", cut=True)] * 3, reply(LONG, chunk_delay=0.01))
    with pytest.raises(ModelError):
        session.submit_message("go")
    assert covers(failed := session.usage.input_tokens, served(model))

    def stop(event):
        if isinstance(event, TextChunk):
            session.interrupt()

    assert session.submit_message("go", on_event=stop).stop_reason == "interrupted"
    assert covers(session.usage.input_tokens - failed, len(model.requests[-1].raw) // 4)


def test_a_judges_and_a_subagents_cut_streams_are_counted(open_session, model, no_waiting):
    cut = reply("Well", cut=True)
    model.add(call("run_python", code="1"), cut, "ALLOW", "Done.")
    session = open_session(permission_mode="auto")
    assert session.submit_message("go").calls[0].status == "done"
    assert covers(session.usage.input_tokens, served(model))

    model.requests.clear()
    model.add(call("agent", type="explore", task="Look."), cut, "Found.", "Done.")
    session = open_session(permission_mode="bypass")
    response = session.submit_message("go")
    assert len(model.requests) == 4 and session.usage == response.usage
    assert covers(response.usage.input_tokens, served(model))
