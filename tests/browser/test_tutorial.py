"""Follows docs/tutorial.md. With PICTURES=docs/images, it also renews the pictures there."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.isolation import REPOSITORY

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

TEXT = (REPOSITORY / "docs" / "tutorial.md").read_text(encoding="utf-8")
PICTURES = os.environ.get("PICTURES") and Path(os.environ["PICTURES"]).resolve()


def test_the_tutorial(lab, new_page, model, tmp_path):
    cells = re.findall(r"```python\n(.*?)\n```", TEXT, re.DOTALL)
    notebook = lab.open(new_page(), cells, model.environment(), name="tutorial")
    page, file, taken = notebook.page, notebook.path.with_name("orders.csv"), []

    def picture(name, index, part=".jp-Cell"):
        taken.append(name)
        page.mouse.move(0, 0)
        page.locator(f".jp-Notebook {part}").nth(index).screenshot(
            path=(PICTURES or tmp_path) / f"tutorial-{name}.png"
        )

    def ask(index, *replies):
        model.add(*replies)
        notebook.run(index)
        expect(notebook.button("Allow once")).to_be_visible()

    def allow(index):
        notebook.button("Allow once").click()
        expect(notebook.output(index).get_by_role("button", name="Undo")).to_be_visible()
        notebook.wait_until_idle()

    notebook.run(0)
    ask(1, call("run_python", code="orders = orders[orders.amount > 0]"), "The 2 refunds are gone.")
    picture("approve", 1)
    allow(1)
    notebook.output(1).locator("summary", has_text="6 → 4").click()
    expect(notebook.output(1).get_by_text("-120").first).to_be_visible()
    picture("diff", 1)

    original = file.read_bytes()
    ask(2, call("run_python", code='orders.to_csv("orders.csv", index=False)'), "Saved.")
    allow(2)
    assert b"-120" not in file.read_bytes()
    picture("undo", 2)
    notebook.output(2).get_by_role("button", name="Undo").click()
    expect(notebook.output(2)).to_contain_text("Restored orders.csv")
    assert file.read_bytes() == original
    page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
    notebook.command("notebook:delete-cell")

    query = "SELECT * FROM targets ORDER BY target DESC"
    answer = "South has the highest target, 250."
    ask(2, call("sql_query", query=query, connection="con", name="goals"), answer)
    allow(2)
    picture("query", 2)

    asked = len(model.requests)
    notebook.command("notebook:restart-run-all")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(notebook.output(3)).to_contain_text("passed", ignore_case=True, timeout=90_000)
    expect(notebook.output(2)).to_contain_text(answer)
    expect(page.locator(".jp-Notebook")).not_to_contain_text("stale", ignore_case=True)
    assert len(model.requests) == asked
    picture("replay", 1)
    picture("verify", -1, ".jp-OutputArea-output")
    assert taken == re.findall(r"images/tutorial-(\w+)\.png", TEXT)
