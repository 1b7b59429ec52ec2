import contextlib
import sqlite3
from functools import partial

import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

SET_UP = """import sqlite3
con = sqlite3.connect({path!r})
con.executescript('CREATE TABLE items (price); INSERT INTO items VALUES (10), (20)');"""
DOUBLE = "UPDATE items SET price = price * 2"


def prices(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return [price for (price,) in connection.execute("SELECT price FROM items")]


@pytest.mark.parametrize("place", ["cell", "sidebar"])
def test_a_change_is_rolled_back_and_then_committed(open_notebook, model, tmp_path, place):
    path = tmp_path / "shop.db"
    notebook = open_notebook(SET_UP.format(path=str(path)), "%agent Double the prices.")
    notebook.run(0)
    if place == "cell":
        ask, shown, button = partial(notebook.run, 1), notebook.output(1), notebook.button
    else:
        sidebar = Sidebar(notebook)
        ask, shown, button = partial(sidebar.ask, "Double them."), sidebar.panel, sidebar.button
    for choice, left in {"Roll back": [10, 20], "Commit": [20, 40]}.items():
        answer = f"You chose {choice}."
        model.add(call("sql_execute", statement=DOUBLE, connection="con"), answer)
        ask()
        button("Allow once").click()
        expect(shown).to_contain_text("not yet committed", ignore_case=True)
        assert prices(path) == [10, 20]
        button(choice).click()
        expect(shown).to_contain_text(answer)
        expect(shown).to_contain_text("2 rows affected")
        expect(shown).not_to_contain_text("not yet committed", ignore_case=True)
        expect(shown).not_to_contain_text("failed", ignore_case=True)
        assert prices(path) == left
