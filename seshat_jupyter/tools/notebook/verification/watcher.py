"""Notices the failures that IPython keeps from a cell's status and outputs.

This file's text runs in the fresh kernel, which may have an older Python and none of our package.
"""

from __future__ import annotations

import os
import sys
from typing import Any

KIND = "application/x-seshat-watcher+json"


class Watcher:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._commands: list[tuple[str, int]] = []
        self._error: BaseException | None = None
        shell.events.register("post_run_cell", self._after_cell)
        self._watch_capture()
        self._watch_commands()

    def tell(self) -> None:
        """Publish what has happened since the last time."""
        error = self._error and {"ename": type(self._error).__name__, "evalue": str(self._error)}
        news = {"commands": self._commands[:20], "error": error, "pid": os.getpid()}
        self._commands, self._error = [], None
        self._shell.display_pub.publish({KIND: news})

    def _after_cell(self, result: Any) -> None:
        self._error = result and (result.error_before_exec or result.error_in_exec)

    def _watch_capture(self) -> None:
        capture = self._shell.find_cell_magic("capture")

        def failing(line: str, cell: str) -> None:
            capture(line, cell)
            if self._error is not None:  # The body ran as a cell of its own.
                raise self._error

        self._shell.register_magic_function(failing, "cell", "capture")

    def _watch_commands(self) -> None:
        # The shell's own methods read their caller's variables, so what they call is wrapped.
        shell_module: Any = sys.modules["ipykernel.zmqshell"]
        processes: Any = sys.modules["IPython.utils._process_common"]
        system, handler = shell_module.system, processes.process_handler

        def noted(command: str, status: int | None) -> int | None:
            self._commands += [(str(command), status)] if status else []
            return status

        def handle(command: str, callback: Any, *rest: Any, **named: Any) -> Any:
            def finish(process: Any) -> Any:
                output = callback(process)
                noted(command, process.poll())
                return output

            return handler(command, finish, *rest, **named)

        shell_module.system = lambda command: noted(command, system(command))
        processes.process_handler = handle
