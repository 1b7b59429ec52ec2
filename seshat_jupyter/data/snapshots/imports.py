"""Noticing when a step imports a module, whose state has no earlier moment to be saved at."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

Around = Callable[[ModuleType], AbstractContextManager[None]]


class _Finder:
    """Finds nothing by itself. It has `around` enclose each outermost import of one thread."""

    def __init__(self, around: Around) -> None:
        self.around = around
        self.thread: int | None = threading.get_ident()
        self.busy = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # A reload has a target, and is a change to a module that was there before.
        if self.busy or target is not None or threading.get_ident() != self.thread:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            self._enclose(spec.loader)
        return spec

    def _enclose(self, loader: SourceFileLoader) -> None:
        run = loader.exec_module

        def exec_module(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            if self.busy or threading.get_ident() != self.thread:
                return run(module)
            self.busy = True
            try:
                with self.around(module):
                    return run(module)
            finally:
                self.busy = False

        vars(loader)["exec_module"] = exec_module


@contextmanager
def enclosing_imports(around: Around) -> Iterator[None]:
    finder = _Finder(around)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        finder.thread, finder.around = None, lambda _: nullcontext()  # A spec may outlive the step.
        with suppress(ValueError):
            sys.meta_path.remove(finder)
