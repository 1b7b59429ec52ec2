"""Rules hold in every checkout, and git neither shows a key nor destroys ignored data."""

import base64
import random
from pathlib import Path

import pytest

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.effects.saved_versions import SavedVersions

BODY = [base64.b64encode(random.Random(n).randbytes(48)).decode() for n in range(8)]
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *BODY, "-----END PRIVATE KEY-----\n"])


@pytest.mark.parametrize("folder", ["", "sub/"])
def test_a_rule_covers_the_same_path_in_every_checkout(repo, folder):
    repo.commit({f"{folder}data/raw/a.csv": "salary\n", f"{folder}b.txt": "open\n"})
    repo.open(workspace=repo.path / folder, deny=["*(path:data/raw/**)"])
    repo.ok("enter_worktree", name="x")
    main = repo.path / folder
    for path in ("data/raw/a.csv", f"../../{'../' * bool(folder)}data/raw/a.csv"):
        assert "forbids" in repo.fails("read_file", path=path)
    assert "salary" not in repo.ok("grep", pattern=".", path=str(main))
    repo.ok("exit_worktree")
    inside = f".worktrees/x/{folder}"
    assert "forbids" in repo.fails("read_file", path=f"{inside}data/raw/a.csv")
    assert "forbids" in repo.fails("move_file", source=f"{inside}data", destination="open")
    found = repo.ok("grep", pattern="salary|open", include_ignored=True)
    assert "salary" not in found and f"{inside}b.txt" in found
    repo.ok("enter_worktree", name="x")


def test_no_line_of_a_private_key_is_shown(repo):
    repo.commit({"notes.txt": f"{KEY}after\n"})
    repo.write({"notes.txt": f"{KEY}later\n"})
    said = repo.ok("git_diff") + repo.ok("git_blame", path="notes.txt", start_line=3)
    repo.commit({"notes.txt": "gone\n"})
    said += repo.ok("git_diff", revision="HEAD^!")
    assert [line for line in BODY if line in said] == []
    assert "+later" in said


@pytest.mark.parametrize("action", ["merge", "switch"])
@pytest.mark.parametrize(("theirs", "mine"), [("data", "data/a.csv"), ("data/a.csv", "data")])
def test_ignored_data_does_not_make_way_for_a_file_or_folder(repo, action, theirs, mine):
    repo.commit({"a": ""})
    repo.git("switch", "-c", "other")
    repo.commit({theirs: "theirs"})
    repo.git("switch", "main")
    repo.commit({".gitignore": "data\n"})
    repo.write({mine: "a week of work"})
    result = repo.session.call_tool("git_branch", {"action": action, "name": "other"})
    assert Path(mine).is_file() and Path(mine).read_text() == "a week of work"
    assert result.is_error and "which git ignores" in result.text


def test_what_a_killed_kernel_leaves_keeps_its_name_and_is_passed_over(repo):
    repo.commit({"a": ""})
    repo.write({"sales.csv": "needle\n", ".seshat-0123456789ab.tmp": "needle\n"})
    SavedVersions(seshat_home(), repo.path).slot(repo.path / "big.csv", 7, beside=True).write_text(
        "needle\n"
    )
    repo.ok("remove_file", path="sales.csv")
    kept = SavedVersions(seshat_home(), repo.path).listing()
    assert {saved.content.name for saved in kept} == {"sales.csv", "big.csv"}
    assert ".seshat-undo" not in repo.git("status", "--porcelain")
    assert repo.ok("grep", pattern="needle", include_ignored=True) == "No match."
    repo.ok("git_add", paths=["."])
    assert repo.staged() == set()
