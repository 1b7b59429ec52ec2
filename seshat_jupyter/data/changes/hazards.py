"""Mistakes that show only when a result is held against the inputs that the code names."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from seshat_jupyter.analysis.syntax import called_name, root_name
from seshat_jupyter.core.text import count
from seshat_jupyter.data.changes.cells import sample
from seshat_jupyter.data.changes.source import StepCode, chain
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt

_ADDS_ROWS = {"concat", "concat_tables", "vstack", "explode", "melt", "unpivot", "stack", "repeat"}
_KEEPS_UNMATCHED = ("outer", "full", "right", "full outer", "right outer")
_SUMMARIES = {"agg", "aggregate", "count", "describe", "first", "last", "len", "max", "mean"}
_SUMMARIES |= {"median", "min", "nunique", "quantile", "size", "std", "sum", "value_counts", "var"}
_RESHAPES = {"melt", "unpivot", "pivot", "pivot_table", "crosstab", "stack", "unstack"}
_MAX_KEY_ROWS = 1_000_000
_MAX_COUNTED_ROWS = 200_000

Inputs = Mapping[str, Any]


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


def join_warnings(name: str, new: Any, source: StepCode, inputs: Inputs) -> Iterator[str]:
    nodes = [node for statement in source.assignments(name) for node in ast.walk(statement)]
    if kind_of(new) != "frame" or any(called_name(node) in _ADDS_ROWS for node in nodes):
        return
    calls = [n for n in nodes if isinstance(n, ast.Call) and called_name(n) in ("merge", "join")]
    joins = [_Join(call, name, source, inputs) for call in calls]
    if any(join.how == "cross" for join in joins):
        return
    for join in joins:
        if join.multiplied(name, len(new)):
            what = "multiplied rows"
        elif attempt(partial(join.hid_repeats, name, new), False):
            what = "multiplied some rows, and others were dropped"
        else:
            continue
        other = join.right_name if kind_of(join.right) == "frame" else "the other table"
        yield (
            f"A join {what}: {name} has {count(len(new), 'row')}, from "
            f"{len(join.left):,} in {join.left_name}. Check {other} for repeated keys."
        )
        return


class _Join:
    def __init__(self, call: ast.Call, name: str, source: StepCode, inputs: Inputs) -> None:
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        sides = [*call.args, *(named[key] for key in ("left", "right", "other") if key in named)]
        if isinstance(call.func, ast.Attribute) and (
            kind_of(inputs.get(root_name(call.func.value))) == "frame"
        ):
            sides.insert(0, call.func.value)
        self.left_name, self.right_name = [*map(root_name, sides), "", ""][:2]
        if self.left_name == name:  # What it held at the join is gone, but what it copied is not.
            self.left_name = source.original(name, call)
        self.left: Any = inputs.get(self.left_name)
        self.right: Any = inputs.get(self.right_name)
        self.options = {key: _constant(node, inputs) for key, node in named.items()}
        rest = [_constant(node, inputs) for node in sides[2:]]
        kinds = [
            text for text in rest if type(text) is str and text in ("cross", *_KEEPS_UNMATCHED)
        ]
        self.how = self.options.get("how") or self.options.get("join_type") or [*kinds, ""][0]
        self.is_merge = called_name(call) == "merge"
        # The keys of a table that is reshaped inside the call cannot be looked up.
        self.is_plain = len(sides) > 1 and isinstance(sides[1], ast.Name)

    def multiplied(self, name: str, rows: int) -> bool:
        if kind_of(self.left) != "frame" or rows <= len(self.left):
            return False
        if self.options.get("validate"):
            return False
        if kind_of(self.right) != "frame":
            return self.how not in _KEEPS_UNMATCHED
        repeats = attempt(lambda: self._repeats(self.right, "right_on"), None)
        if repeats is False and self.is_plain:
            return False
        if repeats and attempt(lambda: self._repeats(self.left, "left_on"), False):
            return True
        if self.how in _KEEPS_UNMATCHED:
            return rows > len(self.left) + len(self.right)
        # One row for each row of a detail table is what a one-to-many join is for.
        return name == self.left_name or rows > len(self.right)

    def hid_repeats(self, name: str, new: Any) -> bool:
        """Tell whether a key gained rows, although the table as a whole did not."""
        if not len(new) <= len(self.left) <= _MAX_COUNTED_ROWS or self.options.get("validate"):
            return False
        if len(self.right) > _MAX_COUNTED_ROWS or not self._repeats(self.right, "right_on"):
            return False
        left, joined = (_key_counts(frame, self._keys("left_on")) for frame in (self.left, new))
        right = _key_counts(self.right, self._keys("right_on"))
        fewest = 1 if name == self.left_name else 2  # One-to-many into a new name is meant.
        return any(right[key] > 1 and fewest <= left[key] < rows for key, rows in joined.items())

    def _keys(self, side: str) -> list[Any]:
        keys = self.options.get(side) or self.options.get("on") or self.options.get("keys")
        if self.is_merge and not self.options.keys() & {"on", "left_on", "right_on", "left_index"}:
            keys = [label for label in self.left.columns if label in self.right.columns]
        return list(keys) if isinstance(keys, list | tuple) else [keys] if keys else []

    def _repeats(self, frame: Any, side: str) -> bool | None:
        keys, library = self._keys(side), library_of(frame)
        if library == "pandas" and not self.is_merge and side == "right_on":
            return not frame.index.is_unique
        if not keys:
            return None
        part = sample(table_of(frame), _MAX_KEY_ROWS).native if len(frame) else frame
        if library == "pandas":
            found = part.duplicated(keys).any()
        elif library == "polars":
            found = part.select(keys).is_duplicated().any()
        else:
            found = len(part.group_by(keys).aggregate([])) < len(part)
        return bool(found) or (False if len(part) == len(frame) else None)


def _key_counts(frame: Any, keys: list[Any]) -> Counter[tuple[Any, ...]]:
    table = table_of(frame)
    return Counter(zip(*(table.cells(list(table.labels).index(key)) for key in keys), strict=True))


def _constant(node: ast.expr, inputs: Inputs) -> Any:
    if isinstance(node, ast.Name):
        value = inputs.get(node.id)
        return value if type(value) in (str, list, tuple) else None
    return attempt(lambda: ast.literal_eval(node), None)
