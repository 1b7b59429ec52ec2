"""Casts that comparing a column with its old self misses, or blames wrongly."""

import ast
import sys
from collections.abc import Sequence
from typing import Any

from seshat_jupyter.analysis.syntax import called_name
from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens
from seshat_jupyter.data.changes.cells import column
from seshat_jupyter.data.changes.frames import cast_warning, match_labels
from seshat_jupyter.data.changes.results import Comparison
from seshat_jupyter.data.changes.source import Inputs, StepCode, chain, words
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import PandasTable, Table, table_of
from seshat_jupyter.system.attempts import attempt

_CASTS = {"to_numeric", "to_datetime", "to_timedelta", "to_date", "strptime", "cast", "to_integer"}
_MAKES_NULLS = {"shift", "diff", "pct_change", "rolling", "expanding", "where", "mask", "when"}
_FINDS_NULLS = {"dropna", "drop_nulls", "notna", "notnull", "isna", "isnull", "is_not_null"}
_MAX_ROWS = 200_000


def review_casts(found: Comparison, lens: Lens, new: Any, source: StepCode, inputs: Inputs) -> None:
    """Revise the warnings about casts of text, now that the code is known."""
    if kind_of(new) not in ("frame", "series"):
        return
    result, is_frame = table_of(new), kind_of(new) == "frame"
    statements = source.assignments(lens.variable)
    for position, statement in enumerate(statements):
        cast = _Cast(statement, statements[position + 1 :], source)
        if not cast.calls:
            continue
        texts = cast.texts(lens.variable, inputs)
        for j, label in enumerate(result.labels):
            if (is_frame and label not in cast.words) or result.word(j) in ("text", "object"):
                continue
            origins = [(t, i) for t, i in texts if t.labels[i] == label] or [
                (t, i) for t, i in texts if not is_frame or label not in t.labels
            ]
            if len(origins) != 1:
                continue
            if cast.makes_nulls and j in found.casts:
                found.warnings.remove(found.casts.pop(j))
            place = (f"{lens.label(label) or 'a column'} in " if is_frame else "") + lens.variable
            if j in found.casts:
                continue
            if warning := cast.warning(place, *origins[0], result, j):
                found.casts[j] = warning
                found.warnings.append(warning)


class _Cast:
    """One statement, and the casts in it."""

    def __init__(self, statement: ast.stmt, later: Sequence[ast.stmt], source: StepCode) -> None:
        self.statement, self.source, self.words = statement, source, words(statement)
        self.nodes = list(ast.walk(statement))
        self.calls = [n for n in self.nodes if isinstance(n, ast.Call) and called_name(n) in _CASTS]
        rewrites = [s for s in later if self.calls and _target(s) == _target(statement)]
        names = {called_name(node) for part in (statement, *rewrites) for node in ast.walk(part)}
        self.makes_nulls = any(n in _MAKES_NULLS or n.startswith("rolling_") for n in names)
        options = {ast.unparse(keyword) for call in self.calls for keyword in call.keywords}
        self.coerces = bool(options & {"errors='coerce'", "strict=False"})

    def texts(self, variable: str, inputs: Inputs) -> list[tuple[Table, int]]:
        """Return the text columns that the statement reads, as they were before the step."""
        names = {node.id for node in self.nodes if isinstance(node, ast.Name)}
        names = {self.source.original(n, self.statement) if n == variable else n for n in names}
        return [
            (table, i)
            for value in map(inputs.get, sorted(names))
            if kind_of(value) in ("frame", "series")
            for table in [table_of(value)]
            for i, label in enumerate(table.labels)
            if (label in self.words or kind_of(value) == "series")
            and table.word(i) in ("text", "object")
        ]

    def warning(self, place: str, old: Table, i: int, new: Table, j: int) -> str | None:
        was, now = old.word(i), new.word(j)
        counted = _lost(old, i, new, j)
        lost = counted or 0
        if self.makes_nulls:  # Only trying the cast alone tells its nulls from the others.
            failures = self._failures(old, i, new.dtypes[j]) if self._is_bare() else None
            lost = failures if failures and failures <= lost else 0
        elif lost > 0 and self._failures(old, i, new.dtypes[j]) == 0:
            return None
        if lost > 0:
            return cast_warning(place, count(lost, "value"), was, now)
        kept_every_value = new.rows - new.nulls(j) >= old.rows - old.nulls(i)
        if not self.coerces or new.rows >= old.rows or kept_every_value:
            return None
        unexplained = counted is None and not self.makes_nulls and new.nulls(j)
        if not (unexplained or self._drops_nulls(new.labels[j])):
            return None
        if self._failures(old, i, new.dtypes[j]) == 0:
            return None
        return (
            f"The step coerces {place} from {was} to {now} and also drops rows, so any values "
            "that became nulls could not be counted."
        )

    def _drops_nulls(self, label: object) -> bool:
        """Tell whether the step goes on to test for nulls, or to compare the cast column."""
        return any(
            called_name(node) in _FINDS_NULLS
            or (isinstance(node, ast.Compare) and label in words(node))
            for node in self.source.nodes
            if getattr(node, "end_lineno", 0) >= self.statement.lineno
        )

    def _is_bare(self) -> bool:
        """Tell whether the statement coerces a column without cleaning it first."""
        call = self.calls[0]
        before = {name for part in (call.func, *call.args) for name in chain(part)}
        return self.coerces and before <= {"col"}

    def _failures(self, table: Table, position: int, dtype: Any) -> int | None:
        """Count the old cells that the library cannot convert, if that is cheap to find out."""
        label = table.labels[position]
        calls = [call for call in self.calls if label in words(call)] or self.calls
        if len(calls) > 1 or table.rows > _MAX_ROWS or table.word(position) != "text":
            return None
        return attempt(lambda: _new_nulls(calls[0], table, position, dtype), None)


def _lost(old: Table, i: int, new: Table, j: int) -> int | None:
    """Count the cells of a new column that are null where an old one was not, if rows match."""
    if old.rows == new.rows:
        return new.nulls(j) - old.nulls(i)
    from seshat_jupyter.data.changes.rows import Rows

    shared = match_labels(old, new)[0]
    rows = Rows(old, new, [place for place in shared if place[1] != j])
    found = rows.alignment
    if len(found.added) or not (rows.places or len(found.origins)):
        return None
    was, now = rows.old_column(i).nulls[found.origins], rows.new_column(j).nulls[found.matched]
    return int((now > was).sum())


def _target(statement: ast.stmt) -> str:
    """Return the left side of an assignment."""
    return ast.unparse(statement).partition(" = ")[0]


def _new_nulls(call: ast.Call, table: Table, position: int, dtype: Any) -> int:
    # Only literal options are read, so none of the step's own code runs again.
    cells, name = column(table, position), called_name(call)
    options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    if isinstance(table, PandasTable):
        cast = getattr(sys.modules["pandas"], name)(cells, **options)
    elif name == "cast":
        cast = cells.cast(dtype, **options)
    else:
        cast = getattr(cells.str, name)(*map(ast.literal_eval, call.args), **options)
    return table_of(cast).nulls(0) - table.nulls(position)
