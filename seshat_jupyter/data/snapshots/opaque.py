"""Objects that cannot be saved: what to call them, and how to tell that they changed."""

import gc
import io
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.snapshots.identity import ancestry, branches, per_class
from seshat_jupyter.data.snapshots.state import Sealed
from seshat_jupyter.data.static import class_member, class_name, instance_attributes, is_a
from seshat_jupyter.system.attempts import attempt

CONNECTION = "a database connection"
FILE = "an open file"
MAPPED = "a memory-mapped file"
GENERATOR = "a generator"
ITERATOR = "an iterator"
FIGURE = "a figure"
LAZY = "a lazy table"
# Changes to these outlast the object, so they matter even if the turn itself made it.
EXTERNAL = (CONNECTION, FILE, MAPPED)

_DATABASES = ("sqlite3", "sqlalchemy", "psycopg", "psycopg2", "pymysql", "pyodbc", "pymongo")
_PLAIN_FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
# Where engines keep the plan that `table["a"] = ...` replaces.
_PLANS = ("_expr", "dask", "_dask", "_internal_frame", "_ldf")


@per_class
def describe(cls: type) -> str:
    kind, package = classify(cls)
    if kind == "connection" or package in _DATABASES or class_member(cls, "cursor") is not None:
        return CONNECTION
    if kind == "lazy":
        return LAZY
    if "io._IOBase" in ancestry(cls):
        return FILE
    if kind in ("figure", "axes") or "matplotlib.Artist" in ancestry(cls):
        return FIGURE
    if kind == "iterator":
        return GENERATOR if cls is GeneratorType else ITERATOR
    return f"an object of type {class_name(cls)}"


def _is_plain_file(value: Any) -> bool:
    if type(value) is io.TextIOWrapper:
        value = value.buffer
    return any(type(value) is cls for cls in (*_PLAIN_FILES, io.StringIO, io.BytesIO))


def _position(file: Any) -> list[Any]:
    return [True] if file.closed else [False, file.tell()]


def _plan(table: Any) -> list[Any]:
    stored = instance_attributes(table)
    return [stored.get(name) for name in _PLANS]


def seal(value: Any) -> Sealed:
    reason = describe(type(value))
    if reason == LAZY:
        return Sealed(value, reason, probe=_plan)
    if reason == FILE:
        is_plain = attempt(lambda: _is_plain_file(value), False)
        return Sealed(value, reason, probe=_position if is_plain else None)
    state = Sealed(value, reason)
    if reason in (GENERATOR, ITERATOR):
        state.leads = branches(gc.get_referents(value))
    else:
        inside = instance_attributes(value).values()
        state.leads = [item for item in inside if is_a(item, FunctionType, MethodType)]
    return state
