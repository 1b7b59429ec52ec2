import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.requests import results, tool_names

from seshat_jupyter import tool
from seshat_jupyter.core.approval import Decision
from seshat_jupyter.core.settings import MODES
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools.planning.plans import steps_in

PLAN = "1. Sort\n2. Sum"
CHANGE = call("run_python", code="rows.sort()")
PROPOSE = call("exit_plan_mode", plan=PLAN)


def statuses(response):
    return [record.status for record in response.calls]


def sent(request):
    return json.dumps(request.body["messages"])


def test_it_explores_then_asks_then_works_in_the_same_turn(open_session, model, space):
    asked = []
    session = open_session(
        namespace=space, allow=["run_python"], on_approval=lambda r: asked.append(r) or True
    )
    write = call("write_file", path="out.txt", content="x")
    model.add(reply(call("list_variables"), CHANGE, write), PROPOSE, CHANGE, "Sorted.")
    response = session.submit_message("Sort them.", plan_mode=True)
    assert statuses(response) == ["done", "denied", "denied", "done", "done"]
    assert space["rows"] == [1, 2, 3] and not Path("out.txt").exists()
    [request] = asked
    assert (request.preview.text, request.preview.argument) == (PLAN, "plan") and request.once_only
    first, last = model.requests[0], model.requests[-1]
    assert "exit_plan_mode" in tool_names(first) and "run_python" not in tool_names(first)
    assert {"run_python", "update_plan_progress"} <= set(tool_names(last))
    system, prompt = first.body["messages"]
    assert "plan mode" in str(prompt) and "plan mode" not in str(system)
    assert system == last.body["messages"][0]
    assert [row.text for row in state_of(session).boards["plan"].rows] == ["1. Sort", "2. Sum"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("answer", [None, False, True])
def test_only_a_person_ends_plan_mode(open_session, model, space, mode, answer):
    asked = []
    session = open_session(
        namespace=space,
        permission_mode=mode,
        plan_mode=True,
        allow=["*"],
        pre_tool_hooks=[{"function": lambda call: {"decision": "allow"}}],
        on_approval=lambda request: asked.append(request.tool) or answer,
    )
    state_of(session).granted.add("session", "exit_plan_mode", up_to="dangerous")
    model.add(PROPOSE, CHANGE, "Done.")
    session.submit_message("Sort them.")
    assert asked == ["exit_plan_mode"]
    assert state_of(session).settings.plan_mode is not bool(answer)
    assert space["rows"] == ([1, 2, 3] if answer else [3, 1, 2])


def test_a_yes_for_the_session_covers_one_plan_and_the_next_is_announced(open_session, model):
    asked = []
    session = open_session(on_approval=lambda r: asked.append(r) or Decision(True, "session"))
    for _ in range(2):
        model.add(PROPOSE, "Done.")
        session.submit_message("Plan.", plan_mode=True)
    assert len(asked) == 2 and sent(model.requests[-1]).count("You are in plan mode") == 2
    assert session.call_tool("task_list").text.count("Step") == 2


def test_the_submitted_plan_is_shown_rejected_revised_and_edited(open_session, model):
    answers = [Decision(False, reason="No sums"), Decision(True, arguments={"plan": "- Only this"})]
    asked = []
    session = open_session(on_approval=lambda r: asked.append(r) or answers.pop(0))
    model.add(
        reply(call("submit_plan", slug="tidy", content=PLAN), call("exit_plan_mode")),
        call("submit_plan", slug="tidy", content="1. Sort", plan_id="plan-1"),
        call("exit_plan_mode"),
        "Done.",
    )
    session.submit_message("Plan.", plan_mode=True)
    assert [r.arguments["plan"] for r in asked] == [r.preview.text for r in asked]
    assert [r.preview.text for r in asked] == [PLAN, "1. Sort"]
    assert "No sums" in results(model)[1] and "revision 2" in results(model)[2]
    assert [row.text for row in state_of(session).boards["plan"].rows] == ["1. Only this"]


@pytest.mark.parametrize(
    ("arguments", "planning", "said"),
    [
        ({"plan": PLAN}, False, "Plan mode is not on"),
        ({}, True, "No plan has been submitted"),
        ({"plan": " \n"}, True, "empty"),
        ({"plan": "x" * 20_001}, True, "limit is 20,000"),
        ({"plan": "1. x\n" * 51}, True, "limit is 50"),
    ],
)
def test_a_bad_proposal_never_reaches_the_person(open_session, model, arguments, planning, said):
    asked = []
    session = open_session(on_approval=asked.append)
    model.add(call("exit_plan_mode", **arguments), "Oh.")
    session.submit_message("Plan.", plan_mode=planning)
    assert said in results(model)[0] and not asked


def test_entering_binds_at_once_and_outlasts_the_turn(session, turn, model, space):
    enter = call("enter_plan_mode")
    assert statuses(turn(reply(enter, CHANGE, enter), plan_mode=False)) == [
        "done",
        "denied",
        "failed",
    ]
    assert "exit_plan_mode" in tool_names(model.requests[-1])
    assert statuses(turn(CHANGE)) == ["denied"] and space["rows"] == [3, 1, 2]


def test_the_flag_holds_for_one_turn(turn):
    turn(plan_mode=True)
    assert statuses(turn(CHANGE)) == ["done"]


def test_a_read_only_profile_still_binds_after_approval(turn):
    assert statuses(turn(PROPOSE, CHANGE, plan_mode=True, profile="review")) == ["done", "denied"]


def test_another_tool_cannot_pose_as_the_way_out(session, turn):
    session.register_tool(tool(lambda: "ran", name="exit_plan_mode"))
    assert statuses(turn(call("exit_plan_mode"), plan_mode=True)) == ["denied"]


def test_a_plan_written_as_the_answer_is_asked_for_once(session, model):
    model.add(PLAN, PLAN)
    assert session.submit_message("Plan.", plan_mode=True).text == PLAN
    assert "by calling exit_plan_mode" in sent(model.requests[1])


def test_a_small_models_list_is_put_to_the_person(session, turn, model, space, make_small):
    make_small(session)
    assert statuses(turn(PLAN, CHANGE, plan_mode=True)) == ["done", "done"]
    assert ["run_python" in tool_names(request) for request in model.requests] == [
        False,
        True,
        True,
    ]


def test_a_project_switches_it_on_but_not_off_without_trust(open_session, monkeypatch):
    (config := Path(".seshat/config.toml")).parent.mkdir()
    config.write_text("plan_mode = true")
    assert state_of(open_session()).settings.plan_mode
    config.write_text("plan_mode = false")
    assert any("plan_mode" in layer.withheld for layer in state_of(open_session()).settings.layers)


@pytest.mark.parametrize(
    ("plan", "titles"),
    [
        ("Notes:\n- a\n\n1. **Load** `a.csv`\n   - nested\n2) Plot\nit", ["Load a.csv", "Plot it"]),
        ("- [ ] One\r\n- [x] Two\r\n", ["One", "Two"]),
        ("## Step 1: Look\n- a\n- b\n## 2. Fix\n## Risks", ["Look", "Fix"]),
        (
            '## Step 1\nLook\n## Step 2: "id" column\n## Step 10',
            ["Step 1", '"id" column', "Step 10"],
        ),
        ("```\n1. code\n```\n> 1. quoted\n\n* Real", ["Real"]),
        ("    1. Indented\n    2. Too", ["Indented", "Too"]),
        ("1.\n2. <b>Second</b>", ["<b>Second</b>"]),
        ("# Just sort them", ["Just sort them"]),
    ],
)
def test_steps_are_read_from_markdown(plan, titles):
    assert [title for title, _ in steps_in(plan)] == titles


def test_a_plain_turn_imports_none_of_the_machinery(model):
    model.add(call("run_python", code="x = 1"), "Done.")
    script = (
        "import sys, seshat_jupyter\n"
        "with seshat_jupyter.Client(permission_mode='bypass') as client:\n"
        "    client.create_session().submit_message('Go.')\n"
        "print([m for m in sys.modules if 'planning.' in m])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "['seshat_jupyter.tools.planning.tools']"
