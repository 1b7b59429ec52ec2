import papermill
import pytest
from playwright.sync_api import expect

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

LOAD = "import pandas as pd\ndf = pd.DataFrame({'amount': [5, -2, 7, None]})"


def test_keep_undo_restart_and_run_all_with_no_request(open_notebook, model, monkeypatch, tmp_path):
    model.add(
        call("run_python", code="df.dropna(inplace=True)\ndf = df[df.amount > 0]"), "Two are left."
    )
    notebook = open_notebook(LOAD, "%%agent\nDrop the refunds.", "print('rows', len(df))")
    notebook.run_all()
    notebook.button("Allow once").click()
    expect(notebook.output(2)).to_have_text("rows 2")
    expect(notebook.output(1).locator(".seshat-changes")).to_contain_text("rows 4 → 2")

    for button, rows in (("Undo", "rows 4"), ("Redo", "rows 2")):
        notebook.button(button).click()
        expect(notebook.output(1)).to_contain_text("Undid" if button == "Undo" else "Redid")
        notebook.run(2)
        expect(notebook.output(2)).to_have_text(rows)

    requests = len(model.requests)
    notebook.command("notebook:clear-all-cell-outputs")
    notebook.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    notebook.wait_until_idle()
    notebook.run_all()
    expect(notebook.output(2)).to_have_text("rows 2")
    expect(notebook.output(1)).to_contain_text("Two are left.")
    assert "df = df[df.amount > 0]\n#> Two are left." in notebook.save().cells[1].source

    for name in model.environment():
        monkeypatch.delenv(name)
    ran = papermill.execute_notebook(
        notebook.path, tmp_path / "out.ipynb", kernel_name="seshat", progress_bar=False
    )
    assert ran.cells[2].outputs[0].text == "rows 2\n"
    assert len(model.requests) == requests
