import numpy as np
import pandas as pd
import pytest

from seshat_jupyter.data.changes import describe_changes
from seshat_jupyter.data.changes.columns import _Pandas
from seshat_jupyter.data.snapshots.change import VariableChange


def test_a_few_rows_of_a_long_text_column_are_those_that_take_gives():
    parts = [pd.Series([word, None] * 125_000, dtype="string[pyarrow]") for word in "ab"]
    column, rows = pd.concat(parts, ignore_index=True), np.array([250_000, 0, 0, -1])
    pd.testing.assert_series_equal(_Pandas(column).at(rows).native, column.take(rows))


@pytest.mark.parametrize("blank", [None, "kept"])
def test_moved_text_is_matched_across_chunks(blank):
    chunks = (["a", "b"], ["c", blank], ["b", "d", "a"])
    text = pd.concat([pd.Series(chunk, dtype="string[pyarrow]") for chunk in chunks])
    old = pd.DataFrame({"n": range(7), "text": text.array})
    new = old.sort_values("n", ascending=False, ignore_index=True)
    new.loc[0, "text"], new.loc[1, "text"] = "c", None
    [line] = describe_changes([VariableChange("df", "replaced", old, new)], code="").lines
    assert line.startswith("df: rows reordered; 1 value changed in text; 1 new null in text")
