import pandas as pd
import pytest

from seshat_jupyter.core.messages import CallResult, Message, Reason, Text, ToolCall
from seshat_jupyter.providers.local.fences import (
    ANSWER_CUE,
    CHART_CUE,
    CODE_GRAMMAR,
    FIX_CUE,
    FORMAT_CUE,
    GRAMMAR,
    PRINT_CUE,
    SILENCE_CUE,
    TABLE_CUE,
    as_plain_chat,
    sampling,
)
from seshat_jupyter.runtime.small_models.code_checks import find_slip

CHART = "Done: 1 chart drawn and shown to the user."

CALL = ToolCall("1", "run_python", {"code": "print(x)"})
FAILED, CHARTS = Reason("failed"), Reason("only_charts")
FENCE = "```python\nprint(x)\n```"


def rendered(role, *blocks):
    (message,) = as_plain_chat([Message(role, blocks)])
    assert (message.role, message.calls) == (role, [])
    return message.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", FENCE), (FENCE, FENCE), ("print(x)", FENCE), ("Like so:", f"Like so:\n\n{FENCE}")],
)
def test_a_call_is_shown_as_one_fence(text, expected):
    assert rendered("assistant", Text(text), CALL) == expected


def test_another_models_call_is_shown_as_a_comment():
    call = ToolCall("1", "inspect_variable", {"name": "df"})
    assert rendered("assistant", call) == '```python\n# inspect_variable {"name": "df"}\n```'


@pytest.mark.parametrize(
    ("text", "is_error", "reason", "expected"),
    [
        ("4\n", False, None, f"Output:\n4\n\n{ANSWER_CUE}"),
        ("", False, None, SILENCE_CUE),
        (CHART, False, CHARTS, f"Output:\n{CHART}\n\n{CHART_CUE}"),
        (f"4\n{CHART}", False, None, f"Output:\n4\n{CHART}\n\n{ANSWER_CUE}"),
        ("KeyError: 'x'", True, FAILED, f"The code failed:\nKeyError: 'x'\n\n{FIX_CUE}"),
        ("The user denied this.", True, None, "The user denied this."),
    ],
)
def test_a_result_is_followed_by_what_to_do(text, is_error, reason, expected):
    assert rendered("user", CallResult("1", text, is_error, (), reason)) == expected


def test_a_new_prompt_takes_the_place_of_the_cue():
    assert rendered("user", CallResult("1", "4"), Text("Plot it.")) == "Output:\n4\n\nPlot it."


def asked(prompt):
    return Message(
        "user", (Text("Variables:\nx: int", lists_variables=True), Text(f"Question: {prompt}"))
    )


def tried(text, is_error=False, reason=None):
    result = CallResult("1", text, is_error, (), reason)
    return [Message("assistant", (CALL,)), Message("user", (result,))]


@pytest.mark.parametrize(
    ("prompt", "form"),
    [
        ("Sum? Answer in this format: total=<n>", "Answer in this format: total=<n>"),
        ('Sum?\nReply as: {"total": 1}', 'Reply as: {"total": 1}'),
        ("Sum? Format: a | b\nwhere a is a name.", "Format: a | b\nwhere a is a name."),
        ("Which format do the dates have?", ""),
        ("Parse the dates with the format: %d.%m.%Y", ""),
    ],
)
def test_a_form_of_answer_is_repeated_after_the_output_and_never_guessed(prompt, form):
    cue = f"{FORMAT_CUE} {form}" if form else ANSWER_CUE
    assert as_plain_chat([asked(prompt), *tried("4")])[-1].text == f"Output:\n4\n\n{cue}"
    assert sampling([asked(prompt)]) == {"grammar": CODE_GRAMMAR if form else GRAMMAR}
    assert (sampling([asked(prompt), *tried("4")])["grammar"] == GRAMMAR) is (not form)


@pytest.mark.parametrize(
    "template", ["@shop[name] @sold[int]", '{"shop": "<name>", "sold": <int>}', "<shop> has {sold}"]
)
def test_code_is_asked_for_a_templates_values_and_not_its_punctuation(template):
    [shown] = as_plain_chat([asked(f"Who? Reply as: {template}")])
    assert shown.text.endswith(f"Question: Who? {PRINT_CUE} shop, sold.")


def test_a_form_holds_for_its_own_question_only():
    first = [asked("Sum? Format: n=1"), *tried("4"), Message("assistant", (Text("n=4"),))]
    assert as_plain_chat([*first, asked("Mean?"), *tried("2")])[-1].text.endswith(ANSWER_CUE)


@pytest.mark.parametrize("error", ["KeyError: 'y'", "Not run: it reads no file.", "In any words."])
def test_failed_code_is_not_shown_and_each_retry_is_drawn_anew(error):
    once = [asked("Sum?"), *tried(error, True, FAILED)]
    twice = [*once, *tried(error, True, FAILED)]
    [shown] = as_plain_chat(twice)
    assert shown.text.startswith(asked("Sum?").text) and "print(x)" not in shown.text
    assert shown.text.count(error.splitlines()[-1]) == 1
    assert sampling(once)["seed"] != sampling(twice)["seed"]
    assert sampling(once)["grammar"] == CODE_GRAMMAR


def test_denied_code_is_not_tried_again():
    messages = [asked("Sum?"), *tried("The user denied this.", True)]
    assert len(as_plain_chat(messages)) == 3
    assert sampling(messages) == {"grammar": GRAMMAR}


def test_a_table_in_place_of_a_value_is_sent_back_once():
    table = tried("row\n" * 20)
    once = [asked("Who? Reply as: <shop>"), *table]
    assert as_plain_chat(once)[-1].text.endswith(f"{TABLE_CUE} shop.")
    assert sampling(once) == {"grammar": CODE_GRAMMAR}
    for again in (table, tried("That already ran.", True, Reason("repeated"))):
        assert as_plain_chat([*once, *again])[-1].text.endswith("Reply as: <shop>")
        assert "```" not in sampling([*once, *again])["grammar"]
    assert as_plain_chat([asked("Show it."), *table])[-1].text.endswith(ANSWER_CUE)


@pytest.mark.parametrize("code", ["sales = pd.read_csv('no.csv')", "sales = pd.DataFrame([1])"])
def test_after_loading_data_again_its_next_code_starts_with_a_reminder(code):
    slip = find_slip(code, {"sales": pd.DataFrame()})
    assert (
        "# Use the existing DataFrame sales"
        in sampling([asked("?"), *tried(slip.text, True, Reason("failed", slip.variable))])[
            "grammar"
        ]
    )
