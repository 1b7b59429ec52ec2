"""Who sees the cells that a step changed."""

import json

import pandas as pd
import pytest

from seshat_jupyter import events
from seshat_jupyter.testing import call

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


@pytest.fixture
def run(open_session, model):
    def step(code, frame, **settings):
        space = {"df": pd.DataFrame(frame)}
        session = open_session(namespace=space, permission_mode="bypass", **settings)
        model.add(call("run_python", code=code), "Done.")
        [record] = session.submit_message("Go").calls
        return record.result, json.dumps(model.requests[-1].body["messages"][-1])

    return step


@pytest.mark.parametrize("privacy", ["secrets", "schema"])
def test_the_table_is_for_the_person_and_examples_follow_privacy(run, privacy):
    frame = {"name": ["Gone", "Kept"], "amt": [1.0, 31337.0]}
    result, sent = run("df = df[1:].copy(); df['amt'] *= 2", frame, privacy=privacy)
    assert [row.cells[1] for row in result.rows[0].rows] == ["'Kept'", "'Gone'"]
    assert "31337.0 → 62674.0" in result.changes[0]
    assert "1 value changed" in sent
    assert "Gone" not in sent and "Kept" not in sent
    assert ("31337" in sent) == (privacy == "secrets")


@pytest.mark.parametrize(
    ("name", "cell", "secret"),
    [
        ("note", "x" * 25 + " " + TOKEN, TOKEN[:9]),
        ("note", ["x" * 25, TOKEN], TOKEN[:7]),
        ("password", "hunter2-Xy9", "hunter2"),
        ("API key", "Zx81-kq0Lm27", "Zx81"),
    ],
)
def test_secrets_in_cells_are_redacted_before_they_are_cut(run, name, cell, secret):
    result, sent = run("df[df.columns[1]] = None", {"id": [1], name: [cell]})
    assert "[REDACTED:" in str(result.rows)
    assert secret not in f"{sent} {result.rows} {result.changes}"


def test_a_subagent_step_shows_its_rows(open_session, model):
    space, seen = {"df": pd.DataFrame({"x": [1, 2]})}, []
    session = open_session(namespace=space, permission_mode="bypass")
    model.add(call("agent", type="general", task="Work", variables=["df"]))
    model.add(call("run_python", code="df.loc[1, 'x'] = 9"), "Changed.", "Done.")
    session.submit_message("Go", on_event=seen.append)
    step = next(event.record for event in seen if isinstance(event, events.ToolEnded))
    assert step.call.name == "run_python in agent-1 (general)"
    assert [(row.cells, row.was) for row in step.result.rows[0].rows] == [(("9",), ("2",))]
