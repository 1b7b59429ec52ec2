"""Finds live values by name. All of this runs on the thread that owns the namespace."""

import ast
import contextlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.data.brief import engine_name
from seshat_jupyter.data.disclosure import EVERYTHING
from seshat_jupyter.data.engines import advice
from seshat_jupyter.data.kinds import is_lazy, kind_of, library_of
from seshat_jupyter.data.lookup import InAnEngine, resolve
from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.math.libraries import required
from seshat_jupyter.tools.math.report import Refusal

if TYPE_CHECKING:
    from seshat_jupyter.tools.math.columns import Floats


@dataclass(frozen=True)
class Named:
    name: str
    value: Any


class Namespace:
    def __init__(self, context: TurnContext) -> None:
        guarded = context.hides_values
        self._variables = (context.privacy if guarded else context).variables()
        self._disclosure = context.privacy.disclosure() if guarded else EVERYTHING

    def find(self, reference: str) -> Named:
        try:
            found = resolve(self._variables, reference, self._disclosure)
        except InAnEngine as error:
            raise _not_here(reference, error.value) from None
        except ToolError as error:
            raise Refusal(str(error)) from None
        if is_lazy(found):
            raise _not_here(reference, found)
        return Named(reference.strip(), found)

    def column(self, table: str, label: str) -> Named:
        dotted = label.isidentifier() and kind_of(self.find(table).value) == "frame"
        with contextlib.suppress(Refusal):
            if dotted:
                return self.find(f"{table}.{label}")
            if label.isdecimal():
                return self.find(f"{table}[{label}]")
        return self.find(f"{table}[{label!r}]")

    def beside(self, first: Named, name: str) -> Named:
        """Find another column of the table that `first` is from, or else a variable."""
        node = ast.parse(first.name, mode="eval").body
        if isinstance(node, ast.Attribute | ast.Subscript):
            table = ast.unparse(node.value)
            try:
                return self.column(table, name)
            except Refusal as no_column:
                if name.partition(".")[0].partition("[")[0] not in self._variables:
                    raise no_column from None
        return self.find(name)

    def floats(self, reference: str) -> "Floats":
        """Return a copy of a column, with NaN for missing values."""
        found = self.find(reference)
        required("numpy")
        from seshat_jupyter.tools.math.columns import floats

        return floats(found.value, found.name)

    def numbers(self, reference: str, most: int) -> list[float]:
        """Return a short column in full."""
        if len(values := self.floats(reference)) > most:
            name = reference.strip()
            raise Refusal(f"{name} has {len(values):,} values, and the limit is {most:,}.")
        return list(map(float, values))

    def scalar(self, reference: str) -> float:
        found = self.find(reference)
        if kind_of(found.value) == "scalar":
            with contextlib.suppress(TypeError, ValueError):
                whole = hasattr(found.value, "__index__")
                return int(found.value) if whole else float(found.value)
        raise Refusal(f"{found.name} is not one number. For a column, use statistics.")


def _not_here(reference: str, value: object) -> Refusal:
    """These tools never ask, and work on an engine can take hours or cost money."""
    return Refusal(
        f"{reference.strip()} is lazy, and this tool cannot run on {engine_name(value)}. Nothing "
        f"was computed. Use run_python or sql_query. {advice(value)}"
    )


def matched(first: Named, second: Named) -> tuple[Named, list[str]]:
    """Put `second` in the order of `first`, by their pandas labels if they share any."""
    both = (first.value, second.value)
    if not all(library_of(value) == "pandas" and kind_of(value) == "series" for value in both):
        return second, []
    ours, theirs = first.value.index, second.value.index
    by_default = all(type(index).__name__ == "RangeIndex" for index in (ours, theirs))
    if ours.equals(theirs) or (by_default and len(ours) != len(theirs)):
        return second, []
    alike = ours.nlevels == theirs.nlevels and ours.is_unique and theirs.is_unique
    if alike and ours.isin(theirs).any():
        return Named(second.name, second.value.reindex(ours)), ["Rows were matched by index."]
    return second, ["The indexes differ, so rows were matched by position."]
