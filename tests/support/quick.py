"""`pytest --quick`, which leaves out the tests that need a kernel, a browser, a model or time."""

import pytest

_MARKS = ("slow", "browser", "model")
_FIXTURES = ("embeddings",)
# Nearly every test here starts a kernel, a server or another program, or tries many inputs.
SLOW_PATHS = (
    "tests/browser/",
    "tests/effects/test_files.py",
    "tests/effects/test_pauses.py",
    "tests/evaluation/test_command.py",
    "tests/fuzz/",
    "tests/policy/test_claude_code_hooks.py",
    "tests/providers/local/test_installer.py",
    "tests/serving/",
    "tests/soak/",
    "tests/test_examples.py",
    "tests/test_wheel.py",
    "tests/tools/agents/test_own_kernel.py",
    "tests/tools/browser/",
    "tests/tools/code/",
    "tests/tools/community/",
    "tests/tools/git/",
    "tests/tools/mcp/",
    "tests/tools/notebook/test_kernels.py",
    "tests/tools/notebook/test_kernels_remote.py",
    "tests/tools/notebook/test_verify.py",
    "tests/tools/shell/",
    "tests/tools/sql/",
    "tests/tools/web/",
)

wanted = False


def is_slow(item):
    marked = any(map(item.get_closest_marker, _MARKS))
    return marked or any(name in item.fixturenames for name in _FIXTURES)


def not_quick(what):
    """Helpers call this before they start something slow, so their tests need no mark."""
    if wanted:
        pytest.skip(f"--quick starts no {what}")
