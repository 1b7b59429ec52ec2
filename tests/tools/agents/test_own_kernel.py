import json
import os
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support.kernels import Kernel

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.subagents import copies
from seshat_jupyter.testing import call


def told(model):
    messages = model.requests[-1].body["messages"]
    return [json.dumps(m["content"]) for m in messages if m["role"] == "tool"]


def test_an_agent_works_on_copies_in_a_kernel_that_ends_with_the_session(open_session, model):
    Path("more.csv").write_text("a;b\n1,5;2\n2,5;3\n")
    frame = pd.DataFrame({"x": [1, 2, 6]})
    namespace = {"pd": pd, "df": frame, "alias": frame, "double": lambda x: 2 * x, "private": 1}
    session = open_session(namespace=namespace, permission_mode="bypass")
    code = "import os\ndf['x'] = double(df.x)\nprint(alias is df, pd.__name__, 'pid', os.getpid())"
    model.add(call("run_python", code=code), call("statistics", variable="df.x", operation="mean"))
    model.add(call("load_table", path="more.csv", name="more"), call("list_variables"))
    model.add(call("inspect_variable", name="private"), "Done.")
    arguments = {"type": "general", "task": "Work", "variables": ["df", "alias", "double"]}
    session.call_tool("agent", arguments)
    ran, mean, loaded, listed, missing = told(model)
    assert "True pandas" in ran
    assert "Error" not in mean
    assert "6" in mean
    assert "more" in loaded
    assert "more" in listed
    assert "private" not in listed
    assert "Error" in missing
    assert frame.x.tolist() == [1, 2, 6]
    assert "more" not in namespace
    assert psutil.pid_exists(pid := int(ran.split("pid ")[1].split("\\")[0]))
    assert pid != os.getpid()

    model.add(call("run_python", code="os._exit(1)"))
    model.add(call("run_python", code="import os; print(df.x.sum(), 'pid', os.getpid())"), "Done.")
    session.call_tool("resume_agent", {"agent_id": "agent-1", "task": "Crash"})
    died, again = told(model)[-2:]
    assert "kernel died" in died
    assert "9 pid" in again
    session.close()
    assert not psutil.pid_exists(int(again.split("pid ")[1].split("\\")[0].strip('"')))


def test_schema_privacy_binds_in_its_kernel(open_session, model):
    frame = pd.DataFrame({"city": ["Tromsø", "Zanzibar"], "pay": [91000, 73000]})
    session = open_session(namespace={"df": frame}, permission_mode="bypass", privacy="schema")
    session.call_tool("run_python", {"code": "wide = df.pivot(columns='city', values='pay')"})
    model.add(call("agent", type="general", task="Look", variables=["df", "wide"]))
    model.add(call("run_python", code="print(df)"), call("run_python", code="int(df.city[1])"))
    model.add(call("inspect_variable", name="wide"), call("list_variables"), "I looked.", "Done.")
    (record,) = session.submit_message("Go").calls
    sent = "".join(request.raw.decode() for request in model.requests)
    assert "ValueError" in sent
    assert "91000" not in sent
    assert "Zanzibar" not in sent
    assert "I looked." in told(model)[0]
    assert "Zanzibar" in record.result.text


def test_a_grandchild_gets_copies_from_its_parent_and_an_interrupt_stops_its_code(
    open_session, model
):
    session = open_session(permission_mode="bypass")
    model.add(call("agent", type="general", task="Make"), call("run_python", code="made = 7"))
    model.add(call("agent", type="general", task="Spin", variables=["made"]))
    model.add(call("run_python", code="open(f'got{made}', 'w').close()\nwhile True: pass"))

    def interrupt():
        deadline = time.monotonic() + 60
        while not Path("got7").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        session.interrupt()

    threading.Thread(target=interrupt).start()
    assert session.submit_message("Go").stop_reason == "interrupted"
    assert Path("got7").exists()
    assert [row.status for row in state_of(session).boards["agents"].rows] == ["stopped", "stopped"]


@pytest.mark.parametrize(
    ("name", "cause"), [("lock", "lock cannot be copied"), ("big", "With big, the copies pass")]
)
def test_what_cannot_be_copied_is_named(open_session, model, monkeypatch, name, cause):
    monkeypatch.setattr(copies, "MAX_BYTES", 10**5)
    session = open_session(namespace={"lock": threading.Lock(), "big": bytes(10**6)})
    result = session.call_tool("agent", {"type": "general", "task": "x", "variables": [name]})
    assert cause in result.text
    assert not model.requests


def test_in_a_notebook_it_asks_in_the_cell_shows_its_chart_and_spares_the_notebook(
    model, monkeypatch
):
    Path("mine.ipynb").write_text(
        '{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}'
    )
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("mine.ipynb").resolve()))
    code = "import matplotlib.pyplot as plt\n%time plt.plot(points); plt.show()\npoints.clear()"
    model.add(call("agent", type="general", task="Plot", variables=["points"]))
    model.add(
        call("run_python", code=code), call("remove_file", path="mine.ipynb"), "Drawn.", "Done."
    )
    with Kernel() as kernel:
        kernel.run("points = [1, 3, 2]\n%agent_config allow=agent")
        cell = kernel.start("%agent Plot")
        kernel.show_widget(cell)
        kernel.click("Allow once")
        kernel.finish(cell)
        assert kernel.value("points") == [1, 3, 2]
    assert "run_python in agent-1 (general)" in cell.text
    assert "needs your approval" not in cell.text
    assert any("image/png" in data for data in cell.displays)
    assert "the notebook that the user has open" in model.requests[-2].raw.decode()
