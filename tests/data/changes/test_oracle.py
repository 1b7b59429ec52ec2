"""Random chains of steps, against an oracle that knows each row's origin and reads cell by cell."""

import os
import random
import re
from collections import Counter

import pandas as pd
import polars as pl
import pytest

from seshat_jupyter.data.changes import describe_changes
from seshat_jupyter.data.snapshots.change import VariableChange

CHAINS = int(os.environ.get("DIFF_CHAINS", "60"))
VALUES = {
    "code": lambda rng: f"c{rng.getrandbits(40):x}",
    "price": lambda rng: rng.uniform(1, 900),
    "units": lambda rng: rng.randrange(1, 9),
    "region": lambda rng: rng.choice(["north", "south", "east"]),
    "weight": lambda rng: rng.choice([0.5, 1.5, 2.5, None]),
    "note": lambda rng: rng.choice(["late", "paid", None]),
}
TEXTS = ("code", "region", "note")
# Only the oracle sees `origin`. Where `code` is a column, no step touches it.
SHAPES = {
    "keyed": list(VALUES),
    "repeats": list(VALUES),
    "alike": ["units", "region", "weight", "note"],
}


def table(rng, shape):
    rows = [{c: VALUES[c](rng) for c in SHAPES[shape]} for _ in range(rng.randrange(60, 160))]
    if shape == "repeats":
        rows += rng.choices(rows, k=30)
        rng.shuffle(rows)
    return {c: [row[c] for row in rows] for c in rows[0]} | {"origin": list(range(len(rows)))}


def random_step(rng, columns, library):
    """Return a line of code. Only a table with `code` gets values that it already holds."""
    c = rng.choice([c for c in columns if c != "code"])
    by, k, r = rng.choice(columns), rng.choice([3, 5, 11]), rng.randrange(3)
    new = repr(f"v{rng.randrange(99)}") if c in TEXTS else rng.randrange(1000, 2000)
    if "code" in columns and rng.random() < 0.5:
        new = repr(VALUES[c](rng) or {"weight": 0.5, "note": "late"}[c])
    fresh, step = rng.random() < 0.5, "'x'" if c in TEXTS else 5000
    kind = "str" if c in TEXTS else "float"
    choices = {
        "pandas": [
            f"df = df[df.origin % {k} != {r}].copy()",
            f"df = df.sort_values({by!r}{', ignore_index=True' * fresh})",
            f"df = df.sample(frac=1, random_state={k})",
            "df = df.reset_index(drop=True)",
            f"df[{c!r}] = df[{c!r}].astype({'object' if c in TEXTS else 'float'})",
            f"df[{c!r}] = df[{c!r}].fillna({new})",
            f"df[{c!r}] = {new}",
            f"df[{c!r}] = df[{c!r}] + {step}",
            f"df[{c!r}] = df[{c!r}].mask(df.origin % {k} == {r})",
            f"df[{c!r}] = df[{c!r}].mask(df.origin % {k} == {r}, {new})",
        ],
        "polars": [
            f"df = df.filter(pl.col('origin') % {k} != {r})",
            f"df = df.sort({by!r}, descending={fresh}, maintain_order=True)",
            f"df = df.sample(fraction=1, shuffle=True, seed={k})",
            f"df = df.with_columns(pl.col({c!r}).cast({'pl.Categorical' if c in TEXTS else kind}))",
            f"df = df.with_columns(pl.col({c!r}).fill_null({new}))",
            f"df = df.with_columns({c}=pl.lit({new}))",
            f"df = df.with_columns(pl.col({c!r}).cast({kind}) + {step})",
            f"df = df.with_columns(pl.when(pl.col('origin') % {k} != {r}).then({c!r}))",
            f"df = df.with_columns(pl.when(pl.col('origin') % {k} != {r}).then({c!r})"
            f".otherwise(pl.lit({new})))",
        ],
    }
    if "code" in columns:
        choices["pandas"].append(f"df[{c!r}] = df[{c!r}].shift()")
        choices["polars"].append(f"df = df.with_columns(pl.col({c!r}).shuffle({k}))")
    return rng.choice(choices[library])


def oracle(data, frame, columns):
    """Count by column and kind, as (column, kind) → cells."""
    origins, counts = frame["origin"].to_list(), Counter()
    for c in columns:
        for origin, cell in zip(origins, frame[c].to_list(), strict=True):
            was, now = data[c][origin], None if pd.isna(cell) else cell
            if was != now:
                counts[c, "filled" if was is None else "emptied" if now is None else "changed"] += 1
    return counts, origins != sorted(origins)


KINDS = {"values? changed": "changed", "new nulls?": "emptied", "nulls? filled": "filled"}


def said(line):
    counts = Counter()
    for words, kind in (KINDS | {"new values?": "new"}).items():
        for total, one, many in re.findall(rf"(\d+) {words}(?: in (\w+)| \((.*?)\))", line):
            parts = [(one, total)] if one else map(str.split, many.split(", "))
            counts.update({(c, kind): int(cells) for c, cells in parts})
    return counts


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.slow
def test_chains_of_steps(library, shape):
    columns, edited = SHAPES[shape], 0
    for seed in range(CHAINS):
        rng = random.Random(f"{library} {shape} {seed}")
        data = table(rng, shape)
        make = pd.DataFrame if library == "pandas" else pl.DataFrame
        code = "\n".join(random_step(rng, columns, library) for _ in range(rng.randrange(1, 7)))
        space = {"df": make(data), "pl": pl}
        exec(code, space)
        change = VariableChange("df", "replaced", make(data)[columns], space["df"][columns])
        [line] = describe_changes([change], code=code).lines
        (truth, moved), found = oracle(data, space["df"], columns), said(line)
        story = f"seed {seed}\n{code}\n{line}\n{dict(truth)}"
        edited += bool(truth)
        assert "not compared" not in line, story
        named, touched = {c for c, _ in found}, {c for c, _ in truth}
        assert named <= touched, story
        if shape == "alike":
            # Among such rows, a blanked cell can be just what a dropped row held.
            is_filtered = len(space["df"]) < len(data["origin"])
            certain = {c for c, kind in truth if kind != "emptied" or not is_filtered}
            suspects = re.findall(r"new combinations of ([^;]*)", line)
            assert certain <= named | set(re.findall(r"\w+", "".join(suspects))), story
        else:
            assert found == truth, story
            assert ("rows reordered" in line) == moved, story
    assert edited > CHAINS / 2
