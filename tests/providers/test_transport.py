"""What goes over the wire. Hosts other than loopback are reached through a scripted proxy."""

import base64
import gzip
import json

import pytest

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Retrying
from seshat_jupyter.testing import error, raw_response

ANSWER = json.dumps({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]})


def through_a_proxy(talk, monkeypatch, address, login=""):
    chat = talk("compat", "Hi.", base_url=address, context_window=9000)
    proxy = chat.server.base_url.removesuffix("/v1")
    monkeypatch.setenv("HTTP_PROXY", proxy.replace("://", f"://{login}"))
    return chat


@pytest.mark.parametrize(
    ("address", "host", "target"),
    [
        ("http://Model.invalid/v1", "model.invalid", "/v1/chat/completions"),
        ("http://my_model.invalid:81", "my_model.invalid:81", "/v1/chat/completions"),
        ("http://straße.invalid/ü/v1", "xn--strae-oqa.invalid", "/%C3%BC/v1/chat/completions"),
        ("http://m.invalid/a%2Fb;c:1?k=é&l", "m.invalid", "/a%2Fb;c:1/chat/completions?k=%C3%A9&l"),
        ("http://me:pw@m.invalid/v1", "m.invalid", "/v1/chat/completions"),
    ],
)
def test_an_address_is_sent_as_http_spells_it(talk, monkeypatch, address, host, target):
    chat = through_a_proxy(talk, monkeypatch, address)
    assert chat.say("Go").message.text == "Hi."
    sent = chat.server.requests[-1]
    assert (sent.headers["host"], sent.path) == (host, f"http://{host}{target}")


@pytest.mark.parametrize(
    ("written", "host"), [("[2001:db8::1]:81", "[2001:db8::1]:81"), ("m.invalid:80", "m.invalid")]
)
def test_the_host_header_is_the_one_that_clouds_sign(talk, monkeypatch, written, host):
    chat = through_a_proxy(talk, monkeypatch, f"http://{written}/v1")
    chat.say("Go")
    assert chat.server.requests[-1].headers["host"] == host


def test_a_host_that_cannot_be_spelled(talk, monkeypatch):
    chat = through_a_proxy(talk, monkeypatch, "http://a☃..invalid/v1")
    with pytest.raises(ModelError, match="Could not reach"):
        chat.say("Go")
    assert not chat.server.requests


def test_a_proxy_gets_its_login(talk, monkeypatch):
    chat = through_a_proxy(talk, monkeypatch, "http://m.invalid", "c%5Cme:p%40%C3%9F:1@")
    chat.say("Go")
    login = chat.server.requests[-1].headers["proxy-authorization"]
    assert base64.b64decode(login.removeprefix("Basic ")).decode() == "c\\me:p@ß:1"


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("GZIP", gzip.compress), ("identity", bytes)]
)
def test_a_gateway_may_compress(talk, encoding, pack):
    headers = {"content-type": "application/json", "Content-Encoding": encoding}
    refusal = pack(b'{"error": {"message": "No such thing"}}')
    chat = talk(
        "compat",
        raw_response(pack(ANSWER.encode()), headers=headers),
        raw_response(refusal, status=400, headers=headers),
    )
    assert chat.say("Go").message.text == "Hi."
    with pytest.raises(ModelError, match="No such thing"):
        chat.say("Again")


def test_a_reply_that_is_not_the_gzip_it_claims(talk):
    chat = talk("compat", *[raw_response(ANSWER, headers={"content-encoding": "gzip"})] * 5)
    with pytest.raises(ModelError, match="not a model's reply"):
        chat.say("Go")


def test_a_reply_header_counts_in_any_case(talk):
    chat = talk("compat", error(429, "Slow", {"Retry-After-Ms": "7", "X-Note": "é"}), "Hi.")
    assert chat.say("Go").message.text == "Hi."
    assert [retry.delay for retry in chat.emitted(Retrying)] == [0.007]
