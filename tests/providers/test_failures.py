import email.utils
import json
import socket
import sys
import time
import traceback

import pytest

from seshat_jupyter.core.errors import (
    ConfigError,
    ContextOverflowError,
    ImageRejectedError,
    ModelError,
)
from seshat_jupyter.core.events import Retrying
from seshat_jupyter.core.messages import Image
from seshat_jupyter.providers import faults, transport
from seshat_jupyter.testing import ScriptedModel, error, raw_response, reply

KEY = "sk-very-secret-0123456789"
PNG = Image("image/png", "iVBORw0KGgo=")


def failure(chat, *blocks, kind=ModelError):
    with pytest.raises(kind) as caught:
        chat.say("Go", *blocks)
    assert type(caught.value) is kind
    assert "\n" not in str(caught.value)
    return str(caught.value)


def json_error(status, body):
    return raw_response(json.dumps(body), status=status, headers={"content-type": "text/json"})


@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, 529])
def test_passing_failures_are_retried(talk, status):
    chat = talk("compat", error(status, "Not now"), "Hi.")
    assert chat.say("Go").message.text == "Hi."
    (retry,) = chat.emitted(Retrying)
    assert (retry.delay, "Not now" in retry.reason) == (0.001, True)


@pytest.mark.parametrize(
    ("step", "requests", "words"),
    [
        (error(500, "Broken"), 3, "status 500 (Broken). Try again later"),
        (error(529, "Overloaded"), 5, "Overloaded"),
        (error(429, "Slow down"), 5, "rate limit"),
        (error(429, "Input token count per minute"), 5, "rate limit"),
        (error(429, "Slow down", {"retry-after": "3600"}), 1, "in 3,600 seconds"),
        (error(500, "Broken", {"x-should-retry": "false"}), 1, "Broken"),
        (error(400, "Odd", {"x-should-retry": "true"}), 3, "Odd"),
        (error(400, "Odd"), 1, "status 400 (Odd)"),
        (error(403, "No"), 1, "may use this model"),
        (error(404, "Not Found"), 1, "Check the base URL"),
        (error(307, "", {"location": "/login"}), 1, "redirects to /login"),
        (error(404, "The model `scripted` does not exist"), 1, "has no model 'scripted'"),
        (error(404, "model: scripted"), 1, "has no model 'scripted'"),
        (error(400, "tool choice requires --enable-auto-tool-choice"), 1, "Restart the server"),
        (json_error(429, {"error": {"message": "x", "code": "insufficient_quota"}}), 1, "credit"),
        (
            json_error(429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}),
            1,
            "spending limit",
        ),
        (json_error(400, [{"error": {"message": "API key not valid."}}]), 1, "rejected the API"),
        (
            json_error(400, {"error": {"message": "Upstream", "metadata": {"raw": "Real cause"}}}),
            1,
            "Real cause",
        ),
        (json_error(200, {"error": {"message": "Nope", "code": 400}}), 1, "400 (Nope)"),
        (raw_response("<html><title>Sign in</title></html>"), 1, "web page, status 200 (Sign in)"),
        (raw_response("<html>Bad gateway</html>", status=502), 3, "web page, status 502"),
        (raw_response("hello"), 1, "not a model's reply (hello)"),
        (raw_response(), 3, "cut off"),
    ],
)
def test_each_failure_has_its_retries_and_message(talk, step, requests, words):
    chat = talk("compat", *[step] * 6)
    message = failure(chat)
    assert words in message
    assert "%agent_model" in message
    assert len(chat.server.requests) == requests


def test_retry_after_may_be_a_date_or_nonsense():
    fault = faults.Fault("status", status=429)
    fault.headers = {"retry-after": email.utils.formatdate(time.time() + 50, usegmt=True)}
    assert 20 < faults.retry_delay(fault, 0) <= 50
    fault.headers = {"retry-after": "nan", "retry-after-ms": "-1"}
    assert 1.5 <= faults.retry_delay(fault, 2) <= 2


def test_a_cut_stream_is_discarded_and_sent_again(talk, wire):
    chat = talk(wire, reply("Half an", cut=True), "A whole answer.")
    assert chat.say("Go").message.text == "A whole answer."
    assert len(chat.emitted(Retrying)) == 1
    chat.server.add(*[reply("Half an", cut=True)] * 3)
    assert "cut off before it was complete" in failure(chat)


@pytest.mark.parametrize(
    ("provider", "line"),
    [
        ("anthropic", 'data: {"type":"error","error":{"type":"overloaded_error","message":"Oh"}}'),
        ("openai", 'data: {"type":"error","code":"server_error","message":"Oh"}'),
        ("openai", 'data: {"type":"response.failed","response":{"error":{"message":"Oh"}}}'),
        ("compat", 'data: {"error":{"code":502,"message":"Oh"},"choices":[]}'),
        ("ollama", '{"error":"Oh"}'),
    ],
)
def test_an_error_after_status_200_is_retried(talk, provider, line):
    chat = talk(provider, raw_response(line + "\n\n"), "Hi.")
    assert chat.say("Go").message.text == "Hi."
    assert "(Oh)" in chat.emitted(Retrying)[0].reason


@pytest.mark.parametrize(
    "words",
    [
        "prompt is too long: 210000 tokens > 200000 maximum",
        "Your input exceeds the context window of this model.",
        "This model's maximum context length is 8192 tokens.",
        "The input token count (2000000) exceeds the maximum",
        "the input length exceeds the context length",
    ],
)
def test_overflow(talk, words):
    assert words[:30] in failure(talk("compat", error(400, words)), kind=ContextOverflowError)


def test_only_a_request_with_an_image_can_have_one_rejected(talk):
    too_big = error(400, "image exceeds 5 MB maximum")
    chat = talk("anthropic", too_big, too_big)
    failure(chat)
    assert "5 MB" in failure(chat, PNG, kind=ImageRejectedError)
    assert chat.prepare().sees_images


def test_a_model_that_turns_out_blind_gets_no_more_images(talk):
    chat = talk("compat", error(500, "image input is not supported - hint: mmproj"), "Hi.")
    failure(chat, PNG, kind=ImageRejectedError)
    assert not chat.prepare().sees_images
    chat.say("Again")
    assert "cannot see images" in chat.sent["messages"][-1]["content"]


def test_a_wrong_key_is_named_by_its_variable_and_never_shown(talk, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ScriptedModel(["Hi."], require_key=True) as server:
        chat = talk("anthropic", server=server, api_key=None)
        with pytest.raises(ModelError, match="rejected the API key in ANTHROPIC_API_KEY") as caught:
            chat.say("Go")
        assert KEY not in "".join(traceback.format_exception(caught.value)) + repr(chat.provider)
        assert caught.value.__context__ is None
        monkeypatch.setenv("ANTHROPIC_API_KEY", f'"{server.api_key}"\n')
        assert chat.say("Go").message.text == "Hi."


@pytest.mark.parametrize("padding", [0, 385])
def test_an_echoed_key_is_hidden_in_retries_and_where_the_text_is_cut(talk, wire, padding):
    chat = talk(wire, *[error(500, "." * padding + KEY + "." * 99)] * 3, api_key=KEY)
    shown = failure(chat) + repr(chat.events)
    assert "[hidden]" in shown
    assert KEY[:8] not in shown


def test_a_server_that_wants_a_key(talk, wire):
    with ScriptedModel(require_key=True) as server:
        assert "needs an API key" in failure(talk(wire, server=server, api_key=None))


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_dead_server(talk, wire, dead_address):
    message = failure(talk(wire, base_url=f"http://me:hunter2@{dead_address}/v1?token=abc"))
    assert f"Could not reach http://{dead_address}" in message
    assert ("ollama serve" if wire == "ollama" else "Start the server") in message
    assert "hunter2" not in message
    assert "abc" not in message


def test_a_server_that_dies_between_turns(talk):
    chat = talk("compat", "Hi.")
    chat.say("Go")
    chat.server.close()
    assert "Could not reach" in failure(chat)
    assert len(chat.emitted(Retrying)) == 2


def test_a_silent_server(talk, monkeypatch):
    chat = talk("openai", reply("Late", chunk_delay=60))
    monkeypatch.setitem(transport.TIMEOUTS, "read", 0.05)
    assert "stopped responding" in failure(chat)


def test_https_to_a_plain_server(talk):
    with ScriptedModel() as server:
        chat = talk("openai", base_url=server.base_url.replace("http:", "https:"))
        assert "Could not reach https://" in failure(chat)


def test_a_missing_certificate_file(talk, dead_address, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    chat = talk("openai", base_url=f"https://{dead_address}")
    assert "SSL_CERT_FILE" in failure(chat, kind=ConfigError)
    assert talk("openai", "Plain HTTP reads no certificates.").say("Go").finish == "end_turn"


def test_loopback_bypasses_proxies(talk, wire, dead_address, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://{dead_address}")
    monkeypatch.setenv("ALL_PROXY", f"socks://{dead_address}")
    assert talk(wire, "Hi.").say("Go").message.text == "Hi."


def test_other_hosts_go_through_the_proxy(talk, monkeypatch):
    chat = talk("openai", "Hi.", base_url="http://model.invalid/v1")
    monkeypatch.setenv("HTTP_PROXY", chat.server.base_url.removesuffix("/v1"))
    assert chat.say("Go").message.text == "Hi."
    assert chat.server.requests[0].path == "http://model.invalid/v1/responses"


@pytest.mark.parametrize(
    ("scheme", "kind", "words"),
    [
        ("socks", ConfigError, "NO_PROXY"),
        ("socks5", ConfigError, "pip install socksio"),
        ("http", ModelError, "Could not reach"),
    ],
)
def test_a_bad_proxy_is_named(talk, dead_address, monkeypatch, scheme, kind, words):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hunter2@{dead_address}")
    message = failure(talk("openai", base_url="http://model.invalid/v1"), kind=kind)
    assert "ALL_PROXY" in message
    assert words in message
    assert "hunter2" not in message
