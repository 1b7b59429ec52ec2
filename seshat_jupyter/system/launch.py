"""Starts programs that see no key of ours, get no interrupt of the kernel's, and end with it.

`Program` is for code that blocks, and `processes.Process` for the event loop. A program that a
library starts gets a `Guard`.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.system import reaper

# What Python needs to start.
_GUARD_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT")


def launch_options(env: Mapping[str, str] | None) -> dict[str, Any]:
    """The options of `Popen` for every program. `env` is by default the kernel's environment."""
    options: dict[str, Any] = {"env": without_keys(os.environ if env is None else env)}
    # A kernel's interrupt goes to its whole process group.
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    else:
        options["start_new_session"] = True
    return options


class Guard:
    """Until `close`, it ends a session and removes a folder if this process dies, however it dies.

    It is a process that waits on a pipe, whose other end only this process holds.
    """

    def __init__(self, leader: int | None, folder: str = "") -> None:
        psutil = find_spec("psutil")
        assert psutil
        assert psutil.origin
        packages = str(Path(psutil.origin).parents[1])  # However it came to be on our path.
        command = [sys.executable, "-I", "-S", reaper.__file__, packages, str(leader or ""), folder]
        if sys.platform != "win32":  # A shell does the waiting, at a fraction of Python's cost.
            command = ["/bin/sh", "-c", 'read line; exec "$@"', "seshat-guard", *command]
        watched, self._lifeline = os.pipe()
        _guards.add(self)
        try:
            self._process = subprocess.Popen(
                command,
                stdin=watched,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                **launch_options({n: v for n, v in os.environ.items() if n in _GUARD_VARIABLES}),
            )
        except BaseException:
            self._let_go()
            raise
        finally:
            os.close(watched)

    def close(self) -> None:
        """Stop guarding. What was guarded is left as it is."""
        if self in _guards:
            if sys.platform == "win32":  # There, a virtual environment's Python is two processes.
                reaper.kill(self._process.pid)
            self._process.kill()
            self._process.wait()
            self._let_go()

    def _let_go(self) -> None:
        _guards.remove(self)
        os.close(self._lifeline)


_guards: set[Guard] = set()


def _let_go_of_all() -> None:
    for guard in list(_guards):
        guard._let_go()


if sys.platform != "win32":
    # A multiprocessing worker would otherwise keep the pipes open after the kernel has died.
    os.register_at_fork(after_in_child=_let_go_of_all)


class Program:
    """A running program whose `output` is read by blocking. Whoever starts one must `close` it."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        stdin: IO[bytes] | int,
        stderr: IO[bytes] | int = subprocess.STDOUT,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._process = subprocess.Popen(
            argv, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, cwd=cwd, **launch_options(env)
        )
        assert self._process.stdout
        self.pid = self._process.pid
        self.input: IO[bytes] | None = self._process.stdin
        self.output: IO[bytes] = self._process.stdout
        self._release = contextlib.ExitStack()
        try:
            self._release.callback(Guard(self.pid).close)
        except BaseException:
            self.close()
            raise

    @property
    def code(self) -> int | None:
        """None while it runs, and negative after a signal."""
        return self._process.poll()

    def wait(self) -> int:
        return self._process.wait()

    def kill(self) -> None:
        """End it with all that it started."""
        if self._process.returncode is None:  # Once it was waited for, its id may be another's.
            reaper.kill(self.pid)

    def close(self) -> None:
        with self._release, contextlib.closing(self.output):
            self.kill()
            self.wait()
            if self.input:
                with contextlib.suppress(OSError):
                    self.input.close()
