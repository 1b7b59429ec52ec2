"""Colab and VS Code, by the execute requests that they send."""

import html
import re
import uuid
from pathlib import Path

import nbformat
import pytest
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter.store import undone
from seshat_jupyter.store.records import write_record
from seshat_jupyter.testing import call

ASK = "%%agent\nAdd one."


@pytest.fixture(autouse=True)
def bypass(home, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")


def colab(id):
    return {"metadata": {"colab": {"cell_id": id}}}


def vscode(path, handle):
    # A notebook that was made in Colab has this metadata, and VS Code passes it on.
    uri = f"vscode-notebook-cell:{path.as_posix()}#W{handle}sZmlsZQ%3D%3D"
    return {"metadata": {"cellId": uri, "colab": {"base_uri": "https://localhost:8080/"}}}


def open_in_vscode(kernel, path):
    kernel.client.session.session = str(uuid.uuid4())
    kernel.run(f"__vsc_ipynb_file__ = {str(path)!r}")


def write_notebook(path, *sources):
    cells = list(map(nbformat.v4.new_code_cell, sources))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def to_copy(cell):
    """The text of the last block of code, as a browser would copy it."""
    block = re.findall(r"<pre[^>]*>(.*?)</pre>", cell.html, re.DOTALL)[-1]
    return html.unescape(re.sub("<[^>]+>", "", block))


def rewritten(cell):
    (payload,) = cell.reply["payload"]
    assert payload["replace"]
    return payload["text"]


def test_the_oldest_kernel_shows_colab_what_to_copy(model, monkeypatch):
    write_notebook(path := Path.cwd() / "sales.ipynb", "n = 1")
    monkeypatch.setenv("JPY_SESSION_NAME", str(path))
    with Kernel("oldest") as kernel:
        kernel.run("n = 1", **colab("a"))
        model.add(call("run_python", code="if n < 9:\n    n += 1"), "Added.")
        asked = kernel.run(ASK, **colab("b"))
        assert not asked.reply["payload"] and "replace this cell's text" in asked.text
        copied = to_copy(asked)
        assert copied.startswith(ASK)

        kernel.run("n = 1", **colab("a"))
        assert "Kept code ran" in kernel.run(copied, **colab("b")).text
        assert kernel.value("n") == 2

        # Only its id tells that this is the same cell, whose earlier turn is taken back.
        model.add(call("run_python", code="n += 10"), "Added ten.")
        kernel.run("%%agent\nAdd ten.", **colab("b"))
        assert kernel.value("n") == 11

        kernel.run("print(m)", **colab("c"))
        model.add(call("run_python", code="print(n)"), "A typo.")
        fixed = kernel.run("%agent_fix", **colab("d"))
        assert not fixed.reply["payload"] and "next cell" not in fixed.text
        assert to_copy(fixed).strip() == "print(n)"

        insert = {"edit_mode": "insert", "cell_type": "code", "new_source": "z = 3"}
        model.add(call("notebook_edit", notebook_path=str(path), **insert), "There.")
        proposed = kernel.run("%agent Add a cell.", **colab("e"))
        assert "Proposed" in results(model)[-1]
        assert not proposed.reply["payload"] and "A cell for you to add" in proposed.text

        model.add("Hello.")
        unknown = kernel.run("%%agent\nHi")
        assert to_copy(unknown).strip() == rewritten(unknown)


def test_vscode_s_cell_numbers_do_not_outlive_the_open_file(model, tmp_path):
    write_notebook(path := tmp_path / "sales.ipynb", "n = 1", ASK)
    with Kernel() as kernel:
        open_in_vscode(kernel, path)
        kernel.run("n = 1", **vscode(path, 0))
        model.add(call("run_python", code="n += 1"), "Added.")
        asked = kernel.run(ASK, **vscode(path, 1))
        assert "replace this cell's text" not in asked.text
        kept = rewritten(asked)

        # The kernel lives on, and another cell has that number now.
        open_in_vscode(kernel, path)
        model.add(call("run_python", code="m = 5"), "Made.")
        other = kernel.run("%%agent\nMake m.", **vscode(path, 1))
        assert other.ok and kernel.value("[n, m]") == [2, 5]
        kernel.run("%agent_undo", **vscode(path, 2))
        kernel.run("%agent_undo", **vscode(path, 2))
        assert kernel.value("n") == 1
        model.add("Noted.")
        kernel.run("%agent Remember the plums.", **vscode(path, 3))

    renamed = path.rename(tmp_path / "renamed.ipynb")
    write_notebook(path, "unrelated = 1")
    for file, resumes in ((path, False), (renamed, True)):
        with Kernel() as kernel:
            open_in_vscode(kernel, file)
            kernel.run("n = 1", **vscode(file, 0))
            model.add("Asked again.")
            assert "Asked again." in kernel.run(kept, **vscode(file, 1)).text
            assert kernel.value("n") == 1
            assert ("plums" in str(model.requests[-1].body)) == resumes


URI = "vscode-notebook-cell:/old.ipynb#W1sZmlsZQ%3D%3D"


@pytest.mark.parametrize(
    ("stored", "asking", "applies"),
    [
        ("saved-1", "saved-1", True),
        ("saved-1", "saved-2", False),
        ("", "saved-1", True),
        ("saved-1", None, True),
        ("saved-1", f"client:a {URI}", True),
        (URI, "saved-1", True),
        (URI, f"client:a {URI.replace('old', 'new')}", True),
        (f"client:a {URI}", f"client:a {URI.replace('W1', 'W2')}", False),
        ("colab a", "saved-1", True),
    ],
)
def test_an_undone_mark_applies_unless_the_cell_is_surely_another(stored, asking, applies):
    write_record("undone", "key", stored)
    assert undone.is_marked("key", asking) == applies
