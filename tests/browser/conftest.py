import pytest
from playwright.sync_api import sync_playwright
from support.lab import Lab, launch_browser


@pytest.fixture(scope="module")
def browser():
    # Not for the whole session: Playwright keeps an event loop running on this thread.
    with sync_playwright() as playwright:
        started = launch_browser(playwright)
        yield started
        started.close()


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    started = Lab(tmp_path_factory.mktemp("lab"))
    yield started
    started.close()


@pytest.fixture
def open_notebook(browser, lab, model):
    page = browser.new_page(viewport={"width": 1200, "height": 1400})
    page.on("dialog", lambda dialog: dialog.accept())

    def start(*cells, which="newest", environment=None):
        return lab.open(page, cells, environment or model.environment(), which)

    yield start
    page.close()
    lab.stop_kernels()
