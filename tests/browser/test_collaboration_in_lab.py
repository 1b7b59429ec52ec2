"""As JupyterHub sites often have it: real-time collaboration, under a base URL."""

import contextlib
import time

import nbformat
import pytest
from playwright.sync_api import expect
from support.isolation import REPOSITORY, missing
from support.kernels import OLDEST
from support.lab import Lab, Sidebar
from support.requests import results

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

PYTHON = REPOSITORY / ".venv-collaboration" / OLDEST.parent.name / OLDEST.name


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not PYTHON.exists():
        missing("the environment with jupyter-collaboration (make test builds it)")
    started = Lab(tmp_path_factory.mktemp("shared"), python=PYTHON, base_url="/user/ada")
    yield started
    started.close()


def saved_by_the_server(notebook):
    """Nobody saves a shared notebook. The server writes it after each change."""
    deadline, wanted = time.monotonic() + 30, notebook.sources()
    while time.monotonic() < deadline:
        with contextlib.suppress(nbformat.reader.NotJSONError):  # It may be writing just now.
            if [cell.source for cell in nbformat.read(notebook.path, 4).cells] == wanted:
                return True
        notebook.page.wait_for_timeout(200)
    return False


def test_edits_and_kept_code_reach_both_people_once(open_notebook, new_page, lab, model):
    cells = ["rate = 1", "%%agent\nDouble it.", "print('rate', rate)"]
    mine = open_notebook(*cells)
    theirs = lab.visit(new_page(), mine.path)
    theirs.wait_for_sources(cells)

    model.add(call("run_python", code="rate *= 2"), "Doubled.")
    mine.run_all()
    mine.button("Allow once").click()
    expect(theirs.output(2)).to_have_text("rate 2")
    kept = mine.sources()
    assert kept[1].count("kept code") == 1 and kept[1].endswith("rate *= 2\n#> Doubled.")
    theirs.wait_for_sources(kept)
    for viewer in (mine, theirs):  # Nobody has edited it since it ran.
        expect(viewer.page.locator(".jp-Cell.jp-mod-dirty")).to_have_count(0)

    sidebar, name = Sidebar(mine), mine.path.name
    ops = [
        {"edit_mode": "replace", "cell_id": mine.cell_id(0), "new_source": "rate = 9"},
        {"edit_mode": "insert", "cell_type": "code", "new_source": "last = 1"},
    ]
    model.add(call("notebook_edit", notebook_path=name, ops=ops), "Edited.")
    sidebar.ask("Raise it.")
    expect(sidebar.button("Accept")).to_be_visible()
    theirs.type_in(2, "  # theirs")
    kept[2] += "  # theirs"
    mine.wait_for_sources(kept)
    expect(mine.page.locator(".jp-Cell.jp-mod-dirty")).to_have_count(1)
    sidebar.button("Accept").click()
    sidebar.finishes_with("Edited.")
    assert "in its editor" in results(model)[-1]
    theirs.wait_for_sources(["rate = 9", *kept[1:], "last = 1"])
    assert saved_by_the_server(theirs)

    mine.command("seshat:undo")
    theirs.wait_for_sources(kept)
    requests = len(model.requests)
    theirs.run(0)
    theirs.run(1)
    expect(mine.output(1)).to_contain_text("Kept code ran")
    assert len(model.requests) == requests
    mine.wait_for_sources(kept)
    assert saved_by_the_server(mine)


def test_a_reload_adds_nothing_twice(open_notebook, model):
    model.add(call("run_python", code="x = 1; print('be' + 'fore')"))
    model.add(call("run_python", code="x = 2; print('af' + 'ter')"), "Both ran.")
    notebook = open_notebook("%%agent\nRun", "# Last")
    notebook.type_in(0, " both.")
    notebook.run(0)
    notebook.button("Allow once").click()
    expect(notebook.page.locator(".jupyter-widgets .seshat-card")).to_contain_text("x = 2")
    notebook.page.reload()
    # On a slow machine, a dialog about the loading time covers the page.
    notebook.button("Allow once").dispatch_event("click", timeout=90_000)
    expect(notebook.button("Undo")).to_be_visible()
    kept, last = notebook.sources()
    assert kept.startswith("%%agent\nRun both.\n\n# ---") and kept.count("kept code") == 1
    shown = notebook.output(0).inner_text()
    assert [shown.count(text) for text in ("before", "after", "Both ran.")] == [1, 1, 1], shown
    assert last == "# Last" and saved_by_the_server(notebook)
