"""Each kind of edit is noticed, undone and redone, in place."""

import pytest

from seshat_jupyter.data.snapshots import retained_bytes

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME = """
x = pd.DataFrame({
    "a": [1.0, None, 3.0], "b": [6.0, 5.0, 4.0], "t": ["p", "q", None], "n": [1, 2, 3],
    "c": pd.Categorical(["u", "v", "u"]), "i": pd.array([1, None, 3], dtype="Int64"),
    "d": pd.date_range("2024-01-01", periods=3, tz="UTC"),
    "s": pd.array(["k", "l", "m"], dtype="string[pyarrow]"), "o": [[1], [2], [3]],
})
"""
SHOW_FRAME = "x.to_csv(), repr(x.dtypes), x.index.names, x.columns.names, x.attrs, x.flags"
POLARS = """x = pl.DataFrame({"a": [1, 2], "t": ["p", "q" * 40], "l": [[1], []],
    "c": pl.Series(["u", "v"], dtype=pl.Categorical), "s": [{"k": 1}, {"k": 2}]})"""
CLASS = """
class Box:
    made = 0
    def __init__(self): self.items = [1]
    def add(self): self.items.append(2)
x = Box()
"""
# The setup, an expression that shows the whole value, and edits that change it.
GROUPS = [
    (
        FRAME,
        SHOW_FRAME,
        [
            "x.dropna(inplace=True)",
            "x.loc[0, 'a'] = 0",
            "x.loc[x.n > 1, ['a', 'b']] = 0",
            "x.loc[0, 't'] = 'z'",
            "x.loc[0, 'c'] = 'v'",
            "x.loc[0, 'i'] = None",
            "x.loc[0, 's'] = 'z'",
            "x.loc[0, 'd'] = x.d[2]",
            "x.iat[1, 3] = 9",
            "x.loc[3] = x.loc[0]",
            "x['new'] = 1",
            "x['n'] = x.n.astype(float)",
            "x['c'] = x.c.cat.reorder_categories(['v', 'u']).cat.codes",
            "x.n += 1",
            "del x['b']",
            "x.insert(0, 'z', 1)",
            "x.columns = list('ABCDEFGHI')",
            "x.index.name = 'row'",
            "x.columns.name = 'column'",
            "x.index.name = 'row'; x.index = x.index.copy()",
            "x.set_index(['n', 't'], inplace=True)",
            "x.sort_values('b', inplace=True)",
            "x.rename(columns={'a': 'z'}, inplace=True)",
            "x.fillna({'a': 0}, inplace=True)",
            "x.replace({'b': {6.0: 0.0}}, inplace=True)",
            "x.update(pd.DataFrame({'b': [0.0]}))",
            "x.attrs['unit'] = 'm'",
            "x.flags.allows_duplicate_labels = False",
            "x.o[0].append(5)",
            "x.o.apply(lambda cell: cell.clear())",
            "x.loc[0, 'a'] = 0; x._consolidate_inplace(); x.loc[1, 'a'] = 7",
        ],
    ),
    (
        "x = pd.Series([3.0, None, 1.0], pd.to_datetime([0, 1, 2], unit='D'))",
        "x",
        ["x.iloc[0] = 0", "x.name = 'n'", "x.dropna(inplace=True)", "x *= 2", "x.index.freq = 'D'"],
    ),
    (
        "x = pd.DataFrame({'v': [1]}, pd.MultiIndex.from_tuples([(1, 2)], names=['a', 'b']))",
        "x",
        ["x.index.names = ['c', 'd']", "x.reset_index(inplace=True)"],
    ),
    ("x = pd.Categorical(['a', 'b'])", "x", ["x[0] = 'b'"]),
    (
        POLARS,
        "x.rows(), x.schema",
        [
            "x[0, 'a'] = 9",
            "x[0, 't'] = 'z'",
            "x.insert_column(0, pl.Series('z', [0, 0]))",
            "x.extend(x.clone())",
            "x.vstack(x, in_place=True)",
            "x.drop_in_place('t')",
            "x.columns = list('ABCDE')",
            "x.replace_column(2, pl.Series('l', [[2], []]))",
            "x.replace_column(3, pl.Series('c', ['v', 'u'], dtype=pl.Categorical))",
            "x.replace_column(4, pl.Series('s', [{'k': 1}, {'k': 3}]))",
            "x.replace_column(0, x['a'].cast(pl.Int8))",
        ],
    ),
    (
        "x = pl.Series('a', [2, 1])",
        "x",
        ["x[0] = 5", "x.append(x.clone())", "x.sort(in_place=True)"],
    ),
    (
        "x = np.arange(6.0); view = x[::-2]; grid = x.reshape(2, 3).T",
        "x, x.flags.writeable, view, grid",
        [
            "x[0] = -0.0",
            "x += 1",
            "view[0] = np.nan",
            "grid[1] = 0",
            "x.shape = (3, 2)",
            "x.dtype = 'i4'",
            "x.setflags(write=False)",
            "np.negative(x, out=x)",
        ],
    ),
    ("x = np.asfortranarray(np.eye(3))[1:]", "x", ["x[0, 0] = 5"]),
    ("x = np.array(1.0)", "x", ["x[()] = 5"]),
    ("x = np.array(['a' * 30, 'b'], dtype='T')", "x", ["x[0] = 'c' * 30"]),
    (
        "x = np.ma.array([1, 2, 3])",
        "x, x.data",
        ["x[0] = np.ma.masked", "x[1] = 7", "x.fill_value = 5"],
    ),
    ("x = np.ma.array([1, 2], mask=[0, 1])", "x, x.data", ["x.mask[0] = True", "x[1] = 7"]),
    (
        "x = np.array([(1, [2])], dtype=[('a', 'i1'), ('b', 'O')]); row = x[0]",
        "x",
        ["x['a'] = 5", "x['b'][0].append(3)", "row['a'] = 3", "x.dtype.names = ('c', 'd')"],
    ),
    ("x = np.array([{}, 'a', None])", "x", ["x[1] = 'b'", "x[0]['k'] = 1"]),
    (
        "x = [1, [2, {'k': {3}}], ([4],)]",
        "x",
        ["x.append(1)", "x[0] = 1.0", "x[0] = True", "x[1][1]['k'].add(5)", "x[2][0].clear()"],
    ),
    ("x = [(i, []) for i in range(100)]", "x", ["x[70][1].append(1)", "x.reverse()"]),
    ("x = {'a': 1, 'b': 2}", "x", ["x['a'] = x.pop('a')", "x.clear()", "x |= {'c': 3}"]),
    ("import collections as c; x = c.OrderedDict(a=1, b=2)", "x", ["x.move_to_end('a')"]),
    ("import collections as c; x = c.defaultdict(list)", "x", ["x['a']"]),
    ("import collections as c; x = c.Counter('aab')", "x", ["x.update('b')"]),
    ("import collections as c; x = c.deque([1, 2], 2)", "x", ["x.append(3)", "x.rotate()"]),
    ("x = bytearray(b'ab')", "x", ["x[0] = 0", "x.extend(b'c')"]),
    ("import array; x = array.array('i', [1])", "x", ["x[0] = 0", "x.append(2)"]),
    ("import types; x = types.SimpleNamespace(a=1)", "x", ["x.a = 2"]),
    (CLASS, "vars(x)", ["x.add()", "x.other = 1", "del x.items", "x.__dict__ = {}"]),
    (CLASS + "x = Box", "x.made, hasattr(x, 'new')", ["x.made += 1", "x.new = 1"]),
    (
        "class P: __slots__ = ('a', 'b')\nx = P(); x.a = [1]",
        "getattr(x, 'a', 0), getattr(x, 'b', 0)",
        ["x.b = 1", "del x.a", "x.a.append(2)"],
    ),
    (
        "import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass P: a: list\nx = P([])",
        "x",
        ["x.a.append(1)"],
    ),
    ("class L(list): pass\nx = L([1]); x.tag = 1", "x, x.tag", ["x.tag = 2", "x.pop()"]),
    ("import random; x = random.Random(1)", "x.getstate()", ["x.random()", "x.gauss(0, 1)"]),
    ("x = np.random.default_rng(1)", "x.bit_generator.state", ["x.random()"]),
    ("x = np.random.RandomState(1)", "x.get_state()", ["x.normal()"]),
]
INDIRECT = [
    ("alias = x", "alias.append(1)"),
    ("box = {'k': [x]}", "box['k'][0].append(1)"),
    ("def f(): x.append(1)", "f()"),
    ("def g(): x.append(1)\ndef f(): [g() for _ in 'a']", "f()"),
    ("f = (lambda items: lambda: items.append(1))(x)", "f()"),
    ("def f(items=x): items.append(1)", "f()"),
    ("add = x.append", "add(1)"),
    ("import functools; f = functools.partial(list.append, x)", "f(1)"),
    ("import functools\n@functools.cache\ndef f(): x.append(1)", "f()"),
    ("import contextlib\n@contextlib.contextmanager\ndef f(): yield x.append(1)", "with f(): 0"),
    ("f = np.vectorize(lambda v: x.append(1))", "f([1])"),
    ("class A:\n def go(self): x.append(1)\nclass B(A): pass\nb = B()", "b.go()"),
    ("class A:\n def __init__(self): x.append(1)", "A()"),
    ("class A:\n @property\n def p(self): x.append(1)\na = A()", "a.p"),
    ("class A:\n @staticmethod\n def go(): x.append(1)", "A.go()"),
    ("steps = {'a': lambda: x.append(1)}", "steps['a']()"),
    ("def g(): yield x.append(1)\nit = g()", "next(it)"),
    ("it = map(lambda v: x.append(v), [1])", "list(it)"),
    ("values = {'k': x}.values()", "[v.append(1) for v in values]"),
    ("", "globals()['x'].append(1)"),
    ("", "vars()['x'].append(1)"),
    ("source = 'x.append(1)'", "exec(source)"),
    ("def f(name): eval(name).append(1)", "f(chr(120))"),
    ("space = globals()", "space[chr(120)].append(1)"),
    ("_ = x", "_.append(1)"),
    ("_oh = {3: x}", "_oh[3].append(1)"),
]


def round_trip(book, show, *steps):
    target, before = book["x"], repr(book[show])
    checkpoint = book.turn(*steps)
    after = repr(book[show])
    assert after != before
    assert "x" in checkpoint.names
    assert book.step.changed_state
    for expected in (before, after, before):
        assert checkpoint.conflicts() == []
        checkpoint.swap()
        assert repr(book[show]) == expected
        assert book["x"] is target
    return checkpoint


@pytest.mark.parametrize(
    ("setup", "show", "edit"),
    [pytest.param(setup, show, edit, id=edit) for setup, show, edits in GROUPS for edit in edits],
)
def test_an_edit_in_place_is_undone_and_redone(notebook, setup, show, edit):
    book = notebook(setup)
    assert round_trip(book, show, edit).unrestorable == []
    assert book.actions["x"] == "changed"


@pytest.mark.parametrize(("setup", "edit"), INDIRECT)
def test_an_edit_is_found_by_whichever_route(notebook, setup, edit):
    round_trip(notebook("x = [0]\n" + setup), "x", edit)


@pytest.mark.parametrize(
    "edit",
    [
        "x['a'].array[0] = 9",
        "x['i'].array[0] = 9",
        "x['s'].array[0] = 'z'",
        "x['a'].values[0] = 9",
        "x['i'].values[0] = 9",
        "x['c'].values[0] = 'v'",
        "x['t'].values[0] = 'z'",
        "x.columns.values[0] = 'z'",
        "x['a'].fillna(0, inplace=True)",
        "x['a'][0] = 9",
        "v = x['b'].to_numpy(); v.flags.writeable = True; v[0] = 9",
    ],
)
def test_a_write_behind_the_frames_back_is_undone_where_pandas_allows_it(notebook, edit):
    book = notebook(FRAME)
    before = repr(book[SHOW_FRAME])
    checkpoint = book.turn(edit, raises=[ValueError])
    assert ("x" in checkpoint.names) == (repr(book[SHOW_FRAME]) != before)
    checkpoint.swap()
    assert repr(book[SHOW_FRAME]) == before
    assert book["x.loc[0, 'a']"] == 1.0


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
@pytest.mark.parametrize("edit", ["x *= 2", "x.setdiag(5, 1)", "x.resize((2, 2))"])
def test_sparse_matrices(notebook, layout, edit):
    pytest.importorskip("scipy")
    book = notebook(f"import scipy.sparse as sp; x = sp.{layout}_matrix(np.eye(3))")
    round_trip(book, "x.toarray()", edit)
    assert book.step.changes[0].old.toarray().tolist() == book["np.eye(3).tolist()"]


@pytest.mark.parametrize(
    ("model", "edit"),
    [
        ("linear_model.LinearRegression()", "x.fit(X, -y)"),
        ("linear_model.SGDRegressor(random_state=0)", "x.partial_fit(X, -y)"),
        ("ensemble.RandomForestRegressor(3)", "x.fit(X, -y)"),
        ("ensemble.GradientBoostingRegressor(n_estimators=3)", "x.fit(X, -y)"),
        ("neighbors.KNeighborsRegressor(2)", "x.set_params(n_neighbors=4)"),
        ("pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVR())", "x.fit(X * 2, -y)"),
    ],
)
def test_fitted_estimators(notebook, model, edit):
    pytest.importorskip("sklearn")
    book = notebook(
        "from sklearn import ensemble, linear_model, neighbors, pipeline, preprocessing, svm\n"
        f"X = np.arange(20.0).reshape(10, 2) / 20; y = np.arange(10.0); x = {model}.fit(X, y)"
    )
    book.turn("x.predict(X); x.score(X, y); repr(x)")
    assert not book.step.changed_state
    assert round_trip(book, "x.predict(X)", edit).unrestorable == []


def test_a_closures_own_variable(notebook):
    book = notebook(
        "def make():\n n = 0\n def count():\n  nonlocal n; n += 1; return n\n return count\n"
        "x = make()"
    )
    round_trip(book, "x.__closure__[0].cell_contents", "x()")


def test_views_stay_views(notebook):
    book = notebook("x = np.zeros(4); view = x[2:]")
    round_trip(book, "x", "view[:] = 1")
    book.run("view[0] = 5")
    assert book["x.tolist()"] == [0, 0, 5, 0]


def test_cycles_and_very_deep_nesting(notebook):
    book = notebook("x = end = []\nfor _ in range(20_000): end.append(end := [])\nend.append(x)")
    del book.variables["end"]
    checkpoint = book.turn("p = x\nfor _ in range(20_000): p = p[0]\np.append(1)")
    end = book["p"]
    assert book.actions == {"p": "created", "x": "changed"}
    checkpoint.swap()
    assert len(end) == 1
    assert end[0] is book["x"]


def test_none_of_the_persons_hooks_run(notebook):
    hooks = "eq repr getattr deepcopy copy reduce reduce_ex getstate setstate sizeof len iter bool"
    book = notebook(
        f"""
calls = []
def hook(name, calls=calls): return lambda *_: calls.append(name)
body = {{f"__{{name}}__": hook(name) for name in {hooks.split()}}}
body["__hash__"] = object.__hash__
Meta = type("Meta", (type,), {{"__eq__": hook("meta"), "__hash__": type.__hash__}})
Spy = Meta("Spy", (), body | {{"__class__": property(hook("class"))}})
spy = Spy()
cells = np.empty(2, object); cells[0] = Spy(); cells[1] = Spy()
x = [spy, {{spy: spy}}, {{spy}}, cells, pd.Series(cells), type("D", (dict,), body)(a=1),
     type("L", (list,), body)(), pl.Series([object(), spy], dtype=pl.Object)]
"""
    )
    calls = book.variables.pop("calls")
    book.run("edit = lambda: (x[1].clear(), x[2].clear(), x[6].append(1), x[5].pop('a'))")
    calls.clear()
    checkpoint = book.turn("edit(); spy.a = 1; cells[0] = None; other = spy; spy = Spy()")
    repr(book.step)
    for _ in range(3):
        assert checkpoint.conflicts() == []
        checkpoint.swap()
    retained_bytes([checkpoint], book.variables)
    assert calls == []
    assert book["len(x[1]), len(x[2]), list.__len__(x[6]), x[5]['a'], vars(spy)"] == (
        1,
        1,
        0,
        1,
        {},
    )
