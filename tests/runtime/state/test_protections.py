import pytest
from support.kernels import Kernel

from seshat_jupyter import Client
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.state.models import choose_model

STRICT = {
    "privacy": "schema", "permission_mode": "never", "max_session_tokens": 90_000,
    "max_turn_cost": 2.5, "profile": "review", "model": "compat:chosen", "shell_sandbox": True,
}  # fmt: skip


def talked(model, before=lambda session: None, /, **settings):
    """Return the id of a saved conversation."""
    model.add("Hello.")
    with Client() as client:
        session = client.create_session()
        session.configure(**settings)
        session.submit_message("Hi.")
        before(session)
        return session.id


def resumed(open_session, id, **options):
    (session := open_session(**options)).resume(id)
    return state_of(session)


def test_protections_come_back_even_if_their_turn_was_undone(open_session, model):
    def tighten(session):
        session.configure(deny=[{"tool": "*", "host": "a.test"}], ask="bash(rm:*)")
        session.unregister_tool("web_fetch")
        session.undo()

    prices = {"compat:chosen": {"input": 1, "output": 2}}
    state = resumed(open_session, talked(model, tighten, prices=prices, **STRICT))
    assert {name: getattr(state.settings, name) for name in STRICT} == STRICT
    assert list(map(str, state.settings.deny + state.settings.ask)) == [
        "*(host:a.test)",
        "bash(rm:*)",
    ]
    assert state.tools.removed == {"web_fetch"} and state.settings.prices[0].price.output == 2
    assert "privacy schema" in " ".join(state.conversation.notices)


def test_what_loosens_does_not_come_back(open_session, model, monkeypatch):
    monkeypatch.setenv("SESHAT_MAX_STEPS", "5")
    loose = {"permission_mode": "bypass", "privacy": "off", "allow": "bash", "max_steps": 99}
    now = resumed(open_session, talked(model, **loose)).settings
    assert (now.permission_mode, now.privacy, now.allow, now.max_steps) == (
        "on_request",
        "secrets",
        (),
        5,
    )


def test_one_that_was_lifted_stays_lifted(open_session, model):
    id = talked(
        model, lambda session: session.set_permission_mode("on_request"), permission_mode="never"
    )
    assert resumed(open_session, id).settings.permission_mode == "on_request"


def test_what_the_host_sets_itself_stands(open_session, model):
    id = talked(model, model="compat:chosen", max_turn_tokens=50_000)
    now = resumed(open_session, id, model="compat:other", max_turn_tokens=70_000).settings
    assert (now.model, now.max_turn_tokens) == ("compat:other", 70_000)


@pytest.fixture
def hosted(model, monkeypatch):
    """A provider that is chosen only because its key is there."""
    for name in model.environment():
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.base_url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.api_key)


def test_a_conversation_never_falls_to_another_model(open_session, model, hosted, monkeypatch):
    id = talked(model)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert choose_model(resumed(open_session, id).settings).provider == "anthropic"


def test_a_key_that_is_gone_is_asked_for(model, hosted, monkeypatch, tmp_path):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "work.ipynb"))
    model.add("One.", "Two.")
    with Kernel() as kernel:
        assert kernel.run("%agent Hi.").ok
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with Kernel() as kernel:
        cell = kernel.start("%agent Again.")
        assert kernel.type(model.api_key)["password"]
        assert "Two." in kernel.finish(cell).text
