"""What a step's strings and variables name: files to save first, and connections to ask about."""

import ast
import contextlib
import io
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from seshat_jupyter.effects.audit import is_library
from seshat_jupyter.effects.databases import WATCHED

_MOST_VALUES = 2_000
_MOST_ITEMS = 200
_MOST_PATHS = 500
_DEPTH = 4

_WORD = re.compile(r"""[^\s'"`;|&<>()=,]+""")
_QUOTED = re.compile(r"""'([^'\n]+)'|"([^"\n]+)\"""")
# Clients that keep a connection open and are no DB-API connection, so nothing else gives them away.
_CLIENTS = re.compile(
    r"(pymongo|motor|redis|valkey|cassandra|neo4j|asyncpg|apsw|clickhouse_driver|paramiko|ftplib"
    r"|smtplib|snowflake\.snowpark|google\.cloud\.(spanner|firestore|bigtable))\b"
)
_WRAPPERS = frozenset(("sqlalchemy", "ibis", "pandas", "polars", "duckdb_engine"))


@dataclass(frozen=True)
class Mentions:
    """`paths` are real ones, or patterns. `connections` are variables that cannot be watched."""

    paths: list[str]
    connections: list[str]
    texts: list[str]


def in_code(source: str, namespace: Mapping[str, Any]) -> Mentions:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Mentions([], [], [])
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    names = dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name))
    # A magic, or a library that takes an expression, names variables inside a string.
    names |= dict.fromkeys(re.findall(r"[$@{](\w+)", " ".join(texts)[:20_000]))
    connections: dict[str, None] = {}
    for name, value in _reachable([(n, namespace[n]) for n in names if n in namespace]):
        if issubclass(kind := type(value), str | PurePath):
            texts.append(str(value))
        elif issubclass(kind, io.IOBase):
            with contextlib.suppress(AttributeError, ValueError):
                texts.append(str(value.name))
        elif _cannot_be_watched(value):
            connections[name] = None
    return Mentions(paths_in(texts, None), list(connections), texts)


def paths_in(texts: Iterable[str], folder: str | None) -> list[str]:
    """Take each text as a path, and each of its words, as in a command or in SQL."""
    words: dict[str, None] = {}
    for text in (text[:20_000] for text in texts):
        quoted = (single or double for single, double in _QUOTED.findall(text))
        words |= dict.fromkeys([text, *quoted, *_WORD.findall(text)])
        if len(words) > 10 * _MOST_PATHS:
            break
    found = []
    for word in (word for word in words if 0 < len(word) < 1_000 and "\n" not in word):
        with contextlib.suppress(OSError, ValueError):
            path = os.path.join(folder or os.getcwd(), os.path.expanduser(word))
            # A pattern needs more than the star of `select *`.
            pattern = set(word) & set("*?") and set(word) - set("*?") - {"."}
            new = os.sep in word and os.path.isdir(os.path.dirname(path))
            if os.path.lexists(path) or new or pattern or (word == "*" and folder):
                found.append(os.path.realpath(path))
    return found[:_MOST_PATHS]


def _reachable(roots: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    waiting = deque((name, value, 0) for name, value in roots)
    seen: set[int] = set()
    while waiting and len(seen) < _MOST_VALUES:
        name, value, depth = waiting.popleft()
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
            if depth < _DEPTH and len(waiting) < _MOST_VALUES:
                waiting += ((name, inner, depth + 1) for inner in _inside(value))


def _inside(value: Any) -> Iterable[Any]:
    """Look without running any of the person's code, such as a property."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(islice(dict.values(value), _MOST_ITEMS))
    if kind in (list, tuple, set, frozenset):
        return list(islice(value, _MOST_ITEMS))
    if kind is MethodType:
        return [value.__self__, value.__func__]
    if kind is FunctionType:
        return [] if is_library(value.__code__.co_filename) else _used_by(value)
    with contextlib.suppress(AttributeError, TypeError):
        own = object.__getattribute__(value, "__dict__")
        if kind is ModuleType:
            return [] if is_library(own.get("__file__")) else [dict(own, __builtins__=None)]
        if _package(kind) not in WATCHED | _WRAPPERS and not issubclass(kind, type):
            methods = [m for m in vars(kind).values() if type(m) is FunctionType]
            return [*islice(own.values(), _MOST_ITEMS), *methods[:_MOST_ITEMS]]
    return ()


def _used_by(function: FunctionType) -> list[Any]:
    found, codes = [*(function.__defaults__ or ())], [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if type(constant) is CodeType]
        found += [constant for constant in code.co_consts if type(constant) is str]
        found += [function.__globals__.get(name) for name in code.co_names]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            found.append(cell.cell_contents)
    return found


def _package(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def _cannot_be_watched(value: Any) -> bool:
    kind = type(value)
    if kind in (BuiltinFunctionType, MethodType):
        # `from duckdb import sql`, or `run = cursor.execute`, leads past the door.
        owner = _package(type(value.__self__))
        homes = {owner, str(value.__module__).partition(".")[0]}
        return bool(homes & WATCHED) and value.__name__.startswith(("exec", "sql", "query"))
    if kind.__name__ == "Appender" and _package(kind) in WATCHED:  # Only its making is seen.
        return True
    packages = {_package(base) for base in kind.__mro__}
    if packages & (WATCHED | _WRAPPERS) or issubclass(kind, type | ModuleType):
        return False
    has = {name for base in kind.__mro__ for name in vars(base)}
    database = {"cursor", "commit"} <= has or {"execute", "fetchall"} <= has
    return database or bool(_CLIENTS.match(str(kind.__module__)))
