"""Child processes with a time limit: ripgrep, formatters and the regex worker. All block."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.keys import without_keys

WORKER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("regex_worker.py")))
RUNAWAY = "A pattern with nested repeats, such as (a+)+, can run for ever: simplify it."


class Child:
    """Use it in `with`, which ends it."""

    def __init__(
        self, command: Sequence[str], seconds: float, request: Any = None, cwd: Path | None = None
    ) -> None:
        with tempfile.TemporaryFile() as given:
            given.write(json.dumps(request | {"seconds": seconds}).encode() if request else b"")
            given.seek(0)
            self._process = subprocess.Popen(
                command,
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=cwd,
                env=without_keys(os.environ),
                start_new_session=True,  # A kernel's interrupt goes to its whole group.
            )
        assert self._process.stdout
        self.output: IO[bytes] = self._process.stdout
        self.timed_out = False
        self._timer = threading.Timer(seconds, self._time_out)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        if self._process.poll() is None:
            self._kill()
        self._process.wait()
        self.output.close()

    def lines(self) -> Iterator[bytes]:
        return iter(lambda: self.output.readline(2**20), b"")

    def wait(self) -> int:
        return self._process.wait()

    def _time_out(self) -> None:
        self.timed_out = True
        self._kill()

    def _kill(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)


def check_regex(pattern: str, template: str = "") -> None:
    try:
        re.compile(pattern).sub(template, "")
    except (re.error, IndexError, OverflowError, RecursionError) as error:
        raise FileError(
            f"Bad regular expression: {error}. Put a backslash before a literal ( [ * + or ?."
        ) from None
