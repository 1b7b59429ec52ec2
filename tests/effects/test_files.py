import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.requests import results

from seshat_jupyter import TurnError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.effects import file_watch
from seshat_jupyter.effects.saved_versions import SavedVersions
from seshat_jupyter.testing import call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="leases are Linux's")


def saved():
    return SavedVersions(seshat_home(), Path.cwd()).listing()


def helper_process():
    found = (p for p in psutil.Process().children() if p.status() != psutil.STATUS_ZOMBIE)
    return next(p for p in found if str(Path.cwd()) in " ".join(p.cmdline()))


def test_an_overwritten_table_is_named_and_comes_back_with_its_variable(agent, model):
    agent.prepare("import pandas as pd\ndf = pd.DataFrame({'a': range(30_000)})")
    agent.prepare("df.to_csv('orders.csv')")
    old = Path("orders.csv").read_bytes()
    result = agent.run("df = df[df.a < 1464]; df.to_csv('orders.csv')")
    assert "orders.csv: overwritten, 337.8 kB → 12.4 kB" in result.changes
    assert "orders.csv: overwritten" in results(model)[0]
    undone = agent.session.undo()
    assert (undone.restored, undone.not_restored) == (("df", "orders.csv"), ())
    assert Path("orders.csv").read_bytes() == old and len(agent.space["df"]) == 30_000
    assert not agent.pauses


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("open('new', 'w').write('abc')", "new: created, 3 B"),
        ("open('a', 'a').write('de')", "a: appended to, 3 B → 5 B"),
        ("os.rename('a', 'b')", "a: renamed to b"),
        ("os.remove('a')", "a: deleted, 3 B"),
        ("os.chmod('a', 0o600)", "a: permissions changed, 644 → 600"),
        ("os.symlink('a', 'link')", "link: created, a link"),
        ("os.mkdir('empty')", "empty: created, a folder"),
        ("os.remove('a'); 1 / 0", "a: deleted, 3 B"),
    ],
)
def test_each_kind_of_change_has_its_line(leases, agent, tree, code, line):
    Path("a").write_text("abc")
    Path("a").chmod(0o644)
    agent.prepare("import os")
    before = tree()
    assert agent.run(code).changes == (line,)
    agent.session.undo()
    assert tree() == before


@pytest.mark.parametrize(
    "start", ["os.rename('d', 'e')", "os.mkdir('e'); open('e/a', 'w').write('first')"]
)
def test_a_file_that_is_written_in_a_folder_of_the_same_step_is_undone(leases, agent, tree, start):
    Path("d").mkdir()
    Path("d/a").write_text("abc")
    agent.prepare("import os")
    before = tree()
    agent.run(f"{start}; open('e/a', 'w').write('x')")
    agent.session.undo()
    assert tree() == before


def test_reading_and_passing_files_leave_no_trace(leases, agent):
    Path("a").write_text("abc")
    agent.prepare("import os, tempfile")
    result = agent.run(
        "open('a').read(); open('a', 'r+').close(); open('t', 'w').close(); os.remove('t')\n"
        "tempfile.NamedTemporaryFile().write(b'x')"
    )
    assert (result.changes, result.warnings) == ((), ())


def test_many_files_are_folded_and_the_old_one_still_shows(agent, tree):
    Path("z").write_text("old")
    before = tree()
    result = agent.run("[open(name, 'w').close() for name in [*map(str, range(300)), 'z']]")
    assert result.changes[0] == "z: overwritten, 3 B → 0 B"
    assert result.changes[-1] == "294 more files: 294 created"
    agent.session.undo()
    assert tree() == before


def test_a_shell_command_is_undone(leases, agent, tree):
    Path("a").write_text("one\n")
    Path("b").write_text("two\n")
    before = tree()
    [record] = agent.turn(call("bash", command="sed -i s/one/1/ a; rm b; echo x > c")).calls
    assert "b: deleted, 4 B" in record.result.text and len(record.result.changes) == 3
    assert agent.session.undo().restored == ("a", "b", "c")
    assert tree() == before


def test_code_and_file_tools_share_one_undo(agent, tree):
    Path("a").write_text("one")
    before = tree()
    response = agent.turn(
        call("run_python", code="open('a', 'w').write('two')"),
        call("remove_file", path="a"),
        call("write_file", path="a", content="three"),
        call("run_python", code="import os; os.rename('a', 'b')"),
    )
    assert [record.status for record in response.calls] == ["done"] * 4
    agent.session.undo()
    assert tree() == before
    agent.session.redo()
    assert list(tree()) == ["b"] and Path("b").read_text() == "three"


@pytest.mark.parametrize("through", ["its path", "a link"])
def test_a_file_outside_the_workspace_is_restored(leases, agent, home, through):
    (outside := home / "data").mkdir()
    (outside / "a").write_text("old")
    Path("out").symlink_to(outside)
    folder = str(outside) if through == "its path" else "out"
    assert str(outside / "a") in agent.run(f"open({folder!r} + '/a', 'w').close()").text
    agent.session.undo()
    assert (outside / "a").read_text() == "old" and Path("out").is_symlink()
    assert "Through out, which leads out of the workspace" in agent.notices


def test_a_later_change_stops_the_undo_and_is_never_lost(agent):
    Path("a").write_text("first")
    agent.run("x = 1; open('a', 'w').write('agent')")
    Path("a").write_text("mine, later")
    with pytest.raises(TurnError, match="You have changed a since"):
        agent.session.undo()
    assert agent.space["x"] == 1
    assert agent.session.undo(force=True).overwritten == ("a",)
    assert Path("a").read_text() == "first"
    assert [version.content.read_text() for version in saved()] == ["mine, later"]
    agent.session.redo()
    assert Path("a").read_text() == "mine, later"


@pytest.mark.parametrize("name", ["open.ipynb", "training.log"])
def test_what_another_program_writes_meanwhile_is_not_the_agents(agent, name):
    Path(name).write_text("old")
    script = f"input(); open({name!r}, 'w').write('theirs'); print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["setsid", "--fork", sys.executable, "-c", script], **pipes) as other:
        other.wait()
        ends = other.stdin.fileno(), other.stdout.fileno()
        agent.run(f"import os; os.write({ends[0]}, b'\\n'); os.read({ends[1]}, 1)")
    assert name not in agent.session.undo().restored
    assert Path(name).read_text() == "theirs"


def test_versions_outlive_the_session_and_are_as_private_as_the_original(agent):
    Path("secret").write_text("old")
    Path("secret").chmod(0o600)
    Path("gone").write_text("gone")
    agent.turn(call("run_python", code="open('secret', 'w')"), call("remove_file", path="gone"))
    agent.session.close()
    versions = {version.path.name: version.content for version in saved()}
    assert {name: path.read_text() for name, path in versions.items()} == {
        "secret": "old",
        "gone": "gone",
    }
    assert versions["secret"].stat().st_mode & 0o777 == 0o600
    assert (seshat_home() / "versions").stat().st_mode & 0o777 == 0o700


def test_the_oldest_versions_go_first_and_undo_says_so(open_agent):
    agent = open_agent(undo_disk=2_500)
    for name in "abc":
        Path(name).write_text(name * 1_000)
    for name in "abc":
        agent.run(f"open({name!r}, 'w').close()")
    assert [version.path.name for version in saved()] == ["c", "b"]
    assert [agent.session.undo().restored for _ in "cb"] == [("c",), ("b",)]
    undone = agent.session.undo()
    assert undone.restored == () and "undo_disk" in undone.not_restored[0]


def test_a_file_too_large_to_save_pauses_before_it_is_harmed(leases, agent):
    with Path("huge").open("wb") as file:
        file.truncate(20 * 10**9)
    agent.answer = lambda request: False
    assert agent.run("open('huge', 'rb').read(1)").warnings == ()
    assert agent.run("open('huge', 'w')").is_error
    [record] = agent.turn(call("bash", command="echo > huge")).calls
    assert record.result.is_error and Path("huge").stat().st_size == 20 * 10**9
    assert [(p.target, "undo_disk" in p.reason) for p in agent.pauses] == [("huge", True)] * 2
    agent.answer = lambda request: True
    assert "Undo cannot restore huge" in agent.run("open('huge', 'w').close()").text
    assert "huge" not in agent.session.undo().restored


def test_a_home_that_cannot_be_written_still_saves(agent, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    seshat_home().mkdir(exist_ok=True)
    (seshat_home() / "versions").write_text("Nobody can make a folder here, not even root.")
    Path("a").write_text("old")
    agent.run("open('a', 'w').close()")
    agent.session.undo()
    assert Path("a").read_text() == "old"


def test_with_nowhere_to_save_it_asks(agent, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    seshat_home().mkdir(exist_ok=True)
    for blocked in (seshat_home() / "versions", tmp_path / f"seshat-versions-{os.getuid()}"):
        blocked.write_text("")
    Path("a").write_text("old")
    agent.answer = lambda request: False
    assert agent.run("open('a', 'w').close()").is_error
    assert "saving it failed" in agent.pauses[0].reason and Path("a").read_text() == "old"


def test_a_home_folder_as_the_workspace(open_agent, home, monkeypatch):
    monkeypatch.chdir(home)
    Path("a").write_text("old")
    Path(".cache").mkdir()
    agent = open_agent()
    result = agent.run("open('a', 'w').close(); open('.cache/font', 'w').close()")
    assert result.changes == ("a: overwritten, 3 B → 0 B",)
    assert agent.session.undo().restored == ("a",) and Path("a").read_text() == "old"


@pytest.mark.parametrize("cache", [".config/matplotlib", ".local/share/jupyter", "xdg/matplotlib"])
@pytest.mark.parametrize("works_at_home", [False, True])
def test_the_folders_on_the_way_to_a_cache_are_no_change(
    open_agent, tmp_path, monkeypatch, cache, works_at_home
):
    (home := tmp_path / "newcomer").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
    if works_at_home:
        monkeypatch.chdir(home)
    agent, folder = open_agent(), home / cache
    result = agent.run(f"__import__('os').makedirs({str(folder)!r}); open('a', 'w').close()")
    assert result.changes == ("a: created, 0 B",)
    assert agent.session.undo().restored == ("a",) and folder.is_dir()


@pytest.mark.parametrize("works_at_home", [False, True])
def test_a_file_beside_a_new_cache_is_undone(open_agent, tmp_path, monkeypatch, works_at_home):
    (home := tmp_path / "newcomer").mkdir()
    monkeypatch.setenv("HOME", str(home))
    if works_at_home:
        monkeypatch.chdir(home)
    agent, mine = open_agent(), home / ".config" / "mine"
    make = f"__import__('os').makedirs({str(mine.with_name('matplotlib'))!r})"
    assert len(agent.run(f"{make}; open({str(mine)!r}, 'w').close()").changes) == 1
    assert mine.exists() and agent.session.undo().restored and not mine.exists()


def test_a_helper_that_is_killed_is_replaced(agent):
    Path("a").write_text("old")
    Path("b").write_text("old")
    agent.run("import os")
    helper_process().kill()
    assert agent.run("open('a', 'w').close()").warnings == ()
    agent.session.undo()
    pid = helper_process().pid
    result = agent.run(f"open('a', 'w').close(); os.kill({pid}, 9); open('b', 'w').close()")
    assert "the helper that saves files stopped" in result.text
    assert "Undo cannot restore a" in result.text
    agent.session.undo()
    assert Path("b").read_text() == "old"
    assert next(v.content.read_text() for v in saved() if v.path.name == "a") == "old"


@pytest.mark.slow
def test_a_helper_that_stands_still_does_not_hang_the_step(agent, monkeypatch):
    agent.run("1")
    helper_process().send_signal(signal.SIGSTOP)
    monkeypatch.setattr("seshat_jupyter.effects.file_watch.SILENCE_SECONDS", 2)
    assert agent.run("open('a', 'w').close()").changes == ("a: created, 0 B",)


@pytest.mark.slow
def test_an_interrupt_in_mid_copy_leaves_the_original(agent):
    size = 3 * 10**9
    with Path("big").open("wb") as file:
        file.truncate(size)
    watch = f"""
import glob, os, time
while not glob.glob({str(seshat_home())!r} + '/versions/*/draft'): time.sleep(0.002)
os.kill({os.getpid()}, 2)"""
    with subprocess.Popen([sys.executable, "-c", watch]), pytest.raises(KeyboardInterrupt):
        agent.run("open('gib'[::-1], 'w')")
    assert Path("big").stat().st_size == size
    agent.session.submit_message("Stopped?")  # Uses up the scripted answer.
    assert agent.run("open('a', 'w').close()").changes == ("a: created, 0 B",)
    assert not list(seshat_home().glob("versions/*/draft"))


def test_under_schema_privacy_a_file_named_after_the_data_is_only_counted(open_agent, model):
    agent = open_agent(privacy="schema")
    agent.prepare("cities = ['Zanzibar']")
    result = agent.run("open('all.csv', 'w'); open(cities[0] + '.csv', 'w')")
    assert "Zanzibar.csv: created, 0 B" in result.changes
    assert "all.csv: created" in results(model)[0] and "1 other file changed" in results(model)[0]
    assert b"Zanzibar" not in model.requests[-1].raw


def random_operation(chance):
    one, other = ("/".join(chance.choices("ab", k=chance.randint(1, 3))) for _ in range(2))
    text = "x" * chance.randint(0, 3) + str(chance.random())
    return chance.choice([
        f"Path({one!r}).write_text({text!r})",
        f"Path({one!r}).write_text({text!r})",
        f"with open({one!r}, 'a') as f: f.write({text!r})",
        f"os.remove({one!r})",
        f"os.replace({one!r}, {other!r})",
        f"os.makedirs({one!r})",
        f"shutil.rmtree({one!r})",
        f"shutil.copy({one!r}, {other!r})",
        f"os.symlink({other!r}, {one!r})",
        f"os.chmod({one!r}, {chance.choice([0o700, 0o755, 0o750])})",
        f"os.system('(echo {text} > {one}) 2>&-')",
        f"os.system('rm -rf {one} 2>&-')",
        f"os.system('mv {one} {other} 2>&-')",
    ])  # fmt: skip


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_TIMES", "1")) * 8))
@pytest.mark.slow
def test_random_operations_undo_and_redo_to_the_same_trees(leases, agent, tree, seed):
    chance = random.Random(seed)
    agent.prepare("import contextlib, os, shutil\nfrom pathlib import Path")
    Path("a/a").mkdir(parents=True)
    for name in ("b", "a/b", "a/a/a", "a/a/b"):
        Path(name).write_text(name)

    def step():
        operations = (random_operation(chance) for _ in range(chance.randint(1, 5)))
        return "\n".join(f"with contextlib.suppress(OSError):\n    {each}" for each in operations)

    trees, turns = [tree()], []
    for number in range(4):
        turns.append([f"turn = {number}\n{step()}" for _ in range(chance.randint(1, 3))])
        agent.run(*turns[-1])
        trees.append(tree())
    for _ in range(2):
        for expected in reversed(trees[:-1]):
            agent.session.undo()
            assert tree() == expected, turns
        for expected in trees[1:]:
            agent.session.redo()
            assert tree() == expected, turns


def test_a_full_disk_pauses_before_the_file_is_harmed(agent):
    Path("a").write_bytes(b"x" * 5_000)
    agent.run("1")
    # The helper's writes then fail, as they do on a full disk.
    helper_process().rlimit(psutil.RLIMIT_FSIZE, (1_000, 1_000))
    agent.answer = lambda request: False
    assert agent.run("open('a', 'w').close()").is_error
    assert "saving it failed" in agent.pauses[0].reason and Path("a").stat().st_size == 5_000
    assert saved() == []


def test_a_workspace_too_large_to_watch_says_what_is_still_covered(agent, monkeypatch):
    smaller = "import seshat_jupyter.effects.helper.tree as t; t.MOST_ENTRIES = 20; from "
    monkeypatch.setattr(file_watch, "START", file_watch.START.replace("from ", smaller))
    Path("images").mkdir()
    for number in range(30):
        Path(f"images/{number}").write_text("old")
    result = agent.run("open(f'images/{3 + 4}', 'w').close()")
    assert result.changes == ("images/7: overwritten, 3 B → 0 B",)
    assert "too large to watch whole. In images, undo covers only" in agent.notices
    agent.session.undo()
    assert Path("images/7").read_text() == "old" and len(list(Path("images").iterdir())) == 30
