"""What the benchmarks share: a home of their own, and the tests' real kernels."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.isolation import isolated_environment
from support.kernels import Kernel

__all__ = ["Kernel", "isolated", "plain_kernel"]


@contextlib.contextmanager
def isolated():
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        environment = isolated_environment(Path(home))
        os.environ.clear()
        os.environ.update(environment)
        yield Path(home)


def plain_kernel():
    """A kernel that has not loaded the extension."""
    launch = ["-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=ERROR"]
    return Kernel(command=[sys.executable, *launch])
