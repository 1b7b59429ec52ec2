"""What checkpoint and diff add to a step that only reads a 1 GB pandas frame."""

import time
from statistics import median

import numpy as np
import pandas as pd
import psutil
from harness import isolated

from seshat_jupyter import Client

CODE = "df['x0'].mean()"
ROWS = 10_000_000


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


if __name__ == "__main__":
    df = pd.DataFrame(np.random.default_rng(0).random((ROWS, 11))).add_prefix("x")
    df["text"] = pd.Series(["north", "south"] * (ROWS // 2), dtype="str")
    size, namespace, process = df.memory_usage(deep=True).sum(), {"df": df}, psutil.Process()
    with isolated(), Client(namespace=namespace) as client:
        session = client.create_session()
        eval(CODE, namespace)
        memory = process.memory_info().rss
        first = seconds(lambda: session.call_tool("run_python", {"code": CODE}))
        bare = median(seconds(lambda: eval(CODE, namespace)) for _ in range(21))
        ours = median(
            seconds(lambda: session.call_tool("run_python", {"code": CODE})) for _ in range(21)
        )
        added = process.memory_info().rss - memory
    print(f"frame: {size / 1e9:.2f} GB, pandas {pd.__version__}")
    print(f"bare code: {bare * 1e3:.1f} ms; as a step: {ours * 1e3:.1f} ms ({ours / bare:.2f} ×)")
    print(f"the first step, with its imports: {first * 1e3:.0f} ms")
    print(f"memory added by 22 steps, imports included: {added / size:.1%} of the frame")
