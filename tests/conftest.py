import contextlib
import gc
import os
import signal
import socket

import pytest
from support import quick
from support.isolation import isolated_environment
from support.kernels import Kernel
from support.standins import disarm

from seshat_jupyter import Client
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.testing import ScriptedModel


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_configure(config):
    quick.wanted = config.getoption("quick")
    # A shell starts a background job with interrupts ignored, and several tests send one.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_ignore_collect(collection_path, config):
    is_slow = any(collection_path == config.rootpath / path for path in quick.SLOW_PATHS)
    return True if quick.wanted and is_slow else None


def pytest_collection_modifyitems(config, items):
    if quick.wanted:
        config.hook.pytest_deselected(items=list(filter(quick.is_slow, items)))
        items[:] = [item for item in items if not quick.is_slow(item)]


def pytest_collection_finish():
    # The tests import so many libraries that each full garbage collection took a second.
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Give every test its own home and working folder, with no provider or proxy variable."""
    folder = tmp_path_factory.mktemp("home")
    environment = isolated_environment(folder)
    for name in set(os.environ) - set(environment):
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path_factory.mktemp("workspace"))
    return folder


@pytest.fixture(autouse=True)
def no_lookups(monkeypatch):
    """A test that would reach beyond this machine fails before any name is looked up."""
    look_up = socket.getaddrinfo

    def local_only(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host or "localhost"
        if name not in ("localhost", "::1") and not name.startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, f"Tests do not look up {name}")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)


@pytest.fixture
def model(home, monkeypatch):
    """A scripted model, which clients and kernels find through the environment."""
    with ScriptedModel([]) as scripted:
        for name, value in scripted.environment().items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def open_session(model):
    """Opens sessions on the scripted model, each with a client of its own."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Client(**options)).create_session()


@pytest.fixture(params=["newest", "oldest"])
def which(request):
    return request.param


@pytest.fixture
def kernel(model, which):
    with Kernel(which) as started:
        yield started


@pytest.fixture
def full_client(model):
    """Opens clients whose workspace, web and other outward tools do nothing."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: disarm(stack.enter_context(Client(**options)))


@pytest.fixture
def make_small(monkeypatch):
    """Return a function that has a session's model describe itself as a small one."""

    def make(session, **facts):
        state = state_of(session)
        provider = state.host.models.get(choose_model(state.settings))
        prepare = provider.prepare

        async def as_small(*arguments):
            return (await prepare(*arguments))._replace(small=True, **facts)

        monkeypatch.setattr(provider, "prepare", as_small)

    return make
