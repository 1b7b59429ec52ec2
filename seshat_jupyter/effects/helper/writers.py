"""Tells the kernel's own writes from those of other programs, where the system lets us."""

import contextlib
import os
from functools import cached_property
from typing import Any


class Writers:
    """Answers for one step. Whatever is uncertain counts as the step's own."""

    def __init__(self, kernel: int, started: float) -> None:
        self._kernel = kernel
        self._started = started

    def is_stranger(self, pid: int) -> bool:
        """A program that is newer than the step may be one that the step set loose."""
        if pid == self._kernel:
            return False
        import psutil

        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            ours = any(parent.pid == self._kernel for parent in process.parents())
            return not ours and process.create_time() < self._started
        return False

    @cached_property
    def open_here(self) -> set[str]:
        """The files that the kernel and its children have open, apart from an inherited log."""
        import psutil

        found: set[str] = set()
        with contextlib.suppress(psutil.Error):
            kernel = psutil.Process(self._kernel)
            for process in (kernel, *kernel.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    found.update(_open_files(process))
        return found


def _open_files(process: Any) -> list[str]:
    if process.pid == os.getpid() or __package__ in " ".join(process.cmdline()):
        return []
    return [file.path for file in process.open_files() if file.fd not in (1, 2)]
