"""The notebooks and the manual's examples really run."""

import re
import shutil

import nbclient
import nbformat
import pytest
from support.isolation import REPOSITORY
from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter.testing import call, reply


def python(code):
    return call("run_python", code=code)


SCRIPTS = {
    "find-hidden-state": ([], ["NameError", "ToolError", "passed. 4 of 4"]),
    "host-api": ([], ["Profile analyst", "deny rule", "a hook", "turn.completed", "0.04"]),
    "clean-undo-replay": (
        [python("hotels = hotels.dropna()"), "Dropped them."],
        ["Undid: Drop every row", "Kept code ran", "True"],
    ),
    "databases": (
        [
            call("sql_execute", statement="delete from hotels where year < 2000", connection="con"),
            "Deleted them.",
        ],
        ["hotels: about 592 rows", "yearly", "New South Wales", "Committed.", "2000"],
    ),
    "mcp": (
        [
            call("tool_search", query="convert time"),
            call(
                "mcp__time__convert_time",
                source_timezone="UTC",
                time="23:30",
                target_timezone="Asia/Tokyo",
            ),
            "It ends the next morning.",
        ],
        ["with 2 tools", "+5.5h", "T08:30:00+09:00", "forbids it", "time is removed"],
    ),
    "quickstart": (
        [
            python("sales.groupby('region').revenue.sum().idxmax()"),
            "It is the first.",
            python("sales.groupby('year').revenue.sum().plot.bar();"),
            "It rises.",
        ],
        ["New South Wales", "image/png", "2 turns"],
    ),
}


PLANNED = "plan-and-subagents"  # It needs somebody to approve the plan.
NAMES = sorted(p.stem for p in REPOSITORY.glob("notebooks/*.ipynb") if p.stem != PLANNED)


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_runs_from_top_to_bottom(name, model, monkeypatch, tmp_path):
    script, expected = SCRIPTS[name]
    model.add(*script)
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "notebooks", tmp_path / "notebooks"))
    notebook = nbclient.execute(nbformat.read(f"{name}.ipynb", as_version=4))
    outputs = str([cell.get("outputs") for cell in notebook.cells])
    assert [text for text in expected if text not in outputs] == []
    assert not model.remaining


def open_example(kernel, name):
    editor, cells = Editor(kernel), nbformat.read(f"{name}.ipynb", 4).cells
    editor.cells = [cell.source for cell in cells if cell.cell_type == "code"]
    return editor


def test_the_undo_button_may_stand_in_for_the_magic(model, monkeypatch, tmp_path):
    model.add(*SCRIPTS["clean-undo-replay"][0])
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "notebooks", tmp_path / "notebooks"))
    with Kernel() as kernel:
        editor = open_example(kernel, "clean-undo-replay")
        for index, source in enumerate(editor.cells):
            cell = editor.run(index)
            if source.startswith("%agent Drop"):
                kernel.click("Undo")
                kernel.until(lambda: "Undid" in str(kernel.widgets))
        assert cell.text == "True"


def test_the_notebook_on_hidden_state_passes_its_own_check(monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "notebooks", tmp_path / "notebooks"))
    monkeypatch.setenv("JPY_SESSION_NAME", "find-hidden-state.ipynb")
    with Kernel() as kernel:
        for cell in nbformat.read("find-hidden-state.ipynb", 4).cells:
            if cell.cell_type == "code":
                kernel.run(cell.source, cell_id=cell.id)
        checked = kernel.run("%agent_verify")
        assert checked.ok, checked.text


def test_the_planned_analysis_runs_with_a_person_to_approve_it(model, monkeypatch, tmp_path):
    def step(number, status):
        return call("update_plan_progress", step=number, status=status)

    def delegate(task):
        return call("agent", type="general", task=task, variables=["recent"])

    model.add_for(
        "SUB growth", python("print(recent.groupby('region').revenue.sum().idxmax())"), "Found A."
    )
    model.add_for("SUB occupancy", python("recent = recent.head(1)"), "Found B.")
    model.add(
        call("exit_plan_mode", plan="1. Filter\n2. Delegate\n3. Plot"),
        reply(
            step(1, "started"),
            python("recent = hotels[hotels.year >= 2007]"),
            step(1, "completed"),
        ),
        reply(
            step(2, "started"),
            delegate("SUB growth"),
            delegate("SUB occupancy"),
            step(2, "completed"),
        ),
        reply(
            step(3, "started"),
            python("yearly = recent.groupby('year').revenue.sum()"),
            step(3, "completed"),
        ),
        "All three are done.",
    )
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.chdir(shutil.copytree(REPOSITORY / "notebooks", tmp_path / "notebooks"))
    shown = ""
    with Kernel() as kernel:
        editor = open_example(kernel, PLANNED)
        for index, source in enumerate(editor.cells):
            cell = kernel.start(source, cell_id=f"c{index}")
            if "--plan" in source:
                kernel.show_widget(cell)
                kernel.click("Approve plan")
                editor.cells[index] = kernel.finish(cell).reply["payload"][0]["text"]
            assert kernel.finish(cell).ok, cell.text
            shown += cell.text
        for magic in ("%agent_call undo_plan()", "%agent_call redo_plan()"):
            cell = kernel.run(magic)
            assert cell.ok, cell.text
            shown += cell.text
        assert all(cell.ok for cell in editor.run_all())
    for text in ("[done] 3. Plot", "Found A.", "Found B.", "592 rows in all, 304 recent", "yearly"):
        assert text in shown
    assert not model.remaining


def test_the_api_example_runs(model, capsys):
    model.add(call("churn", segment="new"), "No.")
    page = (REPOSITORY / "docs" / "python-api.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "No. end_turn" in capsys.readouterr().out
    assert b"0.04" in model.requests[-1].raw
