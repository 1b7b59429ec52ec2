import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
from support.isolation import isolated_environment

from seshat_jupyter import Client

SCRIPT = str(Path(__file__).with_name("trial_server.py"))
HOSTED = str(Path(__file__).with_name("hosted_server.py"))


@pytest.fixture(scope="session")
def web(tmp_path_factory):
    """The address of the reference time server (/mcp and /sse) and the trial server (/trial)."""
    environment = isolated_environment(tmp_path_factory.mktemp("web"))
    command = [sys.executable, SCRIPT, "web"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


@pytest.fixture
def trial():
    """The trial server over stdio."""
    return {"name": "trial", "command": sys.executable, "args": [SCRIPT]}


@pytest.fixture
def connect(model, web):
    """Opens a session whose servers have started. By default it has the trial server, by HTTP."""
    with contextlib.ExitStack() as stack:

        def open_session(*servers, trusted=False, **options):
            usual = {"name": "trial", "url": f"{web}/trial", "trusted": trusted}
            client = stack.enter_context(Client(mcp_servers=servers or [usual], **options))
            client.reload_mcp_servers()
            return client.create_session()

        yield open_session


@pytest.fixture
def hosted():
    """The server that asks questions, over stdio."""
    return {"name": "hosted", "command": sys.executable, "args": [HOSTED]}


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """The same by HTTP, behind OAuth."""
    environment = isolated_environment(tmp_path_factory.mktemp("guarded"))
    command = [sys.executable, HOSTED, "oauth"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        yield {"name": "hosted", "url": process.stdout.readline().strip()}
        process.kill()
