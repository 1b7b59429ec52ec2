"""What checkpoints copy and keep alive."""

import gc
import tracemalloc

import pandas as pd
import pytest

from seshat_jupyter.data.snapshots import retained_bytes

MB = 1_000_000
COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
TEXT = "[f'{i:0151}' for i in range(40_000)]"  # 200 bytes each, with Python's header.


@pytest.fixture
def traced():
    tracemalloc.start()
    yield
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("setup", "code", "megabytes"),
    [
        ("x = np.zeros(MB)", "del x", 8),
        ("x = np.zeros(MB)", "x[0] = 1", 8),
        ("x = np.zeros(MB)[:5]", "x = 1", 8),
        ("x = np.zeros(MB); view = x[:5]", "del x", 0),
        ("x = np.zeros(MB); y = [x, x[1:]]", "del x, y", 8),
        ("x = np.zeros(MB); _oh = {1: x}", "del x", 0),
        ("", "x = np.zeros(MB)", 0),
        ("x = {'k': [(np.zeros(MB),)]}", "x.clear()", 8),
        ("class A: pass\nx = A(); x.data = bytes(8 * MB)", "del x", 8),
        (f"x = pd.DataFrame({{'t': pd.Series({TEXT}, dtype=object)}})", "del x", 8.3),
        (f"t = {TEXT}; x = pd.Series(t, dtype=object)", "del x", 0.3),
        ("x = pd.Series(['a' * 200, 'b'] * 500_000, dtype=object)", "del x", 8),
        (f"x = pd.Series({TEXT}, dtype='string[pyarrow]')", "del x", 6.4),
        (f"x = [[text] for text in {TEXT}]", "del x", 10.3),
        ("x = pl.DataFrame({'a': np.ones(MB), 'b': np.ones(MB)})", "del x", 16),
        ("x = pl.DataFrame({'a': np.ones(MB), 'b': np.ones(MB)})", "x = x.drop('a')", 8),
        ("x = pl.DataFrame({'a': np.ones(MB)})", "x.columns = ['b']", 0),
        ("x = pd.DataFrame({'a': np.ones(MB)})", "x.loc[0, 'a'] = 0", 8),
        ("x = pd.DataFrame({'a': np.ones(MB)})", "x['b'] = 0", 0 if COPIES_ON_WRITE else 8),
    ],
)
def test_retained_bytes(notebook, setup, code, megabytes):
    book = notebook(f"MB = {MB}\n{setup}")
    checkpoint = book.turn(code)
    retained = retained_bytes([checkpoint], book.variables)
    assert retained == pytest.approx(megabytes * MB, rel=0.1, abs=50_000)
    assert checkpoint.size >= retained


def test_what_two_checkpoints_share_counts_once(notebook):
    book = notebook(f"x = np.zeros({MB}); y = x[1:]")
    checkpoints = [book.turn("del x"), book.turn("del y")]
    assert retained_bytes(checkpoints, book.variables) == pytest.approx(8 * MB, rel=0.01)


def test_what_undo_takes_away_counts(notebook):
    book = notebook()
    checkpoint = book.turn(f"x = np.zeros({MB})")
    checkpoint.swap()
    assert checkpoint.size >= retained_bytes([checkpoint], book.variables) >= 8 * MB


def test_only_what_the_code_reaches_is_copied(notebook, traced):
    book = notebook(f"a = np.zeros({MB}); b = [0] * {MB}; c = pd.DataFrame(a); small = []")
    start = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    assert book.turn("small.append(1)").names == {"small"}
    assert tracemalloc.get_traced_memory()[1] - start < MB


def test_only_the_first_copy_of_what_changed_is_kept(notebook, traced):
    book = notebook(f"edited = np.zeros({MB}); read = np.zeros({MB})")
    start = tracemalloc.get_traced_memory()[0]
    gc.disable()  # Copies must go at once, and not at the next collection.
    try:
        checkpoint = book.turn(*["edited += read.sum() + 1"] * 3)
        del book.step
        assert tracemalloc.get_traced_memory()[0] - start == pytest.approx(8 * MB, rel=0.1)
        del checkpoint
        assert tracemalloc.get_traced_memory()[0] - start < MB
    finally:
        gc.enable()


@pytest.mark.skipif(not COPIES_ON_WRITE, reason="pandas 2 needs real copies")
def test_reading_a_frame_copies_nothing_then_or_later(notebook, traced):
    book = notebook(f"df = pd.DataFrame({{'a': np.zeros({MB}), 't': 'text'}})")
    start = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    checkpoint = book.turn("n = len(df.head())")
    book.run("df.iloc[0, 0] = 1")
    assert tracemalloc.get_traced_memory()[1] - start < MB
    assert checkpoint.names == {"n"}


def test_a_large_array_is_copied_once_for_reads_an_edit_and_its_undo(notebook, traced):
    book = notebook(f"a = np.zeros({4 * MB})")
    book.turn("a.shape")
    book.run("a[1] = 7")
    start = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    book.turn("a.sum()")
    checkpoint = book.turn("a[:2] = 1")
    for expected in ([0, 7], [1, 1]):
        checkpoint.swap()
        assert book["a[:2].tolist()"] == expected
    assert tracemalloc.get_traced_memory()[1] - start < 2 * MB


@pytest.mark.parametrize("release", ["del a", "limit_spares(0)"])
def test_the_spare_copy_of_an_array_goes(notebook, traced, release):
    book = notebook(f"from seshat_jupyter.data.snapshots import *; a = np.zeros({4 * MB})")
    book.turn("a.shape")
    start = tracemalloc.get_traced_memory()[0]
    book.run(release)
    freed = start - tracemalloc.get_traced_memory()[0]
    assert freed == pytest.approx((64 if release == "del a" else 32) * MB, rel=0.1)
