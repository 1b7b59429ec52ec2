"""What a step's code says about where its variables came from."""

import ast
from collections.abc import Iterator

from seshat_jupyter.data.static import attempt

# Reading these takes a table's form and none of its data.
_FORM = ("columns", "index", "shape", "dtypes", "schema", "height", "width")


class Source:
    """The assignments in a step's code. Code that does not parse has none."""

    def __init__(self, code: str) -> None:
        lines = (line for line in code.splitlines() if not line.lstrip().startswith(("%", "!")))
        tree = attempt(lambda: ast.parse(code), None) or attempt(
            lambda: ast.parse("\n".join(lines)), ast.parse("")
        )
        imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
        self.imported = {alias.asname or alias.name for node in imports for alias in node.names}
        self._assignments: dict[str, list[ast.Assign | ast.AnnAssign]] = {}
        found = (node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.AnnAssign))
        for node in sorted(found, key=lambda node: (node.lineno, node.col_offset)):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for part in target.elts if isinstance(target, ast.Tuple) else [target]:
                    self._assignments.setdefault(root(part), []).append(node)

    def assignments(self, name: str) -> list[ast.Assign | ast.AnnAssign]:
        """Return the statements that assign to a variable or to a part of it."""
        return self._assignments.get(name, [])

    def derives(self, name: str) -> bool:
        """Tell whether the last value bound to a variable was computed from its earlier data."""
        carriers = {name}
        statements = {node for nodes in self._assignments.values() for node in nodes}
        bound = False
        for node in sorted(statements, key=lambda node: (node.lineno, node.col_offset)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = [p for t in targets for p in (t.elts if isinstance(t, ast.Tuple) else [t])]
            names = {part.id for part in parts if isinstance(part, ast.Name)}
            bound |= name in names
            if node.value and carriers.intersection(data_read(node.value)):
                carriers |= names
            else:
                carriers -= names
        return bound and name in carriers


def root(node: ast.AST) -> str:
    """Return the name that a chain of attributes, items and calls starts from."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


def data_read(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif called(node) != "len" and not (isinstance(node, ast.Attribute) and node.attr in _FORM):
        for child in ast.iter_child_nodes(node):
            yield from data_read(child)
