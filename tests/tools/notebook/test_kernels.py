"""The kernel tools, on real local kernels."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from support.requests import results

from seshat_jupyter import Client
from seshat_jupyter.core.events import Output, ToolProgress
from seshat_jupyter.runtime.kernels import kernel, outputs
from seshat_jupyter.testing import call
from seshat_jupyter.tools.notebook import kernel_pool, kernel_tools

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
PICTURE = f"display({{'image/png': {PNG!r}, 'text/plain': 'dot'}}, raw=True)"


@pytest.fixture
def start(model):
    with Client(permission_mode="bypass") as client:
        yield client.create_session


@pytest.fixture
def session(start):
    return start()


def run(session, code, on_event=None, **options):
    return session.call_tool("notebook_run", {"code": code, **options}, on_event=on_event)


def execute(session, path, on_event=None, **options):
    arguments = {"notebook_path": path, **options}
    return session.call_tool("notebook_execute", arguments, on_event=on_event)


def write(path, *cells, name="python3"):
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    Path(path).parent.mkdir(exist_ok=True)
    spec = {"name": name, "display_name": name}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": spec}), path)


def saved(path):
    nbformat.validate(json.loads(Path(path).read_bytes()))
    return nbformat.read(path, 4).cells


def install(name, *argv):
    from jupyter_core.paths import jupyter_data_dir

    (folder := Path(jupyter_data_dir(), "kernels", name)).mkdir(parents=True)
    spec = {"argv": [*argv, "-f", "{connection_file}"], "display_name": name, "language": name}
    (folder / "kernel.json").write_text(json.dumps(spec))


def interrupt_on(text):
    def listen(event):
        if isinstance(event, ToolProgress) and event.text.startswith(text):
            raise KeyboardInterrupt

    return listen


def test_one_kernel_is_reused_streams_and_keeps_no_keys(session, monkeypatch, capfd):
    hidden = ["ANTHROPIC_API_KEY", "SESHAT_API_KEY", "JUPYTER_TOKEN", "JPY_SESSION_NAME"]
    for name in [*hidden, "WAREHOUSE"]:
        monkeypatch.setenv(name, "made-up")
    events = []
    result = run(session, f"x = 41; print('\\x1b[31mred'); {PICTURE}", events.append)
    assert result.text.endswith("\nred\n[image]") and len(result.images) == 1
    assert "".join(e.text for e in events if isinstance(e, ToolProgress)) == "red\n"
    assert [e.asset.data["image/png"] for e in events if isinstance(e, Output)] == [PNG]
    assert run(session, "x + 1", kernel_name="python3").text.endswith("\n42")
    names = run(session, "import os; [k for k, v in os.environ.items() if v == 'made-up']")
    assert names.text.endswith("\n['WAREHOUSE']")
    assert "StdinNotImplementedError" in run(session, "input()").text
    assert "noise" in run(session, "!echo noise >&2").text
    assert capfd.readouterr() == ("", "")

    listing = session.call_tool("notebook_kernel", {"action": "list"}).text
    assert listing.count("seshat-") == 1 and "python3, idle" in listing
    which = {"kernel_id": listing.partition(":")[0]}
    session.call_tool("notebook_kernel", {"action": "restart", **which})
    assert "NameError" in run(session, "x", **which).text
    process = psutil.Process(int(run(session, "import os; os.getpid()").text.split()[-1]))
    session.call_tool("notebook_kernel", {"action": "stop", **which})
    assert not process.is_running()
    assert "There is no kernel" in run(session, "1", **which).text


def test_timeouts_interrupts_floods_and_deaths(session, monkeypatch):
    run(session, "import os, signal, threading, time; x = 7")
    late = "threading.Timer(0.7, print, ['late']).start(); print('early'); time.sleep(60)"
    result = run(session, late, timeout_sec=0.5)
    assert result.is_error and "timed out" in result.text and "\nearly\n" in result.text
    with pytest.raises(KeyboardInterrupt):
        run(session, "print('begun'); time.sleep(60)", interrupt_on("begun"))
    assert run(session, "x", timeout_sec=5).text.endswith("\n7")

    flood = run(session, "while True: print('y' * 999); time.sleep(1e-5)", timeout_sec=1)
    assert "characters left out" in flood.text and len(flood.text) < 13_000

    monkeypatch.setattr(kernel, "INTERRUPT_SECONDS", 0.5)
    deaf = "signal.signal(2, signal.SIG_IGN); print('deaf'); time.sleep(60)"
    result = run(session, deaf, timeout_sec=0.5)
    assert "ignored the interrupt" in result.text and result.text.endswith("\ndeaf")
    assert "The kernel died" in run(session, "import os; os._exit(1)").text
    assert "NameError" in run(session, "x").text


def test_a_kernel_that_died_while_idle_is_replaced_and_reported(session):
    process = psutil.Process(int(run(session, "import os; os.getpid()").text.split()[-1]))
    process.kill()
    while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
        time.sleep(0.02)
    result = run(session, "1 + 1")
    assert "without the earlier variables" in result.text and result.text.endswith("\n2")


def test_endless_output_is_bounded_and_says_so():
    collector = outputs.Collector(outputs.Displays())
    for _ in range(300):
        collector.add("stream", {"name": "stdout", "text": "y" * 10_000})
    for _ in range(outputs.MAX_OUTPUTS + 9):
        collector.add("display_data", {"data": {"text/plain": "z"}})
    collector.add("error", {"ename": "KeyboardInterrupt"})
    first, *_, error, note = collector.finish()
    assert len(first["text"]) < 1_100_000 and "1,980,000 characters left out" in first["text"]
    assert error["ename"] == "KeyboardInterrupt" and "10 outputs left out" in note["text"]


def test_saved_outputs_are_those_of_nbclient(session):
    write(
        "work/a.ipynb",
        new_markdown_cell("# Title"),
        "import os, sys\nfrom IPython.display import HTML, clear_output\nos.listdir()",
        "print(1, flush=True); print(2, flush=True); print('é', file=sys.stderr)",
        "handle = display('a', display_id=True); handle.update('b')",
        "display('c', display_id='twice'); display('d', display_id='twice');",
        "handle.update(HTML('<b>from a later cell</b>'))",
        "print('gone'); clear_output(); print('kept'); clear_output(wait=True)",
        "print('gone'); clear_output(wait=True); print('kept')",
        "for n in range(3): print(f'\\r{n}/2', end='', flush=True)",
        "sys.stderr.write('careful')",
        "",
        new_code_cell("raise SystemExit", metadata={"tags": ["skip-execution"]}),
        "1 / 0",
        PICTURE,
        "display({'application/json': {'a': [1, None]}}, raw=True, metadata={'k': 1})",
    )
    theirs = nbformat.read("work/a.ipynb", 4)
    options = {
        "allow_errors": True,
        "record_timing": False,
        "coalesce_streams": True,
        "timeout": 10,
    }
    NotebookClient(theirs, resources={"metadata": {"path": "work"}}, **options).execute()
    result = execute(session, "work/a.ipynb")
    assert saved("work/a.ipynb") == theirs.cells
    assert "index=12, failed" in result.text and "ZeroDivisionError" in result.text
    assert "Skipped: cell 12 (" in result.text and len(result.images) == 1

    assert "index=5, ran" in execute(session, "work/a.ipynb", cells=[5]).text
    assert saved("work/a.ipynb")[5].execution_count == 13

    widget = "import ipywidgets\nwith ipywidgets.Output(): print('in'); clear_output()"
    write("work/a.ipynb", f"print(1)\n{widget}\nprint(2)")
    execute(session, "work/a.ipynb")
    assert [output.text for output in saved("work/a.ipynb")[0].outputs] == ["1\n2\n"]


def test_kept_prompts_and_unfinished_runs(session, model):
    kept = (
        "%%agent\nSum it?\n\n# --- seshat: kept code v1 (00172d 19581e) ---\nprint(9)\n#> It is 9."
    )
    sources = [
        "%load_ext seshat_jupyter\n%agent hello",
        kept,
        "%%agent\nNever answered",
        "'a value'",
        "import time; print('begun'); time.sleep(60)",
        "print('never')",
    ]
    write("a.ipynb", *sources)
    with pytest.raises(KeyboardInterrupt):
        execute(session, "a.ipynb", interrupt_on("begun"))
    cells = saved("a.ipynb")
    assert [cell.source for cell in cells] == sources and not model.requests
    assert [cell.execution_count for cell in cells] == [1, 2, None, 3, 4, None]
    assert (cells[1].outputs[0].text, cells[4].outputs[0].text) == ("9\n", "begun\n")
    result = execute(session, "a.ipynb", cells=[5, 4], timeout_sec=0.3)
    assert "index=4, timed out" in result.text and "Not run: cell 6 (" in result.text

    write("a.ipynb", "print('result'); open('a.ipynb', 'a').write('\\n');")
    result = execute(session, "a.ipynb")
    assert result.is_error and "not saved" in result.text and "\nresult\n" in result.text
    assert saved("a.ipynb")[0].outputs == []


def test_a_lone_surrogate_is_made_encodable():
    collector = outputs.Collector(outputs.Displays())
    collector.add("display_data", {"data": {"text/plain": "a\udcc3"}})
    assert collector.finish()[0]["data"] == {"text/plain": "a\ufffd"}


def test_a_bash_notebook_runs_in_its_own_kernel_and_folder(session):
    install("bash", sys.executable, "-m", "bash_kernel")
    write("work/b.ipynb", "x=6", "echo $((x * 7)) ${PWD##*/}", "false", name="bash")
    result = execute(session, "work/b.ipynb")
    assert saved("work/b.ipynb")[1].outputs[0].text == "42 work\n"
    assert "index=2, failed" in result.text


def test_bad_input_names_its_cause_and_changes_nothing(session, monkeypatch):
    install("broken", sys.executable, "-c", "raise SystemExit('no module named xyz')")
    install("absent", "/no/such/program")
    write("a.ipynb", "1", name="julia-9")
    before = Path("a.ipynb").read_bytes()
    for options, cause in [
        ({}, "No kernel named 'julia-9' is installed. Installed: absent, broken, python3"),
        ({"kernel_name": "broken"}, "no module named xyz"),
        ({"kernel_name": "absent"}, "/no/such/program"),
        ({"cells": [0, 3]}, "No cell has index 3"),
        ({"timeout_sec": 0}, "timeout_sec"),
        ({"server_url": "x"}, "server_url"),
    ]:
        result = execute(session, "a.ipynb", **options)
        assert result.is_error and cause in result.text
    assert Path("a.ipynb").read_bytes() == before
    assert "kernel_id" in session.call_tool("notebook_kernel", {"action": "stop"}).text
    monkeypatch.setattr(kernel_pool, "MAX_KERNELS", 0)
    assert "the limit" in run(session, "1").text


@pytest.mark.parametrize(
    ("action", "kernel_id", "level"),
    [
        ("list", "4f2a", "safe"),
        ("start", None, "caution"),
        ("stop", "seshat-1", "caution"),
        *[(action, "4f2a", "dangerous") for action in ("stop", "restart", "interrupt")],
    ],
)
def test_levels(action, kernel_id, level):
    arguments = {"action": action, "kernel_id": kernel_id}
    assert kernel_tools.notebook_kernel.effects(arguments).level == level


def test_schema_privacy_gives_the_model_no_values_and_the_card_has_the_code(start, model):
    write("a.ipynb", "print('ZQX' + 'CITY')", "int('ZQX' + 'CITY')", PICTURE)
    model.add(call("notebook_execute", notebook_path="a.ipynb"), "Done.")
    (record,) = start(privacy="schema").submit_message("Run it").calls
    assert "# Cell 2\nint('ZQX' + 'CITY')" in record.preview.text
    assert "ZQXCITY" in record.result.text
    assert "Cell 2, index=1, failed" in results(model)[0] and "ValueError" in results(model)[0]
    assert b"ZQXCITY" not in model.requests[-1].raw and b"iVBOR" not in model.requests[-1].raw


HOST = """
import os, pathlib, signal, time
from seshat_jupyter.system.event_loop import run_to_end
from seshat_jupyter.runtime.kernels import start_kernel

kernels = [run_to_end(start_kernel(name, pathlib.Path.cwd())) for name in ("python3", "bash")]
run_to_end(kernels[0].execute("import subprocess; subprocess.Popen(['sleep', '99'])", timeout=30))
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.killpg(0, signal.SIGINT)
print(run_to_end(kernels[1].execute("echo alive", timeout=30)).outputs[0]["text"], flush=True)
time.sleep(99)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash and process groups")
def test_nothing_is_left_when_the_host_is_killed(tmp_path):
    # Without this variable a kernel cannot notice by itself that its parent has gone.
    unaware = ["env", "-u", "JPY_PARENT_PID", sys.executable, "-m"]
    install("bash", *unaware, "bash_kernel")
    install("python3", *unaware, "ipykernel_launcher")
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", HOST],
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,
    ) as host:
        try:
            assert host.stdout.readline() == b"alive\n"
            family = psutil.Process(host.pid).children(recursive=True)
            assert len(family) >= 6 and len(list(tmp_path.glob("*/kernel.json"))) == 2
            assert all(os.getpgid(child.pid) != host.pid for child in family)
        finally:
            os.killpg(host.pid, signal.SIGKILL)

    def living(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 15
    while left := list(filter(living, family)):
        assert time.monotonic() < deadline, left
        time.sleep(0.05)
    assert not list(tmp_path.glob("seshat-kernel-*"))


def test_a_malformed_output_costs_no_other(session):
    write("odd.ipynb", "print(1)", "display({'text/plain': 5, 'a/b': {'c': 1}}, raw=True)")
    assert not execute(session, "odd.ipynb").is_error
    saved = nbformat.read("odd.ipynb", as_version=4)
    nbformat.validate(saved)
    assert saved.cells[0].outputs[0].text == "1\n"
    assert saved.cells[1].outputs[0].data == {"text/plain": "5", "a/b": '{"c": 1}'}


def test_a_kernel_that_lost_its_port_is_started_once_more(session, monkeypatch, tmp_path):
    launcher = (
        "import os, runpy, sys, time\n"
        "if not os.path.exists('tried'):\n"
        "    open('tried', 'w').close()\n"
        "    print('Address already in use', file=sys.stderr, flush=True)\n"
        "    sys.exit(time.sleep(0.5))\n"
        "runpy.run_module('ipykernel_launcher', run_name='__main__')"
    )
    argv = [sys.executable, "-c", launcher, "-f", "{connection_file}"]
    (folder := tmp_path / "kernels" / "unlucky").mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "Unlucky"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    assert run(session, "6 * 7", kernel_name="unlucky").text.endswith("42")
