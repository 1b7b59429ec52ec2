import json
import sys

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from support.kernels import Kernel

from seshat_jupyter.cli import main
from seshat_jupyter.testing import call, error


def test_the_package_ships_its_kernel():
    assert KernelSpecManager().get_kernel_spec("seshat").display_name == "Python (Seshat)"


def test_an_installed_kernel_names_this_interpreter_and_has_the_magics(tmp_path):
    assert main(["install-kernel", "--prefix", str(tmp_path), "--name", "mine"]) == 0
    spec = json.loads((tmp_path / "share/jupyter/kernels/mine/kernel.json").read_text())
    assert spec["argv"][0] == sys.executable
    with Kernel(command=spec["argv"]) as kernel:
        assert kernel.run("%agent_usage").text == "Nothing has been asked yet."


def test_doctor_names_the_problem_and_fails(monkeypatch, capsys):
    monkeypatch.setenv("SESHAT_MODEL", "anthropic")
    assert main(["doctor"]) == 1
    assert "Set ANTHROPIC_API_KEY" in capsys.readouterr().out
    monkeypatch.setenv("SESHAT_MAX_STEPS", "many")
    assert main(["doctor"]) == 1
    assert "SESHAT_MAX_STEPS" in capsys.readouterr().out


def test_doctor_only_calls_the_model_when_asked_to(model, capsys):
    assert main(["doctor"]) == 0
    assert model.requests == []
    model.add("OK", error(401, "wrong key"))
    assert [main(["doctor", "--ping"]) for _ in range(2)] == [0, 1]
    assert "wrong key" in capsys.readouterr().out


def test_ask_prints_only_the_answer_on_stdout(model, capsys):
    model.add(call("run_python", code="6 * 7"), "It is 42.", call("run_python", code="1"), "No.")
    assert main(["ask", "--mode", "bypass", "What is 6 * 7?"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "It is 42.\n" and "6 * 7" in printed.err
    assert main(["ask", "again"]) == 0
    assert "nobody is there" in capsys.readouterr().err
    assert main(["ask", "--profile", "reviw", "hi"]) == 1
    assert "Did you mean review" in capsys.readouterr().err


def test_tools_prints_the_surface(capsys):
    assert main(["tools", "--profile", "review", "run_python"]) == 0
    assert "The profile review is read-only." in capsys.readouterr().out


@pytest.mark.slow
def test_verify_fails_if_any_notebook_does_not_reproduce(capsys):
    for name, sources in {"good": ["x = 1", "x"], "bad": ["x", "x = 1"]}.items():
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), f"{name}.ipynb")
    assert main(["verify", "good.ipynb"]) == 0
    assert main(["verify", "bad.ipynb", "good.ipynb"]) == 1
    assert "NameError" in capsys.readouterr().out
