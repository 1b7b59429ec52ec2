"""A frame's name that now holds something of another kind."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.changes.source import StepCode, chain
from seshat_jupyter.data.kinds import kind_of

_SUMMARIES = {"agg", "aggregate", "count", "describe", "first", "last", "len", "max", "mean"}
_SUMMARIES |= {"median", "min", "nunique", "quantile", "size", "std", "sum", "value_counts", "var"}
_RESHAPES = {"melt", "unpivot", "pivot", "pivot_table", "crosstab", "stack", "unstack"}


def keeps_rows(values: Sequence[ast.expr]) -> bool:
    """Tell whether expressions seem to give rows of a table, and not figures about it."""
    calls = {call for value in values for call in chain(value)}
    return not calls & (_SUMMARIES | _RESHAPES | {"corr", "cov", "isna", "isnull", "notna"})


def overwrite_warnings(name: str, old: Any, new: Any, source: StepCode) -> Iterator[str]:
    """Warn that a frame's name now holds a summary or another layout of that frame."""
    if kind_of(old) != "frame" or kind_of(new) not in ("frame", "series"):
        return
    calls = {call for value in source.bindings(name) for call in chain(value)}
    if not source.derives(name) or calls & {"merge", "join"}:
        return
    if calls & _RESHAPES and old.shape != new.shape:
        what = "a reshaped form"
    elif calls & _SUMMARIES and len(old) != len(new):
        what = "a summary"
    else:
        return
    yield (
        f"{name} was overwritten by {what} of itself: the name no longer holds the original "
        f"table of {count(len(old), 'row')}."
    )
