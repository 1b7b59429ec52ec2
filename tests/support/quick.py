"""`pytest --quick`, which leaves out the tests that need a kernel, a browser or a real model."""

import pytest

_MARKS = ("slow", "browser", "model")
_FIXTURES = ("embeddings",)
# Here the package itself starts kernels, Chromium or MCP servers, in nearly every test.
SLOW_PATHS = (
    "tests/evaluation/test_command.py",
    "tests/test_examples.py",
    "tests/test_wheel.py",
    "tests/tools/agents/test_own_kernel.py",
    "tests/tools/browser/",
    "tests/tools/mcp/",
    "tests/tools/notebook/test_kernels.py",
    "tests/tools/notebook/test_kernels_remote.py",
    "tests/tools/notebook/test_verify.py",
)

wanted = False


def is_slow(item):
    return (
        any(map(item.get_closest_marker, _MARKS))
        or any(name in item.fixturenames for name in _FIXTURES)
        or item.nodeid.startswith(SLOW_PATHS)
    )


def not_quick(what):
    """Helpers call this before they start something slow, so their tests need no mark."""
    if wanted:
        pytest.skip(f"--quick starts no {what}")
