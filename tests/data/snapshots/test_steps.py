"""What a step reports: its changes, whether it changed state, and what cannot be restored."""

import subprocess
import sys

import pytest

from seshat_jupyter.data.snapshots import UNKNOWN, walk

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

THINGS = """
import hashlib, io, os, queue, random, re, sqlite3, zipfile
from matplotlib.figure import Figure
df = pd.DataFrame({"a": [1.0, None], "t": ["x", "y"], "n": [1, 2]}); df["z"] = 0.5
frame = pl.DataFrame({"a": [float("nan")]})
d = {"k": [1]}; masked = np.ma.array([1, 2], mask=[0, 1]); groups = df.groupby("t")
con = sqlite3.connect(":memory:"); con.execute("create table t (a)")
query = "select * from t"; holder = {"con": con}
gen = (i for i in range(9)); it = iter([1, 2]); file = io.StringIO("a\\nb\\n")
fig = Figure(); ax = fig.subplots(); pattern = re.compile("a")
total = hashlib.sha1(); jobs = queue.Queue(); archive = zipfile.ZipFile("a.zip", "w")
log = open("log", "w+")
import dataclasses
Row = dataclasses.make_dataclass("Row", [("a", list, dataclasses.field(default_factory=list))])
def first(n=pd.api.extensions.no_default, marker=dataclasses.MISSING): return df.head(1)
def wipe(): con.execute("delete from t")
"""


def test_the_four_actions_with_their_values(notebook):
    book = notebook("gone = [1]; swapped = [2]; edited = twin = {'k': [3]}; other = [4]")
    checkpoint = book.turn("del gone; swapped = other; twin['k'].append(5); new = 6")
    found = {c.name: (c.action, c.old, c.new, c.aliases) for c in book.step.changes}
    assert found == {
        "gone": ("deleted", [1], UNKNOWN, ()),
        "swapped": ("replaced", [2], [4], ("other",)),
        "twin": ("changed", {"k": [3]}, {"k": [3, 5]}, ("edited",)),
        "new": ("created", UNKNOWN, 6, ()),
    }
    assert checkpoint.names == {"gone", "swapped", "edited", "twin", "new"}


@pytest.mark.parametrize(
    "edit",
    [
        "df.loc[0, ['a', 'i', 'c']] = [0, 0, 'v']",
        "df.dropna(inplace=True)",
        "df.index.name = 'row'; df.columns = list('xyz')",
        "df.loc[0, 'a'] = 0; df = df.head(1)",
        "df['i'].array[0] = 5",
        "tables['df'].iloc[1, 0] = 0",
    ],
)
def test_old_is_the_frame_as_it_was(notebook, edit):
    book = notebook(
        "df = pd.DataFrame({'a': [1.0, None], 'i': pd.array([1, None]), 'c': ['u', 'v']})\n"
        "df['c'] = df.c.astype('category'); tables = {'df': df}"
    )
    expected = book["df.copy().set_axis(df.index.copy())"]
    book.turn(edit)
    olds = {change.name: change.old for change in book.step.changes}
    book["pd.testing.assert_frame_equal"](olds["df"], expected)
    book["pd.testing.assert_frame_equal"](olds["tables"]["df"], expected)


@pytest.mark.parametrize(
    ("setup", "edit", "read", "expected"),
    [
        ("x = np.arange(6).reshape(2, 3)[:, ::-2]", "x[:] = 0", "tolist", [[2, 0], [5, 3]]),
        ("x = np.array(['a', 'b', 1], object)[1:]", "x[:] = 0", "tolist", ["b", 1]),
        ("x = np.ma.array([1, 2], mask=[0, 1])", "x[:] = 0", "tolist", [1, None]),
        ("x = pl.DataFrame({'a': [1]})", "x[0, 'a'] = 0", "rows", [(1,)]),
        ("x = pd.Series([1], name='n')", "x[0] = 0", "to_dict", {0: 1}),
    ],
)
def test_old_for_arrays_and_series(notebook, setup, edit, read, expected):
    book = notebook(setup)
    book.turn(edit)
    assert getattr(book.step.changes[0].old, read)() == expected


def test_old_is_from_before_this_step_and_undo_from_before_the_turn(notebook):
    book = notebook("x = [0]")
    checkpoint = book.turn("x.append(1)", "x.append(2)")
    assert book.step.changes[0].old == [0, 1]
    checkpoint.swap()
    assert book["x"] == [0]


def test_a_view_of_an_untouched_region_has_not_changed(notebook):
    book = notebook("whole = np.zeros(4); start = whole[:2]; end = whole[2:]")
    assert book.turn("end[0] = 1").names == {"whole", "end"}


@pytest.mark.parametrize(
    "code",
    [
        "df.head(); df.describe(); df.values; df.T; df.t.str.upper(); df['a'].sum(); df.info()",
        "df._consolidate_inplace(); df.loc[df.n > 5, 'a'] = 0",
        "frame.describe(); print(d, masked); groups.size(); pattern.match('a')",
        "import numpy as np, pandas as pd",
        "Row(); first()",
        "print(gen, con, len(holder)); type(it); file.closed",
        "con.execute('select * from t').fetchall()",
        "pd.read_sql(query, con)",
        "fig.get_size_inches(); ax.get_xlim(); fig.savefig(io.BytesIO())",
        "[(name, type(value)) for name, value in globals().items()]",
        "d['k'].append(2); d['k'].pop()",
        "print(total); jobs.qsize(); archive.namelist(); log.tell(); file.getvalue()",
        "os.environ['A_TEST_NAME'] = ''; del os.environ['A_TEST_NAME']",
    ],
)
def test_looking_changes_nothing(notebook, code):
    book = notebook(THINGS)
    checkpoint = book.turn(code)
    assert (book.actions, book.step.unrestorable, book.step.changed_state) == ({}, [], False)
    assert checkpoint.names == set()
    assert checkpoint.size == 0 or "savefig" in code  # Drawing fills caches.


@pytest.mark.parametrize(
    ("code", "phrase"),
    [
        ("next(gen)", "gen (a generator)"),
        ("3 in gen", "gen (a generator)"),
        ("total.update(b'a')", "total (an object of type HASH)"),
        ("jobs.put(1)", "jobs (a queue)"),
        ("archive.comment = b'a'", "archive (an object of type ZipFile)"),
    ],
)
def test_what_cannot_be_restored_is_named(notebook, code, phrase):
    book = notebook(THINGS)
    checkpoint = book.turn(code)
    assert book.step.unrestorable == checkpoint.unrestorable == [phrase]
    assert book.step.changed_state


@pytest.mark.parametrize(
    "code", ["con.execute('insert into t values (1)')", "wipe()", "holder['con'].close()"]
)
def test_a_connection_is_not_named_for_being_used(notebook, code):
    book = notebook(THINGS)
    checkpoint = book.turn(code)
    assert (checkpoint.names, checkpoint.unrestorable, book.actions) == (set(), [], {})


def test_files_and_what_works_them_are_left_alone(notebook):
    book = notebook(THINGS)
    checkpoint = book.turn("log.write('a'); archive.writestr('b', 'c')")
    assert (checkpoint.unrestorable, book.actions, book.step.changed_state) == ([], {}, True)
    checkpoint.swap()
    assert book["log.tell(), archive.read('b')"] == (1, b"c")


@pytest.mark.parametrize(
    ("setup", "code", "lost"),
    [
        ("a = twin = np.zeros(100_000)", "a[12345] = 1", {"a", "twin"}),
        ("a = np.zeros(100_000)", "a[12345] = 1; a = None", {"a"}),
        ("a = {'big': np.zeros(100_000)}", "a['big'][0] = 1; a['n'] = 2", {"a"}),
        ("a = [(i for i in range(3))]", "a.append(next(a[0]))", {"a"}),
    ],
)
def test_a_name_is_never_both_restored_and_not(notebook, setup, code, lost):
    checkpoint = notebook(f"{setup}; small = []", limit=100_000).turn(f"{code}; small.append(1)")
    assert {phrase.split()[0] for phrase in checkpoint.unrestorable} == lost
    assert checkpoint.names == {"small"}


def test_a_generator_that_undo_removes_anyway_is_not_named(notebook):
    book = notebook()
    assert book.turn("gen = (i for i in range(3))", "next(gen)").unrestorable == []
    assert book.step.changed_state


def test_editing_a_dict_does_not_touch_the_connection_in_it(notebook):
    assert notebook(THINGS).turn("holder['name'] = 'a'").unrestorable == []


def test_a_memory_map_is_never_copied(notebook):
    book = notebook("m = np.memmap('m.bin', 'f8', 'w+', shape=10**6); part = np.asarray(m)[:5]")
    assert book.turn("m.sum(); start = m[:3]; np.dot(part, part)").unrestorable == []
    checkpoint = book.turn("part[0] = 1; other = part[1:]")
    assert checkpoint.unrestorable == ["part (a memory-mapped file)"]
    assert checkpoint.size < 10_000


def test_lazy_tables_are_never_computed(notebook):
    pytest.importorskip("dask.dataframe")
    book = notebook(
        "import dask.dataframe as dd, duckdb\n"
        "def fail(part): raise AssertionError\n"
        "ddf = dd.from_pandas(pd.DataFrame({'a': [1]})).map_partitions(fail, meta={'a': int})\n"
        "lazy = pl.LazyFrame({'a': [1]}).map_batches(fail)\n"
        "con = duckdb.connect(); relation = con.sql(\"select error('computed')\")"
    )
    before = book["ddf, lazy, relation"]
    book.turn("ddf.a.sum(); lazy.head(); relation.limit(1)")
    assert not book.step.changed_state
    book.turn("ddf = ddf[ddf.a > 0]; lazy = lazy.head(); relation = relation.limit(1)").swap()
    assert list(map(id, book["ddf, lazy, relation"])) == list(map(id, before))
    checkpoint = book.turn("ddf['b'] = 1")
    assert (book.actions, checkpoint.unrestorable) == ({"ddf": "changed"}, [])
    checkpoint.swap()
    assert book["list(ddf.columns)"] == ["a"]


@pytest.mark.parametrize("value", ["np.zeros(100_000)", "[0] * 100_000"])
def test_what_does_not_fit_is_named_only_if_it_changed(notebook, value):
    book = notebook(f"big = {value}; small = [1]", limit=100_000)
    assert book.turn("total = sum(big)").unrestorable == []
    checkpoint = book.turn("big[5] = 1; small.append(2)")
    assert checkpoint.unrestorable == ["big (too large to copy)"]
    assert {c.name: c.old for c in book.step.changes} == {"big": UNKNOWN, "small": [1]}
    checkpoint.swap()
    assert book["big[5], small"] == (1, [1])


def test_an_array_that_fits_once_can_change_in_every_step(notebook):
    book = notebook("big = np.zeros(100_000)", limit=1_000_000)
    checkpoint = book.turn("big[0] = 1", "big[1] = 1")
    assert checkpoint.unrestorable == []
    assert checkpoint.conflicts() == []
    checkpoint.swap()
    assert not book["big.any()"]


def test_too_many_nested_objects_are_named(notebook, monkeypatch):
    monkeypatch.setattr(walk, "MOST_OBJECTS", 100)
    book = notebook("rows = [np.zeros(1) for i in range(200)]")
    assert book.turn("len(rows)").unrestorable == []
    assert book.turn("rows[0][0] = 9").unrestorable == ["rows (too many nested objects to copy)"]


def test_a_resized_array_is_named(notebook):
    checkpoint = notebook("x = np.zeros(2)").turn("x.resize(9, refcheck=False)")
    assert checkpoint.unrestorable == ["x (resized in place)"]


@pytest.mark.parametrize("module", ["random", "np.random"])
def test_the_shared_generators_rewind_unless_drawn_from_since(notebook, module):
    book = notebook(f"import random; {module}.seed(1)")
    first, second = book[f"{module}.random(), {module}.random()"]
    book.run(f"{module}.seed(1)")
    checkpoint = book.turn(f"{module}.random()")
    assert (book.step.changed_state, book.actions) == (True, {})
    checkpoint.swap()
    checkpoint = book.turn(f"drawn = {module}.random()")
    assert book[f"drawn, {module}.random()"] == (first, second)
    assert checkpoint.conflicts() == []
    checkpoint.swap()
    assert book[f"{module}.random()"] not in (first, second)


def test_private_names_count_and_the_hosts_do_not(notebook):
    book = notebook("_mine = 1; exit = 'host'; In = []")
    book.hidden = {"exit": "host", "In": book["In"]}
    checkpoint = book.turn(
        "_mine = _ = __ = _i = _ii = _i3 = _3 = __doc__ = exit = 2; In.append(1)"
    )
    assert book.actions == {"_mine": "replaced", "exit": "created"}
    checkpoint.swap()
    assert book["_mine, exit, _3, In"] == (1, "host", 2, [1])


@pytest.mark.parametrize(
    "code", [None, "%time f(", "\0", "get_ipython().run_line_magic('run', 'a')"]
)
def test_code_that_cannot_be_read_reaches_everything(notebook, code):
    book = notebook("x = [0]")
    checkpoint = book.checkpoint()
    with checkpoint.step(code):
        book.run("x.append(1)")
    checkpoint.swap()
    assert book["x"] == [0]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
def test_a_failed_step_is_recorded(notebook, error):
    book = notebook("x = [0]")
    checkpoint = book.checkpoint()
    code = f"x.append(1); raise {error.__name__}"
    with pytest.raises(error), checkpoint.step(code) as step:
        book.run(code)
    assert [change.name for change in step.changes] == ["x"]
    checkpoint.swap()
    assert book["x"] == [0]


def test_no_library_is_imported():
    script = """
import sys
from seshat_jupyter.data.snapshots import VariableCheckpoint, retained_bytes
def turn(setup, code):
    space = {}
    exec(setup, space)
    loaded = set(sys.modules)
    checkpoint = VariableCheckpoint(space, dict, 10**6)
    with checkpoint.step(code):
        exec(code, space)
    checkpoint.swap()
    retained_bytes([checkpoint], space)
    new = set(sys.modules) - loaded
    print(checkpoint.names, [n for n in new if n.startswith(("numpy", "pandas", "pyarrow"))])
turn("x = [{}]", "x.clear()")
turn("import polars; x = polars.DataFrame({'a': [1]})", "x.drop_in_place('a')")
turn("import numpy; x = numpy.zeros(2)[1:]", "x[0] = 1")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["{'x'} []"] * 3, done.stderr


def test_in_a_real_kernel(kernel):
    kernel.run(
        "import pandas as pd\n"
        "from seshat_jupyter.data.snapshots import VariableCheckpoint, retained_bytes\n"
        "df = pd.DataFrame({'a': [1.0, None]})\n"
        "class Log: lines = []\n"
        "def clean(): df.dropna(inplace=True); Log.lines.append('cleaned')\n"
        "def turn(cell, shell=get_ipython()):\n"
        "    checkpoint = VariableCheckpoint(shell.user_ns, lambda: shell.user_ns_hidden, 10**9)\n"
        "    with checkpoint.step(shell.transform_cell(cell)) as step:\n"
        "        shell.execution_count += 1\n"  # IPython 7 has not yet counted the outer cell.
        "        shell.run_cell(cell, store_history=True)\n"
        "    print(sorted(checkpoint.names), step.changed_state, step.unrestorable)\n"
        "    return checkpoint"
    )
    assert "[] False []" in kernel.run("turn('%time df.head()');").text
    assert "['Log', 'df'] True []" in kernel.run("checkpoint = turn('%time clean()')").text
    undone = kernel.run(
        "checkpoint.swap()\n"
        "print(len(df), Log.lines, retained_bytes([checkpoint], globals()) < 50_000)"
    )
    assert undone.text.strip() == "2 [] True"


def test_showing_a_figure_in_a_real_kernel_is_no_conflict(kernel):
    kernel.run(
        "import matplotlib.pyplot as plt\n"
        "from seshat_jupyter.data.snapshots import VariableCheckpoint\n"
        "def turn(code, shell=get_ipython()):\n"
        "    checkpoint = VariableCheckpoint(shell.user_ns, lambda: shell.user_ns_hidden, 10**9)\n"
        "    with checkpoint.step(code):\n"
        "        exec(code, shell.user_ns)\n"
        "    return checkpoint"
    )
    drawn = kernel.run("made = turn('fig, ax = plt.subplots(); ax.bar([1, 2], [3, 4])')")
    assert any("image/png" in data for data in drawn.displays)
    assert kernel.value("[sorted(made.names), made.conflicts()]") == [["ax", "fig"], []]
    kernel.run("titled = turn('ax.set_title(\"a\")'); fig")
    assert kernel.value("[titled.conflicts(), titled.swap(), ax.get_title()]") == [[], None, ""]
    assert kernel.value("made.conflicts()") == []
    kernel.run("ax.set_xlabel('mine')")
    assert kernel.value("made.conflicts()") == ["ax", "fig"]
