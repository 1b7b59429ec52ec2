"""The files in recorded/ are the output of Go 1.26, cargo 1.95 and Jest 29."""

import shutil
import sys
from pathlib import Path

import pytest
from support.isolation import missing

from seshat_jupyter.testing import call
from seshat_jupyter.tools.code.runners import parsers

RECORDED = Path(__file__).parent / "recorded"
PYTHON = {
    "calc.py": "def add(a, b):\n    if a < 0:\n        return 0\n    return a + b\n",
    "-test_calc.py": """\
import os, pytest, calc
@pytest.mark.parametrize("n", [2, 31337])
def test_add(n):
    assert calc.add(n, 2) == 4
@pytest.mark.skip
def test_later(): ...
def test_no_key():
    assert "SESHAT_API_KEY" not in os.environ
""",
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_pytest_failures_and_coverage(session, put):
    put(PYTHON)
    result = session.call_tool("run_tests", {"path": "-test_calc.py", "coverage": True})
    assert result.is_error
    assert result.text.startswith("pytest: 2 passed, 1 failed, 1 skipped.")
    assert "test_add[31337] at -test_calc.py:4" in result.text
    assert "assert 31339 == 4" in result.text
    assert "calc.py 75%, not run: 3" in result.without_values
    assert "3133" not in result.without_values
    assert not list(Path().glob(".coverage*"))


def test_a_run_without_tests_is_no_pass(session, put):
    put({"test_a.py": "def test_a(): ..."})
    result = session.call_tool("run_tests", {"filter": "--version"})
    assert result.is_error
    assert "No test ran" in result.text


def test_a_run_that_hangs_is_stopped(session, put):
    put({"test_a.py": "import time\ntime.sleep(99)"})
    result = session.call_tool("run_tests", {"timeout": 0.2})
    assert result.is_error
    assert "stopped after 0.2 s" in result.text


def test_the_card_names_the_projects_own_interpreter(open_session, model, put):
    put({"app/pyproject.toml": "", "app/.venv/bin/python": "", "app/tests/test_a.py": ""})
    cards = []
    model.add(call("run_tests", path="app/tests", filter="a or b"), "Done.")
    open_session(on_approval=lambda ask: bool(cards.append(ask.preview.text))).submit_message("go")
    root = Path("app").resolve()
    assert cards[0].startswith(f"cd {root}\n{root}/.venv/bin/python -m pytest")
    assert cards[0].endswith(" '-k=a or b' ./tests")


def test_node_failures_and_coverage(session, put):
    if not shutil.which("node"):
        missing("node")
    test = (
        "const test = require('node:test'), assert = require('assert');\n"
        "test('right', () => assert.equal(require('./add')(1), 2));\n"
        "test('wrong', () => assert.equal(require('./add')(1), 3));\n"
    )
    add = "module.exports = a => {\n  if (a < 0) {\n    return 0;\n  }\n  return a + 1;\n};\n"
    put({"package.json": {"scripts": {"test": "node --test"}}, "add.js": add, "a.test.js": test})
    said = session.call_tool("run_tests", {"coverage": True}).text
    assert "1 passed, 1 failed" in said
    assert "FAILED wrong at a.test.js:3" in said
    assert "add.js 66%, not run: 3-4" in said


@pytest.mark.parametrize(
    ("parse", "name", "skipped", "failures", "detail"),
    [
        (
            parsers.go_events,
            "go-test.txt",
            1,
            {
                "example.com/shop/bad": "bad/bad.go:3",
                "example.com/shop.TestSums/two": "shop_test.go:8",
            },
            "got 4, want 5",
        ),
        (
            parsers.cargo,
            "cargo-test.txt",
            1,
            {"calm": "src/lib.rs:5", "wrong": "src/lib.rs:3"},
            "left: 4",
        ),
        (parsers.jest, "jest.json", 0, {"wrong": "/project/add.test.js:3"}, "Received: 4"),
    ],
)
def test_recorded_output(parse, name, skipped, failures, detail):
    outcome = parse((RECORDED / name).read_text())
    assert (outcome.passed, outcome.skipped) == (1, skipped)
    assert {failure.test: failure.place for failure in outcome.failures} == failures
    assert sum(detail in failure.detail for failure in outcome.failures) == 1


def test_recorded_go_coverage():
    (lines,) = parsers.go_profile((RECORDED / "go-cover.txt").read_text()).values()
    assert parsers.ranges(line for line, ran in lines.items() if not ran) == ["5-6"]


def test_verify_code_runs_what_the_project_configures(session, put, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    config = '[tool.ruff]\nfix = true\nlint.select = ["F401"]\n[tool.pyright]\n'
    put({"pyproject.toml": config, "a.py": "x = 1\n", "n.ipynb": ["!ls"]})
    result = session.call_tool("verify_code", {})
    assert not result.is_error
    assert result.text.split("\n")[:2] == ["passed syntax of 1 module", "passed ruff"]
    assert "NOT RUN pyright" in result.text

    put({"a.py": "import os\n", "b.py": "\ndef (", "n.ipynb": ["!ls", "def ("]})
    result = session.call_tool("verify_code", {})
    assert result.is_error
    for part in ("b.py:2:", "FAILED ruff", "F401", "FAILED syntax of 1 notebook: n.ipynb cell 2"):
        assert part in result.text
    assert Path("a.py").read_text() == "import os\n"
    assert not Path("__pycache__").exists()


def test_nothing_to_check_is_no_pass(session):
    result = session.call_tool("verify_code", {})
    assert result.is_error
    assert "Nothing could be checked" in result.text
