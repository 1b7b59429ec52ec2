"""Patches with slips. tests/tools/files/test_properties.py has those that are well formed."""

from collections import Counter

from fuzz.fuzzing import fuzz, made_of
from hypothesis import strategies as st

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.tools.files import patches
from seshat_jupyter.tools.files.text import Text

LINES = ("a", "b", "", " a", "é")
HEADS = ("@@", "@@ a", "@@ -1 +1 @@ b", "*** End of File", "*** Move to: g", "*** Update File: g")


@fuzz(
    200,
    rows=st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\r\n"])), max_size=6),
    last=st.sampled_from(["", "z"]),
    body=st.lists(
        st.sampled_from([sign + line for sign in " +-" for line in LINES])
        | st.sampled_from(HEADS)
        | made_of("+", "*** ", most=2),
        max_size=5,
    ),
)
def test_a_patch_is_refused_or_adds_and_removes_only_the_lines_that_it_names(rows, last, body):
    before = Text.of(("top\n" + "".join(map("".join, rows)) + last).encode(), "f")
    patch = "\n".join(["*** Begin Patch", "*** Update File: f", *body, "*** End Patch"])
    try:
        blocks = patches.parse(patch)[0].blocks
        after = patches.patched(before, blocks).encode().decode()
    except FileError as error:
        assert str(error).endswith(".")
        return
    expected = Counter(before.view.split())
    for block in blocks:
        expected.update(" ".join(block.side("+")).split())
        expected.subtract(" ".join(block.side("-")).split())
    assert Counter(after.split()) == expected
