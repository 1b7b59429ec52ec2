import pytest
from support.kernels import Kernel

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call

PROPOSE = call("exit_plan_mode", plan="1. Sort\n2. Sum")
CELL = "%%agent --plan --mode bypass\nSum them."


@pytest.fixture
def kernel(model):
    with Kernel() as started:
        started.run("rows = [3, 1, 2]")
        yield started


def test_a_planned_cell_from_refusal_to_undo(kernel, model, step):
    model.add(PROPOSE, "Nobody approved it.", PROPOSE, "Rejected.")
    assert kernel.run(CELL, attended=False, cell_id="a").reply["payload"] == []
    kernel.show_widget(cell := kernel.start(CELL, cell_id="a"))
    kernel.click("Reject")
    assert kernel.finish(cell).reply["payload"] == []

    steps = [step(1, "rows.sort()"), step(2, "total = -1"), call("undo_plan")]
    model.add(PROPOSE, *steps, step(2, "total = sum(rows)"), "It is 6.")
    kernel.show_widget(cell := kernel.start(CELL, cell_id="a"))
    kernel.click("Approve plan")
    [kept] = kernel.finish(cell).reply["payload"]
    assert kept["text"].endswith("---\nrows.sort()\ntotal = sum(rows)\n#> It is 6.")

    assert "Undid: step 2, Sum" in kernel.run("%agent_call undo_plan()").text
    assert kernel.value("[rows, 'total' in dir()]") == [[1, 2, 3], False]
    model.add("Asked again.")
    assert "Asked again." in kernel.run(kept["text"], cell_id="a").text
    assert kernel.value("rows") == [1, 2, 3]  # With no new plan approved, the old work stays.


def test_a_cell_whose_plan_was_never_approved_keeps_no_block(kernel, model):
    model.add("I would sort them.")
    assert kernel.run(CELL, cell_id="a").reply["payload"] == []


def test_the_boards_follow_a_reset_and_a_resume(open_session, model):
    session = open_session()
    model.add(call("task_create", subject="Sort", description="The rows."), "Noted.")
    session.submit_message("go")
    first = session.id
    session.reset()
    assert state_of(session).boards["tasks"].rows == ()
    session.resume(first)
    assert [row.text for row in state_of(session).boards["tasks"].rows] == ["Sort"]
