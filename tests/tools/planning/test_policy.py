"""No planning tool, and no goal, gets round a rule, a hook, plan mode, privacy or a cap."""

from pathlib import Path

from support.requests import results

from seshat_jupyter.core.approval import Decision
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, reply

WORK = call("run_python", code="rows.sort()")


def test_deny_rules(session, planned, turn, step, model, space):
    session.call_tool("bash", {"command": "sleep 60", "run_in_background": True})
    session.configure(deny=["run_python", "job_kill", "job_output"])
    planned(step(1, WORK, call("write_file", path="out.txt", content="x")))
    session.configure(deny=["*(path:out.txt)"])
    job = {"task_id": "job-1"}
    turn(reply(call("undo_plan"), call("task_stop", **job), call("task_get", **job)))
    assert all("forbids it" in text for text in results(model)[-3:])
    assert space["rows"] == [3, 1, 2] and Path("out.txt").exists()
    assert "job-1 [running]" in session.call_tool("task_list").text


def test_the_model_does_not_rewrite_a_protected_file_by_undo(session, planned, turn, step, model):
    planned(step(1, call("write_file", path=".seshat/notes.txt", content="x")))
    session.set_permission_mode("on_request")
    turn(call("undo_plan"))
    assert "always needs approval" in results(model)[-1] and Path(".seshat/notes.txt").exists()
    assert not session.call_tool("undo_plan").is_error and not Path(".seshat/notes.txt").exists()


def test_hooks(session, turn, model):
    def hook(matcher, decision):
        return {"matcher": matcher, "function": lambda call: {"decision": decision}}

    session.configure(pre_tool_hooks=[hook("exit_plan_mode", "deny"), hook("run_python", "halt")])
    proposal = turn(call("exit_plan_mode", plan="1. Go"), plan_mode=True)
    assert proposal.calls[0].decided_by == "a hook" and "plan" not in state_of(session).boards
    model.add(call("create_goal", objective="x"), WORK)
    assert session.submit_message("Go.").stop_reason == "halted"


def test_plan_mode(session, planned, turn, step, space, model):
    planned(step(1, WORK))
    session.call_tool("bash", {"command": "sleep 60", "run_in_background": True})
    tries = reply(
        call("create_goal", objective="Change things"),
        call("undo_plan"),
        call("update_plan_progress", step=2, status="completed"),
        call("task_stop", task_id="job-1"),
    )
    response = turn(tries, plan_mode=True)
    assert all("plan mode" in text.lower() for text in results(model)[-3:])
    assert response.stop_reason == "end_turn" and space["rows"] == [1, 2, 3]
    assert "job-1 [running]" in session.call_tool("task_list").text


def test_schema_privacy(open_session, model, step):
    edited = Decision(True, arguments={"plan": "1. Split by city\n   - keep the index"})
    space = {"cities": ["Zanzibar"]}
    session = open_session(
        namespace=space, privacy="schema", permission_mode="bypass", on_approval=lambda r: edited
    )
    session.call_tool("todo", {"action": "add", "text": "Visit Zanzibar"})
    session.call_tool("bash", {"command": "echo Zanzibar; sleep 60", "run_in_background": True})
    looks = [call("task_list"), call("get_plan_status"), call("undo_plan"), call("redo_plan")]
    looks += [call("task_get", task_id=id) for id in ("1", "job-1")]
    change = call("run_python", code="globals()[cities[0]].append(1)")
    model.add(call("exit_plan_mode", plan="1. Split"), step(1, "globals()[cities[0]] = []"))
    model.add(reply(*looks), "Done.", reply(change, call("undo_plan")), "Done.")
    first = session.submit_message("Go.", plan_mode=True)
    second = session.submit_message("More.")
    assert "Zanzibar" in first.calls[-4].result.text and "Zanzibar" in second.calls[-1].result.text
    sent = model.requests[-1].raw.decode()
    assert [m for m in model.requests[-1].body["messages"] if "Zanzibar" in str(m)] == []
    assert "keep the index" in sent


def test_spending_caps(session, model):
    session.configure(max_session_tokens=9_000)
    goal = call("create_goal", objective="x", token_budget=10**9)
    model.add(*(reply(part, usage=(1_900, 100)) for part in [goal, *[WORK, "Next."] * 9]))
    response = session.submit_message("Go.")
    assert response.stop_reason == "max_budget" and "max_session_tokens" in response.detail
    assert session.usage.total_tokens == 8_000
    assert "spending cap" in session.call_tool("get_goal").text
