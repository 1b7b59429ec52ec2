"""Each way runs twice: with the file named in the code, and with a name that only it works out."""

import sys
from pathlib import Path

import pytest

OLD = b"a,b\n" + b"1,2\n" * 500
SET_UP = """
import ctypes, gzip, json, mmap, os, pickle, shutil, subprocess, sys, tarfile, zipfile
from pathlib import Path
import duckdb, joblib, numpy as np, pandas as pd, polars as pl
import pyarrow as pa, pyarrow.csv, pyarrow.parquet
from matplotlib.figure import Figure
df, libc = pd.DataFrame({"a": [1]}), ctypes.CDLL(None)
"""

# Python itself, or a wrapped library function, announces these.
ANNOUNCED = {
    "open": "open(P, 'w').close()",
    "append": "with open(P, 'a') as f: f.write('3,4')",
    "update": "with open(P, 'r+b') as f: f.write(b'x')",
    "write_text": "Path(P).write_text('new')",
    "os.open": "os.close(os.open(P, os.O_WRONLY | os.O_TRUNC))",
    "truncate": "os.truncate(P, 3)",
    "remove": "os.remove(P)",
    "rename": "Path(P).rename('moved')",
    "replace": "Path('t').write_text('new'); os.replace('t', P)",
    "copyfile": "shutil.copyfile('other', P)",
    "rmtree": "shutil.rmtree(os.path.dirname(P))",
    "mmap": "with open(P, 'r+b') as f, mmap.mmap(f.fileno(), 0) as m: m[:1] = b'x'",
    "gzip": "with gzip.open(P, 'wb') as f: f.write(b'new')",
    "zipfile": "with zipfile.ZipFile(P, 'w') as f: f.writestr('a', 'new')",
    "pandas csv": "df.to_csv(P)",
    "pandas excel": "with open(P, 'wb') as f: df.to_excel(f, engine='openpyxl')",
    "pandas feather": "df.to_feather(P)",
    "pandas pickle": "df.to_pickle(P)",
    "pandas parquet": "df.to_parquet(P)",
    "numpy savetxt": "np.savetxt(P, [1])",
    "numpy tofile": "np.arange(3).tofile(P)",
    "savefig": "Figure().savefig(P, format='png')",
    "joblib": "joblib.dump([1], P)",
    "polars csv": "pl.DataFrame({'a': [1]}).write_csv(P)",
    "polars parquet": "pl.DataFrame({'a': [1]}).write_parquet(P)",
    "polars sink": "pl.LazyFrame({'a': [1]}).sink_parquet(P)",
    "pyarrow parquet": "pa.parquet.write_table(pa.table({'a': [1]}), P)",
    "pyarrow csv": "pa.csv.write_csv(pa.table({'a': [1]}), P)",
    "duckdb copy": "duckdb.sql(f\"copy (select 1) to '{P}' (format csv)\")",
    "duckdb relation": "duckdb.sql('select 1').write_csv(P)",
}
# Nothing announces these. Without leases, they are restored only if the step names the file.
SILENT = {
    "C library": "libc.truncate(P.encode(), ctypes.c_long(0))",
    "pyarrow file": "pa.OSFile(P, 'wb').close()",
    "shell >": "subprocess.run(f'echo new > {P}', shell=True)",
    "shell >>": "os.system(f'echo new >> {P}')",
    "rm": "subprocess.run(['rm', P])",
    "sed -i": "subprocess.run(['sed', '-i', 's/1/9/', P])",
    "mv over": "subprocess.run(['mv', 'other', P])",
    "child Python": "subprocess.run([sys.executable, '-S', '-c', f'open({P!r}, \"w\")'])",
}
NAMES = {"named": "P = 'data/orders'", "computed": "P = 'sredro/atad'[::-1]"}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="leases are Linux's")


@pytest.fixture
def before(agent, tree):
    Path("data").mkdir()
    Path("data/orders").write_bytes(OLD)
    Path("other").write_text("other")
    agent.prepare(SET_UP)
    return tree()


@pytest.mark.parametrize("way", ANNOUNCED | SILENT)
@pytest.mark.slow
def test_a_write_is_seen_undone_and_redone(leases, agent, before, tree, way):
    for name, naming in NAMES.items():
        result = agent.run(f"{naming}\n{(ANNOUNCED | SILENT)[way]}")
        after = tree()
        assert not result.is_error and after != before, result.text
        assert any(line.startswith("data/orders: ") for line in result.changes), result.text
        if way in SILENT and name == "computed" and not leases:
            assert "Undo cannot restore data/orders" in result.text
            undone = agent.session.undo()
            assert "data/orders" not in undone.restored
            assert any("data/orders" in line for line in undone.not_restored)
            continue
        assert "cannot restore data/orders" not in result.text
        assert "data/orders" in agent.session.undo().restored
        assert tree() == before
        agent.session.redo()
        assert tree() == after
        agent.session.undo()
