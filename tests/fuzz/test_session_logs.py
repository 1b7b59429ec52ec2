"""Logs that are JSON of the wrong shape. tests/runtime/test_sessions.py has broken lines."""

import json

import pytest
from fuzz.fuzzing import fuzz, spoil
from hypothesis import strategies as st

from seshat_jupyter import Client, ConfigError
from seshat_jupyter.core.messages import Message, Text, ToolsAdded, ToolSchema
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.log import list_sessions
from seshat_jupyter.testing import call, reply
from seshat_jupyter.views.chat import logged_items
from seshat_jupyter.views.reports import usage_report


@pytest.fixture(params=["anthropic", "openai", "compat"])
def client(request, model):
    name = f"{request.param}:scripted"
    with Client(model=name, base_url=model.base_url, api_key=model.api_key) as opened:
        yield opened


@pytest.fixture
def saved(client, model):
    """The path and the content of a log that has every kind of entry."""
    with client.create_session() as session:
        session.set_permission_mode("bypass")
        calls = [call("run_python", code=code) for code in ("1", ["no text"])]
        model.add(reply("So.", *calls, reasoning="Hm"), "First.", "Undone.", "Last.")
        session.submit_message("one")
        session.submit_message("two")
        session.undo()
        conversation = state_of(session).conversation
        tools = ToolsAdded(tuple(ToolSchema(name, "Does.", {"type": "object"}) for name in "ab"))
        conversation.add("note", Message("user", (Text("More tools."), tools)))
        conversation.add("tools_withdrawn", names=["a"])
        conversation.add("images_dropped")
        conversation.add("compaction", Message("user", (Text("Summary."),)), keep=4, clip=100)
        session.submit_message("three")
        path = conversation.log.path
    return path, path.read_bytes()


def resume_and_ask(client, model, path):
    """Twice, so that what is added to a damaged log is read back too."""
    assert path.parent.name in [listing.id for listing in list_sessions()]
    answer = "Valid."
    for _ in range(2):
        if not model.remaining:  # A failed example leaves its reply behind.
            model.add(answer)
        with client.create_session(resume=path.parent.name) as session:
            assert session.submit_message("go").text == answer
            entries = reversed(list(state_of(session).conversation.path()))
            assert logged_items(entries, state_of(session).tools)[-1] == {
                "kind": "answer",
                "text": answer,
            }
            assert "Total" in usage_report(session)["text/plain"]
    assert b"Valid." in model.requests.pop().raw
    model.requests.clear()


@fuzz(15, data=st.data())
@pytest.mark.slow
def test_a_log_with_any_value_spoiled_goes_on(client, model, saved, data):
    path, content = saved
    lines = [json.loads(line) for line in content.splitlines()]
    for number in data.draw(st.sets(st.integers(0, len(lines) - 1), min_size=1, max_size=4)):
        spoil(data, lines[number])
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    if lines[0].get("version", 1) == 1:
        resume_and_ask(client, model, path)
    else:
        with pytest.raises(ConfigError, match="newer"):
            client.create_session(resume=path.parent.name)


def test_no_one_damaged_line_brings_an_undone_turn_back(client, model, saved):
    path, content = saved
    lines = content.splitlines(keepends=True)
    for number, line in enumerate(lines):
        path.write_bytes(b"".join([*lines[:number], b"?\n", *lines[number + 1 :]]))
        with client.create_session(resume=path.parent.name) as session:
            said = [
                entry.message.text
                for entry in state_of(session).conversation.path()
                if entry.message
            ]
        assert "Undone." not in said or b'"rewind"' in line


@fuzz(5, data=st.data())
def test_a_log_that_is_cut_or_out_of_order_goes_on(client, model, saved, data):
    path, content = saved
    header, *lines = content.splitlines(keepends=True)
    lines = data.draw(st.just(lines) | st.lists(st.sampled_from(lines), max_size=len(lines)))
    content = b"".join([header, *lines])
    path.write_bytes(content[: data.draw(st.integers(0, len(content)))])
    resume_and_ask(client, model, path)
