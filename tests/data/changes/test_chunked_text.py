import numpy as np
import pandas as pd

from seshat_jupyter.data.changes.columns import _Pandas


def test_a_few_rows_of_a_long_text_column_are_those_that_take_gives():
    parts = [pd.Series([word, None] * 125_000, dtype="string[pyarrow]") for word in "ab"]
    column, rows = pd.concat(parts, ignore_index=True), np.array([250_000, 0, 0, -1])
    pd.testing.assert_series_equal(_Pandas(column).at(rows).native, column.take(rows))
