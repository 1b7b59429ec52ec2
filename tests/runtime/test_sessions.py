import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.isolation import REPOSITORY
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter import Client, ConfigError
from seshat_jupyter.core.messages import Image
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, error, reply


def python(code):
    return call("run_python", code=code)


def log_of(home, id):
    return home / "seshat" / "sessions" / id / "log.jsonl"


@pytest.fixture
def saved(open_session, model):
    """The id of a closed session with two turns."""
    with open_session(permission_mode="bypass") as session:
        model.add(reply(python("1"), python("2")), "First answer.", "Second answer.")
        session.submit_message("one")
        session.submit_message("two")
    return session.id


def test_a_killed_kernels_conversation_resumes_with_every_call_answered(
    model, monkeypatch, tmp_path
):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "work.ipynb"))
    model.add(
        reply(
            python("6 * 7"),
            python("print('a' + 'sleep'); __import__('time').sleep(99)"),
            python("3"),
        )
    )
    with Kernel() as kernel:
        cell = kernel.start("%agent --mode bypass remember me")
        kernel.until(lambda: "asleep" in cell.text)
        # A shutdown interrupts first, and the turn may then have time to record that.
        kernel.manager.provisioner.process.kill()
    model.add("Back.", "Copy.", "Fresh.")
    with Kernel() as kernel, Kernel() as second:
        assert "Resumed conversation" in kernel.run("%agent again").text
        assert [text[:11] for text in results(model)] == ["42", "Interrupted", "Not run: th"]
        assert b"variables are gone" in model.requests[-1].raw

        assert "goes on with a copy" in second.run("%agent from the second").text
        listing = kernel.run("%agent_sessions").text
        assert listing.count("remember me") == 2 and listing.count("(this one)") == 1
        own, other = (
            k.value("__import__('seshat_jupyter').current_session().id") for k in (kernel, second)
        )
        assert "open in another kernel" in kernel.run(f"%agent_sessions delete {other}").text

        kernel.run("%agent_sessions reset\n%agent anew")
        assert b"remember me" not in model.requests[-1].raw
        assert "2 earlier turns" in kernel.run(f"%agent_sessions resume {own[:6]}").text
        assert kernel.run(f"%agent_sessions delete {own}").ok
        assert own not in kernel.run("%agent_sessions").text


def test_a_torn_last_line_loses_only_itself_and_is_reported_once(saved, home, model):
    with log_of(home, saved).open("ab") as log:
        log.write(b'{"id": 99, "parent": 8, "kind": "pro')
    for expected in (True, False):
        with Client() as client:
            seen = []
            model.add("Next.")
            client.create_session(resume=saved).submit_message("three", on_event=seen.append)
        assert any("cut off" in e.text for e in seen if e.type == "notice") == expected
        assert b"Second answer." in model.requests[-1].raw


@settings(
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
@pytest.mark.slow
def test_a_log_with_any_lines_damaged_still_gives_a_valid_request(saved, home, model, data):
    lines = log_of(home, saved).read_bytes().split(b"\n")
    for number in data.draw(st.sets(st.integers(0, len(lines) - 1), max_size=3)):
        lines[number] = data.draw(st.sampled_from([b"", b"[]", b"\xff\x00", lines[number][:40]]))
    copy = log_of(home, "abcdef")
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(b"\n".join(lines))
    model.add("Valid.")
    with Client() as client:
        assert client.create_session(resume="abcdef").submit_message("go").text == "Valid."


def test_a_newer_log_is_refused_and_left_alone(saved, home):
    path = log_of(home, saved)
    path.write_text(newer := path.read_text().replace('"version":1', '"version":2'))
    with Client() as client, pytest.raises(ConfigError, match="newer"):
        client.create_session(resume=saved)
    assert path.read_text() == newer


def test_a_version_1_log_still_opens(home):
    shutil.copytree(REPOSITORY / "tests/store/session-v1", log_of(home, "abcdef").parent)
    with Client() as client:
        conversation = state_of(client.create_session(resume="abcdef")).conversation
    blocks = [block for message in conversation.messages for block in message.blocks]
    assert [type(block).__name__ for block in blocks[:5]] == [
        "Text",
        "Reasoning",
        "ToolCall",
        "CallResult",
        "Text",
    ]
    assert blocks[1].native.data["signature"] and isinstance(blocks[3].images[0], Image)
    assert "undone" not in str(blocks)
    assert conversation.usage.total_tokens == 330


def test_a_home_that_cannot_be_written_costs_only_the_log(open_session, model, home):
    (home / "seshat").mkdir(exist_ok=True)
    (home / "seshat" / "sessions").write_text("in the way")
    seen = []
    model.add("Hello.")
    assert open_session().submit_message("hi", on_event=seen.append).text == "Hello."
    assert any("no longer being saved" in e.text for e in seen if e.type == "notice")


def test_nothing_is_written_when_saving_is_off(open_session, model, home):
    model.add("Hello.")
    open_session(save_sessions=False).submit_message("hi")
    assert list(home.rglob("*.jsonl")) == []


@pytest.mark.parametrize("provider", ["compat", "anthropic"])
@pytest.mark.slow
def test_a_long_turn_compacts_before_it_overflows(open_session, model, provider):
    steps = iter(range(40))

    def answer(request):
        assert len(request.raw) / 4 < 12_000
        if b"Summarise this" in request.raw:
            assert b"xxxx" in request.raw
            return "THE SUMMARY"
        step = next(steps, None)
        return (
            "Done."
            if step is None
            else reply(python(f"print({step}, 'x' * 3000)"), reasoning="Hm.")
        )

    model.add(*[answer] * 99)
    place = {"model": f"{provider}:m", "base_url": model.base_url, "context_window": 12_000}
    with open_session(permission_mode="bypass", **place) as session:
        assert session.submit_message("the exact prompt").text == "Done."
    last = model.requests[-1].raw
    assert b"THE SUMMARY" in last and b"the exact prompt" in last and b"print(39" in last
    with Client() as client:
        resumed = state_of(client.create_session(resume=session.id)).conversation.messages
    assert [m.blocks for m in resumed[:-1]] == [
        m.blocks for m in state_of(session).conversation.messages
    ]


def test_an_overflow_that_was_not_foreseen_compacts_and_goes_on(open_session, model):
    session = open_session()
    model.add(*["word " * 2_000] * 3, error(400, "prompt is too long"), "THE SUMMARY", "Done.")
    assert [session.submit_message(f"turn {n}").text for n in range(4)][-1] == "Done."
    assert "THE SUMMARY" in json.dumps(model.requests[-1].body)
