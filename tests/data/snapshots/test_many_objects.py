"""Collections whose members are saved in batches behave as if each were saved by itself."""

import pytest

ROWS = {
    "dicts": ("{'a': i, 'b': 'x'}", "row['a'] = -1"),
    "equal values": ("{'a': 1, 'b': 'x'}", "row['a'] = 1.0"),
    "renamed keys": ("{'a': i}", "row['b'] = row.pop('a')"),
    "arrays put in": ("{'a': i}", "row['a'] = np.zeros(2)"),
    "lists": ("[i, 'x']", "row.reverse()"),
    "sets": ("{i}", "row.add(-1)"),
    "nested": ("{'a': ([i], {'k': []})}", "row['a'][1]['k'].append(1)"),
    "instances": ("Plain(i)", "row.a = [1]"),
    "slots": ("Slotted(i)", "row.a = [1]"),
    "inside instances": ("Slotted([Plain([i])])", "row.a[0].a.clear()"),
}
CLASSES = """
from dataclasses import dataclass
@dataclass
class Plain: a: object
@dataclass(slots=True)
class Slotted: a: object
"""


@pytest.mark.parametrize("step", [2, 1000], ids=["many", "few"])
@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.slow
def test_rows_are_edited_undone_and_redone(notebook, kind, step):
    row, edit = ROWS[kind]
    book = notebook(
        f"{CLASSES}\nrows = [{row} for i in range(2400)]\n"
        "first, second, odd, even = rows[0], rows[1], rows[1::2], rows[::2]"
    )
    before = book["repr(rows)"]
    book.turn("repr(rows), odd")
    assert not book.step.changed_state
    code = f"for row in rows[::{step}]: {edit}\ndel row; odd"
    checkpoint = book.turn(code)
    assert checkpoint.names == set(book.actions) == {"rows", "first", "even"}
    old = next(change.old for change in book.step.changes if change.name == "rows")
    assert "Plain" in before or "Slotted" in before or repr(old) == before
    after = book["repr(rows)"]
    for expected in (before, after, before):
        assert checkpoint.conflicts() == []
        checkpoint.swap()
        assert book["repr(rows), first is rows[0]"] == (expected, True)


def test_the_earliest_state_of_a_row_wins(notebook):
    book = notebook("rows = [{'a': 0} for i in range(2400)]")
    every = "for row in rows: row['a'] += 1"
    checkpoint = book.turn("rows[0]['a'] = 5", every, "rows[1]['a'] = 5", every)
    checkpoint.swap()
    assert book["{row['a'] for row in rows}"] == {0}
    checkpoint.swap()
    assert book["[row['a'] for row in rows[:3]]"] == [7, 6, 2]


@pytest.mark.parametrize("turn", ["for row in rows: row['a'] = 1", "rows = [{} for _ in rows]"])
def test_a_later_edit_of_one_row_is_a_conflict(notebook, turn):
    book = notebook("rows = [{'a': 0} for i in range(2400)]")
    checkpoint = book.turn(turn)
    book.run("rows[7]['a'] = 2")
    assert checkpoint.conflicts() == ["rows"]


def test_rows_that_refer_to_each_other(notebook):
    book = notebook(
        "rows = [{} for i in range(500)]\nfor i in range(500): rows[i].update(last=rows[i - 1])"
    )
    book.turn("rows[3].clear()").swap()
    assert book["rows[3]['last'] is rows[2]"]
