"""Reads one job from stdin, and reports on stdout in JSON lines."""

import importlib
import json
import os
import sys
from typing import Any


def main() -> None:
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever libraries print is log

    def report(fields: dict[str, Any]) -> None:
        print(json.dumps(fields), file=reports, flush=True)

    job = json.loads(sys.stdin.buffer.readline())
    try:
        task = importlib.import_module(f"{__package__}.{sys.argv[1]}")
        task.run(report, **job)
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        os._exit(1)


if __name__ == "__main__":
    main()
