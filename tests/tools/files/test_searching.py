import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.isolation import missing

from seshat_jupyter.tools.files import search


@pytest.fixture(params=["rg", "python"])
def engine(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setenv("PATH", "")
    elif not shutil.which("rg"):
        missing("ripgrep")
    elif "fall" not in request.node.name:
        monkeypatch.setattr(search, "WORKER", ("no-fallback",))


def names(said):
    return [line.split("  ")[0] for line in said.split("\n") if not line.startswith("[")]


def test_grep_gives_matches_with_context(files, engine):
    files.put({"a.py": "1\nfoo\n2\n3\n4\nFoo --x\n", "-é:1.txt": "\ufefffoo\r\n", "b": b"\0\1foo"})
    assert files.ok("grep", pattern="^foo$") == ("-é:1.txt:1:foo\na.py:2:foo\n[Skipped, binary: b]")
    said = files.ok("grep", pattern="foo", glob="*.py", context=1, ignore_case=True)
    assert said == "a.py-1-1\na.py:2:foo\na.py-3-2\n--\na.py-5-4\na.py:6:Foo --x"
    assert files.ok("grep", pattern="--x", path="a.py") == "a.py:6:Foo --x"
    assert "Bad regular expression" in files.refused("grep", pattern="foo(")
    assert "does not exist" in files.refused("grep", pattern="a", path="none")


def test_grep_bounds_its_output(files, engine):
    files.put({"many": "hit\n" * 200_000, "wide": "x " * 20_000 + "needle" + " y" * 500_000})
    assert files.ok("grep", pattern="hit").split("\n")[-2:] == [
        "many:100:hit",
        "[The first 100 matching lines. Narrow the search to see more.]",
    ]
    assert re.fullmatch("wide:1:…[x ]+needle[y ]+…", files.ok("grep", pattern="needle"))


def test_grep_falls_back_for_look_around_and_stops_a_runaway(files, engine, monkeypatch):
    files.put({"a": "ab\nac\n" + "a" * 60 + "!"})
    assert files.ok("grep", pattern="a(?=c)") == "a:2:ac"
    monkeypatch.setattr(search, "SECONDS", 0.4)
    assert "stopped after" in files.refused("grep", pattern="(?=a)(a+)+$")


def test_searches_skip_what_they_must(start, engine, outside):
    files = start(deny=["read_file(private/**)"], ask=["*(path:asked.txt)"])
    hidden = [".env", ".ssh/k", "private/p", "asked.txt", ".git/x", ".ipynb_checkpoints/n"]
    ignored = ["data/raw.csv", "env/lib.py"]
    files.put(dict.fromkeys(["a.txt", *hidden, *ignored], "needle"))
    files.put({".gitignore": "data/\n", "env/pyvenv.cfg": ""})
    Path("linked").symlink_to(outside)
    Path("far.csv").symlink_to(outside / "far.csv")

    def found(**arguments):
        return re.findall(r"(.*):1:", files.ok("grep", pattern="needle", **arguments))

    assert found() == ["a.txt"]
    assert found(include_ignored=True) == ["a.txt", *ignored]
    assert found(path="data") == ["data/raw.csv"]
    said = files.ok("glob", pattern="**/*.csv")
    assert names(said) == ["No file matches."]
    assert "include_ignored shows them): data" in said
    assert "follow it): far.csv, linked" in said


def test_ignore_rules_agree_with_git(files):
    if not shutil.which("git"):
        missing("git")
    folders = ["", "data/", "data/raw/", "src/", "src/build/", "build/", "logs/keep/"]
    files.put({f + n: "" for f in folders for n in ("a.csv", "b.log", "keep.log", "é x.py")})
    rules = "\ufeff*.log\r\n!keep.log\r\n/build\r\ndata/*\r\n!data/raw/\r\n"
    rules += "logs/\r\n!logs/keep/\r\n!\r\n"
    files.put({".gitignore": rules, "src/.gitignore": "!b.log\nbuild/*.csv\n"})
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".git/info/exclude").write_text("/a.csv\n")
    command = ["git", "ls-files", "-z", "--others", "--exclude-standard"]
    by_git = subprocess.check_output(command).decode().split("\0")[:-1]
    assert sorted(names(files.ok("glob", pattern="**"))) == sorted(by_git)
    below = [name for name in by_git if name.startswith("src/")]
    assert sorted(names(files.ok("glob", pattern="**", path="src"))) == sorted(below)


def test_glob_gives_the_newest_first(files):
    for age, name in enumerate(["d/e/c.tsv", "a.csv", "d/b.csv"]):
        files.put({name: ""})
        os.utime(name, (0, 10**9 - age))
    assert names(files.ok("glob", pattern="**/*.{csv,tsv}")) == ["d/e/c.tsv", "a.csv", "d/b.csv"]
    assert names(files.ok("glob", pattern="*.csv")) == ["a.csv"]
    assert "use **/*.tsv" in files.ok("glob", pattern="*.tsv")


def test_listings_are_ordered_and_bounded(files):
    files.put({"b.txt": "12", "z/1/2/3.txt": ""} | {f"pics/{n:03}.png": "" for n in range(230)})
    Path("gone").symlink_to("nowhere")
    assert files.ok("list_directory") == "pics/\nz/\nb.txt  2 B\ngone -> nowhere (broken)"
    assert files.ok("list_directory", path="pics").endswith("30 more: 30 .png. Use glob.]")
    assert files.ok("tree").endswith("    … and 205 more: 205 .png\n  z/\n    1/\n      2/")
    assert "not a directory" in files.refused("list_directory", path="b.txt")
