"""What a step's code says about where its variables came from."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from seshat_jupyter.analysis.cells import parse_cell
from seshat_jupyter.analysis.syntax import called_name, root_name

# Reading these takes a table's form and none of its data.
_FORM = ("columns", "index", "shape", "dtypes", "schema", "height", "width")
_COPIES = {"copy", "clone", "assign", "with_columns", "sort_values", "sort", "reset_index"}

# The variables as the step found them, with those that it created.
Inputs = Mapping[str, Any]


class StepCode:
    """The assignments in a step's code. Code that does not parse has none."""

    def __init__(self, code: str) -> None:
        self.nodes = list(ast.walk(parse_cell(code) or ast.Module([], [])))
        imports = (node for node in self.nodes if isinstance(node, ast.Import | ast.ImportFrom))
        self.imported = {alias.asname or alias.name for node in imports for alias in node.names}
        self.calls = set(map(called_name, self.nodes))
        self._assignments: dict[str, list[ast.Assign | ast.AnnAssign]] = {}
        found = (node for node in self.nodes if isinstance(node, ast.Assign | ast.AnnAssign))
        for node in sorted(found, key=lambda node: (node.lineno, node.col_offset)):
            for part in _assigned(node):
                self._assignments.setdefault(root_name(part), []).append(node)

    def assignments(self, name: str) -> list[ast.Assign | ast.AnnAssign]:
        """Return the statements that assign to a variable or to a part of it."""
        return self._assignments.get(name, [])

    def bindings(self, name: str) -> list[ast.expr]:
        """Return the expressions that are bound to a whole variable."""
        return [
            node.value
            for node in self.assignments(name)
            for target in _targets(node)
            if node.value and isinstance(target, ast.Name) and target.id == name
        ]

    def original(self, name: str, use: ast.expr | ast.stmt) -> str:
        """Return the variable that the step copied into `name` before a use, or else `name`."""
        for value in reversed(self.bindings(name)):
            if (value.end_lineno or 0, value.end_col_offset or 0) <= (use.lineno, use.col_offset):
                if not _COPIES.issuperset(chain(value)):
                    break
                if root_name(value) != name:
                    return root_name(value)
        return name

    def renumbers(self) -> bool:
        """Tell whether the step may hand out pandas row numbers anew."""
        options = {node.arg for node in self.nodes if isinstance(node, ast.keyword)}
        return bool(self.calls & {"reset_index", "merge"}) or "ignore_index" in options

    def reads(self, name: str) -> list[str]:
        """Return the other names in the values that are bound to a variable, from left to right."""
        nodes = (
            n for value in self.bindings(name) for n in ast.walk(value) if isinstance(n, ast.Name)
        )
        ordered = sorted(nodes, key=lambda node: (node.lineno, node.col_offset))
        return list(dict.fromkeys(node.id for node in ordered if node.id != name))

    def derives(self, name: str) -> bool:
        """Tell whether the last value bound to a variable was computed from its earlier data."""
        carriers = {name}
        statements = {node for nodes in self._assignments.values() for node in nodes}
        bound = False
        for node in sorted(statements, key=lambda node: (node.lineno, node.col_offset)):
            names = {part.id for part in _assigned(node) if isinstance(part, ast.Name)}
            bound |= name in names
            if node.value and carriers.intersection(_data_read(node.value)):
                carriers |= names
            else:
                carriers -= names
        updates = (node.target for node in self.nodes if isinstance(node, ast.AugAssign))
        return name in carriers if bound else name in map(root_name, updates)


def _targets(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _assigned(node: ast.Assign | ast.AnnAssign) -> Iterator[ast.expr]:
    """Yield the targets of a statement, with tuples taken apart."""
    for target in _targets(node):
        yield from target.elts if isinstance(target, ast.Tuple) else [target]


def chain(node: ast.AST) -> Iterator[str]:
    """Yield the calls of a chain from last to first, without those in their arguments."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call):
            yield called_name(node)
        node = node.func if isinstance(node, ast.Call) else node.value


def words(node: ast.AST) -> set[object]:
    """Return everything in an expression that could be a column's label."""
    fields = {ast.Attribute: "attr", ast.keyword: "arg", ast.Constant: "value"}
    return {getattr(part, fields[type(part)]) for part in ast.walk(node) if type(part) in fields}


def _data_read(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif called_name(node) != "len" and not (
        isinstance(node, ast.Attribute) and node.attr in _FORM
    ):
        for child in ast.iter_child_nodes(node):
            yield from _data_read(child)
