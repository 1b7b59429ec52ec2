import tomllib

import pytest

from seshat_jupyter import Client
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import THIS_SESSION, Settings
from seshat_jupyter.kernel.setting_changes import change_setting, switch_tool
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.config import load_settings, user_config_path
from seshat_jupyter.testing import call


@pytest.fixture
def session(model):
    with Client() as client:
        yield client.create_session()


def rules(session, name):
    return list(map(str, getattr(state_of(session).settings, name)))


def own_file(text):
    user_config_path().parent.mkdir(parents=True, exist_ok=True)
    user_config_path().write_text(text)


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        *(("max_turn_tokens", t, 10_000) for t in ("10,000", "10 000", "10_000", "10k", "1e4")),
        ("max_session_tokens", "1,500,000 tokens", 1_500_000),
        ("max_session_tokens", "1.1M", 1_100_000),
        *(("max_turn_cost", typed, 5) for typed in ("$5", "5$", "$ 5.00", "5 USD", "'$5'")),
        ("max_session_cost", "$1,000.50", 1000.5),
        ("max_session_cost", "$.25", 0.25),
        *(("max_turn_cost", typed, None) for typed in ("none", "None", "off", "No cap")),
        ("max_seconds", "3,600", 3600),
        ("undo_memory", "1,500 MB", 1_500_000_000),
        ("plan_mode", "yes", True),
        ("permission_mode", "accept edits", "accept_edits"),
        ("base_url", "none", None),
    ],
)
def test_a_value_is_read_and_saved_as_people_type_it(session, monkeypatch, name, typed, value):
    change_setting(session, name, typed, save=True)
    assert getattr(state_of(session).settings, name) == value
    monkeypatch.delenv("SESHAT_BASE_URL")
    assert getattr(load_settings(), name) == value


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("max_turn_cost", "0,500", "comma"),
        ("max_turn_cost", "1,50", "comma"),
        ("max_turn_cost", "€5", "US dollars"),
        ("max_turn_cost", "$0", "above zero"),
        ("max_turn_tokens", "10.000", "point"),
        ("max_turn_tokens", "$5", "_cost"),
        ("max_turn_tokens", "5kk", "above zero"),
        ("max_steps", "1e-9", "whole"),
    ],
)
def test_an_unclear_number_is_refused(session, name, typed, cause):
    with pytest.raises(ConfigError, match=cause):
        change_setting(session, name, typed)


@pytest.mark.parametrize(
    "typed", ["bash(a, b), ssh", "[bash(a, b), ssh]", "['bash(a, b)', 'ssh']", "bash(a, b) ssh"]
)
def test_several_rules_in_one_text(session, typed):
    change_setting(session, "ask", typed)
    assert rules(session, "ask") == ["bash(a, b)", "ssh"]


@pytest.mark.parametrize("typed", ["[]", "none", "None", "''"])
def test_a_list_is_emptied_by_the_person_but_not_by_configure(session, typed):
    session.configure(allow="ssh")
    session.configure(allow=[])
    session.configure(allow="none")
    session.configure(allow=["grep", "ssh"])
    assert rules(session, "allow") == ["grep", "ssh"]
    change_setting(session, "allow", typed)
    assert rules(session, "allow") == []
    layers = state_of(session).settings.layers
    assert not any("allow" in layer.values for layer in layers if layer.source == THIS_SESSION)


def test_a_saved_rule_is_removed_for_now_and_then_for_good(session):
    own_file('deny = [\n  "ssh", # never\n  { tool = "*", host = "a.example" },\n  "glob",\n]\n')
    state_of(session).reload_settings()
    said = change_setting(session, "deny", "*(host:a.example)", remove=True)
    state_of(session).reload_settings()
    assert rules(session, "deny") == ["ssh", "glob"] and "config.toml" in said.caution
    change_setting(session, "deny", "grep", save=True)
    change_setting(session, "deny", "grep", save=True)
    assert len(load_settings().deny) == 4
    assert not change_setting(session, "deny", "", save=True).caution
    assert list(map(str, load_settings().deny)) == rules(session, "deny") == ["ssh", "glob", "grep"]
    assert "# never" in user_config_path().read_text()
    with pytest.raises(ConfigError, match="is not in deny"):
        change_setting(session, "deny", "sssh", remove=True)
    change_setting(session, "deny", "none", save=True)
    assert load_settings().deny == ()
    session.configure(deny="ssh")
    assert rules(session, "deny") == ["ssh"]


def test_saving_with_no_value_saves_the_current_one(session):
    session.configure(privacy="schema", ask="bash", prices={"a:b": {"input": 1, "output": "$2"}})
    for name in ("privacy", "ask", "prices"):
        assert "Saved in" in change_setting(session, name, "", save=True).text
    saved = load_settings()
    assert (saved.privacy, str(*saved.ask), saved.prices[0].price.output) == ("schema", "bash", 2)
    change_setting(session, "prices", "a:b", save=True, remove=True)
    assert "prices" not in tomllib.loads(user_config_path().read_text())
    with pytest.raises(ConfigError, match="secret"):
        change_setting(session, "api_key", "", save=True)


def test_a_profile_in_use_cannot_be_removed():
    settings = Settings().changed("a", profiles={"mine": {"base": "review"}}, profile="mine")
    with pytest.raises(ConfigError, match="mine"):
        settings.without("profiles", settings.profiles)


def test_a_denied_tool_is_not_announced_as_back(session):
    session.configure(deny="grep")
    switch_tool(session, "grep", False)
    assert switch_tool(session, "grep", True) == (
        "",
        "grep is still unavailable. The rule grep forbids it.",
    )


def test_a_cap_says_how_to_go_on(session):
    ended = session.submit_message("hi", max_session_tokens="100")
    assert "%agent_config max_session_tokens" in ended.detail and "reset" in ended.detail


def test_tightening_privacy_ends_the_turn_before_its_next_request(session, model):
    def tighten(request):
        session.configure(privacy="schema")
        return call("calculator", expression="6 * 7")

    model.add(tighten, "Never asked for.")
    assert session.submit_message("hi").stop_reason == "halted"
    assert len(model.requests) == 1
