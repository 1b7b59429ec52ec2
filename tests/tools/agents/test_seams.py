"""Subagents beside goals, plans, grants, privacy and a conversation that is replaced."""

import subprocess
import threading
from pathlib import Path

import pytest
from support.requests import everything_sent, results
from support.waiting import until

from seshat_jupyter import Client, Decision, ToolContext, tool
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.subagents.manager import MAX_IDLE_KERNELS
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools.channels.posts import threads

WRITE = call("write_file", path="out.txt", content="x")
ERRAND = call("agent", type="general", task="the errand")
SPAWN = call("spawn_agent", prompt="the errand")


@pytest.fixture
def session(open_session):
    return open_session(permission_mode="bypass", on_approval=lambda request: True)


def report(session):
    return session.call_tool("wait_agent", {"agent_id": "agent-1"}).text


@pytest.mark.parametrize("start", [ERRAND, SPAWN])
def test_a_goals_budget_binds_its_subagents(session, model, start):
    model.add_for("the errand", *[reply(call("list_agents"), usage=(9_000, 0))] * 10)
    model.add(reply(start, usage=(100, 0)), call("update_goal", status="paused"), "Done.")
    session.call_tool("create_goal", {"objective": "Finish", "token_budget": 30_000})
    session.submit_message("Go")
    assert "goal's budget" in report(session)
    assert 15_000 < session.usage.total_tokens < 40_000


def test_an_agent_that_is_waited_for_has_only_the_time_that_the_turn_has_left(session, model):
    def age(request):
        state_of(session).running._started -= 1_000
        return ERRAND

    model.add(age)
    model.add_for("the errand", WRITE, "Written.")
    assert session.submit_message("Go", max_seconds=900).stop_reason == "max_time"
    assert "max_seconds" in report(session)
    assert not Path("out.txt").exists()


@pytest.mark.parametrize("how", ["removed", "blocked"])
def test_monitor_is_no_way_to_a_shell_that_the_parent_lacks(model, how):
    with Client(permission_mode="bypass", deny=["run_python"]) as client:
        session = client.create_session(blocked=["bash"] * (how == "blocked"))
        if how == "removed":
            session.unregister_tool("bash")
        model.add(ERRAND, call("monitor", command="true"), lambda _: results(model)[0], "Done.")
        assert "monitor runs bash" in session.submit_message("Go").calls[0].result.text


def test_a_removed_tool_that_a_rule_names_is_no_news_to_a_subagent(open_session, model):
    session = open_session(permission_mode="bypass", deny=["web_fetch"])
    session.unregister_tool("web_fetch")
    model.add(ERRAND, "Fine.", "Done.")
    assert session.submit_message("Go").calls[0].result.text == "agent-1 completed.\nFine."


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"permission_mode": "bypass"}, {}),
        ({"permission_mode": "accept_edits"}, {"permission_mode": "auto"}),
        ({"allow": ["write_file"]}, {}),
        ({"allow": ["write_file"]}, {"allow": ["write_file"], "profile": "agents"}),
    ],
)
def test_a_message_does_not_borrow_the_rights_of_an_earlier_turn(
    open_session, model, first, second
):
    profiles = {"agents": {"remove": ["write_file"]}}
    session, gate = open_session(allow=["spawn_agent"], profiles=profiles), threading.Event()
    model.add_for("the errand", lambda request: gate.wait(20) and WRITE, "Tried.", "Tried.")
    model.add(SPAWN, "Started.")
    session.submit_message("Go", **first)
    until(lambda: model.remaining == 2)
    model.add(call("send_agent_message", agent_id="agent-1", message="Write"), "Sent.", "Unsure.")
    session.submit_message("Tell it", **second)
    gate.set()
    assert "Tried." in report(session)
    assert not Path("out.txt").exists()


def test_a_yes_for_this_turn_does_not_cover_the_agent_of_another(open_session, model):
    asked, gate = [], threading.Event()

    def approve(request):
        asked.append(request.arguments["path"])
        return Decision(len(asked) == 1, "turn")

    session = open_session(on_approval=approve)
    model.add_for("the errand", lambda request: gate.wait(20) and WRITE, "Tried.")
    session.call_tool("spawn_agent", {"prompt": "the errand"})
    model.add(call("write_file", path="own.txt", content="x"))
    model.add(lambda request: gate.set() or call("wait_agent", agent_id="agent-1"), "Done.")
    session.submit_message("Go")
    assert asked == ["own.txt", "out.txt"]
    assert not Path("out.txt").exists()


def test_a_worktree_does_not_lift_a_rule_from_the_main_folder(session, model):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    Path("hr").mkdir()
    (pay := Path("hr/pay.txt").resolve()).write_text("91000")
    model.add(call("agent", type="general", task="Read", isolation="worktree"))
    model.add(call("read_file", path=str(pay)), call("grep", pattern="9", path=str(Path.cwd())))
    model.add("Tried.", "Done.")
    session.submit_message("Go", deny=["*(path:hr/**)"])
    assert "forbids it" in everything_sent(model)
    assert "91000" not in everything_sent(model)


def test_a_role_and_nickname_from_before_schema_privacy_are_not_sent_again(session, model):
    model.add(call("spawn_agent", prompt="the errand", role="Audit ZQX", nickname="ZQX"), "Ok.")
    model.add_for("the errand", "Audited.")
    session.submit_message("Go")
    report(session)
    session.configure(privacy="schema")
    model.requests.clear()
    model.add(call("resume_agent", agent_id="agent-1", task="Again"), "Afresh.")
    model.add(call("list_agents"), "Done.")
    session.submit_message("Go on")
    assert "Afresh." in results(model)[0]
    assert "ZQX" not in everything_sent(model)


def test_the_person_gets_a_report_that_the_model_may_not_read(session, model):
    gate = threading.Event()
    model.add_for("the errand", lambda request: gate.wait(20) and "It is Zanzibar.")
    session.call_tool("spawn_agent", {"prompt": "the errand"})
    until(lambda: not model.remaining)
    model.add("Hello.")
    session.submit_message("Hi", privacy="schema")
    gate.set()
    until(lambda: threads(state_of(session)))
    assert "It is Zanzibar." in threads(state_of(session))[0].messages[0].text
    model.add(call("read_channel_thread", thread_root_message_id=1), "Done.")
    session.submit_message("Read it", privacy="schema")
    assert "Zanzibar" not in everything_sent(model)


def test_a_new_conversation_starts_without_the_notes_and_reports_of_the_last(session, model):
    gate = threading.Event()
    model.add_for("the errand", lambda request: gate.wait(20) and "OLD report")
    model.add(call("update_scratchpad", content="OLD note"), SPAWN, "Started.", "Hi.", "Hi.")
    session.submit_message("Go")
    earlier = session.id
    session.reset()
    gate.set()
    until(lambda: threads(state_of(session)))
    session.submit_message("Hello")
    assert b"OLD" not in model.requests[-1].raw
    session.resume(earlier)
    session.submit_message("Hello")
    assert b"<scratchpad>\\nOLD note" in model.requests[-1].raw


def test_undoing_a_step_takes_back_its_agents_files_and_says_what_it_cannot(session, model):
    def step(number, *calls):
        return reply(call("update_plan_progress", step=number, status="started"), *calls)

    model.add_for("first errand", call("write_file", path="a.txt", content="1"), "Written.")
    model.add_for("second errand", call("write_file", path="a.txt", content="2"), "Written.")
    model.add_for("the errand", "Idled.")
    model.add(call("exit_plan_mode", plan="1. One\n2. Two"))
    model.add(step(1, call("agent", type="general", task="first errand")))
    model.add(step(2, call("agent", type="general", task="second errand"), SPAWN), "Done.")
    session.submit_message("Go", plan_mode=True)
    assert "Not restored: whatever agent-3 did" in session.call_tool("undo_plan").text
    assert Path("a.txt").read_text() == "1"
    session.call_tool("undo_plan")
    assert not Path("a.txt").exists()
    session.call_tool("redo_plan")
    assert Path("a.txt").read_text() == "1"


def test_only_the_latest_agents_keep_what_they_opened(session, model):
    opened = []

    class Browser:
        def __init__(self):
            opened.append(self)

        async def aclose(self):
            opened.remove(self)

    @tool(read_only=True)
    async def look(context: ToolContext) -> None:
        """Open something that outlives the call."""
        context.resource(Browser)

    session.register_tool(look)
    for _ in range(MAX_IDLE_KERNELS + 2):
        model.add(reply(call("look"), call("update_scratchpad", content="Kept")), "Seen.")
        session.call_tool("agent", {"type": "general", "task": "Look"})
    until(lambda: len(opened) == MAX_IDLE_KERNELS, seconds=5)
    model.add(call("update_scratchpad", content=""), "Again.")
    session.call_tool("resume_agent", {"agent_id": "agent-1", "task": "Again"})
    assert results(model)[-1] == "The scratchpad has 4 characters."
