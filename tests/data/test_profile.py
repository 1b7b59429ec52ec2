import base64
import collections
import dataclasses
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.data.namespace import summarize_namespace
from seshat_jupyter.data.profile import headline, profile


def text(value, **options):
    return profile("v", value, **options).text


@dataclasses.dataclass
class Box:
    content: object


def everywhere(value):
    """Describe a value on its own and inside other things, in every way."""
    cells = np.empty(2, dtype=object)
    cells[0] = cells[1] = value
    holders = [value, [value], {"k": (value,)}, Box(value), cells]
    return [
        description
        for holder in holders
        for description in (
            headline("v", holder),
            text(holder),
            summarize_namespace({"v": holder}, budget=1200),
        )
    ]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([[1, np.nan], [3, np.inf]]), "1 NaN, 2 distinct, 1 infinite, finite from 1 to 3"),
        (np.array(5), "Values: 5"),
        (np.ma.array([1, 99, 3], mask=[0, 1, 0]), "to 3, mean 2, median 2, std 1, 1 masked"),
        (np.ma.array([1, 3]), "0 masked"),
        (np.array([(1, "a"), (3, "a")], dtype="i4,U1"), "- f1: text, 0 null, 1 distinct"),
        (np.array(["2024-03-01", "NaT"], dtype="M8[ns]"), "1 null, 1 distinct, 2024-03-01 to"),
        (np.broadcast_to(2.0, (10**6, 10**6)), "sample of 2,000,000 elements"),
        (scipy.sparse.eye(1000, format="csr"), "1,000 stored values (0.1% of all)"),
        (collections.Counter("aab"), "- 'a': 2\n- 'b': 1"),
        (collections.namedtuple("Point", "x y")(1, 2), "- x: 1\n- y: 2"),
        ([1, "a", 2], "Item types: 2 int, 1 str\nItems: 1, 'a', 2"),
        (range(10**30), "range(0, 1000000000000000000000000000000)"),
        (" padded ", "v: str, 8 characters\n' padded '"),
        ("a" * 10_000 + "end", "aaaend"),
        (b"%PDF", "Starts with b'%PDF'"),
        (10**5000, "int of 16,610 bits"),
        (Box(3), "Box(content=3)\n- content: 3"),
        (Box, "__init__(self, content)"),
        (everywhere, "everywhere(value)\nDescribe a value on its own"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_content(value, expected):
    assert expected in text(value)
    assert "raised" not in text(value)


def test_memmap(tmp_path):
    array = np.memmap(tmp_path / "a", dtype="u1", mode="w+", shape=(3_000_000,))
    array[-1] = 9
    assert "Mapped from a file.\nStatistics come from a sample" in text(array)
    assert "from 0 to 9" in text(array)


def test_a_9000_pixel_figure_comes_as_text_and_a_picture():
    figure = Figure(figsize=(90, 30), dpi=100)
    axes = figure.subplots()
    axes.bar(["north", "south"], [1, 2], color="red")
    axes.set(title="Revenue", ylabel="EUR", ylim=(0, 5))
    for value in (figure, axes):
        result = profile("v", value)
        assert (
            "title 'Revenue'; 2 Rectangle; x with ticks 'north', 'south'; y 'EUR' from 0 to 5"
        ) in result.text
        picture = Image.open(io.BytesIO(base64.b64decode(result.images[0].data))).convert("RGB")
        assert 1500 < picture.width <= 1568
        assert picture.getpixel((picture.width * 3 // 4, picture.height * 4 // 5)) == (255, 0, 0)
    assert (figure.dpi, *figure.get_size_inches()) == (100, 90, 30)


def test_a_figure_that_cannot_be_drawn_keeps_its_text():
    figure = Figure()
    figure.subplots().set_title(r"$\nope$")
    result = profile("v", figure)
    assert result.images == ()
    assert "could not be drawn" in result.text
    assert "nope" in result.text


def test_pipeline_before_and_after_fitting():
    scale = make_column_transformer((StandardScaler(with_std=False), ["area"]))
    model = make_pipeline(scale, LinearRegression())
    assert text(model).splitlines() == [
        "v: sklearn Pipeline, not fitted",
        "- columntransformer: ColumnTransformer()",
        "  - standardscaler: StandardScaler(with_std=False) on area",
        "- linearregression: LinearRegression()",
    ]
    model.fit(pd.DataFrame({"area": [1, 2, 3]}), [3, 6, 9])
    for expected in ("Pipeline, fitted", "names: area", "coef_: shape (1,), [3]", "intercept_: 6"):
        assert expected in text(model)


@pytest.mark.parametrize("error", [ValueError, SystemExit, GeneratorExit])
@pytest.mark.parametrize("base", [object, list, dict, str, int])
def test_objects_that_raise(base, error):
    def fail(*arguments):
        raise error("boom")

    members = dict.fromkeys(["__repr__", "__str__", "__len__", "__iter__", "__eq__"], fail)
    for extra in ({}, {"__class__": property(fail), "shape": property(fail)}):
        descriptions = everywhere(type("Nasty", (base,), members | extra)())
        assert all(description.startswith("v: ") for description in descriptions)
        assert "Nasty" in descriptions[1]


def test_a_frame_that_raises():
    class Broken(pd.DataFrame):
        def __len__(self):
            raise SystemExit

    assert text(Broken({"a": [1]})).endswith("Reading further raised SystemExit.")


def test_a_huge_repr_is_clipped():
    class Loud:
        def __repr__(self):
            return "x" * 100_000_000

    assert "99,998,500 characters left out" in text(Loud())


def test_an_interrupt_passes_through():
    class Slow:
        def __repr__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        text(Slow())


def test_proxies_properties_and_metaclasses_are_not_triggered():
    touched = []

    class Watchful(type):
        def __getattribute__(cls, name):
            touched.append(name)
            return super().__getattribute__(name)

    class Proxy(metaclass=Watchful):
        __class__ = property(lambda self: touched.append("__class__"))
        __dict__ = property(lambda self: touched.append("__dict__"))

        def __getattr__(self, name):
            touched.append(name)
            raise AttributeError(name)

        def __repr__(self):
            return str(self.target)

    proxy = Proxy()
    frame = pd.DataFrame({"a": [1, 2]}, dtype=object)
    frame.iloc[:, 0] = np.array([proxy, proxy], dtype=object)
    touched.clear()
    assert "Proxy" in everywhere(proxy)[0]
    assert "object (Proxy)" in text(frame)
    assert touched == []


def test_iterators_are_not_consumed():
    for iterator in ((n for n in "ab"), iter("ab"), io.StringIO("a")):
        everywhere(iterator)
        assert next(iterator) == "a"


@pytest.mark.parametrize(
    ("value", "allowed"),
    [
        ("[1, {'a': object()}]", []),
        ("__import__('polars').DataFrame({'a': range(200_000), 'b': 'x'})", ["polars"]),
        ("__import__('numpy').ones(3)", ["numpy"]),
        (
            "__import__('pyarrow.csv').csv.read_csv(__import__('io').BytesIO("
            "b'a,t\\n' + b'1,2024-01-01 00:00:00.123456789\\n' * 110_000))",
            ["numpy", "pyarrow"],
        ),
    ],
)
@pytest.mark.slow
def test_no_library_is_imported(value, allowed):
    script = f"""
import sys
from seshat_jupyter.data import lookup
from seshat_jupyter.documents import images
from seshat_jupyter.data.namespace import summarize_namespace
from seshat_jupyter.data.profile import profile
value = {value}
text = profile("v", value).text
assert "raised" not in text and "could not" not in text
summarize_namespace({{"v": value}}, budget=100)
print(*sorted({{"numpy", "pandas", "polars", "pyarrow", "PIL", "matplotlib"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert allowed[-1:] == done.stdout.split()[-1:]
    assert set(done.stdout.split()) <= set(allowed)


cells = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.dates() | st.decimals(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(cells, max_size=8), st.integers(0, 400))
def test_any_cells_fit_any_budget(values, budget):
    frame = pd.DataFrame({"a": pd.Series(values, dtype=object)})
    for value in (values, frame, frame.a):
        assert estimate_tokens(text(value, budget=budget)) <= budget
        assert "raised" not in text(value)
        assert "could not be read" not in text(value)
