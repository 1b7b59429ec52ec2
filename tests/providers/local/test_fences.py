import pytest

from seshat_jupyter.core.messages import CallResult, Message, Reason, Text, ToolCall
from seshat_jupyter.providers.local.fences import (
    ANSWER_CUE,
    CHART_CUE,
    FIX_CUE,
    FORMAT_CUE,
    SILENCE_CUE,
    as_plain_chat,
    sampling,
)
from seshat_jupyter.providers.local.grammars import ANY, CODE, CODE_OR_WORDS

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
    assert sampling([asked(prompt)])["grammar"] == (CODE if form else CODE_OR_WORDS)
    assert (sampling([asked(prompt), *tried("4")])["grammar"] == ANY) is ("<" not in form)


def test_a_form_is_held_back_until_there_is_output_and_outlasts_a_note(allows):
    messages = [asked("Who? Reply as: <shop> won"), *tried("Leeds")]
    assert as_plain_chat(messages)[0].text.endswith("Question: Who?")
    note = [Message("assistant", (Text("York won"),)), Message("user", (Text("Check that."),))]
    repeated = tried("That already ran.", True, Reason("repeated"))
    for rest in ([], repeated, [*note, *tried("Leeds")]):
        grammar = sampling([*messages, *rest])["grammar"]
        assert allows(grammar, "Leeds won") and not allows(grammar, "Leeds lost")


def test_with_no_variables_a_form_is_not_held_back():
    messages = [Message("user", (Text("Who? Reply as: <shop> won"),)), *tried("Leeds")]
    assert [m.text.endswith("<shop> won") for m in as_plain_chat(messages)] == [True, False, True]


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
    assert sampling(once)["grammar"] == CODE


def test_denied_code_is_not_tried_again():
    messages = [asked("Sum?"), *tried("The user denied this.", True)]
    assert len(as_plain_chat(messages)) == 3
    assert sampling(messages) == {"grammar": ANY}
