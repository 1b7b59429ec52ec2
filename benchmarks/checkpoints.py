"""What checkpoint, diff and undo cost on 250,000 dicts, a 1 GB array and a 1 GB pandas frame.

Name some of `dicts`, `array` and `frame` to run only those. Kishu runs beside the first two.
A number runs only the frame, with that many gigabytes. The rest needs about 5 GB of free memory.
"""

import json
import pickle
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np
import pandas as pd
import psutil
from harness import PARTS, each, isolated, judge, medians, peer_pythons, show, timed

from seshat_jupyter import Client

CODE = "df['x0'].mean()"
ROWS = 10_000_000 * next((int(word) for word in sys.argv[1:] if word.isdigit()), 1)
# The setup, a step that reads, one that edits, and what holds once that is undone.
DICTS = (
    "rows = [{'id': i, 'name': f'n{i}', 'price': i / 3, 'paid': True} for i in range(250_000)]",
    "len(rows)",
    "for row in rows: row['price'] *= 2",
    "rows[3]['price'] == 1",
)
ARRAY = ("import numpy as np; a = np.ones(125_000_000)", "a.shape", "a[12345] = 0", "a[12345] == 1")


def cpu_ms(action):
    return timed(action, time.process_time) * 1e3


def frame():
    numbers = pd.DataFrame(np.random.default_rng(0).random((11, ROWS)).T, copy=False).add_prefix(
        "x"
    )
    text = pd.Series(["north", "south"] * 500_000, dtype="str")
    return numbers.assign(text=pd.concat([text] * (ROWS // len(text)), ignore_index=True))


def step(session, code):
    result = session.call_tool("run_python", {"code": code})
    assert not result.is_error, result.text


def edit_and_undo(session, namespace, edit, check):
    step(session, edit)
    assert not session.undo().not_restored
    assert eval(check, namespace)


def kishu(peers, cells):
    def measure(name):
        with tempfile.TemporaryDirectory() as folder:
            command = [peers[name], PARTS / "kishu_steps.py", json.dumps(cells)]
            done = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=600)
        if done.returncode:
            raise RuntimeError(done.stderr + done.stdout)
        return json.loads(done.stdout.splitlines()[-1])

    return each(peers, measure).get("kishu")


def many_dicts(peers):
    setup, read, edit, check = DICTS
    exec(setup, namespace := {})
    with Client(namespace=namespace) as client:
        session = client.create_session()
        actions = {
            "pickle.dumps": lambda: pickle.dumps(namespace["rows"]),
            "a reading step": lambda: step(session, read),
            "an edit of every row, and its undo": lambda: edit_and_undo(
                session, namespace, edit, check
            ),
        }
        figures = medians([{n: cpu_ms(action) for n, action in actions.items()} for _ in range(21)])
    dumps, reading, editing = figures.values()
    if other := kishu(peers, DICTS):
        figures |= {
            "Kishu, reading": other["read"] * 1e3,
            "Kishu, edit and undo": other["edit"] * 1e3,
        }
    show("250,000 dicts, CPU", "ms", figures)
    judge(f"reading takes {reading / dumps:.1f} times pickle.dumps", "2", reading <= 2 * dumps)
    judge(f"edit and undo take {editing / dumps:.1f} times", "6", editing <= 6 * dumps)


def large_array(peers):
    setup, read, edit, check = ARRAY
    with Client(namespace=(namespace := {})) as client:
        session = client.create_session()
        step(session, "warm = [1]")
        tracemalloc.start()
        exec(setup, namespace)
        size = namespace["a"].nbytes
        figures = {"the first reading step": cpu_ms(lambda: step(session, read))}
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.reset_peak()
        figures["a later reading step"] = cpu_ms(lambda: step(session, read))
        allocated = tracemalloc.get_traced_memory()[1] - held
        figures["an edit and its undo"] = cpu_ms(
            lambda: edit_and_undo(session, namespace, edit, check)
        )
        peak = max(peak, tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    namespace.clear()
    if other := kishu(peers, ARRAY):
        figures |= {
            "Kishu, reading": other["read"] * 1e3,
            "Kishu, edit and undo": other["edit"] * 1e3,
        }
    show(f"A {size / 1e9:.1f} GB array, CPU", "ms", figures)
    if other:
        print(f"  Kishu's peak resident memory is {other['peak'] / size:.2f} times the array")
    judge(
        f"a later read allocates {allocated / size:.2%} of it", "under 1%", allocated < size / 100
    )
    judge(f"peak allocation is {peak / size:.2f} times the array", "2.2", peak <= 2.2 * size)


def large_frame(peers):
    namespace, process = {"df": frame()}, psutil.Process()
    size = namespace["df"].memory_usage(deep=True).sum()
    with Client(namespace=namespace) as client:
        session = client.create_session()
        eval(CODE, namespace)
        memory = process.memory_info().rss
        first = cpu_ms(lambda: step(session, CODE))
        actions = {
            "the bare code": lambda: eval(CODE, namespace),
            "as a step": lambda: step(session, CODE),
        }
        figures = medians([{n: cpu_ms(action) for n, action in actions.items()} for _ in range(21)])
        added = process.memory_info().rss - memory
        changing = cpu_ms(lambda: step(session, "df['x1'] = df['x1'] * 2"))
    figures |= {"the first step, with its imports": first, "a step that changes a column": changing}
    show(f"Reading a {size / 1e9:.1f} GB frame, pandas {pd.__version__}, CPU", "ms", figures)
    print(f"  memory added by 22 reading steps, imports included: {added / size:.1%} of the frame")


if __name__ == "__main__":
    # The frame goes first, since it times the imports too.
    parts = {"frame": large_frame, "dicts": many_dicts, "array": large_array}
    wanted = ["frame" if word.isdigit() else word for word in sys.argv[1:]] or list(parts)
    peers = {} if wanted == ["frame"] else peer_pythons("kishu")
    with isolated():
        for name in wanted:
            parts[name](peers)
