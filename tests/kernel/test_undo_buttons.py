import json
import re

import pytest
from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.testing import call


@pytest.fixture
def editor(model, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    with Kernel() as kernel:
        editor = Editor(kernel)
        editor.add("xs = []")
        yield editor


def change(editor, model, code, magic="%agent "):
    model.add(call("run_python", code=code), "Done.")
    return editor.add(f"{magic}{code}")


def click(kernel, label, until):
    kernel.click(label)
    kernel.until(lambda: re.search(until, json.dumps(kernel.widgets)))


def test_an_older_turn_keeps_a_button_that_takes_the_later_ones_too(editor, model):
    kernel = editor.kernel
    change(editor, model, "xs.append(1)")
    change(editor, model, "ys = 2")
    model.add("Hello.")
    editor.add("%agent hi")
    assert "Changed xs. Later turns changed ys." in json.dumps(kernel.widgets)
    kernel.click("Undo this and later turns")  # A double click.
    click(kernel, "Undo this and later turns", "Undid: xs.append.*Undid too: ys = 2, hi")
    assert kernel.value("[xs, 'ys' in globals()]") == [[], False]
    kernel.run("%agent_redo\n%agent_redo")
    kernel.click("Undo")
    click(kernel, "Undo", "Undid: ys = 2")
    assert kernel.value("[xs, 'ys' in globals()]") == [[1], False]
    click(kernel, "Redo", "Redid: ys = 2")
    assert kernel.value("ys") == 2


def test_a_conflict_in_any_turn_stops_them_all(editor, model):
    kernel = editor.kernel
    change(editor, model, "xs.append(1)")
    change(editor, model, "ys = 2")
    editor.add("xs.append('mine')")
    click(kernel, "Undo this and later turns", "You have changed xs since")
    assert kernel.value("[xs, ys]") == [[1, "mine"], 2]
    click(kernel, "Undo anyway", "set aside")
    assert kernel.value("[xs, 'ys' in globals()]") == [[], False]


def test_undoing_a_turn_that_changed_nothing_says_what_comes_next(editor, model):
    change(editor, model, "xs.append(1)")
    model.add("Hello.")
    editor.add("%agent hi")
    assert (
        "Undo again to take back 'xs.append(1)', which changed xs."
        in editor.add("%agent_undo").text
    )


def test_an_undo_that_cannot_be_recorded_is_whole_and_says_so(editor, model):
    change(editor, model, "xs.append(1)", "%%agent\n")
    (blocked := seshat_home() / "undone.lock").mkdir()
    undone = editor.kernel.run("%agent_undo")
    assert undone.ok and "could not be saved" in undone.text and editor.kernel.value("xs") == []
    blocked.rmdir()
    editor.kernel.run("1")
    model.add("Asked again.")
    with Kernel() as editor.kernel:
        assert "Asked again." in editor.run_all()[1].text


@pytest.mark.parametrize("unreadable", ["undone.json", "notebooks.json", "config.toml", "."])
def test_kept_code_runs_whatever_is_wrong_with_the_home(
    editor, model, monkeypatch, tmp_path, unreadable
):
    change(editor, model, "xs.append(1)", "%%agent\n")
    monkeypatch.setenv("SESHAT_HOME", str(home := tmp_path / "broken"))
    monkeypatch.setenv("JPY_SESSION_NAME", "work.ipynb")
    home.touch() if unreadable == "." else (home / unreadable).mkdir(parents=True)
    with Kernel() as editor.kernel:
        replayed = editor.run_all()[1]
        assert replayed.ok and "Done." in replayed.text and editor.kernel.value("xs") == [1]
