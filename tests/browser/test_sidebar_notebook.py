import nbformat
import pytest
from playwright.sync_api import expect
from support.lab import Sidebar
from support.requests import results

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]


def test_it_reads_unsaved_cells_and_edits_them_with_consent(open_notebook, model, which):
    notebook = open_notebook("rate = 1", "other = 2", "%agent_undo", which=which)
    page, sidebar, name = notebook.page, Sidebar(notebook), notebook.path.name
    edit = call(
        "notebook_edit", notebook_path=name, cell_id=notebook.cell_id(0), new_source="rate = 9"
    )
    notebook.type_in(0, "  # unsaved")
    for _ in "unsaved":
        page.keyboard.press("Shift+ArrowLeft")
    typed = ["rate = 1  # unsaved", "other = 2", "%agent_undo"]

    def propose(number):
        model.add(edit, f"Finished {number}.")
        sidebar.ask("Raise it.")
        expect(sidebar.panel.locator(".seshat-ask .seshat-added")).to_have_text("+rate = 9")

    propose(1)
    sent = model.requests[0].body["messages"][-1]["content"]
    assert "The active cell is cell 1, index=0" in sent and "has selected:\nunsaved" in sent
    sidebar.button("Reject").click()
    sidebar.finishes_with("Finished 1.")
    assert notebook.sources() == typed

    propose(2)
    notebook.type_in(0, "!")
    typed[0] += "!"
    sidebar.button("Accept").click()
    sidebar.finishes_with("Finished 2.")
    expect(sidebar.log).to_contain_text("changed that cell meanwhile")
    assert notebook.sources() == typed

    propose(3)
    notebook.type_in(1, "0")
    typed[1] += "0"
    sidebar.button("Accept").click()
    sidebar.finishes_with("Finished 3.")
    assert notebook.sources() == ["rate = 9", *typed[1:]]
    notebook.type_in(0, "")
    page.keyboard.press("Control+z")
    notebook.wait_for_sources(typed)
    page.keyboard.press("Control+Shift+z")
    notebook.wait_for_sources(["rate = 9", *typed[1:]])
    notebook.run(2)
    notebook.wait_for_sources(typed)
    assert nbformat.read(notebook.path, 4).cells[0].source == "rate = 1"

    notebook.type_in(0, "\n-- a comment")
    page.evaluate(
        "() => jupyterapp.shell.currentWidget.model.cells.get(0).setMetadata('deletable', false)"
    )
    delete = {"cell_id": notebook.cell_id(0), "edit_mode": "delete"}
    model.add(call("notebook_edit", notebook_path=name, **delete), "Finished 4.")
    sidebar.ask("Delete it.")
    expect(sidebar.panel.locator(".seshat-ask .seshat-removed").last).to_have_text("--- a comment")
    sidebar.button("Accept").click()
    sidebar.finishes_with("Finished 4.")
    assert "locked against deletion" in results(model)[-1] and len(notebook.sources()) == 3


def test_tools_and_verify_go_through_the_editor(open_notebook, model):
    big = nbformat.v4.new_code_cell("big = 1")
    big.outputs = [
        nbformat.v4.new_output(
            "display_data",
            {"text/plain": "big", "application/x-blob": "😀" * 600_000 + "x" * 9_000_000},
        )
    ]
    notebook = open_notebook("a = 1", "b = 2", "c = 3", big, "%agent_verify")
    sidebar, name, before = Sidebar(notebook), notebook.path.name, notebook.sources()
    ops = [
        {"edit_mode": "move", "cell_id": "0", "to": "2", "position": "after"},
        {"edit_mode": "replace", "cell_id": "1", "cell_type": "markdown", "new_source": "# Two"},
        {"edit_mode": "delete", "cell_id": "2"},
        {"edit_mode": "insert", "cell_id": "3", "cell_type": "code", "new_source": "d = 4"},
    ]
    model.add(
        call("notebook_read", notebook_path=name),
        call("notebook_edit", notebook_path=name, ops=ops),
        "Tidied.",
    )
    sidebar.ask("Tidy.")
    sidebar.button("Accept").click()
    sidebar.finishes_with("Tidied.")
    assert notebook.sources() == ["# Two", "a = 1", "d = 4", "big = 1", "%agent_verify"]
    assert "in its editor" in results(model)[-1]
    notebook.command("seshat:undo")
    notebook.wait_for_sources(before)
    notebook.type_in(2, " + unsaved_name")
    notebook.run(4)
    expect(notebook.output(4)).to_contain_text("unsaved_name")


def test_fix_explain_ask_and_mentions_by_keyboard(open_notebook, model):
    notebook = open_notebook("total = 6", "print(totl * 7)")
    (notebook.path.parent / "tot als.csv").write_text("a\n1\n")
    page, keys = notebook.page, notebook.page.keyboard
    model.add(call("run_python", code="print(total * 7)"), "It was a typo.")
    notebook.run_all()
    notebook.button("Fix with Seshat").click()
    sidebar = Sidebar(notebook)
    expect(sidebar.button("Allow once")).to_be_visible()
    assert "NameError" in model.requests[0].raw.decode()
    for wanted in ("Allow once", "Accept"):
        expect(sidebar.button(wanted)).to_be_visible()
        keys.press("Control+Shift+A")
        expect(sidebar.panel.locator(".seshat-ask")).to_be_focused()
        page.wait_for_timeout(100)
        for key in ("Tab", "Tab"):
            keys.press(key)
        expect(sidebar.button(wanted)).to_be_focused()
        keys.press("Enter")
    notebook.wait_for_sources(["total = 6", "print(total * 7)"])
    expect(notebook.output(1)).to_have_text("42")
    expect(notebook.button("Fix with Seshat")).to_have_count(0)
    expect(sidebar.prompt).to_be_focused()

    model.add("It multiplies.", "Seen.")
    keys.press("Control+Shift+C")
    keys.type("Explain This Cell")
    expect(page.locator(".lm-CommandPalette-item.lm-mod-active")).to_contain_text("Explain")
    keys.press("Enter")
    sidebar.finishes_with("It multiplies.")
    assert "@cell:2 is cell 2, index=1" in model.requests[-1].body["messages"][-1]["content"]

    page.locator(".jp-Cell .jp-InputPrompt").first.click(button="right")
    page.get_by_role("menuitem", name="Ask Seshat About This Cell").click()
    expect(sidebar.prompt).to_be_focused()
    for downs in (0, 1):
        keys.type("@tot")
        expect(sidebar.panel.get_by_role("option")).to_have_text(["total int", "tot als.csv file"])
        for key in (*["ArrowDown"] * downs, "Enter"):
            keys.press(key)
    expect(sidebar.prompt).to_have_value('@cell:1 @total @"tot als.csv" ')
    keys.press("Enter")
    sidebar.finishes_with("Seen.")
    assert model.requests[-1].raw.count(b"<attachment") == 2
    unnamed = """root => [...root.querySelectorAll('button, input, select, textarea, jp-button')]
        .filter(e => !(e.textContent || e.ariaLabel || e.title || e.labels?.length)).length"""
    for name in ("Work", "Tools", "Settings"):
        sidebar.tab(name)
        expect(sidebar.panel.get_by_role("tabpanel")).not_to_contain_text("Waiting")
    assert sidebar.panel.evaluate(unnamed) == 0

    page.evaluate("() => { window.first = jupyterapp.shell.currentWidget }")
    notebook.command("docmanager:clone")
    page.wait_for_function("jupyterapp.shell.currentWidget !== first")
    page.evaluate("() => { jupyterapp.shell.currentWidget.content.activeCellIndex = 1 }")
    notebook.command("seshat:ask-cell")
    expect(sidebar.prompt).to_have_value("@cell:2 ")
    model.add(call("run_python", code="total"), "In the other view.")
    sidebar.prompt.press("Enter")
    expect(sidebar.button("Allow once")).to_be_visible()
    page.evaluate("() => first.dispose()")
    sidebar.button("Allow once").click()
    sidebar.finishes_with("In the other view.")
    assert page.locator(".jp-Notebook .jp-Cell .cm-content").last.inner_text() == "total"
