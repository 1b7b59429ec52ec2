import nbformat
import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

MARKUP = "<img src=x onerror=a()> $x$"
LOAD = (
    "import pandas as pd\n"
    f"df = pd.DataFrame({{'id': range(8), '<b>note': ['{MARKUP}', 'paid'] * 4, "
    "'amount': [5, -2, 7, 1.5, -4, 9, 3, 8]})"
)
CLEAN = "df = df[df.amount > 0].reset_index(drop=True)\ndf.loc[df.amount > 6, 'amount'] = None"


def opens(changes):
    table = changes.locator("table")
    expect(table).to_be_hidden()
    changes.locator("summary").click()
    expect(table).to_be_visible()
    expect(table.locator("del")).to_have_text(["7.0", "9.0", "8.0"])
    expect(table.locator("tr", has_text="removed")).to_have_count(2)
    expect(table).to_contain_text(MARKUP)
    expect(table).to_contain_text("'<b>note'")
    expect(changes.locator("img, mjx-container")).to_have_count(0)


def test_rows_open_in_a_cell_and_in_the_saved_notebook(open_notebook, model, lab, new_page):
    model.add(call("run_python", code=CLEAN), "Cleaned.")
    notebook = open_notebook(LOAD, "%agent Clean up.")
    notebook.run_all()
    notebook.button("Allow once").click()
    expect(notebook.output(1)).to_contain_text("Cleaned.")
    opens(notebook.output(1).locator(".seshat-changes"))

    # A copy is not trusted, so JupyterLab cleans its HTML, and no kernel knows of it.
    saved = notebook.save()
    saved.cells[0].source = "# A copy"
    saved.metadata.pop("widgets", None)
    for cell in saved.cells:
        cell.metadata.pop("trusted", None)
    nbformat.write(saved, path := lab.root / f"copy-{notebook.path.name}")
    lab.stop_kernels()
    copy = lab.visit(new_page(), path)
    opens(copy.output(1).locator(".seshat-changes"))


def test_rows_open_in_the_sidebar(open_notebook, model):
    model.add(call("run_python", code=CLEAN), "Cleaned.")
    notebook = open_notebook(LOAD, "")
    notebook.run(0)
    sidebar = Sidebar(notebook)
    sidebar.ask("Clean up.")
    sidebar.button("Allow once").click()
    sidebar.finishes_with("Cleaned.")
    opens(sidebar.log.locator(".seshat-changes"))
