"""Reads one job from stdin, reports on stdout in JSON lines, and ends with its parent."""

import importlib
import json
import os
import sys
import threading
import time
from typing import Any


def _exit_when_stdin_closes() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(1)


def _exit_when_orphaned(parent: int) -> None:
    # A fork of the kernel, such as a multiprocessing worker, holds stdin open after it has died.
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def main() -> None:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever libraries print is log

    def report(fields: dict[str, Any]) -> None:
        print(json.dumps(fields), file=reports, flush=True)

    job = json.loads(sys.stdin.buffer.readline())
    parent = job.pop("parent")
    try:
        # First, because on Windows a pending read of stdin blocks the loading of libraries.
        task = importlib.import_module(f"{__package__}.{sys.argv[1]}")
        threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
        if sys.platform != "win32":
            threading.Thread(target=_exit_when_orphaned, args=[parent], daemon=True).start()
        task.run(report, **job)
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        os._exit(1)


if __name__ == "__main__":
    main()
