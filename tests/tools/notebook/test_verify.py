"""notebook_verify on real kernels."""

import json
from pathlib import Path

import nbformat
import psutil
import pytest
from support.kernels import Kernel, interpreter

from seshat_jupyter.cli import main
from seshat_jupyter.store.kept import Block
from seshat_jupyter.testing import call


def write(path, *cells, kernel="python3"):
    """A cell is its source, or its source and its tags."""
    made = [
        nbformat.v4.new_code_cell(source, id=f"c{n}", metadata={"tags": tags})
        for n, (source, *tags) in enumerate((c,) if isinstance(c, str) else c for c in cells)
    ]
    spec = {"name": kernel, "display_name": kernel}
    Path(path).parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=made, metadata={"kernelspec": spec}), path)


@pytest.fixture
def verify(open_session):
    def run(path="n.ipynb", on_event=None, **arguments):
        session = open_session()
        arguments |= {"notebook_path": path} if path else {}
        return session.call_tool("notebook_verify", arguments, on_event=on_event)

    return run


def test_a_clean_run_uses_kept_code_and_says_what_it_skipped(verify, model):
    kept = Block.of("Double it.", "y = x * 2", "", "Done.")
    write(
        "sub/n.ipynb",
        "import os\nopen('pid', 'w').write(str(os.getpid()))\nx = 2\n%agent hello",
        f"%%agent\nDouble it.\n\n{kept}",
        "%%agent\nNever answered.",
        ("1 / 0", "raises-exception"),
        ("fit = 1 / 0", "expensive"),
        "score = fit + 1",
        "if x > 5:\n    print(never)\nassert y == 4",
    )
    before, events = Path("sub/n.ipynb").read_bytes(), []
    result = verify("sub/n.ipynb", events.append)
    assert not result.is_error, result.text
    for part in (
        "n.ipynb: passed. 5 of 7 code cells ran",
        "control magics were skipped: cell 1 (import os).",
        "no kept code were skipped: cell 3 (%%agent Never answered.).",
        "`raises-exception` allows: cell 4 (1 / 0).",
        "their tags: cell 5 (fit = 1 / 0): expensive.",
        "what was skipped: cell 6 (score = fit + 1) needs fit.",
        "unchecked by skipping: fit, score.",
    ):
        assert part in result.text
    assert "`never`" not in result.text
    assert any("[5/5] cell 7 (if x > 5:)" in getattr(event, "text", "") for event in events)
    assert Path("sub/n.ipynb").read_bytes() == before
    assert not psutil.pid_exists(int(Path("sub/pid").read_text()))
    assert not model.requests


def test_the_first_failure_names_the_later_definition(verify):
    write("n.ipynb", "a = 1", "b = 2\nc = a + rate", "rate = 2", "open('ran', 'w')\nghost")
    result = verify()
    assert result.is_error
    assert "Cell 2 (b = 2) fails with NameError" in result.text
    assert "at: c = a + rate" in result.text
    assert "`rate` is used in cell 2 (b = 2) before cell 3 (rate = 2) defines it" in result.text
    assert "Likely to fail too: `ghost` is used in cell 4" in result.text
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("code", "seconds", "said"),
    [
        ("import time; time.sleep(60)", 1.5, "Cell 2 (import time; time.sleep(60)) was still"),
        ("os._exit(1)", 60, "The kernel died in cell 2 (os._exit(1))"),
    ],
)
def test_a_cell_that_never_ends_well(verify, code, seconds, said):
    write("n.ipynb", "import os\nopen('pid', 'w').write(str(os.getpid()))", code)
    result = verify(timeout_sec=seconds)
    assert result.is_error
    assert said in result.text
    assert not psutil.pid_exists(int(Path("pid").read_text()))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"path": None}, "Give the notebook's path"),
        ({"path": "gone.ipynb"}, "gone.ipynb"),
        ({"timeout_sec": 0}, "above 0"),
        ({}, "No kernel named 'absent'"),
    ],
)
def test_bad_input(verify, arguments, said):
    write("n.ipynb", "1", kernel="absent")
    result = verify(**arguments)
    assert result.is_error
    assert said in result.text


@pytest.fixture
def host(model, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("host.ipynb").absolute()))
    with Kernel() as kernel:
        yield kernel


def verified(host):
    host.run("%agent_call --to checked notebook_verify()")
    found = host.value("[checked.is_error, checked.text]")
    assert host.run("del checked").ok
    return found


def test_hidden_state_is_found_repaired_and_verified(host):
    load = "import pandas as pd\nsales = pd.DataFrame({'amount': [5, -1, 7]})\nmake = iter([])"
    deleted, clean = "rate = 0.25", "sales = sales[sales.amount > 0]"
    use = "tax = float(sales.amount.sum() * rate)"
    for source in (load, deleted, clean, "scratch = 1", use):
        assert host.run(source).ok

    write("host.ipynb", load, use, "%agent_verify")
    failed, text = verified(host)
    assert failed
    assert "only a deleted or since-edited cell defined it: rate = 0.25" in text

    write("host.ipynb", load, deleted, use, "%agent_verify")
    failed, text = verified(host)
    assert failed
    assert "`sales` differs (live → fresh): rows 2 → 3" in text
    assert "`tax` differs (live → fresh): 3.0 → 2.75" in text
    assert "The last saved file was checked" in text
    assert "ran live (deleted, edited or not saved yet)" in text

    write("host.ipynb", load, deleted, clean, use, "extra = 1", "%agent_verify")
    failed, text = verified(host)
    assert not failed, text
    assert "The same in both kernels: sales, rate, tax." in text
    assert "the run did not need them: scratch." in text
    assert "have not run live: extra." in text
    assert "Not compared (not plain data): make." in text

    host.run("%agent_config deny notebook_verify(host.ipynb)")
    failed, text = verified(host)
    assert failed
    assert "Denied" in text


def test_schema_privacy_keeps_values_from_the_model(host, model):
    load = "import pandas as pd\nt = pd.DataFrame({'k': ['MARK1', 'MARK2'], 'v': [1, 2]})"
    for source in (load, "who = 'MARK3'", "wide = t", "d = {'MARK4': 1}", "key = 'MARK5'"):
        assert host.run(source).ok
    assert host.run("%agent_config privacy schema").ok
    assert host.run("%agent_mode bypass").ok
    changes = "who = 'MARK6'\nwide = t.set_index('k').T\nd = {'MARK7': 1}\ndef f():\n    return key"
    for cell, shown, sent in [
        (changes, "MARK1 MARK3 MARK4 MARK5 MARK6 MARK7", "`wide` differs"),
        ("eval(t.k[0] + 'MARK8'[:0])", "MARK1 MARK8", "fails with NameError"),
    ]:
        write("host.ipynb", load, cell)
        model.add(call("notebook_verify"), "Checked.")
        output = host.run("%agent Verify this notebook.")
        assert sent in model.requests[-1].raw.decode()
        assert not any(b"MARK" in request.raw for request in model.requests)
        assert all(mark in output.text + output.html for mark in shown.split())


def install_kernel(monkeypatch, name, *command):
    folder = Path("share/kernels", name)
    folder.mkdir(parents=True)
    spec = {"argv": [*command, "-f", "{connection_file}"], "display_name": name}
    (folder / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(Path("share").absolute()))


def test_the_editors_cells_are_checked_in_a_kernel_with_older_libraries(request, monkeypatch):
    install_kernel(monkeypatch, "old", interpreter("oldest"), "-m", "ipykernel_launcher")
    host = request.getfixturevalue("host")
    load = "import pandas as pd\na = pd.DataFrame({'x': [1.5, None], 't': ['p', None]})\n"
    load += "b = a.copy()\nexec = list = 0"
    write("editor.ipynb", load, "b['t'] = a.t", kernel="old")
    write("host.ipynb", "1 / 0")
    attach = (
        "import json as _json, types as _types, seshat_jupyter as _s\n"
        "type(_s.current_session()._state.host.notebook).bridge = _types.SimpleNamespace(\n"
        "    read=lambda: _json.load(open('editor.ipynb')))"
    )
    for source in (attach, load, "b.loc[0, 'x'] = 2"):
        assert host.run(source).ok
    failed, text = verified(host)
    assert failed
    assert "`b` differs (live → fresh): 1 value changed in x" in text
    assert "Set in cell 1 (import pandas as pd); cell 2 (b['t'] = a.t)." in text
    assert "The same in both kernels: a, exec, list." in text
    assert "The fresh kernel has another version of" in text
    assert "last saved file" not in text


def test_another_language_runs_but_is_not_compared(request, monkeypatch):
    pytest.importorskip("bash_kernel")
    install_kernel(monkeypatch, "shell", interpreter("newest"), "-m", "bash_kernel")
    write("host.ipynb", ("x=1", "expensive"), "x=$x; touch ran", kernel="shell")
    failed, text = verified(request.getfixturevalue("host"))
    assert not failed, text
    assert "Variables were not compared: the kernel is not Python." in text
    assert Path("ran").exists()


def test_the_card_shows_the_code_and_nothing_runs_if_it_is_refused(open_session, model):
    write("n.ipynb", "open('ran', 'w')", ("slow()", "expensive"))
    model.add(call("notebook_verify", notebook_path="n.ipynb"), "Not checked.")
    session = open_session(on_approval=lambda request: False)
    (record,) = session.submit_message("Verify it.").calls
    assert record.status == "denied"
    assert 'n.ipynb" in a fresh kernel (python3)' in record.preview.text
    assert "open('ran', 'w')\n\n# Cell 2 (slow()): not run" in record.preview.text
    assert not Path("ran").exists()


def test_a_renamed_host_is_found_by_its_cells_and_never_written(host):
    write("host.ipynb")  # The next new notebook takes the old name.
    write("renamed.ipynb", "import os", "region = os.environ['REGION']")
    before = Path("renamed.ipynb").read_bytes()
    host.run("import os", cell_id="c0")
    host.run("%env REGION=eu", cell_id="deleted")
    assert "renamed.ipynb: FAILED" in (cell := host.run("%agent_verify", cell_id="unsaved")).text
    assert "KeyError" in cell.text and not cell.ok
    host.run("%agent_call notebook_edit('renamed.ipynb', cell_id=0, new_source='x = 2')")
    assert Path("renamed.ipynb").read_bytes() == before


def test_a_skipped_cell_causes_no_false_failure(host):
    setup = "import random; random.seed(0)\nresults = []\ndef fit(k): results.append(k)"
    cells = [setup, "fit(random.random())", "n = len(results)", "sample = random.random()"]
    for source in cells:
        host.run(source)
    write("host.ipynb", cells[0], (cells[1], "expensive"), *cells[2:])
    failed, text = verified(host)
    assert not failed, text


def test_the_persons_run_keeps_keys_and_sees_through_capture(verify, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    write("n.ipynb", "import os; len(os.environ['OPENAI_API_KEY'])", "%%capture\n1 / 0")
    assert "ZeroDivisionError" in verify().text


@pytest.fixture(params=["newest", "oldest"])
def either_kernel(request, monkeypatch):
    install_kernel(monkeypatch, "other", interpreter(request.param), "-m", "ipykernel_launcher")
    return "other"


def test_failures_that_ipython_keeps_quiet(verify, either_kernel):
    write(
        "n.ipynb",
        "%%capture out\nprint('hi')",
        "def f(code):\n    !exit {code}\nassert out.stdout == 'hi\\n'\nf(0); f(3)",
        "lines = !echo a; exit 4\nassert lines == ['a']",
        ("!exit 5", "raises-exception"),
        "%%capture out\nx = 1 / 0",
        kernel=either_kernel,
    )
    result = verify()
    assert result.is_error and "FAILED with 3 problems. 4 of 5" in result.text, result.text
    assert "`exit 3` failed with exit status 3 in cell 2 (def f(code):)" in result.text
    assert "exit status 4 in cell 3" in result.text
    assert "allows: cell 4 (!exit 5)" in result.text
    assert "Cell 5 (%%capture out x = 1 / 0) fails with ZeroDivisionError" in result.text
    assert "exit 3`" not in result.without_values


@pytest.mark.parametrize("source", ["%sql select 1", "%%sql\nselect 1", "%%capture o\n%sql x"])
def test_an_unknown_magic_is_named(verify, either_kernel, source):
    write("n.ipynb", source, kernel=either_kernel)
    result = verify()
    assert result.is_error and "fails with UsageError" in result.text
    assert "No earlier cell loads the magic %" in result.text


def test_a_database_that_the_live_kernel_has_locked(host, verify):
    cell = (
        "import duckdb\ncon = duckdb.connect('shop.duckdb')\nn = con.execute('select 1').fetchall()"
    )
    write("host.ipynb", cell)
    assert host.run(cell).ok
    failed, text = verified(host)
    assert failed and "NOT CHECKED" in text and "FAILED" not in text
    assert "shop.duckdb, because your live kernel has it locked" in text
    assert "because another program (process" in verify("host.ipynb").text
    host.run("con.close()")
    assert "host.ipynb: passed" in verified(host)[1]


def test_code_that_we_left_out_is_not_blamed_on_the_notebook(host):
    def as_dropped(source, kind, *names):
        assert host.run(source).ok
        mark = f"_s.timeline.{kind}.add(_s.host.runner.sources.index({source!r}))"
        mark += f"; _s.timeline.not_rebuilt.update({names!r})"
        assert host.run(mark).ok
        own.append(mark)

    own = ["import seshat_jupyter as _j; _s = _j.current_session()._state"]
    cells = ["rows = [1]; other = [1]", "total = sum(rows)\nother = [2]"]
    host.run(own[0])
    host.run(cells[0])
    as_dropped("len(rows)", "void")
    as_dropped("rows.append(2); other.append(2); half = 1", "left_out", "rows", "other", "half")
    host.run(cells[1])
    bookkeeping = ("\n".join(own), "skip-execution")
    write("host.ipynb", *cells, bookkeeping)
    failed, text = verified(host)
    assert not failed, text
    assert "passed, but Run All does not rebuild rows, total, half." in text
    assert "It lacks" not in text

    host.run("other.append(3)")
    failed, text = verified(host)
    assert failed and "FAILED with 1 problem" in text and "\n- `other` differs" in text

    write("host.ipynb", *cells, "half + 1")
    failed, text = verified(host)
    assert failed and "was not kept" in text and "deleted or since-edited" not in text


def test_another_kernel_can_be_named(host, capsys):
    write("host.ipynb", "x = 1", kernel="absent")
    assert main(["verify", "host.ipynb"]) == 1
    assert main(["verify", "host.ipynb", "--kernel", "python3"]) == 0
    assert "host.ipynb: passed" in capsys.readouterr().out
    assert host.run("%agent_verify --kernel python3").ok


def test_the_model_is_told_how_to_reach_a_cell(open_session, model):
    write("n.ipynb", "a = 1", "a / 0")
    model.add(call("notebook_verify", notebook_path="n.ipynb"), "It fails.")
    (record,) = open_session(on_approval=lambda request: True).submit_message("Verify.").calls
    assert "cell 2 has index 1" in record.result.text
