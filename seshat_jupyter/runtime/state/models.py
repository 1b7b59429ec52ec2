"""Chooses the model for some settings, and keeps its connection between turns."""

import os
from dataclasses import dataclass, field, replace

from seshat_jupyter.core.headers import Headers
from seshat_jupyter.core.model import ModelInfo, Provider
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.providers import create_provider
from seshat_jupyter.providers.catalog import PRESETS, detect_model, find_key, parse_model
from seshat_jupyter.providers.clouds import CLOUDS, has_library
from seshat_jupyter.runtime.toolset.surface import Size
from seshat_jupyter.store.records import read_records, write_record

_KEYS = "keys"


@dataclass(frozen=True)
class ModelChoice:
    """A model, where to reach it, and in `source` why it was chosen."""

    provider: str
    name: str
    base_url: str | None
    context_window: int | None
    api_key: str | None = field(repr=False)
    source: str = field(compare=False)
    headers: Headers = field(default=(), repr=False)
    api_key_command: str | None = field(default=None, repr=False)

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}" if self.name else self.provider

    @property
    def endpoint(self) -> str:
        return f"{self.provider} {self.base_url or ''}".strip()


def choose_model(settings: Settings) -> ModelChoice:
    """Take the model that is set, else the first provider with a key, else the embedded one."""
    if settings.model:
        model, source = settings.model, settings.sources["model"]
    else:
        model, source = detect_model(os.environ) or ("local", "no API key was found")
    provider, name = parse_model(model)
    place = ModelChoice(provider, name, settings.base_url, settings.context_window, None, source)
    place = replace(place, headers=settings.headers or ())
    if settings.api_key_command:
        return replace(place, api_key_command=settings.api_key_command)
    key = (
        settings.api_key
        or find_key(provider, os.environ)
        or read_records(_KEYS).get(place.endpoint)
    )
    return replace(place, api_key=key)


def model_size(settings: Settings, model: ModelInfo | None) -> Size:
    """Say how many tools a model copes with. Before it has started, its provider must tell."""
    provider = choose_model(settings).provider
    if model.small if model else provider == "local":
        return "small"
    return "modest" if provider in ("local", "ollama") else "full"


def without_credentials(url: str) -> str:
    scheme, _, rest = url.rpartition("://")
    return f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}".removeprefix("://")


def lacks_key(choice: ModelChoice) -> bool:
    preset = PRESETS.get(choice.provider)
    given = choice.api_key or choice.api_key_command or choice.headers or choice.base_url
    return bool(preset and preset.needs_key and not given and not has_library(choice.provider))


def how_signed_in(choice: ModelChoice) -> str:
    if choice.api_key or choice.api_key_command:
        return "with a key" if choice.api_key else "with a key from api_key_command"
    if has_library(choice.provider):
        return f"with no key, so through {CLOUDS[choice.provider].title}"
    return "with no key"


def save_key(choice: ModelChoice) -> None:
    write_record(_KEYS, choice.endpoint, choice.api_key)


class ModelPool:
    """The providers of one client, shared by its sessions."""

    def __init__(self) -> None:
        self._providers: dict[ModelChoice, Provider] = {}

    def __len__(self) -> int:
        return len(self._providers)

    def get(self, choice: ModelChoice) -> Provider:
        if choice not in self._providers:
            self._providers[choice] = create_provider(
                choice.label,
                base_url=choice.base_url,
                api_key=choice.api_key,
                context_window=choice.context_window,
                headers=dict(choice.headers),
                api_key_command=choice.api_key_command,
            )
        return self._providers[choice]

    async def aclose(self) -> None:
        while self._providers:
            await self._providers.popitem()[1].aclose()
