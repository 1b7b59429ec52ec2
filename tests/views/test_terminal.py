import pytest

from seshat_jupyter import Question
from seshat_jupyter.views.terminal import type_answer


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [(["north"], "North"), (["no", "north e"], "North East"), (["", "2"], "North East")],
)
def test_a_choice_that_starts_another_is_picked_by_its_name(typed, chosen):
    lines = iter(typed)
    question = Question("Where?", ("North", "North East"))
    assert type_answer(question, lambda prompt: next(lines)) == chosen
