import contextlib
import re

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.tools.files import patches, targets
from seshat_jupyter.tools.files.file_changes import compare
from seshat_jupyter.tools.files.replacement import edit
from seshat_jupyter.tools.files.text import Text

quick = settings(max_examples=100, deadline=None, database=None)
words = st.sampled_from(["", "a", " b", "é", "+", "-x", "@@", "*** End Patch", "\x0c", "\u2028"])
endings = st.sampled_from(["\n", "\r\n"])


@seed(7)
@quick
@given(
    st.lists(st.tuples(words, endings, st.sampled_from("  -+")), min_size=1, max_size=25),
    st.sampled_from(["", "\ufeff"]),
    st.booleans(),
)
def test_a_patch_changes_exactly_its_lines(rows, bom, ended):
    rows = [(f"{word}<{n}>", ending, sign) for n, (word, ending, sign) in enumerate(rows)]
    rows = [("first", "\n", "-"), *rows, ("last", "\n" * ended, " ")]
    before = (bom + "".join(line + end for line, end, sign in rows if sign != "+")).encode()
    text = Text.of(before, "f")
    after = bom + "".join(
        line + (text.form.newline if sign == "+" else end)
        for line, end, sign in rows
        if sign != "-"
    )
    hunks = compare(*("".join(r[0] + "\n" for r in rows if r[2] != s).encode() for s in "+-"))
    (section,) = patches.parse(
        "\n".join(["*** Begin Patch", "*** Update File: f", *hunks, "*** End Patch"])
    )
    assert patches.patched(text, section.blocks).encode() == after.encode()


@seed(7)
@quick
@given(
    st.lists(
        st.sampled_from(
            [
                "*** Add File: a",
                "*** Update File: b ",
                "*** Delete File: c\r",
                "*** Move to: d",
                "@@",
                "@@ x",
                "*** Update File:",
                "*** End of File",
                "+x",
                "-x",
                " x",
                "",
                "x",
                "+*** Add File: e",
            ]
        ),
        max_size=6,
    )
)
def test_any_patch_is_refused_or_names_only_paths_that_the_gate_saw(lines):
    patch = "\n".join(["*** Begin Patch", "*** Update File: z", "+x", *lines, "*** End Patch"])
    seen = targets.of_patch({"patch": patch, "hunks": None}).writes
    with contextlib.suppress(FileError):
        for section in patches.parse(patch):
            assert {section.path, section.move_to} <= {None, *seen}
            assert section.verb != "Delete" or targets.patch_deletes({"patch": patch})
            patches.patched(Text.of(b"x\ny\nx", "f"), section.blocks)


@seed(7)
@quick
@given(
    *[st.lists(words | endings, max_size=10).map("".join)] * 3,
    st.text("ab é$\\1", max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_an_edit_changes_no_other_byte(head, middle, tail, new, encoding):
    before = f"{head}<OLD{middle}>{tail}"
    old = f"OLD{middle}>".replace("\r\n", "\n")
    edited = edit(Text.of(before.encode(encoding), "f"), old, old.replace("OLD", new))
    assert edited.encode() == before.replace("OLD", new).encode(encoding)


@seed(7)
@quick
@given(*[st.lists(st.sampled_from(["a\n", "b\n", "c\n", "d\n" * 30]), max_size=30)] * 2)
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    old, new = "".join(old), "".join(new)
    rest, made, done = old.splitlines(), [], 0
    for line in compare(old.encode(), new.encode()):
        if place := re.match(r"@@ -(\d+)", line):
            made, done = made + rest[done : (start := max(int(place[1]) - 1, 0))], start
            continue
        assert line[0] == "+" or rest[done] == line[1:]
        made, done = made + [line[1:]] * (line[0] != "-"), done + (line[0] != "+")
    assert made + rest[done:] == new.splitlines()
