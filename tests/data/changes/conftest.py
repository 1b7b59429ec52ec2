import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from seshat_jupyter.data.changes import describe_changes
from seshat_jupyter.data.snapshots import VariableCheckpoint


@pytest.fixture
def diff():
    """Describe code that runs after `setup`, as the real checkpoint reports it."""

    def run(code, setup="", rows=1_000, **options):
        n, rng = np.arange(rows), np.random.default_rng(0)
        regions = rng.choice(["N", "S", "E"], rows)
        df = pd.DataFrame({"id": n, "region": regions, "units": n * 7 % 19})
        df["amt"] = rng.permutation(rows) + 0.25
        variables = {"pd": pd, "pl": pl, "pa": pa, "np": np, "df": df}
        exec(setup, variables)
        with VariableCheckpoint(variables, dict, 2**31).step(code) as step:
            exec(code, variables)
        return describe_changes(step.changes, code=code, variables=variables, **options)

    return run
