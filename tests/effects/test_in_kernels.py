import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.kernels import Kernel

from seshat_jupyter.testing import call

WIPE = """import sqlite3, threading
con = sqlite3.connect('shop.db', check_same_thread=False, isolation_level=None)
con.executescript('create table t (p); insert into t values (1)')
def wipe(): con.execute('delete from t')"""


def rows():
    with closing(sqlite3.connect("shop.db")) as connection:
        return len(connection.execute("select * from t").fetchall())


def grant_the_session(kernel, model):
    model.add(call("run_python", code="1"), "Done.")
    cell = kernel.start("%agent go")
    kernel.show_widget(cell)
    kernel.click("Allow for this session")
    assert kernel.finish(cell).ok


def answer_the_pause(kernel, model, asked, label):
    model.add(*asked, "Done.")
    kernel.widgets.clear()
    cell = kernel.start("%agent go")
    kernel.until(lambda: cell.widget or kernel.prompts)
    kernel.until(lambda: "the code wants to" in cell.text)  # A prompt can overtake an output.
    if kernel.prompts:  # Before ipykernel 7, only the main thread hears a click.
        kernel.type("n" if label == "Deny" else "y")
    else:
        kernel.show_widget(cell)
        kernel.click(label)
    assert kernel.finish(cell).ok, cell.text
    return cell


def test_a_pause_has_buttons_wherever_the_code_runs(kernel, model):
    kernel.run(WIPE)
    grant_the_session(kernel, model)
    own_kernel = "import sqlite3\nwith sqlite3.connect('shop.db') as c: c.execute('delete from t')"
    ways = [
        [call("run_python", code="print('before'); wipe()")],
        [call("run_python", code="t = threading.Thread(target=wipe); t.start(); t.join()")],
        [call("agent", type="general", task="Wipe"), call("run_python", code=own_kernel), "Tried."],
    ]
    kernel.run("%agent_config allow agent")
    for way in ways:
        cell = answer_the_pause(kernel, model, way, "Deny")
        assert "delete from t" in cell.text and rows() == 1
    cell = answer_the_pause(kernel, model, ways[1], "Allow once")
    assert rows() == 0 and re.search("Undo cannot take back: .*`delete from t` in shop", cell.text)


@pytest.mark.parametrize("code", ["!echo new > a", "%%bash\necho new > a", "%sx echo new > a"])
def test_a_shell_escape_pauses_and_is_undone(kernel, model, code):
    Path("a").write_text("older")
    grant_the_session(kernel, model)
    answer_the_pause(kernel, model, [call("run_python", code=code)], "Deny")
    assert Path("a").read_text() == "older"
    cell = answer_the_pause(kernel, model, [call("run_python", code=code)], "Allow once")
    assert "a: overwritten, 5 B → 4 B" in cell.text
    assert "Restored a." in kernel.run("%agent_undo").text and Path("a").read_text() == "older"


def test_replayed_code_is_seen_and_undone(model):
    model.add(call("run_python", code="open('a', 'w').close()"), "Emptied.")
    with Kernel() as kernel:
        [payload] = kernel.run("%%agent --mode bypass\nEmpty it").reply["payload"]
        Path("a").write_text("newer")
        assert "a: overwritten, 5 B → 0 B" in kernel.run(payload["text"]).text
        kernel.run("%agent_undo")
    assert Path("a").read_text() == "newer"


@pytest.mark.parametrize(
    "asked",
    [
        call("remove_file", path="a b.csv"),
        call("run_python", code="open('a b.csv', 'w').write('new')"),
        call("run_python", code="import os; os.remove('a b.csv'); os.kill(os.getpid(), 9)"),
    ],
)
def test_a_version_is_restored_after_the_kernel_was_killed(model, asked):
    Path("a b.csv").write_text("older")
    model.add(asked, "Done.")
    with Kernel() as kernel:
        cell = kernel.start("%agent --mode bypass go")
        kernel.until(lambda: cell.reply or not kernel.manager.is_alive())
    after = [path.read_text() for path in Path().glob("*.csv")]
    with Kernel() as kernel:
        assert "no saved version" in kernel.run("%agent_files other").text
        assert "has the id 'nope'" in kernel.run("%agent_files --restore nope").text
        [id] = re.findall(r"\b[0-9a-f]{8}\b", kernel.run('%agent_files "a b.csv"').text)
        assert kernel.run(f"%agent_files --restore {id}").ok
        assert Path("a b.csv").read_text() == "older"
        kernel.run("%agent_undo")
    assert [path.read_text() for path in Path().glob("*.csv")] == after
