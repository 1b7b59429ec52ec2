"""A script that ends a kernel and removes its files once the host lets go or dies.

Its arguments are the host's pid and the kernel's private folder. The kernel's pid follows on stdin.
"""

import contextlib
import io
import os
import shutil
import signal
import subprocess
import sys


def _wait_for(host: int) -> None:
    if sys.platform == "win32":
        sys.stdin.readline()
    else:
        import select

        # A fork of the host keeps the pipe open, so the parent is watched as well.
        while os.getppid() == host and not select.select([sys.stdin], [], [], 0.5)[0]:
            pass


def _kill(kernel: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(kernel)], check=False)
    else:
        os.killpg(kernel, signal.SIGKILL)


if __name__ == "__main__":
    # Unbuffered, so that the line which says "let go" is left for the wait to see.
    if line := io.FileIO(0, closefd=False).readline().strip():
        _wait_for(int(sys.argv[1]))
        with contextlib.suppress(OSError):
            _kill(int(line))
    shutil.rmtree(sys.argv[2], ignore_errors=True)
