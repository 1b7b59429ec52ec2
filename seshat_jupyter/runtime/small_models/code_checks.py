"""Reads a small model's code for mistakes that are plain without running it."""

import ast
import os
import sys
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import NamedTuple

from seshat_jupyter.analysis.names import bound_names, read_names, uses_in
from seshat_jupyter.analysis.syntax import called_name, parse_or_none

_READERS = ("read_", "scan_")
_CONSTRUCTORS = {"DataFrame", "Series", "from_dict", "from_records", "array", "table"}
_FIGURES = {"count", "len", "max", "mean", "median", "min", "nunique", "round", "std", "sum"}
_LIBRARIES = {"pandas", "polars", "numpy", "pyarrow"}
_STANDARD = sys.stdlib_module_names - {"antigravity", "this"}  # Importing those does things.
_USUAL_IMPORTS = {
    "np": ("numpy", "import numpy as np"),
    "pd": ("pandas", "import pandas as pd"),
    "pl": ("polars", "import polars as pl"),
    "plt": ("matplotlib", "import matplotlib.pyplot as plt"),
    "px": ("plotly", "import plotly.express as px"),
    "sm": ("statsmodels", "import statsmodels.api as sm"),
    "sns": ("seaborn", "import seaborn as sns"),
    "stats": ("scipy", "from scipy import stats"),
}


def with_result_shown(code: str) -> str:
    """Add the missing `print` to code that stores its result, or drops a figure."""
    tree = parse_or_none(code)
    if not tree or not tree.body or "print" in map(called_name, ast.walk(tree)):
        return code
    for statement in tree.body[:-1]:
        if isinstance(statement, ast.Expr) and called_name(statement.value) in _FIGURES:
            statement.value = ast.Call(ast.Name("print"), [statement.value], [])
            code = ast.unparse(tree)
    match tree.body[-1]:
        case ast.Assign(targets=[ast.Name(name)]):
            return f"{code.rstrip()}\nprint({name})"
    return code


def with_imports(code: str, namespace: Mapping[str, object]) -> str:
    """Add the import that was forgotten for a standard module or a short name, such as `np`."""
    tree = parse_or_none(code) or ast.Pass()
    uses = uses_in(tree)
    owners = (node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    dotted = {owner.id for owner in owners if isinstance(owner, ast.Name)}
    unbound = dotted & (read_names(uses) - bound_names(uses))
    standard = {name: (name, f"import {name}") for name in sorted(unbound & _STANDARD)}
    missing = [
        line
        for name, (package, line) in (standard | _USUAL_IMPORTS).items()
        if name in unbound and name not in namespace and find_spec(package)
    ]
    return "\n".join([*missing, code])


class Slip(NamedTuple):
    """`variable` already holds the data that the code tried to load or make up."""

    text: str
    variable: str = ""


def find_slip(code: str, namespace: Mapping[str, object]) -> Slip | None:
    """Say what is wrong with code that invents data or a file."""
    if (tree := parse_or_none(code)) is None:
        return None
    tables = [name for name, value in list(namespace.items()) if _is_data(name, value)]
    if name := next(_invented(tree, tables), None):
        return Slip(
            f"Not run: this replaces `{name}` with made-up rows. `{name}` already holds the real "
            "data. Use it as it is.",
            name,
        )
    if path := next(_missing_files(tree), None):
        loaded = f" The data is already loaded in: {', '.join(tables[:5])}." if tables else ""
        return Slip(f"Not run: there is no file {path!r}.{loaded}", tables[0] if tables else "")
    return None


def _is_data(name: str, value: object) -> bool:
    library = type(value).__module__.partition(".")[0]
    return not name.startswith("_") and library in _LIBRARIES and hasattr(type(value), "shape")


def _invented(tree: ast.Module, tables: list[str]) -> Iterator[str]:
    """Name the tables that are rebuilt from nothing that the kernel holds."""
    real = set(tables)
    for node in ast.walk(tree):
        if not isinstance(node, ast.Assign):
            continue
        parts = list(ast.walk(node.value))
        targets = [target.id for target in node.targets if isinstance(target, ast.Name)]
        if any(isinstance(part, ast.Name) and part.id in real for part in parts):
            real.update(targets)
        elif _CONSTRUCTORS.intersection(map(called_name, parts)):
            yield from (target for target in targets if target in tables)
        else:
            real.difference_update(targets)


def _missing_files(tree: ast.Module) -> Iterator[str]:
    texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    for node in ast.walk(tree):
        match node:
            case ast.Call(args=[ast.Constant(str(path)), *_]) if _reads_file(called_name(node)):
                # A path named twice may be written first; a URL or pattern cannot be checked.
                checkable = texts.count(path) == 1 and not any(mark in path for mark in ":*?\n")
                if checkable and not os.path.exists(os.path.expanduser(path)):  # noqa: PTH110, PTH111
                    yield path


def _reads_file(function: str) -> bool:
    queries = ("read_sql", "read_database", "read_gbq")
    return function.startswith(_READERS) and not function.startswith(queries)
