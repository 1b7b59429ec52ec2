"""Wraps, for as long as a step runs, the library functions through which effects pass.

A library that the step itself imports is wrapped as it arrives. Nothing is imported for this.
"""

import contextlib
import functools
import gc
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from seshat_jupyter.effects.watch import Watch, current


@dataclass
class Call:
    """One call of a wrapped function, which has not yet run. A method's `self` is argument 0."""

    watch: Watch
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    caller: FrameType

    def argument(self, position: int, *names: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)


Guard = Callable[[Call], Any]
"""Stands in for the function, and calls `run` unless the effect is denied."""

Table = Mapping[str, Sequence[tuple[str, Guard]]]
"""By module: names such as `Class.first second`, each with its guard."""


class Doors:
    """Steps on several threads share one set of wrappers."""

    def __init__(self, *tables: Table) -> None:
        self._table: dict[str, list[tuple[str, Guard]]] = {}
        for module, doors in (item for table in tables for item in table.items()):
            self._table.setdefault(module, []).extend(doors)
        self._lock = threading.RLock()
        self._users = 0
        self._wrapped: list[tuple[Any, str, Any, Any]] = []
        self._wrappers: dict[tuple[int, str], tuple[Any, Any]] = {}

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        try:
            with self._lock:
                self._users += 1
                if self._users == 1:
                    sys.meta_path.insert(0, self)
                    for name in self._table.keys() & sys.modules.keys():
                        self.wrap(name, sys.modules[name])
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._unwrap()

    def wrap(self, name: str, module: ModuleType) -> None:
        for names, guard in self._table[name] if self._users else ():
            holder, _, attributes = names.rpartition(".")
            owner = getattr(module, holder, None) if holder else module
            for attribute in attributes.split():
                if original := getattr(owner, "__dict__", {}).get(attribute):
                    made = self._wrappers.get((id(owner), attribute))
                    if made is None or made[0] is not original:
                        made = original, _wrapper(original, attribute, guard)
                        self._wrappers[id(owner), attribute] = made
                    self._wrapped.append((owner, attribute, made[0], made[1]))
                    _set(owner, attribute, made[1])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._table:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec, self)  # type: ignore[assignment]
        return spec

    def _unwrap(self) -> None:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)
        while self._wrapped:
            owner, attribute, original, wrapper = self._wrapped.pop()
            if vars(owner).get(attribute) is wrapper:
                _set(owner, attribute, original)


class _Loader:
    """Steps aside as soon as the module is loaded."""

    def __init__(self, spec: ModuleSpec, doors: Doors) -> None:
        self._spec, self._doors = spec, doors
        self._real: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        self._doors.wrap(self._spec.name, module)


def _wrapper(original: Callable[..., Any], name: str, guard: Guard) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = Call(current(), name, original, args, kwargs, sys._getframe(1))  # type: ignore[arg-type]
        # `from library import name` may have kept this wrapper beyond the step.
        return guard(call) if call.watch or hasattr(guard, "always") else call.run()

    return wrapper


def _set(owner: Any, name: str, value: object) -> None:
    try:
        setattr(owner, name, value)
    except TypeError:
        # A type written in C, such as sqlite3's cursor, has no other seam that shows a statement.
        import ctypes

        gc.get_referents(vars(owner))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
