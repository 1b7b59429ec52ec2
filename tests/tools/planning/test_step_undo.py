import copy
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seshat_jupyter import TurnError
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.undo.kept_code import keep
from seshat_jupyter.testing import call, reply

UNDO, REDO = call("undo_plan"), call("redo_plan")


def write(text, path="out.txt"):
    return call("write_file", path=path, content=text)


def mark(number, status):
    return call("update_plan_progress", step=number, status=status)


def ticks(session):
    rows = state_of(session).boards["plan"].rows
    return [" ".join([row.status, *(action.label for action in row.actions)]) for row in rows]


def press(session, label):
    [action] = [
        a for row in state_of(session).boards["plan"].rows for a in row.actions if a.label == label
    ]
    result = session.call_tool(action.tool, action.arguments)
    assert not result.is_error, result.text
    return result.text


def kept(session):
    run = state_of(session).timeline.done[-1]
    return keep(run.steps, run.standing_calls, {}).code


@pytest.fixture
def state(space):
    def read():
        file = Path("out.txt")
        return copy.copy(space["rows"]), space.get("n"), file.read_text() if file.exists() else None

    return read


START, ONE = ([3, 1, 2], None, None), ([1, 2, 3], 1, "one")
TWO, THREE = ([1, 2, 3, 4], 2, "two"), ([1, 2, 3, 4], 3, "two")


@pytest.fixture
def three_steps(step):
    return [
        step(1, "rows.sort(); n = 1", write("one")),
        step(2, "rows.append(4); n = 2", write("two")),
        step(3, "n = 3"),
    ]


def test_steps_tick_off_live(session, planned, three_steps):
    seen = []
    state_of(session).on_board = lambda board: seen.append(
        "".join(row.status[0] for row in board.rows)
    )
    planned(*three_steps)
    assert seen == ["ppp", "rpp", "dpp", "drp", "ddp", "ddr", "ddd"]


def test_buttons_go_one_step_at_a_time(session, planned, three_steps, state):
    planned(*three_steps)
    assert ticks(session) == ["done", "done", "done Undo"]
    for wanted in (TWO, ONE):
        said = press(session, "Undo")
        assert state() == wanted
    assert said == "Undid: step 2, Clean\nRestored n, out.txt, rows."
    assert ticks(session) == ["done Undo", "pending Redo", "pending"]
    assert "next to undo is step 1" in session.call_tool("undo_plan", {"step": 3}).text
    press(session, "Undo")
    assert state() == START and "no step to undo" in session.call_tool("undo_plan").text
    for wanted in (ONE, TWO, THREE):
        press(session, "Redo")
        assert state() == wanted


def test_the_whole_turn_goes_and_comes_back_with_its_undone_step(
    session, planned, three_steps, state
):
    planned(*three_steps)
    press(session, "Undo")
    session.undo()
    assert state() == START and not state_of(session).boards["plan"].rows
    session.redo()
    assert state() == TWO and ticks(session) == ["done", "done Undo", "pending Redo"]
    press(session, "Redo")
    assert state() == THREE


def test_later_changes_are_never_overwritten(session, planned, step, space, state):
    planned(
        step(1, "d = {'a': [], 'b': []}", write("one")), step(2, "d['a'].append(1)", write("two"))
    )
    Path("out.txt").write_text("mine")
    assert "later changes to out.txt" in session.call_tool("undo_plan").text
    Path("out.txt").write_text("two")
    space["d"]["b"].append("mine")
    for _ in range(2):  # Looking for a conflict must not make it go away.
        with pytest.raises(TurnError, match="You have changed d since"):
            session.undo()
        assert space["d"] == {"a": [1], "b": ["mine"]} and state()[2] == "two"
    assert session.undo(force=True).overwritten == ("d",) and "d" not in space
    session.redo()
    assert space["d"] == {"a": [1], "b": ["mine"]}


def test_a_frame_changed_in_place_by_each_step(session, planned, step, space):
    space["df"] = frame = pd.DataFrame({"a": [1.0, None, 3.0]})
    original = frame.copy()
    planned(
        step(1, "df['b'] = df.a * 2"), step(2, "df.loc[1, 'a'] = 0"), step(3, "df = df[df.a > 0]")
    )
    press(session, "Undo")
    assert space["df"] is frame and frame.a.tolist() == [1, 0, 3]
    press(session, "Redo")
    session.undo()
    pd.testing.assert_frame_equal(space["df"], original)
    session.redo()
    assert space["df"].b.tolist() == [2, 6]


def test_code_of_a_step_undone_in_the_turn_is_not_kept(session, planned, step, state):
    wrong = step(2, "n = -1", write("wrong"))
    planned(
        step(1, "rows.sort()"), wrong, call("run_python", code="print(n)"), UNDO, step(2, "n = 2")
    )
    assert kept(session) == "rows.sort()\nn = 2" and state() == ([1, 2, 3], 2, None)
    assert ticks(session) == ["done", "done Undo", "pending"]
    assert session.undo().not_restored == () and state() == START


def test_the_host_is_told_when_kept_code_stops_being_right(session, planned, three_steps):
    planned(*three_steps)
    told = []
    state_of(session).timeline.on_reversal = lambda run, direction: told.append(direction)
    for label in ("Undo", "Undo", "Redo"):
        press(session, label)
    session.undo()
    session.redo()
    assert told == ["undo"] and "n = 3" not in kept(session)
    press(session, "Redo")
    assert told == ["undo", "redo"] and "n = 3" in kept(session)


def test_undoing_a_turn_takes_back_its_undo_of_a_step(
    session, planned, turn, three_steps, step, state
):
    planned(*three_steps)
    turn(reply(UNDO, UNDO), step(2, "n = 20", write("other")))
    other = ([1, 2, 3], 20, "other")
    assert state() == other and ticks(session) == ["done", "done Undo", "pending"]
    session.undo()
    assert state() == THREE and ticks(session) == ["done", "done", "done Undo"]
    session.redo()
    assert state() == other


def test_steps_that_are_only_ticked_off_or_ticked_late(session, planned, state):
    def run(code):
        return call("run_python", code=code)

    planned(
        reply(run("n = 1"), mark(1, "completed")),
        reply(mark(2, "started"), run("n = 2"), mark(3, "started"), run("n = 3")),
        reply(mark(3, "completed"), mark(2, "completed")),
    )
    for wanted in (2, 1, None):
        press(session, "Undo")
        assert state()[1] == wanted


def test_an_unrelated_later_turn_belongs_to_no_step(session, planned, turn, space):
    planned(reply(mark(1, "started"), call("run_python", code="n = 1")))
    turn(call("run_python", code="other = 2"))
    press(session, "Undo")
    assert "n" not in space and space["other"] == 2


def test_a_host_can_work_through_a_plan_itself(session, planned, space):
    planned()
    for number in (1, 2):
        session.call_tool("update_plan_progress", {"step": number, "status": "started"})
        session.call_tool("run_python", {"code": f"n = {number}"})
        session.call_tool("update_plan_progress", {"step": number, "status": "completed"})
    session.call_tool("run_python", {"code": "other = 1"})
    press(session, "Undo")
    assert (space["n"], space["other"]) == (1, 1)


def test_steps_count_towards_undo_memory(session, planned, step, space):
    space["big"] = np.zeros(500_000)
    session.configure(undo_memory=10**8)
    planned(step(1, "big = big + 1"), step(2, "big = big + 1"))
    assert (
        state_of(session).timeline.trim(10**8) == 0 and state_of(session).timeline.trim(10**6) == 1
    )
    assert "undo_memory" in session.call_tool("undo_plan").text and space["big"][0] == 2


def test_a_resumed_plan_has_its_ticks_but_no_checkpoints(
    session, open_session, planned, step, model
):
    planned(step(1, "n = 1"))
    session.close()
    resumed = open_session()
    resumed.resume(session.id)
    model.add("Yes.")
    resumed.submit_message("Still there?")
    assert ticks(resumed) == ["done", "pending", "pending"]
    assert "1 of 3 steps done" in str(model.requests[-1].body["messages"][-1])
    assert "checkpoint is gone" in resumed.call_tool("undo_plan").text


@pytest.mark.parametrize("seed", (0, 3, 7))
def test_any_mix_of_undo_and_redo_shows_the_state_of_the_ticks(
    session, planned, turn, three_steps, state, seed
):
    planned(*three_steps)
    moves = [
        lambda: session.call_tool("undo_plan"),
        lambda: session.call_tool("redo_plan"),
        lambda: turn(UNDO),
        lambda: turn(REDO),
        lambda: state_of(session).timeline.done and session.undo(),
        lambda: state_of(session).timeline.undone and session.redo(),
    ]
    for move in random.Random(seed).choices(moves, [3, 2, 2, 1, 2, 3], k=20):
        if state_of(session).timeline.done or move is moves[-1]:
            move()
        done = [row.status == "done" for row in state_of(session).boards["plan"].rows]
        assert done == sorted(done, reverse=True)
        assert state() == (START, ONE, TWO, THREE)[sum(done)]
