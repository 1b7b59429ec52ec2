import json

import pytest

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.messages import CallResult, Image, Text, ToolsAdded, ToolSchema, Usage
from seshat_jupyter.testing import call, error, raw_response, reply

PLOT = ToolSchema("plot", "Draw.", {"type": "object", "properties": {}})
PLOT_SENT = {"name": "plot", "description": "Draw.", "input_schema": PLOT.parameters}


def thinking(text):
    return reply(call("run_python", code="1"), reasoning=text)


def stream(*blocks, stop="end_turn", first_usage=None, last_usage=None):
    events = [{"type": "message_start", "message": {"usage": first_usage}}, {"type": "ping"}]
    for index, (start, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": last_usage})
    events.append({"type": "message_stop"})
    return raw_response(*(f"data: {json.dumps(event)}\n\n" for event in events))


def test_request(talk):
    chat = talk("anthropic", call("run_python"), "Done.")
    chat.say("Go")
    chat.say(Text("Also"), CallResult("call_1", "Oops", True, (Image("image/png", "AAAA"),)))
    request = chat.server.requests[-1]
    assert request.path == "/v1/messages"
    assert request.headers["authorization"] == f"Bearer {chat.server.api_key}"
    assert request.headers["anthropic-version"] == "2026-10-21"
    assert chat.sent["cache_control"] == chat.sent["system"][0]["cache_control"]
    assert chat.sent["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert chat.sent["max_tokens"] == 32_000
    result, text = chat.sent["messages"][-1]["content"]
    assert (result["is_error"], result["content"][1]["source"]["data"]) == (True, "AAAA")
    assert text == {"type": "text", "text": "Also"}


def test_usage_adds_the_cache_counts_and_deltas_overwrite(talk):
    first = {"input_tokens": 5, "cache_read_input_tokens": 900, "output_tokens": 1}
    last = {"cache_creation_input_tokens": 95, "output_tokens": 40, "input_tokens": None}
    chat = talk("anthropic", stream(first_usage=first, last_usage=last))
    assert chat.say("Go").usage == Usage(1000, 40, 900, 95, None)


def test_private_blocks_are_replayed_in_order_and_never_run(talk):
    search = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}}
    blocks = [
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "redacted_thinking", "data": "opaque"},
        search,
        {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [{"secret": "e"}]},
        {"type": "text", "text": ""},
    ]
    deltas = [
        [{"type": "signature_delta", "signature": "sig"}],
        [],
        [{"type": "input_json_delta", "partial_json": '{"query": "q"}'}],
        [],
        [{"type": "citations_delta", "citation": {"i": 1}}, {"type": "text_delta", "text": "So"}],
    ]
    paused = stream(*([b, *d] for b, d in zip(blocks, deltas, strict=True)), stop="pause_turn")
    chat = talk("anthropic", paused, "Done.")
    answer = chat.say("Go")
    assert (answer.finish, answer.message.calls) == ("pause", [])
    chat.run(chat.provider.complete(chat.request(), chat.events.append))
    assert chat.server.requests[1].body["messages"][-1]["content"] == [
        {"type": "thinking", "thinking": "", "signature": "sig"},
        blocks[1],
        search | {"input": {"query": "q"}},
        blocks[3],
        {"type": "text", "text": "So", "citations": [{"i": 1}]},
    ]


def test_a_reply_that_failed_schema_enforcement_is_discarded(talk):
    failed = stream(
        [{"type": "tool_use", "id": "a", "name": "x"}], stop="schema_enforcement_failed"
    )
    assert talk("anthropic", failed, "Hi.").say("Go").message.calls == []


def test_an_added_tool_keeps_the_prefix_and_the_signatures(talk):
    chat = talk("anthropic", thinking("First"), thinking("Second"), "Done.")
    chat.say("Go")
    chat.say(ToolsAdded((PLOT,)))
    chat.say()
    first, second, third = chat.server.requests
    assert first.body["tools"] == third.body["tools"]
    assert third.raw.startswith(second.raw.removesuffix(b"]}"))
    addition = {"type": "tool_addition", "tool": {"type": "tool_definition"}}
    addition["tool"]["definition"] = PLOT_SENT
    assert second.body["messages"][-1] == {"role": "system", "content": [addition]}
    assert "inline-tools-2026-09-15" in second.headers["anthropic-beta"]
    assert "anthropic-beta" not in first.headers


def test_a_gateway_without_tool_additions_gets_a_longer_tool_list(talk):
    chat = talk("anthropic", thinking("First"), error(400, "Unexpected role"), "Ok.", "Done.")
    chat.say("Go")
    chat.say(ToolsAdded((PLOT,)))
    sent_before = len(chat.server.requests)
    chat.say("More")
    assert len(chat.server.requests) == sent_before + 1
    assert chat.sent["tools"][-1] == PLOT_SENT
    assert {message["role"] for message in chat.sent["messages"]} == {"user", "assistant"}
    assert "anthropic-beta" not in chat.server.requests[-1].headers


def test_reasoning_bound_to_another_conversation_is_dropped_once(talk):
    chat = talk("anthropic", thinking("Old"), thinking("New"), "Done.")
    chat.say("Go")
    chat.system = "Changed."
    chat.say()
    chat.say()
    replayed = [(b"Old" in r.raw, b"New" in r.raw) for r in chat.server.requests]
    assert replayed == [(False, False), (True, False), (False, False), (False, True)]


def test_what_an_older_model_or_gateway_rejects_is_given_up(talk):
    chat = talk(
        "anthropic",
        error(401, "x-api-key header is required"),
        error(400, "anthropic-version: '2026-10-21' is not a valid version"),
        error(400, "adaptive thinking is not supported on this model"),
        error(400, "cache_control: Extra inputs are not permitted"),
        error(400, "max_tokens: 32000 > 8192, which is the maximum allowed"),
        "Hi.",
    )
    chat.say("Go")
    last = chat.server.requests[-1]
    assert last.headers["x-api-key"] == chat.server.api_key
    assert last.headers["anthropic-version"] == "2023-06-01"
    assert b"thinking" not in last.raw
    assert b"cache_control" not in last.raw
    assert chat.sent["max_tokens"] == chat.prepare().max_output_tokens == 8192


def test_a_rejection_that_persists_ends(talk):
    chat = talk("anthropic", *[error(400, "cache_control is bad")] * 5)
    with pytest.raises(ModelError, match="cache_control is bad"):
        chat.say("Go")
    assert len(chat.server.requests) == 2


def test_an_unlisted_model_s_limits_come_from_the_server(talk):
    chat = talk("anthropic")
    chat.server.metadata["/v1/models/scripted"] = {"max_input_tokens": 750_000, "max_tokens": 9000}
    info = chat.prepare()
    assert (info.context_window, info.max_output_tokens, info.price) == (750_000, 9000, None)
