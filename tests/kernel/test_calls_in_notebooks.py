"""Verifying and exporting a notebook that has `%agent_call` lines, or that is not saved."""

from pathlib import Path

import nbclient
import nbformat
import pytest
from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter.analysis.tool_calls import RUNS_CODE
from seshat_jupyter.cli import main
from seshat_jupyter.store.log import list_sessions
from seshat_jupyter.tools import builtin_tools

ALONE = "import sys; print('seshat_jupyter' in sys.modules)"


@pytest.fixture
def editor(model, monkeypatch):
    Path("data").mkdir()
    Path("data/a.csv").write_text("Sales\n\ncity;n\nOslo;1\nRome;2\nTotal;3\n")
    Path("data/b.csv").write_text("city,n\nLima,10\n")
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("work.ipynb").absolute()))
    with Kernel() as kernel:
        yield Editor(kernel)


def add_and_save(editor, *sources):
    for source in sources:
        assert (cell := editor.add(source)).ok, cell.text
    editor.save("work.ipynb")


def run_export():
    """Return what its last cell prints."""
    plain = nbformat.read("work-plain.ipynb", as_version=4)
    return "".join(output.text for output in nbclient.execute(plain).cells[-1].outputs)


def test_parameters_are_known_in_their_order():
    for name, parameters in RUNS_CODE.items():
        names = next(tool for tool in builtin_tools() if tool.name == name).signature.names
        assert parameters[: len(names)] == names


def test_calls_are_verified_and_exported_with_or_without_a_kernel(editor, capsys):
    add_and_save(
        editor,
        '%agent_call load_table(path="data/a.csv", name="a")',
        "from pathlib import Path\nDATA = Path('data')\nfiles = [str(DATA / 'b.csv')]",
        "%agent_call --to unused load_table(files[0], name='t' + '1')",
        "%agent_call run_python('x = int(a.n.sum())\\n%time y = x + 1')\ncode = 'z = y * 2'",
        "if True:\n    %agent_call run_python(code=code)",
        "%agent_call bash(command='echo once >> log')",
        f"print(x, y, z, t1.n.sum())\n{ALONE}",
    )
    said = editor.kernel.run("%agent_verify")
    assert said.ok and "both kernels: a, DATA, files, t1, x, y, code, z." in said.text, said.text
    assert "It lacks" not in said.text
    assert len(list(list_sessions())) <= 1
    assert main(["verify", "work.ipynb"]) == 0
    assert Path("log").read_text() == "once\n"

    assert main(["export", "work.ipynb"]) == 0
    assert "still needs" not in capsys.readouterr().out
    assert run_export() == "3 4 8 10\nFalse\n"
    assert "lacks" not in editor.kernel.run("%agent_export --force").text
    assert run_export() == "3 4 8 10\nFalse\n"


def test_arguments_that_only_a_kernel_knows(editor, capsys):
    add_and_save(
        editor,
        "import glob\nsums = []",
        "for f in sorted(glob.glob('data/*.csv')):\n"
        "    %agent_call load_table(f, 't')\n    sums.append(int(t.n.sum()))",
        f"print(sums)\n{ALONE}",
    )
    assert main(["verify", "work.ipynb"]) == 0
    assert main(["export", "work.ipynb"]) == 0
    said = capsys.readouterr().out
    assert "still needs seshat_jupyter for the %agent_call in cell 2 (for f in" in said
    assert "only a kernel knows the value of f" in said
    assert run_export() == "[3, 10]\nTrue\n"

    assert "still needs" not in editor.kernel.run("%agent_export --force").text
    assert run_export() == "[3, 10]\nFalse\n"
    Path("data/c.csv").write_text("n\n1\n")
    with pytest.raises(nbclient.exceptions.CellExecutionError, match="only the files that it was"):
        run_export()


def test_a_name_has_the_value_that_it_had_at_the_call(editor):
    load = "%agent_call load_table(f'data/{part}.csv', 't')\nprint(t.n.sum())"
    editor.cells.append(f"part = 'a'\n{load}\npart = 'b'\n{load}\npart = 'c'\n{ALONE}")
    editor.save("work.ipynb")
    assert main(["export", "work.ipynb"]) == 0
    assert run_export() == "3\n10\nFalse\n"


def test_results_that_other_cells_use(editor, capsys):
    add_and_save(
        editor,
        "%agent_call --to sum calculator(expression='6 * 7')",
        "%agent_call --to ran bash('echo once >> log')",
        "fine = not ran.is_error",
        "right = '42' in sum.text\nprint(right)",
    )
    said = editor.kernel.run("%agent_verify")
    assert said.ok and "both kernels: right." in said.text, said.text
    assert "cell 3 (fine = not ran.is_error) needs ran" in said.text
    assert Path("log").read_text() == "once\n"
    assert main(["export", "work.ipynb"]) == 0
    assert "other code uses its result, `sum`" in capsys.readouterr().out
    assert run_export() == "True\n"


def test_a_call_that_fails_names_its_cause(editor, capsys):
    add_and_save(editor, "x = 1\n%agent_call load_table('data/b.csv', 'b')")
    Path("data/b.csv").unlink()
    assert main(["verify", "work.ipynb"]) == 1
    said = capsys.readouterr().out
    assert "Cell 1 (x = 1) fails with ToolError: load_table did not succeed. " in said, said
    assert main(["export", "work.ipynb"]) == 0
    assert "its file cannot be examined now" in capsys.readouterr().out


def test_an_export_says_first_that_the_saved_file_is_behind(editor):
    add_and_save(editor, "x = 1")
    assert "It is from the last saved file" in editor.kernel.run("%agent_export").text
    editor.run(0, replace=("1", "2"))
    said = editor.kernel.run("%agent_export --force").text
    assert said.startswith("The export is from the last saved file, which lacks 1 cell")
    assert "The latest: x = 2" in said
