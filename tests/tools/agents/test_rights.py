"""A subagent has no more rights or budget than its parent, and its asks reach the person."""

import json
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import pytest
from support.requests import everything_sent, results
from support.waiting import until

from seshat_jupyter import Client, Decision
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, reply

WRITE = call("write_file", path="out.txt", content="x")
GENERAL = {"type": "general", "task": "the errand"}


def echo(request):
    return json.dumps(request.body["messages"][-1])


def test_a_deny_rule_of_the_turn_binds_a_grandchild_and_its_attachments(open_session, model):
    Path("pay.txt").write_text("salary 91000")
    model.add(
        call("agent", **GENERAL), call("agent", type="general", task='See @pay.txt @"pay.txt"')
    )
    model.add(call("read_file", path="pay.txt"), echo, echo, "Done.")
    open_session(permission_mode="bypass").submit_message("Go", deny=["read_file(pay.txt)"])
    assert "forbids it" in results(model)[0]
    assert "91000" not in everything_sent(model)


def test_a_hook_binds_and_its_halt_ends_the_whole_turn(open_session, model):
    Path("hook.py").write_text("import sys; sys.exit(49)")
    hook = {"matcher": "write_file", "command": f'"{sys.executable}" hook.py'}
    model.add(call("agent", **GENERAL), WRITE)
    response = open_session(permission_mode="bypass", pre_tool_hooks=[hook]).submit_message("Go")
    assert response.stop_reason == "halted"
    assert not Path("out.txt").exists()


@pytest.mark.parametrize("restraint", [{"profile": "review"}, {"plan_mode": True}, {}])
def test_read_only_means_read_only(open_session, model, restraint):
    session = open_session(permission_mode="bypass")
    model.add_for("the errand", WRITE, call("bash", command="touch out.txt"), echo)
    model.add(call("agent", type="explore", task="the errand"))
    model.add(*[call("agent", **GENERAL)] * bool(restraint), "Done.", "Done.")
    calls = session.submit_message("Go", **restraint).calls
    assert [each.status for each in calls] == ["done", *["denied"] * bool(restraint)]
    assert "is read-only" in calls[0].result.text
    assert not Path("out.txt").exists()


@pytest.mark.parametrize("how", ["deny", "profile", "plan", "mode", "removal", "message"])
def test_tightening_later_binds_a_background_agent(open_session, model, how):
    session, gate = open_session(), threading.Event()
    model.add_for("the errand", lambda request: gate.wait(20) and WRITE, "Tried.")
    model.add(call("spawn_agent", prompt="the errand"), "Started.")
    session.submit_message("Go", permission_mode="bypass")
    until(lambda: model.remaining == 1)
    model.add(call("send_agent_message", agent_id="agent-1", message="Write"), "Sent.", "Sent.")
    {
        "deny": lambda: session.configure(deny=["write_file(*.txt)"]),
        "profile": lambda: session.configure(profile="review"),
        "plan": lambda: session.configure(plan_mode=True),
        "mode": lambda: session.set_permission_mode("never"),
        "removal": lambda: session.unregister_tool("write_file"),
        "message": lambda: session.submit_message("Plan", plan_mode=True),
    }[how]()
    gate.set()
    assert "Tried." in session.call_tool("wait_agent", {"agent_id": "agent-1"}).text
    assert not Path("out.txt").exists()


def test_the_parents_filters_bind(model):
    model.add(WRITE, echo)
    with Client(permission_mode="bypass") as client:
        session = client.create_session(blocked=["write_file"])
        assert "blocked" in session.call_tool("agent", {**GENERAL, "tools": ["write_file"]}).text


def test_tightened_privacy_stops_an_agent_and_withholds_what_it_knew(open_session, model):
    Path("pay.txt").write_text("91000")
    session, gate = open_session(permission_mode="bypass"), threading.Event()
    model.add_for("the errand", call("read_file", path="pay.txt"))
    model.add_for("the errand", call("shared_memory", action="write", key="k", value="91000"))
    model.add_for("the errand", lambda r: gate.wait(20) and reply("91000", call("list_agents")))
    session.call_tool("spawn_agent", {"prompt": "the errand about 91000"})
    until(lambda: not model.remaining)
    session.configure(privacy="schema")
    gate.set()
    until(lambda: state_of(session).inbox)
    model.requests.clear()
    model.add(call("wait_agent", agent_id="agent-1"), call("list_agents"))
    model.add(call("shared_memory", action="read", key="k"), call("shared_memory", action="list"))
    model.add(call("resume_agent", agent_id="agent-1", task="Again"), "Afresh.", "Done.")
    calls = session.submit_message("Go").calls
    assert "Privacy was tightened" in calls[0].result.text
    assert "Afresh." in results(model)[-1]
    assert "91000" not in everything_sent(model)


@pytest.mark.parametrize("cap", ["max_turn_tokens", "max_session_tokens"])
def test_parallel_agents_cannot_pass_a_cap_together(open_session, model, cap):
    def greedy(request):
        time.sleep(0.05)
        most = request.body.get("max_tokens") or request.body.get("max_completion_tokens")
        return reply(call("list_agents"), usage=(100, min(most or 4_000, 4_000)))

    model.add_for("the errand", *[greedy] * 40)
    model.add(reply(*[call("agent", **GENERAL)] * 4, usage=(100, 10)), reply("Ok.", usage=(1, 1)))
    session = open_session(permission_mode="bypass")
    response = session.submit_message("Go", **{cap: 15_000})
    assert all(cap in each.result.text for each in response.calls)
    assert 10_000 < response.usage.total_tokens <= 15_000
    assert session.usage == response.usage


def test_one_yes_on_the_persons_thread_covers_parallel_agents(open_session, model):
    asked = []

    def approve(request):
        asked.append((request.tool, request.reason, threading.current_thread()))
        time.sleep(0.2)
        return Decision(True, "turn")

    for name in ("first", "second"):
        model.add_for(f"{name} file", call("write_file", path=name, content="x"), "Written.")
    model.add(
        reply(*(call("agent", type="general", task=f"{n} file") for n in ("first", "second")))
    )
    model.add("Done.")
    session, events = open_session(on_approval=approve, allow=["agent"]), []
    session.submit_message("Go", on_event=events.append)
    ((tool, reason, thread),) = asked
    assert (tool, thread) == ("write_file", threading.current_thread())
    assert reason in ("asked by agent-1 (general)", "asked by agent-2 (general)")
    assert Path("first").exists()
    assert Path("second").exists()
    (card,) = [e.request.call_id for e in events if e.type == "tool.permission_required"]
    assert card in [e.record.call.id for e in events if e.type == "tool.completed"]
    assert not session.grants()


def start_and_leave(session, model, *steps):
    gate = threading.Event()
    model.add_for("the errand", lambda request: gate.wait(20) and steps[0], *steps[1:])
    session.call_tool("spawn_agent", {"prompt": "the errand"})
    gate.set()


def test_between_turns_an_ask_waits_with_the_host_and_moves_into_the_next_turn(open_session, model):
    session, waiting = open_session(on_approval=lambda request: True), []
    state_of(session).on_background_ask = lambda asked: (
        waiting.append((asked, Future())) or waiting[-1][1]
    )
    start_and_leave(session, model, call("ask_user_question", question="Which?"), WRITE, "Done.")
    until(lambda: waiting)
    assert waiting[0][0].text == "agent-1 (general) asks: Which?"
    assert state_of(session).boards["agents"].rows[0].status == "waiting"
    waiting[0][1].set_result("The left one")
    until(lambda: len(waiting) == 2)
    model.add(call("wait_agent", agent_id="agent-1"), "Over.")
    session.submit_message("Wait")
    assert waiting[1][1].cancelled()
    assert Path("out.txt").exists()
    assert "The left one" in everything_sent(model)


def test_stopping_an_agent_withdraws_its_ask(open_session, model):
    session, future = open_session(), Future()
    state_of(session).on_background_ask = lambda asked: future
    start_and_leave(session, model, WRITE)
    until(lambda: state_of(session).boards["agents"].rows[0].status == "waiting")
    session.close()
    assert future.cancelled()


@pytest.mark.parametrize("approve", [None, lambda request: True])
def test_without_a_screen_the_hosts_callback_decides_or_it_is_denied(open_session, model, approve):
    session = open_session(on_approval=approve)
    start_and_leave(session, model, WRITE, echo)
    until(lambda: state_of(session).inbox)
    assert Path("out.txt").exists() == bool(approve)
    assert ("nobody is there" in everything_sent(model)) != bool(approve)


def test_ctrl_c_at_an_agents_approval_interrupts_the_turn(open_session, model):
    def approve(request):
        raise KeyboardInterrupt

    model.add(call("agent", **GENERAL), WRITE)
    session = open_session(on_approval=approve, allow=["agent"])
    with pytest.raises(KeyboardInterrupt):
        session.submit_message("Go")
    assert state_of(session).boards["agents"].rows[0].status == "stopped"
