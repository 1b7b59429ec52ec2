import errno
import os
import sys
from hashlib import sha256
from pathlib import Path

import pytest
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools.files import formatters, replacement

A = Path("a.py")


def envelope(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            {"old_text": "x = ", "new_text": ""},
            "ambiguous: it is in a.py more than once (line 1, 2)",
        ),
        ({"old_text": "aa", "new_text": ""}, "ambiguous"),
        ({"old_text": r"x = \w", "new_text": "", "regex": True}, "ambiguous"),
        ({"old_text": "x  =  1", "new_text": ""}, "Line 1 starts the same words"),
        ({"old_text": "", "new_text": "y"}, "empty"),
        ({"old_text": "1"}, "Give either"),
        ({"old_text": "1", "new_text": "\ud800"}, "U+D800"),
        ({"old_text": "(", "new_text": "", "regex": True}, "Bad regular expression"),
        ({"old_text": "1", "new_text": r"\3", "regex": True}, "invalid group"),
        ({"old_text": "1", "new_text": "2", "expected_sha256": "0" * 64}, "has changed"),
        ({"edits": [{"old_text": "1", "new_text": "2"}] * 2}, "because of edit 2"),
    ],
)
def test_a_bad_edit_changes_nothing(files, arguments, cause):
    A.write_text("x = 1\nx = aaa\n")
    assert cause in files.refused("edit_file", path="a.py", **arguments)


def test_edits_leave_odd_bytes_mixed_endings_and_the_mode_alone(files):
    A.write_bytes(old := "é é é\r\nb\nc\r\nd\n".encode() + b"\xff\x0c end")
    A.chmod(0o750)
    mode, digest = A.stat().st_mode, sha256(old).hexdigest().upper()
    files.ok("edit", path="a.py", old_text="b\nc\nd", new_text="b\nC\nd", expected_sha256=digest)
    files.ok(
        "edit", path="a.py", old_text="^([bC])$", new_text=r"\1\1", regex=True, replace_all=True
    )
    assert (A.read_bytes(), A.stat().st_mode) == (old.replace(b"b\nc", b"bb\nCC"), mode)


def test_a_runaway_regex_is_stopped(files, monkeypatch):
    monkeypatch.setattr(replacement, "REGEX_SECONDS", 0.3)
    A.write_text("a" * 60 + "!")
    said = files.refused("edit_file", path="a.py", old_text="(a+)+$", new_text="", regex=True)
    assert "stopped after" in said


def test_a_write_does_not_overwrite_what_changed_since_it_was_read(files):
    files.ok("write_file", path="a.py", content="1")
    A.write_text("the person's")
    assert "has changed" in files.refused("write_file", path="a.py", content="2")
    files.ok("read_file", path="a.py")
    files.ok("write_file", path="a.py", content_base64="AAE=")
    assert A.read_bytes() == b"\0\1"
    assert "changed" in files.refused("write_file", path="n", content="", expected_sha256="0" * 64)


def test_notebooks_read_only_files_and_the_outside_are_refused(files, outside):
    files.put({"n.ipynb": "{}", "a.py": "1"})
    A.chmod(0o444)
    for path, cause in [
        ("n.ipynb", "notebook_edit"),
        ("a.py", "read-only"),
        (str(outside / "far.csv"), "outside the workspace"),
    ]:
        assert cause in files.refused("write_file", path=path, content="2")
        assert cause in files.refused("apply_patch", patch=envelope(f"*** Delete File: {path}"))
    assert (outside / "far.csv").read_text() == "needle\n"


PATCH = envelope(
    *("*** Add File: new/deep/n.txt", "+hello", "*** Delete File: old.txt"),
    *("*** Update File: a.py", "*** Move to: src/b.py", "@@ def g():", "-    pass", "+    return"),
)
PROJECT = {"a.py": "def f():\r\n    pass\r\n\r\ndef g():\r\n    pass", "old.txt": "old"}


def test_a_patch_follows_its_hint_and_is_undone(files):
    files.put(PROJECT)
    A.chmod(0o755)
    before = files.state()
    files.ok("apply_patch", patch=PATCH)
    assert sorted(after := files.state()) == [
        "new",
        "new/deep",
        "new/deep/n.txt",
        "src",
        "src/b.py",
    ]
    assert after["src/b.py"] == (
        before["a.py"][0],
        b"def f():\r\n    pass\r\n\r\ndef g():\r\n    return",
    )
    files.session.undo()
    assert files.state() == before
    files.session.redo()
    assert files.state() == after


@pytest.mark.parametrize("failing", [1, 2])
def test_a_full_disk_halfway_through_a_patch_changes_nothing(files, monkeypatch, failing):
    files.put(PROJECT)
    calls = []

    def fsync(_):
        calls.append(1)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(os, "fsync", fsync)
    assert "disk is full" in files.refused("apply_patch", patch=PATCH)
    assert state_of(files.session).timeline.done == []


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["*** Add File: a.py", "+x"], "already exists"),
        (["*** Update File: a.py", "*** Move to: old.txt"], "already exists"),
        (["*** Update File: a.py", "-    pass", "+x"], "fits at lines 2, 5"),
        (["*** Update File: a.py", "@@ def h():", "-    pass"], "hint"),
        (["*** Update File: a.py", "-nothing"], "does not match"),
        (["*** Update File: a.py", "pass"], "Line 5 of the patch"),
        (["*** Update File: latin.txt", "+x"], "not UTF-8"),
        (["*** Delete File: x.bin"], "binary"),
        (["*** Delete File: missing"], "does not exist"),
        (["*** Add File: first.txt/below", "+x"], "is a file"),
    ],
)
def test_a_bad_patch_changes_nothing(files, lines, cause):
    files.put(PROJECT | {"latin.txt": b"caf\xe9\n", "x.bin": b"\0\1\2"})
    patch = envelope("*** Add File: first.txt", "+x", *lines)
    assert cause in files.refused("apply_patch", patch=patch)


def test_hunks_see_earlier_ones(files):
    A.write_text("1")
    hunks = [
        {"path": p, "old_text": a, "new_text": b}
        for p, a, b in [("a.py", "1", "2"), ("./a.py", "2", "3")]
    ]
    assert "hunk 3" in files.refused("apply_patch", hunks=hunks * 2)
    files.ok("apply_patch", hunks=hunks)
    assert A.read_text() == "3"


def test_the_card_shows_a_diff_and_a_change_while_it_waits_is_kept(model, start):
    cards = []

    def approve(request):
        cards.append(request.preview)
        A.write_text("theirs")
        return True

    A.write_text("a\nb\n")
    model.add(call("edit_file", path="a.py", old_text="b", new_text="c"), "Done.")
    start(on_approval=approve).session.submit_message("go")
    assert [(card.language, card.text) for card in cards] == [
        ("diff", "--- a.py\n+++ a.py\n@@ -1,2 +1,2 @@\n a\n-b\n+c")
    ]
    assert (A.read_text(), "has changed" in results(model)[0]) == ("theirs", True)


def test_a_link_that_leads_outside_asks_and_names_its_target(model, start, outside):
    Path("data").symlink_to(outside)
    reasons = []
    calls = [call("read_file", path="data/far.csv"), call("glob", pattern="data/*.csv")]
    model.add(reply(*calls, call("write_file", path="data/far.csv", content="")), "Done.")
    files = start(permission_mode="accept_edits", on_approval=lambda r: reasons.append(r.reason))
    files.session.submit_message("go")
    assert [str(outside) in reason for reason in reasons] == [True] * 3
    assert (outside / "far.csv").read_text() == "needle\n"


def test_a_real_formatter_runs_and_is_undone_with_the_write(start):
    files = start(formatters={".py": [sys.executable, "-m", "ruff", "format", "--no-cache"]})
    said = files.ok("write_file", path="a.py", content="x=1")
    assert (A.read_text(), sha256(b"x = 1\n").hexdigest() in said) == ("x = 1\n", True)
    assert "Failed to parse" in files.ok("write_file", path="a.py", content="x=(")
    files.session.undo()
    files.session.undo()
    assert files.state() == {}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-formatter"], "could not be started"),
        ([sys.executable, "-c", "import sys; open(sys.argv[1], 'w'); sys.exit(3)"], "status 3"),
        ([sys.executable, "-c", "while True: print('x' * 999)"], "stopped after"),
    ],
)
def test_a_failed_formatter_is_reported_and_the_write_stands(start, monkeypatch, command, cause):
    monkeypatch.setattr(formatters, "SECONDS", 0.3 if "stopped" in cause else 30)
    assert cause in start(formatters={".py": command}).ok("write_file", path="a.py", content="x=1")
    assert A.read_text() == "x=1"


def test_agent_undo_in_a_real_kernel_restores_a_turn(model, files):
    files.put({"data/a.csv": "1", "a.py": "x"})
    before = files.state()
    calls = [
        call("remove_file", path="data", recursive=True),
        call("edit_file", path="a.py", old_text="x", new_text="y"),
        call("move_file", source="a.py", destination="src/a.py"),
    ]
    model.add(reply(*calls), "Done.")
    with Kernel("newest") as kernel:
        kernel.run("%agent_mode bypass")
        kernel.run("%agent tidy up")
        assert sorted(files.state()) == ["src", "src/a.py"]
        kernel.run("%agent_undo")
    assert files.state() == before
