import json
import os

import pytest

from seshat_jupyter.documents.ipynb.cells import new_cell

ODD = [
    "données 日本.csv",
    "-n",
    ":(glob)*",
    'a "b"\\c',
    "tab\there",
    "new\nline",
    "a => b",
    "[x].py",
]


def notebook(*cells, ids=True):
    cells = [new_cell("code", cell) if isinstance(cell, str) else cell for cell in cells]
    cells = [
        {key: value for key, value in cell.items() if ids or key != "id"}
        | {"source": cell["source"].splitlines(True)}
        for cell in cells
    ]
    return json.dumps(
        {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1
    )


def test_before_the_first_commit(repo):
    repo.write({"a.py": "x = 1\n", "b.py": ""})
    repo.git("add", "a.py")
    assert repo.ok("git_status").split("\n") == [
        "On branch main, which has no commits yet.",
        *("Staged (1):", "  added: a.py", "Untracked (1):", "  b.py"),
    ]
    assert "+x = 1" in repo.ok("git_diff")
    assert "+x = 1" in repo.ok("git_diff", staged=True)
    assert repo.ok("git_log") == "There are no commits yet."
    assert "never been committed" in repo.fails("git_blame", path="a.py")


def test_outside_a_repository(repo, tmp_path):
    repo.open(workspace=tmp_path)
    assert "not in a git repository" in repo.fails("git_status")


def test_revisions_and_a_detached_head(repo, monkeypatch):
    first = repo.commit({"a": "one\n"}, "First")
    repo.commit({"a": "two\n"}, "Second")
    repo.git("switch", "--detach", first)
    repo.commit({"b": "side\n"}, "Side")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert "HEAD is detached" in repo.ok("git_status")
    assert "+one" in repo.ok("git_diff", revision=f"{first}^!")
    assert "deleted: b" in repo.ok("git_diff", revision="HEAD..main")
    assert "deleted: b" not in (since := repo.ok("git_diff", revision="HEAD...main"))
    assert "-one\n+two" in since
    assert "Ada: Second" in (log := repo.ok("git_log", revision="HEAD..main"))
    assert "First" not in log
    assert repo.ok("git_log", limit=1).endswith(
        f"Side\n[Older ones start at revision {first[:8]}.]"
    )
    assert "There is no typo" in repo.fails("git_diff", path="typo")
    assert "There is no typo" in repo.fails("git_status", path="typo")


def test_odd_names_are_only_names(repo):
    names = [*ODD, os.fsdecode(b"latin\xe9")]
    repo.commit(dict.fromkeys([*names, "x.py"], "old\n"))
    repo.write({name: f"new {number}\n" for number, name in enumerate([*names, "x.py"])})
    assert "modified: données 日本.csv" in repo.ok("git_status")
    assert repo.ok("git_diff").count("+new") == len(names) + 1
    for number, name in enumerate(ODD):
        diff = repo.ok("git_diff", path=name)
        assert diff.count("+new") == 1 and f"+new {number}" in diff and "(+1 −1)" in diff
    assert "not committed yet" in repo.ok("git_blame", path="-n")
    repo.ok("git_add", paths=[":(glob)*", "-n", "[x].py"])
    assert repo.staged() == {":(glob)*", "-n", "[x].py"}
    repo.ok("git_add", paths=["."])
    assert repo.staged() == {*names, "x.py"}


@pytest.mark.parametrize("tool", ["git_diff", "git_log"])
def test_a_revision_is_never_an_option_or_a_file(repo, tool):
    repo.commit({"d/.env": "hunter"})
    for revision in ["--output=made", "HEAD..--output=made", "HEAD:d", ":d/.env", "HEAD^{tree}"]:
        assert "is not a commit" in repo.fails(tool, revision=revision)
    assert "NUL" in repo.fails(tool, revision="a\0b")
    assert not (repo.path / "made").exists()


def test_kinds_of_change(repo):
    repo.commit(
        {"same.bin": b"\0a", "p.bin": b"\0a", "old": "a\nb\nc\n", "run": "", "l": b"\xe9\n"}
    )
    repo.git("mv", "old", "new")
    repo.write({"p.bin": b"\0b", "l": b"caf\xe9\r\n"})
    (repo.path / "run").chmod(0o755)
    os.utime(repo.path / "same.bin", (1, 1))
    index = (repo.path / ".git/index").read_bytes()
    diff = repo.ok("git_diff")
    for expected in ("renamed: old → new", "[Binary", "from 644 to 755", "+caf"):
        assert expected in diff
    assert "same.bin" not in diff + repo.ok("git_status")
    assert (repo.path / ".git/index").read_bytes() == index


def test_a_long_diff_leaves_room_for_the_other_files(repo):
    repo.commit({"a.csv": "", "z.py": ""})
    repo.write({"a.csv": "".join(f"{n},x\n" for n in range(100_000)), "z.py": "kept = 1\n"})
    diff = repo.ok("git_diff")
    assert len(diff) < 12_000 and "+kept = 1" in diff and "left out" in diff


@pytest.mark.parametrize("ids", [True, False])
def test_notebooks_are_cells(repo, ids):
    def shows(source, data):
        output = {"output_type": "display_data", "metadata": {}, "data": data}
        return new_cell("code", source) | {"outputs": [output]}

    old = ["import os", "a = load()\nb = a + 1", "gone()", shows("score", {"text/plain": "0.5"})]
    new = ["import os", "a = load()\nb = a + 2", shows("score", {"text/plain": "0.9"})]
    repo.commit({"n.ipynb": notebook(*old, ids=ids)})
    repo.write({"n.ipynb": notebook(*new, shows("plot(é)", {"image/png": "QUJD" * 99}), ids=ids)})
    expected = [
        *("@@ deleted old cell 3 (gone()), code @@", "-gone()"),
        *("@@ changed cell 2 (a = load()), code @@", " a = load()", "-b = a + 1", "+b = a + 2"),
        *("@@ added cell 4 (plot(é)), code @@", "+plot(é)"),
        *("@@ cell 3 (score): changed output @@", "-0.5", "+0.9"),
        *("@@ cell 4 (plot(é)): new output @@", "+[image/png]"),
    ]
    assert repo.ok("git_diff").partition("+++ n.ipynb\n")[2].split("\n") == expected
    repo.commit({})
    assert repo.ok("git_diff", revision="HEAD^!").endswith("\n".join(expected))


def test_a_notebook_that_was_only_run_again_or_is_broken(repo):
    cell = new_cell("code", "x")
    repo.commit({"n.ipynb": notebook(cell)})
    repo.write({"n.ipynb": notebook(cell | {"execution_count": 7})})
    assert "No source or output differs" in repo.ok("git_diff")
    repo.write({"n.ipynb": "<<<<<<< HEAD\n" + notebook(cell)})
    assert "merge conflict at line 1" in (diff := repo.ok("git_diff"))
    assert "+<<<<<<< HEAD" in diff


def test_blame(repo):
    first = repo.commit({"a.py": "one\ntwo\n", "n.ipynb": notebook("x = 1", 'y = "é"')}, "First")
    second = repo.commit({"a.py": "one\n2\nthree"}, "Second")
    lines = repo.ok("git_blame", path="a.py", end_line=99).split("\n")
    assert [line.split()[0] for line in lines] == [first[:8], "1", second[:8], "2", "3"]
    assert lines[2].endswith("Ada: Second")
    assert "has 3 lines" in repo.fails("git_blame", path="a.py", start_line=4)
    cells = repo.ok("git_blame", path="n.ipynb", start_line=2)
    assert cells.startswith(f"Cell 2, {first[:8]}") and cells.endswith('2 y = "é"')


def test_secret_and_denied_files_stay_closed(repo):
    files = [".env", "private/a.csv", "notes.txt", "asked.txt", "unread.txt"]
    repo.commit({name: f"earlier {name}\n" * 9 for name in files} | {"d": "file\n", "a.py": ""})
    (repo.path / "d").unlink()
    repo.write(dict.fromkeys([*files, "d/.env"], "hunter\n") | {"a.py": "shown\n"})
    repo.git("add", "--all")
    deny = ["*(path:private/**)", "git_diff(notes.txt)", "read_file(unread.txt)"]
    repo.open(deny=deny, ask=["*(path:asked.txt)"])
    for arguments in ({}, {"staged": True}, {"revision": "HEAD^!"}):
        diff = repo.ok("git_diff", **arguments)
        assert "hunter" not in diff and "earlier" not in diff and "private" not in diff
        assert "it may hold secrets" in diff and "by a deny rule: 3 files" in diff
    assert "+shown" in repo.ok("git_diff")
    assert "private" not in repo.ok("git_status")
    assert "Denied" in repo.fails("git_blame", path="private/a.csv")
    assert "forbids it" in repo.fails("git_blame", path="unread.txt")


def test_a_renamed_secret_stays_closed(repo):
    repo.commit({".env": "same\n" * 20 + "hunter\n"})
    repo.git("mv", ".env", "settings")
    repo.write({"settings": "same\n" * 20})
    assert "hunter" not in repo.ok("git_diff")


def test_a_subfolder_is_the_limit_until_the_person_agrees(repo, propose):
    repo.commit({"sub/a": "", "other/b": "", "other/.env": ""})
    repo.commit({"other/b": "1\n"}, "Elsewhere")
    repo.write({"sub/a": "inside\n", "other/b": "outside\n", "other/.env": "hunter\n"})
    options = {"workspace": repo.path / "sub"}
    repo.open(**options)
    seen = "".join(repo.ok(tool) for tool in ("git_status", "git_diff", "git_log"))
    assert "modified: a" in seen and "+inside" in seen
    assert "other/" not in seen and "outside" not in seen and "Elsewhere" not in seen
    record, [request] = propose("git_diff", path="..", options=options)
    assert "outside the workspace" in request.reason
    assert "+outside" in record.result.text and "hunter" not in record.result.text
    record, [request] = propose("git_diff", path="other/.env")
    assert "secrets" in request.reason and "+hunter" in record.result.text


def test_a_link_is_not_followed(repo, tmp_path):
    (tmp_path / "n.ipynb").write_text(notebook("hunter"))
    repo.commit({"n.ipynb": notebook("x"), "d/n.ipynb": notebook("x")})
    for name in ("n.ipynb", "d/n.ipynb"):
        (repo.path / name).unlink()
    (repo.path / "d").rmdir()
    (repo.path / "d").symlink_to(tmp_path)
    (repo.path / "n.ipynb").symlink_to(tmp_path / "n.ipynb")
    assert "type changed: n.ipynb" in (diff := repo.ok("git_diff"))
    assert "hunter" not in diff


def test_schema_privacy_sends_no_lines_or_messages(repo):
    repo.commit({"a.csv": "ZQX\n"}, "About ZQX")
    repo.write({"a.csv": "ZQX2\nZQX\n"})
    for tool in ("git_diff", "git_log", "git_blame"):
        result = repo.session.call_tool(tool, {"path": "a.csv"})
        assert "ZQX" in result.text and "ZQX" not in result.without_values
