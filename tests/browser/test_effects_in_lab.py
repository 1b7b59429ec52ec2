import pytest
from playwright.sync_api import expect
from support.lab import Sidebar

from seshat_jupyter.testing import call, reply

pytestmark = [pytest.mark.browser, pytest.mark.timeout(300)]

SET_UP = """import sqlite3, pandas as pd
df = pd.DataFrame({'amount': range(30_000)}); df.to_csv('orders.csv', index=False)
con = sqlite3.connect('shop.db'); df.to_sql('orders', con, if_exists='replace');"""
STEPS = (
    "df = df[df.amount < 1464]\ndf.to_csv('orders.csv', index=False)",
    "con.execute('DELETE FROM orders WHERE amount >= 1464')\ncon.commit()",
)


@pytest.mark.parametrize("place", ["cell", "sidebar"])
def test_a_file_is_named_and_a_database_write_pauses(open_notebook, model, place):
    model.add(reply(*(call("run_python", code=code) for code in STEPS)), "1,464 orders are left.")
    notebook = open_notebook(SET_UP, "%agent Keep the small orders, in the file and the database.")
    notebook.run(0)
    if place == "cell":
        notebook.run(1)
        shown, button = notebook.output(1), notebook.button
        button("Allow for this session").click()
    else:
        sidebar = Sidebar(notebook)
        sidebar.ask("Keep the small orders, in the file and the database.")
        shown, button = sidebar.panel, sidebar.button
        button("Allow for this session").click()
    expect(shown).to_contain_text("orders.csv: overwritten, 168.9 kB → 6.2 kB")
    expect(shown).to_contain_text("wants to write to the database shop.db")
    button("Allow once").click()
    expect(shown).to_contain_text("Undo cannot take back: DELETE FROM orders")
