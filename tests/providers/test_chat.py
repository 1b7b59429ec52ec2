import json

import pytest

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.messages import CallResult, Image, ToolSchema, Usage
from seshat_jupyter.testing import call, error, raw_response, reply


def stream(*deltas, usage=None):
    chunks = [{"choices": []}, {"choices": [{"index": 0}]}]
    chunks += [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}]
    events = [f": keep-alive\n\ndata: {json.dumps(chunk)}\n\n" for chunk in chunks]
    return raw_response(*events, "data: [DONE]\n\n")


def part(arguments, name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


A, B = '{"n": 1}', '{"n": 2}'


@pytest.mark.parametrize(
    "fragments",
    [
        pytest.param([part(A, "f", id="a"), part(B, "f", id="b")], id="no index"),
        pytest.param([part(A, "f", id="a", index=0), part(B, "f", id="b", index=0)], id="all 0"),
        pytest.param([part(A, "f", id=""), part(B, "f", id="")], id="no id or index"),
        pytest.param([part(A, "f", index=0), part(B, "f", index=1)], id="no id"),
        pytest.param([part(A, "f", id="a", index=0), part(B, "f", id="a", index=1)], id="one id"),
        pytest.param([part({"n": 1}, "f", id="a"), part({"n": 2}, "f", id="b")], id="objects"),
        pytest.param(
            [
                part('{"n"', "f", id="a", index=0),
                part('{"n"', "f", id="b", index=1),
                part(": 1}", index=0),
                part(": 2}", index=1),
                part("", index=0),
            ],
            id="interleaved, then blanked",
        ),
        pytest.param(
            [part('{"n"', "f", id="a"), part(": 1}", "f", id="a"), part(B, "f", id="b")],
            id="id and name repeated",
        ),
    ],
)
@pytest.mark.parametrize("one_chunk", [True, False])
def test_calls_are_assembled_however_a_server_labels_them(talk, fragments, one_chunk):
    groups = [fragments] if one_chunk else [[fragment] for fragment in fragments]
    answer = talk("compat", stream(*({"tool_calls": group} for group in groups))).say("Go")
    calls = answer.message.calls
    assert [(c.name, c.arguments) for c in calls] == [("f", {"n": 1}), ("f", {"n": 2})]
    assert len({c.id for c in calls} - {""}) == 2
    assert answer.finish == "tool_use"


def test_an_emoji_split_between_chunks_is_mended(talk):
    chat = talk("compat", stream({"content": "\ud83d"}, {"content": "\udcc8"}))
    assert chat.say("Go").message.text == "📈"


def test_a_server_that_does_not_stream(talk):
    choice = {"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
    chat = talk("compat", raw_response(json.dumps({"choices": [choice]}, indent=1)))
    assert chat.say("Go").message.text == "Hi."


def test_usage_that_is_not_reported_is_estimated_without_counting_base64(talk):
    chat = talk("compat", stream({"content": "x" * 300}))
    usage = chat.say("y" * 3000, Image("image/png", "A" * 400_000)).usage
    assert (usage.output_tokens, usage.cost) == (100, None)
    assert 2500 < usage.input_tokens < 2800


def test_images_of_results_follow_all_the_results(talk):
    chat = talk("compat", reply(call("f"), call("f")), "Done.")
    chat.say("Go")
    chat.say(
        CallResult("call_1", "a", images=(Image("image/png", "AAAA"),)), CallResult("call_2", "b")
    )
    assert [message["role"] for message in chat.sent["messages"][-3:]] == ["tool", "tool", "user"]
    assert chat.sent["messages"][-1]["content"][1]["image_url"]["url"].endswith(";base64,AAAA")


SIGNED = {"extra_content": {"google": {"thought_signature": "sig"}}}


@pytest.mark.parametrize(
    "deltas",
    [
        [{"tool_calls": [part(A, "f", id="a", **SIGNED)]}],
        [{"tool_calls": [part(A, "f", id="a")]}, {"tool_calls": [SIGNED]}],
        [{"tool_calls": [SIGNED]}, {"tool_calls": [part(A, "f", id="a")]}],
        [{"tool_calls": [part(A, "f", id="a")]}, SIGNED],
    ],
)
def test_gemini_gets_its_signature_back(talk, deltas):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    chat = talk("gemini", stream(*deltas, usage=usage), "Done.")
    assert chat.say("Go").usage.output_tokens == 105
    chat.say()
    (sent,) = chat.sent["messages"][2]["tool_calls"]
    assert sent["extra_content"] == SIGNED["extra_content"]


def test_openrouter_gets_its_reasoning_back_whole_and_reports_the_cost(talk):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "sealed"}
    first = stream(
        {"reasoning": "Let ", "reasoning_details": [text | {"text": "Let ", "signature": None}]},
        {"reasoning": "me", "reasoning_details": [text | {"text": "me"}]},
        {"reasoning_details": [text | {"signature": "sig"}, sealed], "content": "Hi."},
        usage={"prompt_tokens": 9, "completion_tokens": 3, "cost": 0.25},
    )
    chat = talk("openrouter:anthropic/scripted", first, "Done.")
    assert chat.say("Go").usage.cost == 0.25
    chat.say("More")
    whole = text | {"text": "Let me", "signature": "sig"}
    assert chat.sent["messages"][2]["reasoning_details"] == [whole, sealed]
    assert chat.sent["cache_control"] == {"type": "ephemeral"}


def test_deepseek_always_gets_reasoning_content(talk):
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "prompt_cache_hit_tokens": 8}
    chat = talk(
        "deepseek", stream({"content": "Hi."}, usage=usage), reply("B", reasoning="Hm"), "C"
    )
    assert chat.say("Go").usage == Usage(9, 3, 8, 0, None)
    chat.say("More")
    chat.say("More")
    assert [message["reasoning_content"] for message in chat.sent["messages"][2::2]] == ["", "Hm"]


def test_azure(talk):
    refused = error(400, "Function tools with reasoning_effort are not supported")
    chat = talk("azure:my-deployment", error(404, "Resource not found"), refused, "Hi.")
    chat.say("Go", max_output_tokens=50)
    headers = chat.server.requests[-1].headers
    assert (headers["api-key"], headers.get("authorization")) == (chat.server.api_key, None)
    assert (chat.sent["model"], chat.sent["max_completion_tokens"]) == ("my-deployment", 50)
    assert chat.sent["reasoning_effort"] == "none"
    chat.tools = tuple(ToolSchema(f"t{n}", "", {}) for n in range(129))
    with pytest.raises(ModelError, match="at most 128 tools"):
        chat.say("More")


def test_what_a_strict_server_rejects_is_given_up(talk):
    chat = talk(
        "compat",
        error(422, "Extra inputs are not permitted: stream_options"),
        error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        reply("Hi.", reasoning="Hm"),
        error(400, "'messages.2': property 'reasoning_content' is unsupported"),
        "Done.",
    )
    chat.say("Go", max_output_tokens=50)
    chat.say("More", max_output_tokens=50)
    assert set(chat.sent) == {"model", "stream", "max_completion_tokens", "tools", "messages"}
    assert chat.sent["messages"][2] == {"role": "assistant", "content": "Hi."}


@pytest.mark.parametrize(
    ("models", "window", "small"),
    [
        (
            [{"id": "other", "max_model_len": 1}, {"id": "scripted", "max_model_len": 900}],
            900,
            False,
        ),
        ([{"id": "a.gguf", "meta": {"n_ctx": 4096, "n_params": 360_000_000}}], 4096, True),
        ("nonsense", 128_000, False),
    ],
)
def test_a_server_s_own_context_window_is_found(talk, models, window, small):
    chat = talk("compat")
    chat.server.metadata["/v1/models"] = {"data": models}
    info = chat.prepare()
    assert (info.context_window, info.small, info.price) == (window, small, None)
    assert talk("compat", server=chat.server, context_window=777).prepare().context_window == 777
