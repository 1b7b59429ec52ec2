"""The places where code gives a column its name."""

import ast
import re
from collections.abc import Iterator, Mapping

from seshat_jupyter.analysis.mutation import mutates
from seshat_jupyter.analysis.syntax import called_name

_RENAMES = re.compile(r"alias|rename\w*|set_axis|(add_)?(prefix|suffix)|to_frame|unnest")
_BUILDS = re.compile(r"(Data|Lazy)Frame|table|from_(dict|records|pydict)")
_NAMES_BY_KEYWORD = ("assign", "agg", "with_columns", "select")
_KEYWORDS = re.compile(r"(\w+_)?names?|new_columns|schema|keys|\w?suffix(es)?|prefix|mapp(er|ing)")


def namings(statement: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Yield each expression that becomes a label, and the table that it changes in place."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Call):
            owner = getattr(node.func, "value", None) if mutates(node) else None
            yield from ((label, owner) for label in _given_to(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for target in (part for whole in targets for part in getattr(whole, "elts", [whole])):
                yield from ((label, target) for label in _assigned(target, node.value))


def _given_to(call: ast.Call) -> Iterator[ast.expr]:
    name = called_name(call)
    takes_columns = _RENAMES.fullmatch(name) or _BUILDS.fullmatch(name)
    if _RENAMES.fullmatch(name):
        yield from call.args
    elif name == "insert" and len(call.args) > 2:
        yield call.args[1]
    elif name == "insert_column":
        yield from call.args[1:]
    for keyword in call.keywords:
        if keyword.arg and name in _NAMES_BY_KEYWORD:
            yield ast.Constant(keyword.arg)
        elif keyword.arg != "sheet_name" and (
            not keyword.arg
            or _KEYWORDS.fullmatch(keyword.arg)
            or (keyword.arg, name) == ("column", "insert")
            or (keyword.arg in ("columns", "labels") and takes_columns)
        ):
            yield keyword.value


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[ast.expr]:
    match target:
        case ast.Attribute(attr="columns" | "name" | "names"):
            yield value
        case ast.Subscript(ast.Attribute(attr="loc" | "at"), ast.Tuple([_, key])):
            yield from _new(key, value)
        case ast.Subscript(ast.Attribute(attr="loc" | "at" | "iloc" | "iat")):
            pass
        case ast.Subscript(_, key):
            yield from _new(key, value)


def _new(key: ast.expr, value: ast.expr) -> list[ast.expr]:
    """In `df[c] = df[c].abs()`, the column was there before."""
    read = (node.slice for node in ast.walk(value) if isinstance(node, ast.Subscript))
    return [] if ast.dump(key) in map(ast.dump, read) else [key]


def written_names(statement: ast.AST, literals: Mapping[str, ast.expr]) -> Iterator[str]:
    """Yield the names that a statement spells out for new columns and attributes."""
    labels = [label for label, _ in namings(statement)]
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store()) | ast.AnnAssign(ast.Name(name)):
                yield name
            case ast.Call(args=[data, *_]) if _BUILDS.fullmatch(called_name(node)):
                data = literals.get(getattr(data, "id", ""), data)
                for row in getattr(data, "elts", [data]):
                    labels += getattr(row, "keys", [])
    for label in labels:
        label = literals.get(getattr(label, "id", ""), label)
        # The keys of a renaming are old labels, which may be values.
        for part in (
            label.values if isinstance(label, ast.Dict) else getattr(label, "elts", [label])
        ):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                yield part.value
