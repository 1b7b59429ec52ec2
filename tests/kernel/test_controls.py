from pathlib import Path

import pandas as pd
import pytest
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter.testing import call, reply

EITHER = pytest.mark.parametrize("which", ["newest", "oldest"])


@pytest.fixture
def kernel(model):
    with Kernel() as started:
        yield started


def state(kernel, **known):
    return kernel.widgets[kernel.until(lambda: kernel.find_widget(**known))]


def choose(kernel, label, **known):
    widget = kernel.until(lambda: kernel.find_widget(**known))
    labels = [text.partition(":")[0] for text in kernel.widgets[widget]["_options_labels"]]
    update = {"method": "update", "state": {"index": labels.index(label)}, "buffer_paths": []}
    kernel._send(widget, update)


def chosen(kernel, **known):
    shown = state(kernel, **known)
    return shown["_options_labels"][shown["index"]].partition(":")[0]


def test_panels_follow_changes_made_elsewhere(kernel):
    kernel.run("%agent_mode\n%agent_model\n%agent_tools grep")
    listing = kernel.run("%agent_config")
    kernel.run("%agent_mode bypass  # for now\n%agent_config deny grep\n%agent_model compat:other")
    assert chosen(kernel, _model_name="RadioButtonsModel") == "bypass"
    assert state(kernel, description="Model")["value"] == "other"
    assert {"value": False, "disabled": True}.items() <= state(kernel, description="grep").items()
    assert "compat:other" in listing.text

    choose(kernel, "on_request", _model_name="RadioButtonsModel")
    assert "is on_request" in kernel.run("%agent_config permission_mode").text
    kernel.run("%agent_config --remove deny grep")
    assert state(kernel, description="grep")["value"]
    kernel.run("import os; os.environ['SESHAT_DENY'] = 'grep'")
    assert not state(kernel, description="grep")["value"]


@EITHER
def test_a_picker_acts_during_a_turn(model, which):
    slowly = reply("Wait. " * 30, call("run_python", code="x = 1"), chunk_delay=0.1)
    model.add(slowly, "Refused.")
    with Kernel(which) as kernel:
        kernel.run("%agent_mode")
        turn = kernel.start("%agent --mode bypass go")
        kernel.until(lambda: "Wait." in turn.text)
        kernel.until(lambda: chosen(kernel, _model_name="RadioButtonsModel") == "bypass")
        choose(kernel, "never", _model_name="RadioButtonsModel")
        kernel.finish(turn)
        assert not kernel.value("'x' in globals()")
        assert "Denied" in str(results(model))


def test_the_form_offers_choices_removes_rules_and_remembers(kernel, home):
    kernel.run("%agent_config deny ssh, glob # both\n%agent_config")
    choose(kernel, "privacy", tooltip="Setting")
    kernel.until(lambda: state(kernel, tooltip="Value").get("_options_labels"))
    assert state(kernel, tooltip="Value")["_options_labels"] == ["secrets", "schema", "off"]
    choose(kernel, "schema", tooltip="Value")
    kernel.set_widget(True, description="Remember on this computer")
    kernel.click("Set")
    choose(kernel, "deny", tooltip="Setting")
    kernel.click("Remove")
    assert "deny is glob," in kernel.run("%agent_config deny").text
    assert 'privacy = "schema"' in (home / "seshat/config.toml").read_text()


def test_a_caution_is_a_note_and_no_warning(kernel):
    for lines in (
        "%agent_tools --remove bash",
        "%agent_tools --restore bash\n%agent_config deny bash",
    ):
        cell = kernel.run(lines)
        assert "Python can run any command" in cell.html and "Warning" not in cell.text


def test_a_call_takes_python_values(kernel):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"p": [1, 2, 6], "unit price": [4, 4, 7]}).to_excel(book, index=False)
        pd.DataFrame({"q": [1, 2]}).to_excel(book, sheet_name="Other", index=False)
    kernel.run("from pathlib import Path; import numpy as np; label, n = 'unit price', 7")
    for line, shown in [
        ("load_table(Path('book.xlsx'), 'df', sheet=1)  # the first (of two)", "Sheet1"),
        ("load_table(Path('book.xlsx'), 'd2', sheet=np.int64(2))", "Other"),
        ("statistics('mean', variable=df.p) # it's the mean", "df.p"),
        ("statistics('mean', variable=df[label])", "5"),
        ("statistics('mean', data=df.p * 11)", "33"),
        ("inspect_variable(df)", "unit price"),
        ("inspect_variable(n)", "7"),
        ("list_variables  # all", "d2"),
        ("write_file('a#b.txt', '# (x)') # note", "a#b.txt"),
    ]:
        cell = kernel.run(f"%agent_call {line}")
        assert cell.ok and shown in cell.text, cell.text
    assert not kernel.run("%agent_call write_file('a.txt', content=df)").ok
    assert not Path("a.txt").exists()
