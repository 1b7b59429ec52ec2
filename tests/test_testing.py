import http.client
import json
import threading
from urllib.parse import urlsplit

import pytest

from seshat_jupyter.testing import ScriptedModel, call, error, reply

CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
GO = {"role": "user", "content": "Go"}


def open_response(model, path=CHAT, body=None):
    connection = http.client.HTTPConnection(urlsplit(model.base_url).netloc)
    connection.request("POST", path, json.dumps(body or {"messages": [GO]}), {"X-Test": "yes"})
    return connection, connection.getresponse()


def post(model, path=CHAT, body=None):
    connection, response = open_response(model, path, body)
    try:
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


def test_replies_come_in_order_and_requests_are_recorded():
    with ScriptedModel(["first", lambda request: request.body["messages"][0]["content"]]) as model:
        model.add(call("lookup", name="a tool may take a name"), error(429, "Wait", {"a": "b"}))
        assert '"first"' in post(model)[1]
        assert '"Go"' in post(model)[1]
        assert '"lookup"' in post(model)[1]
        status, _, headers = post(model)
        assert (status, headers["a"], model.remaining) == (429, "b", 0)
        status, text, headers = post(model)
        assert (status, headers["x-should-retry"]) == (400, "false")
        assert "no replies left" in text
        assert model.environment("openai") == {
            "SESHAT_MODEL": "openai:scripted",
            "SESHAT_BASE_URL": model.base_url,
            "SESHAT_API_KEY": model.api_key,
        }
    request = model.requests[0]
    assert (request.path, request.headers["x-test"]) == (CHAT, "yes")
    assert request.body == json.loads(request.raw) == {"messages": [GO]}


CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}
TOOL_USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}
RESULT = {"type": "tool_result", "tool_use_id": "a"}
LATE_RESULT = {"role": "user", "content": [{"type": "text", "text": "Hi"}, RESULT]}


@pytest.mark.parametrize(
    ("path", "history", "words"),
    [
        (CHAT, [GO, CHAT_CALL, GO], "no result"),
        (CHAT, [GO, {"role": "tool", "tool_call_id": "a"}], "no call"),
        (CHAT, [GO, {"role": "assistant", "content": ""}], "needs content"),
        (CHAT, [{}], "Malformed"),
        (MESSAGES, [GO, TOOL_USE], "no result"),
        (MESSAGES, [GO, TOOL_USE, LATE_RESULT], "no result"),
        (MESSAGES, [{"role": "user", "content": [RESULT]}], "no call"),
        (MESSAGES, [{"role": "user", "content": " "}], "non-empty"),
        (RESPONSES, [GO, {"type": "function_call", "call_id": "a"}, GO], "no result"),
        (RESPONSES, [GO, {"type": "function_call_output", "call_id": "a"}], "no call"),
        (RESPONSES, [GO, {"type": "reasoning"}, GO], "following item"),
    ],
)
def test_a_history_that_a_real_api_refuses(path, history, words):
    with ScriptedModel(["unused"]) as model:
        status, text, _ = post(model, path, {"messages": history, "input": history})
        assert (status, words in text, model.remaining) == (400, True, 1)


@pytest.mark.parametrize(
    ("change", "first", "status"),
    [
        ({}, GO, 200),
        ({"system": "Other"}, GO, 400),
        ({"tools": [{"name": "new"}]}, GO, 400),
        ({}, GO | {"content": "Edited"}, 400),
    ],
)
def test_thinking_is_bound_to_what_came_before_it(change, first, status):
    with ScriptedModel([reply("Hi", reasoning="Hm"), "Again"]) as model:
        text = post(model, MESSAGES, {"system": "S", "messages": [GO]})[1]
        signature = text.split('"signature_delta", "signature": "')[1].split('"')[0]
        thought = {"role": "assistant", "content": [{"type": "thinking", "signature": signature}]}
        body = {"system": "S", "messages": [first, thought, GO]} | change
        assert post(model, MESSAGES, body)[0] == status


def test_a_cut_reply_drops_the_connection():
    with ScriptedModel([reply("one two three", cut=2)]) as model:
        with pytest.raises(http.client.IncompleteRead) as caught:
            post(model)
        assert caught.value.partial.count(b"data:") == 2


def test_a_client_that_hangs_up_harms_nothing_and_closing_does_not_wait(capfd):
    slow = reply("slow", chunk_delay=600)
    with ScriptedModel([slow, "fine", slow]) as model:
        for part in open_response(model):
            part.close()
        assert model.hung_up.wait(10)
        assert '"fine"' in post(model)[1]
        connection, response = open_response(model)
    with pytest.raises(http.client.IncompleteRead):
        response.read()
    connection.close()
    assert "scripted-model" not in [thread.name for thread in threading.enumerate()]
    assert capfd.readouterr().err == ""


def test_a_failure_in_a_script_function_reaches_the_test():
    with pytest.raises(ZeroDivisionError), ScriptedModel([lambda request: 1 / 0]) as model:
        assert post(model)[0] == 400


def test_mistakes_in_a_script_are_named():
    with pytest.raises(TypeError, match="not 42"):
        ScriptedModel([42])
    with pytest.raises(ValueError, match="end_turn"):
        reply("Hi", finish="stop")
    with pytest.raises(RuntimeError, match="with ScriptedModel"):
        ScriptedModel().environment()
