"""Reloads the person's own modules when their files have changed, so that old code never runs."""

import contextlib
import dis
import enum
import importlib
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from seshat_jupyter.analysis.imports import imports_in
from seshat_jupyter.core.text import listed
from seshat_jupyter.data.snapshots import VariableChange, VariableCheckpoint
from seshat_jupyter.data.snapshots.identity import is_own_module
from seshat_jupyter.data.static import class_field, instance_attributes, is_a
from seshat_jupyter.system.attempts import attempt
from seshat_jupyter.system.loaded_modules import Loaded, own_modules

Scope = dict[str, Any]


class Reloader:
    """Works inside one step of `variables`, so that undoing the step takes its reloads back."""

    def __init__(
        self, namespace: Scope, sources: Sequence[str], variables: VariableCheckpoint
    ) -> None:
        self._namespace = namespace
        self._sources = sources
        self._variables = variables
        self._done: dict[str, None] = {}
        self._failed: dict[str, Exception] = {}
        self._blocked: dict[str, Exception] = {}
        self._looked_at: dict[str, bytes | None] = {}
        self._made: dict[str, object] = {}

    @property
    def notes(self) -> list[str]:
        """These hold no values."""
        said = [f"Reloaded {listed(self._done)}, as the code had changed."] * bool(self._done)
        return said + [
            f"{name} has changed, but reloading it raised {type(error).__name__}. "
            "Its old code is still loaded."
            for name, error in self._failed.items()
        ]

    def explains(self, change: VariableChange) -> bool:
        """Whether a change is only that a reload defined something again."""
        if change.action == "deleted":
            return change.name.rpartition(".")[0] in self._done
        return change.name in self._made and self._made[change.name] is change.new

    def before(self, statement: CodeType) -> None:
        """Bring the modules up to date. Raise why not, if the statement would use old code."""
        if (stale := _stale()) != self._looked_at:
            self.reload(stale)
            self._looked_at = _stale()
        for name in self._used_by(statement) if self._blocked else ():
            if error := self._blocked.get(name):
                raise error

    def reload(self, stale: Collection[str]) -> None:
        """Reload those that the notebook uses, and after them the modules that import them."""
        self._failed, self._blocked = {}, {}
        own = dict(own_modules())
        used = self._in_use(own) if stale else []
        needs = {name: _imported(own[name], own) for name in used}
        renewed: set[str] = set()
        for name in _in_order(needs):
            if broken := next((n for n in needs[name] if n in self._blocked), None):
                self._blocked[name] = self._blocked[broken]
            elif name in stale or not renewed.isdisjoint(needs[name]):
                try:
                    self._reload(own[name])
                    renewed.add(name)
                except Exception as error:
                    self._failed[name] = self._blocked[name] = error

    def _in_use(self, own: dict[str, Loaded]) -> list[str]:
        """A program that hosts the agent has modules too, which are none of its business."""
        words = set(re.findall(r"\w+", " ".join(self._sources)))
        words |= {_home(value).partition(".")[0] for value in list(self._namespace.values())}
        found = [name for name in own if name.partition(".")[0] in words]
        for name in found:
            found += [n for n in _imported(own[name], own, deferred=True) if n not in found]
        return [name for name in own if name in found and is_own_module(name)]

    def _used_by(self, statement: CodeType) -> list[str]:
        codes = [statement]
        homes: list[str] = []
        for code in codes:
            codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
            imported = ""
            for step in dis.get_instructions(code):
                if step.opname == "IMPORT_NAME":
                    homes.append(imported := step.argval)
                elif step.opname == "IMPORT_FROM":
                    homes.append(f"{imported}.{step.argval}")
                elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
                    homes.append(_home(value := self._namespace.get(step.argval)))
                    if is_a(value, ModuleType):
                        homes += [f"{homes[-1]}.{word}" for word in code.co_names]
                    elif type(value) is FunctionType and value.__globals__ is self._namespace:
                        codes += [value.__code__] * (value.__code__ not in codes)
        return homes

    def _reload(self, loaded: Loaded) -> None:
        if (source := loaded.on_disk()) is None:
            return
        name, scope = loaded.name, vars(loaded.module)
        # Not from bytecode, which misses an edit that keeps the size and the second.
        code = compile(source, str(loaded.path), "exec", dont_inherit=True)
        with contextlib.suppress(OSError, KeyError, TypeError):
            Path(scope["__cached__"]).unlink()
        importlib.invalidate_caches()
        self._variables.include(name, loaded.module, loaded.source)
        old = dict(scope)
        for key in _bound_by(loaded.source[0], old):
            del scope[key]
        try:
            exec(code, scope)
        except BaseException:
            scope.clear()
            scope.update(old)
            if loaded.source[0] == source:  # What it imports has changed, so it is still due.
                loaded.source[0] = None
            raise
        loaded.source[0] = source
        self._done[name] = None
        self._made |= {f"{name}.{key}": value for key, value in scope.items()}
        self._rebind(name, old, scope)

    def _rebind(self, module: str, old: Scope, new: Scope) -> None:
        """Have the notebook's names, and its instances, follow what was defined again."""
        namespace = self._namespace
        again = {
            id(value): new[key]
            for key, value in old.items()
            if key in new and callable(value) and _home(value) == module and _is_named(value, key)
        }
        for name, value in list(namespace.items()):
            if name.startswith("_"):
                continue
            if id(value) in again:
                namespace[name] = self._made[name] = again[id(value)]
            elif id(type(value)) in again and not is_a(value, enum.Enum):
                self._variables.include(name, value)
                self._made[name] = value
                attempt(_changing_class(value, again[id(type(value))]), None)
        # Nothing but its import tells a constant from an equal one of the notebook's own.
        sources = (source for source in self._sources if module in source and "import" in source)
        for taken in (each for s in sources for each in imports_in(s) if each.module == module):
            starred = {key: key for key in old if not key.startswith("_")}
            for name, key in (starred if taken.name == "*" else {taken.alias: taken.name}).items():
                if key in old and key in new and name in namespace and namespace[name] is old[key]:
                    namespace[name] = new[key]


def _stale() -> dict[str, bytes | None]:
    return {name: each.on_disk() for name, each in list(own_modules().items()) if each.is_stale}


def _changing_class(value: object, cls: type) -> Callable[[], None]:
    return lambda: object.__setattr__(value, "__class__", cls)


def _is_named(value: object, key: str) -> bool:
    """Tell a definition, wrapped or not, from an instance that happens to be callable."""
    return is_a(value, type, FunctionType) or instance_attributes(value).get("__name__") == key


def _home(value: object) -> str:
    """The module that a value is, or that defined it."""
    if is_a(value, ModuleType):
        return str(instance_attributes(value).get("__name__"))
    if type(value) is FunctionType:
        return str(value.__module__)
    wrapped = instance_attributes(value).get("__module__") if callable(value) else None
    cls: Any = value if is_a(value, type) else type(value)
    return str(wrapped or attempt(lambda: class_field(cls, "__module__"), ""))


def _bound_by(source: bytes | None, scope: Scope) -> list[str]:
    """What the old file defined goes, as in a new kernel. What was set from outside stays."""
    names = attempt(lambda: compile(source or b"", "", "exec", dont_inherit=True).co_names, ())
    return [
        name
        for name in names
        if name in scope and not name.startswith("__") and not is_a(scope[name], ModuleType)
    ]


def _imported(loaded: Loaded, own: Collection[str], deferred: bool = False) -> list[str]:
    package = vars(loaded.module).get("__package__") or ""
    found = imports_in(loaded.on_disk() or b"", package, deferred)
    names = (inner if (inner := f"{i.module}.{i.name}") in sys.modules else i.module for i in found)
    return [name for name in dict.fromkeys(names) if name in own and name != loaded.name]


def _in_order(needs: dict[str, list[str]]) -> list[str]:
    order: list[str] = []
    entered: set[str] = set()

    def visit(names: Iterable[str]) -> None:
        for name in names:
            if name in needs and name not in entered:
                entered.add(name)
                visit(needs[name])
                order.append(name)

    visit(needs)
    return order
