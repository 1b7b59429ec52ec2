"""What a call or a chain in the person's code is named."""

import ast
import warnings


def called_name(node: ast.AST) -> str:
    """Return the name of the function or method that a node calls, or ""."""
    match node:
        case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return ""


def root_name(node: ast.AST) -> str:
    """Return the name that a chain of attributes, items and calls starts from, or ""."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def parse_or_none(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
