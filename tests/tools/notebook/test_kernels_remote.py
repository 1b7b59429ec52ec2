"""The kernel tools, on a real Jupyter Server."""

import json
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import nbformat
import pytest
from support.isolation import isolated_environment

from seshat_jupyter import Client
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.records import read_records


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, root = tmp_path_factory.mktemp("server"), tmp_path_factory.mktemp("root")
    token = secrets.token_hex(16)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = [
        "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0",
        f"--IdentityProvider.token={token}", "--ServerApp.base_url=/user/me/",
        "--KernelRestarter.time_to_dead=0.3",
    ]  # fmt: skip
    url, headers = f"http://127.0.0.1:{port}/user/me/", {"Authorization": f"token {token}"}
    with (
        subprocess.Popen(
            [sys.executable, "-m", "jupyter_server", *options],
            env=isolated_environment(home), cwd=root,
            stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        ) as process,
        httpx.Client(base_url=f"{url}api", headers=headers, trust_env=False, timeout=60) as api,
    ):  # fmt: skip
        try:
            while process.poll() is None:
                try:
                    api.get("/status")
                    break
                except httpx.TransportError:
                    time.sleep(0.1)
            yield SimpleNamespace(url=url, token=token, api=api, root=root)
        finally:
            process.terminate()


@pytest.fixture
def session(server, monkeypatch):
    monkeypatch.setenv("JUPYTER_SERVER_URL", server.url)
    monkeypatch.setenv("JUPYTER_TOKEN", server.token)
    monkeypatch.chdir(server.root)
    with Client() as client:
        yield client.create_session()


def run(session, code, **options):
    return session.call_tool("notebook_run", {"code": code, **options}).text


def control(session, action, **options):
    return session.call_tool("notebook_kernel", {"action": action, **options}).text


def running_on(server):
    return {kernel["id"] for kernel in server.api.get("/kernels").json()}


def write(path, source):
    Path(path).parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), path)


ABANDON = """
import os, pathlib
from seshat_jupyter.system.event_loop import run_to_end
from seshat_jupyter.runtime.kernels import start_kernel
run_to_end(start_kernel(None, pathlib.Path.cwd()))
os._exit(0)
"""


def test_our_kernels_run_there_and_orphans_are_stopped_at_the_next_start(server, session):
    before = running_on(server)
    subprocess.run([sys.executable, "-c", ABANDON], check=True)
    (orphan,) = running_on(server) - before
    assert list(read_records("remote-kernels")) == [orphan]

    result = run(session, "x = 7; print('early'); import time; time.sleep(60)", timeout_sec=0.5)
    assert "timed out" in result and "\nearly\n" in result
    assert run(session, "x").endswith("\n7")
    write("work/a.ipynb", "import os; print(os.path.basename(os.getcwd()))")
    session.call_tool("notebook_execute", {"notebook_path": "work/a.ipynb"})
    assert nbformat.read("work/a.ipynb", 4).cells[0].outputs[0].text == "work\n"
    ours, records = running_on(server) - before, read_records("remote-kernels")
    assert len(ours) == 2 and orphan not in ours and ours == set(records)
    assert server.token not in json.dumps(records)

    assert "The kernel died" in run(session, "import os; os._exit(1)")
    assert "NameError" in run(session, "x")
    session.close()
    assert running_on(server) == before and not read_records("remote-kernels")


def test_other_kernels_are_joined_but_never_the_hosts(server, session):
    theirs = server.api.post("/kernels").json()["id"]
    assert f"{theirs}: python3" in control(session, "list")
    assert run(session, "y = 3; y", kernel_id=theirs).endswith("\n3")

    write("host.ipynb", "open('ran', 'w')")
    path, host = Path("host.ipynb").resolve(), state_of(session).host
    notebook = SimpleNamespace(kernel_id=theirs, path=path, bridge=None, is_at=lambda *_: False)
    with Client() as client:
        hosted = client.create_session()
        state_of(hosted).host = host._replace(notebook=notebook)
        assert "Use run_python" in run(hosted, "y = 4", kernel_id=theirs)
        assert "There is no kernel" in run(hosted, "y = 4", kernel_id=f"{theirs}/")
        for action in ("restart", "interrupt", "stop"):
            assert "you are running in" in control(hosted, action, kernel_id=theirs)
        refused = hosted.call_tool("notebook_execute", {"notebook_path": "host.ipynb"})
        assert "nothing was run" in refused.text and not Path("ran").exists()
    assert run(session, "y", kernel_id=theirs).endswith("\n3")

    control(session, "restart", kernel_id=theirs)
    assert "NameError" in run(session, "y", kernel_id=theirs)
    session.close()
    assert theirs in running_on(server)
    with Client() as client:
        control(client.create_session(), "stop", kernel_id=theirs)
    assert theirs not in running_on(server)


def test_a_wrong_setting_is_named(server, session, monkeypatch):
    assert "Installed: python3" in run(session, "1", kernel_name="julia-9")
    for name, value in [
        ("JUPYTER_TOKEN", "wrong"),
        ("JUPYTER_SERVER_URL", f"{server.url}elsewhere"),
        ("JUPYTER_SERVER_URL", "not an address"),
    ]:
        monkeypatch.setenv(name, value)
        assert name in run(session, "1")
