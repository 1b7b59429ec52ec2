"""An exact diff of a 1 GB pandas frame, against what pandas needs to compare or hash it."""

import time

import numpy as np
import pandas as pd
from harness import isolated, judge, show, timed

from seshat_jupyter.data.changes import describe_changes
from seshat_jupyter.data.snapshots.change import VariableChange

ROWS = 10_000_000
# The code of each step, and what its diff must say.
LINED_UP = {
    "200 cells blanked": ("df.loc[df.index[::50_000], 'x1'] = None", "200 new nulls in x1"),
    "a column doubled": ("df['x1'] = df.x1 * 2", f"all {ROWS:,} values changed in x1"),
    "a text column edited": ("df['text'] = df.text.str.upper()", "values changed in text"),
}
MOVED = {
    "filtered, renumbered, a column zeroed": (
        "df = df[df.index % 10 > 0].reset_index(drop=True); df['x1'] = 0.0",
        "all 9,000,000 values changed in x1",
    ),
    "sorted, renumbered, 50 cells blanked": (
        "df = df.sort_values('x0', ignore_index=True); df.loc[:49, 'x1'] = None",
        "rows reordered; 50 new nulls in x1; e.g.",
    ),
    "sorted with its labels": ("df = df.sort_values('x0')", "df: rows reordered"),
}


def cpu(action, runs=1):
    return min(timed(action, time.process_time) for _ in range(runs))


def frame():
    numbers = pd.DataFrame(np.random.default_rng(0).random((11, ROWS)).T).add_prefix("x")
    text = pd.Series(["north", "south"] * 500_000, dtype="str")
    return numbers.assign(text=pd.concat([text] * (ROWS // len(text)), ignore_index=True))


def diff_seconds(old, code, expected, runs):
    # A deep copy shares no numbers with the original, so every one of them has to be read.
    space = {"df": old.copy()}
    exec(code, space)

    def diff():
        [line] = describe_changes(
            [VariableChange("df", "replaced", old, space["df"])], code=code
        ).lines
        assert expected in line, line

    return cpu(diff, runs)


def compare(old, title, floor, steps, most, runs):
    figures = {name: diff_seconds(old, *step, runs) for name, step in steps.items()}
    show(f"{old.memory_usage(deep=True).sum() / 1e9:.1f} GB, CPU", "s", {title: floor, **figures})
    worst = max(figures.values()) / floor
    judge(f"the slowest is {worst:.1f} times {title}", f"at most {most}", worst <= most)


if __name__ == "__main__":
    with isolated():
        df = frame()
        copy = df.copy()
        compare(df, "df.equals(copy)", cpu(lambda: df.equals(copy), 3), LINED_UP, 5, runs=3)
        hashing = cpu(lambda: pd.util.hash_pandas_object(df), 3)
        compare(df, "hash_pandas_object", hashing, MOVED, 3, runs=3)
