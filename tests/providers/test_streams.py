"""Stream assembly: recorded streams, any splitting of the bytes, and garbage."""

import itertools
import json
import random

import pytest
from support.isolation import SHARED_SAMPLES

from seshat_jupyter.core.errors import ContextOverflowError, ModelError
from seshat_jupyter.core.messages import Text
from seshat_jupyter.providers import framing
from seshat_jupyter.providers.faults import Fault
from seshat_jupyter.providers.wires.anthropic import AnthropicReader
from seshat_jupyter.providers.wires.chat_reader import ChatReader
from seshat_jupyter.providers.wires.ollama import OllamaReader
from seshat_jupyter.providers.wires.responses import ResponsesReader
from seshat_jupyter.testing import call, raw_response, reply
from seshat_jupyter.testing.streams import FORMATS

READERS = {
    "anthropic": (AnthropicReader, "/messages"),
    "openai": (ResponsesReader, "/responses"),
    "compat": (ChatReader, "/chat/completions"),
    "ollama": (OllamaReader, "/api/chat"),
}
TEXT = "Ünï 📈 \u2028 \x85 data: x\r\n\n done"
STREAMS = SHARED_SAMPLES / "streams"
needs_samples = pytest.mark.skipif(not STREAMS.is_dir(), reason="needs the recorded streams")


def events_of(wire):
    scripted = reply(TEXT, call("f", code=TEXT), reasoning="Hm … ok")
    form = FORMATS[READERS[wire][1]]
    return [*form.content(scripted, {"messages": [], "input": []}), *form.ending(scripted, (5, 6))]


def assemble(wire, chunks):
    emitted = []
    reader = READERS[wire][0]("origin", emitted.append)
    any(reader.take(chunk) for chunk in chunks)
    return reader.close(), reader.usage, reader.finish, emitted


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_assembly_is_the_same_however_the_bytes_are_split(wire, newline):
    whole = b"".join(events_of(wire))
    expected = assemble(wire, [whole])
    assert (expected[0][1].text, expected[0][2].arguments) == (TEXT, {"code": TEXT})
    body = b"\xef\xbb\xbf" + whole.replace(b"\n", newline)
    chance = random.Random(1)
    for cuts in [*(chance.randrange(1, 200) for _ in range(30)), len(body) - 1]:
        edges = [0, *sorted(chance.sample(range(1, len(body)), cuts)), len(body)]
        chunks = [body[start:end] for start, end in itertools.pairwise(edges)]
        assert assemble(wire, chunks) == expected


def test_a_stream_that_stops_early_is_never_a_reply(wire):
    events = events_of(wire)
    # A finish reason completes Chat Completions: some servers send nothing after it.
    needed = b"".join(events[:-2] if wire == "compat" else events).rstrip()
    for end in range(0, len(needed), 37):
        with pytest.raises(Fault):
            assemble(wire, [needed[:end]])


def test_data_over_several_lines():
    body = b'data: {"choices": [{"delta":\r\ndata: {"content": "Hi"}}]}\r\n\r\ndata: [DONE]'
    assert assemble("compat", [bytes([byte]) for byte in body])[0] == [Text("Hi")]


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(framing, "LONGEST_EVENT", 1000)
    with pytest.raises(Fault, match="garbled"):
        assemble("compat", iter(lambda: b"x" * 100, None))


ODD = [None, True, -1, 1e400, 10**30, "", "x", "\udc00", [], [None], [[]], {}, {"type": []}]


def spoil(value, chance):
    """Return `value` with one part, at any depth, replaced."""
    if not value or not isinstance(value, dict | list) or chance.random() < 0.15:
        return chance.choice(ODD)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = spoil(value[key], chance)
    return value


def spoiled_stream(wire, chance):
    events = events_of(wire)
    for index in chance.sample(range(len(events)), 2):
        head, brace, rest = events[index].partition(b"{")
        if brace and chance.random() < 0.8:
            events[index] = head + json.dumps(spoil(json.loads(brace + rest), chance)).encode()
            events[index] += b"\n\n"
        else:
            nested = b"data: " + b"[" * 20_000 + b"\n\n"
            events[index] = chance.choice([b"", b"data: " + chance.randbytes(30), nested])
    return raw_response(*events)


def test_garbage_gives_a_model_error_or_a_reply_that_can_be_sent_back(talk, wire):
    chance = random.Random(2)
    current, outcomes = [], set()
    chat = talk(wire, *[lambda request: current[0]] * 2000)
    for _ in range(40):
        current[:], chat.messages = [spoiled_stream(wire, chance)], []
        try:
            answer = chat.say("Go")
        except ModelError as error:
            outcomes.add("error")
            assert str(error).isprintable()
            continue
        outcomes.add("reply")
        assert answer.usage.input_tokens > 0
        current[0] = "Fine."
        assert chat.say("More").message.text == "Fine."
    assert outcomes == {"error", "reply"}


@needs_samples
@pytest.mark.parametrize("server", ["conda9222", "xllamacpp11549"])
@pytest.mark.parametrize(
    ("provider", "form"), [("anthropic", "messages"), ("openai", "responses"), ("compat", "chat")]
)
def test_streams_recorded_from_llama_cpp(talk, server, provider, form):
    text, tool = (
        raw_response((STREAMS / f"{server}-360m_{form}_{kind}.sse").read_bytes())
        for kind in ("text", "tool")
    )
    chat = talk(provider, tool, text)
    first = chat.say("Add")
    assert [(c.name, c.arguments) for c in first.message.calls] == [
        ("run_python", {"code": "print(2+2)"})
    ]
    assert (first.usage.input_tokens, first.usage.output_tokens) == (221, 37)
    second = chat.say("Capital?")
    assert (second.message.text, second.finish) == ("The capital of France is Paris.", "end_turn")


@needs_samples
def test_overflow_recorded_from_llama_cpp(talk):
    body, status = (STREAMS / "conda9222-360m_chat_context_overflow.txt").read_text().splitlines()
    with pytest.raises(ContextOverflowError, match="13922 tokens"):
        talk("compat", raw_response(body, status=int(status))).say("Go")
