import errno
import os
import random
from pathlib import Path

import pytest
from support.requests import results

from seshat_jupyter import TurnError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.testing import call, reply

PROJECT = {"a.txt": "one a", "b.txt": "b", "d/c.txt": "one c", "d/e/f.csv": "f"}


def renaming(pattern, old, new):
    return {"operation": "rename", "pattern": pattern, "rename_from": old, "rename_to": new}


@pytest.fixture(params=["one disk", "two disks"])
def project(request, files, monkeypatch):
    if request.param == "two disks":
        rename = os.rename

        def across(source, target, *, src_dir_fd=None, dst_dir_fd=None):
            shelves = seshat_home().glob("versions/*/content")
            on_shelf = {shelf.stat().st_ino for shelf in shelves}
            if len({os.fstat(fd).st_ino in on_shelf for fd in (src_dir_fd, dst_dir_fd)}) == 2:
                raise OSError(errno.EXDEV, "")
            rename(source, target, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)

        monkeypatch.setattr(os, "rename", across)
    files.put(PROJECT)
    Path("d/e").chmod(0o750)
    Path("d/empty").mkdir()
    Path("d/link").symlink_to("c.txt")
    return files


def test_each_change_is_undone_and_redone(project):
    states = [project.state()]
    for tool, arguments, there, gone in [
        ("mkdir", {"path": "x/y"}, "x/y", ""),
        ("copy", {"source": "d", "destination": "x/z/d"}, "x/z/d/e/f.csv", ""),
        ("write", {"path": "x/z/d/c.txt", "content": "new"}, "x/z/d/link", ""),
        ("move", {"source": "a.txt", "destination": "b.txt", "overwrite": True}, "b.txt", "a.txt"),
        ("move", {"source": "d", "destination": "m/d"}, "m/d/empty", "d"),
        ("delete", {"path": "m/d/link"}, "m/d/c.txt", "m/d/link"),
        ("batch", renaming("m/**/*.{csv,txt}", ".", "_1."), "m/d/e/f_1.csv", "m/d/c.txt"),
        ("batch", {"operation": "delete", "pattern": "**/*.csv"}, "b.txt", "m/d/e/f_1.csv"),
        ("delete", {"path": "m", "recursive": True}, "x", "m"),
    ]:
        project.ok(tool, **arguments)
        states.append(project.state())
        assert (there in states[-1], gone in states[-1]) == (True, False)
    for state in states[-2::-1]:
        project.session.undo()
        assert project.state() == state
    for state in states[1:]:
        project.session.redo()
        assert project.state() == state


@pytest.mark.parametrize("seed", range(4))
def test_any_turn_of_changes_is_undone_exactly(model, start, seed):
    (files := start(permission_mode="bypass")).put(PROJECT)
    chance, before, calls = random.Random(seed), files.state(), []
    for n in range(40):
        one, other = chance.sample([*PROJECT, "d", "d/e", "g", "g/c.txt", "g/e"], 2)
        both = {"source": one, "destination": other, "overwrite": True}
        choices = [call("copy_file", **both), call("move_file", **both)] * 2
        choices += [call("write_file", path=one, content=str(n))] * 2
        choices += [
            call("create_directory", path=one),
            call("remove_file", path=one, recursive=True),
        ]
        calls.append(chance.choice(choices))
    model.add(reply(*calls), "Done.")
    records = files.session.submit_message("go").calls
    assert sum(record.status == "done" for record in records) > 8
    after = files.state()
    files.session.undo()
    assert files.state() == before
    files.session.redo()
    assert files.state() == after


@pytest.mark.parametrize(
    ("tool", "arguments", "theirs"),
    [
        ("remove_file", {"path": "d", "recursive": True}, "d/mine"),
        ("move_file", {"source": "a.txt", "destination": "n"}, "a.txt"),
        ("copy_file", {"source": "d", "destination": "n"}, "n/e/f.csv"),
    ],
)
def test_undo_does_not_lose_later_work(project, tool, arguments, theirs):
    before = project.state()
    project.ok(tool, **arguments)
    project.put({theirs: "mine"})
    after = project.state()
    with pytest.raises(TurnError, match="You have changed"):
        project.session.undo()
    project.session.undo(force=True)
    assert project.state() == before
    project.session.redo()
    assert project.state() == after


def test_a_huge_file_is_moved_removed_and_restored_without_a_copy(files):
    files.put({"big.csv": "a\n"})
    os.truncate("big.csv", 10**10)
    inode = Path("big.csv").stat().st_ino
    files.ok("move_file", source="big.csv", destination="data/big.csv")
    assert "10.0 GB" in files.ok("remove_file", path="data", recursive=True)
    files.session.undo()
    files.session.undo()
    assert Path("big.csv").stat().st_ino == inode


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("remove_file", {"path": "d"}, "set recursive"),
        ("remove_file", {"path": "", "recursive": True}, "workspace itself"),
        ("remove_file", {"path": "none"}, "does not exist"),
        ("remove_file", {"path": "clone", "recursive": True}, "clone/.git"),
        ("create_directory", {"path": "a.txt"}, "not a folder"),
        ("create_directory", {"path": "a.txt/x"}, "is a file"),
        ("move_file", {"source": "a.txt", "destination": "b.txt"}, "set overwrite"),
        ("move_file", {"source": "a.txt", "destination": "d", "overwrite": True}, "d/a.txt"),
        ("move_file", {"source": "d", "destination": "d/e/x"}, "inside the other"),
        ("copy_file", {"source": "a.txt", "destination": "a.txt", "overwrite": True}, "the same"),
        ("batch", {"operation": "delete", "files": ["a.txt", "none"]}, "does not exist"),
        ("batch", {"operation": "delete", "pattern": "*.none"}, "No file matches"),
        ("batch", renaming("*.txt", "a", "b"), "exists"),
        ("batch", renaming("*.txt", "a", "../a"), "cannot name"),
    ],
)
def test_bad_calls_change_nothing(files, tool, arguments, cause):
    files.put(PROJECT | {"clone/.git/config": ""})
    assert cause in files.refused(tool, **arguments)


def test_removing_a_link_leaves_what_it_leads_to(files, outside):
    Path("data").symlink_to(outside)
    assert "only the link" in files.ok("remove_file", path="data/", recursive=True)
    assert (files.state(), (outside / "far.csv").exists()) == ({}, True)


def test_a_folder_does_not_carry_guarded_files_along(start):
    (files := start(deny=["*(path:*.csv)"])).put(PROJECT | {"d/.env": "K=1"})
    assert "without d/.env, d/e/f.csv" in files.ok("copy_file", source="d", destination="n")
    assert [name for name in sorted(files.state()) if name.startswith("n/")] == ["n/c.txt", "n/e"]
    assert "rule" in files.refused("remove_file", path="d", recursive=True)
    assert "rule" in files.refused("move_file", source="d", destination="m")


def test_batch_replaces_everywhere_or_nowhere(files):
    others = {"n.ipynb": "one", ".seshat/x.md": "one", "x.bin": b"\0\1one", ".env": "one"}
    files.put(PROJECT | others)
    arguments = {"operation": "replace", "pattern": "**", "search": "one", "replacement": "two"}
    before = files.state()
    assert "-one c" in files.ok("batch", **arguments, dry_run=True)
    assert files.state() == before
    Path("d/c.txt").chmod(0o444)
    assert "read-only" in files.refused("batch", **arguments)
    Path("d/c.txt").chmod(0o644)
    said = files.ok("batch", **arguments)
    assert [
        name for name, (_, content) in sorted(files.state().items()) if b"two" in (content or b"")
    ] == ["a.txt", "d/c.txt"]
    assert all(name in said for name in others)


def test_a_file_added_while_the_card_waits_is_not_removed(model, start):
    files = start(on_approval=lambda request: Path("d/late").write_text("x") == 1)
    files.put(PROJECT)
    model.add(call("remove_file", path="d", recursive=True), "Done.")
    files.session.submit_message("go")
    assert ("has changed" in results(model)[0], Path("d/late").exists()) == (True, True)
