import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call, when_sent_back

pytestmark = [pytest.mark.browser, pytest.mark.timeout(400)]

CODE = "print('correlation', 931 / 7000)\nprint('revenue', 7 * 263_314)"
ANSWER = """😀 Revenue was **$1.84 million**, up from $1.5M, and `head(25)` shows it.

The correlation is $r = 0.13$, with $t = 8.76$.

| Region | Share |
|---|---|
| North | 61.4% |"""


def has_the_marks(place):
    expect(place).to_contain_text("No source was found for 1.5M; 8.76; 61.4%.")
    expect(place).to_contain_text("Revenue was $1.84 million, up from $1.5M, and head(25) shows")
    expect(place).not_to_contain_text("My guess")
    marked = place.locator("span[title^='No source']")
    expect(marked).to_have_count(3)
    expect(marked.first).to_have_text("1.5M")
    expect(marked.first).to_have_css("border-bottom-style", "dotted")
    expect(marked.nth(1).locator("mjx-container")).to_be_visible()
    sourced = place.locator("span[title^='Step 1, run_python']")
    expect(sourced).to_have_count(2)
    expect(sourced.first).to_have_css("border-bottom-style", "none")
    assert sourced.first.get_attribute("title").endswith("\nrevenue 1843198")


def test_marks_show_in_both_places_and_survive_a_reload_and_a_restart(open_notebook, model):
    model.add(call("run_python", code=CODE), "My guess is -0.13.", when_sent_back(ANSWER))
    environment = model.environment() | {"SESHAT_PERMISSION_MODE": "bypass"}
    notebook = open_notebook("%%agent\nHow are sales?", environment=environment)
    sidebar = Sidebar(notebook)
    notebook.run(0)
    for place in (notebook.output(0), sidebar.log):
        has_the_marks(place)
    notebook.wait_until_idle()
    expect(notebook.page.locator(".jp-Cell .cm-content").first).to_contain_text("kept code")
    assert "#> | North | 61.4% |" in notebook.save().cells[0].source

    notebook.page.reload()
    notebook.wait_until_idle()
    sidebar = Sidebar(notebook)
    for place in (notebook.output(0), sidebar.log):
        has_the_marks(place)

    notebook.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    notebook.wait_until_idle()
    notebook.run(0)
    expect(notebook.output(0)).to_contain_text("Kept code ran")
    for place in (notebook.output(0), sidebar.log):
        has_the_marks(place)
