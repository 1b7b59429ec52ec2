"""Reads how pandas code uses a column."""

import ast
import re
from collections.abc import Iterator

from seshat_jupyter.analysis.syntax import called_name

_SUMMARIES = {
    *("agg", "corr", "cov", "describe", "idxmax", "idxmin", "max", "mean", "median", "min"),
    *("quantile", "select_dtypes", "std", "sum", "var"),
}


def mentions(tree: ast.Module, label: str) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) | ast.Attribute(attr=text) if text == label:
                return True
            case ast.Call(ast.Attribute(attr="query" | "eval"), [ast.Constant(str(text)), *_]):
                if re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text):
                    return True
    return False


def takes_every_column(tree: ast.Module, table: str) -> bool:
    """Whether code sums up columns without naming them, or keeps whole rows for later."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(rows, method) if method in _SUMMARIES and _is_whole(rows, table):
                return True
            case ast.Assign(value=rows) if _is_whole(rows, table):
                return True
    return False


def _is_whole(node: ast.expr, table: str) -> bool:
    match node:
        case ast.Subscript(slice=ast.Constant() | ast.List() | ast.Tuple()):
            return False
        case ast.Subscript(ast.Attribute(rows, "loc" | "iloc")) | ast.Subscript(rows):
            return _is_whole(rows, table)
        case ast.Call(ast.Attribute(rows)):
            return _is_whole(rows, table)
    return isinstance(node, ast.Name) and node.id == table


def label_of(node: ast.AST) -> str:
    """Name the column that `t["a"]`, `t.a` or `t.loc[rows, "a"]` picks, or return ""."""
    match node:
        case ast.Attribute(attr=label) | ast.Subscript(slice=ast.Constant(str(label))):
            return label
        case ast.Subscript(slice=ast.Tuple([_, ast.Constant(str(label))])):
            return label
    return ""


def used_as_text(tree: ast.Module, label: str) -> bool:
    """Code that asks about the text itself, or reads it in its own way, gets the text."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(column, "str" | "dtype" | "dtypes"):
                pass
            case ast.Compare(column, _, [ast.Constant(str())]):
                pass
            case ast.Call(ast.Attribute(column, "isin"), [ast.List([ast.Constant(str()), *_])]):
                pass
            case ast.Call(_, [column, *_]) if called_name(node) in ("to_timedelta", "to_datetime"):
                pass
            case _:
                continue
        if label_of(column) == label:
            return True
    return False


def is_assigned(tree: ast.Module, label: str) -> bool:
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ctx=ast.Store()) if label_of(node) == label:
                return True
            case ast.keyword(name) if name == label:
                return True
    return False


def sought_values(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each test such as `t["a"] == "x"`."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(column, [ast.Eq()], [ast.Constant(str(value))]):
                if (label := label_of(column)) and not is_assigned(tree, label):
                    yield label, value
