import json
import runpy
from collections import Counter
from pathlib import Path

import pytest
from support.isolation import REPOSITORY

from seshat_jupyter import ConfigError
from seshat_jupyter.evaluation.questions import Question, read_questions

OURS = REPOSITORY / "benchmarks" / "quality"


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("@n[2.5] @who[Ann Lee]", True),
        ('So @who[ "ann lee" ] and\n@n[2.500].', True),
        ("@n[9] @n[2.5] @who[Ann Lee]", True),
        ("@n[2.5] @n[9] @who[Ann Lee]", False),
        ("@n[2.501] @who[Ann Lee]", False),
        ("@n[nan] @who[Ann Lee]", False),
        ("@n[2.5]", False),
        ("2.5 and Ann Lee", False),
    ],
)
def test_every_value_must_be_right(answer, right):
    question = Question("1", "", Path(), "", {"n": "2.50", "who": "Ann Lee"})
    assert question.is_answered_by(answer) is right


@pytest.mark.parametrize(
    ("expected", "given", "right"),
    [("[1, 2]", "[1, 2]", True), ("", "", True), ("12345678901", "12345678902", False)],
)
def test_lists_blanks_and_long_numbers(expected, given, right):
    assert Question("1", "", Path(), "", {"n": expected}).is_answered_by(f"@n[{given}]") is right


@pytest.mark.parametrize(
    ("name", "old", "new", "told"),
    [
        ("questions", '"id": 1,', '"id": 1', "Line 2 of .* is not a JSON object"),
        ("questions", '"id": 1', '"id": 0', "repeats the id 0"),
        ("questions", '"question"', '"q"', "Line 1 of .* has no question"),
        ("questions", "it's here", "gone", "'gone.csv', which is not a file"),
        ("questions", "it's here.csv", "../da-dev-labels.jsonl", "which is not a file in"),
        ("labels", '"id": 2', '"id": 7', "Question 2 needs a label"),
        ("labels", '[["sum", "6"]]', '["ab"]', "Question 0 needs a label"),
    ],
)
def test_a_fault_in_the_files_is_named(exam, name, old, new, told):
    path = exam / f"da-dev-{name}.jsonl"
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(ConfigError, match=told):
        read_questions(exam)


def test_a_wrong_folder_or_id_is_named(exam):
    with pytest.raises(ConfigError, match="no question with the id 9"):
        read_questions(exam, ["0", "9"])
    with pytest.raises(ConfigError, match=r"one \*questions.jsonl, and it has none"):
        read_questions(Path())


def test_our_labels_are_what_their_code_computes():
    for name, text in runpy.run_path(str(OURS / "make.py"))["files"]().items():
        assert (OURS / name).read_text() == text


@pytest.mark.parametrize(("prefix", "total"), [("", 60), ("tidy-", 40)])
def test_our_halves_are_alike_and_share_no_question(prefix, total):
    split = json.loads((OURS / "split.json").read_text())
    halves = (split[prefix + half] for half in ("tuning", "held-out"))
    first, second = (read_questions(OURS, [str(id) for id in ids]) for ids in halves)
    assert len({question.prompt for question in first + second}) == total
    kinds = [Counter((q.table, q.level) for q in half) for half in (first, second)]
    assert kinds[0] == kinds[1]
