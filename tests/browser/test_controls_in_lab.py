import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call, reply

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

DEAD = "These controls are no longer live"
ENDLESS = reply("Still going. " * 2000, chunk_delay=0.1)


def test_pickers_are_live_until_their_kernel_ends(open_notebook, tmp_path):
    notebook = open_notebook(
        "%agent_mode",
        "%agent_tools files read-only grep",
        "%agent_mode bypass\n%agent_config deny grep",
        "%agent_mcp",
    )
    page, sidebar = notebook.page, Sidebar(notebook)
    sidebar.tab("Settings")
    notebook.run_all()
    expect(page.get_by_label("bypass: Never ask")).to_be_checked()
    expect(notebook.output(1).get_by_label("grep", exact=True)).not_to_be_checked()
    page.get_by_label("on_request: Ask").check()
    expect(sidebar.panel.get_by_label("Mode", exact=True)).to_have_value("on_request")
    expect(notebook.output(0).get_by_text(DEAD)).to_be_hidden()
    page.screenshot(path=tmp_path / "live.png")
    sidebar.button("Remove deny: grep").click()
    expect(notebook.output(1).get_by_label("grep", exact=True)).to_be_checked()
    sidebar.panel.get_by_label("Mode", exact=True).select_option("never")
    expect(page.get_by_label("never: Never ask")).to_be_checked()

    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(notebook.output(0).get_by_text(DEAD)).to_be_visible()
    expect(page.get_by_label("never: Never ask")).to_be_hidden()
    page.screenshot(path=tmp_path / "dead.png")
    notebook.wait_until_idle()
    notebook.run(0)
    expect(page.get_by_label("never: Never ask")).to_be_visible()
    expect(notebook.output(1).get_by_text(DEAD)).to_be_visible()
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    expect(notebook.output(0).get_by_text(DEAD)).to_be_visible()


@pytest.mark.parametrize("which", ["newest", "oldest"])
def test_a_subagent_and_a_goal_are_stopped_during_the_turn(open_notebook, model, which):
    model.add_for("SUBTASK", ENDLESS)
    model.add(
        call("create_goal", objective="Finish"),
        call("agent", type="general", task="SUBTASK"),
        "It ended.",
    )
    notebook = open_notebook(
        "%agent_config deny close_agent\n%agent --mode bypass Go.", which=which
    )
    sidebar = Sidebar(notebook)
    notebook.run(0)
    stop = sidebar.panel.get_by_role("button", name="Stop: agent-1")
    expect(stop).to_be_visible()
    sidebar.button("Pause: Finish").click()
    expect(sidebar.button("Pause: Finish")).to_be_hidden()
    stop.click(delay=300)
    sidebar.finishes_with("It ended.")
    assert "agent-1 stopped" in model.requests[-1].raw.decode()


def test_a_step_is_undone_during_the_turn_and_a_refusal_is_seen(open_notebook, model, tmp_path):
    step = reply(
        call("update_plan_progress", step=1, status="started"),
        call("run_python", code="a = 1"),
        call("update_plan_progress", step=1, status="completed"),
    )
    model.add(call("exit_plan_mode", plan="1. Set a\n2. Set b"), step, ENDLESS)
    notebook = open_notebook("%agent --plan --mode bypass Go.", "print('a' in dir())", "a = 5")
    sidebar = Sidebar(notebook)
    notebook.run(0)
    sidebar.button("Approve plan").click()
    expect(sidebar.log).to_contain_text("Still going.")
    sidebar.tab("Work")
    sidebar.button("Stop and undo: 1. Set a").click()
    expect(sidebar.button("Redo: 1. Set a")).to_be_visible()
    notebook.run(1)
    expect(notebook.output(1)).to_have_text("False")
    notebook.run(2)
    sidebar.button("Redo: 1. Set a").click()
    work = sidebar.panel.get_by_role("tabpanel", name="Work")
    expect(work.locator(".seshat-boards .seshat-problem")).to_contain_text("later changes to a")
    notebook.page.screenshot(path=tmp_path / "refused.png")


def test_a_cap_and_a_missing_price_are_entered(open_notebook, model, tmp_path):
    model.add("Hello.")
    notebook = open_notebook(
        "%agent_config", environment=model.environment() | {"SESHAT_MODEL": "compat:unlisted"}
    )
    sidebar = Sidebar(notebook)
    notebook.run(0)

    def enter(label, text):
        sidebar.tab("Settings")
        sidebar.panel.get_by_label(label).fill(text)
        sidebar.panel.get_by_label(label).press("Tab")

    enter("US dollars a turn", "$5")
    expect(sidebar.panel.get_by_label("US dollars a turn")).to_have_value("5")
    sidebar.tab("Chat")
    sidebar.ask("hi")
    sidebar.finishes_with("Enter it in the sidebar's Settings")
    enter("million input tokens", "$3")
    enter("million output tokens", "15")
    notebook.output(0).get_by_role("combobox").first.select_option("privacy")
    notebook.button("Set").click()
    expect(notebook.output(0)).to_contain_text("privacy is secrets")
    notebook.page.screenshot(path=tmp_path / "price.png")
    sidebar.tab("Chat")
    sidebar.ask("hi")
    sidebar.finishes_with("Hello.")
