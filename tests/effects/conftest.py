from pathlib import Path

import pytest

from seshat_jupyter import Decision
from seshat_jupyter.effects import file_watch
from seshat_jupyter.testing import call, reply


class Agent:
    """A session in which the person has clicked "Allow for this session"."""

    def __init__(self, open_session, model, **options):
        self.space = {}
        self.pauses = []
        self.approvals = []
        self.answer = lambda request: True
        self.events = []
        self._model = model
        self.session = open_session(namespace=self.space, on_approval=self._approve, **options)

    def _approve(self, request):
        if request.target:
            self.pauses.append(request)
            return self.answer(request)
        self.approvals.append(request)
        return Decision(True, "session")

    def turn(self, *calls):
        self._model.add(reply(*calls), "Done.")
        return self.session.submit_message("go", on_event=self.events.append)

    def run(self, *steps):
        """Run steps in one turn, and return the result of the last."""
        return self.turn(*(call("run_python", code=code) for code in steps)).calls[-1].result

    def prepare(self, code):
        """Run code as the person would."""
        exec(code, self.space)

    @property
    def notices(self):
        return " ".join(event.text for event in self.events if event.type == "notice")


@pytest.fixture
def open_agent(open_session, model):
    return lambda **options: Agent(open_session, model, **options)


@pytest.fixture
def agent(open_agent):
    return open_agent()


@pytest.fixture(params=["leases", "no leases"])
def leases(request, monkeypatch):
    monkeypatch.setattr(file_watch, "LEASES", request.param == "leases")
    return file_watch.LEASES


@pytest.fixture
def tree():
    """Describes the workspace: each file's bytes and mode, each link's target, each folder."""

    def describe(path):
        if path.is_symlink():
            return path.readlink()
        return (path.read_bytes(), path.stat().st_mode) if path.is_file() else "folder"

    return lambda: {str(path): describe(path) for path in Path().rglob("*")}
