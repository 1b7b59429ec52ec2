"""Keeps loaded modules true to their files, when undo or redo has changed those."""

import contextlib
import sys
from collections.abc import Iterator

from seshat_jupyter.core.text import listed
from seshat_jupyter.data.snapshots import VariableCheckpoint
from seshat_jupyter.runtime.execution.reloading import Reloader
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.undo.timeline import Timeline
from seshat_jupyter.system.loaded_modules import Loaded, own_modules, put_back


class ModulesInStep:
    """A turn's own reloads go back with its variables. An import does not, and is mended here."""

    def __init__(self) -> None:
        self._reload: tuple[str, VariableCheckpoint] | None = None
        self._unloaded: list[Loaded] = []

    @contextlib.contextmanager
    def reversing(self, timeline: Timeline, runner: CodeRunner, limit: int) -> Iterator[list[str]]:
        """Enclose an undo or a redo. The list then has what to tell the person."""
        said: list[str] = []
        before = {name: (each.on_disk(), each.is_stale) for name, each in own_modules().items()}
        last, self._reload = self._reload, None
        # Left in place, the last reload would pass for a later change of the person's.
        if last and last[0] == timeline.stamp and not last[1].conflicts():
            last[1].swap()
        try:
            yield said
        finally:
            said += self._follow_files({name for name, (text, _) in before.items() if text})
            due = [
                name
                for name, each in own_modules().items()
                if each.is_stale and before.get(name) != (each.on_disk(), True)
            ]
            if due:
                variables = VariableCheckpoint(runner.namespace, lambda: runner.hidden, limit)
                reloader = Reloader(runner.namespace, runner.sources, variables)
                with variables.step(""):
                    reloader.reload(due)
                self._reload = timeline.stamp, variables
                said += reloader.notes

    def _follow_files(self, existed: set[str]) -> list[str]:
        for loaded in [each for each in self._unloaded if each.on_disk() is not None]:
            self._unloaded.remove(loaded)
            put_back(loaded)
        gone = [e for name, e in own_modules().items() if name in existed and e.on_disk() is None]
        for loaded in gone:
            del sys.modules[loaded.name]
        self._unloaded += gone
        names = [loaded.name for loaded in gone]
        return [f"Unloaded {listed(names)}, as the code is gone."] * bool(gone)
