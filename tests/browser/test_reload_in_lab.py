"""After a reload, the agent's cells are there as they ran, with all that they put out."""

import json
import re

import nbformat
import pytest
from playwright.sync_api import expect
from support.kernels import kernel_command
from support.lab import Sidebar

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

NOTEBOOK = "jupyterapp.shell.currentWidget.model.sharedModel"


def python(code):
    return call("run_python", code=code)


def waits_for(path):
    return f"import os, time\nwhile not os.path.exists({str(path)!r}): time.sleep(0.05)"


def insert(notebook, index, source):
    script = f"([i, source]) => {{ {NOTEBOOK}.insertCell(i, {{cell_type: 'code', source}}) }}"
    notebook.page.evaluate(script, [index, source])


def prompts(notebook):
    return [source.partition("\n\n# ---")[0] for source in notebook.sources()]


def test_unsaved_and_queued_cells_come_back_and_save_whole(open_notebook, model, which):
    model.add(python("xs = [1]; print('first', xs)"), python("xs += [2]"), "One done.")
    model.add(python("xs += [3]"), "Two done.", python("print('third', xs)"), "Three done.")
    notebook = open_notebook("%%agent\nOld", "print('be' + 'fore')\n%agent Third", which=which)
    page = notebook.page
    notebook.type_in(0, ", then edited")
    insert(notebook, 1, "%%agent --mode bypass\nTyped since the save")
    wanted = notebook.sources()
    notebook.run_all()
    notebook.button("Allow once").click()
    expect(page.locator(".jupyter-widgets .seshat-card")).to_contain_text("xs += [2]")

    page.reload()
    notebook.button("Allow once").click(timeout=90_000)
    expect(page.locator(".jupyter-widgets .seshat-card")).to_contain_text("third")
    assert prompts(notebook) == wanted
    assert [source.rpartition("\n#> ")[2] for source in notebook.sources()[:2]] == [
        "One done.", "Two done.",
    ]  # fmt: skip
    expect(page.locator(".jp-Cell.jp-mod-dirty")).to_have_count(0)

    notebook.save()  # With the buttons in it.
    page.reload()
    notebook.button("Allow once").click(timeout=90_000)
    expect(notebook.output(2)).to_contain_text("Three done.")
    expect(page.locator(".jp-InputPrompt")).to_have_text(["[1]:", "[2]:", "[3]:"])
    saved = notebook.save()
    nbformat.validate(saved)
    assert [cell.execution_count for cell in saved.cells] == [1, 2, 3]
    said = [
        ["first [1]", "xs += [2]", "One done."],
        ["xs += [3]", "Two done."],
        ["before", "third [1, 2, 3]", "Three done."],
    ]
    for cell, texts in zip(saved.cells, said, strict=True):
        plain = "".join(o.get("text") or o.data["text/plain"] for o in cell.outputs)
        assert [plain.count(text) for text in texts] == [1] * len(texts), plain
        assert "Thinking" not in plain
    assert json.dumps(saved.cells).count("widget-view") == 2  # Only the two Undo buttons.
    notebook.output(1).get_by_role("button", name="Undo").click()
    expect(notebook.output(1)).to_contain_text("Undid")
    assert notebook.sources()[1] == wanted[1]


def test_turns_that_end_while_the_page_is_away(new_page, lab, model, tmp_path):
    """The file has no cell ids, and a second tab has the prompt as it was saved."""
    cells = ["%%agent --mode bypass\nOld"]
    path = lab.create(cells, model.environment(), argv=kernel_command("newest"))
    old = json.loads(path.read_text()) | {"nbformat_minor": 4}
    del old["cells"][0]["id"]
    path.write_text(json.dumps(old))
    model.add(python(f"print('be' + 'gun', flush=True)\n{waits_for(tmp_path / 'go')}"), "Went on.")
    notebook, other = lab.visit(new_page(), path), lab.visit(new_page(), path)
    page, address = notebook.page, notebook.page.url
    notebook.type_in(0, " and new")
    notebook.run(0)
    expect(notebook.output(0)).to_contain_text("begun")
    notebook.type_in(0, " and newer")
    page.goto("about:blank")
    (tmp_path / "go").touch()
    Sidebar(other).finishes_with("Went on.")
    assert other.sources() == ["%%agent --mode bypass\nOld"]
    other.page.goto("about:blank")

    page.goto(address)
    expect(notebook.output(0)).to_contain_text("Went on.", timeout=90_000)
    expect(notebook.output(0)).to_contain_text("begun")
    expect(page.locator(".jp-Notebook .cm-content")).to_contain_text(["#> Went on."])
    assert prompts(notebook) == ["%%agent --mode bypass\nOld and new and newer"]
    expect(page.locator(".jp-Cell.jp-mod-dirty")).to_have_count(1)

    long = "y = 6 * 7\n" * 60 + "y"
    model.add(python(long), python(waits_for(tmp_path / "on")), "From the chat.")
    page.set_viewport_size({"width": 1024, "height": 620})
    sidebar, sources = Sidebar(notebook), notebook.sources()
    sidebar.ask("Multiply.")
    for label in ("Allow once", "Deny"):
        expect(sidebar.button(label)).to_be_in_viewport(ratio=1)
    sidebar.tab("Work")
    expect(sidebar.banner).to_contain_text("needs your approval")
    assert "needs your approval" in page.title()
    sidebar.button("Show").click()
    sidebar.button("Allow for this turn").click()
    expect(sidebar.log).to_contain_text("os.path.exists")
    expect(page).not_to_have_title(re.compile("approval"))
    page.goto("about:blank")
    (tmp_path / "on").touch()
    page.goto(address)
    expect(notebook.output(1)).to_contain_text("42", timeout=90_000)
    notebook.wait_for_sources([*sources, long, waits_for(tmp_path / "on")])
    Sidebar(notebook).finishes_with("From the chat.")
    notebook.command("seshat:undo")
    notebook.wait_for_sources(sources)
