import pytest

from seshat_jupyter import ConfigError
from seshat_jupyter.testing import call, reply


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
