import errno
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.store.workspace import safe_paths
from seshat_jupyter.store.workspace.files import (
    ABSENT,
    read_file,
    sha256,
    write_file,
)
from seshat_jupyter.store.workspace.versions import FileCheckpoint

unix = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix")

PRELUDE = """
import sys
from pathlib import Path
from seshat_jupyter.store.workspace.files import *
path = Path(sys.argv[1])
"""


@pytest.fixture(params=["by descriptor", "by path"])
def path(request, monkeypatch):
    if request.param == "by path":
        monkeypatch.setattr(safe_paths, "_BY_DESCRIPTOR", False)
    (made := Path.cwd() / "a.txt").write_bytes(b"old")
    return made


def start(code, path):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code, path], stdout=subprocess.PIPE)


@unix
def test_a_write_keeps_the_mode_creates_parents_and_leaves_no_litter(path):
    path.chmod(0o751)
    assert write_file(path, b"new", sha256(b"old")) == sha256(b"new")
    write_file(path.parent / "x" / "y" / "b", b"b", ABSENT)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o751)
    assert sorted(found.name for found in path.parent.rglob("*")) == ["a.txt", "b", "x", "y"]


def test_refused_writes_leave_the_original(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "")

    with pytest.raises(ToolError, match="changed since"):
        write_file(path, b"new", sha256(b"other"))
    with pytest.raises(ToolError, match="already exists"):
        write_file(path, b"new", ABSENT)
    monkeypatch.setattr(os, "fsync", full)
    undo = FileCheckpoint(path.parent)
    with pytest.raises(ToolError, match="disk is full"):
        write_file(path, b"new", undo=undo)
    path.chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        write_file(path, b"new")
    assert (path.read_bytes(), list(path.parent.iterdir()), undo.names) == (b"old", [path], [])


@unix
@pytest.mark.parametrize(
    ("name", "cause"),
    [("pipe", "pipe"), ("folder", "a folder"), ("link", "a link"), ("linked/a.txt", "a link")],
)
def test_only_regular_files_are_reached_and_through_no_link(path, name, cause):
    os.mkfifo("pipe")
    Path("folder").mkdir()
    Path("link").symlink_to(path)
    Path("linked").symlink_to(path.parent)
    for attempt in (lambda p: read_file(p, 10), lambda p: write_file(p, b"new")):
        with pytest.raises(ToolError, match=cause):
            attempt(path.parent / name)
    assert path.read_bytes() == b"old"


def test_the_size_limit_is_exact(path):
    assert read_file(path, 3) == b"old"
    with pytest.raises(ToolError, match="past the limit"):
        read_file(path, 2)


def test_a_checkpoint_reverses_creation_change_and_deletion(path):
    def state():
        return {p.name: (p.read_bytes(), p.stat().st_mode) for p in path.parent.iterdir()}

    (gone := path.with_name("gone")).write_bytes(b"gone")
    gone.chmod(0o700)
    before, undo = state(), FileCheckpoint(path.parent)
    for target, content in [(path, b"1"), (path, b"2"), (gone, None), (path.with_name("n"), b"n")]:
        write_file(target, content, undo=undo)
    assert (undo.names, undo.conflicts()) == (["a.txt", "gone", "n"], [])
    path.write_bytes(b"the person's")
    after = state()
    assert undo.conflicts() == ["a.txt"]
    undo.swap()
    assert (state(), undo.conflicts()) == (before, [])
    undo.swap()
    assert state() == after


def test_someone_elses_change_between_two_writes_is_a_conflict(path):
    undo = FileCheckpoint(path.parent)
    write_file(path, b"1", undo=undo)
    path.write_bytes(b"1 and theirs")
    write_file(path, b"2 and theirs", undo=undo)
    assert undo.conflicts() == ["a.txt"]


def test_two_writers_lose_no_update():
    (path := Path.cwd() / "count").write_text("0")
    code = """
import time
path.with_name(f"ready{id(path)}{time.time_ns()}").touch()
while len(list(path.parent.glob("ready*"))) < 2:
    time.sleep(0.001)
done = 0
while done < 60:
    old = read_file(path, 100)
    try:
        write_file(path, b"%d" % (int(old) + 1), sha256(old))
        done += 1
    except StaleFileError:
        pass
"""
    for writer in [start(code, path), start(code, path)]:
        writer.communicate()
    assert path.read_text() == "120"


def test_a_killed_writer_leaves_the_old_content_or_the_new():
    path, chance = Path.cwd() / "big", random.Random(5)
    code = """
for n in range(10**6):
    write_file(path, bytes([n % 256]) * 2_000_000)
    print(flush=True)
"""
    for _ in range(4):
        with start(code, path) as writer:
            writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.03))
            writer.kill()
        content = path.read_bytes()
        assert content == content[:1] * 2_000_000 != b""
