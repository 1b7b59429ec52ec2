"""Mistakes that show only when a result is held against the inputs that the code names."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens
from seshat_jupyter.data.changes.cells import sample
from seshat_jupyter.data.changes.frames import cast_warning
from seshat_jupyter.data.changes.source import Source, called, root
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.static import attempt
from seshat_jupyter.data.tables import table_of

_ADDS_ROWS = {"concat", "concat_tables", "vstack", "explode", "melt", "unpivot", "stack", "repeat"}
_CASTS = {"to_numeric", "to_datetime", "to_timedelta", "to_date", "strptime", "cast", "to_integer"}
_KEEPS_UNMATCHED = ("outer", "full", "right", "full outer", "right outer")
_MAX_KEY_ROWS = 1_000_000

Inputs = Mapping[str, Any]


def join_warnings(name: str, new: Any, source: Source, inputs: Inputs) -> Iterator[str]:
    nodes = [node for statement in source.assignments(name) for node in ast.walk(statement)]
    if kind_of(new) != "frame" or any(called(node) in _ADDS_ROWS for node in nodes):
        return
    calls = [n for n in nodes if isinstance(n, ast.Call) and called(n) in ("merge", "join")]
    joins = [_Join(call, inputs) for call in calls]
    if any(join.how == "cross" for join in joins):
        return
    for join in joins:
        if join.multiplied(name, len(new)):
            other = join.right_name if kind_of(join.right) == "frame" else "the other table"
            yield (
                f"A join multiplied rows: {name} has {count(len(new), 'row')}, from "
                f"{len(join.left):,} in {join.left_name}. Check {other} for repeated keys."
            )
            return


class _Join:
    def __init__(self, call: ast.Call, inputs: Inputs) -> None:
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        sides = [*call.args, *(named[key] for key in ("left", "right", "other") if key in named)]
        if isinstance(call.func, ast.Attribute) and (
            kind_of(inputs.get(root(call.func.value))) == "frame"
        ):
            sides.insert(0, call.func.value)
        self.left_name, self.right_name = [*map(root, sides), "", ""][:2]
        self.left: Any = inputs.get(self.left_name)
        self.right: Any = inputs.get(self.right_name)
        self.options = {key: _constant(node, inputs) for key, node in named.items()}
        rest = [_constant(node, inputs) for node in sides[2:]]
        kinds = [
            text for text in rest if type(text) is str and text in ("cross", *_KEEPS_UNMATCHED)
        ]
        self.how = self.options.get("how") or self.options.get("join_type") or [*kinds, ""][0]
        self.is_merge = called(call) == "merge"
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

    def _repeats(self, frame: Any, side: str) -> bool | None:
        keys = self.options.get(side) or self.options.get("on") or self.options.get("keys")
        if self.is_merge and not self.options.keys() & {"on", "left_on", "right_on", "left_index"}:
            keys = [label for label in self.left.columns if label in self.right.columns]
        library = library_of(frame)
        if library == "pandas" and not self.is_merge and side == "right_on":
            return not frame.index.is_unique
        if not keys:
            return None
        keys = list(keys) if isinstance(keys, list | tuple) else [keys]
        part = sample(table_of(frame), _MAX_KEY_ROWS).native if len(frame) else frame
        if library == "pandas":
            found = part.duplicated(keys).any()
        elif library == "polars":
            found = part.select(keys).is_duplicated().any()
        else:
            found = len(part.group_by(keys).aggregate([])) < len(part)
        return bool(found) or (False if len(part) == len(frame) else None)


def _constant(node: ast.expr, inputs: Inputs) -> Any:
    if isinstance(node, ast.Name):
        value = inputs.get(node.id)
        return value if type(value) in (str, list, tuple) else None
    return attempt(lambda: ast.literal_eval(node), None)


def cast_warnings(lens: Lens, new: Any, source: Source, inputs: Inputs) -> Iterator[str]:
    """Warn of a cast into a new column or variable, which has no old value to compare with."""
    if kind_of(new) not in ("frame", "series"):
        return
    result, old = table_of(new), inputs.get(lens.variable)
    existing = table_of(old).labels if old is not new and kind_of(old) == "frame" else ()
    for statement in source.assignments(lens.variable):
        nodes = list(ast.walk(statement))
        if not any(called(node) in _CASTS for node in nodes):
            continue
        words = {getattr(node, field, None) for node in nodes for field in ("attr", "arg")}
        words |= {node.value for node in nodes if isinstance(node, ast.Constant)}
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        texts = [
            (table, i)
            for value in (inputs[name] for name in sorted(names) if name in inputs)
            if kind_of(value) in ("frame", "series") and len(value) == result.rows
            for table in [table_of(value)]
            for i, label in enumerate(table.labels)
            if (label in words or kind_of(value) == "series")
            and table.word(i) in ("text", "object")
        ]
        for j, label in enumerate(result.labels):
            is_new = label in words and label not in existing
            if not (is_new if kind_of(new) == "frame" else old is new):
                continue
            origins = [(t, i) for t, i in texts if t.labels[i] == label] or texts
            if len(origins) != 1 or result.word(j) in ("text", "object"):
                continue
            table, i = origins[0]
            if (lost := result.nulls(j) - table.nulls(i)) > 0:
                column = f"{lens.label(label) or 'a column'} in " if kind_of(new) == "frame" else ""
                place = column + lens.variable
                yield cast_warning(place, count(lost, "value"), table.word(i), result.word(j))
