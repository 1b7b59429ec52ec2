"""What can be told about code from its text: what it reads and binds."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from types import FunctionType

from seshat_jupyter.analysis.cells import parse_cell
from seshat_jupyter.analysis.mutation import mutates
from seshat_jupyter.analysis.names import bound_names, read_names, uses_in
from seshat_jupyter.analysis.syntax import called_name

_CHANGES_SETTINGS = re.compile(
    r"set_\w+_?(option|theme|style|config)s?|set_(option|printoptions|theme|style|context|palette)"
    r"|seed|chdir|use|rc|filterwarnings|simplefilter|basicConfig|execute|sql|register|run"
    r"|run_(line|cell)_magic"
)
_SHOWS = {"print", "display", "pprint", "info", "show", "help"}
_COMPOUND = (ast.For, ast.AsyncFor, ast.While, ast.With, ast.AsyncWith, ast.If, ast.Try, ast.Match)


def _tree(source: str) -> ast.Module:
    return parse_cell(source) or ast.Module([], [])


def _own_functions(tree: ast.AST, namespace: Mapping[str, object]) -> dict[str, FunctionType]:
    values = {n.id: namespace.get(n.id) for n in ast.walk(tree) if isinstance(n, ast.Name)}
    return {
        name: value
        for name, value in values.items()
        if type(value) is FunctionType and value.__globals__ is namespace
    }


def only_looks(source: str, namespace: Mapping[str, object]) -> bool:
    """Tell whether code that changed no variable seems to have done nothing else either."""
    tree = _tree(source)
    if _own_functions(tree, namespace):
        return False
    for node in ast.walk(tree):
        # Such as os.environ["X"] = "1".
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return False
        if mutates(node) or _CHANGES_SETTINGS.fullmatch(called_name(node)):
            return False
    # A call whose value is thrown away was made for what it does.
    unused = (node.value for node in tree.body[:-1] if isinstance(node, ast.Expr))
    return all(called_name(value) in _SHOWS for value in unused if isinstance(value, ast.Call))


def can_stop_halfway(statement: ast.stmt, namespace: Mapping[str, object]) -> bool:
    """Tell whether a statement that failed may have changed something first."""
    parts = list(ast.walk(statement))
    return (
        isinstance(statement, _COMPOUND)
        or bool(_own_functions(statement, namespace))
        or any(mutates(node) or isinstance(node, ast.NamedExpr) for node in parts)
    )


@dataclass(frozen=True)
class LaterUse:
    """What later code did with some variables.

    Attributes:
        superseded: Those that it bound afresh, with no use of the old values.
        built_on: Whether it made or changed anything from them.
    """

    superseded: frozenset[str]
    built_on: bool


def later_use(names: Collection[str], sources: Iterable[str]) -> LaterUse:
    dependent, built_on = set(names), False
    superseded: set[str] = set()
    for source in sources:
        for statement in _tree(source).body:
            uses = uses_in(statement)
            binds = bound_names(uses) | {use.name for use in uses if use.action == "delete"}
            # Deleting a variable makes no use of its value.
            reads = read_names(uses) - (binds if isinstance(statement, ast.Delete) else set())
            if reads & dependent:
                built_on = built_on or bool(binds) or any(map(_changes, ast.walk(statement)))
                dependent |= binds
                superseded -= binds
            else:
                dependent -= binds
                superseded |= binds.intersection(names)
    return LaterUse(frozenset(superseded), built_on)


def _changes(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return not isinstance(node.ctx, ast.Load)
    return mutates(node)
