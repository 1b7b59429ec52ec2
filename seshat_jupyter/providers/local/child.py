"""A worker process, as its parent sees it. The other side is in `worker`."""

import asyncio
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from seshat_jupyter.core.text import strip_ansi
from seshat_jupyter.system.launch import Program

# What Python, the system and GPU drivers need. Keys and proxies are not among them.
_INHERITED = re.compile(
    r"PATH|HOME|USERPROFILE|LANG|TMPDIR|TE?MP|SYSTEMROOT|WINDIR|(LOCAL)?APPDATA|CONDA_PREFIX"
    r"|PYTHON(PATH|HOME|USERBASE|NOUSERSITE|UTF8|PYCACHEPREFIX|DONTWRITEBYTECODE)"
    r"|(LC|LD|DYLD|G?OMP|GGML|CUDA|HIP|HSA|ROCM|ROCR|VK)_(?!.*(KEY|TOKEN|SECRET)).*",
    re.IGNORECASE,
)
_TAIL_BYTES = 4000
_TAIL_LINES = 8


class Child:
    """Runs one job. It ends when this process does, and an Interrupt does not reach it.

    It is a `Program`, because the event loop that Jupyter sets on Windows has no subprocesses.
    """

    def __init__(self, task: str, job: Mapping[str, Any]) -> None:
        environment = {k: v for k, v in os.environ.items() if _INHERITED.fullmatch(k)}
        # Threads that spin while they wait are several times slower when a core is busy elsewhere.
        environment.setdefault("OMP_WAIT_POLICY", "passive")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in stop)
        self._process = Program(
            # -P: a numpy.py in the notebook's folder must not be imported.
            [sys.executable, "-P", "-m", f"{__package__}.worker", task],
            stdin=subprocess.PIPE,
            stderr=self._log,
            env=environment,
        )
        assert self._process.input
        # The job holds the server's key, which other users could read on a command line.
        # If the worker died at once, `report` will show that.
        with contextlib.suppress(OSError), self._process.input as given:
            given.write(json.dumps(dict(job)).encode() + b"\n")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.code is None

    async def report(self) -> dict[str, Any] | None:
        """Wait for the next report. None means that the process has ended."""
        while line := await asyncio.to_thread(self._process.output.readline):
            if line.startswith(b"{"):  # a sitecustomize may have printed first
                report: dict[str, Any] = json.loads(line)
                return report
        await self.wait()
        return None

    async def wait(self, timeout: float | None = None) -> int | None:
        """Return the exit status, or None if it still runs after `timeout` seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.running:  # noqa: ASYNC110 (it has nothing to await)
                    await asyncio.sleep(0.01)
        return self._process.code

    def last_words(self) -> str:
        """Say how the process ended, with the end of its log."""
        status = self._process.code or 0
        if status >= 0:
            ending = f"Its process ended with status {status}."
        elif -status == signal.SIGKILL:
            ending = "Its process was killed, which often means that memory ran out."
        else:
            ending = f"Its process was ended by a signal ({signal.strsignal(-status)})."
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        log = strip_ansi(self._log.read().decode(errors="replace"))
        tail = [line for line in log.splitlines() if line.strip()][-_TAIL_LINES:]
        return "\n".join([f"{ending} The log ends:", *tail]) if tail else ending

    async def stop(self) -> None:
        self._process.kill()
        try:
            await self.wait()  # Freeing a large model takes a while.
        finally:
            self._process.close()
            self._log.close()
