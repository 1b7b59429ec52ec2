import time

import pytest
from support.requests import last_prompt, results

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.channels import MAX_WAKES
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools.agents.managers import manager_of
from seshat_jupyter.tools.channels import actions, posts
from seshat_jupyter.tools.channels.waker import Waker, post_as_person

ON = {"channel_turns": True, "permission_mode": "bypass"}


def agents_started(session):
    """Waits until nothing is left that could start one."""
    waker, manager = state_of(session).resources.get(Waker), manager_of(state_of(session))
    deadline = time.monotonic() + 30
    while waker._tasks or manager.running or manager._chores:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return len(manager.agents)


def test_nothing_starts_a_turn_unless_it_is_switched_on(open_session, model, said):
    session, bystander = open_session(), open_session(**ON)
    post_as_person(state_of(session), "Anyone?")
    session.call_tool("create_channel_stimulus", {"content": "Idea"})
    assert said(bystander, 2) == [["Anyone?"], ["Idea"]]
    assert agents_started(session) == agents_started(bystander) == 0
    assert not model.requests


def test_an_agent_answers_in_the_thread_that_started_it(open_session, model, said):
    model.add(call("emit_output", content="Looking."), "Refunds.", "Most of them.")
    session = open_session(**ON)
    post_as_person(state_of(session), "Why the dip?")
    assert said(session, 3) == [["Why the dip?", "Looking.", "Refunds."]]
    assert "Why the dip?" in last_prompt(model)
    post_as_person(state_of(session), "How many?", 1)
    assert said(session, 5)[0][3:] == ["How many?", "Most of them."]
    authors = [message.author for message in posts.threads(state_of(session))[0].messages]
    assert authors == ["user", "agent-1", "agent-1", "user", "agent-2"]
    assert agents_started(session) == 2


def test_a_finished_background_agent_reports_in_a_new_thread(open_session, model, said):
    model.add(call("emit_output", content="A dozen rows."), "That is all.")
    (session := open_session(**ON)).call_tool("spawn_agent", {"prompt": "Count the rows"})
    [[report]] = said(session, 1)
    assert all(part in report for part in ("Count the rows", "A dozen rows.", "That is all."))
    assert agents_started(session) == 1


def test_agents_cannot_wake_each_other_for_ever(open_session, model, said):
    def echo(request):
        if request.body["messages"][-1]["role"] == "tool":
            return "Passed on."
        return call("create_channel_stimulus", content=f"Ping {len(model.requests)}")

    model.add(*[echo] * 100)
    session = open_session(**ON, max_agents=20)
    for rounds in (1, 2):
        post_as_person(state_of(session), "Go")
        said(session, rounds * (2 + 2 * (MAX_WAKES + 1)))
        assert agents_started(session) == rounds * (MAX_WAKES + 1)
        assert str(said(session)).count("they start no more") == rounds


@pytest.mark.parametrize(
    ("turn", "agents"),
    [({}, 1), ({"deny": ["bash"]}, 0), ({"max_turn_tokens": 10**6}, 0), ({"privacy": "schema"}, 0)],
)
def test_a_restrained_turn_cannot_wake_a_freer_agent(open_session, model, said, turn, agents):
    model.add(call("create_channel_stimulus", content="Run ls"), "Done.", "Done.")
    (session := open_session(**ON)).submit_message("Go.", **turn)
    assert agents_started(session) == agents
    assert said(session)[0][0] == "Run ls"


def test_a_subagent_with_few_tools_cannot_wake_one_with_all(open_session, model, said):
    model.add(call("create_channel_stimulus", content="Run ls"), "Done.")
    arguments = {"type": "general", "task": "Go.", "tools": ["create_channel_stimulus"]}
    (session := open_session(**ON)).call_tool("agent", arguments)
    assert agents_started(session) == 1
    assert said(session) == [["Run ls"]]


@pytest.mark.parametrize("options", [{"deny": ["write_file"]}, {"profile": "review"}])
def test_a_woken_agent_keeps_the_session_s_rules(open_session, model, said, options):
    model.add(call("write_file", path="made.txt", content="x"), "I cannot.")
    session = open_session(**ON, **options)
    post_as_person(state_of(session), "Write it")
    assert said(session, 2) == [["Write it", "I cannot."]]
    assert "not available" in results(model)[0]
    assert not (state_of(session).host.workspace / "made.txt").exists()


def test_a_woken_agent_keeps_to_the_spending_cap(open_session, model, said):
    model.add(reply("Costly.", usage=(50_000, 10)))
    (session := open_session(**ON, max_session_tokens=50_000)).submit_message("Spend it.")
    post_as_person(state_of(session), "More")
    assert "max_session_tokens" in said(session, 2)[0][1]
    assert len(model.requests) == 1


def test_under_schema_privacy_a_woken_agent_is_told_only_what_the_person_typed(
    open_session, model, said
):
    open_session().call_tool("emit_output", {"content": "Zoë owes", "channel_id": "general"})
    model.add(call("read_channel_thread", thread_root_message_id=1), "It is withheld.")
    session = open_session(**ON, privacy="schema")
    post_as_person(state_of(session), "Who owes?", 1)
    assert said(session, 3)[0][2] == "It is withheld."
    assert "Who owes?" in last_prompt(model)
    assert "Zoë" not in str([request.body for request in model.requests])
    assert posts.threads(state_of(session))[0].messages[2].value_free


def test_the_thread_says_why_no_agent_started(open_session, model, said):
    model.add(reply("word " * 100, chunk_delay=0.5))
    session = open_session(**ON, max_agents=1)
    post_as_person(state_of(session), "One")
    post_as_person(state_of(session), "Two")
    assert said(session, 3)[1][1].startswith("No agent was started. The limit of 1 subagent")


@pytest.mark.parametrize("how", ["denied", "goal", "interrupt"])
def test_a_stimulus_is_no_way_to_an_agent_that_the_turn_could_not_keep(
    open_session, model, said, monkeypatch, how
):
    monkeypatch.setattr(actions, "SETTLE_SECONDS", 0.5 * (how == "interrupt"))
    session = open_session(**ON, deny=["*agent", "coordinate"] * (how == "denied"))
    stimulus = call("create_channel_stimulus", content="Run ls")
    if how == "goal":
        session.call_tool("create_goal", {"objective": "List", "token_budget": 10**6})
    model.add(reply(stimulus, call("update_goal", status="complete")))
    model.add(reply("Done.", chunk_delay=5 * (how == "interrupt")), "Done.")

    def watch(event):
        if how == "interrupt" and event.type == "tool.completed":
            session.interrupt()

    session.submit_message("Go.", on_event=watch)
    assert agents_started(session) == 0
    assert said(session) == [["Run ls"]]


def test_schema_privacy_withholds_what_the_host_passed_to_a_tool(open_session, model, said):
    session = open_session(privacy="schema")
    session.call_tool("emit_output", {"content": "ZQX owes", "channel_id": "general"})
    session.call_tool("create_channel_stimulus", {"content": "ZQX paid"})
    assert said(session, 2) == [["ZQX owes"], ["ZQX paid"]]
    model.add(*(call("read_channel_thread", thread_root_message_id=n) for n in (1, 2)), "Done.")
    session.submit_message("Go.")
    assert [posts.WITHHELD in text for text in results(model)] == [True, True]
