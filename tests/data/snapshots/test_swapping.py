"""Undo and redo across turns, beside the person's own changes."""

import signal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter.data.snapshots.containers import ListState

SETUP = """
df = pd.DataFrame({"a": [1.0, None, 3.0], "b": [4.0, 5.0, 6.0], "t": list("xyz")})
frame = pl.DataFrame({"a": [1, 2]}); array = np.arange(4.0); view = array[1:]
items = [0]; box = {"items": items, "df": df}; p = items; q = df
def poke(n): items.append(n); box["df"].iloc[0, 0] = n
"""
EDITS = """
df.dropna(inplace=True)
df.iloc[0, 0] = {n}
df["c{n}"] = {n}
df = df.iloc[::-1].copy()
df.index.name = "i{n}"
df.columns = [f"{{c}}{n}" for c in df.columns]
df.values; df._consolidate_inplace()
del df
df = q
q = df
q.iloc[-1, 1] = {n}
q = df.iloc[:, 0]
q.iloc[0] = {n}
frame[0, "a"] = {n}
frame.extend(frame.clone())
frame = frame.reverse()
array += {n}
view[0] = {n}
view = array[::2]
array = array * 2
items.append([{n}])
items[-1].append(box)
items = [p, {n}]
p = items
p, q = q, p
del p
box[{n}] = view
box["df"] = df
box["items"].pop()
poke({n})
""".strip().splitlines()


def picture(book):
    """Every variable's data, with each object numbered so that aliases show."""
    numbers = {}

    def draw(value):
        if isinstance(value, int | float):
            return value
        if id(value) in numbers:
            return f"#{numbers[id(value)]}"
        numbers[id(value)] = len(numbers)
        if isinstance(value, list):
            return [draw(item) for item in value]
        if isinstance(value, dict):
            return [(key, draw(item)) for key, item in value.items()]
        if isinstance(value, pd.DataFrame | pd.Series):
            return value.to_csv(), str(value.dtypes)
        if isinstance(value, np.ndarray):
            return value.tolist(), value.base is book["array"]
        assert isinstance(value, pl.DataFrame)
        return value.rows()

    names = ["df", "frame", "array", "view", "items", "box", "p", "q"]
    return {name: draw(book[name]) for name in names if name in book.variables}


edits = st.builds(lambda edit, n: edit.format(n=n), st.sampled_from(EDITS), st.integers(0, 3))
turns = st.lists(st.lists(edits, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=3)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(moves=st.lists(turns | st.sampled_from(["undo", "redo"]), min_size=4, max_size=12))
@pytest.mark.slow
def test_any_sequence_of_turns_undo_and_redo(notebook, moves):
    book = notebook(SETUP)
    done, undone = [], []
    for move in [*moves, *["undo"] * 12, *["redo"] * 12]:
        if isinstance(move, list):
            before = picture(book)
            done.append((book.turn(*move, raises=[Exception]), before))
            undone.clear()
            continue
        source, destination = (done, undone) if move == "undo" else (undone, done)
        if source:
            checkpoint, expected = source.pop()
            destination.append((checkpoint, picture(book)))
            assert checkpoint.conflicts() == []
            checkpoint.swap()
            assert picture(book) == expected


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(turn=turns, later=st.lists(edits, min_size=1, max_size=3))
def test_a_forced_undo_and_redo_give_back_any_later_change(notebook, turn, later):
    book = notebook(SETUP)
    checkpoint = book.turn(*turn, raises=[Exception])
    book.turn(*later, raises=[Exception])
    expected = picture(book)
    checkpoint.swap()
    checkpoint.swap()
    assert picture(book) == expected


@pytest.mark.parametrize(
    ("turn", "later", "conflicts"),
    [
        ("n = 1", "n = 2", ["n"]),
        ("n = 1", "del n", ["n"]),
        ("del frame", "frame = 1", ["frame"]),
        ("new = df.copy()", "new.loc[0, 'a'] = 7", ["new"]),
        ("new = df.copy()", "new.index.name = 'i'", ["new"]),
        ("new = frame.clone()", "new[0, 'a'] = 7", ["new"]),
        ("new = {'k': [np.zeros(2)]}", "new['k'][0][1] = 7", ["new"]),
        ("new = twin = []", "new.append(1)", ["new", "twin"]),
        ("new = twin = [[]]", "new[0].append(1)", ["new", "twin"]),
        ("new = [0.5]", "new[0] = None; new[0] = float('1.5')", ["new"]),
        ("df['c'] = 1", "df.loc[0, 'a'] = 7", ["box", "df", "q"]),
        ("df['c'] = 1", "df.index.name = 'i'", ["box", "df", "q"]),
        ("box['new'] = []", "box['new'].append(1)", ["box"]),
        ("view[0] = 9", "array[0] = 7", ["array", "view"]),
        ("box['new'] = []", "items.append(1)", []),
        ("frame[0, 'a'] = 7", "frame = 1", []),
        ("new = array[:2]", "array[3] = 7", []),
        ("new = df['a']", "df.loc[0, 'b'] = 7", []),
        ("df['c'] = 1.0", "df.describe(); df._consolidate_inplace()", []),
        ("def f(): return df", "df['c'] = 1", []),
        ("n = len(df)", "df['c'] = 1", []),
    ],
)
def test_conflicts(notebook, turn, later, conflicts):
    book = notebook(SETUP)
    checkpoint = book.turn(turn)
    book.run(later)
    assert checkpoint.conflicts() == conflicts


def test_a_forced_undo_gives_the_whole_old_frame_and_redo_the_persons(notebook):
    book = notebook(SETUP)
    start = picture(book)
    checkpoint = book.turn("df['c'] = 1")
    book.run("df.loc[0, 'a'] = 7")
    checkpoint.swap()
    assert picture(book) == start
    assert checkpoint.conflicts() == []
    checkpoint.swap()
    assert book["df.loc[0].tolist()"] == [7, 4, "x", 1]


def test_a_change_after_undo_conflicts_with_redo(notebook):
    book = notebook(SETUP)
    checkpoint = book.turn("df = df.dropna()")
    checkpoint.swap()
    book.run("df.loc[0, 'a'] = 7")
    assert checkpoint.conflicts() == ["df"]


def test_out_of_order_leaves_everything_else_alone(notebook):
    book = notebook("a = [1]; b = [2]; c = 3")
    first, second = book.turn("a.append(len(b) + c)"), book.turn("b.append(5)")
    book.run("c = 4; d = 5")
    assert first.conflicts() == []
    first.swap()
    assert book["a, b, c, d"] == ([1], [2, 5], 4, 5)
    assert second.conflicts() == []


def test_a_variable_that_came_and_went_is_not_the_turns(notebook):
    book = notebook()
    checkpoint = book.turn("scratch = []", "scratch.append(1)", "del scratch")
    book.run("scratch = 'mine'")
    assert (checkpoint.names, checkpoint.conflicts()) == (set(), [])
    checkpoint.swap()
    assert book["scratch"] == "mine"


def once(monkeypatch, method, action):
    """Do `action` just after a list is first compared or restored."""
    real, actions = getattr(ListState, method), [action]

    def hooked(*arguments):
        result = real(*arguments)
        if actions:
            actions.pop()()
        return result

    monkeypatch.setattr(ListState, method, hooked)


def interrupt():
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("times", [1, 3])
def test_an_interrupt_waits_for_the_swap(notebook, monkeypatch, times):
    book = notebook("a = [1]; b = [2]")
    checkpoint = book.turn("a.clear(); b.clear(); c = 3")
    once(monkeypatch, "restore", lambda: [interrupt() for _ in range(times)])
    with pytest.raises(KeyboardInterrupt):
        checkpoint.swap()
    assert book["a, b, 'c' in globals()"] == ([1], [2], False)
    checkpoint.swap()
    assert book["a, b, c"] == ([], [], 3)


def test_a_swap_that_fails_changes_nothing(notebook, monkeypatch):
    book = notebook("a = [1]; b = [2]")
    checkpoint = book.turn("a.clear(); b.clear()")
    once(monkeypatch, "restore", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        checkpoint.swap()
    assert (book["a, b"], checkpoint.conflicts()) == (([], []), [])
    checkpoint.swap()
    assert book["a, b"] == ([1], [2])


def test_an_interrupt_waits_until_the_step_is_recorded(notebook, monkeypatch):
    book = notebook("a = [1]; b = [2]")
    checkpoint = book.checkpoint()
    once(monkeypatch, "unchanged", interrupt)
    with pytest.raises(KeyboardInterrupt), checkpoint.step(None) as step:
        book.run("a.clear(); b.clear()")
    assert len(step.changes) == 2
    checkpoint.swap()
    assert book["a, b"] == ([1], [2])


def test_an_interrupt_while_saving_keeps_the_step_from_running(notebook, monkeypatch):
    book = notebook("a = [1]")
    checkpoint = book.turn("a.append(2)")
    once(monkeypatch, "__init__", interrupt)
    with pytest.raises(KeyboardInterrupt), checkpoint.step(None):
        book.run("a.clear()")
    assert book["a"] == [1, 2]
    checkpoint.swap()
    assert book["a"] == [1]
