"""Which model suggests. The person's key goes only to the provider that it is for."""

from dataclasses import replace

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.providers.catalog import PRESETS, parse_model
from seshat_jupyter.providers.endpoint import Endpoint, resolve_endpoint
from seshat_jupyter.runtime.state.models import ModelChoice, choose_model

# In place of a provider, for a fill-in-the-middle server. `code_complete` is priced under it too.
FILLING = "completion"
CHECK_FILLING = "Check completion_model, completion_base_url and completion_api_key."


def choose_suggester(settings: Settings) -> ModelChoice:
    named, address = settings.completion_model, settings.completion_base_url
    if address and not named:
        raise ConfigError("completion_base_url is set, but completion_model is not.")
    if named and address:
        key = settings.completion_api_key
        return ModelChoice(FILLING, named, address, None, key, "completion_model")
    usual = choose_model(settings)
    if not named:
        if usual.provider == "local":
            raise ConfigError(
                "It has no model. Choose a hosted one, or set completion_model to local to have "
                "the embedded one work as you type."
            )
        preset = PRESETS.get(usual.provider)
        small = preset and preset.small_model
        return replace(usual, name=small, context_window=None) if small else usual
    try:
        provider, name = parse_model(named)
    except ConfigError as error:
        raise ConfigError(f"Bad completion_model. {error}") from None
    if provider == usual.provider:
        choice = replace(usual, name=name, context_window=None)
    else:
        choice = choose_model(Settings(model=named, sources={"model": "completion_model"}))
    key = settings.completion_api_key
    return replace(choice, api_key=key, api_key_command=None) if key else choice


def filling_endpoint(name: str, address: str | None, key: str | None) -> Endpoint:
    """Return where an OpenAI-style /completions is. The address may end in that or not."""
    try:
        found = resolve_endpoint("compat", name, address, key)
    except ConfigError as error:
        raise ConfigError(f"{str(error).partition('. ')[0]}. {CHECK_FILLING}") from None
    url = found.url._replace(path=found.url.path.removesuffix("/completions"))
    return replace(found, provider=FILLING, url=url)
