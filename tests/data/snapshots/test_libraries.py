"""Objects of many libraries: reading is no change, and an edit is shown, undone and redone.

`make test` installs the `objects` extra for this. A library that is missing is skipped, except
that under CI only torch may be.
"""

import gc
import os
import random

import pytest

from seshat_jupyter.data.changes import describe_changes
from seshat_jupyter.data.snapshots import rewriting

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore", "error::pytest.PytestUnraisableExceptionWarning"),
]

DATA = """
rng = np.random.default_rng(0); X = rng.random((60, 3)); y = X @ [1, 2, 3] + rng.random(60)
labels = (y > y.mean()).astype(int); table = pd.DataFrame(X, columns=list("abc")).assign(y=y)
"""
LOOK = "(x.figure.canvas.draw(), hash(bytes(x.figure.canvas.buffer_rgba())))"
# For each library its imports, and for each class: how to make `x`, an expression that reads its
# whole value (and fills whatever caches it has), and an edit.
LIBRARIES = {
    "xarray": ("import xarray as xr", [
        ("x = xr.DataArray(X, dims=['r', 'c'], coords={'c': list('abc')})", "repr(x), x.sel(c='a').values, x.attrs, x.indexes", "x.loc[:, 'a'] = 0"),
        ("x = xr.DataArray(X)", "x.name, x.attrs, x.encoding", "x.attrs.update(unit='m')"),
        ("x = xr.Dataset({'v': ('t', y)}, {'t': range(60)})", "repr(x), x.v.mean().item(), x.to_dataframe()", "x['w'] = x.v * 2; x.v[0] = 9"),
        ("x = xr.Variable('t', y)", "x.values, x.attrs", "x += 1"),
        ("x = xr.DataTree.from_dict({'a': xr.Dataset({'v': 1})})", "repr(x), x.groups", "x['b'] = xr.DataTree()"),
        ("xr.Dataset({'v': ('t', y)}).to_netcdf('a.nc', engine='scipy'); x = xr.open_dataset('a.nc')", "x.v.values", "x.v.values[0] = 9"),
    ]),
    "networkx": ("import networkx as nx", [
        ("x = nx.karate_club_graph()", "list(x.edges(data=True)), list(x.degree), nx.pagerank(x), x.adj[1]", "x.remove_node(0)"),
        ("x = nx.DiGraph([(1, 2)])", "list(x.in_edges), list(x.nodes(data=True))", "x.nodes[1]['size'] = 2"),
        ("x = nx.MultiGraph([(1, 2)])", "list(x.edges(keys=True))", "x.add_edge(1, 2)"),
        ("x = nx.MultiDiGraph(nx.path_graph(3000))", "list(x.edges(data=True))", "nx.set_edge_attributes(x, 1, 'w')"),
    ]),
    "scipy": ("from scipy import interpolate, optimize, signal, sparse, spatial, stats", [
        ("x = stats.gaussian_kde(y)", "x(y), x.neff, x.weights, x.inv_cov", "x.set_bandwidth(.1)"),
        ("x = interpolate.UnivariateSpline(np.arange(60), y)", "x([1, 2]), x.get_knots()", "x.set_smoothing_factor(.1)"),
        ("x = interpolate.CubicSpline(np.arange(60), y)", "x([1.5, 2.5])", "x.c[0] = 0"),
        ("x = interpolate.BarycentricInterpolator([0, 1], [1, 2])", "x(.5)", "x.set_yi([3, 4])"),
        ("x = stats.norm(1, 2)", "x.cdf(0), x.mean(), x.interval(.9)", "x.args = (5, 2)"),
        ("x = stats.qmc.Sobol(2, seed=1)", "x.num_generated", "x.random(4)"),
        ("x = optimize.minimize(lambda v: v @ v, [1.0])", "repr(x)", "x.x[0] = 5; x.note = 1"),
        ("x = signal.TransferFunction([1], [1, 2])", "x.poles, x.step()[1]", "x.den = [1, 3]"),
        ("x = spatial.KDTree(X.copy())", "x.query(X[:2]), x.data", "x.data[0] = 9"),
        ("x = sparse.csr_array(X)", "x.toarray(), x.has_sorted_indices, x.sum()", "x[0, 0] = 7"),
    ]),
    "statsmodels": ("import statsmodels.api as sm, statsmodels.formula.api as smf", [
        ("x = smf.ols('y ~ a + b', table).fit()", "x.summary().tables[1].as_text(), x.conf_int(), x.HC0_se, x.predict(table), x.get_influence().cooks_distance", "x.params.iloc[0] = 0; x._results.params[1] = 0"),
        ("x = sm.OLS(y, X)", "x.endog, x.df_model, x.exog_names", "x.endog *= 2"),
        ("x = sm.GLM(labels, X, sm.families.Binomial()).fit()", "x.params, x.summary().tables[1].as_text(), x.aic", "x.params[0] = 0"),
        ("x = sm.nonparametric.KDEUnivariate(y); x.fit()", "x.density, x.evaluate(1), x.entropy", "x.fit(bw=2)"),
        ("x = sm.tsa.ARIMA(y, order=(1, 0, 0)).fit()", "x.cov_kwds, x.forecast(2), x.summary().tables[1].as_text()", "x.cov_kwds.update(note='a')"),
        ("x = sm.tsa.SARIMAX(y, order=(1, 0, 0)); x.update([.1, 1])", "x['transition']", "x.update([.5, 2])"),
    ]),
    "lightgbm": ("import lightgbm as lgb; options = dict(verbose=-1, min_data_in_leaf=3, n_jobs=1)", [
        ("x = lgb.LGBMRegressor(n_estimators=3, **options).fit(X, y)", "x.predict(X), x.feature_importances_", "x.fit(X, -y)"),
        ("x = lgb.LGBMClassifier(n_estimators=3, **options)", "repr(x), hasattr(x, 'classes_')", "x.fit(X, labels)"),
        ("x = lgb.train(options, lgb.Dataset(X, y), 3, keep_training_booster=True)", "x.predict(X), x.num_trees()", "x.update()"),
        ("x = lgb.train(options, lgb.Dataset(X, y), 3)", "x.predict(X), x.feature_importance()", "x.set_leaf_output(0, 0, 9.0)"),
    ]),
    "sklearn": ("from sklearn import cluster, decomposition, feature_extraction, model_selection, neighbors, preprocessing, tree", [
        ("x = tree.DecisionTreeRegressor(max_depth=2).fit(X, y)", "x.predict(X), x.feature_importances_", "x.tree_.threshold[0] = 0"),
        ("x = neighbors.KNeighborsRegressor(algorithm='kd_tree').fit(X, y)", "x.predict(X)", "x.fit(X[:9], y[:9])"),
        ("x = cluster.MiniBatchKMeans(2, random_state=0).fit(X)", "x.transform(X)", "x.partial_fit(X * 9)"),
        ("x = decomposition.PCA(2)", "repr(x), hasattr(x, 'components_')", "x.fit(X)"),
        ("x = preprocessing.OneHotEncoder().fit([['a']])", "x.get_feature_names_out()", "x.fit([['b']])"),
        ("x = feature_extraction.text.TfidfVectorizer().fit(['aa bb'])", "x.transform(['aa']).toarray()", "x.fit(['aa cc dd'])"),
        ("x = model_selection.GridSearchCV(tree.DecisionTreeRegressor(), {'max_depth': [1]}, cv=2).fit(X, y)", "x.predict(X)", "x.fit(X, -y)"),
    ]),
    "geopandas": ("import geopandas as gp; points = gp.points_from_xy(X[:, 0], X[:, 1])", [
        ("x = gp.GeoDataFrame(table, geometry=points, crs=4326)", "x.to_json(), x.crs.name, x.sindex.size, x.total_bounds", "x.to_crs(3857, inplace=True)"),
        ("x = gp.GeoDataFrame(table, geometry=points)", "str(x.crs), x.area", "x.set_crs(4326, inplace=True)"),
        ("x = gp.GeoSeries(points)", "x.to_wkt(), x.sindex.query(x[1])", "x[0] = x[1]"),
    ]),
    "matplotlib": ("from matplotlib import colors, figure; from matplotlib.backends.backend_agg import FigureCanvasAgg\n"
                   "def make(**options):\n fig = figure.Figure((3, 2), **options); FigureCanvasAgg(fig); ax = fig.subplots(); ax.plot(y, label='y'); return ax", [
        ("x = make().figure", LOOK, "x.suptitle('a')"),
        ("x = make()", LOOK + ", x.get_xlim()", "x.plot([0, 200], [0, 50]); x.legend()"),
        ("x = make(layout='constrained')", "x.figure.canvas.draw(), x.get_title()", "x.set_title('a')"),
        ("x = make().lines[0]", LOOK, "x.set_color('red')"),
        ("x = make().imshow(X)", LOOK, "x.set_clim(0, 9)"),
        ("x = colors.ListedColormap(['red', 'blue'])", "x(0.0), x(np.nan)", "x.set_bad('green')"),
        ("x = colors.Normalize(0, 1)", "x(.5)", "x.vmax = 9"),
    ]),
    "plotly": ("import plotly.graph_objects as go", [
        ("x = go.Figure(go.Scatter(y=y))", "x.to_json(), x.layout.title.text, x.data[0].marker.color", "x.update_layout(title='a'); x.add_bar(y=[1])"),
        ("x = go.Figure(go.Scatter(y=y)).data[0]", "x.to_plotly_json(), x.line.width", "x.update(line_width=3)"),
    ]),
    "altair": ("import altair as alt", [
        ("x = alt.Chart(table).mark_point().encode(x='a')", "x.to_json()", "x.encoding.y = alt.Y('b')"),
    ]),
    "PIL": ("from PIL import Image, ImageDraw", [
        ("x = Image.new('RGB', (8, 8))", "x.tobytes(), x.size, x.getpixel((0, 0))", "ImageDraw.Draw(x).line((0, 0, 7, 7), 'red')"),
        ("Image.new('L', (8, 8), 5).save('a.png'); x = Image.open('a.png')", "x.tobytes(), x.size", "x.thumbnail((4, 4))"),
    ]),
    "sympy": ("import sympy as sp; s = sp.Symbol('s')", [
        ("x = sp.Matrix([[s + 1, 2], [3, 4]])", "x.det(), x[0, 0].is_positive, repr(x)", "x[0, 0] = s**2"),
        ("x = sp.MutableDenseNDimArray([s, 2])", "x.tolist()", "x[1] = 5"),
    ]),
    "pint": ("import pint; units = pint.UnitRegistry()", [
        ("x = units.Quantity(y.copy(), 'm')", "str(x), x.to('km').m, x.dimensionality", "x.ito('cm')"),
    ]),
    "igraph": ("import igraph", [
        ("x = igraph.Graph.Ring(5)", "x.get_edgelist(), x.degree(), x.is_connected()", "x.add_edge(0, 2)"),
        ("x = igraph.Graph.Ring(5); x.vs['n'] = range(5)", "x.vs['n']", "x.vs[0]['n'] = 9"),
    ]),
    "Bio": ("from Bio import Align, Seq, SeqRecord", [
        ("x = Seq.MutableSeq('ACGT')", "str(x)", "x.reverse()"),
        ("x = SeqRecord.SeqRecord(Seq.Seq('ACG'), 'a')", "x.format('fasta'), x.annotations, x.letter_annotations", "x.annotations['k'] = 1"),
        ("x = Align.PairwiseAligner()", "x.score('AC', 'AG'), x.algorithm", "x.match_score = 5"),
    ]),
    "nltk": ("import nltk", [
        ("x = nltk.FreqDist('aab')", "x.most_common(), x.N()", "x.update('bb')"),
        ("x = nltk.Tree.fromstring('(S (N a) (V b))')", "str(x)", "x[0].set_label('X')"),
    ]),
    "bitarray": ("import bitarray", [
        ("x = bitarray.bitarray('0101')", "x.to01()", "x.extend('111')"),
    ]),
    "pyroaring": ("import pyroaring", [
        ("x = pyroaring.BitMap([1, 2])", "list(x)", "x.add(7)"),
    ]),
    "sortedcontainers": ("import sortedcontainers as sc", [
        ("x = sc.SortedList([2, 1])", "list(x), x[1]", "x.add(0)"),
        ("x = sc.SortedDict(b=1)", "list(x.items())", "x['a'] = 2"),
    ]),
    "openpyxl": ("import openpyxl", [
        ("x = openpyxl.Workbook(); x.active['A1'] = 1", "[list(sheet.values) for sheet in x], x.sheetnames", "x.create_sheet('b'); x.active['A1'] = 2"),
    ]),
    "pydantic": ("import pydantic\nclass Options(pydantic.BaseModel):\n rate: float = 1\n tags: list = []", [
        ("x = Options()", "x.model_dump(), x.model_fields_set", "x.rate = 2; x.tags.append(1)"),
    ]),
    "dask": ("import dask.array as da", [
        ("x = da.from_array(y, 30)", "x.compute(scheduler='sync'), x.shape", "x[0] = 9"),
    ]),
    "pandas": ("", [
        ("x = table.head(2).style.set_uuid('a')", "x.to_html()", "x.format(precision=1).set_caption('a')"),
    ]),
    "numpy": ("", [
        ("x = np.polynomial.Polynomial([1, 2])", "x(2), str(x)", "x.coef[0] = 5"),
        ("x = np.random.SeedSequence(1)", "x.n_children_spawned", "x.spawn(2)"),
    ]),
    "torch": ("import torch; from torch import nn; T = torch.tensor(X, dtype=torch.float32)", [
        ("x = T.clone(); row = x[0]", "x.tolist(), row.tolist()", "row.zero_(); x.t_()"),
        ("x = nn.Linear(3, 1)", "x(T).tolist(), x.bias.grad", "x(T).sum().backward(); torch.optim.SGD(x.parameters(), .1).step()"),
        ("x = nn.Sequential(nn.BatchNorm1d(3))", "x.state_dict(), x.training", "x(T); x.eval(); x.double()"),
        ("net = nn.Linear(3, 1); x = torch.optim.Adam(net.parameters())", "x.state_dict(), net.weight", "net(T).sum().backward(); x.step()"),
        ("x = torch.Generator()", "x.get_state().tolist()", "torch.rand(1, generator=x)"),
    ]),
    "io": ("import collections, ctypes, decimal, io, itertools; from xml.etree import ElementTree as tree", [
        ("x = io.StringIO('a')", "x.getvalue(), x.tell()", "x.write('bc')"),
        ("x = io.BytesIO(b'ab')", "x.getvalue(), x.tell()", "x.read()"),
        ("x = iter([1, 2])", "x.__length_hint__()", "list(x)"),
        ("x = zip('ab', [1, 2])", "[it.__length_hint__() for it in x.__reduce__()[1]]", "next(x)"),
        ("x = (ctypes.c_int * 2)()", "list(x)", "x[0] = 1"),
        ("x = decimal.Context()", "repr(x)", "x.prec = 3"),
        ("x = tree.fromstring('<a><b/></a>')", "tree.tostring(x)", "x[0].set('k', 'v'); x.append(tree.Element('c'))"),
        ("x = collections.ChainMap({})", "dict(x)", "x['a'] = 1"),
    ]),
}  # fmt: skip
CASES = [
    pytest.param(library, imports, *case, id=f"{library}-{number}")
    for library, (imports, cases) in LIBRARIES.items()
    for number, case in enumerate(cases)
]


@pytest.mark.parametrize(("library", "imports", "setup", "read", "edit"), CASES)
def test_read_edit_undo_and_redo(notebook, library, imports, setup, read, edit):
    if library == "torch" or not os.environ.get("CI"):
        pytest.importorskip(library)
    book = notebook(f"{DATA}\n{imports}\n{setup}\ntwin = x; box = {{'x': [x]}}")

    def value():
        assert book["x is twin is box['x'][0]"]
        with book["np.printoptions(threshold=10**9, precision=12)"]:
            return repr(book[read])

    looking = book.turn(read)
    assert (book.actions, book.step.unrestorable, book.step.changed_state) == ({}, [], False)
    looking.swap()
    before = value()

    checkpoint = book.turn(edit)
    lines = describe_changes(book.step.changes, code=edit, variables=book.variables).lines
    assert any(line.startswith("x") for line in lines)
    assert checkpoint.unrestorable == []
    assert {"x", "twin", "box"} <= checkpoint.names
    after = value()  # The person looks before undoing, which fills caches from the new value.
    assert after != before
    for expected in (before, after, before):
        assert checkpoint.conflicts() == []
        checkpoint.swap()
        assert value() == expected
    # Finalisers run now, and fail the test if undo has confused them. Figures are full of cycles.
    del checkpoint, looking, book.step
    gc.collect(2 if library == "matplotlib" else 0)


TREE = f"{DATA}\nfrom scipy import spatial; x = spatial.KDTree(X)"


def test_an_array_that_a_native_object_shares_goes_back_with_it(notebook):
    pytest.importorskip("scipy")
    book = notebook(f"{TREE}; first = X[0].tolist()")
    checkpoint = book.turn("x.data[0] = 9")
    assert book.actions == {"X": "changed", "x": "changed"}
    checkpoint.swap()
    assert book["X[0].tolist() == first and x.data is X"]


def test_a_pickle_with_addresses_is_undone_wherever_its_copies_land(notebook):
    pytest.importorskip("scipy")
    book, sizes, litter = notebook(TREE), random.Random(0), []
    for _ in range(60):
        litter = [*litter[::2], *(bytes(sizes.randrange(500, 1600)) for _ in range(20))]
        checkpoint = book.turn("x.__init__(X[::-1])")
        for is_first in (True, False, True):
            checkpoint.swap()
            assert book["x.query(X[0])[1] == 0"] == is_first


def test_a_way_back_that_is_found_only_on_a_second_try_does_not_stop_the_copy(
    notebook, monkeypatch
):
    book = notebook("import io; x = io.StringIO('a')")
    checkpoint = book.turn("x.write('bc')")
    tries = iter([lambda *_: None])
    monkeypatch.setattr(rewriting, "way", lambda *a, real=rewriting.way: next(tries, real)(*a))
    checkpoint.swap()
    assert book["x.getvalue()"] == "a"
