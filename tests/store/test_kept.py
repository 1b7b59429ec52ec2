import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter import ConfigError
from seshat_jupyter.store.kept import Block, split_cell

VERSION_1 = (
    "Sum it?\r\n\r\n# --- seshat: kept code v1 (00172d 19581e) ---\r\n"
    "print(9)\r\n#> It is 9.\r\n#>\r\n#> - really\r\n"
)


def test_a_version_1_cell_still_replays():
    prompt, block = split_cell(VERSION_1)
    assert (prompt, block.code, block.answer) == ("Sum it?", "print(9)", "It is 9.\n\n- really")
    assert block.answers("Sum  it?\n") and block.put_out("9")
    assert not block.answers("Sum that?") and not block.put_out("8")


def test_code_added_below_the_answer_runs_too():
    _, block = split_cell(VERSION_1 + "print(10)")
    assert block.code == "print(9)\nprint(10)"


@pytest.mark.parametrize(
    ("change", "cause"), [(("v1", "v3"), "newer"), ((" 19581e", ""), "damaged")]
)
def test_a_marker_that_cannot_be_read_is_an_error_not_a_prompt(change, cause):
    with pytest.raises(ConfigError, match=cause):
        split_cell(VERSION_1.replace(*change))


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["", "x = 1", "x = 1\n#> mine", "s = '''\n#> text\n'''"]),
    st.lists(st.sampled_from(["y()", "\n", "\r", "\x0c", "\u2028", "\0", "\\", "#>"])).map("".join),
)
def test_no_answer_can_become_code(code, answer):
    text = str(Block.of("prompt", code, "", answer))
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(code))
    assert split_cell(f"prompt\n\n{text}")[1].code == code
