import contextlib

import pytest

from seshat_jupyter.data.snapshots import VariableCheckpoint


class Notebook:
    """A namespace in which the person runs cells and the agent takes turns."""

    def __init__(self, setup="", limit=2**30):
        self.variables = {"__name__": "__main__"}
        self.hidden = {}
        self.limit = limit
        self.run("import numpy as np, pandas as pd, polars as pl\n" + setup)

    def __getitem__(self, expression):
        return eval(expression, self.variables)

    def run(self, code):
        exec(code, self.variables)

    def checkpoint(self):
        return VariableCheckpoint(self.variables, lambda: self.hidden, self.limit)

    def turn(self, *steps, raises=()):
        """Run the steps, and return their checkpoint. The last step is kept as `self.step`."""
        checkpoint = self.checkpoint()
        for code in steps:
            with contextlib.suppress(*raises), checkpoint.step(code) as self.step:
                self.run(code)
        return checkpoint

    @property
    def actions(self):
        return {change.name: change.action for change in self.step.changes}


@pytest.fixture(scope="session")
def notebook():
    return Notebook
