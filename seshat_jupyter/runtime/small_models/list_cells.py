"""Makes code that takes a cell such as "red, blue" for one value look at its items."""

import ast
import re
from collections.abc import Mapping

from seshat_jupyter.runtime.small_models.column_uses import is_assigned, label_of

_COUNTING = ("value_counts", "nunique", "unique", "mode")
# Then the whole cell may be what is meant.
_WHOLE_CELLS = re.compile(r"(?i)\b(?:only|alone|sole|exclusive|single|just|combination|pair)")


def by_item(tree: ast.Module, separators: Mapping[str, str], prompt: str) -> None:
    """Rewrite `tree` in place. `separators` has one for each column of lists."""
    if not _WHOLE_CELLS.search(prompt):
        lists = {label: mark for label, mark in separators.items() if not is_assigned(tree, label)}
        _ByItem(lists).visit(tree)


class _ByItem(ast.NodeTransformer):
    def __init__(self, separators: Mapping[str, str]) -> None:
        self._separators = separators

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(ast.Subscript(_, ast.Constant()) as column, [ast.Eq()], [item]):
                return self._holding(column, item) or node
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        """In there, `row["a"]` is one cell and has no `.str`."""
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(ast.Attribute(column, "str"), "contains"), [item]):
                plain = isinstance(item, ast.Constant) and re.fullmatch(r"[\w ]+", str(item.value))
                if plain and (holding := self._holding(column, item)):
                    holding.keywords += [k for k in node.keywords if k.arg in ("case", "flags")]
                    return holding
            case ast.Call(ast.Attribute(column, method) as function) if method in _COUNTING:
                if mark := self._separators.get(label_of(column)):
                    function.value = _code(f"{ast.unparse(column)}.str.split({mark!r}).explode()")
            case ast.Call(ast.Attribute(rows, "groupby") as function, [ast.Constant(str(label))]):
                if mark := self._separators.get(label):
                    split = f"{{{label!r}: lambda t: t[{label!r}].str.split({mark!r})}}"
                    exploded = f"({ast.unparse(rows)}).assign(**{split}).explode({label!r})"
                    function.value = _code(exploded)
        return node

    def _holding(self, column: ast.expr, item: ast.expr) -> ast.Call | None:
        mark = self._separators.get(label_of(column))
        if not (mark and isinstance(item, ast.Constant) and isinstance(item.value, str)):
            return None
        edge = mark.replace("|", r"\|")
        pattern = f"(?:^|{edge}){re.escape(item.value)}(?:{edge}|$)"
        contains = _code(f"{ast.unparse(column)}.str.contains")
        return ast.Call(contains, [ast.Constant(pattern)], [ast.keyword("na", ast.Constant(False))])


def _code(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body
