"""What single vendors are known to send or refuse."""

import json

import pytest

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Notice, Retrying, TextChunk
from seshat_jupyter.core.messages import Image, Reasoning, ToolsAdded, ToolSchema
from seshat_jupyter.providers import faults
from seshat_jupyter.testing import call, error, raw_response, reply


def events(*items):
    return raw_response(*(f"data: {json.dumps(item)}\n\n" for item in items))


def said(*pieces, reason="stop"):
    chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in pieces]
    return events(*chunks, {"choices": [{"delta": {}, "finish_reason": reason}]})


def paths(chat):
    return [request.path.rpartition("/")[2] for request in chat.server.requests]


@pytest.mark.parametrize(
    "refused",
    [
        error(404, "Azure OpenAI Responses API is not enabled in this region."),
        error(404, "Resource not found"),
        error(400, "The requested operation is unsupported."),
    ],
)
def test_azure_uses_chat_completions_only_where_it_must(talk, refused):
    chat = talk("azure:mine", reply(call("run_python"), reasoning="Hm"), refused, "B", "C")
    for prompt in "123":
        chat.say(prompt)
    assert paths(chat) == ["responses", "responses", "completions", "completions"]


def test_azure_takes_a_history_from_chat_completions_to_responses(talk):
    old = talk("azure:mine", error(404, "Resource not found"), reply("A", reasoning="Hm"))
    old.say("1")
    chat = talk("azure:mine", "B")
    chat.messages = old.messages
    chat.say("2")
    assert {item["type"] for item in chat.sent["input"]} == {"message"}


def test_a_missing_deployment_is_no_reason_to_leave_responses(talk):
    body = json.dumps({"error": {"code": "DeploymentNotFound", "message": "It does not exist."}})
    chat = talk("azure:mine", raw_response(body, status=404))
    with pytest.raises(ModelError, match="has no model 'mine'"):
        chat.say("Go")
    assert paths(chat) == ["responses"]


def test_reasoning_is_never_switched_off_in_silence(talk):
    refused = error(400, "Function tools with reasoning_effort are not supported")
    chat = talk("compat", refused, "Hi.", error(400, "'reasoning_effort' does not support 'none'"))
    chat.say("Go")
    assert ["reasoning off" in notice.text for notice in chat.emitted(Notice)] == [True]
    with pytest.raises(ModelError, match="Responses API"):
        chat.say("More")


@pytest.mark.parametrize("name", ["tool_search", "web_search"])
@pytest.mark.parametrize("late", [False, True])
def test_a_reserved_name_is_sent_as_another(talk, wire, name, late):
    body = {"code": "invalid-argument", "error": f"The function name {name} is reserved"}
    refused = raw_response(json.dumps(body), status=400)
    chat = talk(wire, refused, call(f"seshat_{name}", query="sql"), "Done.")
    tools = (ToolSchema(name, "Finds.", {"type": "object"}),)
    chat.tools += () if late else tools
    assert chat.say("Go", *[ToolsAdded(tools)] * late).message.calls[0].name == name
    chat.say()
    sent = chat.server.requests[-1].raw.decode()
    assert f'"{name}"' not in sent
    assert sent.count(f'"name":"seshat_{name}"') == 2


@pytest.mark.parametrize(
    ("provider", "ending"),
    [
        ("gemini", said(reason="function_call_filter: MALFORMED_FUNCTION_CALL")),
        ("compat", said("Half", reason="abort")),
        ("anthropic", events({"type": "message_delta", "delta": {"stop_reason": "novel"}})),
        ("openai", events({"type": "response.completed", "response": {"status": "cancelled"}})),
        ("ollama", raw_response('{"done": true, "done_reason": "unload"}\n')),
    ],
)
def test_an_unknown_ending_is_a_failure(talk, provider, ending):
    chat = talk(provider, ending, "Hi.", *[ending] * 3)
    assert chat.say("Go").message.text == "Hi."
    with pytest.raises(ModelError, match=r"without finishing it \(.*(MALF|abort|novel|cancel|unl)"):
        chat.say("More")


@pytest.mark.parametrize(
    ("reason", "finish"),
    [("content_filter: SPII", "refusal"), ("MAX_TOKENS", "max_tokens"), ("eos", "end_turn")],
)
def test_endings_under_other_names(talk, reason, finish):
    assert talk("gemini", said("A", reason=reason)).say("Go").finish == finish


def test_geminis_delay_is_in_the_body(talk, monkeypatch):
    def limited(delay):
        details = [{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": delay}]
        body = [{"error": {"code": 429, "message": "Quota exceeded", "details": details}}]
        return raw_response(json.dumps(body), status=429)

    monkeypatch.setattr(faults, "LONGEST_WAIT", 30)
    chat = talk("gemini", limited("0.037s"), limited("37s"))
    with pytest.raises(ModelError, match="in 37 seconds"):
        chat.say("Go")
    assert [event.delay for event in chat.emitted(Retrying)] == [0.037]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("bio_policy", "policy"),
        ("misalignment_policy_violation", "policy"),
        ("data_residency_mismatch", "policy"),
        ("image_too_small", "status 400"),
    ],
)
def test_a_refusal_inside_a_stream_is_not_sent_again(talk, code, words):
    failed = {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}
    chat = talk("openai", events(failed))
    with pytest.raises(ModelError, match=words):
        chat.say("Go", ToolsAdded((ToolSchema("late", "", {}),)) if words == "policy" else "on")
    assert len(chat.server.requests) == 1


@pytest.mark.parametrize(("model", "sees"), [("deepseek-flash", True), ("deepseek-v4-pro", False)])
def test_deepseeks_flash_sees_images(talk, model, sees):
    chat = talk(f"deepseek:{model}", "A chart.")
    chat.say("Look", Image(media_type="image/png", data="aGk="))
    assert (b"image_url" in chat.server.requests[-1].raw) == sees


@pytest.mark.parametrize("size", [1, 3, 100])
def test_think_tags_hold_reasoning(talk, size):
    text = "\n<think>\nIs a < b?\n</think>\n\nYes, and <think> is a tag."
    chat = talk("compat", said(*(text[at : at + size] for at in range(0, len(text), size))), "B")
    message = chat.say("Go").message
    assert message.blocks[0] == Reasoning("Is a < b?")
    shown = "".join(chunk.text for chunk in chat.emitted(TextChunk))
    assert message.text == shown == "Yes, and <think> is a tag."
    chat.say("More")
    assert b"a < b" not in chat.server.requests[-1].raw


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The template opened it.\n</think>\n\nYes.", "Yes."),
        *((text, text) for text in ("<", "<table>", "```\n</think>\n```", "<think>Never closed")),
    ],
)
def test_tags_that_are_not_a_pair(talk, text, answer):
    assert talk("compat", said(*text)).say("Go").message.text == answer
