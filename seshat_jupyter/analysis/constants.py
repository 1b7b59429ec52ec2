"""Works out simple values, such as paths, from code that is not run."""

import ast
import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from seshat_jupyter.analysis.names import uses_in

_FUNCTIONS: dict[str, Callable[..., object]] = {
    "str": str,
    "Path": PurePath,
    "pathlib.Path": PurePath,
    "os.path.join": os.path.join,
}
_LONGEST = 100_000


class UnknownValueError(ValueError):
    pass


def value_of(node: ast.AST, known: Mapping[str, object]) -> Any:
    try:
        value = _value(node, known)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise UnknownValueError from error
    if len(repr(value)) > _LONGEST:  # Repeated doubling would fill the memory.
        raise UnknownValueError
    return value


def _value(node: ast.AST, known: Mapping[str, object]) -> Any:
    def of(part: ast.AST) -> Any:
        return _value(part, known)

    match node:
        case ast.Name(name):
            return known[name]
        case ast.List(items) | ast.Tuple(items):
            return [of(item) for item in items]
        case ast.Dict(keys, values):
            return {of(key or value): of(value) for key, value in zip(keys, values, strict=True)}
        case ast.Subscript(owner, key):
            return of(owner)[of(key)]
        case ast.BinOp(left, ast.Add(), right):
            return of(left) + of(right)
        case ast.BinOp(left, ast.Div(), right):
            return PurePath(of(left)) / of(right)
        case ast.JoinedStr(parts):
            return "".join(map(of, parts))
        case ast.FormattedValue(value, -1, None):
            return str(of(value))
        case ast.Call(function, arguments, []):
            return _FUNCTIONS[ast.unparse(function)](*map(of, arguments))
    return ast.literal_eval(node)


def follow(statement: ast.stmt, known: dict[str, object]) -> None:
    """Update `known` with what a statement assigns. What it may have changed is forgotten."""
    found = {}
    match statement:
        case ast.Assign([ast.Name(name)], value):
            with contextlib.suppress(UnknownValueError):
                found[name] = value_of(value, known)
    for use in uses_in(statement):
        if use.action not in ("read", "call", "mention"):
            known.pop(use.name, None)
    known |= found
