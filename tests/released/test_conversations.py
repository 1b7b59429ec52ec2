import json
from dataclasses import asdict
from pathlib import Path

import pytest
from released.transcript import transcript

from seshat_jupyter import Client
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.planning.agenda import Agenda
from seshat_jupyter.store.codec import encode_message
from seshat_jupyter.store.log import list_sessions
from seshat_jupyter.testing import call

READ = json.loads((Path(__file__).with_name("0.1.0") / "conversations.json").read_bytes())
PROVIDERS = {"calls": "anthropic", "compacted": "openai"}


@pytest.fixture
def resume(model):
    with Client(permission_mode="bypass") as client:

        def resumed(name):
            session = client.create_session(resume=READ[name]["id"])
            provider = PROVIDERS.get(name, "compat")
            session.configure(
                model=f"{provider}:scripted", base_url=model.base_url, api_key=model.api_key
            )
            return session

        yield resumed


def test_they_are_listed():
    assert {(s.id, s.title, s.notebook, s.workspace) for s in list_sessions()} == {
        (READ[name]["id"], title, notebook, "/home/ada/project")
        for name, title, notebook in [
            ("calls", "Draw it, Zoë. 売上 📈", None),
            ("compacted", "List the orders.", None),
            ("planned", "Tidy up.", None),
            ("delegated", "Delegate.", None),
            ("notebook", "Drop the first row, and sum it.", "/home/ada/project/work.ipynb"),
        ]
    }


@pytest.mark.parametrize("name", READ)
def test_every_line_is_read_whole(name, store, resume, tmp_path):
    log = store / "sessions" / READ[name]["id"] / "log.jsonl"
    _, *lines = map(json.loads, log.read_bytes().splitlines())
    entries = state_of(resume(name)).conversation.entries
    for line in lines:
        entry = entries[line["id"]]
        assert (entry.parent, entry.kind, entry.data) == (
            line["parent"],
            line["kind"],
            line["data"],
        )
        message = entry.message and encode_message(entry.message, tmp_path, lambda kept: kept)
        assert message == line.get("message")


@pytest.mark.parametrize("name", READ)
def test_it_means_what_it_meant_and_goes_on(name, store, resume, model):
    log, meant = store / "sessions" / READ[name]["id"] / "log.jsonl", READ[name]["messages"]
    original = log.read_bytes()
    with resume(name) as session:
        conversation = state_of(session).conversation
        *messages, note = transcript(conversation.messages)
        assert messages == meant and "variables are gone" in str(note)
        assert session.usage.total_tokens == READ[name]["tokens"]
        assert conversation.holds_values() == (name != "delegated")
        # The scripted model refuses a history that the real APIs would.
        model.add(call("run_python", code="6 * 7"), "Going on.")
        assert session.submit_message("And now?").text == "Going on."
        continued = transcript(conversation.messages)
    assert log.read_bytes().startswith(original)
    assert transcript(state_of(resume(name)).conversation.messages)[:-1] == continued


def test_a_long_result_can_still_be_read(store, resume, model):
    [path] = store.glob("sessions/*/results/*")
    session = resume("compacted")
    model.add(call("read_file", path=str(path), offset=1500), "Read.")
    [record] = session.submit_message("The last order?", permission_mode="never").calls
    assert record.status == "done" and "order 1499: 10493 cents" in record.result.text


def test_the_plan_the_tasks_and_the_goal_go_on(resume):
    session = resume("planned")
    agenda = Agenda(state_of(session).conversation)
    assert not agenda.unreadable and agenda.draft is None
    assert agenda.plan.text.strip() == "# Tidy\n\n1. Load\n2. Clean\n3. Report"
    assert [(i.subject, i.step, i.status, i.note, i.undone) for i in agenda.items.values()] == [
        ("Load", 1, "completed", "Ran a = 1", False),
        ("Clean", 2, "completed", "Ran b = 2", True),
        ("Report", 3, "pending", "", False),
        ("Ask Zoë", None, "pending", "", False),
        ("Send it", None, "pending", "", False),
    ]
    asking, sending = agenda.items["4"], agenda.items["5"]
    assert (asking.description, asking.metadata, asking.by_host) == ("On refunds", {"n": 1}, True)
    assert (sending.owner, sending.blocked_by) == ("ada", ["4"])
    goal = {"objective": "Explain the dip", "token_budget": 50_000, "status": "paused", "used": 0}
    assert goal.items() <= asdict(agenda.goal).items()

    assert not session.call_tool("task_create", {"subject": "New", "description": "x"}).is_error
    session.close()
    assert list(Agenda(state_of(resume("planned")).conversation).items) == list("123457")
