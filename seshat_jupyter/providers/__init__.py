"""Model providers. Importing this package and creating a provider do no I/O."""

from collections.abc import Mapping

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.headers import parse_headers
from seshat_jupyter.core.model import Provider
from seshat_jupyter.providers.catalog import PRESETS, installed_providers, parse_model

__all__ = ["create_provider"]


def create_provider(
    model: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    context_window: int | None = None,
    headers: Mapping[str, str] | None = None,
    api_key_command: str | None = None,
) -> Provider:
    """Return the provider for `model`, which is `provider:name`.

    Args:
        base_url: Replaces the provider's own address and its variable for one.
        api_key: Replaces the provider's key variable. `prepare` reports a missing key.
        context_window: Replaces the size that is known or discovered for the model.
        headers: Added to each request.
        api_key_command: A shell command that prints the key, used when there is no `api_key`.
    """
    provider, name = parse_model(model)
    if context_window is not None and (type(context_window) is not int or context_window < 1):
        raise ConfigError(f"context_window is a number of tokens, not {context_window!r}.")
    if provider == "local":
        from seshat_jupyter.providers.local import LocalProvider

        return LocalProvider(name, context_window=context_window)
    if provider in PRESETS:
        from seshat_jupyter.providers.hosted import HostedProvider

        return HostedProvider(
            provider,
            name,
            base_url,
            api_key,
            context_window,
            parse_headers(headers or {}),
            api_key_command,
        )
    if headers or api_key_command:
        raise ConfigError(
            f"The provider {provider!r} is from another package, and takes neither headers nor "
            "api_key_command. Set them together with the model that they are for."
        )
    entry_point = installed_providers()[provider]
    try:
        factory = entry_point.load()
    except Exception as error:
        raise ConfigError(
            f"The provider {provider!r} ({entry_point.value}) failed to load: {error!r}"
        ) from error
    created: Provider = factory(
        name, base_url=base_url, api_key=api_key, context_window=context_window
    )
    return created
