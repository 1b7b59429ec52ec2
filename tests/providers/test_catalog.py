import subprocess
import sys

import pytest

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.providers import create_provider
from seshat_jupyter.providers.catalog import PRESETS, detect_model, find_key, parse_model
from seshat_jupyter.providers.endpoint import resolve_endpoint

HOSTED = [name for name in PRESETS if name != "local" and not PRESETS[name].regional]


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("anthropic", ("anthropic", "claude-sonnet-5-6")),
        (" OpenAI: gpt-5.5 ", ("openai", "gpt-5.5")),
        ("ollama:qwen3:4b", ("ollama", "qwen3:4b")),
        ("local", ("local", "")),
        ("local:C:\\models\\A.gguf", ("local", "C:\\models\\A.gguf")),
    ],
)
def test_parse_model(text, parsed):
    assert parse_model(text) == parsed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("antropic:x", "Did you mean anthropic"),
        ("gpt-5.5", "as in openai:gpt-5.5"),
        ("", "provider:name"),
        ("azure", "Name your deployment"),
    ],
)
def test_a_wrong_model_name(text, words):
    with pytest.raises(ConfigError, match=words):
        create_provider(text)


def test_detect_model():
    assert detect_model({"ANTHROPIC_API_KEY": " ", "AZURE_OPENAI_API_KEY": "k"}) is None
    both = {"OPENAI_API_KEY": "k", "OLLAMA_HOST": "h"}
    assert detect_model(both) == ("openai:gpt-6.2-sol", "OPENAI_API_KEY")
    assert detect_model({"OLLAMA_HOST": "h"}) == ("ollama:qwen3:8b", "OLLAMA_HOST")
    azure = {"AZURE_OPENAI_API_KEY": "k", "AZURE_OPENAI_DEPLOYMENT": "mine"}
    assert detect_model(azure) == ("azure:mine", "AZURE_OPENAI_API_KEY")
    assert find_key("gemini", {"GOOGLE_API_KEY": "k\n"}) == "k"
    assert find_key("someone-elses", both) is None


@pytest.mark.parametrize("provider", HOSTED)
def test_a_provider_gets_only_its_own_key(talk, monkeypatch, provider):
    for owner, preset in PRESETS.items():
        for variable in preset.key_variables:
            monkeypatch.setenv(variable, f"key-of-{owner}")
    chat = talk(provider, "Hi.", api_key=None)
    chat.say("Go")
    values = chat.server.requests[0].headers.values()
    keys = {value.removeprefix("Bearer ") for value in values if "key-of" in value}
    assert keys == (set() if provider == "compat" else {f"key-of-{provider}"})


@pytest.mark.parametrize(
    ("provider", "variable", "value", "address"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "https://g.invalid/a/", "https://g.invalid/a/v1"),
        ("openai", "OPENAI_BASE_URL", "https://g.invalid", "https://g.invalid/v1"),
        ("openai", "OPENAI_BASE_URL", "https://g.invalid/x/responses", "https://g.invalid/x"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "https://r.invalid/", "https://r.invalid/openai/v1"),
        ("ollama", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434"),
        ("ollama", "OLLAMA_HOST", ":5000", "http://127.0.0.1:5000"),
        ("ollama", "OLLAMA_HOST", "[::1]", "http://[::1]:11434"),
        ("ollama", "OLLAMA_HOST", "https://box.invalid/v1", "https://box.invalid"),
    ],
)
def test_addresses_as_people_write_them(monkeypatch, provider, variable, value, address):
    monkeypatch.setenv(variable, value)
    assert resolve_endpoint(provider, "m", None, "k").address == address


@pytest.mark.parametrize(
    ("provider", "base_url", "key", "words"),
    [
        ("anthropic", None, None, "needs an API key.*%agent_model.*ANTHROPIC_API_KEY"),
        ("compat", None, None, "needs the address.*SESHAT_BASE_URL"),
        ("azure", None, "k", "AZURE_OPENAI_ENDPOINT"),
        ("compat", "sk-secret", None, "not an address"),
        ("compat", "http://host.invalid:port", None, "not an address"),
        ("openai", None, "sk-secret\r\nX-Other: 1", "copied wrongly"),
        ("openai", None, "sk-secret…", "copied wrongly"),
    ],
)
def test_bad_settings(provider, base_url, key, words):
    with pytest.raises(ConfigError, match=words) as caught:
        resolve_endpoint(provider, "m", base_url, key)
    assert "secret" not in str(caught.value)


def test_no_proxy_is_honoured(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    assert resolve_endpoint("compat", "m", "https://a.corp.invalid", None).proxy is not None
    monkeypatch.setenv("NO_PROXY", ".corp.invalid")
    assert resolve_endpoint("compat", "m", "https://a.corp.invalid", None).proxy is None


def test_another_package_can_add_a_provider(tmp_path, monkeypatch):
    (tmp_path / "acme_models.py").write_text("def create(name, **options): return name, options")
    info = tmp_path / "acme-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[seshat_jupyter.providers]\nacme = acme_models:create\nbroken = acme_gone:create\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    options = {"base_url": None, "api_key": "k", "context_window": None}
    assert create_provider("acme:big", api_key="k") == ("big", options)
    with pytest.raises(ConfigError, match="acme_gone"):
        create_provider("broken:x")


def test_creating_a_provider_imports_nothing_heavy():
    code = (
        "import sys; from seshat_jupyter.providers import create_provider;"
        "create_provider('anthropic'); import seshat_jupyter.testing;"
        "heavy = ('httpx', 'httpcore', 'genai_prices', 'pydantic');"
        "print([name for name in heavy if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
