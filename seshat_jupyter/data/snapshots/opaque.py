"""Objects that cannot be saved: what to call them, and how to tell that they changed."""

import ctypes
import gc
import io
import sys
from collections.abc import Collection
from types import FrameType, FunctionType, GeneratorType, MethodType
from typing import Any

from seshat_jupyter.data.kinds import classify
from seshat_jupyter.data.snapshots.identity import ancestry, branches, has_native_part, per_class
from seshat_jupyter.data.snapshots.instances import InstanceState
from seshat_jupyter.data.snapshots.state import Sealed
from seshat_jupyter.data.static import (
    class_field,
    class_member,
    class_name,
    instance_attributes,
    is_a,
    package_of,
)
from seshat_jupyter.system.attempts import attempt

CONNECTION = "a connection"
FILE = "an open file"
MAPPED = "a memory-mapped file"
GENERATOR = "a generator"
ITERATOR = "an iterator"
QUEUE = "a queue"
WIDGET = "a widget"
# These are ways to the world outside, where what they do is watched. Undo leaves them alone.
LIVE = (CONNECTION, FILE)

_DATABASES = ("sqlite3", "sqlalchemy", "psycopg", "psycopg2", "pymysql", "pyodbc", "pymongo")
_CHANNELS = ("asyncio", "concurrent", "multiprocessing", "selectors", "socket", "ssl", "zmq")
_WORKERS = {"threading.Thread", "subprocess.Popen", "urllib3.RequestMethods"}
_PLAIN_FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
_MOST_SEARCHED = 20


@per_class
def describe(cls: type) -> str:
    (kind, _), bases = classify(cls), ancestry(cls)
    packages = {package_of(base) for base in class_field(cls, "__mro__")}
    if package_of(cls) in _DATABASES or not packages.isdisjoint(_CHANNELS) or bases & _WORKERS:
        return CONNECTION
    if kind == "connection" or callable(class_member(cls, "cursor")):
        return CONNECTION
    if callable(class_member(cls, "fetchone")) or (kind == "lazy" and has_native_part(cls)):
        return CONNECTION
    if bases & {"io._IOBase", "mmap.mmap"} and not issubclass(cls, io.StringIO | io.BytesIO):
        return FILE
    if "queue" in packages:
        return QUEUE
    if "ipywidgets.Widget" in bases:
        return WIDGET
    if kind == "iterator":
        return GENERATOR if cls is GeneratorType else ITERATOR
    return f"an object of type {class_name(cls)}"


def _is_plain_file(value: Any) -> bool:
    if type(value) is io.TextIOWrapper:
        value = value.buffer
    return any(type(value) is cls for cls in _PLAIN_FILES)


def is_live(value: Any) -> bool:
    if describe(type(value)) not in LIVE:
        return False
    if any(value is stream for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        return False
    return not attempt(lambda: _is_plain_file(value) and value.closed, False)


def holds_live(value: Any) -> bool:
    """Tell whether an object works a file or connection, so that its state must keep in step."""
    inside = list(instance_attributes(value).values())
    if has_native_part(type(value)):
        inside += gc.get_referents(value)
    for item in inside[:]:
        if type(item) in (list, set, tuple, dict) and len(item) <= _MOST_SEARCHED:
            inside += gc.get_referents(item)
    return any(map(is_live, branches(inside)))


class _LiveHolder(Sealed):
    """Using it is no news, but setting one of its attributes is."""

    def __init__(self, target: Any) -> None:
        super().__init__(target, f"an object of type {class_name(type(target))}")
        self.level = InstanceState(target)
        self.reading = ()

    def take_reading(self) -> None:
        pass

    def unchanged(self) -> bool:
        return self.level.unchanged()

    def differs(self, changed: bool, assigned: Collection[str]) -> bool:
        return any(name.lstrip("_") in assigned for name, *_ in self.level.edits())


def live_holder(value: Any) -> Sealed:
    return _with_callbacks(_LiveHolder(value))


def _position(file: Any) -> list[Any]:
    # A text file will not tell while it is being iterated over.
    return [True] if file.closed else [False, attempt(file.tell, None)]


def _is_native_iterator(value: Any) -> bool:
    return describe(type(value)) in (GENERATOR, ITERATOR) and has_native_part(type(value))


def _inside_iterators(iterator: Any) -> tuple[list[Any], list[Any]]:
    """Return an iterator with those that it draws from, and all else that they hold."""
    chain, held = {id(iterator): iterator}, []
    pending = [iterator]
    for item in pending:
        for inner in gc.get_referents(item):
            if not _is_native_iterator(inner):
                held.append(inner)
            elif id(inner) not in chain:
                pending.append(chain.setdefault(id(inner), inner))
    return pending, held


def _progress(iterator: Any) -> list[Any]:
    chain, held = _inside_iterators(iterator)
    marks = [item for item in held if type(item) is not FrameType]  # Looking makes the frame.
    for item in chain:
        if type(item) is GeneratorType:
            marks.append(item.gi_frame and item.gi_frame.f_lasti)
        else:  # Its place is somewhere among its own bytes, which are only read.
            start = object.__basicsize__
            marks.append(ctypes.string_at(id(item) + start, type(item).__basicsize__ - start))
    return marks


def _traits(widget: Any) -> list[Any]:
    values = instance_attributes(widget).get("_trait_values", {})
    return [values.get(name) for name in values.get("keys", ()) if name[:1] != "_"]


def _with_callbacks(state: Sealed) -> Sealed:
    inside = instance_attributes(state.target).values()
    state.leads = [item for item in inside if is_a(item, FunctionType, MethodType)]
    return state


def seal(value: Any) -> Sealed:
    reason = describe(type(value))
    if _is_native_iterator(value):
        state = Sealed(value, reason, probe=_progress)
        state.leads = branches(_inside_iterators(value)[1])
        return state
    if reason == FILE and attempt(lambda: _is_plain_file(value), False):
        return Sealed(value, reason, probe=_position)
    probes = {QUEUE: lambda queue: [queue.qsize()], WIDGET: _traits}
    return _with_callbacks(Sealed(value, reason, probe=probes.get(reason)))
