import json
import sys

import nbformat
import pytest
from playwright.sync_api import expect
from support.isolation import REPOSITORY
from support.kernels import interpreter
from support.lab import Lab, Sidebar

from seshat_jupyter.testing import call, error, reply

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

LOAD = "import pandas as pd\ndf = pd.DataFrame({'amount': [5, -2, 7]})"
PLAIN = ["-m", "ipykernel_launcher", "-f", "{connection_file}"]


def python(code):
    return call("run_python", code=code)


def test_code_lands_as_cells_that_undo_and_run_again(lab, new_page, model, which):
    steps = ["df = df[df.amount > 0]\nprint('rows', len(df))\ndf", "df.nope", "df.plot();"]
    model.add(*map(python, steps), reply("Two **rows** are left.", usage=(700, 77)))
    path = lab.create([LOAD, ""], model.environment(), argv=[interpreter(which), *PLAIN])
    notebook = lab.visit(new_page(), path)
    notebook.run(0)
    sidebar = Sidebar(notebook)
    sidebar.ask("Drop the refunds.")
    expect(notebook.page.locator("#jp-main-statusbar")).to_contain_text("needs your approval")
    sidebar.button("Allow for this turn").click()
    sidebar.finishes_with("Two rows are left.")
    expect(sidebar.log.locator("strong")).to_have_text("rows")
    expect(sidebar.log.locator(".seshat-changes")).to_contain_text("rows 3 → 2")
    expect(sidebar.log.locator(".seshat-output table")).to_be_visible()
    expect(sidebar.log.locator(".seshat-output img")).to_be_visible()
    expect(sidebar.panel.locator(".seshat-composer")).to_contain_text("tokens")

    saved = notebook.save()
    nbformat.validate(saved)
    assert [cell.source for cell in saved.cells] == [LOAD, *steps, ""]
    assert [cell.execution_count for cell in saved.cells] == [1, 2, 3, 4, None]
    kinds = [[output.output_type for output in cell.outputs] for cell in saved.cells[1:4]]
    assert kinds == [["stream", "execute_result"], ["error"], ["display_data"]]

    sidebar.button("Undo the Last Turn").click()
    notebook.wait_for_sources([LOAD, ""])
    expect(sidebar.log).to_contain_text("Undid: Drop the refunds.")
    expect(sidebar.log.locator(".seshat-prompt.seshat-undone")).to_be_visible()
    sidebar.button("Redo the Turn").click()
    notebook.wait_for_sources([LOAD, *steps, ""])
    expect(notebook.output(1)).to_contain_text("rows 2")

    notebook.command("notebook:clear-all-cell-outputs")
    notebook.run_all()
    expect(notebook.output(3).locator("img")).to_be_visible()


def test_a_card_says_and_folds_the_same_in_a_cell_and_here(open_notebook, model):
    fifteen, sixteen = ("\n".join(f"a = {n}" for n in range(lines)) for lines in (15, 16))
    steps = [python(fifteen), python(sixteen), call("read_file", path="gone.csv")]
    model.add(*steps, call("write_file", path="note.txt", content="Hello\n"), "Finished.")
    notebook = open_notebook("%agent Go.")
    sidebar = Sidebar(notebook)
    notebook.run(0)
    sidebar.button("Allow for this turn").click()
    expect(sidebar.button("Accept")).to_be_visible()
    notebook.button("Reject").click()
    sidebar.finishes_with("Finished.")
    expect(notebook.output(0)).to_contain_text("Finished.")
    for place, cards in ((notebook.output(0), ".seshat-card"), (sidebar.log, ".seshat-tool")):
        expect(place.locator(f"{cards} > summary")).to_contain_text(
            ["run_python done", "a = 0 a = 1", 'path="gone.csv"', "write_file denied"]
        )
        opened = place.locator(cards).evaluate_all("cards => cards.map(card => card.open)")
        assert opened == [True, False, False, True]
        expect(place.locator("pre:not(details pre)", has_text="gone.csv")).to_be_visible()


def test_a_prompt_in_a_cell_shows_here_and_either_place_approves(open_notebook, model, which):
    model.add(python("a = 1"), python("b = 2"), "Both are set.")
    notebook = open_notebook("%%agent\nSet them.", "%agent_undo", "%agent_redo", which=which)
    sidebar = Sidebar(notebook)
    notebook.run(0)
    expect(sidebar.log).to_contain_text("Set them.")
    expect(notebook.button("Allow once")).to_be_visible()
    sidebar.button("Allow once").click()
    expect(sidebar.panel.get_by_role("group")).to_contain_text(["b = 2"])
    expect(notebook.output(0).locator(".jupyter-widgets").first).to_contain_text("b = 2")
    notebook.type_in(0, " Please.")
    notebook.button("Allow once").click()
    sidebar.finishes_with("Both are set.")
    expect(sidebar.button("Allow once")).to_have_count(0)
    expect(notebook.button("Undo")).to_be_visible()
    kept = notebook.sources()[0]
    assert kept.startswith("%%agent\nSet them. Please.\n") and "a = 1\nb = 2" in kept

    notebook.button("Undo").click()
    notebook.wait_for_sources(["%%agent\nSet them. Please.", "%agent_undo", "%agent_redo"])
    notebook.run(2)
    notebook.wait_for_sources([kept, "%agent_undo", "%agent_redo"])


def test_keep_writes_the_block_of_a_failed_turn_at_once(open_notebook, model):
    model.add(python("a = 1"), error(400, "No."))
    notebook = open_notebook("%%agent --mode bypass\nSet it.")
    notebook.run(0)
    notebook.button("Keep").click()
    expect(notebook.output(0)).to_contain_text("is now kept")
    assert "\na = 1\n" in notebook.sources()[0]


def test_text_stays_text_and_stop_and_history_work(open_notebook, model):
    hostile = "<img src=x onerror='window.hit=1'><b>bold</b>"
    picture = f"![leak]({model.base_url}/leak.png)"
    leak = f"{model.base_url}/leak"
    field = f"<input type=image src='{leak}'>"
    # The chat keeps what was cleared. The landed cell, which is trusted as any other, does not.
    shows = f"from IPython.display import *; display(HTML({field!r}))"
    loading = (
        f'{"Wait. " * 30}\n\n```mermaid\nflowchart TD\n A@{{ img: "{leak}" }}\n```\n\n'
        f"$\\style{{cursor:url({leak}),auto}}{{x}}$ \\`<i>in</i>{field}\\`"
    )
    model.add(
        # Slowly and with MathJax held back, so that typesetting is asked for before the formula.
        reply(loading, python(f"{shows}; clear_output(); input('Name?')"), chunk_delay=0.02),
        call("no_such_tool", text=hostile),
        call("ask_user_question", question=hostile, choices=["<i>Yes</i>", "No"]),
        f"{hostile} {picture} costs $5 to $10, or $x^2$. [go](javascript:window.hit=1) `<i>$`",
        reply("Counting " + "on " * 2_000, chunk_delay=0.05),
    )
    notebook = open_notebook("")
    fetched = []
    notebook.page.on("request", lambda request: fetched.append(request.url))
    sidebar = Sidebar(notebook)
    held = []

    def hold_mathjax(route):
        held.append(route) if "mjx-container" in route.fetch().text() else route.continue_()

    notebook.page.route("**/static/lab/*.js*", hold_mathjax)
    sidebar.ask(hostile)
    expect(sidebar.log).to_contain_text("<i>in</i>")
    for route in held:
        route.continue_()
    notebook.page.unroute_all(behavior="ignoreErrors")
    sidebar.button("Allow once").click()
    notebook.page.locator(".jp-Dialog input").fill("Ada")
    notebook.page.keyboard.press("Enter")
    sidebar.button("<i>Yes</i>").click()
    sidebar.finishes_with("costs $5 to $10, or")
    answers = sidebar.log.locator(".seshat-answer")
    expect(answers).to_contain_text(["<i>in</i>", "<b>bold</b> [leak]"])
    expect(notebook.output(0)).to_contain_text("'Ada'")
    expect(answers.last.locator("mjx-container")).to_have_count(1)
    expect(answers.first.locator("mjx-container")).to_have_count(0)
    expect(answers.last.locator("code")).to_have_text("<i>$")
    assert not sidebar.log.locator("img, i, a[href^=javascript]").count()
    assert not notebook.page.evaluate("window.hit")
    assert not sidebar.log.locator("[src], .jp-RenderedMermaid").count()
    assert not [url for url in fetched if "leak" in url]

    notebook.command("seshat:new")
    expect(sidebar.log).not_to_contain_text("costs")
    sidebar.ask("Count.")
    expect(sidebar.log).to_contain_text("Counting on on")
    sidebar.button("Stop").click()
    sidebar.finishes_with("The turn was interrupted.")
    notebook.command("seshat:history")
    sidebar.panel.get_by_role("button", name="onerror").click()
    expect(sidebar.log).to_contain_text("costs $5 to $10")
    expect(sidebar.log).not_to_contain_text("Counting")


def test_first_run_tools_and_settings(open_notebook, model, tmp_path):
    model.add("OK", python("a = 1"), "Refused.")
    notebook = open_notebook("", environment={"SESHAT_HOME": str(tmp_path)})
    sidebar = Sidebar(notebook)
    expect(sidebar.log).to_contain_text("Choose a model")
    sidebar.log.get_by_label("Provider").select_option("compat")
    sidebar.log.get_by_label("Model", exact=True).fill("scripted")
    sidebar.log.get_by_label("Base URL").fill(model.base_url)
    sidebar.log.get_by_label("API key").fill(key := model.environment()["SESHAT_API_KEY"])
    sidebar.button("Use this model").click()
    expect(sidebar.log).to_contain_text("compat:scripted answered.")
    expect(sidebar.log).to_contain_text("Ask about your data")

    sidebar.tab("Tools")
    sidebar.panel.get_by_label("Filter tools").fill("inspect_variable")
    sidebar.panel.get_by_role("switch", name="inspect_variable").click()
    expect(sidebar.panel.locator(".seshat-entry")).to_contain_text("removed")
    sidebar.tab("Settings")
    page = sidebar.panel.get_by_role("tabpanel", name="Settings")
    page.get_by_label("Mode", exact=True).select_option("never")
    expect(page).to_contain_text("whatever would ask is denied")
    page.get_by_label("Privacy").select_option("schema")
    expect(page).to_contain_text("but no values")
    for typed in ("lots", "50000"):
        page.get_by_label("Tokens a turn").fill(typed)
        page.get_by_label("Tokens a turn").press("Enter")
        expect(page.get_by_role("alert").first).to_contain_text("'lots'" if typed == "lots" else "")
    sidebar.tab("Chat")
    sidebar.ask("Set it.")
    sidebar.finishes_with("Refused.")
    expect(sidebar.log).to_contain_text("the permission mode is never")
    sent = model.requests[1].raw.decode()
    assert "Privacy is on" in sent and '"inspect_variable"' not in sent
    assert key not in json.dumps(notebook.save())


def test_it_says_what_to_do_with_a_kernel_that_it_cannot_use(lab, new_page, model, tmp_path):
    hide = f"import sys; sys.path.remove({str(REPOSITORY)!r})"
    path = lab.create(
        [hide, f"sys.path.append({str(REPOSITORY)!r})"],
        model.environment(),
        argv=[sys.executable, *PLAIN],
    )
    notebook = lab.visit(new_page(), path)
    notebook.run(0)
    sidebar = Sidebar(notebook, ready=False)
    expect(sidebar.banner).to_contain_text("%pip install seshat-jupyter")
    model.add("Here now.")
    sidebar.ask("Are you there?")
    expect(sidebar.panel).to_contain_text("Queued")
    notebook.run(1)
    sidebar.button("Try again").click()
    sidebar.finishes_with("Here now.")

    bash = [sys.executable, "-m", "bash_kernel", "-f", "{connection_file}"]
    other = lab.create(["ls"], {}, argv=bash, language="bash")
    notebook.page.evaluate("() => jupyterapp.serviceManager.kernelspecs.refreshSpecs()")
    notebook.command("docmanager:open", path=other.name)
    expect(sidebar.banner).to_contain_text("works in Python kernels")


def test_notebook_7(new_page, model, tmp_path):
    model.add(python("6 * 7"), "It is 42.")
    server = Lab(tmp_path, program=("notebook",))
    try:
        path = server.create([""], model.environment(), argv=[sys.executable, *PLAIN])
        notebook = server.visit(new_page(), path, "notebooks")
        sidebar = Sidebar(notebook)
        sidebar.ask("Multiply.")
        sidebar.button("Allow once").click()
        sidebar.finishes_with("It is 42.")
        expect(notebook.output(0)).to_contain_text("42")
    finally:
        server.close()
