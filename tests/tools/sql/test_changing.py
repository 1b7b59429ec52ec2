import sqlite3
import time
from contextlib import closing

import pytest
from support.kernels import Kernel

from seshat_jupyter import Decision
from seshat_jupyter.testing import call
from seshat_jupyter.tools.sql import changes


def test_the_effect_is_shown_before_it_is_committed(shop):
    result = shop.execute("update orders set amount = amount * 11 where region = 'North';")
    statement, effect = shop.cards
    assert "before it is committed" in statement.reason
    summary, before, after = effect.preview.text.split("\n\n")
    assert summary == "2 rows affected." and "| 30" in before and "| 330" in after
    assert shop.amounts == [110, 20, 330] and not result.warnings
    assert "update orders" in shop.session.undo().not_restored[0]
    shop.execute("insert into orders (id, region) values (4, 'East')")
    assert "East" in shop.cards[-1].preview.text and "North" not in shop.cards[-1].preview.text


@pytest.mark.parametrize(
    "statement",
    [
        "delete from orders",
        "delete from orders where 1 = 1",
        "update orders set amount = 0 where id > 0",
    ],
)
def test_hitting_every_row_is_flagged_and_can_be_rolled_back(shop, statement):
    shop.answer = lambda request: Decision(not request.target, reason="too many")
    result = shop.execute(statement)
    assert "3 rows affected: EVERY ROW" in shop.cards[1].preview.text
    assert "Rolled back" in result.text and "too many" in result.text
    assert shop.amounts == [10, 20, 30] and shop.session.undo().not_restored == ()


def test_roll_back_is_the_persons_no_and_silence_is_not(shop, model):
    def outcome(answer):
        shop.answer = lambda request: answer if request.target else Decision(True, "session")
        model.add(call("sql_execute", statement="delete from orders", connection="con"), "Done.")
        [record] = shop.session.submit_message("go").calls
        return record.status, record.decided_by

    assert outcome(False) == ("denied", "you")
    assert outcome(None)[0] == "failed"
    assert outcome(False) == ("denied", "you")  # A grant let it start this time.
    assert shop.amounts == [10, 20, 30]


def test_a_drop_is_rolled_back_and_a_failure_changes_nothing(shop):
    shop.answer = lambda request: not request.target
    assert "Rolled back" in shop.execute("drop table orders").text
    assert (
        "Nothing was changed"
        in shop.execute("insert into orders values (4, '', 0), (1, '', 0)").text
    )
    assert "Nearest to amont: amount" in shop.execute("delete from orders where amont = 1").text
    for refused in ("commit", "delete from orders; drop table orders"):
        assert shop.execute(refused).is_error
    assert shop.amounts == [10, 20, 30]


def test_a_grant_still_shows_the_effect_and_what_cannot_be_rolled_back_says_so_first(shop):
    shop.answer = lambda request: Decision(True, "session")
    for statement in (
        "delete from orders where id = 1",
        "delete from orders where id = 2",
        "vacuum",
    ):
        assert not shop.execute(statement).is_error
    assert [bool(card.target) for card in shop.cards] == [False, True, True, False]
    assert "cannot be rolled back" in shop.cards[-1].reason and shop.amounts == [30]


def test_an_interrupt_or_a_long_silence_rolls_back(shop, monkeypatch):
    def interrupt(request):
        if request.target:
            raise KeyboardInterrupt
        return True

    monkeypatch.setattr(changes, "SILENCE_SECONDS", 0.1)
    shop.answer = lambda request: not time.sleep(0.3 * bool(request.target))
    assert "Nobody answered in time" in shop.execute("delete from orders").text
    shop.answer = interrupt
    with pytest.raises(KeyboardInterrupt):
        shop.execute("delete from orders")
    assert shop.amounts == [10, 20, 30]


def price():
    with closing(sqlite3.connect("shop.db", timeout=5)) as other:
        other.execute("begin exclusive")
        return other.execute("select p from t").fetchone()[0]


def test_in_a_kernel_no_lock_is_left_and_run_all_does_not_repeat_it(model):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript("create table t (p); insert into t values (100)")
    opening = "import sqlite3; con = sqlite3.connect('shop.db')"

    def start(kernel):
        model.add(call("sql_execute", statement="update t set p = p + 10", connection="con"))
        kernel.widgets.clear()
        cell = kernel.start("%%agent\nRaise it")
        kernel.show_widget(cell)
        kernel.click("Allow once")
        kernel.until(lambda: "EVERY ROW" in cell.text and cell.widget)
        kernel.show_widget(cell)
        return cell

    with Kernel() as kernel:
        kernel.run(opening)
        start(kernel)
    assert price() == 100
    with Kernel() as kernel:
        kernel.run(f"{opening}\nfrom seshat_jupyter.tools.sql import changes")
        cell = start(kernel)
        model.add("Raised.")
        kernel.click("Commit")
        [payload] = kernel.finish(cell).reply["payload"]
        assert '# con.cursor().execute("update t set p = p + 10")' in payload["text"]
        assert kernel.run(payload["text"]).ok and price() == 110
        kernel.run("changes.SILENCE_SECONDS = 1")
        cell = start(kernel)
        model.add("Not raised.")
        assert "Nobody answered in time" in kernel.finish(cell).text and price() == 110
