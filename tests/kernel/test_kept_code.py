import re

import nbclient
import nbformat
import pytest
from support.kernels import Kernel
from support.notebooks import Editor
from support.requests import last_prompt

from seshat_jupyter.cli import main
from seshat_jupyter.testing import call, error, reply

LOAD = "import pandas as pd\ndf = pd.DataFrame({'a': [1, 2, 3, 4], 'b': ['1', '2', 'x', '4']})"


def steps(*codes, answer="Done."):
    return reply(*(call("run_python", code=code) for code in codes)), answer


def code_of(source):
    return re.search(r"\) ---\n(.*?)\n?#>", source, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def bypass(home, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")


@pytest.fixture
def editor(model):
    with Kernel() as kernel:
        editor = Editor(kernel)
        editor.add(LOAD)
        yield editor


def test_a_cell_keeps_what_mattered_and_replays_it_with_no_model(kernel, model, which, monkeypatch):
    editor = Editor(kernel)
    editor.add(LOAD)
    script = [
        "df = df[df.a > 1]\nlen(df)",
        "n = 1; df.nope",
        "df.nope",
        "df.a.plot();",
        "df.to_csv('out.csv')",
        "print(len(df))",
        "df.a.sum().item()",
    ]
    model.add(*steps(*script, answer="It is 9.\rimport os\n\n- really"))
    editor.add("%%agent --to said\nSum it?")
    assert re.fullmatch(
        r"%%agent --to said\nSum it\?\n\n"
        r"# --- seshat: kept code v2 \([0-9a-f]{6} [0-9a-f]{6} out:df,n:\w+ in:df:\S+\) ---\n.*"
        r"\n#> It is 9.\n#> import os\n#>\n#> - really",
        editor.cells[1],
        re.DOTALL,
    )
    assert code_of(editor.cells[1]).splitlines() == [
        "df = df[df.a > 1]", "display(len(df))", "n = 1", "df.a.plot();",
        "import matplotlib.pyplot as plt", "plt.show()", "df.to_csv('out.csv')",
        "print(len(df))", "df.a.sum().item()",
    ]  # fmt: skip

    requests = len(model.requests)
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "never")
    with Kernel(which) as editor.kernel:
        replayed = editor.run_all()[1]
        assert "It is 9." in replayed.text and "Stale" not in replayed.text
        assert sum("image/png" in data for data in replayed.displays) == 1
        assert editor.kernel.value("[df.a.tolist(), n, said.text[:8]]") == [
            [2, 3, 4],
            1,
            "It is 9.",
        ]
        editor.run(0, ("1, 2, 3, 4", "1, 2, 3, 5"))
        assert "Stale" in editor.run(1).text
        assert len(model.requests) == requests

        model.add("Nine.")
        editor.add("%agent what was it?")
        assert "df = df[df.a > 1]" in last_prompt(model) and "It is 9." in last_prompt(model)

        failed = editor.run(1, ("n = 1", "n = 1 / 0"))
        assert failed.reply["ename"] == "ZeroDivisionError"
        assert "n = 1 / 0" in re.sub(r"\x1b\[[\d;]*m", "", failed.text)
        assert "runner.py" not in failed.text


def test_a_turn_with_no_code_does_not_ask_again_unless_told_to(editor, model):
    model.add("One.", "Two.", "Three.", "Four.")
    editor.add("%%agent\nHello")
    assert "One." in editor.run(1).text
    assert "Two." in editor.run(1, ("%%agent", "%%agent --fresh")).text
    assert "Two." in editor.run(1).text and "--fresh" not in editor.cells[1]
    editor.run(1, ("%%agent", "%%agent --no-keep"))
    assert "Four." in editor.run(1).text
    assert editor.cells[1] == "%%agent --no-keep\nHello"


@pytest.mark.parametrize("cell_ids", [True, False])
@pytest.mark.parametrize(
    ("between", "out_of_date"),
    [
        ("other = 1", False),
        (LOAD, False),
        ("df.loc[0, 'b'] = 'mine'", True),
        ("%agent_usage\ntotal = df.a.sum()", True),
    ],
)
def test_asking_again_replaces_the_block(model, cell_ids, between, out_of_date):
    with Kernel() as kernel:
        editor = Editor(kernel, cell_ids)
        editor.add(LOAD)
        model.add(*steps("df['a'] += 1"), *steps("df['a'] *= 10"))
        editor.add("%%agent\nadd one")
        kernel.run(between, cell_id="c0" if between == LOAD and cell_ids else None)
        asked = editor.run(1, ("add one", "times ten"))
        assert asked.ok and ("out of date" in asked.text) == out_of_date
        assert code_of(editor.cells[1]) == "df['a'] *= 10"
        assert kernel.value("df.a.tolist()") == [10, 20, 30, 40]
        assert "new version of a cell" in str(model.requests[-1].body)


def test_undo_brings_back_what_asking_again_took_back(editor, model):
    kernel = editor.kernel
    model.add(*steps("clean = df[df.a > 1]"), "Which column?")
    editor.add("%%agent\nclean it")
    assert "Changed clean" in editor.run(1, ("clean it", "tidy it")).text
    for magic, there in [("undo", True), ("redo", False), ("undo", True), ("undo", False)]:
        assert kernel.run(f"%agent_{magic}").ok
        assert kernel.value("'clean' in globals()") == there


def test_the_persons_edits_to_a_block_are_shown_when_it_is_replaced(editor, model):
    model.add(*steps("df['a'] += 1"), *steps("df['a'] *= 10"))
    editor.add("%%agent\nadd one")
    editor.run(1)
    editor.run(1, ("+= 1", "+= 5\nmine = 1"))
    assert "mine = 1" in editor.run(1, ("add one", "times ten")).text
    assert editor.kernel.value("df.a.tolist()") == [10, 20, 30, 40]


def test_a_refusal_is_not_kept_as_the_answer(editor, model):
    model.add(*steps("x = 1", answer="I may not."))
    assert editor.add("%%agent --mode never\ngo").ok
    assert editor.cells[1] == "%%agent --mode never\ngo"


def test_steps_with_effects_are_kept_however_they_are_spelled(editor, model):
    editor.add("import shutil\ndef export(): df.to_csv('in.csv')\nitems = [1, 2]")
    effects = ["export()", "df.to_json(path_or_buf='o.json')", "shutil.copy('in.csv', 'b.csv');"]
    model.add(*steps(*effects, "df.to_json()", "v = items.pop() + 'x'", "len(df)"))
    editor.add("%%agent\ngo")
    kept = code_of(editor.cells[2]).splitlines()
    assert kept[:6] == [*effects, "display(df.to_json())", "try:", "    v = items.pop() + 'x'"]
    assert "Restored b.csv, in.csv, items, o.json." in editor.kernel.run("%agent_undo").text


def test_nothing_of_the_persons_is_overwritten_for_good(editor, model):
    editor.add("open('z.py', 'w').write('z = 1'); res = 'precious'")
    model.add(*steps("%load z.py"))
    editor.add("%agent --to res my prompt")
    assert editor.cells[2] == "%agent --to res my prompt"
    editor.add("%agent_undo")
    assert editor.kernel.value("res") == "precious"


def test_a_typo_in_kept_code_reads_as_in_any_cell(editor, model):
    model.add(*steps("x = 1"))
    editor.add("%%agent\ngo")
    failed = editor.run(1, ("x = 1", "x = (1"))
    assert "line 1: x = (1\nSyntaxError" in failed.text and "seshat_jupyter" not in failed.text


def test_asking_again_in_vain_loses_nothing(editor, model):
    model.add(*steps("df['a'] += 1"), error(401, "no"))
    editor.add("%%agent\nadd one")
    assert not editor.run(1, ("add one", "add two")).ok
    assert editor.kernel.value("df.a.tolist()") == [2, 3, 4, 5]
    assert code_of(editor.cells[1]) == "df['a'] += 1"
    editor.add("%agent_undo")
    assert editor.kernel.value("df.a.tolist()") == [1, 2, 3, 4]


@pytest.mark.parametrize("choice", ["Undo", "Keep"])
def test_a_failed_turn_that_changed_state_offers_undo_or_keep(editor, model, choice):
    kernel = editor.kernel
    model.add(call("run_python", code="df['a'] += 1"), error(401, "no"))
    assert "stopped after it had changed df" in editor.add("%%agent\nadd one").text
    kernel.click(choice)
    kernel.until(lambda: re.search("Undid|Run this cell again", str(kernel.widgets)))
    if choice == "Keep":
        assert editor.run(1).ok and code_of(editor.cells[1]) == "df['a'] += 1"
    assert kernel.value("df.a.tolist()") == ([2, 3, 4, 5] if choice == "Keep" else [1, 2, 3, 4])


def test_an_undone_block_asks_again_even_after_a_restart(editor, model):
    model.add(*steps("df['a'] += 1"))
    editor.add("%%agent\nadd one")
    assert "will ask again" in editor.kernel.run("%agent_undo").text
    model.add(*steps("df['a'] += 2"))
    with Kernel() as editor.kernel:
        editor.run_all()
        assert code_of(editor.cells[1]) == "df['a'] += 2"
        assert editor.kernel.run("%agent_undo\n%agent_redo").ok
        assert "Kept code ran" in editor.run(1).text


def test_the_export_runs_without_the_package(editor, model, capsys):
    model.add(*steps("df['a'] += 1\ndf", "total = int(df.a.sum())", answer="It is 14."), "Hi.")
    editor.add("%load_ext seshat_jupyter\nif True:\n    %agent_usage")
    editor.add("%%agent --to said\nAdd one\nand sum it")
    editor.add("%agent hello?")
    editor.cells += [
        "%%agent\nnever asked",
        "import sys\nprint(total, said.text, 'seshat_jupyter' in sys.modules)",
    ]
    editor.save("work.ipynb")
    said = editor.kernel.run("%agent_export --notebook work.ipynb").text
    assert "only comments: cell 5 (%%agent never asked)." in said
    assert "skipped: cell 2 (%load_ext seshat_jupyter), cell 4 (%agent hello?)." in said

    plain = nbformat.read("work-plain.ipynb", as_version=4)
    nbformat.validate(plain)
    assert plain.cells[2].source.startswith("# Add one\n# and sum it\n")
    assert nbclient.execute(plain).cells[-1].outputs[0].text == "14 It is 14. False\n"
    assert main(["export", "work.ipynb"]) == 1
    assert main(["export", "work.ipynb", "work.ipynb", "--force"]) == 1
    assert main(["export", "work.ipynb", "--force"]) == 0
    assert re.search("already exists.*notebook itself", capsys.readouterr().err, re.DOTALL)


def test_fix_sees_the_failing_frame_and_must_run_its_repair(editor, model):
    assert "no error to fix" in editor.kernel.run("%agent_fix").text
    editor.add("def total(frame):\n    column = 'bee'\n    return frame[column].count()\ntotal(df)")
    model.add("Use b.", "Really, use b.")
    assert "not checked" in editor.kernel.run("%agent_fix").text
    model.add("Use b.", *steps("print(df['b'].count())"))
    assert editor.add("%agent_fix").ok
    sent = str(model.requests[-1].body)
    assert "Variables inside total()" in sent and re.search(r"column: .*bee", sent)
    assert editor.cells[-1].endswith("frame[column].count()\nprint(df['b'].count())")
