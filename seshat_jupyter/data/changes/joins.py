"""Joins that multiply rows or find no match, judged against the tables that the code names."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from seshat_jupyter.analysis.syntax import called_name, root_name
from seshat_jupyter.core.text import count
from seshat_jupyter.data.changes.cells import sample
from seshat_jupyter.data.changes.source import Inputs, StepCode, chain
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt

_ADDS_ROWS = {"concat", "concat_tables", "vstack", "explode", "melt", "unpivot", "stack", "repeat"}
_KEEPS_UNMATCHED = ("outer", "full", "right", "full outer", "right outer")
_KINDS = ("inner", "left", "semi", "anti", "cross", *_KEEPS_UNMATCHED)
_KEEPS_KEYS = {"copy", "clone", "drop", "drop_duplicates", "unique"}
_MAX_KEY_ROWS = 1_000_000
_MAX_COUNTED_ROWS = 200_000


def join_warnings(
    name: str, new: Any, source: StepCode, inputs: Inputs, changed: set[str]
) -> Iterator[str]:
    """`changed` names the variables that the step replaced or edited."""
    nodes = [node for statement in source.assignments(name) for node in ast.walk(statement)]
    if kind_of(new) != "frame" or any(called_name(node) in _ADDS_ROWS for node in nodes):
        return
    calls = [n for n in nodes if isinstance(n, ast.Call) and called_name(n) in ("merge", "join")]
    joins = [_Join(call, name, source, inputs) for call in calls]
    if any(join.how == "cross" for join in joins):
        return
    for join in joins or _unseen_joins(name, new, source, inputs):
        if warning := attempt(partial(join.missed, name, new, changed), None):
            yield warning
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


def _unseen_joins(name: str, new: Any, source: StepCode, inputs: Inputs) -> Iterator["_Join"]:
    """Find a join inside a function by its result: one table's columns, holding only nulls."""
    frames = [n for n in source.reads(name) if kind_of(inputs.get(n)) == "frame"]
    frames = [name, *frames] if source.derives(name) else frames
    if len(frames) != 2 or not len(new):
        return
    left, right, result = (table_of(t) for t in (inputs[frames[0]], inputs[frames[1]], new))
    brought = [j for j, c in enumerate(result.labels) if c in right.labels and c not in left.labels]
    if brought and all(result.nulls(j) == result.rows for j in brought):
        call = ast.parse("{}.merge({}, how='left')".format(*frames), mode="eval").body
        assert isinstance(call, ast.Call)
        join = _Join(ast.copy_location(call, source.bindings(name)[0]), name, source, inputs)
        join.is_guess = True
        yield join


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
        kinds = [text for text in rest if type(text) is str and text in _KINDS]
        self.how = self.options.get("how") or self.options.get("join_type") or [*kinds, ""][0]
        self.is_merge = called_name(call) == "merge"
        # The keys of a table that is reshaped inside the call cannot be looked up.
        self.is_plain = len(sides) > 1 and isinstance(sides[1], ast.Name)
        self.is_guess = False
        self._call, self._sides, self._source = call, sides[:2], source
        # pandas and polars take `how` and `on` by position too, in different orders.
        keys = [value for value in rest if value and value not in _KINDS]
        if keys and "on" not in self.options:
            self.options["on"] = keys[0]

    def missed(self, name: str, new: Any, changed: set[str]) -> str | None:
        """Warn of a join in which no row found a match, or some only missed it by their form."""
        from seshat_jupyter.data.changes.join_keys import key_columns, overlap

        if kind_of(self.left) != "frame" or kind_of(self.right) != "frame":
            return None
        if "anti" in str(self.how):
            return None
        left_keys, right_keys = self._keys("left_on"), self._keys("right_on")
        if library_of(self.right) == "pandas" and not self.is_merge:
            right_keys = []
        elif library_of(self.right) == "pyarrow":
            right_keys = self._keys("right_keys")
        brought = [c for c in table_of(self.right).labels if c not in right_keys]
        result = table_of(new)
        empty = [
            result.nulls(j) == result.rows
            for j, label in enumerate(result.labels)
            if label in brought and label not in table_of(self.left).labels
        ]
        shows_none = not len(new) or (bool(empty) and all(empty))
        left = self.left
        are_known = self._is_as_given(0, name, changed), self._is_as_given(1, name, changed)
        if not are_known[0]:
            left = new  # The keys that the join saw are in its result, if it kept them.
        found = None
        if are_known[1] and (are_known[0] or self.how == "left"):
            sides = (left, left_keys), (self.right, right_keys)
            found = attempt(lambda: overlap(*(key_columns(*side) for side in sides)), None)
        if self.is_guess and found and (found.matched or not found.near):
            found = None  # The function may have joined on other keys.
        between = f"the join of {self.left_name} and {self.right_name}"
        if found and found.rows and not found.matched:
            said = f"No row matched in {between}"
            return (
                f"{said}, and the keys differ in form: {found.form}." if found.near else f"{said}."
            )
        if found and found.near:
            return (
                f"In {between}, {found.near:,} of {count(found.rows, 'row')} found no match "
                f"only because the keys differ in form: {found.form}."
            )
        if not found and shows_none and len(self.left):
            gave = "only nulls in the new columns" if len(new) else "no rows"
            return f"After {between}, {name} has {gave}. Check that the keys match."
        return None

    def _is_as_given(self, side: int, name: str, changed: set[str]) -> bool:
        """Tell whether the join saw the keys that the variable on this side is known to hold."""
        node = self._sides[side]
        variable = root_name(node)
        if not {*chain(node)} <= _KEEPS_KEYS:
            return False
        statements = self._source.assignments(variable)
        ends = [(s.end_lineno or 0, s.end_col_offset or 0) for s in statements]
        before = [end <= (self._call.lineno, self._call.col_offset) for end in ends]
        if variable == name:
            return not any(before)
        return variable not in changed and all(before)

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
