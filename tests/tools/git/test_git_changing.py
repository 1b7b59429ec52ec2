import asyncio
import shutil
from pathlib import Path

import pytest

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.tools.git import commits, repository
from seshat_jupyter.tools.git.worktrees import create_worktree, remove_worktree, unsaved_work


def test_a_folder_is_staged_without_what_should_stay_out(repo, monkeypatch, tmp_path):
    monkeypatch.setattr(commits, "LARGE_BYTES", 100)
    repo.commit({"gone": "", ".gitignore": "*.log\n"})
    (repo.path / "gone").unlink()
    (repo.path / "link").symlink_to(tmp_path)
    names = ["a.py", ".env", "private/x", ".ipynb_checkpoints/n.ipynb", "x.log"]
    repo.write(dict.fromkeys(names, "x") | {"big.csv": "x" * 101})
    repo.open(deny=["*(path:private/**)"])
    assert ".env: it may hold secrets" in repo.ok("git_add", paths=["."])
    assert repo.git("diff", "--cached", "--name-only", "--no-renames").split() == [
        "a.py",
        "gone",
        "link",
    ]
    repo.ok("git_add", paths=["big.csv"])
    assert "big.csv" in repo.staged()
    assert "ignored" in repo.fails("git_add", paths=["x.log"])
    assert "There is no *.py" in repo.fails("git_add", paths=["*.py"])
    assert "Denied" in repo.fails("git_add", paths=["private/x"])


def test_the_commit_card_shows_all_that_is_committed(repo, propose):
    repo.write({"sub/a.py": "x = 1\n", "sub/.env": "hunter", "other": "far", "sub/later": ""})
    repo.git("add", "sub/a.py", "sub/.env", "other")
    repo.script(".git/hooks/commit-msg", "true")
    message = "--amend é $(x)\n\n# 12 is fixed"
    record, [request] = propose("git_commit", message=message, options={"workspace": "sub"})
    card = request.preview.text
    assert request.level == "dangerous" and card.startswith("Commit to main:\n\n    --amend é")
    for expected in ("+x = 1", ".env: it may hold", "../other: it is outside", "hooks: commit-msg"):
        assert expected in card
    assert "hunter" not in card and "later" not in card
    assert "(3 files) on main" in record.result.text
    assert repo.git("log", "--format=%B") == message


def test_only_what_was_approved_is_committed(repo, propose):
    assert "Nothing is staged" in repo.fails("git_commit", message="x")
    repo.write({"a": "1"})
    repo.git("add", "a")
    assert "empty" in repo.fails("git_commit", message=" ")

    def stage_more():
        repo.write({"a": "2"})
        return repo.git("add", "a") == ""

    record, _ = propose("git_commit", message="x", answer=stage_more)
    assert "nothing was committed" in record.result.text
    assert not repo.git("log", "--all")


def test_hooks_run_without_keys_input_or_endless_time(repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    repo.write({"a": "1", "b": ""})
    repo.git("add", "a")
    repo.script(".git/hooks/pre-commit", 'read x; echo "lint [$OPENAI_API_KEY]"; exit 1')
    assert "lint []" in repo.fails("git_commit", message="x")
    repo.script(".git/hooks/pre-commit", "sleep 60")
    with monkeypatch.context() as patch:
        patch.setattr(repository, "WRITE_SECONDS", 0.3)
        assert "was stopped" in repo.fails("git_commit", message="x")
    repo.script(".git/hooks/pre-commit", "git add b")
    assert "A hook changed what was committed: b." in repo.ok("git_commit", message="x")


def test_a_merge_with_a_conflict(repo):
    repo.git("config", "core.editor", "sleep 60;")
    repo.ok("git_branch", action="create", name="trunk")
    repo.commit({"é": "base\n"})
    repo.ok("git_branch", action="create", name="side")
    repo.commit({"é": "theirs\n"})
    assert "modified: é" in repo.ok("git_branch", action="switch", name="trunk")
    repo.commit({"é": "ours\n"})
    assert "conflicts in é" in repo.fails("git_branch", action="merge", name="side")
    repo.ok("git_branch", action="abort_merge")
    assert Path("é").read_text() == "ours\n"
    repo.fails("git_branch", action="merge", name="side")
    assert "merge is in progress.\nConflicts (1):\n  both modified: é" in repo.ok("git_status")
    assert "+<<<<<<< HEAD" in repo.ok("git_diff")
    assert "in conflict: é" in repo.ok("git_diff", staged=True)
    assert "Resolve the conflicts in é" in repo.fails("git_commit", message="x")
    assert "conflict markers" in repo.ok("git_add", paths=["."])
    repo.write({"é": "ours\n"})
    assert "resolved: é" in repo.ok("git_add", paths=["."])
    repo.ok("git_commit", message="Merge")
    assert len(repo.git("log", "-1", "--format=%P").split()) == 2
    assert "Deleted side" in repo.ok("git_branch", action="delete", name="side")


def test_branch_names_are_never_options(repo):
    repo.commit({"a": ""})
    for action in ("create", "switch", "merge", "delete"):
        for name in ("--orphan=x", "-", "@{-1}", "a b", "HEAD"):
            assert "cannot name a branch" in repo.fails("git_branch", action=action, name=name)
    assert "not a commit" in repo.fails("git_branch", action="create", name="x", start_point="-f")
    assert "Did you mean main" in repo.fails("git_branch", action="switch", name="mian")


def test_branches_lose_no_work(repo, propose):
    repo.commit({"a": ""})
    repo.git("switch", "-c", "side")
    repo.commit({"data/x.csv": "old"}, "Only here")
    repo.git("switch", "main")
    repo.commit({".gitignore": "data/\n"})
    repo.write({"data/x.csv": "precious"})
    for action in ("switch", "merge"):
        assert "overwrite data/x.csv" in repo.fails("git_branch", action=action, name="side")
    assert Path("data/x.csv").read_text() == "precious"
    repo.open(deny=["*(path:data/**)"])
    assert "deny rule" in repo.fails("git_branch", action="switch", name="side")
    assert "1 commit that no other" in repo.fails("git_branch", action="delete", name="side")
    record, requests = propose("git_branch", action="list")
    assert "side" in record.result.text and not requests
    record, [request] = propose("git_branch", action="delete", name="side", force=True)
    assert request.level == "dangerous" and "Only here" in request.preview.text
    assert not repo.git("branch", "--list", "side")
    repo.git("switch", "--detach")
    repo.commit({"b": ""})
    assert "on no branch" in repo.fails("git_branch", action="switch", name="main")


def test_switching_to_a_remote_branch_tracks_it(repo, tmp_path):
    repo.git("remote", "add", "origin", str(tmp_path))
    repo.git("update-ref", "refs/remotes/origin/fix/a", repo.commit({"a": ""}))
    repo.ok("git_branch", action="switch", name="fix/a")
    assert "0 ahead of origin/fix/a" in repo.ok("git_status")


def test_a_worktree_moves_the_workspace_only(repo):
    assert "Commit first" in repo.fails("enter_worktree")
    repo.commit({"sub/a": "1\n"})
    repo.open(workspace="sub")
    assert "not in a worktree" in repo.fails("exit_worktree")
    repo.ok("enter_worktree", name="try")
    inside = repo.path / "sub/.worktrees/try/sub"
    assert state_of(repo.session).host.workspace == inside and Path.cwd() == repo.path
    assert "already" in repo.fails("enter_worktree")
    (inside / "a").write_text("2\n")
    repo.ok("git_add", paths=["a"])
    assert "on worktree-try" in repo.ok("git_commit", message="Try")
    assert "Unmerged commits (1)" in repo.fails("exit_worktree", action="remove")
    repo.ok("exit_worktree")
    assert state_of(repo.session).host.workspace == repo.path / "sub"
    assert not repo.git("status", "--short") and Path("sub/a").read_text() == "1\n"
    repo.ok("git_branch", action="merge", name="worktree-try")
    assert Path("sub/a").read_text() == "2\n"
    assert "as it was kept" in repo.ok("enter_worktree", name="try")
    repo.ok("exit_worktree", action="remove")
    assert not inside.exists()


def test_removing_a_worktree_loses_nothing_unasked(repo):
    repo.commit({".gitignore": "*.parquet\n__pycache__/\n"})
    repo.ok("enter_worktree", name="w")
    repo.write({".worktrees/w/result.parquet": "", ".worktrees/w/__pycache__/x": ""})
    assert "files (1):\n  result.parquet" in repo.fails("exit_worktree", action="remove")
    arguments = {"action": "remove", "discard_changes": True}
    assert (
        state_of(repo.session).tools.find("exit_worktree").effects(arguments).level == "dangerous"
    )
    repo.ok("exit_worktree", **arguments)
    assert not Path(".worktrees/w").exists() and repo.git("branch") == "* main"


def test_bad_worktrees_are_refused(repo, tmp_path):
    repo.commit({"a": ""})
    for name in ("../x", "-f", ".git", "a/b"):
        assert "cannot name a worktree" in repo.fails("enter_worktree", name=name)
    assert "cannot name a branch" in repo.fails("enter_worktree", branch="--force")
    assert "already" in repo.fails("enter_worktree", branch="main")
    repo.write({".worktrees/mine/x": ""})
    assert "not a worktree" in repo.fails("enter_worktree", name="mine")
    Path(".worktrees/out").symlink_to(tmp_path)
    assert "link" in repo.fails("enter_worktree", name="out")
    assert state_of(repo.session).host.workspace == repo.path


@pytest.mark.parametrize("branch", [None, "mine"])
def test_worktrees_without_a_session(repo, branch):
    repo.commit({"a": ""})
    repo.git("branch", "mine")

    async def use():
        made = await asyncio.gather(
            create_worktree(repo.path, "é", branch), *(create_worktree(repo.path) for _ in range(3))
        )
        assert all((each.workspace / "a").exists() for each in made)
        assert await unsaved_work(made[0]) == []
        await asyncio.gather(*map(remove_worktree, made))

    asyncio.run(use())
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main", "mine"]
    assert len(repo.git("worktree", "list").split("\n")) == 1


def test_a_deleted_worktree_does_not_stand_for_the_main_checkout(repo):
    repo.commit({"a": ""})
    repo.write({"a": "mine"})
    repo.git("add", "a")
    repo.ok("enter_worktree")
    shutil.rmtree(state_of(repo.session).host.workspace)
    assert "no longer exists" in repo.fails("git_commit", message="x")
    repo.ok("exit_worktree", action="remove")
    assert repo.git("branch") == "* main"


def test_a_folder_in_place_of_a_file_brings_no_secret_along(repo):
    repo.commit({"d": ""})
    Path("d").unlink()
    repo.write({"d/.env": "hunter", "d/a": "a"})
    repo.ok("git_add", paths=["."])
    assert repo.git("ls-files") == "d/a"
