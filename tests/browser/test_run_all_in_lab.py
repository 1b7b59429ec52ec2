import nbformat
import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call, reply

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]


def run(code, **options):
    return call("run_python", code=code, **options)


@pytest.fixture
def start(open_notebook, model):
    unasked = model.environment() | {"SESHAT_PERMISSION_MODE": "bypass"}
    return lambda *cells: open_notebook(*cells, environment=unasked)


def test_only_steps_that_stand_land_and_below_what_this_kernel_ran(start, model):
    sources = ["price = 65", "price *= 100", "print(price)"]
    notebook = start(
        *(nbformat.v4.new_code_cell(s, execution_count=n) for n, s in enumerate(sources, 1))
    )
    notebook.run(0)
    sidebar = Sidebar(notebook)
    steps = run("print(price)", scratch=True), run("net = 0"), run("net = price", replace=True)
    model.add(reply(*steps), "It is 65.")
    sidebar.ask("Copy it.")
    sidebar.finishes_with("It is 65.")
    notebook.wait_for_sources([sources[0], "net = price", *sources[1:]])

    model.add(run("import time\nprint('begun', flush=True)\nfor n in range(600): time.sleep(1)"))
    sidebar.ask("Wait.")
    expect(sidebar.log.locator(".seshat-output").last).to_have_text("begun")
    sidebar.button("Stop").click()
    sidebar.finishes_with("Run All does not rebuild n")
    assert "sleep" not in "".join(notebook.sources())


def test_each_turn_has_its_button_and_a_double_click_undoes_once(start, model):
    notebook = start("xs = []", "xs.append('mine')")
    notebook.run(0)
    sidebar = Sidebar(notebook)

    def change(number):
        model.add(run(f"xs.append({number})"), f"Added {number}.")
        sidebar.ask("Add one.")
        sidebar.finishes_with(f"Added {number}.")

    for number in (1, 2, 3):
        change(number)
    sidebar.panel.get_by_role("button", name="Undo the Last Turn").dblclick(delay=150)
    expect(sidebar.button("Redo this turn")).to_have_count(1)
    sidebar.button("Undo this turn").dblclick(delay=150)
    expect(sidebar.button("Redo this turn")).to_have_count(2)
    notebook.wait_for_sources(["xs = []", "xs.append(1)", "xs.append('mine')"])

    notebook.run(2)
    sidebar.button("Undo this turn").click()
    expect(sidebar.button("Undo anyway")).to_be_visible()
    change(4)
    expect(sidebar.button("Undo anyway")).to_have_count(0)
    expect(sidebar.button("Undo this and later turns")).to_have_count(1)


def test_fix_with_seshat_applies_the_whole_cell_once(start, model):
    notebook = start("row = {'price': 65}", "row['price'] *= 100\nprint(row['prize'])")
    notebook.run_all()
    sidebar = Sidebar(notebook)
    whole = "row['price'] *= 100\nprint(row['price'])"
    model.add(run(whole), "It was a typo.")
    notebook.page.get_by_role("button", name="Fix with Seshat").click()
    sidebar.button("Accept").click()
    notebook.wait_for_sources(["row = {'price': 65}", whole])
    expect(notebook.output(1)).to_have_text("6500")


def test_cells_that_are_out_of_date_are_named_and_run_on_a_click(start, model):
    model.add(run("prices = [p * 110 // 100 for p in prices]"), "Raised by 10%.")
    model.add(run("prices = [p * 105 // 100 for p in prices]"), "Raised by 5%.")
    notebook = start("prices = [100]", "%%agent\nRaise them", "other = 1", "print(sum(prices))")
    Sidebar(notebook)
    notebook.run_all()
    expect(notebook.output(3)).to_have_text("110")
    notebook.page.evaluate(
        """() => { const cell = jupyterapp.shell.currentWidget.model.cells.get(1).sharedModel;
        cell.setSource(cell.getSource().replace("Raise them", "Raise them by 5%")) }"""
    )
    notebook.run(1)
    expect(notebook.output(1)).to_contain_text("Now out of date: cell 4 (print(sum(prices))).")
    notebook.button("Run it again").click()
    expect(notebook.output(3)).to_have_text("105")
    expect(notebook.output(1)).not_to_contain_text("out of date")
