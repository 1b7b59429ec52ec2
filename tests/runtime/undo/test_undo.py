import numpy as np
import pandas as pd
import pytest
from support.requests import results

from seshat_jupyter import TurnError
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, reply


@pytest.fixture
def space():
    df = pd.DataFrame({"id": [1, 2, 3, 4], "amount": ["1", "2", "x", None]})
    return {"pd": pd, "np": np, "df": df, "same": df}


@pytest.fixture
def session(open_session, space):
    return open_session(namespace=space, permission_mode="bypass")


@pytest.fixture
def turn(session, model):
    def run(*steps, prompt="go"):
        model.add(reply(*(call("run_python", code=code) for code in steps)), "Done.")
        return session.submit_message(prompt)

    return run


def test_the_model_and_the_person_both_get_the_diff(turn, model):
    [record] = turn("df['amount'] = pd.to_numeric(df.amount, errors='coerce')").calls
    [line], [warning] = record.result.changes, record.result.warnings
    assert "amount: text → float" in line and "1 new null" in line
    assert line in results(model)[0] and warning in results(model)[0]


def test_rescaling_in_place_is_not_called_unrelated_data(turn, space):
    space["small"] = pd.DataFrame({"a": [1, 2, 3, 4]})
    assert turn("small['a'] *= 10").calls[0].result.warnings == ()
    [warning] = turn("small = pd.DataFrame({'a': [717, 5, 93]})").calls[0].result.warnings
    assert "unrelated" in warning


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_undo_and_redo_move_variables_and_conversation_many_turns_deep(turn, session, space, model):
    original = space["df"].copy()
    turn("df.dropna(inplace=True)", prompt="first prompt")
    turn("df.loc[0, 'id'] = 0", "extra = [df]", prompt="second prompt")
    turn("del df", prompt="third prompt")
    assert [session.undo().prompt for _ in range(3)] == [
        "third prompt",
        "second prompt",
        "first prompt",
    ]
    pd.testing.assert_frame_equal(space["df"], original)
    assert space["df"] is space["same"] and "extra" not in space
    with pytest.raises(TurnError, match="nothing to undo"):
        session.undo()

    session.redo()
    assert len(space["df"]) == 3
    turn("1")
    assert b"first prompt" in model.requests[-1].raw
    assert b"second prompt" not in model.requests[-1].raw
    with pytest.raises(TurnError, match="nothing to redo"):
        session.redo()


def test_later_changes_are_never_lost(turn, session, space):
    turn("df['id'] += 10")
    space["df"].loc[0, "id"] = 99
    space["unrelated"] = 1
    with pytest.raises(TurnError, match="You have changed df"):
        session.undo()
    assert space["df"].id.tolist() == [99, 12, 13, 14]
    assert "df" in session.undo(force=True).overwritten
    assert (space["df"].id.tolist(), space["unrelated"]) == ([1, 2, 3, 4], 1)
    session.redo()
    assert space["df"].id.tolist() == [99, 12, 13, 14]


def test_undo_names_what_it_cannot_restore(turn, session, space):
    space["rows"] = (n for n in range(9))
    turn("first = next(rows)\ndf.to_csv('out.csv')")
    said = str(session.undo())
    assert "Not restored: rows" in said and "Restored first, out.csv." in said


def test_the_oldest_checkpoints_go_first_at_the_cap(turn, session, space):
    session.configure(undo_memory="20 MB")
    space["big"] = np.zeros(1_000_000)
    for _ in range(4):
        turn("big = big + 1")
    session.undo()
    session.undo()
    assert space["big"][0] == 2
    with pytest.raises(TurnError, match="undo_memory"):
        session.undo()
    assert space["big"][0] == 2


def test_load_table_shows_and_runs_the_same_pandas_call(open_session, model):
    asked, space = [], {}
    session = open_session(
        namespace=space, on_approval=lambda request: asked.append(request) or True
    )
    (state_of(session).host.workspace / "a.csv").write_text(
        "zip;price;day\n01234;1,5;03/04/2025\n99999;2,25;05/04/2025\n"
    )
    model.add(
        call("load_table", path="a.csv", name="t"),
        call("load_table", path="a.csv", name="t", date_order="dmy"),
        "Loaded.",
    )
    loaded = session.submit_message("load").calls[-1]
    assert "date_order" in results(model)[0]
    assert space["t"].iloc[0].tolist() == ["01234", 1.5, pd.Timestamp("2025-04-03")]
    exec(loaded.preview.text, again := {})
    pd.testing.assert_frame_equal(again["t"], space["t"])
    session.undo()
    assert "t" not in space
