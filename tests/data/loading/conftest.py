import builtins
import warnings
from pathlib import Path

import pandas as pd
import pytest

from seshat_jupyter.data.loading import LoadError, plan_load


class Loaded:
    """A file that was planned and then read by running the plan."""

    def __init__(self, path, **options):
        plan = plan_load(path, "table", **options)
        self.code, self.notes = plan.code, "\n".join(plan.notes)
        # People shadow str, range and object, so the code may need no builtin but its error.
        known = {name: getattr(builtins, name) for name in ("ValueError", "__import__")}
        namespace = {"pd": pd, "__builtins__": known}
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            # pandas 2.2 itself calls a function that recent pyarrow deprecates.
            warnings.filterwarnings("ignore", "pyarrow.feather")
            # And it relies on a default that recent python-calamine deprecates.
            warnings.filterwarnings("ignore", "The default load_merged_cells")
            exec(plan.code, namespace)
        assert set(namespace) - {"__warningregistry__"} == {"pd", "__builtins__", "table"}
        self.frame = namespace["table"]
        self.values = {
            name: [None if pd.isna(cell) is True else cell for cell in column.tolist()]
            for name, column in self.frame.items()
        }


def save(content, name):
    if isinstance(content, Path):
        return content
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture
def load():
    return lambda content, name="table.csv", **options: Loaded(save(content, name), **options)


@pytest.fixture
def refusal():
    def refuse(content, name="table.csv", **options):
        with pytest.raises(LoadError) as caught:
            plan_load(save(content, name), "table", **options)
        return caught.value

    return refuse
