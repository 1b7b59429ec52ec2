import os
import sys
from pathlib import Path

import pytest

from seshat_jupyter.testing import call

ONE = "RATE = 1\ndef f():\n    return 'one'\nclass Box:\n    def size(self):\n        return 1\n"
TWO = ONE.replace("one", "two").replace("1", "2")


@pytest.fixture
def space():
    return {}


@pytest.fixture
def session(open_session, space, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    yield open_session(permission_mode="bypass", namespace=space)
    for name, module in list(sys.modules.items()):
        if name.startswith("mine"):
            del sys.modules[name], module


def run(session, code, **options):
    return session.call_tool("run_python", {"code": code, **options})


def write(name, text):
    """Keep the file's time, so that its bytecode passes for current."""
    path = Path(name)
    before = path.stat() if path.exists() else None
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def writing(text):
    return f"open('mine.py', 'w').write({text!r});"


def test_new_code_runs_under_every_name_and_the_person_is_told(session):
    write("mine.py", ONE + "def gone(): pass\n")
    run(session, "import mine\nfrom mine import f as g, RATE, Box\nbox = Box()\nother = 1")
    write("mine.py", TWO + "def kept(): pass\n")
    result = run(session, "mine.f(), g(), RATE, other, box.size(), hasattr(mine, 'gone')")
    assert result.text.startswith("('two', 'two', 2, 1, 2, False)\nReloaded mine")
    assert result.changes == ("Reloaded mine, as the code had changed.", "RATE: 1 → 2")
    assert run(session, "g()").text == "'two'"


def test_an_edit_reaches_the_next_statement_of_its_own_step(session):
    code = f"{writing(ONE)}\nfrom mine import f\nprint(f())\n{writing(TWO)}\nprint(f())"
    assert run(session, code).text.startswith("one\ntwo\n")


def test_modules_that_import_a_changed_one_follow_it(session):
    write("mine/__init__.py", "from .top import total")
    write("mine/top.py", "from . import low\nfrom .low import RATE\ntotal = lambda: 10 * RATE")
    write("mine/low.py", "RATE = 1")
    write("mine/apart.py", "print('apart')")
    run(session, "import mine.apart\nfrom mine import total")
    write("mine/low.py", "RATE = 2")
    assert run(session, "total()").text.startswith("20\nReloaded mine.low, mine.top, mine,")


def test_a_module_that_the_notebook_does_not_use_is_left_alone(session):
    write("mine_host.py", ONE)
    host = __import__("mine_host")
    run(session, "1")
    write("mine_host.py", TWO)
    assert run(session, "1").text == "1" and host.f() == "one"


@pytest.mark.parametrize("broken", ["def f(:", "RATE = 5\n1 / 0"])
def test_a_file_that_fails_stops_only_the_code_that_uses_it(session, space, broken):
    write("mine.py", ONE)
    run(session, "import mine\nfrom mine import f\ndef outer(): return f()")
    write("mine.py", broken)
    for code in ("f()", "from mine import f", "mine.RATE", "outer()"):
        assert run(session, code).is_error
    apart = run(session, "6 * 7")
    assert not apart.is_error and "old code is still loaded" in apart.text
    assert space["mine"].RATE == 1 and space["f"]() == "one"
    assert run(session, f"{writing(TWO)}\nouter()").text.startswith("'two'")


def test_an_importer_that_an_edit_broke_stays_refused(session):
    write("mine_low.py", "RATE = 1")
    write("mine.py", "from mine_low import RATE")
    run(session, "import mine")
    write("mine_low.py", "PACE = 2")
    assert all("ImportError" in run(session, "mine.RATE").remark for _ in range(2))


def test_undo_takes_a_reload_back_with_the_state_that_it_reset(session, space, model):
    write("mine.py", ONE)
    run(session, "import mine\nfrom mine import f, Box\nbox = Box()\nmine.RATE = 7")
    model.add(call("run_python", code=writing(TWO)), call("run_python", code="f()"), "Done.")
    session.submit_message("edit")

    def state():
        return space["f"](), space["mine"].RATE, space["box"].size()

    assert state() == ("two", 2, 2)
    assert session.undo().restored == ("Box", "box", "f", "mine", "mine.py")
    assert state() == ("one", 7, 1) and run(session, "f()").text == "'one'"
    session.redo()
    assert state() == ("two", 2, 2)


def test_undo_reloads_what_was_first_imported_after_the_edit(session, space):
    write("mine.py", ONE)
    run(session, f"{writing(TWO)}\nimport mine\nmine.RATE = 9")
    assert "Reloaded mine" in str(session.undo())
    assert sys.modules["mine"].f() == "one"
    session.redo()
    assert (space["mine"].f(), space["mine"].RATE) == ("two", 9)


def test_undo_of_a_new_file_unloads_it(session, space):
    run(session, f"{writing(ONE)}\nimport mine")
    assert "Unloaded mine" in str(session.undo())
    with pytest.raises(ImportError):
        __import__("mine")
    session.redo()
    assert run(session, f"{writing(TWO)}\nmine.f()").text.startswith("'two'")


def test_a_scratch_or_replaced_step_does_not_lose_the_edit(session, model):
    write("mine.py", ONE)
    run(session, "from mine import f")
    write("mine.py", TWO)
    assert run(session, "f()", scratch=True).text.startswith("'two'")
    model.add(call("run_python", code="f()"), call("run_python", code="f()", replace=True), "OK")
    assert [c.result.text[:5] for c in session.submit_message("go").calls] == ["'two'"] * 2
