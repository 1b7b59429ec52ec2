"""Child processes with a time limit: ripgrep, formatters and the regex worker. All block."""

import json
import re
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.system.launch import Program

WORKER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("regex_worker.py")))
RUNAWAY = "A pattern with nested repeats, such as (a+)+, can run for ever: simplify it."


class Child(Program):
    """Use it in `with`, which ends it."""

    def __init__(
        self, command: Sequence[str], seconds: float, request: Any = None, cwd: Path | None = None
    ) -> None:
        with tempfile.TemporaryFile() as given:
            given.write(json.dumps(request | {"seconds": seconds}).encode() if request else b"")
            given.seek(0)
            super().__init__(command, stdin=given, cwd=cwd)
        self.timed_out = False
        self._timer = threading.Timer(seconds, self._time_out)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.cancel()
        self.close()

    def lines(self) -> Iterator[bytes]:
        return iter(lambda: self.output.readline(2**20), b"")

    def _time_out(self) -> None:
        self.timed_out = True
        self.kill()


def check_regex(pattern: str, template: str = "") -> None:
    try:
        re.compile(pattern).sub(template, "")
    except (re.error, IndexError, OverflowError, RecursionError) as error:
        raise FileError(
            f"Bad regular expression: {error}. Put a backslash before a literal ( [ * + or ?."
        ) from None
