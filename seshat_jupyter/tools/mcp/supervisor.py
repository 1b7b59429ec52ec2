"""A script that runs a server, and says on stderr what the SDK does not: its id, and how it ended.

It leads a session of its own, and takes the server's leftovers with it. Windows does without it,
because there the SDK puts a server in a job object.
"""

import os
import signal
import subprocess
import sys


def _supervise(command: list[str]) -> None:
    print(os.getpid(), file=sys.stderr, flush=True)
    # It outlives a polite stop, in case the server does too.
    signal.signal(signal.SIGTERM, lambda *_: None)
    server = subprocess.Popen(command)
    # Only the server holds the pipes now, so that the host sees them close.
    os.close(0)
    os.close(1)
    if code := server.wait():
        how = f"on signal {-code}" if code < 0 else f"with status {code}"
        print(f"(It exited {how}.)", file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        _supervise(sys.argv[1:])
    except OSError as error:
        print(f"Cannot run {sys.argv[1]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
