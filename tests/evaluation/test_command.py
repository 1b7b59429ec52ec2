"""`seshat eval`, with real kernels and a scripted model."""

import json
from pathlib import Path

import pytest
from support.requests import results

from seshat_jupyter.cli import main
from seshat_jupyter.testing import call, error, reply

SUM = call("run_python", code="print(df.a.sum())")


def saved():
    [path] = Path().glob("seshat-eval-*.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


def test_it_marks_reports_and_resumes(exam, model, capsys, monkeypatch, home):
    monkeypatch.setenv("SESHAT_API_KEY", "sk-for-the-scripted-model")
    (home / "seshat").mkdir()
    (home / "seshat" / "config.toml").write_text(
        'profile = "review"\n[prices."compat:scripted"]\ninput = 1000\noutput = 0\n'
    )
    vandal = call("run_python", code="open(\"it's here.csv\", 'w').close(); df = left = 5; left")
    model.add(*(reply(part, usage=(100, 10)) for part in (vandal, "@sum[5]")), error(401, "No."))
    assert main(["eval", "exam", "--ids", "0", "2"]) == 1
    printed = capsys.readouterr().err
    assert "without asking" in printed and "[1/2] Question 0: wrong, 2 steps" in printed
    assert "Stopped at question 2, which is not counted" in printed
    assert b"left" not in model.requests[-1].raw.partition(b"Variables:")[2].partition(b"Sum?")[0]

    model.add(*(reply(part, usage=(100, 10)) for part in (SUM, "It is @sum[6].")))
    assert main(["eval", "exam", "--ids", "0", "2"]) == 0
    printed = capsys.readouterr()
    assert "1 question done, 1 left" in printed.err
    assert printed.out.splitlines()[:-1] == [
        "Accuracy    1 of 2 (50%), 95% interval 9% to 91%",
        "  easy      0 of 1 (0%)",
        "  hard      1 of 1 (100%)",
        "Unfinished  0",
        "Steps       4 (2.0 a question)",
        "Tokens      400 in, 40 out",
        "Cost        $0.4000",
    ]
    assert results(model) == ["6"]
    assert b"Sum?\\nUse a.\\nAnswer in this format: @sum[x]" in model.requests[-1].raw
    assert model.requests[-1].headers["authorization"] == "Bearer sk-for-the-scripted-model"
    assert [row["correct"] for row in saved()] == [False, True]
    assert [path.name for path in (home / "seshat").iterdir()] == ["config.toml"]


def test_a_hang_or_a_crash_costs_only_its_own_question(exam, model):
    model.add(call("run_python", code="import os; os._exit(1)"))
    model.add(call("run_python", code="import time; time.sleep(600)"))
    assert main(["eval", "exam", "--ids", "0", "1", "--timeout", "8"]) == 0
    endings = [(row["stop_reason"], row["correct"]) for row in saved()]
    assert endings == [("kernel_died", False), ("max_time", False)]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--timeout", "nan"], "seconds above 0"),
        (["--max-steps", "0"], "Bad max_steps"),
        (["--model", "local:smollm2-1.7b"], "Run: seshat download smollm2-1.7b"),
        (["--model", "local:smol"], "Unknown embedded model"),
        (["--results", "exam"], "Cannot read"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(exam, model, capsys, arguments, told):
    assert main(["eval", "exam", *arguments]) == 1
    assert told in capsys.readouterr().err and model.requests == []
