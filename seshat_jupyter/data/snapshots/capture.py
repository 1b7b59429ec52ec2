"""Saving everything that a step's code can reach, before it runs."""

import re
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from seshat_jupyter.data.snapshots import catalog, opaque
from seshat_jupyter.data.snapshots.identity import is_own_class
from seshat_jupyter.data.snapshots.pandas_states import FrameState
from seshat_jupyter.data.snapshots.randomness import RandomState, shared_generators
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Sealed, State
from seshat_jupyter.data.snapshots.usage import Use, read_code
from seshat_jupyter.data.static import builtin_base, is_a

MOST_OBJECTS = 300_000
CROWDED = "too many nested objects to copy"

_HISTORY = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code|__\w+__")
_OUTPUT = re.compile(r"_{1,3}|_\d+")
_USED_UP_BY_READING = (opaque.GENERATOR, opaque.ITERATOR, *opaque.EXTERNAL)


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


class Capture:
    """The variables, and the states of the objects within the code's reach.

    Attributes:
        origins: For each object, the variable through which it was first reached.
        exposed: The objects that the code may do more to than look at.
        crowded: The objects whose children were too many to save.
    """

    def __init__(
        self, namespace: dict[str, Any], hidden: Mapping[str, object], code: str | None, room: int
    ) -> None:
        self.namespace = namespace
        self.bindings = bindings(namespace)
        self.variables = visible(self.bindings, hidden)
        self.usage = read_code(code, self.variables)
        self.generators = {name: RandomState(item) for name, item in shared_generators().items()}
        self.states: dict[int, State] = {}
        self.origins: dict[int, str] = {}
        self.exposed: set[int] = set()
        self.crowded: set[int] = set()
        self._room = room
        self._explore_all()

    def _explore_all(self) -> None:
        roots = [(name, value) for name in self.usage.names for value in self._lookup(name)]
        # What may be written goes first, so that it gets the room.
        for name, value in roots:
            if self._may_write_inside(value, self.usage.names[name]):
                self._explore(name, value, exposed=True)
        for name, value in sorted(
            roots, key=lambda root: Use.EDIT not in self.usage.names[root[0]]
        ):
            self._explore(name, value, exposed=False)
            if Use.EDIT in self.usage.names[name]:
                self._expose(value)
        if self.usage.everything:
            quoted = self.usage.quoted_names()
            for name in sorted(self.variables, key=lambda name: name not in quoted):
                self._explore(name, self.variables[name], self.usage.unknown or name in quoted)

    def _lookup(self, name: str) -> list[Any]:
        if name in self.variables:
            value = self.variables[name]
            if type(value) is str:  # It may be SQL, or code for `exec`.
                self.usage.texts.append(value)
            return [value]
        # A cell's output is often one of the variables.
        value = self.namespace.get(name)
        if name in ("Out", "_oh") and type(value) is dict:
            return list(value.values())
        return [value] if _OUTPUT.fullmatch(name) else []

    @staticmethod
    def _may_write_inside(value: Any, use: Use) -> bool:
        is_own = is_own_class(type(value))
        if Use.ANY in use or (Use.METHOD in use and is_own):
            return True
        if Use.EDIT in use and not (is_own or builtin_base(value)):
            return True
        return Use.PASS in use and opaque.describe(type(value)) in _USED_UP_BY_READING

    def _expose(self, value: Any) -> None:
        state = self.states.get(id(value))
        if isinstance(state, Sealed) and id(value) not in self.exposed:
            self.exposed.add(id(value))
            state.take_reading()

    def _explore(self, origin: str, root: Any, exposed: bool) -> None:
        pending = [(origin, root)]
        while pending:
            origin, value = pending.pop()
            if id(value) in self.states:
                continue
            if value is self.namespace:
                self.usage.everything = True
                continue
            state = self._save(value, exposed)
            if state is None:
                continue
            self.states[id(value)], self.origins[id(value)] = state, origin
            if exposed:
                self._expose(value)
            found = [*state.leads, *state.children]
            if len(self.states) + len(pending) + len(found) > MOST_OBJECTS:
                found = list(state.parts)
                state.children = state.parts
                self.crowded.add(id(value))
                if exposed:
                    self.exposed.add(id(value))
            pending += [(origin, item) for item in found]
            if is_a(value, FunctionType) and value.__globals__ is self.namespace:
                names = self.usage.include(value.__code__)
                pending += [(name, item) for name in names for item in self._lookup(name)]

    def _save(self, value: Any, exposed: bool) -> State | None:
        cost = catalog.cost(value)
        if cost > self._room:
            return catalog.glance(value)
        self._room -= cost
        state = catalog.save(value)
        if isinstance(state, Sealed) and state.reason != TOO_LARGE:
            state.take_reading()
        elif isinstance(state, FrameState) and exposed:
            # `series.array[0] = 1` goes around copy-on-write. `values` does for extension types.
            usage = self.usage
            if usage.handles & {"array", "_values", "writeable"} or "setflags" in usage.words:
                state.save_arrays_too(extensions_only=False)
            elif "values" in usage.handles:
                state.save_arrays_too(extensions_only=True)
        return state
