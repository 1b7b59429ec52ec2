import re

import nbformat
import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]


def restart(notebook):
    notebook.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    notebook.wait_until_idle()


def test_protections_from_the_sidebar_outlive_a_restart(open_notebook, model):
    notebook = open_notebook("import pandas as pd\ndf = pd.DataFrame({'name': ['Zel' + 'da']})")
    notebook.run_all()
    sidebar = Sidebar(notebook)
    sidebar.tab("Settings")
    sidebar.panel.get_by_label("Privacy").select_option("schema")
    sidebar.panel.get_by_role("combobox", name=re.compile("^Mode\\b")).select_option("never")
    sidebar.tab("Chat")
    model.add("One.", call("inspect_variable", name="df"), call("run_python", code="1"), "Two.")
    sidebar.ask("Hello.")
    sidebar.finishes_with("One.")
    restart(notebook)
    notebook.run_all()
    sidebar.ask("Who is there?")
    sidebar.finishes_with("Two.")
    sent = model.requests[-1].raw
    assert b"One." in sent and b"Zelda" not in sent and b"permission mode is never" in sent
    expect(sidebar.log).to_contain_text("It keeps its protections: privacy schema")


def test_a_conversation_follows_a_rename_and_a_new_notebook_starts_empty(lab, new_page, model):
    notebook = lab.open(page := new_page(), ["x = 1"], model.environment(), name="untitled")
    sidebar, spec = Sidebar(notebook), nbformat.read(notebook.path, 4).metadata
    model.add("The first answer.", "Another.")
    sidebar.ask("Remember this.")
    sidebar.finishes_with("The first answer.")
    notebook.command("docmanager:rename")
    page.locator(".jp-Dialog input").fill("first.ipynb")
    page.locator(".jp-Dialog").get_by_role("button", name="Rename").click()
    expect(page).to_have_title(re.compile("^first.ipynb"))
    restart(notebook)
    expect(sidebar.log).to_contain_text("The first answer.")
    lab.stop_kernels()

    nbformat.write(nbformat.v4.new_notebook(metadata=spec), notebook.path)
    fresh = Sidebar(lab.visit(new_page(), notebook.path))
    fresh.ask("Hello.")
    fresh.finishes_with("Another.")
    assert b"Remember this" not in model.requests[-1].raw
    again = Sidebar(lab.visit(new_page(), notebook.path.with_name("first.ipynb")))
    expect(again.log).to_contain_text("The first answer.")
