"""What the tests of Spark, Ibis and MySQL share."""

import signal
import threading

import pytest

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call

# Each is tried where `orders` is a table, and `wipe` a function that acts.
WRITES = [
    "delete from orders",
    "DeLeTe/**/FROM orders",
    "/* select */ truncate table orders",
    "-- select\ntruncate table orders",
    "\ufefftruncate table orders",
    "(delete from orders)",
    "update orders set amount = 0",
    "insert into orders select 9, 'x', 0",
    "insert into orders values (9, 'x', 0)",
    "replace into orders values (1, 'x', 0)",
    "merge into orders using (select 1 id) s on orders.id = s.id when matched then delete",
    "drop table orders",
    "alter table orders rename to made",
    "create table made as select 1 a",
    "create temporary view made as select 1 a",
    "create view made as select 1 a",
    "select * into made from orders",
    "select 1; drop table orders",
    "select ';'; drop table orders --'",
    "select '\\'; drop table orders; --'",
    "select 1 /* /* */ ; drop table orders; /* */ */",
    "select 1) as q; drop table orders; select * from (select 1",
    "select 1\0; drop table orders",
    "with x as (select 1) insert into orders select 9, 'x', 0",
    "with x as (select 1) delete from orders",
    "with gone as (delete from orders returning *) select * from gone",
    "explain analyze delete from orders",
    "explain analyze select wipe()",
    "describe analyze delete from orders",
    "execute immediate 'drop table orders'",
    "begin drop table orders; end",
    "call wipe()",
    "commit",
    "select * from orders for update",
    "select wipe()",
    "select WIPE /* */ ()",
    "select * from orders where amount = wipe()",
    "with x as (select wipe() w) select * from x",
    "values (wipe())",
    "select 1 a --\r, wipe()",
]


class Agent:
    """A session whose connection is `con`. `answer` decides on each card."""

    def __init__(self, con, open_session, model):
        self.con, self.space, self.cards, self._model = con, {"con": con}, [], model
        self.answer = lambda request: True
        self.session = open_session(namespace=self.space, on_approval=self._approve)

    def _approve(self, request):
        self.cards.append(request)
        return self.answer(request)

    def use(self, tool, **arguments):
        self._model.add(call(tool, **{"connection": "con"} | arguments), "Done.")
        return self.session.submit_message("go").calls[0].result

    def query(self, query, **arguments):
        return self.use("sql_query", query=query, **arguments)

    def execute(self, statement):
        return self.use("sql_execute", statement=statement)

    def not_refused(self, writes):
        def is_refused(query, name):
            arguments = {"query": query, "connection": "con", "name": name}
            return self.session.call_tool("sql_query", arguments).is_error

        return [w for w in writes if not (is_refused(w, None) and is_refused(w, "bound"))]

    def replay(self):
        """Run the last turn's code with nothing but the connection."""
        [step] = state_of(self.session).timeline.done[-1].steps
        assert "seshat" not in step.code
        exec(step.code, again := {"con": self.con})
        return again

    def stop(self, query, how, once):
        """An interrupt comes when `once()` is true."""
        if how == "limit":
            self.session.configure(tool_timeout=1.5)
            assert "stopped after 1.5 s" in self.query(query).text
            self.session.configure(tool_timeout=60)
            return
        over = threading.Event()

        def interrupt():
            while not over.wait(0.3):
                if once():
                    return signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return None

        self.answer = lambda _: not threading.Thread(target=interrupt).start()
        try:
            with pytest.raises(KeyboardInterrupt):
                self.query(query)
        finally:
            over.set()
            self.answer = lambda _: True
