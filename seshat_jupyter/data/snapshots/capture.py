"""Saving everything that a step's code can reach, before it runs."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from seshat_jupyter.data.snapshots import catalog, settings, spares
from seshat_jupyter.data.snapshots.identity import instance_dict, is_own_module
from seshat_jupyter.data.snapshots.pandas_states import FrameState
from seshat_jupyter.data.snapshots.randomness import RandomState, shared_generators
from seshat_jupyter.data.snapshots.state import State
from seshat_jupyter.data.snapshots.usage import read_code
from seshat_jupyter.data.snapshots.walk import Walk
from seshat_jupyter.data.static import is_a
from seshat_jupyter.system.attempts import quietly

_HISTORY = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code|__\w+__")
_OUTPUT = re.compile(r"_{1,3}|_\d+")
# With these, code can get at a module whose name it does not spell out.
_IMPORTING = {"import_module", "__import__", "modules"}


def bindings(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Return every variable but IPython's history and Python's own."""
    return {
        name: value
        for name, value in list(namespace.items())
        if type(name) is str
        and name.isidentifier()
        and not (name[0] == "_" and _HISTORY.fullmatch(name))
    }


def visible(variables: Mapping[str, Any], hidden: Mapping[str, object]) -> dict[str, Any]:
    return {n: v for n, v in variables.items() if not (n in hidden and hidden[n] is v)}


def _is_persons(name: str) -> bool:
    stored = instance_dict(sys.modules.get(name)) or {}
    has_source = "__path__" in stored or type(stored.get("__file__")) is str
    return has_source and name not in ("__main__", "__mp_main__") and is_own_module(name)


class Capture(Walk):
    """The variables, and the states of the objects within the code's reach.

    Attributes:
        scopes: The globals of the modules in reach, by name. Their variables are "module.name".
    """

    def __init__(
        self, namespace: dict[str, Any], hidden: Mapping[str, object], code: str | None, room: int
    ) -> None:
        super().__init__(namespace, room)
        self.bindings = bindings(namespace)
        self.variables = visible(self.bindings, hidden)
        self.usage = read_code(code, self.variables)
        self.generators = {name: RandomState(item) for name, item in shared_generators().items()}
        self.settings = settings.read_settings()
        self.scopes: dict[str, dict[str, Any]] = {}
        self._libraries: dict[str, set[str]] = {}
        self._unexplored: list[str] = []
        self._tried: set[str] = set()
        # What may be written goes first, so that it gets the room.
        for name, is_used in sorted(self.usage.names.items(), key=lambda item: not item[1]):
            for value in self._lookup(name):
                self.explore(name, value, is_used)
        self._explore_the_rest()

    def _explore_the_rest(self) -> None:
        """Add the modules and variables that are in reach although the code does not name them."""
        usage, seen = self.usage, -1
        while seen != len(self.states):
            seen, quoted = len(self.states), usage.quoted_names()
            is_open = usage.unknown or not _IMPORTING.isdisjoint(usage.words | quoted)
            named = set(sys.modules) if is_open else (usage.words | quoted) & sys.modules.keys()
            for name in sorted(named - self._tried):
                if _is_persons(name) or (usage.assigned and name in usage.words):
                    self.explore(name, sys.modules[name])
            self._tried |= named
            while self._unexplored:
                name = self._unexplored.pop()
                self.explore(name, self.variables[name])
            if usage.everything:
                for name in sorted(self.variables, key=lambda name: name not in quoted):
                    self.explore(name, self.variables[name], usage.unknown or name in quoted)

    @contextmanager
    def importing(self, module: ModuleType) -> Iterator[None]:
        """Enclose an import. It will not run again, so what it sets up must outlast an undo."""
        with quietly():
            loaded, before = set(sys.modules), settings.read_settings()
        try:
            yield
        finally:
            with quietly():
                settings.accept(self.settings, before, settings.read_settings())
                for name, item in shared_generators().items():
                    if name not in self.generators:
                        self.generators[name] = RandomState(item)
                fresh = (sys.modules.keys() - loaded) | ({module.__name__} & sys.modules.keys())
                for name in filter(_is_persons, sorted(fresh)):
                    self.explore(name, sys.modules[name])
                self._tried -= fresh
                self._explore_the_rest()

    def include(self, origin: str, values: Iterable[Any]) -> None:
        for value in values:
            self.explore(origin, value)
        self._explore_the_rest()

    def module_variables(self, label: str) -> dict[str, Any]:
        found = bindings(self.scopes[label])
        names = self._libraries.get(label, found)
        return {f"{label}.{name}": found[name] for name in names if name in found}

    def _add_scope(self, stored: dict[str, Any], is_own: bool) -> str:
        """Watch a module's variables: all of the person's, and those of a library that are set."""
        label = str(stored.get("__name__"))
        while self.scopes.get(label, stored) is not stored:
            label += "'"  # An earlier import of a module that has been imported afresh.
        if label not in self.scopes:
            self.scopes[label] = stored
            if not is_own:
                self._libraries[label] = set(self.usage.assigned)
            found = self.module_variables(label)
            self.bindings |= found
            self.variables |= found
            self._unexplored += found if is_own else ()
        return label

    def _lookup(self, name: str) -> list[Any]:
        if name in self.variables:
            value = self.variables[name]
            if type(value) is str:  # It may be code for `exec`.
                self.usage.texts.append(value)
            return [value]
        # A cell's output is often one of the variables.
        value = self.namespace.get(name)
        if name in ("Out", "_oh") and type(value) is dict:
            return list(value.values())
        return [value] if _OUTPUT.fullmatch(name) else []

    def follow(self, origin: str, value: Any, state: State | None) -> Iterable[tuple[str, Any]]:
        found = [(origin, item) for item in state.leads] if state else []
        names: Iterable[str] = ()
        if value is self.namespace:
            self.usage.everything = True
        elif is_a(value, ModuleType):
            names = self._module_names(instance_dict(value) or {})
        elif is_a(value, FunctionType):
            stored = value.__globals__
            if stored is self.namespace:
                names = self.usage.include(value.__code__, in_notebook=True)
            elif is_own_module(stored.get("__name__")):
                label = self._add_scope(stored, is_own=True)
                read = self.usage.include(value.__code__, in_notebook=False)
                names = [f"{label}.{name}" for name in read]
                # A relative import inside it can get at the rest of its package.
                self.usage.words.add(label.partition(".")[0])
        return found + [(name, item) for name in names for item in self._lookup(name)]

    def _module_names(self, stored: dict[str, Any]) -> list[str]:
        if stored is self.namespace:
            self.usage.everything = True
        elif _is_persons(str(stored.get("__name__"))):
            label = self._add_scope(stored, is_own=True)
            return [f"{label}.{word}" for word in self.usage.words & stored.keys()]
        elif self.usage.assigned:
            self._add_scope(stored, is_own=False)
        return []

    def save(self, value: Any) -> State | None:
        cost = catalog.cost(value)
        if cost > self.room:
            return catalog.glance(value)
        if cost >= spares.LARGE:
            spares.limit_spares(self.room - cost, but=value)
        state = catalog.save(value)
        if isinstance(state, FrameState):
            # `series.array[0] = 1` goes around copy-on-write. `values` does for extension types.
            usage = self.usage
            if usage.handles & {"array", "_values", "writeable"} or "setflags" in usage.words:
                state.save_arrays_too(extensions_only=False)
            elif "values" in usage.handles:
                state.save_arrays_too(extensions_only=True)
        return state
