import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest
from support.processes import programs

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.providers.local.server import Server

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and process groups")

PARENT = """
import asyncio, os, signal, sys
from pathlib import Path
from seshat_jupyter.providers.local.server import Server

server = asyncio.run(Server.start(Path(sys.argv[1]), 512))
assert not {"numpy", "gguf", "xllamacpp"} & set(sys.modules)
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
if sys.argv[2] == "alone" or os.fork():
    print(server.child.pid, server.endpoint.address, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def parent(tiny_model, request):
    """A stand-in for the kernel, which leads its own process group as Jupyter's do."""
    with subprocess.Popen(
        [sys.executable, "-c", PARENT, tiny_model, getattr(request, "param", "alone")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        pid, url = process.stdout.readline().split()
        yield process, psutil.Process(int(pid)), url


def ends(process):
    deadline = time.monotonic() + 30
    try:
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
                return False
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass
    return True


def test_the_server_is_private(tiny_model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-dummy")
    monkeypatch.setenv("WAREHOUSE_PASSWORD", "sk-dummy")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    Path("xllamacpp.py").write_text("raise SystemExit('imported from the working folder')")
    server = asyncio.run(Server.start(tiny_model, 512))
    try:
        process = psutil.Process(server.child.pid)
        listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        assert server.endpoint.key not in str([process.cmdline(), process.environ(), server])
        assert "sk-dummy" not in process.environ().values()
        assert "CUDA_VISIBLE_DEVICES" in process.environ()

        def ask(key):
            body = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 1}
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            return httpx.post(
                f"{server.endpoint.address}/v1/chat/completions", json=body, headers=headers
            )

        assert [ask(key).status_code for key in (None, "wrong", server.endpoint.key)] == [
            401,
            401,
            200,
        ]
        page = httpx.get(
            server.endpoint.address, headers={"Authorization": f"Bearer {server.endpoint.key}"}
        )
        assert page.status_code == 404
    finally:
        asyncio.run(server.stop())
    assert not process.is_running()


@pytest.mark.parametrize("parent", ["alone", pytest.param("fork", marks=posix_only)], indirect=True)
def test_it_ends_with_a_killed_parent(parent):
    process, child, _ = parent
    process.kill()
    assert ends(child)


@posix_only
def test_it_survives_an_interrupt_of_the_kernel(parent):
    process, child, url = parent
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"
    assert os.getpgid(child.pid) != process.pid
    assert httpx.get(f"{url}/health").status_code == 200


@pytest.mark.parametrize(
    ("spoil", "logged"),
    [(lambda _: b"<html>Sign in</html>", "magic"), (lambda b: b[:-5000], "incomplete")],
    ids=["not a model", "cut short"],
)
def test_a_bad_file_is_explained_with_the_log(tiny_model, tmp_path, spoil, logged):
    path = tmp_path / "bad.gguf"
    path.write_bytes(spoil(tiny_model.read_bytes()))
    with pytest.raises(ModelError, match=rf"(?s)could not load .*bad.gguf.*log ends:.*{logged}"):
        asyncio.run(Server.start(path, 512))


def test_a_cancelled_start_leaves_no_process(tiny_model):
    async def scenario():
        task = asyncio.create_task(Server.start(tiny_model, 512))
        await asyncio.sleep(0)
        (child,) = programs() - before
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return child

    before = set(psutil.Process().children())
    assert not asyncio.run(scenario()).is_running()


def test_thinking_is_off(tiny_model):
    template = (
        "{% for m in messages %}{{ m.content }}{% endfor %}"
        "{% if enable_thinking is defined and enable_thinking is false %} at once{% endif %}"
    )
    server = asyncio.run(Server.start(tiny_model, 512, template=template))
    try:
        rendered = httpx.post(
            f"{server.endpoint.address}/apply-template",
            json={"messages": [{"role": "user", "content": "Answer"}]},
            headers={"Authorization": f"Bearer {server.endpoint.key}"},
        )
    finally:
        asyncio.run(server.stop())
    assert rendered.json()["prompt"] == "Answer at once"
