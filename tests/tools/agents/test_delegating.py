import json
import subprocess
import threading
from pathlib import Path

import pytest
from support.requests import results, tool_names
from support.waiting import until

from seshat_jupyter import Client
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.log import find_session
from seshat_jupyter.system.event_loop import run_to_end
from seshat_jupyter.testing import call, error, reply
from seshat_jupyter.tools.agents.managers import manager_of, start_background
from seshat_jupyter.tools.channels.posts import threads


@pytest.fixture
def session(open_session):
    return open_session(permission_mode="bypass")


def held(gate, answer="Done."):
    return lambda request: gate.wait(20) and answer


def statuses(session):
    return [row.status for row in state_of(session).boards["agents"].rows]


def test_a_report_comes_back_and_the_tree_is_live(session, model, home):
    Path("notes.txt").write_text("forty-two")
    model.add(call("agent", type="explore", task="Read the notes"))
    model.add(call("read_file", path="notes.txt"), "They say forty-two.", "So it is.")
    events = []
    response = session.submit_message("Delegate", on_event=events.append)
    assert response.calls[0].result.text == "agent-1 completed.\nThey say forty-two."
    rows = [e.board.rows[0] for e in events if e.type == "board.changed"]
    assert any(row.detail.startswith("read_file") and row.actions for row in rows)
    assert (rows[-1].text, rows[-1].status) == ("agent-1 (explore): Read the notes", "done")
    assert events[-1].type == "turn.completed"
    assert "read_file" in tool_names(model.requests[1])
    assert "Delegate" not in model.requests[1].raw.decode()
    with pytest.raises(ValueError, match="session"):
        find_session(manager_of(state_of(session)).agents["agent-1"].session.id)


def test_calls_in_one_reply_run_at_once(session, model):
    both = threading.Barrier(2, timeout=20)
    for name in ("north", "south"):
        model.add_for(name, lambda request, name=name: (both.wait(), f"Saw {name}.")[1])
    model.add(reply(*(call("agent", type="general", task=n) for n in ("north", "south"))), "Ok.")
    session.submit_message("Go")
    assert [text.splitlines()[1] for text in results(model)] == ["Saw north.", "Saw south."]


def test_a_background_agent_outlasts_the_turn_reads_mail_and_reports(session, model):
    gate = threading.Event()
    model.add_for("count sheep", held(gate, "Ten."), "Ten, and two goats.")
    model.add(call("spawn_agent", prompt="count sheep", nickname="shepherd"), "Started.", "Fine.")
    session.submit_message("Go")
    until(lambda: len(model.requests) == 3)
    waited = session.call_tool("wait_agent", {"agent_id": "shepherd", "timeout_seconds": 0})
    assert "agent-1 is running" in waited.text
    session.call_tool("send_agent_message", {"agent_id": "agent-1", "message": "Goats too"})
    gate.set()
    until(lambda: threads(state_of(session)))
    assert "Goats too" in model.requests[-1].raw.decode()
    assert "two goats" in str(threads(state_of(session)))
    assert "two goats" in session.call_tool("job_output", {"job_id": "agent-1"}).text
    session.submit_message("And?")
    assert "<news>\\nagent-1 completed.\\nTen, and two goats." in model.requests[-1].raw.decode()


def test_a_host_can_start_one_without_a_call(session, model):
    model.add("Hello.")
    agent = run_to_end(start_background(state_of(session), "Greet"))
    assert session.call_tool("wait_agent", {"agent_id": agent.id}).text.endswith("Hello.")


def test_resume_keeps_history_and_a_closed_agent_needs_its_session_id(session, model):
    model.add("Blue.", "Still blue.", "Blue again.")
    session.call_tool("agent", {"type": "general", "task": "Pick a colour"})
    assert (
        "Still blue" in session.call_tool("resume_agent", {"agent_id": "agent-1", "task": "?"}).text
    )
    session.call_tool("close_agent", {"agent_id": "agent-1"})
    refused = session.call_tool("resume_agent", {"agent_id": "agent-1", "task": "?"})
    assert "is closed" in refused.text
    id = refused.text.rstrip(".").split()[-1]
    assert id in session.call_tool("list_agents").text
    assert "Blue again" in session.call_tool("resume_agent", {"session_id": id, "task": "?"}).text
    assert all(said in model.requests[-1].raw.decode() for said in ("a colour", "Still blue"))


def test_a_fork_has_the_conversation_so_far(session, model):
    model.add(call("list_variables"), call("agent", type="general", task="Go on", fork=True))
    model.add("Went on.", "Ok.")
    assert "Went on" in session.submit_message("The word is quince").calls[1].result.text
    sent = model.requests[2].body["messages"]
    assert "quince" in json.dumps(sent)
    assert [m["role"] for m in sent].count("tool") == 1
    assert "You are a subagent" in json.dumps(sent[-1])


def test_limits_on_number_depth_and_steps(open_session, model):
    session = open_session(permission_mode="bypass", max_agents=2, max_agent_depth=2)
    model.add(
        call("agent", type="general", task="two"), call("agent", type="general", task="three")
    )
    model.add(lambda request: json.dumps(request.body["messages"][-1]), call("list_agents"))
    result = session.call_tool("agent", {"type": "general", "task": "one", "max_turns": 2})
    assert result.is_error
    assert "limit of 2 steps" in result.text
    assert "max_agent_depth" in model.requests[-1].raw.decode()
    assert [row.depth for row in state_of(session).boards["agents"].rows] == [0, 1]
    gate = threading.Event()
    model.add(held(gate), held(gate))
    said = [session.call_tool("spawn_agent", {"prompt": "wait"}).text for _ in range(3)]
    gate.set()
    assert ["max_agents" in text for text in said] == [False, False, True]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("agent", {"type": "general", "task": " "}, "A task has 1 to"),
        ("agent", {"type": "general", "task": "x", "max_turns": 51}, "from 1 to 50"),
        ("agent", {"type": "general", "task": "x", "tools": ["read_fil"]}, "read_file"),
        ("agent", {"type": "general", "task": "x", "isolation": "worktree"}, "repository"),
        ("wait_agent", {"agent_id": "agent-7"}, "You have started none"),
        ("wait_agent", {"agent_id": "a", "timeout_seconds": 4000}, "3,600"),
        ("resume_agent", {"task": "x"}, "Give agent_id"),
        ("shared_memory", {"action": "write", "key": "k", "value": "x" * 10_001}, "10,000"),
        ("coordinate", {"tasks": [{"id": "a", "prompt": "x", "depends_on": ["a"]}]}, "a → a"),
        ("coordinate", {"tasks": [{"id": "a", "prompt": "x", "depends_on": ["b"]}]}, "'b'"),
        ("coordinate", {"tasks": [{"id": "a", "prompt": "x"}] * 2}, "id of its own"),
        ("coordinate", {"tasks": [{"id": "a", "prompt": "x", "variables": ["df"]}]}, "'df'"),
    ],
)
def test_bad_input_names_its_cause_and_costs_nothing(session, model, tool, arguments, cause):
    result = session.call_tool(tool, arguments)
    assert result.is_error
    assert cause in result.text
    assert not model.requests


def test_coordinate_passes_reports_on_and_skips_what_depends_on_a_failure(session, model):
    model.add_for("do-sum", lambda r: "Summed." if "Loaded 7" in r.raw.decode() else "Blind.")
    model.add_for("do-load", "Loaded 7 rows.")
    model.add_for("do-break", error(400, "No."))
    needs = {"sum": ["load"], "load": [], "break": [], "after": ["break"], "last": ["after"]}
    tasks = [{"id": id, "prompt": f"do-{id}", "depends_on": on} for id, on in needs.items()]
    tasks[2]["priority"] = 9
    text = session.call_tool("coordinate", {"tasks": tasks, "max_parallel": 1}).text
    assert text.startswith("Tasks: 2 completed, 1 failed, 2 skipped.")
    assert "Summed." in text
    assert "## last\nSkipped: it needs after" in text
    assert "do-break" in model.requests[0].raw.decode()


def test_an_interrupt_stops_only_the_agents_that_the_turn_started(session, model):
    gate = threading.Event()
    model.add_for("a slow job", held(gate), held(gate), held(gate))
    session.call_tool("spawn_agent", {"prompt": "a slow job"})
    model.add(call("spawn_agent", prompt="a slow job"))
    model.add(call("agent", type="general", task="a slow job"))
    threading.Thread(
        target=lambda: (until(lambda: not model.remaining), session.interrupt())
    ).start()
    assert session.submit_message("Go").stop_reason == "interrupted"
    assert statuses(session) == ["running", "stopped", "stopped"]
    (stop,) = state_of(session).boards["agents"].rows[0].actions
    session.call_tool(stop.tool, stop.arguments)
    assert statuses(session) == ["stopped"] * 3
    gate.set()


def test_undo_takes_back_a_foreground_agents_files_and_says_what_it_cannot(session, model):
    model.add(call("write_file", path="a.txt", content="parent"))
    model.add(call("agent", type="general", task="write"))
    model.add(*(call("write_file", path="a.txt", content=text) for text in "12"), "Written.")
    model.add_for("idle about", "Idled.")
    model.add(call("spawn_agent", prompt="idle about"), "Done.")
    session.submit_message("Go")
    assert Path("a.txt").read_text() == "2"
    undone = session.undo()
    assert not Path("a.txt").exists()
    assert undone.not_restored == ("whatever agent-2 did in the background",)


def test_a_worktree_is_kept_only_if_it_holds_work(model):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    model.add("Nothing.", call("write_file", path="new.txt", content="x"), "Written.")
    arguments = {"type": "general", "task": "Work", "isolation": "worktree"}
    with Client(permission_mode="bypass") as client:
        session = client.create_session()
        assert "worktree was removed" in session.call_tool("agent", arguments).text
        said = session.call_tool("agent", arguments).text
    (written,) = Path.cwd().rglob("new.txt")
    assert written.parent.parent.name == ".worktrees"
    assert str(written.parent) in said


def test_shared_memory_is_shared_and_a_scratchpad_is_not(session, model):
    session.call_tool("update_scratchpad", {"content": "my own thought"})
    session.call_tool(
        "shared_memory", {"action": "write", "key": "old", "value": "x", "ttl_minutes": 1e-9}
    )
    model.add(call("shared_memory", action="write", key="rows", value="712", type="insight"))
    model.add(call("send_agent_message", agent_id="parent", message="Halfway"), "Noted.", "Hi.")
    session.call_tool("ask_agent", {"target_role": "explore", "query": "Count"})
    listed = session.call_tool("shared_memory", {"action": "list"}).text
    assert listed == "rows (insight, from agent-1 (explore)): 712"
    session.call_tool("shared_memory", {"action": "delete", "key": "rows"})
    assert session.call_tool("shared_memory", {"action": "read", "key": "rows"}).is_error
    session.submit_message("Hello")
    assert ["my own thought" in r.raw.decode() for r in model.requests] == [False] * 3 + [True]
    assert "Message from agent-1 (explore): Halfway" in model.requests[-1].raw.decode()
