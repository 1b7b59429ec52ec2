"""Every setting, and how layers of values resolve into one."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name

Mode = Literal["on_request", "never", "bypass"]

PrivacyLevel = Literal["secrets", "schema", "off"]

MODES: dict[Mode, str] = {
    "on_request": "Ask before anything that can do harm.",
    "never": "Never ask: whatever would ask is denied.",
    "bypass": "Never ask: everything runs.",
}

# An address and a key belong to the provider that they were given for.
_ENDPOINT = ("base_url", "api_key", "context_window")


def parse_mode(value: object) -> Mode:
    """Accept `on_request`, `onRequest` and `on-request` alike."""
    for mode in MODES:
        if re.sub("[_-]", "", str(value).strip().lower()) == mode.replace("_", ""):
            return mode
    raise ConfigError(unknown_name("permission mode", str(value), get_args(Mode)))


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ConfigError("It must be text, and not empty.")
    return value.strip()


def _positive(value: object) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(str(value))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ConfigError(f"It must be a number above zero, not {value!r}.")
    return number


def _whole(value: object) -> int:
    if not (number := _positive(value)).is_integer():
        raise ConfigError(f"It must be a whole number, not {value!r}.")
    return int(number)


def _or_none(parse: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: None if str(value).strip().lower() == "none" else parse(value)


def _privacy(value: object) -> str:
    if (level := str(value).strip().lower()) not in get_args(PrivacyLevel):
        raise ConfigError(unknown_name("privacy level", str(value), get_args(PrivacyLevel)))
    return level


def _switch(value: object) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false", "1", "0", "on", "off"):
        raise ConfigError(f"It must be true or false, not {value!r}.")
    return word in ("true", "1", "on")


def _size(value: object) -> int:
    if not (
        size := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())
    ):
        raise ConfigError(f'It must be a size such as "500 MB" or "4 GB", not {value!r}.')
    return int(float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " "))


@dataclass(frozen=True)
class Layer:
    """Values from one place, which `source` names. `loaded` ones come from outside the code."""

    source: str
    values: Mapping[str, object] = field(repr=False)
    loaded: bool = False


def _setting(default: Any, parse: Callable[[object], Any], help: str, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"parse": parse, "help": help})


@dataclass(frozen=True)
class Settings:
    """The values in force, and in `sources` where each came from."""

    model: str | None = _setting(None, _text, "The model, as provider:name.")
    base_url: str | None = _setting(None, _text, "The address of the model's API.")
    api_key: str | None = _setting(None, _text, "The key for that API.", secret=True)
    context_window: int | None = _setting(None, _whole, "The model's context, in tokens.")
    permission_mode: Mode = _setting("on_request", parse_mode, "When the agent asks.")
    max_steps: int = _setting(50, _whole, "The most model requests in one turn.")
    max_seconds: float = _setting(
        3600.0, _positive, "The longest turn, not counting time spent waiting for you."
    )
    max_turn_tokens: int | None = _setting(None, _or_none(_whole), "A cap on one turn's tokens.")
    max_turn_cost: float | None = _setting(None, _or_none(_positive), "The same in US dollars.")
    max_session_tokens: int | None = _setting(
        None, _or_none(_whole), "A cap on a conversation's tokens."
    )
    max_session_cost: float | None = _setting(None, _or_none(_positive), "The same in US dollars.")
    privacy: PrivacyLevel = _setting("secrets", _privacy, "What is kept from the model.")
    undo_memory: int = _setting(2 * 10**9, _size, "The most bytes that undo may keep alive.")
    save_sessions: bool = _setting(True, _switch, "Whether conversations are written to disk.")

    layers: tuple[Layer, ...] = field(default=(), repr=False)
    sources: Mapping[str, str] = field(default_factory=dict, repr=False)

    def changed(self, source: str, **values: object) -> "Settings":
        """Return these settings with `values` on top. None leaves a setting as it is."""
        given = {name: value for name, value in values.items() if value is not None}
        return resolve([*self.layers, Layer(source, given)]) if given else self

    def rebased(self, base: "Settings") -> "Settings":
        """Return the changes that were made in code, on top of freshly loaded settings."""
        return resolve([*base.layers, *(layer for layer in self.layers if not layer.loaded)])


SETTINGS = {setting.name: setting.metadata for setting in fields(Settings) if setting.metadata}


def parse_setting(name: str, value: object, source: str) -> Any:
    if name not in SETTINGS:
        raise ConfigError(f"{source}: {unknown_name('setting', name, SETTINGS)}")
    try:
        return SETTINGS[name]["parse"](value)
    except ConfigError as error:
        raise ConfigError(f"Bad {name} from {source}. {error}") from None


def resolve(layers: Sequence[Layer]) -> Settings:
    """Combine layers, weakest first.

    An address or key goes with the provider that was chosen when it was set, so that switching
    to another provider never sends a key to the wrong server.
    """
    provider = None
    found: list[tuple[str | None, str, Any, str]] = []
    for layer in layers:
        values = {n: parse_setting(n, value, layer.source) for n, value in layer.values.items()}
        if "model" in values:
            provider = values["model"].partition(":")[0].lower()
        for name, value in values.items():
            found.append((provider if name in _ENDPOINT else None, name, value, layer.source))
    applying = [entry for entry in found if entry[0] in (None, provider)]
    return Settings(
        **{name: value for _, name, value, _ in applying},
        layers=tuple(layers),
        sources={name: source for _, name, _, source in applying},
    )
