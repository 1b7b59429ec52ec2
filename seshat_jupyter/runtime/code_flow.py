"""What can be told about code from its text: what it reads, binds and does outside the kernel."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from seshat_jupyter.runtime.code_checks import called_name, parse_or_none

_WRITES_OUTSIDE = re.compile(
    r"to_(csv|parquet|excel|sql|pickle|feather|hdf|stata|orc|gbq|netcdf|zarr|file)|tofile"
    r"|(write|sink|save)\w*|dump|mkdir|makedirs|unlink|rmtree|rmdir|touch|copyfile|copytree"
    r"|system|Popen|check_call|commit|executemany|executescript|post|put|urlretrieve"
)
_CHANGES_SETTINGS = re.compile(
    r"set_(option|printoptions|theme|style|context|palette|config)|seed|chdir|use|rc"
    r"|filterwarnings|simplefilter|basicConfig|execute|sql|register|run|run_(line|cell)_magic"
)
_MUTATES = {"append", "extend", "insert", "update", "add", "fit", "pop", "remove", "sort", "clear"}


def _calls(source: str, pattern: re.Pattern[str]) -> Iterator[str]:
    for node in ast.walk(parse_or_none(source) or ast.Module([], [])):
        name = called_name(node)
        if (
            isinstance(node, ast.Call)
            and pattern.fullmatch(name)
            and (node.args or name[:3] != "to_")
        ):
            yield name


def outside_effects(source: str) -> set[str]:
    """Name the calls that look as if they write to a file, a database or the network."""
    return {
        "a shell command" if n == "system" else f"{n}()" for n in _calls(source, _WRITES_OUTSIDE)
    }


def only_looks(source: str) -> bool:
    """Tell whether code that changed no variable seems to have done nothing else either."""
    if outside_effects(source) or any(_calls(source, _CHANGES_SETTINGS)):
        return False
    for node in ast.walk(parse_or_none(source) or ast.Module([], [])):
        # Such as os.environ["X"] = "1", or a function that is called only for what it does.
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return False
        if isinstance(node, ast.Call) and called_name(node) in _MUTATES - {"add"}:
            return False
    return True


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
        for statement in (parse_or_none(source) or ast.Module([], [])).body:
            reads, binds, changes = _names_in(statement)
            if reads & dependent:
                built_on = built_on or changes
                dependent |= binds
                superseded -= binds
            else:
                dependent -= binds
                superseded |= binds.intersection(names)
    return LaterUse(frozenset(superseded), built_on)


def _names_in(statement: ast.stmt) -> tuple[set[str], set[str], bool]:
    reads: set[str] = set()
    binds: set[str] = set()
    changes = False
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            (reads if isinstance(node.ctx, ast.Load) else binds).add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            reads.add(node.target.id)
        changes = changes or isinstance(node, ast.Store | ast.FunctionDef | ast.ClassDef)
        changes = changes or called_name(node) in _MUTATES
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        binds = {statement.name}
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        binds = {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    return reads, binds, changes
