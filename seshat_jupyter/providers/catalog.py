"""The providers that are built in, and how a model is named or detected."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "seshat_jupyter.providers"


class Preset(NamedTuple):
    """One provider.

    Attributes:
        models: Suggested names, the default first. Empty when only the person can know one.
        price_list: The provider's id in genai-prices.
        context_window: Assumed for a model about which nothing more is known.
        seeing_models: Only models with this in their name are sent images.
        regional: The address follows from a region. Such a provider is never detected.
        small_model: A quick and cheap one, for inline completion.
    """

    title: str
    wire: Literal["anthropic", "bedrock", "vertex", "responses", "chat", "ollama", "embedded"]
    models: tuple[str, ...] = ()
    base_url: str | None = None
    base_url_variables: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    price_list: str | None = None
    context_window: int = 128_000
    seeing_models: str = ""
    regional: bool = False
    small_model: str = ""

    @property
    def needs_base_url(self) -> bool:
        return self.base_url is None and self.wire != "embedded" and not self.regional


PRESETS: dict[str, Preset] = {
    "anthropic": Preset(
        "Anthropic",
        "anthropic",
        ("claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5", "claude-fable-5-2"),
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_BASE_URL",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        price_list="anthropic",
        small_model="claude-haiku-5-5",
        context_window=200_000,
    ),
    "openai": Preset(
        "OpenAI",
        "responses",
        ("gpt-6.2-sol", "gpt-6.3-astra", "gpt-6.1-terra", "gpt-6-luna"),
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL",),
        ("OPENAI_API_KEY",),
        price_list="openai",
        small_model="gpt-6-luna",
    ),
    "gemini": Preset(
        "Gemini",
        "chat",
        ("gemini-3.8-flash", "gemini-3.5-flash-lite"),
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        price_list="google",
        small_model="gemini-3.5-flash-lite",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "chat",
        ("anthropic/claude-sonnet-5.5", "openai/gpt-6.1-sol"),
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_BASE_URL",),
        ("OPENROUTER_API_KEY",),
        price_list="openrouter",
        small_model="anthropic/claude-haiku-5.5",
    ),
    "azure": Preset(
        "Azure OpenAI",
        "responses",
        base_url_variables=("AZURE_OPENAI_ENDPOINT",),
        key_variables=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        price_list="azure",
    ),
    "deepseek": Preset(
        "DeepSeek",
        "chat",
        ("deepseek-flash", "deepseek-v4-pro"),
        "https://api.deepseek.com/v1",
        ("DEEPSEEK_BASE_URL",),
        ("DEEPSEEK_API_KEY",),
        price_list="deepseek",
        small_model="deepseek-flash",
        seeing_models="flash",
    ),
    "bedrock": Preset(
        "Claude on Amazon Bedrock",
        "bedrock",
        ("global.anthropic.claude-sonnet-5-6", "global.anthropic.claude-opus-5-6"),
        base_url_variables=("ANTHROPIC_BEDROCK_BASE_URL",),
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        needs_key=False,
        price_list="aws",
        small_model="global.anthropic.claude-haiku-5-5",
        context_window=200_000,
        regional=True,
    ),
    "vertex": Preset(
        "Claude on Vertex AI",
        "vertex",
        ("claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"),
        base_url_variables=("ANTHROPIC_VERTEX_BASE_URL",),
        needs_key=False,
        price_list="google",
        small_model="claude-haiku-5-5",
        context_window=200_000,
        regional=True,
    ),
    "ollama": Preset(
        "Ollama",
        "ollama",
        ("qwen3:8b", "qwen3:30b", "gpt-oss:20b"),
        "http://127.0.0.1:11434",
        ("OLLAMA_HOST",),
        ("OLLAMA_API_KEY",),
        needs_key=False,
        context_window=32_768,
    ),
    "compat": Preset("Chat Completions server", "chat", ("default",), needs_key=False),
    "local": Preset("Embedded model", "embedded", needs_key=False),
}


def installed_providers() -> dict[str, "EntryPoint"]:
    """Return the providers of other packages. This reads every package's metadata."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}


def parse_model(text: str) -> tuple[str, str]:
    """Split `provider:name`. A bare provider gets its default, which is "" for `local`."""
    prefix, colon, name = text.strip().partition(":")
    provider, name = prefix.strip().lower(), name.strip()
    if provider not in PRESETS:
        if provider in (installed := installed_providers()):
            return provider, name
        message = unknown_name("provider", prefix, [*PRESETS, *installed])
        if not colon:
            message += f" A model is written provider:name, as in {_example(prefix)}."
        raise ConfigError(message)
    if name or provider == "local":
        return provider, name
    if not PRESETS[provider].models:
        raise ConfigError(f"Name your deployment, as in `%agent_model {provider}:my-deployment`.")
    return provider, PRESETS[provider].models[0]


def _example(name: str) -> str:
    for provider, preset in PRESETS.items():
        if preset.models and name.startswith(preset.models[0].split("-")[0] + "-"):
            return f"{provider}:{name[:80]}"
    return f"anthropic:{PRESETS['anthropic'].models[0]}"


def first_set(variables: tuple[str, ...], environ: Mapping[str, str]) -> str | None:
    """Return the name of the first variable that is not blank."""
    return next((name for name in variables if environ.get(name, "").strip()), None)


def find_key(provider: str, environ: Mapping[str, str]) -> str | None:
    """Return the key in one of this provider's own variables, and never another's."""
    variable = first_set(PRESETS[provider].key_variables, environ) if provider in PRESETS else None
    return environ[variable].strip() if variable else None


def detect_model(environ: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the first provider's default model whose variable is set, and that variable."""
    for provider, preset in PRESETS.items():
        signs = preset.key_variables if preset.needs_key else preset.base_url_variables
        if not preset.regional and (variable := first_set(signs, environ)):
            if preset.models:
                return f"{provider}:{preset.models[0]}", variable
            if deployment := environ.get("AZURE_OPENAI_DEPLOYMENT", "").strip():
                return f"{provider}:{deployment}", variable
    return None
