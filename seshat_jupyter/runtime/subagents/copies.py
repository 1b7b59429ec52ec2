"""Copies of variables, in a file, on their way to a subagent's kernel."""

import importlib
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.text import shorten, unknown_name
from seshat_jupyter.runtime.state.privacy import Privacy

MAX_BYTES = 2 * 10**9


class _TooLarge(Exception):
    pass


class _Bounded:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: Any) -> int:
        if self._file.tell() + memoryview(data).nbytes > MAX_BYTES:
            raise _TooLarge
        return self._file.write(data)


def _pickler(file: _Bounded) -> pickle.Pickler:
    # Unlike pickle, it also copies the functions and classes that were defined in the notebook.
    from cloudpickle import Pickler

    made: pickle.Pickler = Pickler(file, 5)
    return made


def pack(privacy: Privacy, sources: Sequence[str], names: Sequence[str], path: Path) -> str:
    """Write the variables, and describe them for a model. It runs on the namespace's thread."""
    from seshat_jupyter.data.kinds import kind_of
    from seshat_jupyter.data.namespace import summarize_namespace

    privacy.learn_secrets()
    variables = privacy.variables()
    for name in names:
        if name not in variables:
            raise PlainError(unknown_name("variable", name, variables))
    chosen = {name: variables[name] for name in names}
    modules = {n: getattr(v, "__name__", n) for n, v in variables.items() if kind_of(v) == "module"}
    values = {name: value for name, value in chosen.items() if name not in modules}
    with path.open("wb") as file:
        # One pickler for all, so that two names for one object stay that.
        pickler = _pickler(_Bounded(file))
        # Schema privacy tells from the code that has run which labels were made from values.
        pickler.dump((list(sources), modules, list(values)))
        for name, value in values.items():
            try:
                pickler.dump(value)
            except _TooLarge:
                raise PlainError(
                    f"With {name}, the copies pass the limit of {MAX_BYTES / 1e9:g} GB. Hand over "
                    "a sample or fewer columns, or name a file to read."
                ) from None
            except Exception as error:
                raise _failure(f"{name} cannot be copied to a subagent", error) from None
    return summarize_namespace(chosen, budget=1_200, disclosure=privacy.disclosure())


def unpack(path: Path, namespace: dict[str, Any], sources: list[str]) -> None:
    """Bind the copies, and the modules that the notebook had imported, under their names."""
    with path.open("rb") as file:
        unpickler = pickle.Unpickler(file)
        earlier, modules, names = unpickler.load()
        sources += earlier
        for name, module in modules.items():
            if module.partition(".")[0] in _USUAL:
                namespace.setdefault(name, importlib.import_module(module))
        for name in names:
            try:
                namespace[name] = unpickler.load()
            except Exception as error:
                raise _failure(f"The copy of {name} did not load", error) from None


# Code is written as if `pd` and its like were there. Heavier libraries are left to the agent.
_USUAL = ("pandas", "numpy", "polars")


def _failure(what: str, error: Exception) -> ToolError:
    remedy = "Hand over plain data, or have the subagent make it itself."
    cause = f"{what}: {type(error).__name__}"
    return PlainError(f"{cause}: {shorten(str(error), 200)}. {remedy}", f"{cause}. {remedy}")
