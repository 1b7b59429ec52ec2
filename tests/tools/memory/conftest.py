import pytest
from support.isolation import missing
from support.models import MODELS_DIR
from support.requests import results

from seshat_jupyter.core.settings import Settings
from seshat_jupyter.testing import reply
from seshat_jupyter.tools.memory.embedder import absence


@pytest.fixture
def use(open_session):
    """Calls a tool as the host, and checks whether it failed."""
    own = open_session()

    def call(name, /, *, fails=False, session=own, **arguments):
        result = session.call_tool(name, arguments)
        assert result.is_error == fails, result.text
        return result.text

    return call


@pytest.fixture
def turn(model):
    """Has the model make calls, and returns what it was told of them."""

    def run(session, *calls):
        model.add(reply(*calls), "Done.")
        session.submit_message("Go on.")
        return results(model)[-len(calls) :]

    return run


@pytest.fixture
def embeddings(monkeypatch):
    monkeypatch.setenv("SESHAT_MODELS_DIR", str(MODELS_DIR))
    if reason := absence(Settings.embedding_model):
        missing(f"embeddings, with SESHAT_MODELS_DIR=.cache/models. {reason}")
