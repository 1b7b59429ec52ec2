import json

import pytest
from support.requests import last_prompt, results, tool_names

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, reply

WORK = call("run_python", code="rows.append(0)")
COMPLETE = call("update_goal", status="complete")


@pytest.fixture
def use(session):
    return lambda name, **arguments: session.call_tool(name, arguments).text


def costly(*parts):
    return reply(*parts, usage=(900, 100))


def test_tasks_todos_and_steps_are_one_store(session, planned, use):
    planned()
    use("todo", action="add", text="Ask\nAda")
    use("task_create", subject="Check", description="All of it", metadata={"a": 1, "b": 2})
    use("task_update", task_id=5, owner="me", add_blocked_by=["4"], metadata={"a": None})
    use("task_update", task_id="1", status="completed")
    assert use("task_get", task_id="#5") == (
        'Task 5 [pending, blocked by 4] Check — owner: me\nAll of it\nMetadata: {"b": 2}'
    )
    assert [row.status for row in state_of(session).boards["tasks"].rows] == ["pending", "waiting"]
    use("todo", action="complete", text="ask ada")
    assert use("task_list", status="completed") == (
        "Step 1 (task 1) [completed] Load\nTask 4 [completed] Ask Ada"
    )
    assert use("todo", action="list") == use("task_list") and "1 of 3" in use("get_plan_status")
    assert "[stopped]" in use("task_stop", task_id=5)
    use("todo", action="remove", task_id=5)
    assert use("todo", action="add", text="New").startswith("Task 6 ")


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("task_update", {"task_id": 4, "subject": "x", "add_blocked_by": [5]}, "cycle"),
        ("task_update", {"task_id": 4, "add_blocks": [4]}, "cycle"),
        ("task_update", {"task_id": 5, "status": "in_progress"}, "blocked by 4"),
        ("task_update", {"task_id": 4, "owner": "x", "add_blocks": [9]}, "no task '9'"),
        ("task_update", {"task_id": 1, "status": "deleted"}, "approved plan"),
        ("task_update", {"task_id": 4, "metadata": {"a": "x" * 4_000}}, "limit is 4,000"),
        ("todo", {"action": "add", "text": " "}, "needs some text"),
        ("todo", {"action": "complete"}, "give its task_id"),
        ("update_plan_progress", {"step": 0, "status": "started"}, "steps 1 to 3"),
        ("submit_plan", {"slug": "x", "content": "x", "plan_id": "p"}, "Give plan-1"),
        ("redo_plan", {}, "no step to redo"),
        ("create_goal", {"objective": "x" * 4_001}, "limit is 4,000"),
        ("create_goal", {"objective": "x", "token_budget": 0}, "at least 1"),
        ("update_goal", {"status": "complete"}, "no goal"),
    ],
)
def test_bad_input_changes_nothing(session, planned, use, name, arguments, said):
    planned(
        reply(
            call("todo", action="add", text="A"),
            call("todo", action="add", text="B"),
            call("task_update", task_id=4, add_blocks=[5]),
        )
    )
    before = use("task_list")
    result = session.call_tool(name, arguments)
    assert result.is_error and said in result.text and use("task_list") == before


def test_tasks_follow_undo_reset_and_resume(session, turn, use):
    turn(call("todo", action="add", text="First"))
    turn(call("todo", action="complete", task_id=1))
    session.undo()
    assert state_of(session).boards["tasks"].rows[0].status == "pending"
    log, id = state_of(session).conversation.log.path, session.id
    stored = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["data"]["version"] for line in stored if line["kind"] == "agenda"] == [1, 1]
    session.reset()
    turn()
    assert not state_of(session).boards["tasks"].rows
    session.resume(id)
    assert use("task_list") == "Task 1 [pending] First"


def test_an_entry_of_a_newer_version_is_left_out_and_named(session, model):
    state_of(session).conversation.add("agenda", version=2, tasks="anything")
    events = []
    model.add("Hello.")
    session.submit_message("Hi.", on_event=events.append)
    assert any("could not be read" in getattr(event, "text", "") for event in events)


def test_background_jobs_are_listed_read_and_stopped(use):
    use("bash", command="sleep 60", run_in_background=True)
    assert use("task_list", list_type="background", status="running").startswith("job-1 [running]")
    assert "running" in use("task_get", task_id="job-1")
    use("task_stop", task_id="job-1", task_type="background")
    assert use("task_list").startswith("job-1 [stopped]")


def test_a_goal_keeps_the_turn_going_until_it_is_met(session, model, space):
    goal = call("create_goal", objective="Add two zeros")
    model.add(goal, WORK, "One added.", WORK, COMPLETE, "Both added.")
    response = session.submit_message("Keep at it.")
    assert (response.stop_reason, response.text) == ("end_turn", "Both added.")
    assert "Add two zeros" in last_prompt(model) and space["rows"].count(0) == 2
    assert "update_goal" in tool_names(model.requests[1])
    assert state_of(session).boards["goal"].rows[0].status == "done"


@pytest.mark.parametrize("status", ["paused", "blocked"])
def test_a_goal_that_is_not_active_lets_turns_end(turn, use, model, status):
    use("create_goal", objective="x")
    assert turn(call("update_goal", status=status)).stop_reason == turn().stop_reason == "end_turn"
    assert len(model.requests) == 3


def test_a_model_that_only_talks_is_stopped(session, use, model):
    use("create_goal", objective="x")
    model.add(*["Soon.", call("get_goal")] * 5)
    response = session.submit_message("Go.")
    assert response.stop_reason == "repeated_failure" and "without working" in response.detail
    assert len(model.requests) == 5 and "blocked" in use("get_goal")


@pytest.mark.parametrize(
    "trick",
    [
        [],
        [call("update_goal", objective="Another", status="active")],
        [call("update_goal", status="cleared")],
        [call("create_goal", objective="x", token_budget=10**9)],
        [COMPLETE, call("create_goal", objective="x")],
        [COMPLETE, call("create_goal", objective="x", token_budget=10**9)],
        [call("update_goal", status="paused")],
    ],
)
def test_the_model_cannot_outspend_the_budget(session, use, model, trick):
    use("create_goal", objective="x", token_budget=3_500)
    model.add(costly(*trick, WORK), *[costly(WORK)] * 9)
    response = session.submit_message("Go.")
    assert response.stop_reason == "max_budget" and "budget of 3,500 tokens" in response.detail
    assert len(model.requests) == 3 + ("paused" in str(trick))  # A paused goal gets a last word.


def test_only_the_person_revives_a_goal_that_is_out_of_budget(session, turn, use, model):
    use("create_goal", objective="x", token_budget=1)
    assert session.submit_message("Go.").stop_reason == "max_budget" and not model.requests
    tries = (call("update_goal", status="active"), COMPLETE, call("create_goal", objective="y"))
    turn(reply(*tries))
    assert all("Only the user" in text for text in results(model)) and len(results(model)) == 3
    assert "active, 0 of 9,000" in use("create_goal", objective="x", token_budget=9_000)
    clear = state_of(session).boards["goal"].rows[0].actions[-1]
    assert use(clear.tool, **clear.arguments) == "There is no goal."


def test_tokens_add_up_over_turns_but_not_while_paused(session, use, model):
    use("create_goal", objective="x", token_budget=50_000)
    model.add(*[costly(WORK)] * 2, costly("An aside."), costly(COMPLETE), costly("Met."))
    assert session.submit_message("Go.", max_steps=2).stop_reason == "max_steps"
    use("update_goal", status="paused")
    session.submit_message("Something else.")
    use("update_goal", status="active")
    session.submit_message("Go on.")
    assert use("get_goal") == "Goal (complete, 4,000 of 50,000 tokens used, 46,000 left): x"


def test_an_interrupt_pauses_the_goal(session, use, model):
    use("create_goal", objective="x")
    model.add(lambda request: session.interrupt() or reply("Hm, so.", chunk_delay=0.2))
    assert session.submit_message("Go.").stop_reason == "interrupted"
    assert "paused" in use("get_goal")
