"""Which names some code takes from the code before it, and which it leaves to what follows."""

import ast
import copy
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from seshat_jupyter.analysis.cells import parse_cell
from seshat_jupyter.analysis.names import bound_names, read_names, uses_in


@dataclass(frozen=True)
class Flow:
    """Sets of global names.

    Attributes:
        inputs: Read before the code binds them. A definition reads what its body does.
        writes: Bound or deleted, or seemingly changed in place. `binds` are the first kind.
    """

    inputs: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)

    @property
    def names(self) -> set[str]:
        return self.inputs | self.writes


def flow_of(code: str | ast.AST) -> Flow:
    flow, deferred = Flow(), set[str]()
    for use in uses_in(code):
        if use.action in ("read", "call", "mention") and use.name not in flow.binds:
            flow.inputs.add(use.name)
        elif use.action in ("bind", "import", "delete"):
            flow.binds.add(use.name)
        flow.writes.update([use.name] if use.action in ("change", "maybe") else [])
        deferred |= use.needs
    flow.inputs.update(deferred - flow.binds)
    flow.writes.update(flow.binds)
    return flow


def statements_of(source: str) -> list[ast.stmt]:
    return tree.body if (tree := parse_cell(source)) else []


def bound_afresh(names: Collection[str], sources: Iterable[str]) -> set[str]:
    """Return those of `names` that the code binds again with no use of their old values."""
    dependent, afresh = set(names), set[str]()
    for statement in (each for source in sources for each in statements_of(source)):
        uses = uses_in(statement)
        binds = bound_names(uses) | {use.name for use in uses if use.action == "delete"}
        # Deleting a variable makes no use of its value.
        if read_names(uses) & dependent and not isinstance(statement, ast.Delete):
            dependent |= binds
            afresh -= binds
        else:
            dependent -= binds
            afresh |= binds.intersection(names)
    return afresh


def imports_of(source: str) -> dict[str, str]:
    """Return, for each name that a top-level statement imports, a statement for it alone."""
    found = {}
    for statement in statements_of(source):
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            alone = copy.copy(statement)
            alone.names = [alias]  # type: ignore[attr-defined]
            found[alias.asname or alias.name] = ast.unparse(alone)
    return found
