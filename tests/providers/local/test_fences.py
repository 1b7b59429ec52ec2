import pytest

from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall
from seshat_jupyter.providers.local.fences import ANSWER_CUE, FIX_CUE, SILENCE_CUE, as_plain_chat

CALL = ToolCall("1", "run_python", {"code": "print(x)"})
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
    ("text", "is_error", "expected"),
    [
        ("4\n", False, f"Output:\n4\n\n{ANSWER_CUE}"),
        ("", False, SILENCE_CUE),
        ("KeyError: 'x'", True, f"The code failed:\nKeyError: 'x'\n\n{FIX_CUE}"),
        ("The user denied this.", True, "The user denied this."),
    ],
)
def test_a_result_is_followed_by_what_to_do(text, is_error, expected):
    assert rendered("user", CallResult("1", text, is_error)) == expected


def test_a_new_prompt_takes_the_place_of_the_cue():
    assert rendered("user", CallResult("1", "4"), Text("Plot it.")) == "Output:\n4\n\nPlot it."
