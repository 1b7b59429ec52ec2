import json
import sqlite3
import stat
import time
from contextlib import closing
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path

import psutil
import pytest
from support.kernels import Kernel
from support.outside import outside_agent

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.store.shared_kernels import shared_kernels

DATA = """import pandas as pd
df = pd.DataFrame({'name': ['Zel' + 'da', None]})
token = 'tok' + 'en-4f9a8b7c6d5e'"""


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def shared(kernel):
    kernel.run(DATA)
    assert "is shared" in kernel.run("%agent_share").text
    return kernel


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_it_cleans_a_frame_once_its_user_agrees_and_undoes_that(shared, mode):
    asked, answers = [], [False, True]
    with outside_agent(
        mode=mode, answer=lambda text: asked.append(text) or answers.pop(0)
    ) as agent:
        assert "df: pandas DataFrame" in agent.text("list_variables") and not asked
        assert "denied" in agent.text("run_python", code="df = df.dropna()")
        assert "rows 2 → 1" in agent.text("run_python", code="df = df.dropna()")
        assert "df = df.dropna()" in asked[1] and shared.value("len(df)") == 1
        assert "Restored df" in agent.text("undo") and shared.value("len(df)") == 2
        assert not agent.call("redo").is_error
        assert "Test agent: run_python" in shared.run("%agent_undo").text
        assert "only they can redo" in agent.text("redo") and shared.value("len(df)") == 2
        shared.run("%agent_call run_python('mine = 1')")
        assert "not a step of yours" in agent.text("undo")
        assert any("Test agent: run_python done" in cell.text for cell in shared.cells.values())


def test_nothing_is_reachable_until_it_is_shared_nor_after(model):
    with outside_agent() as agent, Kernel() as kernel:
        assert "%agent_share" in agent.text("list_variables")
        tools = agent.tools()
        assert tools["inspect_variable"].annotations.read_only_hint and "bash" not in tools
        assert tools["run_python"].annotations.destructive_hint and agent.client.instructions
        kernel.run("x = 7\n%agent_share")
        assert "x: " in agent.text("list_variables")
        [entry] = shared_kernels()
        for folder in (seshat_home() / "shared", Path(entry.address).parent):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        with pytest.raises(AuthenticationError):
            Client(entry.address, authkey=b"wrong")
        assert "open the notebook in JupyterLab" in agent.text("run_python", code="x = 8")
        assert "not open to outside agents" in agent.text("bash", command="true")
        kernel.run("%agent_share off")
        assert "%agent_share" in agent.text("list_variables") and kernel.value("x") == 7
        until(lambda: not Path(entry.address).exists())


def test_the_gate_privacy_and_the_log_bind(model):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript("create table t (p); insert into t values (1)")
    asked = []
    with Kernel() as kernel, outside_agent(answer=lambda text: asked.append(text)) as agent:
        kernel.run(f"{DATA}\n%agent_share\n%agent_config deny load_table")
        kernel.run("from seshat_jupyter import current_session")
        kernel.run("current_session()._state.granted.add('session', 'run_python')")
        assert "forbids it" in agent.text("load_table", path="a.csv", name="a")
        assert "4f9a8b" not in agent.text("run_python", code="print(token)")
        for loosening in ("%agent_mode bypass", "%agent_call run_python('1')", "%agent_share"):
            assert "Only the user can" in agent.text("run_python", code=loosening)
        wipe = "import sqlite3; sqlite3.connect('shop.db').executescript('delete from t')"
        assert "Not allowed" in agent.text("run_python", code=wipe) and "delete from t" in asked[0]
        figure = agent.call("run_python", code="df.isna().sum().plot.bar();", scratch=True)
        assert figure.content[1].mime_type == "image/png"
        [log] = seshat_home().glob("sessions/*/log.jsonl")
        calls = [json.loads(line).get("data", {}) for line in log.read_text().splitlines()]
        assert sum(data.get("caller") == "Test agent" for data in calls) == 7
        kernel.run("%agent_config privacy schema")
        for tool, arguments in [
            ("run_python", {"code": "df"}),
            ("inspect_variable", {"name": "df"}),
        ]:
            assert "Zelda" not in agent.text(tool, **arguments)


def test_a_call_queues_reports_progress_and_cancels_only_itself(shared):
    shared.run("%agent_mode bypass")
    waiting = """import pathlib, time
open('begun', 'w').close()
while not pathlib.Path('go').exists(): time.sleep(0.01)"""
    with outside_agent() as agent:
        agent.call("list_variables")
        cell, progress = shared.start(f"{waiting}\nraise ValueError"), []
        until(Path("begun").exists)
        dropped = agent.start("run_python", code="dropped = 1")
        queued = agent.start("run_python", progress, code="queued = 1")
        until(lambda: progress)
        dropped.cancel()
        until(lambda: len(progress) > 1)
        Path("go").touch()
        assert shared.finish(cell).reply["ename"] == "ValueError"
        assert not queued.result(30).is_error and "cell to finish" in progress[0]
        Path("go").unlink(), Path("begun").unlink()
        running = agent.start("run_python", code=waiting)
        until(Path("begun").exists)
        running.cancel()
        assert shared.value("['queued' in globals(), 'dropped' in globals()]") == [True, False]
        assert not agent.call("run_python", code="1").is_error


def test_a_client_that_dies_leaves_nothing_waiting(shared):
    def die(text):
        [server] = [p for p in psutil.Process().children() if "mcp" in p.cmdline()]
        server.kill()
        return True

    with (
        pytest.raises(Exception, match=r"(?i)closed|TaskGroup"),
        outside_agent(answer=die) as agent,
    ):
        agent.call("run_python", code="ran = 1")
    assert not shared.value("'ran' in globals()")


def test_two_clients_and_two_notebooks_and_a_restart(model, monkeypatch):
    def share(name):
        Path(name).parent.mkdir(exist_ok=True)
        monkeypatch.setenv("JPY_SESSION_NAME", str(Path(name).absolute()))
        kernel = Kernel()
        kernel.run(f"{Path(name).stem} = 1\n%agent_share")
        return kernel

    with (
        share("a/first.ipynb"),
        outside_agent() as one,
        outside_agent(cwd="a", name="Near") as near,
    ):
        with share("b/second.ipynb"), outside_agent("--notebook", "b/second.ipynb") as named:
            assert "use_notebook" in one.text("list_variables")
            assert len(one.text("list_notebooks").splitlines()) == 2
            assert "first" in near.text("list_variables") and "second" in named.text(
                "list_variables"
            )
            assert "Now working in" in one.text("use_notebook", notebook="second.ipynb")
            calls = [agent.start("list_variables") for agent in (one, named, near)]
            assert ["second" in call.result(30).content[0].text for call in calls] == [
                True,
                True,
                False,
            ]
        until(lambda: "second.ipynb is not shared" in one.text("list_variables"))
        with share("b/second.ipynb"):
            assert "second: " in one.text("list_variables")
