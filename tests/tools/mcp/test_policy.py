"""No MCP tool, and not the gateway, gets round the policy."""

import pytest
from support.requests import results

from seshat_jupyter import Client
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.policy.agent_guard import agent_code
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.testing import call, reply


def both_ways(name, **arguments):
    name = f"mcp__trial__{name}"
    return call(name, **arguments), call("mcp", tool=name, arguments=arguments)


@pytest.fixture
def attempt(connect, model):
    """Have the model make calls. Returns what it was told, and what reached the server."""
    witness = connect()

    def run(session, *calls):
        before = witness.call_tool("mcp__trial__history").text.split()
        model.add(*calls, "Done.")
        session.submit_message("Go.")
        after = witness.call_tool("mcp__trial__history").text.split()
        return results(model)[-len(calls) :], after[len(before) :]

    return run


@pytest.mark.parametrize("rule", ["mcp__trial__*", "*(host:127.0.0.1)", "*(path:private/**)"])
def test_a_deny_rule_binds(connect, attempt, rule):
    session = connect(deny=[rule], permission_mode="bypass")
    uri = (state_of(session).host.workspace / "private" / "a b.csv").as_uri()
    told, reached = attempt(
        session,
        *both_ways("write", edits=[{"filePath": "private/a.csv"}]),
        *both_ways("write", where=uri),
        call("mcp_read_resource", uri=uri),
    )
    assert reached == [] and all("forbids" in text for text in told)


def test_the_gateway_calls_nothing_but_mcp_tools(connect, attempt):
    session = connect(permission_mode="bypass", profile="external")
    told, _ = attempt(session, call("mcp", tool="run_python", arguments={"code": "x = 1"}))
    assert "Unknown MCP tool" in told[0] and "x" not in state_of(session).host.runner.namespace


def test_a_hook_binds(connect, attempt):
    hook = {"matcher": "mcp__trial__write|mcp_read_resource", "command": "echo No >&2; exit 2"}
    session = connect(pre_tool_hooks=[hook], permission_mode="bypass")
    calls = *both_ways("write"), call("mcp_read_resource", uri="trial://rows/1")
    told, reached = attempt(session, *calls, both_ways("echo", text="a")[1])
    assert reached == ["echo"] and all("A hook denied" in text for text in told[:3]), told


@pytest.mark.parametrize("trusted", [False, True])
def test_review_allows_only_what_a_trusted_server_calls_read_only(connect, attempt, trusted):
    session = connect(trusted=trusted, profile="review", permission_mode="bypass")
    told, reached = attempt(session, *both_ways("write"), *both_ways("echo", text="a"))
    assert reached == ["echo", "echo"] * trusted
    assert all("read-only" in text for text in told[:2])


def test_schema_privacy_binds(connect, attempt, model):
    session = connect(privacy="schema", permission_mode="bypass")
    calls = [c for name in ("fail", "refuse", "media") for c in both_ways(name)]
    calls += [call("mcp_read_resource", uri="trial://rows/1"), call("mcp_list_resources")]
    _, reached = attempt(session, *calls)
    assert len(reached) == 7
    for value in (b"Lovelace", b"A note", b"image/png", b"row 149"):
        assert value not in model.requests[-1].raw


def test_a_call_asks_once_under_its_own_name_and_level(connect, attempt):
    asked = []
    session = connect(on_approval=lambda request: asked.append(request) or True)
    calls = *both_ways("echo", text="a")[::-1], *both_ways("wipe")
    assert attempt(session, *calls)[1] == ["echo", "echo", "wipe", "wipe"]
    expected = [("mcp__trial__echo", "caution"), *[("mcp__trial__wipe", "dangerous")] * 2]
    assert [(request.tool, request.level) for request in asked] == expected


def test_a_path_argument_does_not_make_a_call_an_accepted_edit(connect, model, trial):
    session = connect(trial, permission_mode="accept_edits")
    model.add(call("mcp__trial__write", path="notes.md"), "Done.")
    assert session.submit_message("Go.").calls[0].status == "denied"


def test_a_removed_tool_stays_removed_also_for_a_child(connect, attempt):
    session = connect(permission_mode="bypass")
    session.unregister_tool("mcp__trial__write")
    child = SessionState(
        state_of(session).host,
        state_of(session).settings,
        Registry(state_of(session).tools),
        state_of(session).filters,
    )
    child.preparers = list(state_of(session).preparers)
    child = Session(child)
    for each in (session, child):
        assert attempt(each, *both_ways("write"), both_ways("pid")[0])[1] == ["pid"]


def test_a_header_reaches_the_server_but_not_the_model(connect, attempt, web, monkeypatch):
    monkeypatch.setenv("TEAM", "q7Zp1x9Lm2Vc8Rt4")
    server = {"name": "trial", "url": f"{web}/trial", "headers": {"X-Team-Key": "${TEAM}"}}
    told, _ = attempt(connect(server, permission_mode="bypass"), *both_ways("header"))
    assert told == ["It is [REDACTED:X-Team-Key]"] * 2


def test_the_agents_code_cannot_add_servers(trial):
    with Client() as client, agent_code(), pytest.raises(ConfigError, match="Only the user"):
        client.reload_mcp_servers([trial])


@pytest.mark.parametrize("trusted", [False, True])
def test_plan_mode_binds_also_in_a_subagent(connect, attempt, model, trusted):
    session = connect(trusted=trusted, plan_mode=True, permission_mode="bypass")
    calls = *both_ways("write"), *both_ways("echo", text="a")
    model.add_for("the errand", *calls, "Tried.")
    told, reached = attempt(session, *calls, call("agent", type="explore", task="the errand"))
    assert reached == ["echo"] * 4 * trusted
    assert all("plan mode is on" in text.lower() for text in told[:2])
    assert "Tried." in told[-1]


def test_a_spending_cap_ends_a_run_of_calls(connect, model):
    session = connect(permission_mode="bypass", max_turn_tokens=25_000)
    model.add(*(reply(each, usage=(10_000, 10)) for each in both_ways("echo", text="a") * 3))
    response = session.submit_message("Go.")
    assert (response.stop_reason, len(model.requests)) == ("max_budget", 2)
    assert {record.status for record in response.calls} == {"done"}


def test_a_rule_is_checked_against_a_servers_tools_on_the_first_turn(model, web):
    servers, events = [{"name": "trial", "url": f"{web}/trial"}], []
    model.add("Hello.")
    with Client(mcp_servers=servers, deny=["mcp__trial__write", "mcp__trial__wirte"]) as client:
        client.create_session().submit_message("Hi.", on_event=events.append)
    (warning,) = [e.text for e in events if "matches nothing" in getattr(e, "text", "")]
    assert warning.startswith("The rule mcp__trial__wirte")
