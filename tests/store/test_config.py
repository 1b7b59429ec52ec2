import pytest

from seshat_jupyter import ConfigError
from seshat_jupyter.runtime.state.models import choose_model, save_key
from seshat_jupyter.store.config import load_settings, save_user_settings, user_config_path


def write_config(content):
    user_config_path().parent.mkdir(exist_ok=True)
    user_config_path().write_bytes(content)


def test_arguments_beat_the_environment_which_beats_the_file(monkeypatch):
    write_config(b'\xef\xbb\xbfmax_steps = 1\r\nmax_seconds = 1\r\nmodel = "ollama:a"\r\n')
    monkeypatch.setenv("SESHAT_MAX_STEPS", "2")
    monkeypatch.setenv("SESHAT_MAX_SECONDS", "2")
    settings = load_settings().changed("here", max_steps=3)
    assert (settings.max_steps, settings.max_seconds, settings.model) == (3, 2, "ollama:a")
    assert settings.sources["max_seconds"] == "SESHAT_MAX_SECONDS"


def test_an_address_and_key_stay_with_their_provider(monkeypatch):
    for name, value in {
        "MODEL": "compat:a",
        "BASE_URL": "http://one.invalid",
        "API_KEY": "k",
    }.items():
        monkeypatch.setenv(f"SESHAT_{name}", value)
    other = load_settings().changed("here", model="anthropic:b")
    assert (other.base_url, other.api_key) == (None, None)
    back = other.changed("here", model="compat:c")
    assert (back.base_url, back.api_key) == ("http://one.invalid", "k")
    assert "'k'" not in repr(back) + repr(choose_model(back))


def test_a_saved_key_is_only_sent_to_the_address_it_was_saved_for():
    settings = load_settings().changed("here", model="compat:a", base_url="http://one.invalid")
    save_key(choose_model(settings.changed("here", api_key="k")))
    assert choose_model(settings).api_key == "k"
    assert choose_model(settings.changed("here", base_url="http://two.invalid")).api_key is None


def test_with_nothing_set_a_provider_with_a_key_wins_over_the_embedded_model(monkeypatch):
    assert choose_model(load_settings()).provider == "local"
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    choice = choose_model(load_settings())
    assert (choice.provider, choice.source) == ("openai", "OPENAI_API_KEY")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"max_steps = 1\nmodel = ", "config.toml"),
        (b"max_step = 1", "Did you mean max_steps"),
        (b"max_steps = 0", "above zero"),
        (b"max_steps = true", "above zero"),
        (b'permission_mode = "nevr"', "Did you mean never"),
        (b"version = 2", "newer"),
    ],
)
def test_a_broken_file_is_an_error(content, cause):
    write_config(content)
    with pytest.raises(ConfigError, match=cause):
        load_settings()


def test_saving_keeps_the_rest_of_the_file():
    write_config(b'# mine\nmax_steps = 7\nbase_url = "http://old.invalid"\n')
    text = save_user_settings({"model": "ollama:a", "base_url": None}).read_text()
    assert text == '# mine\nmax_steps = 7\nversion = 1\nmodel = "ollama:a"\n'
