import pytest

from seshat_jupyter.providers.local.answer_form import AnswerForm


@pytest.mark.parametrize(
    ("template", "answer", "allowed"),
    [
        ("<shop> sold <number> items.", "Leeds sold 4,298 items", True),
        ("<shop> sold <number> items.", "Leeds sold many items", False),
        ("<shop> sold <number> items.", "Leeds bought 4 items", False),
        ("[shop] sold [number]", "Sh sold -1.5e-3", True),
        ('{"n": <int>}', '{"n": 7}', True),
        ("n[x], where x is a count in [0, 9]", "n[7]", True),
        ("Best: <shop>", "Best: shop", False),
        ("Best: <shop>", "Best: Shore", True),
        ("Best: <yes or no>", "Best: yes", True),
        ("Best: <store>", "Best: Store 12", True),
    ],
)
def test_only_the_template_with_its_blanks_filled_can_be_written(allows, template, answer, allowed):
    grammar = AnswerForm.of(f"Which? Reply as: {template}").grammar("shop: Leeds\nStore 12")
    assert allows(grammar, answer) is allowed


def test_a_form_without_blanks_has_no_grammar():
    assert AnswerForm.of("Format: a Markdown table").grammar("") is None
