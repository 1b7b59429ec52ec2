import contextlib
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support.kernels import interpreter
from support.lab import Lab, launch_browser


@pytest.fixture(scope="module")
def browser():
    # Not for the whole session: Playwright keeps an event loop running on this thread.
    with sync_playwright() as playwright:
        started = launch_browser(playwright)
        yield started
        started.close()


@pytest.fixture(scope="session")
def newest_lab(tmp_path_factory):
    with contextlib.closing(Lab(tmp_path_factory.mktemp("lab"))) as started:
        yield started


@pytest.fixture(scope="session")
def oldest_lab(tmp_path_factory):
    """Only the browser half of ipywidgets 7 can draw its widgets."""
    widgets = "labextensions/@jupyter-widgets"
    installed = Path(interpreter("oldest")).parents[1] / "share" / "jupyter" / widgets
    folder = tmp_path_factory.mktemp("lab")
    shutil.copytree(installed, folder / "data" / widgets)
    with contextlib.closing(Lab(folder)) as started:
        yield started


@pytest.fixture
def lab(request):
    which = request.getfixturevalue("which") if "which" in request.fixturenames else "newest"
    return request.getfixturevalue(f"{which}_lab")


@pytest.fixture
def new_page(browser, lab):
    """An error in the sidebar's own scripts fails the test."""
    pages, errors = [], []

    def make():
        pages.append(page := browser.new_page(viewport={"width": 1200, "height": 1400}))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: errors.append(error.stack or ""))
        return page

    yield make
    for page in pages:
        page.close()
    lab.stop_kernels()
    assert not [error for error in errors if "/seshat-jupyter/" in error]


@pytest.fixture
def open_notebook(new_page, lab, model):
    page = new_page()

    def start(*cells, which="newest", environment=None):
        return lab.open(page, cells, environment or model.environment(), which)

    return start
