"""Inline completion in a real kernel, asked as a page asks."""

import uuid
from pathlib import Path

import pytest
from support.postgres import postgres_server

from seshat_jupyter.kernel.link import COMM, PROTOCOL
from seshat_jupyter.testing import reply

SPIED = """
import pandas as pd, sqlite3
touch = lambda what: print(what, file=open('touched', 'a'))
class Table(pd.DataFrame):
    @property
    def shape(self):
        touch('shape')
        return super().shape
sales = Table({'amount': [5, 7], 'city': ['Oslo', 'Rome']})
con = sqlite3.connect(':memory:')
con.execute('create table orders (customer text)')
con.set_trace_callback(touch)
db_password = 'Qzx7Summer!9'
"""


class Page:
    def __init__(self, kernel):
        self.kernel = kernel
        kernel._send(COMM, {"type": "here", "path": "a.ipynb", "root": "."})

    def news(self, kind, id):
        told = (m["content"]["data"] for m in self.kernel.messages if m["msg_type"] == "comm_msg")
        return [news for news in told if news.get("type") == kind and news["id"] == id]

    def post(self, method, /, **arguments):
        request = {"type": "request", "protocol": PROTOCOL, "id": (id := uuid.uuid4().hex)}
        self.kernel._send(COMM, request | {"method": method, "arguments": arguments})
        return id

    def request(self, method, /, **arguments):
        id = self.post(method, **arguments)
        return self.kernel.until(lambda: self.news("reply", id))[0]["result"]

    def turn_on(self):
        self.request("configure", name="inline_completion", value="true", save=False)
        self.request("prepare_to_suggest")

    def type(self, before, above=()):
        self.post("suggest", id=(id := uuid.uuid4().hex), before=before, after="", above=above)
        return id

    def ending(self, id):
        return self.kernel.until(lambda: [n for n in self.news("suggestion", id) if n["done"]])[0]

    def suggest(self, before, above=()):
        return self.ending(self.type(before, above))["text"]


@pytest.fixture
def page(kernel):
    return Page(kernel)


def test_it_is_off_then_knows_the_kernel_and_a_key_touches_nothing(page, kernel, model):
    kernel.run(SPIED)
    assert page.request("sync", wake=False) is None
    assert not kernel.value("'seshat_jupyter.store.config' in __import__('sys').modules")
    assert page.suggest("sales.am") == ""
    assert not model.requests
    assert not Path("touched").exists()

    page.turn_on()
    model.add(*["sales.amount"] * 2, "x")
    assert page.suggest("sales.am", above=["log_in('Qzx7Summer!9')"]) == "ount"
    sent = model.requests[0].raw.decode()
    assert all(known in sent for known in ("amount", "city", "orders (customer TEXT)", "log_in"))
    assert not [value for value in ("Oslo", "Qzx7") if value in sent]
    touched = Path("touched").read_text()
    assert "shape" in touched
    assert "sqlite_master" in touched
    assert page.suggest("sales.") == "amount"
    assert Path("touched").read_text() == touched

    page.request("configure", name="privacy", value="schema", save=False)
    page.suggest("sales[sales.city == 'Oslo'].", above=["limit = 98765"])
    sent = model.requests[-1].raw.decode()
    assert "sales.city == ...]" in sent
    assert "98765" not in sent
    assert "Inline completion" in kernel.run("%agent_usage").text


def test_a_cell_cancels_it_and_what_waited_behind_a_cell_is_never_sent(page, kernel, model):
    page.turn_on()
    model.add(reply("x = " + "1 + " * 200, chunk_delay=0.05))
    slow = page.type("x =")
    kernel.until(lambda: page.news("suggestion", slow))
    cell = kernel.start("print('begun', flush=True); __import__('time').sleep(1)")
    assert model.hung_up.wait(30)
    kernel.until(lambda: cell.outputs)
    page.post("drop_suggestion", id=(late := page.type("y =")))
    kernel.finish(cell)
    assert page.ending(late)["text"] == ""
    model.add("z = 3")
    assert page.suggest("z =") == " 3"
    assert len(model.requests) == 2
    assert "2 requests" in kernel.run("%agent_usage").text


@pytest.mark.parametrize("which", ["newest"])
def test_a_server_is_not_asked_but_what_was_listed_is_known(page, kernel, model):
    model.add("x", "x", "x")
    with postgres_server() as address:
        kernel.run(
            f"import psycopg\ncon = psycopg.connect({address!r}, autocommit=True)\n"
            "con.execute('create table orders (customer text)')"
        )
        page.turn_on()
        page.suggest("x")
        kernel.run("%agent_call sql_schema(connection='con', table='orders')")
        page.suggest("x")
        kernel.run("earlier, con = con, psycopg.connect(con.info.dsn)")
        page.suggest("x")
    assert [b"orders (customer text)" in r.raw for r in model.requests] == [False, True, False]
