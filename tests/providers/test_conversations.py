"""What holds in every wire format."""

import asyncio
import gc
import json
import logging
import random
import weakref

import pytest

from seshat_jupyter.core.events import ReasoningChunk, TextChunk
from seshat_jupyter.core.messages import (
    CallResult,
    Image,
    Message,
    Native,
    Reasoning,
    Text,
    ToolCall,
    ToolsAdded,
    ToolSchema,
)
from seshat_jupyter.providers import encoded_messages
from seshat_jupyter.testing import call, raw_call, reply

PNG = Image("image/png", "iVBORw0KGgo=")
PLOT = ToolSchema("plot_table", "Draw a table.", {"type": "object", "properties": {}})


def test_text_and_reasoning_stream_and_come_back_whole(talk, wire):
    text = "North leads\u2028by 12 € 📈\r\n\ndata: [DONE]\n"
    chat = talk(wire, reply(text, reasoning="Sum by region.", usage=(120, 7)))
    answer = chat.say("Which region?")
    assert (answer.message.text, answer.finish) == (text, "end_turn")
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (120, 7)
    assert len(chat.emitted(TextChunk)) > 4
    assert "".join(chunk.text for chunk in chat.emitted(TextChunk)) == text
    assert "".join(chunk.text for chunk in chat.emitted(ReasoningChunk)) == "Sum by region."
    assert answer.message.blocks[0].text == "Sum by region."
    assert b"Be brief." in chat.server.requests[0].raw
    assert b"run_python" in chat.server.requests[0].raw


def test_parallel_calls_and_their_results_make_a_valid_history(talk, wire):
    calls = call("run_python", code="x = 1"), call("run_python", code="y = 2")
    chat = talk(wire, reply("Both.", *calls, reasoning="Two steps."), "Done.")
    first = chat.say("Go")
    assert first.finish == "tool_use"
    assert [c.arguments for c in first.message.calls] == [{"code": "x = 1"}, {"code": "y = 2"}]
    assert chat.say(CallResult("call_2", "", is_error=True), "And?").message.text == "Done."
    assert b"Two steps." in chat.server.requests[-1].raw
    assert len(chat.server.requests) == 2


@pytest.mark.parametrize(
    ("text", "arguments", "malformed"),
    [
        ("", {}, None),
        ("null", {}, None),
        ('{"code": "a\nb"}', {"code": "a\nb"}, None),
        ('{"x": NaN}', {"x": "NaN"}, None),
        ('{"x": "\\udcc3"}', {"x": "\ufffd"}, None),
        ('{"code": "x', {}, '{"code": "x'),
        ("[1]", {}, "[1]"),
    ],
)
def test_odd_arguments_never_spoil_the_history(talk, wire, text, arguments, malformed):
    chat = talk(wire, raw_call("made up.name", text), "Sorry.")
    (made,) = chat.say("Go").message.calls
    assert (made.arguments, made.malformed) == (arguments, malformed)
    assert chat.say().message.text == "Sorry."


def test_a_truncated_reply_says_so_even_with_a_call(talk, wire):
    chat = talk(wire, reply("I will", call("run_python", code="1"), finish="max_tokens"))
    assert chat.say("Go", max_output_tokens=77).finish == "max_tokens"
    assert b":77" in chat.server.requests[0].raw


@pytest.mark.parametrize("provider", ["anthropic", "openai", "compat"])
def test_refusal(talk, provider):
    assert talk(provider, reply("No.", finish="refusal")).say("Go").finish == "refusal"


def test_lone_surrogates_are_replaced_both_ways(talk, wire):
    chat = talk(wire, "bad \udcc3 byte")
    assert chat.say("my \udcc3 file").message.text == "bad \ufffd byte"
    assert "my \ufffd file".encode() in chat.server.requests[0].raw
    assert chat.emitted(TextChunk)[1].text == " \ufffd"


def test_images_travel_in_prompts_and_results(talk, wire):
    chat = talk(wire, call("run_python", code="plot()"), "A line.")
    chat.say("Like this", PNG)
    chat.say(CallResult("call_1", "<Figure>", images=(PNG,)))
    assert chat.server.requests[-1].raw.count(PNG.data.encode()) == 2


@pytest.mark.parametrize("empty", [reply(), reply(" \n"), reply(reasoning="Hmm.")])
def test_an_empty_reply_is_left_out_and_its_neighbours_are_joined(talk, wire, empty):
    chat = talk(wire, empty, "Here.")
    chat.say("First")
    chat.say("Second")
    sent = chat.sent.get("messages") or chat.sent["input"]
    (only,) = [message for message in sent if message.get("role") != "system"]
    assert json.dumps(only).index("First") < json.dumps(only).index("Second")


def test_a_branch_does_not_get_its_sibling_s_message(talk, wire):
    chat = talk(wire, "One.", "Two.")
    start = Message("user", (Text("Start"),))
    chat.messages = [start]
    chat.say("Left")
    chat.messages = [start]
    chat.say("Right")
    assert b"Right" in chat.server.requests[-1].raw
    assert b"Left" not in chat.server.requests[-1].raw


def test_a_conversation_passes_through_every_provider(talk):
    odd_id = "functions.run_python:0/" + "x" * 60
    messages = [
        Message("user", (Text("Go"),)),
        Message("assistant", (ToolCall(odd_id, "run_python", {}, native=Native("x:y", {"a": 1})),)),
    ]
    server = None
    providers = ["anthropic", "openai", "gemini", "ollama", "deepseek", "openrouter", "azure"]
    for provider in [*providers, "anthropic:other"]:
        thought = f"private-to-{provider}"
        chat = talk(provider, reply(call("run_python", code="1"), reasoning=thought), server=server)
        server, chat.messages = chat.server, messages
        assert chat.say("Next").finish == "tool_use"
        assert b"private-to" not in server.requests[-1].raw
        assert b'"a":1' not in server.requests[-1].raw
    assert len(server.requests) == 8


def test_ids_that_a_server_repeats_are_made_unique(talk, wire):
    chat = talk(wire, call("run_python"), "Done.")
    chat.messages = [
        Message("user", (Text("Earlier"),)),
        Message("assistant", (ToolCall("call_1", "run_python", {}),)),
    ]
    assert chat.say().message.calls[0].id != "call_1"
    assert chat.say().message.text == "Done."


def test_added_tools_reach_the_model_once(talk, wire):
    chat = talk(wire, "One.", "Two.", "Three.")
    chat.say("Go")
    chat.say("Draw", ToolsAdded((PLOT,)))
    chat.say("Again")
    assert [r.raw.count(b"plot_table") for r in chat.server.requests] == [0, 1, 1]


def test_old_messages_are_not_encoded_again(talk, wire, monkeypatch):
    chat = talk(wire, *[call("run_python", code="1")] * 6)
    encoded = []
    real = encoded_messages.encode_json
    monkeypatch.setattr(
        encoded_messages, "encode_json", lambda value: encoded.append(value) or real(value)
    )
    for _ in range(6):
        chat.say("Next")
    assert len(encoded) == 11


def test_the_provider_does_not_keep_messages_alive(talk, wire):
    chat = talk(wire, "Hi.")
    chat.messages = [Message("user", (Text("First"), Reasoning("x")))]
    chat.say("Second")
    references = [weakref.ref(message) for message in chat.messages[:2]]
    chat.messages = []
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_requests_share_one_connection_and_log_nothing(talk, wire, caplog):
    chat = talk(wire, "One.", "Two.")
    with caplog.at_level(logging.INFO):
        chat.say("Go")
        connections = set(chat.server._listener._connections)
        chat.say("Go")
    assert len(connections) == 1
    assert chat.server._listener._connections == connections
    assert caplog.records == []


def test_cancelling_hangs_up_and_the_next_request_works(talk, wire):
    chat = talk(wire, reply("word " * 5000, chunk_delay=0.01), "Again.")
    chat.messages = [Message("user", (Text("Go"),))]

    async def interrupt():
        streaming = asyncio.Event()
        task = asyncio.create_task(
            chat.provider.complete(chat.request(), lambda _: streaming.set())
        )
        await streaming.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    chat.run(interrupt())
    assert chat.server.hung_up.wait(10)
    assert chat.say("Once more").message.text == "Again."


def test_a_subscriber_s_error_is_not_blamed_on_the_server(talk, wire):
    chat = talk(wire, "Hi.")
    chat.messages = [Message("user", (Text("Go"),))]
    with pytest.raises(KeyError, match="mine"):
        chat.run(chat.provider.complete(chat.request(), lambda _: {}["mine"]))


def test_a_history_that_grows_and_branches_is_encoded_as_a_new_one_would_be():
    def new_history():
        return encoded_messages.History(
            "x", lambda role, blocks: [{role: [b.text for b in blocks]}]
        )

    chance, used, messages = random.Random(0), new_history(), []
    for number in range(300):
        text = chance.choice([" ", f"said {number}"])
        message = Message(chance.choice(["user", "assistant"]), (Text(text),))
        place = chance.randrange(len(messages) + 1)
        match chance.choice(["add"] * 8 + ["undo", "replace"]):
            case "add":
                messages.append(message)
            case "undo":
                del messages[place:]
            case "replace":
                messages[place : place + 1] = [message]
        assert used.encode(messages) == new_history().encode(messages)
