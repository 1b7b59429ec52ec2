"""State that no variable holds: in the person's modules, and in the settings of libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from seshat_jupyter.data.changes import describe_changes

MODULE = """
import os
os.environ["SET_ON_IMPORT"] = "1"
RATE = 0.1
CONFIG = {"rate": 0.1}
class Shop:
    opened = 0
def set_rate(rate): CONFIG["rate"] = rate
def rebind(rate):
    global RATE, EXTRA
    RATE = EXTRA = rate
def open_shop(): Shop.opened += 1
def remember(item, seen=[]): seen.append(item)
def _counter():
    n = 0
    def count():
        nonlocal n
        n += 1
    return count
count = _counter()
def far():
    from . import other
    other.ITEMS.append(1)
def show():
    from . import other
    return repr((RATE, CONFIG, "EXTRA" in globals(), Shop.opened, remember.__defaults__,
                 count.__closure__[0].cell_contents, other.ITEMS))
"""
UNTOUCHED = "(0.1, {'rate': 0.1}, False, 0, ([],), 0, [])"


@pytest.fixture
def shop(monkeypatch):
    Path("shop").mkdir()
    Path("shop/cfg.py").write_text(MODULE)
    Path("shop/other.py").write_text("ITEMS = []")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("SET_ON_IMPORT", "")
    yield lambda: sys.modules["shop.cfg"].show()
    for name in ("shop", "shop.cfg", "shop.other"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("imported", ["in the notebook", "elsewhere", "by the step"])
@pytest.mark.parametrize(
    ("imports", "edit", "name"),
    [
        ("from shop.cfg import CONFIG, set_rate", "set_rate(.5)", "CONFIG"),
        ("from shop.cfg import set_rate", "set_rate(.5)", "shop.cfg.CONFIG"),
        ("from shop.cfg import rebind", "rebind(.5)", "shop.cfg.RATE"),
        ("import shop.cfg", "shop.cfg.RATE = 2", "shop.cfg.RATE"),
        ("from shop import cfg", "cfg.open_shop()", "shop.cfg.Shop"),
        ("from shop.cfg import remember", "remember(1)", "remember"),
        ("from shop.cfg import count", "count()", "count"),
        ("from shop.cfg import far", "far()", "shop.other.ITEMS"),
        ("import importlib", "importlib.import_module('sh' + 'op.cfg').rebind(3)", "cfg.RATE"),
    ],
)
def test_a_modules_state_is_shown_and_undone(notebook, shop, imported, imports, edit, name):
    before = {"in the notebook": imports, "elsewhere": "__import__('shop.cfg')"}
    book = notebook(before.get(imported, ""))
    code = edit if imported == "in the notebook" else f"{imports}\n{edit}"
    checkpoint = book.turn(code)
    assert name in "".join(describe_changes(book.step.changes, code=code).lines)
    after = shop()
    assert after != UNTOUCHED
    for expected in (UNTOUCHED, after):
        assert checkpoint.conflicts() == []
        checkpoint.swap()
        assert (shop(), os.environ["SET_ON_IMPORT"]) == (expected, "1")


def test_a_later_change_in_a_module_conflicts_only_where_the_turn_made_one(notebook, shop):
    book = notebook("from shop import cfg")
    checkpoint = book.turn("cfg.RATE = 2")
    book.run("cfg.set_rate(3); cfg.NEW = 1")
    assert checkpoint.conflicts() == []
    book.run("cfg.RATE = 3")
    assert checkpoint.conflicts() == ["shop.cfg.RATE"]


def test_reading_a_module_is_no_change(notebook, shop):
    book = notebook("from shop.cfg import show")
    book.turn("show()")
    assert (book.actions, book.step.changed_state) == ({}, False)


@pytest.mark.parametrize(
    ("edit", "read", "name"),
    [
        ("pd.set_option('display.max_rows', 3)", "pd.options.display.max_rows", "pandas options"),
        ("mpl.rcParams['font.size'] = 3", "mpl.rcParams['font.size']", "matplotlib rcParams"),
        ("np.set_printoptions(precision=1)", "str(np.array([.123]))", "numpy print options"),
        ("np.seterr(all='ignore')", "np.geterr()", "numpy error handling"),
        ("os.environ['A_KEY'] = 'a secret'", "os.getenv('A_KEY')", "os.environ"),
        ("del os.environ['HOME']", "os.getenv('HOME')", "os.environ"),
        ("pl.Config.set_tbl_rows(1)", "str(pl.Series(range(5)))", "os.environ"),
        ("os.chdir('..')", "os.getcwd()", "the working directory"),
        ("sys.path.append('a')", "sys.path[-1]", "sys.path"),
        ("logging.getLogger('a').setLevel(5)", "logging.getLogger('a').level", "logging levels"),
        ("mpl.a_flag = 1", "hasattr(mpl, 'a_flag')", "matplotlib.a_flag"),
    ],
)
def test_settings(notebook, edit, read, name):
    book = notebook("import logging, os, sys, matplotlib as mpl")
    before = book[read]
    checkpoint = book.turn(edit)
    after = book[read]
    assert (after != before, book.step.changed_state, checkpoint.names) == (True, True, {name})
    assert "secret" not in str(book.step.settings)
    for expected in (before, after, before):
        assert checkpoint.conflicts() == []
        checkpoint.swap()
        assert book[read] == expected


def test_a_setting_that_the_person_changed_since_is_a_conflict(notebook):
    book = notebook("import os")
    checkpoint = book.turn("os.environ['A_KEY'] = '1'")
    book.run("os.environ['B_KEY'] = '2'")
    assert checkpoint.conflicts() == []
    book.run("os.environ['A_KEY'] = '2'")
    assert checkpoint.conflicts() == ["os.environ"]
    checkpoint.swap()
    assert (os.getenv("A_KEY"), os.environ.pop("B_KEY")) == (None, "2")


@pytest.mark.slow
def test_the_settings_of_a_library_that_the_step_imports():
    script = """
from seshat_jupyter.data.snapshots import VariableCheckpoint
code = "import pandas as pd; pd.set_option('display.max_rows', 3)"
checkpoint = VariableCheckpoint(space := {}, dict, 10**6)
with checkpoint.step(code) as step:
    exec(code, space)
checkpoint.swap()
import pandas
print(step.settings, pandas.options.display.max_rows)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "['pandas options: changed display.max_rows'] 60\n", done.stderr


def test_one_step_is_rolled_back_inside_a_turn(notebook, shop):
    book = notebook(
        "import itertools, os, random; from shop import cfg; random.seed(1)\n"
        "rows = [{'a': i} for i in range(2000)]; big = np.zeros(2_500_000); it = iter([1, 2, 3])\n"
        "df = pd.DataFrame({'a': [1]})"
    )
    show = "cfg.show(), rows[9]['a'], big[0], it.__length_hint__(), df.a[0], os.getenv('A_KEY'), "
    show += "random.getstate()"
    edit = (
        "cfg.set_rate({0}); big[0] = df.loc[0, 'a'] = {0}; os.environ['A_KEY'] = '{0}'\n"
        "random.random(); next(it)\nfor row in rows: row['a'] = {0}\ndel row"
    )
    start = book[show]
    turn = book.turn(edit.format(5))
    middle = book[show]
    book.turn(edit.format(6) + "; list(it)").swap()
    assert (book[show], turn.conflicts()) == (middle, [])
    with turn.step(edit.format(7)):
        book.run(edit.format(7))
    turn.swap()
    assert book[show] == start


def test_in_a_session(open_session, shop):
    session = open_session(namespace={})
    code = (
        "import os\nfrom shop.cfg import CONFIG, set_rate\nset_rate(.5); os.environ['A_KEY'] = ''"
    )
    said = session.call_tool("run_python", {"code": code}).text
    assert "shop.cfg.CONFIG" in said
    assert "os.environ: changed A_KEY" in said
    assert "shop.cfg.CONFIG" in session.undo().restored
    assert (shop(), os.getenv("A_KEY")) == (UNTOUCHED, None)
