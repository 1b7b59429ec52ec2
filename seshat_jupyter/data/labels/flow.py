"""What is known about a value from the code that made it."""

import ast
from dataclasses import dataclass, field, replace
from typing import Literal

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
Shape = Literal["", "table", "dict", "row", "rows or row"]

ANY_LABEL = frozenset({""})
_MAX_MEMBERS = 32


@dataclass(frozen=True, slots=True)
class Flow:
    """The facts that travel from expression to expression.

    Attributes:
        marks: Labels or keys that contain one of these texts may be made from cell values.
        cells: Whether the value is, or holds, cell values.
        unsure: Whether it passed through code that we could not follow.
        functions: The person's own functions and classes that it may be.
    """

    marks: frozenset[str] = frozenset()
    cells: bool = False
    unsure: bool = False
    shape: Shape = ""
    functions: frozenset[Function] = frozenset()

    def __or__(self, other: "Flow") -> "Flow":
        if other is PLAIN or other is self:
            return self
        if self is PLAIN:
            return other
        shapes = (self.shape, other.shape)
        rows: tuple[Shape, ...] = ("row", "rows or row")
        common: Shape = self.shape if self.shape == other.shape else ""
        marks = self.marks | other.marks
        return Flow(
            marks if len(marks) <= _MAX_MEMBERS else ANY_LABEL,
            self.cells or other.cells,
            self.unsure or other.unsure,
            next((shape for shape in rows if shape in shapes), common),
            self.functions | other.functions,
        )

    def shaped(self, shape: Shape) -> "Flow":
        return self if shape == self.shape else replace(self, shape=shape)

    def marked(self, marks: frozenset[str] = ANY_LABEL) -> "Flow":
        return replace(self, marks=self.marks | marks)

    def doubted(self) -> "Flow":
        return replace(self, unsure=True)

    def labels(self) -> "Flow":
        """Return the flow of this value's labels, taken as values themselves."""
        return Flow(ANY_LABEL if self.marks else frozenset(), bool(self.marks), self.unsure)

    def labelled_by(self, names: "Flow", mark: str = "") -> "Flow":
        """Return this flow after it took labels from `names`, each of which contains `mark`."""
        flow = self.marked(frozenset({mark})) if names.cells or names.marks else self
        return flow.doubted() if names.unsure else flow


PLAIN = Flow()
UNKNOWN = Flow(cells=True, unsure=True)
MADE = Flow(ANY_LABEL, cells=True)


def joined(flows: list[Flow]) -> Flow:
    result = PLAIN
    for flow in flows:
        result |= flow
    return result


@dataclass(eq=False, slots=True)
class Binding:
    """A name's flow, and the bindings that may share an object with it."""

    flow: Flow
    shared: list["Binding"] = field(default_factory=list)

    def absorb(self, change: Flow) -> None:
        """Record a change in place, which every name for the object sees."""
        if change == PLAIN:
            return
        pending, seen = [self], {self}
        while pending:
            binding = pending.pop()
            flow = (binding.flow | change).shaped(binding.flow.shape)
            if flow != binding.flow or binding is self:
                binding.flow = flow
                fresh = [other for other in binding.shared if other not in seen]
                seen.update(fresh)
                pending += fresh
