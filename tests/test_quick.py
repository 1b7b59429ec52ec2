"""What `make check` leaves out."""

import subprocess
import sys

import pytest
from support.isolation import REPOSITORY
from support.quick import SLOW_PATHS

TESTS = """
import pytest
from support.kernels import Kernel, interpreter
from support.models import model_path

def test_plain(): pass
def test_own_kernel(): Kernel(command=["no-such-program"])
def test_oldest(): interpreter("oldest")
def test_real_model(): model_path("smollm2-360m")
def test_fixture(kernel): assert False
@pytest.mark.slow
def test_marked(): assert False
"""


def test_every_slow_path_exists():
    assert [path for path in SLOW_PATHS if not (REPOSITORY / path).exists()] == []


@pytest.mark.slow
def test_only_the_plain_test_runs(tmp_path):
    (path := tmp_path / "test_kinds.py").write_text(TESTS)
    options = ["--quick", "-q", "-p", "conftest", "-c", REPOSITORY / "pyproject.toml"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options, path], capture_output=True)
    assert b"1 passed, 5 skipped, 1 deselected" in done.stdout, done.stdout + done.stderr
