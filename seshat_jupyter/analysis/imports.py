"""What a piece of code imports."""

import ast
from collections.abc import Iterator
from importlib.util import resolve_name
from typing import NamedTuple


class Import(NamedTuple):
    """`from module import name as alias`. For `import module`, the last two are empty."""

    module: str
    name: str = ""
    alias: str = ""


def imports_in(source: str | bytes, package: str = "", deferred: bool = False) -> list[Import]:
    """Those inside functions count only if `deferred`. Code that does not parse has none."""
    try:
        return list(_below(ast.parse(source), package, deferred))
    except (SyntaxError, ValueError, ImportError, RecursionError):
        return []


def _below(node: ast.AST, package: str, deferred: bool) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        yield from (Import(each.name) for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (Import(module, each.name, each.asname or each.name) for each in node.names)
    elif deferred or not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _below(child, package, deferred)
