import pytest
from playwright.sync_api import expect
from support.lab import Sidebar
from support.outside import outside_agent

from seshat_jupyter.core.home import seshat_home

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

LOAD = "import pandas as pd\ndf = pd.DataFrame({'amount': [5, None, 7]})"


def test_the_person_shares_approves_reads_the_diff_and_undoes(open_notebook, model):
    notebook = open_notebook(
        LOAD, environment=model.environment() | {"SESHAT_HOME": str(seshat_home())}
    )
    notebook.run_all()
    sidebar, status = Sidebar(notebook), notebook.page.locator(".seshat-status-item")
    sidebar.tab("Settings")
    sidebar.panel.get_by_label("Share this kernel").check()
    expect(status).to_contain_text("is shared")
    sidebar.tab("Chat")
    with outside_agent(name="Claude Code") as agent:
        assert "DataFrame({" in agent.text("notebook_read")
        expect(status).to_contain_text("is shared with Claude Code")
        withdrawn = agent.start("run_python", code="del df")
        expect(sidebar.panel.locator(".seshat-ask")).to_contain_text("Claude Code")
        withdrawn.cancel()
        expect(sidebar.panel.locator(".seshat-ask")).to_have_count(0)

        cleaning = agent.start("run_python", code="df = df.dropna()")
        sidebar.button("Allow once").click()
        assert "rows 3 → 2" in cleaning.result(30).content[0].text
        expect(sidebar.log).to_contain_text("rows 3 → 2")
        notebook.wait_for_sources([LOAD, "df = df.dropna()"])
        sidebar.button("Undo this turn").click()
        notebook.wait_for_sources([LOAD])
        assert "3 rows" in agent.text("list_variables")
    expect(status).not_to_contain_text("Claude Code")
