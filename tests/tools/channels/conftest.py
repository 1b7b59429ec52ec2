import time

import pytest

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.tools.channels import actions, posts


@pytest.fixture(autouse=True)
def prompt_delivery(monkeypatch):
    monkeypatch.setattr(actions, "SETTLE_SECONDS", 0)


@pytest.fixture
def said():
    """Waits for so many messages, and returns the texts of each thread, oldest first."""

    def texts(session, least=0):
        deadline = time.monotonic() + 30
        while sum(thread.size for thread in posts.threads(state_of(session))) < least:
            assert time.monotonic() < deadline, posts.threads(state_of(session))
            time.sleep(0.01)
        return [
            [m.text for m in thread.messages] for thread in sorted(posts.threads(state_of(session)))
        ]

    return texts
