import contextlib
import json

import ddgs
import pytest
from ddgs.ddgs import DDGS
from ddgs.engines.duckduckgo import Duckduckgo
from ddgs.exceptions import DDGSException
from support.website import Site, redirect

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, error, raw_response, reply
from seshat_jupyter.tools.web import needs

ONS = {"title": "Inflation", "url": "https://ons.test/cpi"}
BLOG = {"title": "A blog", "url": "https://blog.test/"}


def stream(*events):
    return raw_response(*(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events))


def anthropic(content=(BLOG, ONS)):
    blocks = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": content},
        {"type": "text", "text": "It is "},
        {"type": "text", "text": "3.1%."},
    ]
    cited = {"type": "citations_delta", "citation": ONS | {"cited_text": "CPI rose 3.1%"}}
    return stream(
        {"type": "message_start", "message": {"usage": {"input_tokens": 9000}}},
        *(
            {"type": "content_block_start", "index": n, "content_block": b}
            for n, b in enumerate(blocks)
        ),
        *[{"type": "content_block_delta", "index": 3, "delta": cited}] * (ONS in list(content)),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 50},
        },
        {"type": "message_stop"},
    )


def openai():
    text = {"type": "output_text", "text": "It is 3.1%."}
    output = [
        {
            "type": "web_search_call",
            "action": {"type": "search", "sources": [{"url": BLOG["url"]}]},
        },
        {"type": "message", "content": [text | {"annotations": [{"type": "url_citation"} | ONS]}]},
    ]
    usage = {"input_tokens": 9000, "output_tokens": 50}
    return stream({"type": "response.completed", "response": {"output": output, "usage": usage}})


@pytest.fixture(autouse=True)
def duck(monkeypatch):
    """Stands in for the engine. `queries` has what it was asked."""

    class Duck:
        queries, failure = [], None

        def __init__(self, proxy, timeout):
            pass

        def text(self, query, max_results, backend):
            self.queries.append((query, backend))
            if self.failure:
                raise DDGSException(self.failure)
            return [{"title": "Duck", "href": "https://duck.test/", "body": "quack"}]

    monkeypatch.setattr(ddgs, "DDGS", Duck)
    return Duck


@pytest.fixture
def using(model, open_session):
    def open_with(name, **settings):
        return open_session(model=name, base_url=model.base_url, api_key=model.api_key, **settings)

    return open_with


def search(session, query="UK inflation", **more):
    return session.call_tool("web_search", {"query": query} | more)


@pytest.mark.parametrize(
    ("provider", "answer", "kind"),
    [("anthropic", anthropic(), "web_search_20250305"), ("openai", openai(), "web_search")],
)
def test_the_providers_search_is_cited_and_counted(model, using, duck, provider, answer, kind):
    model.add(reply(call("web_search", query="UK inflation"), usage=(100, 10)), answer)
    model.add(reply("Done.", usage=(200, 5)))
    session = using(f"{provider}:scripted", allow=["web_search"])
    response = session.submit_message("What of my private table?")
    text, side = response.calls[0].result.text, model.requests[1]
    assert "It is 3.1%.\n\n[1] Inflation\nhttps://ons.test/cpi" in text and BLOG["url"] in text
    assert [tool["type"] for tool in side.body["tools"]] == [kind]
    assert b"private table" not in side.raw and not duck.queries
    assert response.usage.total_tokens == session.usage.total_tokens == 110 + 9050 + 205


def test_a_search_costs_its_fee_beside_its_tokens(model, using):
    model.add(anthropic(), anthropic({"error_code": "unavailable"}))
    session = using("anthropic:claude-haiku-4-5")
    search(session)
    with_fee = session.usage.cost
    assert "DuckDuckGo" in search(session).text
    assert with_fee - (session.usage.cost - with_fee) == pytest.approx(0.01)


@pytest.mark.parametrize("cap", ["max_turn_tokens", "max_session_tokens"])
def test_caps_stop_the_search_and_count_it(model, using, cap):
    session = using("anthropic:scripted", allow=["web_search"], **{cap: 50_000})
    both = (call("web_search", query="a"), call("web_search", query="b"))
    model.add(reply(*both, usage=(45_000, 10)), anthropic())
    response = session.submit_message("Search.")
    assert cap in response.calls[1].result.text and "quack" in response.calls[1].result.text
    assert (response.stop_reason, len(model.requests)) == ("max_budget", 2)


@pytest.mark.parametrize("answer", [error(400, "Search is off"), "From memory: 2%."])
def test_it_falls_back_to_duckduckgo_alone(model, using, duck, answer):
    model.add(answer)
    text = search(using("anthropic:scripted")).text
    assert "was not available" in text and "[1] Duck\nhttps://duck.test/\nquack" in text
    assert "memory" not in text and duck.queries == [("UK inflation", "duckduckgo")]


def test_empty_and_failed_searches(open_session, duck):
    duck.failure = "No results found."
    assert "Nothing was found" in search(open_session()).text
    duck.failure = "ConnectError"
    assert "could not be reached" in search(open_session()).text


def test_rules_hide_results_and_forbid_the_engine(model, using, open_session, duck):
    model.add(anthropic())
    text = search(using("anthropic:scripted", deny=["*(host:ons.test)"])).text
    assert "blog.test" in text and "ons.test" not in text and "3.1" not in text
    assert "forbids" in search(open_session(deny=["*(host:*duckduckgo.com)"])).text
    assert not duck.queries


def test_bad_queries_and_secrets_are_not_sent(open_session, duck):
    session = open_session(namespace={"db_password": "x7Kq92mZp41Lw"})
    assert "holds a secret" in search(session, "login failed x7Kq92mZp41Lw").text
    assert "1 to 500" in search(session, " ").text
    assert "1 to 20" in search(session, max_results=0).text
    assert not duck.queries


def test_without_ddgs_it_needs_a_provider_that_searches(using, monkeypatch):
    monkeypatch.setattr(needs, "find_spec", lambda name: None)
    assert "seshat-jupyter[web]" in search(using("compat:scripted")).text
    assert needs.a_search_engine(state_of(using("openai:scripted")).settings) is None


def test_the_real_ddgs_ignores_proxy_variables_and_keeps_the_address_rules(
    site, internet, open_session, monkeypatch
):
    monkeypatch.setattr(ddgs, "DDGS", DDGS)
    monkeypatch.setattr(Duckduckgo, "search_url", "http://duck.test/html/")
    page = "<div class=result__body><h2>Prices</h2><a href=https://ons.test/cpi>3.1%</a></div>"
    site.pages["/html/"] = page
    with contextlib.closing(Site()) as other:
        internet.local.add(other.port)
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "DDGS_PROXY", "PRIMP_PROXY"):
            monkeypatch.setenv(name, f"http://{other.host}")
        text = search(open_session()).text
        assert other.connections == 0
        assert "[1] Prices\nhttps://ons.test/cpi\n3.1%" in text
        site.pages["/html/"] = redirect(f"http://{other.host}/")
        assert "local or private" in search(open_session()).text
        assert other.connections == 0
        other.pages["http://duck.test/html/"] = page
        assert "[1] Prices" in search(open_session(web_proxy=other.host)).text
