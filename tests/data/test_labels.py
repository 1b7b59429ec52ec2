import ast
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.labels import KnownLabels, shown_labels
from seshat_jupyter.data.namespace import summarize_namespace, user_variables
from seshat_jupyter.data.profile import profile

CITIES = ["zqparis", "zqrome", "zqoslo"]
HEADERS = {"person", "city", "amount", "year"}
PIVOT = "df.pivot(index='person', columns='city', values='amount')"
# With no name on its column axis, nothing about the result itself gives it away.
BARE = f"{PIVOT}.rename_axis(columns=None)"
POLARS = "pf.pivot('city', index='person', values='amount')"


class Notebook:
    def __init__(self):
        rows = [f"zq{'abcdef'[n]}nn,{CITIES[n % 3]},{n}.5,{731597 + n % 2}\n" for n in range(6)]
        Path("sales.csv").write_text("person,city,amount,year\n" + "".join(rows))
        Path("bare.csv").write_text("".join(rows))
        self.namespace, self.sources, self.labels = {}, [], KnownLabels()
        self.run("import pandas as pd, polars as pl, pyarrow as pa, pyarrow.csv")
        self.run("df = pd.read_csv('sales.csv')\npf = pl.read_csv('sales.csv')")

    def run(self, code):
        self.sources.append(code)
        exec(code, self.namespace)

    @property
    def variables(self):
        return user_variables(self.namespace)

    @property
    def disclosure(self):
        return self.labels.disclosure(self.variables, self.sources)

    def shown(self, name):
        return shown_labels({name: self.namespace[name]}, self.disclosure)

    def leaks(self, **options):
        texts = [summarize_namespace(self.variables, budget=4000, **options)]
        texts += [profile(name, value, **options).text for name, value in self.variables.items()]
        lines = "\n".join(texts).lower().splitlines()
        return [line for line in lines if "zq" in line or "73159" in line]

    def assert_private(self):
        assert self.leaks(disclosure=Disclosure(values=False)), "the case plants no marker"
        assert self.leaks(disclosure=self.disclosure) == []


@pytest.fixture
def notebook():
    return Notebook()


MADE = [
    f"out = {PIVOT}",
    f"out = {BARE}.reset_index()",
    "out = df.pivot_table(index='person', columns='year', values='amount')",
    "out = df.pivot_table(index='person', columns='city', values=['amount'])\n"
    "out.columns = ['_'.join(c) for c in out.columns]",
    "out = pd.crosstab(df.person, df.city)",
    "out = df.groupby(['person', 'city']).amount.sum().unstack()",
    "out = pd.get_dummies(df)",
    "out = pd.get_dummies(df, columns=['year'], drop_first=True)",
    "out = pd.get_dummies(df, columns=['city']).rename(columns=lambda c: c.removeprefix('city_'))",
    "out = pd.get_dummies(df, columns=['city'])\nout.columns = out.columns.str.upper()",
    "out = df.city.str.get_dummies()",
    "out = df.set_index('person').rename_axis(None).T",
    "out = df.copy()\nout.columns = df.iloc[0].tolist()",
    "out = df.set_axis(list(df.iloc[0]), axis=1)",
    "out = df.rename(columns=dict(zip(df.columns, df.person)))",
    "out = df.copy()\nout.columns = [df.city[0], *df.columns[1:]]",
    "out = df.set_index('person').loc['zqann']",
    "out = df.set_index('person').iloc[0].to_frame()",
    "out = df.set_index('person').iloc[0].reset_index()",
    "out = pd.concat([row for _, row in df.set_index('person').iterrows()], axis=1)",
    "out = pd.concat({k: g.amount for k, g in df.groupby('city')}, axis=1)",
    "out = df.copy()\nfor c in df.city.unique():\n    out[f'is_{c}'] = df.city == c",
    "out = df.copy()\nfor c in df.city:\n    out.loc[:, c] = 1",
    "out = df.copy()\nalias = out\nalias[df.city[0]] = 1",
    "out = df.copy()\nfor part in [out]:\n    part.insert(0, df.city[0], 1)",
    "out = df.assign(**{c: 1 for c in df.city})",
    "out = pd.DataFrame([[1, 2, 3]], columns=df.city.unique())",
    "out = pd.DataFrame([df.city.value_counts().to_dict()])",
    "d = {}\nfor c in df.city:\n    d[c] = [1]\nout = pd.DataFrame(d)",
    f"w = {BARE}\nout = df.merge(w.reset_index()).fillna(0).corr(numeric_only=True)\ndel w",
    f"held = {{}}\nheld['w'] = {BARE}\nout = held.pop('w')",
    f"held = []\nheld.append({BARE})\nout = held[0]",
    f"out = {BARE}.iloc[:, 0]",
    f"{BARE}.to_csv('w.csv')\nout = pd.read_csv('w.csv')",
    f"def widen(df):\n    w = {BARE}\n    return w\nout = widen(df)",
    f"def widen(df):\n    return {BARE}\nout = df.pipe(widen)",
    f"def widen():\n    global out\n    out = {BARE}\nwiden()",
    "def flag(t):\n    for c in t.city:\n        t[c] = 1\nout = df.copy()\nflag(out)",
    f"class Model:\n    def build(self, df):\n        self.w = {BARE}\n"
    "m = Model()\nm.build(df)\nout = m.w",
    f"out = {BARE}\nif len(df) > 99:\n    out = pd.read_csv('sales.csv')",
    "import types\nout = types.SimpleNamespace(**dict(zip(df.city, df.amount)))",
    "out = pd.read_csv('bare.csv')",
    "out = pl.read_csv('bare.csv')",
    "out = pd.read_csv('sales.csv', skiprows=2)",
    f"out = {POLARS}",
    f"out = {POLARS}.lazy().filter(pl.col('person') != '')",
    f"out = {POLARS}.to_arrow()",
    "out = pf.to_dummies('city')",
    "out = pf.select('person', 'amount').transpose(column_names='person')",
    "out = pf.with_columns([pl.lit(1).alias(c) for c in pf['city'].unique()])",
    "out = pf.lazy().rename({'city': pf['city'][0]})",
    "out = pl.DataFrame({c: [1] for c in pf['city']})",
    "out = pf.select(**{c: 1 for c in pf['city']})",
    "out = pf.clone()\nout.columns = [str(cell) for cell in pf.row(0)]",
    "out = pd.DataFrame([[1, 2]], None, df.city[:2].tolist())",
    "out = pd.DataFrame.from_records([{r.city: r.amount} for r in df.itertuples()])",
    "out = df.rename(columns=lambda c: df[c].iloc[0])",
    "out = df.copy()\nout[df.city[:3].tolist()] = 0",
    "out = df.reindex(df.city[:3].tolist(), axis=1)",
    "out = df[['city']].apply(lambda row: row.value_counts(), axis=1)",
    "out = pd.DataFrame([df.city.value_counts().rename_axis(None)])",
    "out = df.amount.rename(df.city[0]).to_frame()",
    "s = df.amount.copy()\ns.name = df.city[0]\nout = s.to_frame()",
    "out = df.groupby('year').agg(**{c: ('amount', 'sum') for c in df.city})",
    f"out = df\nfor _ in range(2):\n    out, later = out.copy(), {BARE}\n    out = later",
    f"import copy\nout = copy.copy({BARE})",
    f"path = './w.csv'\n{BARE}.to_csv(path)\nout = pd.read_csv('w.csv')",
    "names = []\nnames.extend(df.city[:2])\nout = df[['city', 'year']].set_axis(names, axis=1)",
    "names = []\nnames += list(df.city[:2])\nout = df[['city', 'year']].set_axis(names, axis=1)",
    "out = df.copy()\nheld = {'t': out}\nheld['t'][df.city[0]] = 1",
    "out = df.reindex(columns=df.city[:3].tolist())",
    f"out = pf.head(6).with_columns({POLARS}['zqrome'])",
    "out = pf.with_columns(pf.select('city').to_dummies())",
    "out = pa.table({c: [1] for c in df.city})",
    "out = pf.to_arrow().rename_columns(df.person[:4].tolist())",
]


@pytest.mark.parametrize("code", MADE)
def test_made_labels_are_withheld_even_when_their_source_is_gone(notebook, code):
    notebook.run(code)
    notebook.run("del df\npf = None")
    notebook.assert_private()


@pytest.mark.parametrize("code", MADE)
def test_made_labels_are_withheld_without_the_code(notebook, code):
    notebook.run(code)
    notebook.sources.clear()
    notebook.assert_private()
    # Of a table and its transpose, nothing but the code tells which came first.
    is_transposed = any(sign in code for sign in (".T", "iloc[0].reset_index", "iterrows"))
    assert notebook.shown("df") == (set() if is_transposed else HEADERS)


@pytest.mark.parametrize("code", [f"out = {PIVOT}", "out = pd.get_dummies(df[['city']])"])
def test_structure_alone_gives_some_away(notebook, code):
    notebook.run(f"{code}\ndel df, pf")
    notebook.sources.clear()
    notebook.assert_private()


@pytest.mark.parametrize(
    ("package", "code"),
    [
        (
            "sklearn",
            "from sklearn.preprocessing import OneHotEncoder as Encoder\n"
            "from sklearn.linear_model import Ridge\n"
            "encoder = Encoder(sparse_output=False)\n"
            "cells = encoder.fit_transform(df[['city']])\n"
            "out = pd.DataFrame(cells, columns=encoder.get_feature_names_out())\n"
            "model = Ridge()\nmodel.fit(out, df.amount)",
        ),
        (
            "duckdb",
            "import duckdb\ncon = duckdb.connect()\n"
            "con.execute(\"CREATE TABLE w AS PIVOT 'sales.csv' ON city USING sum(amount)\")\n"
            "out = con.sql('SELECT * FROM w')",
        ),
        ("duckdb", f"import duckdb\nw = {BARE}\nout = duckdb.sql('FROM w').df()\ndel w"),
        ("dask", f"import dask.dataframe as dd\nout = dd.from_pandas({BARE}, npartitions=1)"),
    ],
)
def test_estimators_and_engines(notebook, package, code):
    pytest.importorskip(package)
    notebook.run(f"{code}\ndel df, pf")
    notebook.assert_private()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("out = df.dropna().sort_values('year')", HEADERS),
        ("out = pa.csv.read_csv('sales.csv')", HEADERS),
        (f"w = {PIVOT}\nout = df[df.person.isin(w.index)]", HEADERS),
        ("out = df\nlong = df.melt()\nnulls = df.isna().sum()\nabout = df.describe().T", HEADERS),
        ("out = df.assign(net=1)\nout['tax'] = 2", HEADERS | {"net", "tax"}),
        ("out = df.rename(columns=str.upper)", {name.upper() for name in HEADERS}),
        ("out = df.copy()\nout.columns = [c[:2] for c in df.columns]", {"pe", "ci", "am", "ye"}),
        ("out = df[[]].copy()\nfor n in range(2):\n    out[f'lag{n}'] = 1", {"lag0", "lag1"}),
        ("out = df.copy()\nfor c in out:\n    out[c] = out[c].ffill()", HEADERS),
        ("out = df.groupby('city').agg(total=('amount', 'sum'))", {"city", "total"}),
        ("out = pd.DataFrame({'a': ['b', 'c'], 'b': ['a', 'a']})", {"a", "b"}),
        (f"out = {POLARS}\nout = pl.read_csv('sales.csv')", HEADERS),
        ("out = pd.read_csv('bare.csv', names=list('wxyz'))", set("wxyz")),
        ("out = pd.concat([df, df.head(0)])", HEADERS),
    ],
)
def test_ordinary_labels_show(notebook, code, expected):
    notebook.run(f"{code}\ndel df, pf")
    assert notebook.shown("out") == expected
    assert (
        "zq" not in profile("out", notebook.namespace["out"], disclosure=notebook.disclosure).text
    )


@pytest.mark.parametrize(
    ("code", "with_source", "alone"),
    [
        ("out = df.copy()\nfor c in df.city:\n    out[f'is_{c}'] = 1", HEADERS, set()),
        ("def load(path):\n    return pd.read_csv(path)\nout = load('sales.csv')", HEADERS, set()),
        (f"out = {PIVOT}.reset_index()\nout['all'] = 1", {"person", "city", "all"}, {"all"}),
        (f"out = {POLARS}", {"person"}, set()),
        ("out = pd.get_dummies(df, columns=['city'])", HEADERS - {"city"}, set()),
    ],
)
def test_after_other_code_only_known_names_show(notebook, code, with_source, alone):
    notebook.run(code)
    assert notebook.shown("out") == with_source
    notebook.run("del df, pf")
    assert notebook.shown("out") == with_source
    notebook.labels = KnownLabels()  # As if nobody had looked while the source was there.
    assert notebook.shown("out") == alone


USUAL_WORK = """
import numpy as np
rates = pd.DataFrame({'City': ['x'], 'rate': np.ones(1)})
rates.columns = [c.lower() for c in rates.columns]
out.columns = out.columns.str.strip()
is_recent = out.year > 2000
out = out.loc[is_recent].dropna(subset=['city'])
out = out[out.city.str.contains('z')].reset_index(drop=True)
for column in ['amount', 'year']:
    out[column] = pd.to_numeric(out[column])
out.loc[out.amount > 1, 'big'] = True
out = out.merge(rates, on='city', how='left').rename(columns={'amount': 'paid'})
out.drop(columns=[c for c in out if out[c].isna().all() and c == 'year'], inplace=True)
out = out.assign(net=lambda t: t.paid * 2)
totals = {}
for city, rows in out.groupby('city'):
    totals[city] = rows.paid.sum()
out.groupby('city').paid.sum().to_csv('totals.csv')
"""


@pytest.mark.parametrize(
    "load",
    [
        "path = 'sales.csv'\nout = pd.read_csv(path)",
        "df.to_parquet('s.parquet')\nout = pd.read_parquet('s.parquet')",
        "import sqlite3\ncon = sqlite3.connect(':memory:')\ndf.to_sql('s', con, index=False)\n"
        "out = pd.read_sql('SELECT * FROM s', con)\ncon.close()",
        "parts = []\nfor p in ['sales.csv']:\n    parts.append(pd.read_csv(p))\n"
        "out = pd.concat(parts)",
        "import glob\nout = pd.concat([pd.read_csv(p) for p in glob.glob('sales*')])",
    ],
)
def test_a_loaded_header_shows_after_the_usual_work(notebook, load):
    notebook.run(f"{load}\ndel df, pf")
    notebook.run(USUAL_WORK)
    assert notebook.shown("out") == HEADERS - {"amount"} | {"paid", "big", "rate", "net"}


@pytest.mark.parametrize(
    "text", ["country,2019,2020\nx,1,2\n", "name,age\nx,1\nname,age\ny,2\n", "q1,q2\nx,y\n"]
)
def test_unusual_headers_are_not_taken_for_data(notebook, text):
    Path("other.csv").write_text(text)
    notebook.run("out = pd.read_csv('other.csv')")
    assert notebook.shown("out") == set(text.splitlines()[0].split(","))


def test_a_series_shows_a_column_name_and_positions_show(notebook):
    notebook.run("s = df['amount']\nout = pd.read_csv('bare.csv', header=None)")
    assert notebook.shown("s") == {"amount"}
    assert notebook.disclosure.shows_label("out", 3)


def test_headers_from_an_earlier_step_survive_an_overwrite(notebook):
    assert notebook.shown("df") == HEADERS
    notebook.run("df = pd.get_dummies(df)\ndel pf")
    assert notebook.shown("df") == {"amount", "year"}


def test_a_value_written_in_code_is_still_a_value(notebook):
    notebook.run(f"out = {BARE}\nout['zqrome'] = out['zqrome'].fillna(0)\ndel df, pf")
    notebook.run("out = out.sort_values('zqoslo')[['zqoslo', 'zqrome']]")
    notebook.assert_private()


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_renaming_in_place(notebook):
    notebook.run("df.rename(columns={'city': df.city[0]}, inplace=True)\ndel pf")
    notebook.assert_private()


def test_a_row_picked_by_a_variable(notebook):
    notebook.run("key = df.person[0]\nout = df.set_index('person').loc[key].reset_index()")
    notebook.run("del df, pf")
    notebook.assert_private()


def test_a_failed_cell_does_not_clear_a_table(notebook):
    notebook.run(f"out = {POLARS}\ndel df, pf")
    notebook.assert_private()
    with pytest.raises(FileNotFoundError):
        notebook.run("out = pd.read_csv('missing.csv')")
    notebook.assert_private()


@pytest.mark.parametrize(
    "source",
    [
        f"%time out = {POLARS}",
        f"get_ipython().run_cell_magic('time', '', {f'out = {POLARS}'!r})",
        f"{POLARS}\nout = _",
        f"out = {POLARS}" + ".clone()" * 2_000,
    ],
    ids=["unparsable", "magic", "output", "deep"],
)
def test_code_in_other_forms(notebook, source):
    exec(f"out = {POLARS}\ndel df, pf", notebook.namespace)
    notebook.sources.append(source)
    notebook.assert_private()


def test_imported_code_is_checked_against_live_values(notebook, monkeypatch):
    Path("reshaping.py").write_text(f"def widen(pf):\n    return {POLARS}\n")
    monkeypatch.syspath_prepend(Path.cwd())
    notebook.run("from reshaping import widen\nout = widen(pf)")
    notebook.assert_private()
    assert notebook.shown("out") == {"person"}


def test_deleted_variables_and_locals(notebook):
    notebook.run(f"def f(df):\n    local = {BARE}\nf(df)\ngone = {BARE}\ndel gone, pf")
    notebook.run("kept = df\ndel df")
    shows = notebook.disclosure.shows_label
    for name in ("gone", "local", "never_seen", "df"):
        assert shows(name, "person")
        assert not shows(name, "zqrome")


def test_each_source_is_parsed_once(notebook, monkeypatch):
    assert notebook.shown("df") == HEADERS
    parsed, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda source: parsed.append(source) or parse(source))
    notebook.run("out = df")
    assert notebook.shown("out") == HEADERS
    assert parsed == ["out = df"]


def test_a_lazy_frame_is_not_computed():
    calls = []
    lazy = pl.LazyFrame({"a": [1]}).map_batches(lambda batch: calls.append(1) or batch)
    variables = {"lazy": lazy, "df": pd.DataFrame({"b": ["x"]})}
    disclosure = KnownLabels().disclosure(variables, [])
    assert shown_labels(variables, disclosure) == {"b"}
    assert disclosure.shows_label("lazy", "a")
    assert calls == []


def test_no_other_library_is_imported():
    code = (
        "import sys, polars; from seshat_jupyter.data.labels import *;"
        "v = {'df': polars.DataFrame({'a': ['x']})};"
        "shown = shown_labels(v, KnownLabels().disclosure(v, []));"
        "print(shown, {'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "{'a'} set()"
